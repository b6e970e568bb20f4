#include "client/repro/finding.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

enum {
    MAX_LINE_BYTES = 400
};

static void set_line(cJSON *json, const char *key, const char *start, size_t len)
{
    char *text = text_clean(start, len, MAX_LINE_BYTES);
    json_set_string(json, key, text);
    free(text);
}

/* Returns where the error begins, or the whole log if it has no headline. */
static const char *find_headline(const char *log, cJSON *json)
{
    static const char ASAN[] = "ERROR: AddressSanitizer: ", MEMCHECK[] = "========= ";
    const char *at = strstr(log, ASAN);
    if (at) {
        at += strlen(ASAN);
        set_line(json, "fault", at, strcspn(at, " \n"));
        return at;
    }
    for (at = log; (at = strstr(at, MEMCHECK));) {
        at += strlen(MEMCHECK);
        if (!isalpha((unsigned char)*at) || strncmp(at, "COMPUTE-SANITIZER", 17) == 0 ||
            strncmp(at, "ERROR SUMMARY", 13) == 0)
            continue;
        set_line(json, "fault", at, strcspn(at, "\n"));
        return at;
    }
    return log;
}

/* The length of the longest end of `name`, in whole parts, that the text before `end` has. */
static size_t shared_ending(const char *start, const char *end, const char *name)
{
    for (const char *part = name; part; part = strchr(part, '/') ? strchr(part, '/') + 1 : NULL) {
        size_t len = strlen(part);
        if ((size_t)(end - start) >= len && memcmp(end - len, part, len) == 0 &&
            (end - len == start || strchr("/ \n", *(end - len - 1))))
            return len;
    }
    return 0;
}

static const struct snapshot_file *file_before(const char *log, const char *colon,
                                               const struct snapshot *snapshot)
{
    const struct snapshot_file *found = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < snapshot->count; i++) {
        size_t len = shared_ending(log, colon, snapshot->files[i].name);
        found = len > longest ? &snapshot->files[i] : found;
        longest = len > longest ? len : longest;
    }
    return found;
}

static void quote_source(const struct snapshot_file *file, long line, cJSON *json)
{
    struct buf source = {0};
    struct err err;
    const char *at = snapshot_read(file, &source, &err) ? buf_text(&source) : NULL;
    for (long i = 1; at && i < line; i++)
        at = strchr(at, '\n') ? strchr(at, '\n') + 1 : NULL;
    if (at) {
        at += strspn(at, " \t");
        set_line(json, "source_line", at, strcspn(at, "\r\n"));
    }
    buf_clear(&source);
}

cJSON *finding_from_log(const char *log, const struct snapshot *snapshot)
{
    cJSON *json = cJSON_CreateObject();
    for (const char *colon = find_headline(log, json); (colon = strchr(colon, ':')); colon++) {
        const struct snapshot_file *file =
            isdigit((unsigned char)colon[1]) ? file_before(log, colon, snapshot) : NULL;
        if (!file)
            continue;
        long line = strtol(colon + 1, NULL, 10);
        json_set_string(json, "file", file->path ? file->path : file->name);
        json_set_integer(json, "line", line);
        quote_source(file, line, json);
        break;
    }
    return json;
}
