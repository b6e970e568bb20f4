#include "common/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum {
    MAX_LINE_BYTES = 4000 /* a write to a pipe is atomic up to 4096 */
};

static const char *program_name = "isotune";
static bool to_journal;

/* The variable is inherited, so it counts only while it names this very stream. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char ours[48];
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    snprintf(ours, sizeof ours, "%llu:%llu", (unsigned long long)status.st_dev,
             (unsigned long long)status.st_ino);
    return strcmp(stream, ours) == 0;
}

void log_init(const char *program)
{
    program_name = program;
    to_journal = stderr_is_journal();
}

static void add_heading(struct buf *line, int priority)
{
    if (to_journal) {
        buf_printf(line, "<%d>", priority);
        return;
    }
    time_t now = time(NULL);
    struct tm parts;
    char stamp[32] = "";
    if (gmtime_r(&now, &parts))
        strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", &parts);
    buf_printf(line, "%s %s: ", stamp, program_name);
    if (priority != LOG_INFO)
        buf_puts(line, priority == LOG_ERR ? "error: " : "warning: ");
}

static void log_line(int priority, const char *format, va_list args)
{
    int saved = errno;
    struct buf line = {0};
    add_heading(&line, priority);
    buf_vprintf(&line, format, args);
    char *clean = text_clean(line.data, line.len, MAX_LINE_BYTES);
    size_t len = 0;
    for (; clean[len]; len++)
        if (clean[len] == '\n' || clean[len] == '\t')
            clean[len] = ' ';
    clean[len++] = '\n';
    file_write_fd(STDERR_FILENO, clean, len);
    free(clean);
    buf_clear(&line);
    errno = saved;
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line(LOG_INFO, format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line(LOG_WARNING, format, args);
    va_end(args);
}

void log_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line(LOG_ERR, format, args);
    va_end(args);
}
