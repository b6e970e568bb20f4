/* The command lines of a `command` job, and their "{NAME}" placeholders. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"
#include "common/job/plan.h"
#include "common/job/reader.h"

/*
 * Copies text to `out` up to the next placeholder, and returns its name for the caller to free, or
 * NULL at the end. A brace that is not part of a placeholder is text.
 */
static char *next_placeholder(const char **text, struct buf *out)
{
    for (const char *c = *text; *c; c++) {
        size_t len = 0;
        while (*c == '{' && text_is_word_character(c[1 + len]))
            len++;
        if (len > 0 && c[1 + len] == '}' && !isdigit((unsigned char)c[1])) {
            *text = c + len + 2;
            return xstrndup(c + 1, len);
        }
        buf_add(out, c, 1);
        if ((*c == '{' || *c == '}') && c[1] == *c)
            c++;
    }
    return NULL;
}

static bool check_placeholders(struct reader *reader, const cJSON *node)
{
    const struct job *job = reader->job;
    const char *text = node->valuestring;
    struct buf skipped = {0};
    bool ok = true;
    for (char *name; ok && (name = next_placeholder(&text, &skipped)); free(name)) {
        if (job_find_parameter(job, name) == job->parameter_count && !json_get(job->problem, name))
            ok = reader_fail(reader, node,
                             "{%.100s} names no parameter or problem constant; write {{ and }} "
                             "for plain braces",
                             name);
    }
    buf_clear(&skipped);
    return ok;
}

static bool read_words(struct reader *reader, const cJSON *list, struct string_list *out)
{
    const cJSON *item;
    size_t count;
    if (!list)
        return true;
    if (!cJSON_IsArray(list) || !cJSON_IsString(list->child) || !list->child->valuestring[0])
        return reader_fail(reader, list,
                           "must be a list of a program and its arguments; no shell is used");
    if (!reader_items(reader, list, JOB_MAX_ITEMS, &item, &count))
        return false;
    for (; item; item = item->next) {
        if (!cJSON_IsString(item) && !cJSON_IsNumber(item))
            return reader_fail(reader, item, "must be a string");
        if (cJSON_IsString(item) && !check_placeholders(reader, item))
            return false;
        char *number = cJSON_IsNumber(item) ? json_print(item, JSON_CANONICAL) : NULL;
        string_list_add(out, number ? number : item->valuestring);
        free(number);
    }
    return true;
}

bool read_commands(struct reader *reader)
{
    struct job *job = reader->job;
    if (!job->language->has_command)
        return true;
    const cJSON *command = reader_require(reader, reader->root, "command");
    return command && read_words(reader, command, &job->command) &&
           read_words(reader, json_get(reader->root, "build"), &job->build);
}

char *plan_expand_text(const struct job *job, const char *text, const uint32_t *config)
{
    cJSON *values = config_to_json(job, config);
    struct buf out = {0};
    for (char *name; (name = next_placeholder(&text, &out)); free(name)) {
        const cJSON *value = json_get(values, name);
        value = value ? value : json_get(job->problem, name);
        if (value && cJSON_IsString(value))
            buf_puts(&out, value->valuestring);
        else if (value)
            json_write(&out, value, JSON_COMPACT);
    }
    cJSON_Delete(values);
    return buf_take(&out);
}

char **plan_expand_argv(const struct job *job, const struct string_list *words,
                        const uint32_t *config)
{
    char **argv = xcalloc(words->count + 1, sizeof *argv);
    for (size_t i = 0; i < words->count; i++)
        argv[i] = plan_expand_text(job, words->items[i], config);
    return argv;
}

void plan_free_argv(char **argv)
{
    for (size_t i = 0; argv && argv[i]; i++)
        free(argv[i]);
    free(argv);
}
