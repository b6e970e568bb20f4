/* The compiler, its options and the architecture. */
#include "common/job/reader.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/options.h"

static bool read_arch(struct reader *reader)
{
    const cJSON *node = json_get(reader->root, "arch");
    if (!reader_text(reader, node, &reader->job->arch))
        return false;
    const char *arch = reader->job->arch;
    if (!arch)
        return true;
    size_t digits = strncmp(arch, "sm_", 3) == 0 ? strspn(arch + 3, "0123456789") : 0;
    if (digits < 2 || digits > 3 || strlen(arch) > 4 + digits || !strchr("af", arch[3 + digits]))
        return reader_fail(reader, node, "must look like sm_90 or sm_90a, not \"%.100s\"", arch);
    return true;
}

bool read_compiler(struct reader *reader)
{
    static const char *const NAMES[] = {"nvrtc", "nvcc"};
    const cJSON *node = json_get(reader->root, "compiler");
    bool has_launcher = json_get(reader->root, "launcher");
    int is_nvcc = has_launcher;
    if (!reader_choice(reader, node, "compiler", NAMES, COUNT_OF(NAMES), &is_nvcc))
        return false;
    reader->job->uses_nvcc = is_nvcc;
    return is_nvcc || !has_launcher ||
           reader_fail(reader, node, "a launcher is host code, which only nvcc compiles");
}

/* Varies one parameter at a time. A config's plan checks the option again, with all its values. */
static bool check_option(const struct job *job, const char *option, struct err *err)
{
    uint32_t config[JOB_MAX_PARAMETERS] = {0};
    bool ok = true, varies = false;
    for (size_t i = 0; ok && i < job->parameter_count; config[i++] = 0) {
        if (!option_uses(job, option, i))
            continue;
        varies = true;
        for (; ok && config[i] < job->parameters[i].count && config[i] < JOB_MAX_ITEMS;
             config[i]++) {
            char *expanded = option_expand(job, option, config);
            ok = option_check(job, expanded, err);
            free(expanded);
        }
    }
    return varies ? ok : option_check(job, option, err);
}

static bool add_option(struct reader *reader, const cJSON *node, const char *option)
{
    struct job *job = reader->job;
    if (job->language != LANGUAGE_CUDA || !option_is_needless_for_nvrtc(option))
        string_list_add(&job->options, option);
    return check_option(job, option, reader->err) || reader_locate(reader, node);
}

/* As -L does, which needs no "=". */
static bool is_letter(const char *option)
{
    return option[0] == '-' && option[1] && strchr("lLDU", option[1]) && !option[2];
}

static bool takes_value(const struct job *job, const char *option)
{
    return job->language == LANGUAGE_NVCC
               ? option_takes_value(option) || is_letter(option)
               : job->language->has_device_code && !strcmp(option, "-Xptxas");
}

/* People copy `-Xptxas -v` from nvcc's command line, as one string or as two. */
static bool read_option(struct reader *reader, const cJSON **item, bool has_next, const char *text)
{
    char *name = xstrndup(text, strcspn(text, " ")), *value = NULL;
    const char *rest = text + strlen(name);
    bool ok = true;
    if (takes_value(reader->job, name) && *rest) {
        value = xstrdup(rest + 1);
    } else if (takes_value(reader->job, name) && has_next) {
        *item = (*item)->next;
        ok = reader_text(reader, *item, &value);
    }
    /* nvcc passes on a list with commas as it does one with spaces. */
    bool is_list = value && name[1] == 'X' && reader->job->language == LANGUAGE_NVCC;
    for (char *space = value; is_list && (space = strchr(space, ' '));)
        *space = ',';
    char *option =
        value ? xasprintf(is_letter(name) ? "%s%s" : "%s=%s", name, value) : xstrdup(text);
    ok = ok && add_option(reader, *item, option);
    free(option);
    free(value);
    free(name);
    return ok;
}

bool read_options(struct reader *reader)
{
    const cJSON *list = json_get(reader->root, "options"), *item;
    size_t count;
    bool ok = reader_items(reader, list, JOB_MAX_ITEMS, &item, &count);
    for (; ok && item; item = item == list ? NULL : item->next) {
        char *text = NULL;
        ok = reader_text(reader, item, &text) &&
             read_option(reader, &item, item != list && item->next, text);
        free(text);
    }
    return ok && read_arch(reader);
}
