#include "client/load/workload_csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/mem.h"
#include "common/base/text.h"

#define DIGITS "0123456789"
/* What people put between groups of digits; the last bytes are those of two kinds of fixed space.
 */
#define GROUP_MARKS ",.'_ \xc2\xa0\xe2\x80\xaf"

bool workload_csv_next(struct csv_reader *csv, struct err *err)
{
    bool ok = csv_read_record(csv, err);
    while (ok && *csv_cell(csv, 0) == '#')
        ok = csv_read_record(csv, err);
    return ok;
}

static bool check_name(const struct csv_reader *csv, size_t column, struct err *err)
{
    const char *name = csv_cell(csv, column);
    if (*name && !text_is_identifier(name))
        return err_set(err, ERR_INPUT,
                       "\"%.100s\" is no name of a constant; the first row must be a header such "
                       "as M,N,weight",
                       name);
    for (size_t earlier = 0; *name && earlier < column; earlier++) {
        if (strcmp(name, csv_cell(csv, earlier)) == 0)
            return err_set(err, ERR_INPUT, "the header has %.100s twice", name);
    }
    return true;
}

cJSON *workload_csv_header(struct csv_reader *csv, struct err *err)
{
    if (!workload_csv_next(csv, err))
        return NULL;
    size_t count = csv->cell_count;
    while (count > 0 && !*csv_cell(csv, count - 1))
        count--;
    cJSON *header = cJSON_CreateArray();
    for (size_t column = 0; column < count; column++) {
        if (!check_name(csv, column, err)) {
            cJSON_Delete(header);
            return NULL;
        }
        cJSON_AddItemToArray(header, cJSON_CreateString(csv_cell(csv, column)));
    }
    return header;
}

/* As "1,024" and "1.024" do: one to three digits, the mark, and three more. */
static bool could_be_thousands(const char *digits, char mark)
{
    size_t whole = strspn(digits, DIGITS);
    return *digits != '0' && whole >= 1 && whole <= 3 && digits[whole] == mark &&
           strspn(digits + whole + 1, DIGITS) == 3 && !digits[whole + 4];
}

/* NULL if it is none. */
static cJSON *plain_number(const char *text)
{
    char *plain = xstrdup(text + (*text == '+')), *comma = strchr(plain, ','), *end;
    if (comma)
        *comma = '.';
    cJSON *number = json_parse_number(plain);
    double value = strtod(plain, &end);
    if (!number && end > plain && !*end && isfinite(value) && !plain[strspn(plain, DIGITS "+-.eE")])
        number = json_new_number(value);
    free(plain);
    return number;
}

static cJSON *refuse(const char *name, const char *text, const char *why, struct err *err)
{
    err_set(err, ERR_INPUT, "%s: \"%.100s\" %s", name, text, why);
    return NULL;
}

/* `usual` is the job's own value, or NULL. */
static cJSON *read_value(const char *name, const char *text, const cJSON *usual, char separator,
                         struct err *err)
{
    const char *digits = text + (*text == '-' || *text == '+');
    bool is_count = json_is_integer(usual), decimal_comma = separator != ',';
    if (could_be_thousands(digits, ',') ||
        (could_be_thousands(digits, '.') && (is_count || separator == ';')))
        return refuse(name, text,
                      "could be thousands or a fraction; write 1024, or a fraction as 1.0240", err);
    if (*digits == '0' && digits[1] && !digits[strspn(digits, DIGITS)])
        return refuse(name, text, "begins with 0; was a number such as 1,024 split at its comma?",
                      err);
    cJSON *value = decimal_comma || !strchr(text, ',') ? plain_number(text) : NULL;
    if (value)
        return value;
    if (strspn(digits, DIGITS) && !digits[strspn(digits, DIGITS GROUP_MARKS)])
        return refuse(name, text, "is no plain number; write it as 1048576 or 0.5", err);
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return cJSON_CreateBool(strcasecmp(text, "true") == 0);
    if (cJSON_IsNumber(usual))
        return refuse(name, text, "is not a number", err);
    struct err ignored;
    value = *text == '[' ? json_parse(text, strlen(text), &ignored) : NULL;
    return value ? value : cJSON_CreateString(text);
}

cJSON *workload_csv_row(const struct csv_reader *csv, const cJSON *header, const cJSON *own,
                        struct err *err)
{
    if (!csv_check_width(csv, (size_t)cJSON_GetArraySize(header), err))
        return NULL;
    cJSON *row = cJSON_CreateObject();
    const cJSON *column;
    size_t index = 0;
    cJSON_ArrayForEach (column, header) {
        const char *name = column->valuestring, *text = csv_cell(csv, index++);
        /* A column without a name is the index that pandas writes. */
        if (!*name || !*text)
            continue;
        cJSON *value = strcmp(name, text) == 0
                           ? refuse(name, text, "repeats the header; remove this row", err)
                           : read_value(name, text, json_get(own, name), csv->separator, err);
        if (!value) {
            cJSON_Delete(row);
            return NULL;
        }
        cJSON_AddItemToObject(row, name, value);
    }
    return row;
}
