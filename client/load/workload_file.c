#include "client/load/workload_file.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/load/warn.h"
#include "client/load/workload_csv.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/workload.h"

#define BLANKS " \t\r\n"

struct listing {
    const cJSON *own;
    cJSON *entries;
    size_t count, line;
};

/* In any case, as spreadsheets have it, unless the job has a constant of that name. */
static cJSON *detach_weight(cJSON *row, const cJSON *own)
{
    static const char *const NAMES[] = {"weight", "count"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        cJSON *member = cJSON_GetObjectItem(row, NAMES[i]);
        if (member && !json_get(own, member->string))
            return cJSON_DetachItemViaPointer(row, member);
    }
    return NULL;
}

/* Spreadsheets and pandas write 16 as 16.0, which would be another problem. */
static void restore_integers(cJSON *problem, const cJSON *own)
{
    for (cJSON *constant = problem->child, *next; constant; constant = next) {
        double value = constant->valuedouble;
        next = constant->next;
        if (cJSON_IsNumber(constant) && json_is_integer(json_get(own, constant->string)) &&
            fabs(value) < 0x1p53 && value == floor(value))
            json_set_integer(problem, constant->string, (int64_t)value);
    }
}

/* Takes `row`: an entry, or its constants with the weight among them. NULL is an earlier error. */
static bool add_row(struct listing *listing, cJSON *row, struct err *err)
{
    if (!row)
        return false;
    bool is_entry = cJSON_IsObject(json_get(row, "problem"));
    cJSON *entry = is_entry ? row : cJSON_CreateObject();
    if (!is_entry)
        json_set(entry, "problem", row);
    cJSON_AddItemToArray(listing->entries, entry);
    if (!cJSON_IsObject(row))
        return err_set(err, ERR_INPUT, "expected an object such as {\"M\": 16, \"weight\": 3}");
    const cJSON *weight =
        json_set(entry, "weight", detach_weight(row, is_entry ? NULL : listing->own));
    if (cJSON_IsString(weight))
        return err_set(err, ERR_INPUT, "the weight \"%.100s\" is not a number",
                       weight->valuestring);
    restore_integers(json_get(entry, "problem"), listing->own);
    json_set_integer(entry, "line", (int64_t)listing->line);
    return ++listing->count <= WORKLOAD_MAX_ENTRIES ||
           err_set(err, ERR_INPUT, "more than %d entries; give repeats as one, with a weight",
                   WORKLOAD_MAX_ENTRIES);
}

static bool read_csv(struct listing *listing, const char *text, struct err *err)
{
    struct csv_reader *csv = csv_reader_new(text);
    cJSON *header = workload_csv_header(csv, err);
    bool ok = header && workload_csv_next(csv, err);
    while (ok && csv->cell_count > 0) {
        listing->line = csv->record_line;
        ok = add_row(listing, workload_csv_row(csv, header, listing->own, err), err) &&
             workload_csv_next(csv, err);
    }
    listing->line = csv->record_line;
    cJSON_Delete(header);
    csv_reader_free(csv);
    return ok;
}

static bool read_json_line(struct listing *listing, const char *text, size_t len, struct err *err)
{
    while (len > 0 && strchr(" \t,", text[len - 1]))
        len--;
    if (len == 0 || *text == '#' || strncmp(text, "//", 2) == 0)
        return true;
    struct err cause;
    cJSON *row = json_parse_file_text(text, len, &cause);
    if (!row)
        return err_set(err, ERR_INPUT, "%s; each line must be one whole object",
                       cause.msg + strspn(cause.msg, "0123456789: "));
    return add_row(listing, row, err);
}

static bool read_json_lines(struct listing *listing, const char *text, struct err *err)
{
    for (listing->line = 1; *text; listing->line++) {
        text += strspn(text, " \t");
        size_t len = strcspn(text, "\r\n");
        if (!read_json_line(listing, text, len, err))
            return false;
        text += len;
        text += *text == '\r';
        text += *text == '\n';
    }
    return true;
}

/* The first character that is neither blank nor in a line of comment. */
static char first_character(const char *text)
{
    for (text += strspn(text, BLANKS); *text == '#' || *text == '/'; text += strspn(text, BLANKS))
        text += strcspn(text, "\r\n");
    return *text;
}

