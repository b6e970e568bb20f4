#include "common/source/host_code.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/source/token.h"

/* A macro, or a declaration outside all functions and classes. */
struct declaration {
    struct token first, name;
    const char *end;
    bool needed;
};

struct outline {
    struct declaration *optional; /* those that may go, sorted by name */
    size_t count;
    struct declaration *pending; /* needed, and their words not yet followed */
    size_t pending_count;
};

static void append(struct declaration **list, size_t *count, struct declaration declaration)
{
    if ((*count & (*count - 1)) == 0)
        *list = xreallocarray(*list, *count ? 2 * *count : 1, sizeof declaration);
    (*list)[(*count)++] = declaration;
}

static bool is_among(struct token token, const char *const *words)
{
    while (*words && !token_is(token, *words))
        words++;
    return *words != NULL;
}

/* From an opening bracket to the one that closes it, or else the end. */
static struct token closing(struct token token, const char *open, const char *close)
{
    for (size_t depth = 0; token.len; token = token_next_in_code(token)) {
        depth += token_is(token, open);
        if (token_is(token, close) && --depth == 0)
            break;
    }
    return token;
}

/* Reads up to the body or the semicolon. Only a plain function or class gets a name. */
static struct token read_head(struct declaration *declaration, bool *has_members)
{
    static const char *const KEPT[] = {"__global__", "__device__", "__constant__", "__shared__",
                                       "operator",   "typedef",    "using",        "=",
                                       "enum",       NULL};
    static const char *const NOT_NAMES[] = {"__attribute__", "alignas", "__align__", "decltype",
                                            NULL};
    static const char *const ENDS[] = {"{", "}", ";", NULL};
    struct token token = declaration->first, previous = {.start = ""};
    for (; token.len && !is_among(token, ENDS);
         previous = token, token = token_next_in_code(token)) {
        declaration->needed |= is_among(token, KEPT);
        if (token_is(token, "<") && token_is(previous, "template")) {
            token = closing(token, "<", ">");
        } else if (token_is(token, "(")) {
            /* With no type before it, it is a macro or an assertion. */
            if ((*has_members || !declaration->name.len) && !is_among(previous, NOT_NAMES) &&
                token_is_word(previous) && previous.start != declaration->first.start) {
                declaration->name = previous;
                *has_members = false;
            }
            token = closing(token, "(", ")");
        } else if (!declaration->name.len && !is_among(token, NOT_NAMES) &&
                   (token_is(previous, "struct") || token_is(previous, "class"))) {
            declaration->name = token;
            *has_members = true;
        }
    }
    return token;
}

static bool opens_scope(struct token first, struct token brace)
{
    struct token second = token_next_in_code(first);
    return token_is(first, "namespace") || token_is(second, "namespace") ||
           (token_is(first, "extern") && token_next_in_code(second).start == brace.start);
}

/* Returns its last token. */
static struct token read_declaration(struct declaration *declaration)
{
    bool has_members = false;
    struct token last = read_head(declaration, &has_members);
    if (token_is(last, "{") && !opens_scope(declaration->first, last)) {
        last = closing(last, "{", "}");
        /* A class that is followed by a variable must stay. */
        declaration->needed |= has_members && !token_is(token_next_in_code(last), ";");
    } else if (has_members || !token_is(last, ";")) {
        declaration->needed = true;
    }
    declaration->needed |= !declaration->name.len || !last.len;
    declaration->end = last.start + last.len;
    return last;
}

static int compare_tokens(struct token a, struct token b)
{
    int order = strncmp(a.start, b.start, a.len < b.len ? a.len : b.len);
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static int compare_names(const void *a, const void *b)
{
    return compare_tokens(((const struct declaration *)a)->name,
                          ((const struct declaration *)b)->name);
}

/* A macro leads to what its body names, as one that checks errors leads to a host function. */
static void read_macros(const char *text, struct outline *outline)
{
    for (struct token token = token_first(text); token.len; token = token_next(token)) {
        if (!token.in_directive || !token_is(token, "define"))
            continue;
        struct declaration macro = {.first = token, .name = token_next(token)};
        while (*token_skip_blank(token.start + token.len) != '\n' && token.len)
            token = token_next(token);
        macro.end = token.start + token.len;
        append(&outline->optional, &outline->count, macro);
    }
}

static void read_outline(const char *text, struct outline *outline)
{
    read_macros(text, outline);
    struct token token = token_first(text);
    if (token.in_directive)
        token = token_next_in_code(token);
    while (token.len) {
        struct declaration declaration = {.first = token};
        token = token_next_in_code(read_declaration(&declaration));
        if (declaration.needed)
            append(&outline->pending, &outline->pending_count, declaration);
        else
            append(&outline->optional, &outline->count, declaration);
    }
    if (outline->count)
        qsort(outline->optional, outline->count, sizeof *outline->optional, compare_names);
}

static void need(struct outline *outline, struct token name)
{
    struct declaration wanted = {.name = name}, *end = outline->optional + outline->count;
    struct declaration *found =
        bsearch(&wanted, outline->optional, outline->count, sizeof wanted, compare_names);
    if (!found || found->needed)
        return;
    while (found > outline->optional && compare_names(found - 1, &wanted) == 0)
        found--;
    for (; found < end && compare_names(found, &wanted) == 0; found++) {
        found->needed = true;
        append(&outline->pending, &outline->pending_count, *found);
    }
}

static void follow_pending(struct outline *outline)
{
    while (outline->pending_count > 0) {
        struct declaration from = outline->pending[--outline->pending_count];
        for (struct token token = from.first; token.start < from.end; token = token_next(token)) {
            if (token.in_directive == from.first.in_directive)
                need(outline, token);
        }
    }
}

static bool can_go(const struct declaration *declaration)
{
    return !declaration->needed && !declaration->first.in_directive;
}

static bool is_host_code(const struct declaration *declaration)
{
    for (struct token token = declaration->first; token.start < declaration->end;
         token = token_next_in_code(token)) {
        if (strncmp(token.start, "<<<", 3) == 0 ||
            (strncmp(token.start, "cuda", 4) == 0 && isupper((unsigned char)token.start[4])))
            return true;
    }
    return token_is(declaration->name, "main");
}

/* Each token is found before the one in front of it is wiped. */
static void blank(const struct declaration *declaration, char *text)
{
    for (struct token token = declaration->first, next; token.start < declaration->end;
         token = next) {
        next = token_next_in_code(token);
        for (char *c = text + (token.start - text); c < token.start + token.len; c++)
            *c = *c == '\n' ? '\n' : ' ';
    }
}

bool host_code_blank(char *text, const char *roots)
{
    struct outline outline = {0};
    bool found = false;
    read_outline(text, &outline);
    if (outline.count > 0) {
        for (struct token token = token_first(roots); token.len; token = token_next(token))
            need(&outline, token);
        follow_pending(&outline);
    }
    for (size_t i = 0; i < outline.count; i++)
        found = found || (can_go(&outline.optional[i]) && is_host_code(&outline.optional[i]));
    for (size_t i = 0; found && i < outline.count; i++) {
        if (can_go(&outline.optional[i]))
            blank(&outline.optional[i], text);
    }
    free(outline.optional);
    free(outline.pending);
    return found;
}
