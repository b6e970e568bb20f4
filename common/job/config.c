#include "common/job/config.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

uint32_t *config_copy(const struct job *job, const uint32_t *config)
{
    uint32_t *copy = xcalloc(job->parameter_count + 1, sizeof *copy);
    for (size_t i = 0; i < job->parameter_count; i++)
        copy[i] = config[i];
    return copy;
}

bool config_same(const struct job *job, const uint32_t *a, const uint32_t *b)
{
    return job->parameter_count == 0 || memcmp(a, b, job->parameter_count * sizeof *a) == 0;
}

const uint32_t *config_listed(const struct job *job, size_t index)
{
    return job->configs + index * job->parameter_count;
}

bool config_is_listed(const struct job *job, const uint32_t *config)
{
    for (size_t i = 0; i < job->config_count; i++) {
        if (config_same(job, config_listed(job, i), config))
            return true;
    }
    return false;
}

cJSON *config_to_json(const struct job *job, const uint32_t *config)
{
    cJSON *json = cJSON_CreateObject();
    for (size_t i = 0; i < job->parameter_count; i++) {
        const struct parameter *parameter = &job->parameters[i];
        cJSON_AddItemToObject(json, parameter->name, value_to_json(&parameter->values[config[i]]));
    }
    return json;
}

struct value *config_values(const struct job *job, const uint32_t *config)
{
    struct value *values = xcalloc(job->parameter_count + 1, sizeof *values);
    for (size_t i = 0; i < job->parameter_count; i++)
        values[i] = job->parameters[i].values[config[i]];
    return values;
}

const struct expr *config_broken_constraint(const struct job *job, const uint32_t *config)
{
    struct value *values = config_values(job, config);
    const struct expr *broken = NULL;
    for (size_t i = 0; !broken && i < job->constraint_count; i++) {
        struct err ignored;
        bool holds;
        if (!expr_eval_truth(job->constraints[i], values, &holds, &ignored) || !holds)
            broken = job->constraints[i];
    }
    free(values);
    return broken;
}

size_t config_find_value(const struct parameter *parameter, const struct value *value)
{
    for (size_t i = 0; i < parameter->total; i++) {
        if (value_same(&parameter->values[i], value))
            return i;
    }
    value_int wanted, integer;
    if (!value_as_int(value, &wanted))
        return parameter->total;
    size_t i = 0;
    while (i < parameter->total &&
           !(value_as_int(&parameter->values[i], &integer) && integer == wanted))
        i++;
    return i;
}

static size_t find_json_value(const struct parameter *parameter, const cJSON *node)
{
    struct value value;
    struct err ignored;
    if (!node || !value_from_json(node, &value, &ignored))
        return parameter->total;
    size_t index = config_find_value(parameter, &value);
    value_clear(&value);
    return index;
}

/* Until a parameter is set, its index is its `total`. */
static uint32_t *unset_config(const struct job *job)
{
    uint32_t *config = xcalloc(job->parameter_count + 1, sizeof *config);
    for (size_t i = 0; i < job->parameter_count; i++)
        config[i] = (uint32_t)job->parameters[i].total;
    return config;
}

static uint32_t *complete_or_free(const struct job *job, uint32_t *config, bool ok, struct err *err)
{
    for (size_t i = 0; ok && i < job->parameter_count; i++) {
        if (config[i] == job->parameters[i].total)
            ok = err_set(err, ERR_INPUT, "the config has no value for %s", job->parameters[i].name);
    }
    if (ok)
        return config;
    free(config);
    return NULL;
}

static bool find_named(const struct job *job, const char *name, size_t *index, struct err *err)
{
    *index = job_find_parameter(job, name);
    return *index < job->parameter_count ||
           err_set(err, ERR_INPUT, "the job has no parameter named \"%.100s\"", name);
}

static bool set_from_json(const struct job *job, const cJSON *member, uint32_t *config,
                          struct err *err)
{
    size_t i;
    if (!find_named(job, member->string, &i, err))
        return false;
    config[i] = (uint32_t)find_json_value(&job->parameters[i], member);
    if (config[i] < job->parameters[i].total)
        return true;
    char *text = json_print(member, JSON_COMPACT);
    err_set(err, ERR_INPUT, "%.100s is not a value of %s", text, member->string);
    free(text);
    return false;
}

