/* The Makefile and the README of a repro. */
#include <string.h>

#include "client/print.h"
#include "client/repro/folder.h"
#include "client/repro/shell.h"

/* Inside `define`, only the dollar sign means anything to Make. */
static bool write_options(const struct unit *unit, struct buf *out, struct err *err)
{
    struct string_list options = {0};
    struct buf words = {0};
    unit->dialect->list_options(unit, &options);
    for (size_t i = 0; i < options.count; i++) {
        buf_puts(&words, " ");
        shell_write_word(&words, options.items[i]);
    }
    buf_printf(out, "define %s_options\n", unit->name);
    for (const char *at = buf_text(&words); *at; at++)
        buf_printf(out, "%s%c", *at == '$' ? "$" : "", *at);
    buf_puts(out, "\nendef\n");
    bool fits = !strchr(buf_text(&words), '\n');
    buf_clear(&words);
    string_list_clear(&options);
    return fits ||
           err_set(err, ERR_INPUT, "a Makefile cannot hold an option or a folder with a newline");
}

static bool write_makefile(const struct folder *folder, struct err *err)
{
    const struct job *job = folder->subject->job;
    struct buf out = {0};
    bool ok = true;
    if (job->language->has_device_code)
        buf_printf(&out, "ARCH = %s\n", job->arch ? job->arch : job->device.arch);
    for (const struct unit *unit = folder->units; ok && unit < folder->units + folder->unit_count;
         unit++) {
        buf_printf(&out, "%1$s_binary = %1$s%2$s\n", unit->name, unit_binary_suffix(unit));
        ok = write_options(unit, &out, err);
    }
    buf_printf(&out, "\ninclude kit/%s.mk\n", folder->dialect->kit);
    ok = ok && folder_put_text(folder, "Makefile", &out, err);
    buf_clear(&out);
    return ok;
}

static void write_what_was_seen(const struct subject *subject, struct buf *out)
{
    const char *detail = json_string(subject->record, "detail", "");
    if (!subject->record)
        return;
    buf_printf(out, "On %s isotune saw:\n\n    %s%s%.*s\n\n", subject->job->device.name,
               json_string(subject->record, "outcome", ""), *detail ? ": " : "",
               (int)strcspn(detail, "\n"), detail);
}

static bool write_readme(const struct folder *folder, struct err *err)
{
    const struct subject *subject = folder->subject;
    struct buf out = {0};
    buf_printf(&out, "# One config of %s\n\n    ", subject->job->name);
    format_config(&out, subject->config_json);
    buf_puts(&out, "\n\n");
    write_what_was_seen(subject, &out);
    buf_printf(&out,
               "Build and run it, with %1$s alone:\n\n    make run\n\n"
               "`./repro` exits with 0 if all is well, with 1 and the fault's name if not, and\n"
               "with 2 if it cannot run. A config that does not compile stops `make`.\n\n"
               "| file | holds |\n|---|---|\n| `src/` | the job's files |\n"
               "| `candidate%2$s` | the config's macros |\n"
               "| `problem.c` | the arguments and launches |\n"
               "| `kit/` | guards, watchdog and comparison |\n\n"
               "To find the line:\n\n%3$s",
               folder->dialect->compiler, folder->dialect->source_suffix,
               folder->dialect->debugging);
    return folder_put_text(folder, "README.md", &out, err);
}

bool write_instructions(const struct folder *folder, struct err *err)
{
    return write_makefile(folder, err) && write_readme(folder, err);
}
