/* `export` and `import`: JSON lines, with the daemon's records between an opening and an end. */
#include <stdlib.h>
#include <string.h>

#include "client/command/commands.h"
#include "client/link/session.h"
#include "client/output/write.h"
#include "client/print.h"
#include "common/base/mem.h"

#define EXPORT_OPENING "isotune-export"
#define EXPORT_END "isotune-export-end"

enum {
    EXPORT_VERSION = 1,
    BATCH_RECORDS = 1000,
    BATCH_BYTES = 1 << 20
};

static bool fetch_records(struct session *session, const char *name, struct buf *out,
                          int64_t *count, struct err *err)
{
    cJSON *params = cJSON_CreateObject(), *page;
    bool more = true;
    json_set_string(params, "name", name);
    while (more && (page = session_call(session, "export", params, NULL, err))) {
        const cJSON *record, *next = json_get(page, "next");
        cJSON_ArrayForEach (record, json_get(page, "records")) {
            json_write(out, record, JSON_COMPACT);
            buf_puts(out, "\n");
            ++*count;
        }
        more = next && !cJSON_IsNull(next);
        json_set(params, "after", json_copy(next));
        cJSON_Delete(page);
    }
    cJSON_Delete(params);
    return !more;
}

int command_export(const struct options *options)
{
    struct err err;
    struct session session;
    struct buf text = {0};
    const char *path = options->value[OPTION_OUTPUT];
    int64_t count = 0;
    session_init(&session, options);
    buf_printf(&text, "{\"format\":\"%s\",\"version\":%d}\n", EXPORT_OPENING, EXPORT_VERSION);
    bool ok = fetch_records(&session, options->operands[0], &text, &count, &err);
    buf_printf(&text, "{\"format\":\"%s\",\"records\":%lld}\n", EXPORT_END, (long long)count);
    ok = ok && output_write(path, &text, &err);
    buf_clear(&text);
    session_clear(&session);
    if (!ok)
        return print_error(options, &err, NULL);
    if (path && strcmp(path, "-") != 0) {
        cJSON *report = cJSON_CreateObject();
        json_set_integer(report, "records", count);
        buf_printf(&text, "wrote %lld records to %s\n", (long long)count, path);
        print_result(options, report, &text);
        cJSON_Delete(report);
    }
    return 0;
}

/* Keeps the records' lines, so that a pipe can be checked to its end before any is sent. */
struct intake {
    struct buf records;
    bool is_open, is_whole;
    int64_t count; /* since the opening */
};

static bool take_json(struct intake *intake, const cJSON *line, struct err *err)
{
    const char *format = json_string(line, "format", "");
    int64_t version = json_integer(line, "version", 0);
    bool opens = strcmp(format, EXPORT_OPENING) == 0;
    if (!intake->is_open) {
        if (!opens || version < 1)
            return err_set(err, ERR_INPUT, "this is not a file of isotune export");
        if (version > EXPORT_VERSION)
            return err_set(err, ERR_INPUT, "it has version %lld, and this isotune reads up to %d",
                           (long long)version, EXPORT_VERSION);
        intake->is_open = true;
        intake->is_whole = false;
        intake->count = 0;
    } else if (opens || strcmp(format, EXPORT_END) == 0) {
        if (json_integer(line, "records", -1) != intake->count)
            return err_set(err, ERR_INPUT, "records are missing before this line");
        intake->is_open = false;
        intake->is_whole = true;
    } else if (cJSON_IsObject(line)) {
        json_write(&intake->records, line, JSON_COMPACT);
        buf_puts(&intake->records, "\n");
        intake->count++;
    } else {
        return err_set(err, ERR_INPUT, "this is not a record");
    }
    return true;
}

static bool take_line(struct intake *intake, const char *line, size_t length, struct err *err)
{
    if (strspn(line, " \r\n") == length)
        return true;
    cJSON *json = json_parse(line, length, err);
    if (!json && intake->is_open)
        return err_prefix(err, "the line is cut off or damaged");
    bool taken = take_json(intake, json, err);
    cJSON_Delete(json);
    return taken;
}

static bool take_file(struct intake *intake, const char *path, struct err *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file)
        return err_errno(err, ERR_INPUT, "cannot read %s", path);
    char *line = NULL;
    size_t capacity = 0, number = 0;
    bool ok = true;
    intake->is_whole = false;
    for (ssize_t length; ok && (length = getline(&line, &capacity, file)) > 0;) {
        number++;
        ok =
            take_line(intake, line, (size_t)length, err) || err_prefix(err, "%s:%zu", path, number);
    }
    if (ok && ferror(file))
        ok = err_errno(err, ERR_INPUT, "cannot read %s", path);
    if (ok && !intake->is_whole)
        ok = err_set(err, ERR_INPUT, "%s is cut off: its last line is missing", path);
    free(line);
    if (file != stdin)
        (void)fclose(file);
    return ok;
}

/* Sends the lines from `*at`, as many as fit one request, and moves past them. */
static bool send_batch(struct session *session, const char **at, cJSON *totals, struct err *err)
{
    static const char *const counts[] = {"jobs", "candidates"};
    cJSON *params = cJSON_CreateObject(),
          *records = json_set(params, "records", cJSON_CreateArray());
    const char *start = *at;
    for (int count = 0; **at && count < BATCH_RECORDS && *at - start < BATCH_BYTES; count++) {
        size_t length = strcspn(*at, "\n");
        cJSON_AddItemToArray(records, json_parse(*at, length, err));
        *at += length + 1;
    }
    cJSON *result = session_call(session, "import", params, NULL, err);
    bool sent = result != NULL;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_set_integer(totals, counts[i],
                         json_integer(totals, counts[i], 0) + json_integer(result, counts[i], 0));
    cJSON_Delete(result);
    cJSON_Delete(params);
    return sent;
}

int command_import(const struct options *options)
{
    struct err err;
    struct intake intake = {0};
    struct session session;
    struct buf text = {0};
    cJSON *totals = cJSON_CreateObject();
    bool ok = true;
    for (size_t i = 0; ok && i < options->operand_count; i++)
        ok = take_file(&intake, options->operands[i], &err);
    if (!ok)
        err_prefix(&err, "nothing was imported");
    session_init(&session, options);
    for (const char *at = buf_text(&intake.records); ok && (*at || !totals->child);)
        ok = send_batch(&session, &at, totals, &err);
    session_clear(&session);
    buf_clear(&intake.records);
    buf_printf(&text, "imported %s and %s\n",
               format_count(json_number(totals, "jobs", 0), "new job").text,
               format_count(json_number(totals, "candidates", 0), "new candidate").text);
    int status = ok ? print_result(options, totals, &text) : print_error(options, &err, NULL);
    buf_clear(&text);
    cJSON_Delete(totals);
    return status;
}
