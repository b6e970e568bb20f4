#include "client/report/page_data.h"

#include <stdlib.h>
#include <string.h>

#include "client/explain/explanation.h"
#include "client/explain/importance.h"
#include "client/explain/traits.h"
#include "common/base/mem.h"
#include "common/job/config.h"

enum {
    MAX_LOG_BYTES = 2 << 20 /* of all candidates together */
};

static cJSON *as_text(const cJSON *node)
{
    if (cJSON_IsString(node))
        return json_copy(node);
    char *text = json_print(node, JSON_COMPACT);
    cJSON *string = cJSON_CreateString(text);
    free(text);
    return string;
}

static void replace_with_text(cJSON *object, const char *key)
{
    if (json_get(object, key))
        json_set(object, key, as_text(json_get(object, key)));
}

void page_data_make_text(cJSON *node)
{
    bool holds_values = cJSON_IsObject(node) && node->string &&
                        (!strcmp(node->string, "config") || !strcmp(node->string, "problem"));
    for (cJSON *child = node->child, *next; child; child = next) {
        next = child->next;
        if (!holds_values) {
            page_data_make_text(child);
            continue;
        }
        char *key = xstrdup(child->string);
        replace_with_text(node, key);
        free(key);
    }
}

static cJSON *describe_answer(const cJSON *results)
{
    cJSON *answer = cJSON_CreateObject();
    const cJSON *member;
    cJSON_ArrayForEach (member, results)
        if (strcmp(member->string, "candidates") != 0 && strcmp(member->string, "spec") != 0)
            json_set(answer, member->string, json_copy(member));
    replace_with_text(answer, "seed");
    return answer;
}

static cJSON *describe_parameter(const struct trait *trait)
{
    cJSON *json = cJSON_CreateObject(), *values = json_set(json, "values", cJSON_CreateArray());
    json_set_string(json, "name", trait->text);
    for (size_t i = 0; i < trait->level_count; i++) {
        cJSON *value = value_to_json(&trait->levels[i]);
        cJSON_AddItemToArray(values, as_text(value));
        cJSON_Delete(value);
    }
    return json;
}

static void write_head(struct buf *out, const struct results *results, const struct traits *traits)
{
    cJSON *head = cJSON_CreateObject(), *member;
    json_set_integer(head, "version", 1);
    page_data_make_text(json_set(head, "answer", describe_answer(results->json)));
    page_data_make_text(
        json_set(head, "explanation", explanation_new(results->job, results->json)));
    json_set(head, "importance", importance_new(results->job, results->json));
    cJSON *parameters = json_set(head, "parameters", cJSON_CreateArray());
    for (size_t i = 0; i < results->job->parameter_count; i++)
        cJSON_AddItemToArray(parameters, describe_parameter(&traits->items[i]));
    cJSON_ArrayForEach (member, head) {
        buf_printf(out, "\"%s\":", member->string);
        json_write(out, member, JSON_COMPACT);
        buf_puts(out, ",\n");
    }
    cJSON_Delete(head);
}

static void write_field(struct buf *out, const cJSON *node)
{
    buf_puts(out, ",");
    if (cJSON_IsNumber(node))
        buf_printf(out, "%.6g", node->valuedouble);
    else if (node)
        json_write(out, node, JSON_COMPACT);
    else
        buf_puts(out, "null");
}

static void write_fields(struct buf *out, const cJSON *record, size_t *log_bytes)
{
    static const char *const keys[] = {"outcome", "time_ms",    "final_ms",
                                       "at_s",    "compile_ms", "detail"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        write_field(out, json_get(record, keys[i]));
    *log_bytes += strlen(json_string(record, "log", ""));
    write_field(out, *log_bytes <= MAX_LOG_BYTES ? json_get(record, "log") : NULL);
    char *original =
        json_get(record, "same_as") ? config_describe(json_get(record, "same_as")) : NULL;
    cJSON *same_as = original ? cJSON_CreateString(original) : NULL;
    write_field(out, same_as);
    cJSON_Delete(same_as);
    free(original);
}

void page_data_write(struct buf *out, const struct results *results)
{
    const cJSON *candidates = json_get(results->json, "candidates"), *record;
    const cJSON **records = xcalloc((size_t)cJSON_GetArraySize(candidates) + 1, sizeof *records);
    size_t count = 0, log_bytes = 0;
    struct traits traits;
    cJSON_ArrayForEach (record, candidates)
        records[count++] = record;
    traits_init(&traits, results->job, records, count);
    buf_puts(out, "{");
    write_head(out, results, &traits);
    buf_puts(out, "\"candidates\":[");
    for (size_t row = 0; row < count; row++) {
        buf_puts(out, row ? ",\n[[" : "\n[[");
        for (size_t i = 0; i < results->job->parameter_count; i++)
            buf_printf(out, "%s%u", i ? "," : "", traits.items[i].level_of[row]);
        buf_puts(out, "]");
        write_fields(out, records[row], &log_bytes);
        buf_puts(out, "]");
    }
    buf_puts(out, "]}");
    traits_clear(&traits);
    free(records);
}
