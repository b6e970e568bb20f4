#include "client/output/csv.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"

static const char *const columns[] = {"outcome", "time_ms", "final_ms", "compile_ms",
                                      "at_s",    "same_as", "detail"};

void csv_write_text(struct buf *out, const char *text)
{
    char first = text[strspn(text, " \n")];
    bool formula = first && strchr("=+-@\t\r", first);
    /* Some locales split cells at semicolons. */
    bool quoted = formula || strpbrk(text, "\",;\t\r\n");
    buf_puts(out, !quoted ? "" : formula ? "\"'" : "\"");
    for (const char *at = text; *at; at++)
        buf_add(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buf_puts(out, quoted ? "\"" : "");
}

static void write_cell(struct buf *out, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        csv_write_text(out, value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        json_write(out, value, JSON_COMPACT);
    } else if (value) {
        char *text =
            cJSON_IsObject(value) ? config_describe(value) : json_print(value, JSON_COMPACT);
        csv_write_text(out, text);
        free(text);
    }
}

bool csv_write_results(struct buf *out, const struct results *results, struct err *err)
{
    const struct job *job = results->job;
    const cJSON *candidate;
    (void)err;
    for (size_t i = 0; i < job->parameter_count; i++) {
        csv_write_text(out, job->parameters[i].name);
        buf_puts(out, ",");
    }
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        buf_printf(out, "%s%c", columns[i], i + 1 < COUNT_OF(columns) ? ',' : '\n');
    cJSON_ArrayForEach (candidate, json_get(results->json, "candidates")) {
        for (size_t i = 0; i < job->parameter_count; i++) {
            write_cell(out, json_get(json_get(candidate, "config"), job->parameters[i].name));
            buf_puts(out, ",");
        }
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            write_cell(out, json_get(candidate, columns[i]));
            buf_puts(out, i + 1 < COUNT_OF(columns) ? "," : "\n");
        }
    }
    return true;
}
