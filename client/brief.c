#include "client/brief.h"

#include <string.h>

#include "client/print.h"

enum {
    MAX_PARAMETERS_SHOWN = 8,
    COLUMNS = 80,
    MAX_INDENT = 17
};

bool brief_is_wide(const cJSON *config)
{
    return cJSON_GetArraySize(config) > MAX_PARAMETERS_SHOWN;
}

static size_t column_of(const struct buf *out)
{
    const char *newline = strrchr(buf_text(out), '\n');
    return newline ? strlen(newline + 1) : out->len;
}

void brief_remark(struct buf *out, const char *remark, size_t indent)
{
    if (column_of(out) + strlen(remark) > COLUMNS)
        buf_printf(out, "\n%*s%s", (int)indent, "", remark + 1);
    else
        buf_puts(out, remark);
}

static int count_changes(const cJSON *config, const cJSON *base)
{
    const cJSON *member;
    int count = 0;
    cJSON_ArrayForEach (member, config)
        count += !json_equal(member, json_get(base, member->string));
    return count;
}

static void write_member(struct buf *out, const cJSON *member)
{
    cJSON *one = cJSON_CreateObject();
    json_set(one, member->string, json_copy(member));
    format_config(out, one);
    cJSON_Delete(one);
}

/* Those that differ from `base`, and at least one. Returns how many found no room. */
static int write_changes(struct buf *out, const cJSON *config, const cJSON *base,
                         struct brief brief, size_t indent)
{
    const int count = count_changes(config, base);
    const cJSON *member;
    int left = count;
    cJSON_ArrayForEach (member, config) {
        if (json_equal(member, json_get(base, member->string)))
            continue;
        struct buf text = {0};
        write_member(&text, member);
        size_t after = brief.lines > 1
                           ? strlen(",")
                           : strlen(brief.tail) + (left > 1 ? strlen(" and 99 more") : 0);
        bool is_first = left == count;
        bool fits = is_first || column_of(out) + strlen(",") + text.len + after <= COLUMNS;
        bool goes_on = fits || --brief.lines > 0;
        if (goes_on)
            buf_printf(out, "%s%s%*s%s", is_first ? "" : ",", fits ? "" : "\n",
                       fits ? 0 : (int)indent, "", text.data);
        buf_clear(&text);
        if (!goes_on)
            break;
        left--;
    }
    return left;
}

bool brief_write(struct buf *out, const cJSON *config, struct brief brief)
{
    brief.tail = brief.tail ? brief.tail : "";
    if (!cJSON_IsObject(config) || !brief_is_wide(config)) {
        format_config(out, config);
        buf_puts(out, brief.tail);
        return false;
    }
    size_t indent = column_of(out) < MAX_INDENT ? column_of(out) : MAX_INDENT;
    bool by_other = count_changes(config, brief.other) < count_changes(config, brief.usual);
    const cJSON *base = by_other ? brief.other : brief.usual;
    int changes = count_changes(config, base);
    bool is_shorter = changes < cJSON_GetArraySize(config);
    if (is_shorter)
        buf_printf(out, "%s%s", by_other ? brief.other_name : "the default",
                   changes ? " with " : "");
    int left = write_changes(out, config, base, brief, indent);
    if (left)
        buf_printf(out, " and %d more", left);
    if (*brief.tail)
        brief_remark(out, brief.tail, indent);
    return is_shorter || left;
}
