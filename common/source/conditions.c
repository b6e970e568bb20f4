#include "common/source/conditions.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/source/names.h"

static bool is_given(const struct job *job, struct token name)
{
    char *text = xstrndup(name.start, name.len);
    bool given = strcmp(text, "ISOTUNE_TUNING") == 0;
    for (size_t i = 0; i < job->define_count; i++)
        given = given || strcmp(job->defines[i].name, text) == 0;
    for (size_t i = 0; i < job->options.count; i++) {
        const char *option = job->options.items[i];
        given = given || (strncmp(option, "-D", 2) == 0 && source_mentions(option + 2, text));
    }
    free(text);
    return given;
}

/* `rest` follows the line. An include guard is the one other name whose answer is known. */
static enum truth is_defined(const struct conditions *conditions, struct token name,
                             const char *rest)
{
    enum truth known;
    if (conditions->knows && conditions->knows(conditions->context, name, &known))
        return known;
    if (is_given(conditions->job, name))
        return ALWAYS;
    const char *at = token_first(rest).start;
    struct token guard =
        token_accept(&at, "#") && token_accept(&at, "define") ? token_take(&at) : (struct token){0};
    return guard.len == name.len && name.len && !memcmp(guard.start, name.start, name.len) &&
                   !token_take(&at).len
               ? NEVER
               : PERHAPS;
}

bool conditions_test_name(struct token directive)
{
    return token_is(directive, "ifdef") || token_is(directive, "ifndef") ||
           token_is(directive, "elifdef") || token_is(directive, "elifndef");
}

/* Knows 0, 1 and a single test of whether a name is defined. */
static enum truth evaluate(const struct conditions *conditions, struct token directive,
                           const char *at)
{
    bool tests_name = conditions_test_name(directive);
    bool is_negated =
        token_is(directive, "ifndef") || token_is(directive, "elifndef") || token_accept(&at, "!");
    tests_name = tests_name || token_accept(&at, "defined");
    bool has_bracket = token_accept(&at, "(");
    struct token name = token_take(&at);
    if ((has_bracket && !token_accept(&at, ")")) || token_take(&at).len)
        return PERHAPS;
    enum truth truth = tests_name            ? is_defined(conditions, name, at)
                       : token_is(name, "0") ? NEVER
                       : token_is(name, "1") ? ALWAYS
                                             : PERHAPS;
    return is_negated ? ALWAYS - truth : truth;
}

static enum truth both(enum truth a, enum truth b)
{
    return a < b ? a : b;
}

static void enter_branch(struct conditions *conditions, enum truth condition)
{
    enum truth *untaken = &conditions->levels[conditions->depth].untaken;
    conditions->levels[conditions->depth].holds = both(*untaken, condition);
    *untaken = both(*untaken, ALWAYS - condition);
}

static void open_level(struct conditions *conditions)
{
    enum truth outer = conditions_hold(conditions);
    conditions->is_too_deep |= conditions->depth + 1 == CONDITIONS_MAX_DEPTH;
    if (!conditions->is_too_deep)
        conditions->levels[++conditions->depth].untaken = outer;
}

bool conditions_read(struct conditions *conditions, struct token directive, const char *rest)
{
    if (conditions_test_name(directive) || token_is(directive, "if") ||
        token_is(directive, "elif")) {
        if (*directive.start == 'i')
            open_level(conditions);
        enter_branch(conditions, evaluate(conditions, directive, rest));
    } else if (token_is(directive, "else")) {
        enter_branch(conditions, ALWAYS);
    } else if (token_is(directive, "endif")) {
        conditions->depth -= conditions->depth > 0;
    } else {
        return false;
    }
    return true;
}

enum truth conditions_hold(const struct conditions *conditions)
{
    if (conditions->is_too_deep)
        return PERHAPS;
    return conditions->depth ? conditions->levels[conditions->depth].holds : ALWAYS;
}
