#include "client/load/scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

enum {
    MAX_MODULE_BYTES = 1024
};

struct lexer {
    const char *next, *end;
    const char *token; /* a dotted name or one character; empty at the end */
    size_t len;
    size_t depth; /* of brackets, inside which a line break ends nothing */
};

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.' || (unsigned char)c >= 0x80;
}

static bool starts_triple(const struct lexer *lexer, const char *c, char quote)
{
    return lexer->end - c >= 3 && c[0] == quote && c[1] == quote && c[2] == quote;
}

static const char *skip_string(const struct lexer *lexer, const char *c)
{
    char quote = *c;
    bool triple = starts_triple(lexer, c, quote);
    for (c += triple ? 3 : 1; c < lexer->end; c++) {
        if (*c == '\\' && c + 1 < lexer->end)
            c++;
        else if (triple ? starts_triple(lexer, c, quote) : *c == quote || *c == '\n')
            return c + (triple ? 3 : *c == quote);
    }
    return c;
}

static const char *skip_blank(const struct lexer *lexer, const char *c)
{
    for (bool continued = false, comment = false; c < lexer->end; c++) {
        if (*c == '\n' && !continued && lexer->depth == 0)
            break;
        if (*c == '\n')
            continued = comment = false;
        else if (*c == '#')
            comment = true;
        else if (*c == '\\' && !comment)
            continued = true;
        else if (!comment && !isspace((unsigned char)*c))
            break;
    }
    return c;
}

static void advance(struct lexer *lexer)
{
    const char *c = lexer->token = skip_blank(lexer, lexer->next);
    while (c < lexer->end && is_name_character(*c))
        c++;
    if (c == lexer->token && c < lexer->end) {
        if (*c == '(' || *c == '[' || *c == '{')
            lexer->depth++;
        else if ((*c == ')' || *c == ']' || *c == '}') && lexer->depth > 0)
            lexer->depth--;
        c = *c == '"' || *c == '\'' ? skip_string(lexer, c) : c + 1;
    }
    lexer->len = (size_t)(c - lexer->token);
    lexer->next = c;
}

static bool accept(struct lexer *lexer, const char *word)
{
    if (lexer->len != strlen(word) || memcmp(lexer->token, word, lexer->len) != 0)
        return false;
    advance(lexer);
    return true;
}

/* The caller frees it. NULL if the token is not a name. */
static char *accept_name(struct lexer *lexer)
{
    if (lexer->len == 0 || lexer->len > MAX_MODULE_BYTES || !is_name_character(*lexer->token))
        return NULL;
    char *name = xstrndup(lexer->token, lexer->len);
    advance(lexer);
    return name;
}

/* Each name of `from a import b, c` may be a module too. */
static void read_names(struct lexer *lexer, const char *package, struct string_list *out)
{
    bool needs_dot = package[0] && package[strlen(package) - 1] != '.';
    accept(lexer, "(");
    for (char *name; (name = accept_name(lexer));) {
        char *module = xasprintf("%s%s%s", package, needs_dot ? "." : "", name);
        string_list_add(out, module);
        free(module);
        free(name);
        if (accept(lexer, "as"))
            advance(lexer);
        if (!accept(lexer, ","))
            break;
    }
}

void scan_imports(const char *text, size_t len, struct string_list *out)
{
    struct lexer lexer = {.next = text + text_bom_length(text, len), .end = text + len};
    advance(&lexer);
    while (lexer.len > 0) {
        if (accept(&lexer, "import")) {
            read_names(&lexer, "", out);
        } else if (accept(&lexer, "from")) {
            char *package = accept_name(&lexer);
            if (package && accept(&lexer, "import")) {
                string_list_add(out, package);
                read_names(&lexer, package, out);
            }
            free(package);
        } else {
            advance(&lexer);
        }
    }
}
