#include "client/output/csv.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/mem.h"
#include "common/job/config.h"

const char *const CSV_RESULT_COLUMNS[] = {"outcome", "time_ms", "final_ms", "compile_ms",
                                          "at_s",    "same_as", "detail"};

bool csv_needs_apostrophe(const char *text)
{
    text += strspn(text, "'");
    char first = text[strspn(text, " \n")];
    struct err ignored;
    cJSON *list = *text == '[' ? json_parse(text, strlen(text), &ignored) : NULL;
    bool needs = list || (first && strchr("=+-@\t\r", first));
    cJSON_Delete(list);
    return needs;
}

static void write_cell(struct buf *out, const char *start, const char *text, bool quoted)
{
    /* Some locales split cells at semicolons. */
    quoted = quoted || strpbrk(text, "\",;\t\r\n");
    buf_printf(out, "%s%s", quoted ? "\"" : "", start);
    for (const char *at = text; *at; at++)
        buf_add(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buf_puts(out, quoted ? "\"" : "");
}

void csv_write_text(struct buf *out, const char *text)
{
    static const char *const WORDS[] = {"true", "false", "null", "None"};
    bool needs_apostrophe = csv_needs_apostrophe(text);
    bool quoted = needs_apostrophe ||
                  (*text && (strchr(" .0123456789", *text) || text[strlen(text) - 1] == ' '));
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        quoted |= !strcasecmp(text, WORDS[i]);
    write_cell(out, needs_apostrophe ? "'" : "", text, quoted);
}

void csv_write_value(struct buf *out, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        csv_write_text(out, value->valuestring);
    } else if (value) {
        char *text =
            cJSON_IsObject(value) ? config_describe(value) : json_print(value, JSON_COMPACT);
        write_cell(out, "", text, false);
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
    for (size_t i = 0; i < CSV_RESULT_COLUMN_COUNT; i++)
        buf_printf(out, "%s%c", CSV_RESULT_COLUMNS[i],
                   i + 1 < CSV_RESULT_COLUMN_COUNT ? ',' : '\n');
    cJSON_ArrayForEach (candidate, json_get(results->json, "candidates")) {
        for (size_t i = 0; i < job->parameter_count; i++) {
            csv_write_value(out, json_get(json_get(candidate, "config"), job->parameters[i].name));
            buf_puts(out, ",");
        }
        for (size_t i = 0; i < CSV_RESULT_COLUMN_COUNT; i++) {
            csv_write_value(out, json_get(candidate, CSV_RESULT_COLUMNS[i]));
            buf_puts(out, i + 1 < CSV_RESULT_COLUMN_COUNT ? "," : "\n");
        }
    }
    return true;
}
