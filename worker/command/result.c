#include "worker/command/result.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "worker/command/command.h"
#include "worker/compile/diagnostics.h"

static struct command_result crash(char *detail, bool general)
{
    return (struct command_result){.outcome = OUTCOME_CRASH, .detail = detail, .general = general};
}

/* For a program that exited with status 0 and named no failure. */
static struct command_result read_time(const char *program, const cJSON *printed)
{
    const cJSON *outcome = json_get(printed, "outcome");
    if (outcome && strcmp(json_string(printed, "outcome", ""), "ok") != 0) {
        char *name = json_print(outcome, JSON_COMPACT);
        char *detail = xasprintf("%s reported the unknown outcome %s", program, name);
        free(name);
        return crash(detail, true);
    }
    if (!json_get(printed, "time_ms"))
        return crash(xasprintf("%s printed no result: the last line of its standard output must "
                               "be like {\"time_ms\": 1.25}",
                               program),
                     true);
    double time_ms = json_number(printed, "time_ms", 0);
    if (!isfinite(time_ms) || time_ms <= 0)
        return crash(xasprintf("%s reported a time_ms that is not a positive number", program),
                     true);
    return (struct command_result){.outcome = OUTCOME_OK, .time_ms = time_ms};
}

struct command_result command_result_of(const char *program, const struct child *child,
                                        const char *folder)
{
    char *line = diagnostics_last_line(buf_text(&child->out));
    struct err ignored;
    cJSON *parsed = json_parse(line, strlen(line), &ignored);
    const cJSON *printed = cJSON_IsObject(parsed) ? parsed : NULL;
    struct command_result result = {0};
    if (outcome_from_name(json_string(printed, "outcome", NULL), &result.outcome) &&
        result.outcome != OUTCOME_OK) {
        /* A program that names its failure is believed, however it then ends. */
        result.detail = xstrdup(json_string(printed, "detail", "reported by the program"));
    } else if (child->signal) {
        char *end = child_describe_end(child);
        result = crash(xasprintf("%s %s", program, end), false);
        free(end);
    } else if (child->status) {
        result = crash(command_describe_failure(program, child, folder), true);
    } else {
        result = read_time(program, printed);
    }
    cJSON_Delete(parsed);
    free(line);
    return result;
}
