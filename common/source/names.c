#include "common/source/names.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/source/token.h"

bool source_mentions(const char *text, const char *name)
{
    struct token token = token_first(text);
    while (token.len && !token_is(token, name))
        token = token_next(token);
    return token.len > 0;
}

bool source_is_toolkit_setting(const char *name)
{
    static const char *const PREFIXES[] = {"_",    "NDEBUG",  "CUDA_",      "CCCL_",
                                           "CUB_", "THRUST_", "LIBCUDACXX_"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (strncmp(name, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return false;
}

bool source_wants_symbol(const struct plan *plan, const char *text, const char *symbol)
{
    if (strcmp(plan->source, plan->job->source) == 0)
        return true;
    const char *colon = strrchr(symbol, ':'), *name = colon ? colon + 1 : symbol;
    struct token previous = {.start = ""};
    for (struct token token = token_first(text); token.len; token = token_next(token)) {
        if (token_is(token, name)) {
            struct token next = token_next(token);
            bool follows_type = token_is(previous, "*") || token_is_word(previous);
            return !follows_type || (!token_is(next, ",") && !token_is(next, ")"));
        }
        previous = token;
    }
    return false;
}

/* A source that names it in a directive expects a macro. */
static bool is_template_parameter(const char *text, const char *name)
{
    struct token previous = {.start = ""};
    size_t depth = 0;
    bool found = false;
    for (struct token token = token_first(text); token.len; token = token_next(token)) {
        if (token_is(token, "<") && (depth > 0 || token_is(previous, "template")))
            depth++;
        else if (token_is(token, ">") && depth > 0)
            depth--;
        else if (token_is(token, ";") || token_is(token, "{"))
            depth = 0;
        else if (token_is(token, name) && token.in_directive)
            return false;
        else if (token_is(token, name))
            found = found || (depth == 1 && token_is_word(previous));
        previous = token;
    }
    return found;
}

static bool names(const struct launch *launch, const char *name)
{
    return (launch->kernel && source_mentions(launch->kernel, name)) ||
           (launch->shared_source && source_mentions(launch->shared_source, name));
}

/* The job's own count too, since a reference may share its file with their templates. */
static bool is_in_a_kernel_name(const struct plan *plan, const char *name)
{
    bool found = plan->is_reference && names(&plan->job->layout, name);
    for (size_t i = 0; plan->is_reference && i < plan->job->launch_count; i++)
        found = found || names(&plan->job->launches[i], name);
    for (size_t i = 0; i < plan->launch_count; i++)
        found = found || names(plan->launches[i].launch, name);
    return found;
}

static bool belongs_after(const struct plan *plan, const char *text, const char *line)
{
    if (strncmp(line, "#define ", strlen("#define ")) != 0)
        return false;
    line += strlen("#define ");
    char *name = xstrndup(line, token_length(line));
    bool after = is_in_a_kernel_name(plan, name) && is_template_parameter(text, name);
    free(name);
    return after;
}

void source_place_macros(const struct plan *plan, const char *text, struct buf *before,
                         struct buf *after)
{
    for (const char *line = plan->macros, *next; *line; line = next) {
        next = strchrnul(line, '\n');
        next += *next == '\n';
        buf_add(belongs_after(plan, text, line) ? after : before, line, (size_t)(next - line));
    }
}
