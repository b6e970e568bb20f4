/* A constant at the top of a source looks like a parameter's place, but keeps its own value. */
#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/source/token.h"
#include "common/source/usage.h"

enum {
    MAX_SOURCE_BYTES = 16 << 20
};

static size_t line_of(const char *text, const char *at)
{
    size_t line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

/* The place of `const ... name =` outside all functions and classes, or NULL. */
static const char *find_constant(const char *text, const char *name)
{
    size_t depth = 0;
    bool is_constant = false, is_namespace = false;
    for (struct token token = token_first(text); token.len; token = token_next_in_code(token)) {
        if (token_is(token, "(") || (token_is(token, "{") && !is_namespace))
            depth++;
        else if (depth && (token_is(token, ")") || token_is(token, "}")))
            depth--;
        else if (!depth && is_constant && token_is(token, name) && token_is(token_next(token), "="))
            return token.start;
        bool ends = token_is(token, ";") || token_is(token, "{") || token_is(token, "}");
        is_constant =
            !ends && (is_constant || token_is(token, "const") || token_is(token, "constexpr"));
        is_namespace = !ends && (is_namespace || token_is(token, "namespace"));
    }
    return NULL;
}

void usage_warn_of_constants(const struct job *job, const enum usage *usages, const char *folder,
                             struct string_list *warnings)
{
    char *path = xasprintf("%s/%s", folder, job->source);
    struct buf source = {0};
    struct err ignored;
    bool is_read = job->uses_nvcc && file_read(path, MAX_SOURCE_BYTES, &source, &ignored);
    for (size_t i = 0; is_read && i < job->parameter_count; i++) {
        const char *name = job->parameters[i].name, *text = buf_text(&source);
        const char *at = usages[i] == USAGE_RUN_TIME ? find_constant(text, name) : NULL;
        if (at)
            string_list_printf(warnings,
                               "the parameter %s changes nothing in the code: %s:%zu declares a "
                               "constant of that name; put that under #ifndef ISOTUNE_TUNING",
                               name, job->source, line_of(text, at));
    }
    buf_clear(&source);
    free(path);
}
