#include "client/local/parameters.h"

#include <stdlib.h>
#include <string.h>

#include "client/interrupt.h"
#include "common/base/file.h"
#include "common/source/code.h"
#include "common/source/conditions.h"
#include "common/source/token.h"

/* Code that was tuned without the macro can name it only as something of its own. */
static void find_taken(const struct job *job, const char *text, struct parameter_survey *out)
{
    struct conditions conditions = {.job = job};
    for (const char *at = token_first(text).start; *at; at += *at == '\n') {
        bool is_directive = token_accept(&at, "#");
        if (is_directive) {
            struct token word = token_take(&at);
            conditions_read(&conditions, word, at);
        }
        bool is_code = !is_directive && conditions_hold(&conditions) != NEVER;
        for (struct token token; (token = token_take(&at)).len;)
            for (size_t i = 0; is_code && i < job->parameter_count; i++)
                out->is_taken[i] |=
                    out->usages[i] != USAGE_SOURCE && token_is(token, job->parameters[i].name);
    }
}

static void read_folder(const struct plan *plan, const char *folder, struct parameter_survey *out)
{
    const struct job *job = plan->job;
    enum usage *usages = usage_of_parameters(job, plan->uses_nvcc, folder);
    struct code code;
    code_init(&code, job, folder);
    memcpy(out->usages, usages, job->parameter_count * sizeof *usages);
    for (size_t i = 0; i < code.count; i++)
        find_taken(job, code.files[i].text, out);
    code_clear(&code);
    free(usages);
}

bool parameters_survey(const struct plan *plan, const struct snapshot *snapshot,
                       struct parameter_survey *out, struct err *err)
{
    *out = (struct parameter_survey){0};
    interrupt_hold();
    char *folder = file_make_temporary_folder(err);
    bool ok = folder && snapshot_write(snapshot, folder, err);
    if (ok)
        read_folder(plan, folder, out);
    if (folder)
        file_remove_tree(folder);
    interrupt_release();
    free(folder);
    return ok;
}