uint32_t *config_from_json(const struct job *job, const cJSON *json, struct err *err)
{
    uint32_t *config = unset_config(job);
    bool ok = cJSON_IsObject(json) || err_set(err, ERR_INPUT, "a config must be an object");
    for (const cJSON *member = ok ? json->child : NULL; ok && member; member = member->next)
        ok = set_from_json(job, member, config, err);
    return complete_or_free(job, config, ok, err);
}

/* A string goes without quotes unless it would then read back as something else. */
static bool can_be_bare(const char *text)
{
    size_t len = strlen(text);
    if (len == 0 || text[0] == ' ' || text[len - 1] == ' ' || strpbrk(text, ",\"[]"))
        return false;
    for (size_t i = 0; i < len; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f)
            return false;
    }
    struct err ignored;
    cJSON *other = json_parse(text, len, &ignored);
    bool bare = other == NULL;
    cJSON_Delete(other);
    return bare;
}

char *config_describe(const cJSON *json)
{
    struct buf out = {0};
    for (const cJSON *item = cJSON_IsObject(json) ? json->child : NULL; item; item = item->next) {
        buf_printf(&out, "%s%s=", out.len ? "," : "", item->string);
        if (cJSON_IsString(item) && can_be_bare(item->valuestring))
            buf_puts(&out, item->valuestring);
        else
            json_write(&out, item, JSON_COMPACT);
    }
    return buf_take(&out);
}

char *config_name(const struct job *job, const uint32_t *config)
{
    cJSON *json = config_to_json(job, config);
    char *text = config_describe(json);
    cJSON_Delete(json);
    return text;
}

/* The length up to the first comma that is outside brackets and quotes. */
static size_t value_length(const char *text)
{
    size_t len = 0;
    bool quoted = false;
    for (int depth = 0; text[len] && (quoted || depth > 0 || text[len] != ','); len++) {
        if (quoted && text[len] == '\\' && text[len + 1])
            len++;
        else if (text[len] == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += (text[len] == '[') - (text[len] == ']');
    }
    return len;
}

static char *copy_trimmed(const char *text, size_t len)
{
    for (; len > 0 && *text == ' '; len--)
        text++;
    while (len > 0 && text[len - 1] == ' ')
        len--;
    return xstrndup(text, len);
}

static size_t find_typed_value(const struct parameter *parameter, char *text)
{
    struct err ignored;
    struct value bare = {.kind = VALUE_STRING, .string = text};
    cJSON *node = json_parse(text, strlen(text), &ignored);
    size_t index = find_json_value(parameter, node);
    cJSON_Delete(node);
    if (index == parameter->total)
        index = config_find_value(parameter, &bare);
    if (index == parameter->total && (strcmp(text, "True") == 0 || strcmp(text, "False") == 0)) {
        struct value flag = {.kind = VALUE_BOOL, .integer = text[0] == 'T'};
        index = config_find_value(parameter, &flag);
    }
    return index;
}

static bool set_from_text(const struct job *job, const char **text, uint32_t *config,
                          struct err *err)
{
    size_t name_len = strcspn(*text, "=,"), i;
    if ((*text)[name_len] != '=')
        return err_set(err, ERR_INPUT, "expected NAME=VALUE at \"%.100s\"", *text);
    const char *rest = *text + name_len + 1;
    size_t value_len = value_length(rest);
    char *name = copy_trimmed(*text, name_len), *value = copy_trimmed(rest, value_len);
    bool ok = find_named(job, name, &i, err);
    if (ok) {
        config[i] = (uint32_t)find_typed_value(&job->parameters[i], value);
        ok = config[i] < job->parameters[i].total ||
             err_set(err, ERR_INPUT, "%.100s is not a value of %s", value, name);
    }
    free(name);
    free(value);
    *text = rest + value_len + (rest[value_len] == ',');
    return ok;
}

uint32_t *config_from_text(const struct job *job, const char *text, struct err *err)
{
    uint32_t *config = unset_config(job);
    for (size_t i = 0; i < job->parameter_count; i++) {
        if (job->default_config)
            config[i] = job->default_config[i];
        else if (job->parameters[i].count == 1)
            config[i] = 0;
    }
    bool ok = true;
    while (ok && *text)
        ok = set_from_text(job, &text, config, err);
    return complete_or_free(job, config, ok, err);
}
