/* Why a key missed, in words. */
#include "common/job/key.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/reader.h"

enum {
    MAX_SHOWN = 5,
    MAX_SHOWN_VALUE_BYTES = 60
};

struct report {
    struct buf text;
    size_t count;
};

/* NULL for a value that is too long for the line. */
static char *show(const cJSON *node)
{
    char *text = cJSON_IsString(node) ? xstrdup(node->valuestring) : json_print(node, JSON_COMPACT);
    if (!cJSON_IsObject(node) && strlen(text) <= MAX_SHOWN_VALUE_BYTES && !strchr(text, '\n'))
        return text;
    free(text);
    return NULL;
}

static void add_change(struct report *report, const char *name, const cJSON *before,
                       const cJSON *after, bool with_values)
{
    if (report->count++ >= MAX_SHOWN)
        return;
    buf_printf(&report->text, "%s%.200s ", report->text.len ? "; " : "", name);
    if (!before || !after) {
        buf_puts(&report->text, after ? "is new" : "is gone");
        return;
    }
    char *was = show(before), *is = show(after);
    if (with_values && was && is)
        buf_printf(&report->text, "%s is now %s", was, is);
    else
        buf_puts(&report->text, "changed");
    free(was);
    free(is);
}

static void compare_objects(struct report *report, const cJSON *before, const cJSON *after,
                            const char *part);

static void compare_member(struct report *report, const char *part, const char *name,
                           const cJSON *before, const cJSON *after)
{
    if (before && after && json_equal(before, after))
        return;
    if (!part && strcmp(name, "method") == 0)
        buf_printf(&report->text, "%sthe stored result predates the stricter checks",
                   report->count++ ? "; " : "");
    else if (!part && cJSON_IsObject(before) && cJSON_IsObject(after) &&
             (strcmp(name, "files") == 0 || strcmp(name, "toolchain") == 0 ||
              strcmp(name, "problem") == 0 || strcmp(name, "parameters") == 0 ||
              strcmp(name, "environment") == 0))
        compare_objects(report, before, after, name);
    else
        add_change(report, name, before, after, !part || strcmp(part, "files") != 0);
}

/* `part` is NULL for the parts themselves. */
static void compare_objects(struct report *report, const cJSON *before, const cJSON *after,
                            const char *part)
{
    const cJSON **olds = reader_sorted_members(before), **news = reader_sorted_members(after);
    for (size_t i = 0, j = 0; olds[i] || news[j];) {
        int order = !olds[i] ? 1 : !news[j] ? -1 : strcmp(olds[i]->string, news[j]->string);
        const char *name = order <= 0 ? olds[i]->string : news[j]->string;
        const cJSON *was = order <= 0 ? olds[i++] : NULL, *is = order >= 0 ? news[j++] : NULL;
        compare_member(report, part, name, was, is);
    }
    free(olds);
    free(news);
}

char *key_difference(const cJSON *old_parts, const cJSON *new_parts)
{
    struct report report = {0};
    compare_objects(&report, old_parts, new_parts, NULL);
    if (report.count > MAX_SHOWN)
        buf_printf(&report.text, "; and %zu more", report.count - MAX_SHOWN);
    if (report.count == 0)
        buf_puts(&report.text, "nothing changed");
    char *line = text_clean(report.text.data, report.text.len, 2048);
    buf_clear(&report.text);
    return line;
}
