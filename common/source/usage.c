#include "common/source/usage.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/source/usage_rules.h"

enum usage *usage_of_parameters(const struct job *job, bool for_nvcc, const char *folder)
{
    enum usage *usages = xcalloc(job->parameter_count + 1, sizeof *usages);
    if (!job->language->has_binary)
        return usages;
    job = job->base ? job->base : job; /* all problems of a job must get one answer */
    struct code code;
    code_init(&code, job, folder);
    if (for_nvcc)
        usage_by_tokens(&code, usages);
    else
        usage_by_words(&code, usages);
    code_clear(&code);
    return usages;
}

/* The index of the parameter that `text` starts with, or `parameter_count`. */
static size_t parameter_at(const struct job *job, const char *text)
{
    char *name = xstrndup(text, text_word_length(text));
    size_t parameter = job_find_parameter(job, name);
    free(name);
    return parameter;
}

/* Each line defines or undefines a name, or declares it as a constant. */
static const char *name_in(const char *line)
{
    static const char TYPE[] = "constexpr int ";
    return *line == '#' ? strchr(line, ' ') + 1 : strstr(line, TYPE) + strlen(TYPE);
}

/* Gives the parameters in the rest of the line at least that usage. True if any had less. */
static bool spread(const struct job *job, const char *at, enum usage usage, enum usage *usages)
{
    bool has_changed = false;
    for (size_t len; *at && *at != '\n'; at += len ? len : 1) {
        len = text_word_length(at);
        enum usage *named = &usages[len ? parameter_at(job, at) : job->parameter_count];
        has_changed |= *named > usage;
        *named = *named > usage ? usage : *named;
    }
    return has_changed;
}

static void spread_from_options(const struct plan *plan, enum usage *usages)
{
    bool follows_flag = false;
    for (size_t i = 0; i < plan->options.count; i++) {
        const char *option = plan->options.items[i], *value = strchr(option, '=');
        bool defines = strstr(option, "-D") || strstr(option, "-define-macro");
        if (value && (defines || follows_flag))
            spread(plan->job, value, USAGE_SOURCE, usages);
        follows_flag = defines && !value;
    }
}

/* The last entry stands for the macros that are no parameters. */
static enum usage *usages_in_plan(const struct plan *plan, const enum usage *of_job)
{
    const struct job *job = plan->job;
    enum usage *usages = xcalloc(job->parameter_count + 1, sizeof *usages);
    memcpy(usages, of_job, job->parameter_count * sizeof *usages);
    spread_from_options(plan, usages);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (const char *line = plan->macros; *line; line = strchr(line, '\n') + 1) {
            const char *name = name_in(line);
            has_changed |= spread(job, name, usages[parameter_at(job, name)], usages);
        }
    }
    return usages;
}

char *usage_macros(const struct plan *plan, const enum usage *usages, enum usage wanted)
{
    enum usage *own = usages_in_plan(plan, usages);
    struct buf kept = {0};
    for (const char *line = plan->macros, *next; *line; line = next) {
        next = strchr(line, '\n') + 1;
        if (own[parameter_at(plan->job, name_in(line))] == wanted)
            buf_add(&kept, line, (size_t)(next - line));
    }
    free(own);
    return buf_take(&kept);
}
