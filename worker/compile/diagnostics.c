#include "worker/compile/diagnostics.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

char *diagnostics_next_line(const char **cursor)
{
    if (!**cursor)
        return NULL;
    size_t len = strcspn(*cursor, "\n");
    char *line = xstrndup(*cursor, len);
    *cursor += len + ((*cursor)[len] == '\n');
    return line;
}

char *diagnostics_last_line(const char *log)
{
    const char *end = log + strlen(log);
    while (end > log && isspace((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > log && start[-1] != '\n' && start[-1] != '\r')
        start--;
    while (start < end && isspace((unsigned char)*start))
        start++;
    return xstrndup(start, end - start);
}

/* Finds "error:", "error   :" or "error #20:". */
static const char *find_label(const char *line, const char *word)
{
    for (const char *at = line; (at = strcasestr(at, word)); at++) {
        const char *after = at + strlen(word);
        after += strspn(after, " ");
        if (*after == ':' || (after[0] == '#' && isdigit((unsigned char)after[1])))
            return at;
    }
    return NULL;
}

static const char *find_error_label(const char *line)
{
    const char *label = find_label(line, "error");
    return label ? label : find_label(line, "fatal");
}

static bool is_error(const char *line)
{
    /* Quoted source is indented by gcc and NVRTC. */
    if (isspace((unsigned char)line[0]))
        return false;
    const char *error = find_error_label(line), *warning = find_label(line, "warning");
    if (warning && (!error || warning < error))
        return false;
    return error || strstr(line, "undefined reference to") || strstr(line, "ld: cannot find");
}

static char *find_first_error(const char *log, const char **place)
{
    const char *cursor = *place = log;
    for (char *line; (line = diagnostics_next_line(&cursor)); free(line), *place = cursor)
        if (is_error(line))
            return line;
    return NULL;
}

char *diagnostics_first_error(const char *log)
{
    const char *place;
    return find_first_error(log, &place);
}

const char *diagnostics_excerpt(const char *log, size_t max_bytes)
{
    const char *error;
    free(find_first_error(log, &error));
    size_t len = strlen(log);
    if (len <= max_bytes)
        return log;
    const char *tail = log + len - max_bytes;
    const char *before_error = (size_t)(error - log) > max_bytes / 8 ? error - max_bytes / 8 : log;
    return before_error < tail ? before_error : tail;
}

/* Removes the first stretch of `line` that runs from `open` to the end of `close`. */
static void cut(char *line, const char *open, const char *close, size_t kept_of_open)
{
    char *start = strstr(line, open);
    const char *end = start ? strstr(start + strlen(open), close) : NULL;
    if (end) {
        end += strlen(close);
        memmove(start + kept_of_open, end, strlen(end) + 1);
    }
}

static char *steady_form(char *line)
{
    const char *label = find_error_label(line), *linker = strstr(line, "undefined reference to");
    char *message = label ? strchr(label, ':') : NULL;
    if (strncmp(line, "ptxas", 5) == 0 && message) {
        cut(message, "Entry function '", "'", strlen("Entry function"));
        cut(message, "(0x", "bytes, ", 1);
        return xasprintf("ptxas error%s", message);
    }
    if (linker && !label)
        return xstrdup(linker);
    const char *assembler = strstr(line, ".s:");
    if (assembler && label && label > assembler)
        return xasprintf("assembler: %s", label);
    return xstrdup(line + (strncmp(line, "./", 2) == 0 ? 2 : 0));
}

static const char *cure_for(const char *line)
{
    bool unreadable = strstr(line, "No such file") || strstr(line, "file not found") ||
                      strstr(line, "Permission denied");
    if (unreadable && (strstr(line, " cutlass/") || strstr(line, " cute/")))
        return " (CUTLASS is not installed: pip install nvidia-cutlass, or name its folder in "
               "`include_dirs`)";
    if (strstr(line, "open source file") || (strstr(line, "fatal error: ") && unreadable))
        return " (add the header to `files`, or its folder to `include_dirs`; if isotune writes "
               "it, name it with --header)";
    if (strstr(line, "device-side kernel launch") || strstr(line, "function main"))
        return " (put host code under #ifndef ISOTUNE_TUNING)";
    return "";
}

char *diagnostics_detail(const char *log, const char *fallback)
{
    char *line = diagnostics_first_error(log);
    if (!line)
        return xstrdup(fallback);
    char *steady = steady_form(line);
    char *detail = xasprintf("%s%s", steady, cure_for(steady));
    free(steady);
    free(line);
    return detail;
}

static const char STANDARD_INPUT[] = "<stdin>:";

/*
 * The line of standard input from which the first error stems, or 0. gcc puts the error there.
 * clang puts it where the macro is used, which says enough unless that is a system header.
 */
static long find_input_line(const char *log)
{
    const char *cursor;
    char *line = find_first_error(log, &cursor);
    if (line && line[0] == '/') {
        free(diagnostics_next_line(&cursor));
        do {
            free(line);
            line = diagnostics_next_line(&cursor);
        } while (line && !is_error(line) && !strstr(line, "note: expanded from macro"));
        if (line && is_error(line))
            *line = '\0';
    }
    bool is_input = line && strncmp(line, STANDARD_INPUT, strlen(STANDARD_INPUT)) == 0;
    long number = is_input ? strtol(line + strlen(STANDARD_INPUT), NULL, 10) : 0;
    free(line);
    return number;
}

void diagnostics_name_macro(char **detail, const char *log, const char *macros)
{
    static const char DEFINE[] = "#define ";
    long number = find_input_line(log);
    for (; number > 1 && *macros; macros++)
        number -= *macros == '\n';
    const char *error = find_error_label(*detail);
    if (number != 1 || !error || strncmp(macros, DEFINE, strlen(DEFINE)) != 0)
        return;
    const char *name = macros + strlen(DEFINE);
    char *named = xasprintf("in the macro '%.*s': %s (parameters and defines are macros: rename "
                            "this one if a header or the source has another use for its name)",
                            (int)strcspn(name, " \n"), name, error);
    free(*detail);
    *detail = named;
}

static bool blames_machine(const char *line)
{
    static const char *const signs[] = {
        "No space left on device",
        "Disk quota exceeded",
        "File size limit exceeded",
        "File too large",
        "Cannot allocate memory",
        "Resource temporarily unavailable",
        "Too many open files",
        "Input/output error",
        "Killed signal terminated program",
        "unable to execute command: Killed",
        "terminated with signal 9",
        "died due to signal 9",
        "out of memory allocating",
        "memory exhausted",
        "LLVM ERROR: out of memory",
        "rror: out of memory",
        "Memory allocation failure",
    };
    /* Quoted source, assertions and warnings hold the user's own words, which prove nothing. */
    if (isspace((unsigned char)line[0]) || strstr(line, "assert") || strstr(line, "#error") ||
        find_label(line, "warning"))
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(line, signs[i]))
            return true;
    return false;
}

bool diagnostics_check_machine(const char *log, struct err *err)
{
    bool healthy = true;
    for (char *line; healthy && (line = diagnostics_next_line(&log)); free(line))
        if (blames_machine(line))
            healthy = err_set(err, ERR_MACHINE, "the machine failed a compile: %s", line);
    return healthy;
}
