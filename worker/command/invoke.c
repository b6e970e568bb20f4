/* Starting a job's programs for one config. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "worker/command/command.h"
#include "worker/compile/diagnostics.h"

static void write_value(struct buf *out, const cJSON *value)
{
    if (cJSON_IsString(value))
        buf_puts(out, value->valuestring);
    else if (cJSON_IsBool(value))
        buf_puts(out, cJSON_IsTrue(value) ? "1" : "0");
    else
        json_write(out, value, JSON_COMPACT);
}

/* Braces around anything but a known name stay, so that JSON and awk programs pass through. */
static void fill_placeholders(const char *word, const cJSON *names, struct buf *out)
{
    while (*word) {
        size_t len = *word == '{' ? strcspn(word + 1, "{}") : 0;
        char *name = len && word[len + 1] == '}' ? xstrndup(word + 1, len) : NULL;
        const cJSON *value = name ? json_get(names, name) : NULL;
        if (value)
            write_value(out, value);
        else
            buf_add(out, word, 1);
        word += value ? len + 2 : 1;
        free(name);
    }
}

static bool add_defines(const struct job *job, const uint32_t *config, cJSON *names,
                        struct err *err)
{
    struct value *variables = config_values(job, config);
    bool done = true;
    for (size_t i = 0; done && i < job->define_count; i++) {
        struct value value;
        done = expr_eval(job->defines[i].value, variables, &value, err);
        if (done) {
            json_set(names, job->defines[i].name, value_to_json(&value));
            value_clear(&value);
        }
    }
    free(variables);
    return done;
}

static void add_members(cJSON *names, const char *prefix, const cJSON *object)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        char *name = xasprintf("%s%s", prefix, member->string);
        json_set(names, name, json_copy(member));
        free(name);
    }
}

/* What each placeholder stands for, or NULL. */
static cJSON *names_for(const struct job *job, const cJSON *config_json, struct err *err)
{
    uint32_t *config = config_from_json(job, config_json, err);
    if (!config)
        return NULL;
    cJSON *names = cJSON_CreateObject(), *device = device_to_json(&job->device);
    add_members(names, "device.", device);
    add_members(names, "", job->problem);
    add_members(names, "", config_json);
    if (!add_defines(job, config, names, err)) {
        cJSON_Delete(names);
        names = NULL;
    }
    cJSON_Delete(device);
    free(config);
    return names;
}

static void export_json(const char *name, const cJSON *json)
{
    char *text = json_print(json, JSON_COMPACT);
    setenv(name, text, 1);
    free(text);
}

bool command_invoke(const struct job *job, const struct string_list *words, const cJSON *config,
                    const char *folder, struct child *child, struct err *err)
{
    *child = (struct child){0};
    if (chdir(folder) != 0)
        return err_errno(err, ERR_MACHINE, "cannot enter %s", folder);
    cJSON *names = names_for(job, config, err);
    if (!names)
        return false;
    struct words argv = {0};
    for (size_t i = 0; i < words->count; i++) {
        struct buf word = {0};
        fill_placeholders(words->items[i], names, &word);
        words_add(&argv, "%s", buf_text(&word));
        buf_clear(&word);
    }
    export_json("ISOTUNE_CONFIG", config);
    export_json("ISOTUNE_PROBLEM", job->problem);
    bool ran = child_run(argv.items, NULL, child, err);
    words_clear(&argv);
    cJSON_Delete(names);
    return ran;
}

void command_hide_folder(char *text, const char *folder)
{
    size_t len = strlen(folder);
    char *out = text;
    for (const char *in = text; *in;) {
        if (strncmp(in, folder, len) == 0 && in[len] == '/')
            in += len + 1;
        else
            *out++ = *in++;
    }
    *out = '\0';
}

char *command_describe_failure(const char *program, const struct child *child, const char *folder)
{
    char *end = child_describe_end(child), *last = diagnostics_last_line(buf_text(&child->log));
    command_hide_folder(last, folder);
    char *text = xasprintf("%s %s%s%s", program, end, *last ? ": " : "", last);
    free(last);
    free(end);
    return text;
}
