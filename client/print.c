#include "client/print.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"

static void print_clean(FILE *out, const char *before, const char *after, const char *format,
                        va_list arguments)
{
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0)
        return;
    /* A replaced byte may grow to three. */
    char *clean = text_clean(text, (size_t)length, 3 * (size_t)length + 4);
    (void)fprintf(out, "%s%s%s", before, clean, after);
    free(clean);
    free(text);
}

void print_text(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_clean(out, "", "", format, arguments);
    va_end(arguments);
}

void print_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_clean(stderr, "isotune: ", "\n", format, arguments);
    va_end(arguments);
}

void print_json(const cJSON *json)
{
    char *text = json_print(json, JSON_COMPACT);
    puts(text);
    free(text);
}

int print_error(const struct options *options, const struct err *err, const cJSON *data)
{
    int status = err->code >= ERR_MACHINE && err->code <= ERR_MISS ? (int)err->code : ERR_MACHINE;
    print_note("%s", err->msg);
    if (options->value[OPTION_JSON]) {
        cJSON *json = cJSON_IsObject(data) ? json_copy(data) : cJSON_CreateObject();
        cJSON *error = json_set(json, "error", cJSON_CreateObject());
        char *message = text_clean(err->msg, strlen(err->msg), 3 * sizeof err->msg);
        json_set_integer(error, "code", status);
        json_set_string(error, "message", message);
        print_json(json);
        free(message);
        cJSON_Delete(json);
    }
    return status;
}

int print_result(const struct options *options, const cJSON *json, struct buf *text)
{
    if (options->value[OPTION_JSON])
        print_json(json);
    else
        print_text(stdout, "%s", buf_text(text));
    buf_clear(text);
    return 0;
}

static struct short_text three_digits(double number, const char *unit)
{
    struct short_text out;
    int decimals = number < 9.995 ? 2 : number < 99.95 ? 1 : 0;
    (void)snprintf(out.text, sizeof out.text, "%.*f %s", decimals, number, unit);
    return out;
}

struct short_text format_time_ms(double ms)
{
    if (ms < 0.0009995)
        return three_digits(ms * 1e6, "ns");
    if (ms < 0.9995)
        return three_digits(ms * 1e3, "us");
    return ms < 999.5 ? three_digits(ms, "ms") : three_digits(ms / 1e3, "s");
}

struct short_text format_duration(double seconds)
{
    struct short_text out;
    int whole = seconds > 0 && seconds < 2e9 ? (int)(seconds + 0.5) : 0;
    if (whole < 10)
        (void)snprintf(out.text, sizeof out.text, "%.1f s", seconds > 0 ? seconds : 0);
    else if (whole < 60)
        (void)snprintf(out.text, sizeof out.text, "%d s", whole);
    else if (whole < 3600)
        (void)snprintf(out.text, sizeof out.text, "%d min %02d s", whole / 60, whole % 60);
    else if (whole < 48 * 3600)
        (void)snprintf(out.text, sizeof out.text, "%d h %02d min", whole / 3600, whole / 60 % 60);
    else
        (void)snprintf(out.text, sizeof out.text, "%d days", whole / (24 * 3600));
    return out;
}

struct short_text format_bytes(double bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (bytes /= 1024; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return three_digits(bytes, units[unit]);
}

struct short_text format_count(double count, const char *noun)
{
    struct short_text out;
    int length = (int)strlen(noun);
    bool ies = count != 1 && noun[length - 1] == 'y';
    (void)snprintf(out.text, sizeof out.text, "%.0f %.*s%s", count, length - ies, noun,
                   ies          ? "ies"
                   : count != 1 ? "s"
                                : "");
    return out;
}

void format_config(struct buf *out, const cJSON *config)
{
    if (!cJSON_IsObject(config))
        return;
    char *text = config_describe(config);
    buf_puts(out, text);
    free(text);
}
