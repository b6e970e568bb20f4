#include "client/load/scan.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/source/token.h"

enum {
    MAX_NAME_BYTES = 1024
};

/* The text as the preprocessor reads it: no BOM, plain line ends, and continued lines joined. */
static char *splice_lines(const char *text, size_t len)
{
    char *out = xcalloc(len + 1, 1), *end = out;
    for (size_t i = text_bom_length(text, len); i < len; i++) {
        size_t next = i + 1;
        while (text[i] == '\\' && next < len && (text[next] == ' ' || text[next] == '\t'))
            next++;
        if (text[i] == '\\' && next < len && (text[next] == '\n' || text[next] == '\r'))
            i = next + (text[next] == '\r' && next + 1 < len && text[next + 1] == '\n');
        else
            *end++ = text[i] == '\r' ? '\n' : text[i] == '\0' ? ' ' : text[i];
    }
    return out;
}

static const char *read_name(const char *c, bool next, struct string_list *out)
{
    c = token_skip_blank(c);
    if (*c != '"' && *c != '<')
        return c;
    char closing = *c == '<' ? '>' : '"';
    size_t len = 0;
    while (len < MAX_NAME_BYTES && c[1 + len] && c[1 + len] != '\n' && c[1 + len] != closing)
        len++;
    if (len == 0 || c[1 + len] != closing)
        return c;
    char *entry = xasprintf("%c%.*s", next ? INCLUDE_NEXT : *c, (int)len, c + 1);
    string_list_add(out, entry);
    free(entry);
    return c + len + 2;
}

/* Moves past the token if it comes next. */
static bool accept(const char **c, const char *token)
{
    const char *start = token_skip_blank(*c);
    size_t len = strlen(token);
    if (strncmp(start, token, len) != 0 || token_length(start) != len)
        return false;
    *c = start + len;
    return true;
}

enum truth {
    TRUTH_UNKNOWN,
    TRUTH_FALSE,
    TRUTH_TRUE
};

/* Knows a condition only if it is 0, 1, or a test of ISOTUNE_TUNING alone. */
static enum truth evaluate(const char *c, bool negated, bool tuning)
{
    negated = negated != accept(&c, "!");
    bool bracket = accept(&c, "defined") && accept(&c, "(");
    bool holds = accept(&c, "1") || (tuning && accept(&c, "ISOTUNE_TUNING"));
    if ((!holds && !accept(&c, "0")) || (bracket && !accept(&c, ")")))
        return TRUTH_UNKNOWN;
    c = token_skip_blank(c);
    if (*c && *c != '\n')
        return TRUTH_UNKNOWN;
    return holds != negated ? TRUTH_TRUE : TRUTH_FALSE;
}

/* Conditions nested deeper than the bits here count as unknown. */
struct conditions {
    bool tuning;
    size_t depth;
    uint64_t skipped; /* by level: the branch is sure not to be compiled */
    uint64_t decided; /* by level: an earlier branch is sure to have been taken */
};

static uint64_t level_bit(const struct conditions *conditions)
{
    return conditions->depth > 0 && conditions->depth <= 64 ? UINT64_C(1) << (conditions->depth - 1)
                                                            : 0;
}

static void enter_branch(struct conditions *conditions, enum truth truth)
{
    uint64_t bit = level_bit(conditions);
    conditions->skipped &= ~bit;
    if (truth == TRUTH_FALSE || conditions->decided & bit)
        conditions->skipped |= bit;
    if (truth == TRUTH_TRUE)
        conditions->decided |= bit;
}

static void read_condition(const char *c, struct conditions *conditions)
{
    bool negated = accept(&c, "ifndef");
    if (negated || accept(&c, "ifdef") || accept(&c, "if")) {
        conditions->depth++;
        enter_branch(conditions, evaluate(c, negated, conditions->tuning));
    } else if (accept(&c, "else")) {
        enter_branch(conditions, TRUTH_TRUE);
    } else if (accept(&c, "elif") || accept(&c, "elifdef") || accept(&c, "elifndef")) {
        enter_branch(conditions, TRUTH_UNKNOWN);
    } else if (accept(&c, "endif") && conditions->depth > 0) {
        conditions->skipped &= ~level_bit(conditions);
        conditions->decided &= ~level_bit(conditions);
        conditions->depth--;
    }
}

static const char *read_directive(const char *c, struct conditions *conditions,
                                  struct string_list *out)
{
    read_condition(c, conditions);
    if (conditions->skipped)
        return c;
    bool next = accept(&c, "include_next");
    if (next || accept(&c, "include") || accept(&c, "import") || accept(&c, "embed"))
        return read_name(c, next, out);
    return c;
}

static const char *read_token(const char *c, struct string_list *out)
{
    if (!accept(&c, "__has_include"))
        return c + token_length(c);
    return accept(&c, "(") ? read_name(c, false, out) : c;
}

void scan_includes(const char *text, size_t len, bool tuning, struct string_list *out)
{
    struct conditions conditions = {.tuning = tuning};
    char *spliced = splice_lines(text, len);
    bool line_start = true;
    for (const char *c = token_skip_blank(spliced); *c; c = token_skip_blank(c)) {
        bool directive = line_start && *c == '#';
        line_start = *c == '\n';
        c = directive ? read_directive(c + 1, &conditions, out) : read_token(c, out);
    }
    free(spliced);
}
