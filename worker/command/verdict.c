#include "worker/command/verdict.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "worker/command/command.h"
#include "worker/compile/diagnostics.h"

static struct verdict crash(char *detail, bool general)
{
    return (struct verdict){.outcome = OUTCOME_CRASH, .detail = detail, .general = general};
}

/* For a program that exited with status 0 and named no failure. */
static struct verdict read_time(const char *program, const cJSON *result)
{
    const cJSON *outcome = json_get(result, "outcome");
    if (outcome && strcmp(json_string(result, "outcome", ""), "ok") != 0) {
        char *name = json_print(outcome, JSON_COMPACT);
        char *detail = xasprintf("%s reported the unknown outcome %s", program, name);
        free(name);
        return crash(detail, true);
    }
    if (!json_get(result, "time_ms"))
        return crash(xasprintf("%s printed no result: the last line of its standard output must "
                               "be like {\"time_ms\": 1.25}",
                               program),
                     true);
    double time_ms = json_number(result, "time_ms", 0);
    if (!isfinite(time_ms) || time_ms <= 0)
        return crash(xasprintf("%s reported a time_ms that is not a positive number", program),
                     true);
    return (struct verdict){.outcome = OUTCOME_OK, .time_ms = time_ms};
}

struct verdict command_verdict(const char *program, const struct child *child, const char *folder)
{
    char *line = diagnostics_last_line(buf_text(&child->out));
    struct err ignored;
    cJSON *parsed = json_parse(line, strlen(line), &ignored);
    const cJSON *result = cJSON_IsObject(parsed) ? parsed : NULL;
    struct verdict verdict = {0};
    if (outcome_from_name(json_string(result, "outcome", NULL), &verdict.outcome) &&
        verdict.outcome != OUTCOME_OK) {
        /* A program that names its failure is believed, however it then ends. */
        verdict.detail = xstrdup(json_string(result, "detail", "reported by the program"));
    } else if (child->signal) {
        char *end = child_describe_end(child);
        verdict = crash(xasprintf("%s %s", program, end), false);
        free(end);
    } else if (child->status) {
        verdict = crash(command_describe_failure(program, child, folder), true);
    } else {
        verdict = read_time(program, result);
    }
    cJSON_Delete(parsed);
    free(line);
    return verdict;
}