static bool read_text(struct listing *listing, const struct buf *text, struct err *err)
{
    const char *start = buf_text(text);
    if (memchr(start, '\0', text->len) || !text_is_utf8(start, text->len))
        return err_set(err, ERR_INPUT, "the file is not text in UTF-8 or UTF-16");
    char first = first_character(start);
    if (first == '[')
        return err_set(err, ERR_INPUT,
                       "this is one JSON list; write an object a line, with no [ ]");
    if (!(first == '{' ? read_json_lines(listing, start, err) : read_csv(listing, start, err)))
        return err_prefix(err, "%zu", listing->line);
    return listing->count > 0 || err_set(err, ERR_INPUT, "the file lists no problems");
}

cJSON *workload_file_parse(const char *text, size_t len, const cJSON *own, struct err *err)
{
    struct listing listing = {.own = own, .entries = cJSON_CreateArray()};
    struct buf decoded = {0};
    bool ok = text_decode_file(text, len, &decoded, err) && read_text(&listing, &decoded, err);
    buf_clear(&decoded);
    if (ok)
        return listing.entries;
    cJSON_Delete(listing.entries);
    return NULL;
}

static void add_place(cJSON *places, const char *entry, const char *path, const char *origin,
                      const cJSON *member)
{
    char *place = xasprintf("%s.%s%s", entry, path, member->string);
    char *named = xasprintf("%s: %s", origin, member->string);
    cJSON_AddStringToObject(places, place, named);
    free(named);
    free(place);
}

/* So that an error about an entry names its line of the file. */
static void move_lines_to_places(cJSON *entries, const char *name, cJSON *places)
{
    cJSON *entry;
    const cJSON *member;
    size_t index = 0;
    cJSON_ArrayForEach (entry, entries) {
        char *place = xasprintf("workload[%zu]", index++);
        char *origin = xasprintf("%s:%.0f", name, json_number(entry, "line", 0));
        cJSON_DeleteItemFromObjectCaseSensitive(entry, "line");
        cJSON_AddStringToObject(places, place, origin);
        cJSON_ArrayForEach (member, entry)
            add_place(places, place, "", origin, member);
        cJSON_ArrayForEach (member, json_get(entry, "problem"))
            add_place(places, place, "problem.", origin, member);
        free(origin);
        free(place);
    }
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = *word ? strstr(text, word) : NULL; at; at = strstr(at + 1, word)) {
        if ((at == text || !text_is_word_character(at[-1])) && text_word_length(at) == strlen(word))
            return true;
    }
    return false;
}

/* A column of remarks would be a constant too, and make problems differ that are the same. */
static void warn_of_strangers(struct loaded_job *loaded, const cJSON *entries, const char *name)
{
    char *job = json_print(loaded->json, JSON_COMPACT);
    const cJSON *constant;
    cJSON_ArrayForEach (constant, json_get(entries->child, "problem"))
        if (!has_word(job, constant->string))
            load_warn(&loaded->warnings,
                      "%s: the job never names %s, which is taken as a constant; remove it, or "
                      "add it to \"problem\"",
                      name, constant->string);
    free(job);
}

bool workload_file_load(struct loaded_job *loaded, struct err *err)
{
    const char *name = json_string(loaded->json, "workload", NULL);
    if (!name)
        return true;
    const char *slash = name[0] == '/' ? NULL : strrchr(loaded->path, '/');
    loaded->workload_path =
        xasprintf("%.*s%s", slash ? (int)(slash + 1 - loaded->path) : 0, loaded->path, name);
    const char *path = loaded->workload_path;
    struct buf text = {0};
    struct err cause;
    cJSON *entries = NULL;
    if (file_read(path, LOAD_MAX_BYTES, &text, err) &&
        !(entries = workload_file_parse(buf_text(&text), text.len,
                                        json_get(loaded->json, "problem"), &cause)))
        err_set(err, ERR_INPUT, "%s:%s%s", path, isdigit((unsigned char)*cause.msg) ? "" : " ",
                cause.msg);
    buf_clear(&text);
    if (!entries)
        return err_prefix(err, "workload");
    warn_of_strangers(loaded, entries, path);
    move_lines_to_places(entries, path, loaded->places);
    json_set(loaded->json, "workload", entries);
    return true;
}
