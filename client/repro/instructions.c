/* The Makefile and the README of a repro. */
#include <stdlib.h>
#include <string.h>

#include "client/print.h"
#include "client/repro/folder.h"
#include "client/repro/shell.h"
#include "common/base/mem.h"

/* It leaves out the options that only NVRTC has, and those that the unit holds as #define lines. */
bool nvcc_takes_option(const char *option)
{
    static const char *const left_out[] = {
        "D",        "U",          "define-macro", "undefine-macro",  "default-device", "device-as-",
        "builtin-", "device-int", "minimal",      "device-float128", "brief-",
    };
    const char *name = option + strspn(option, "-");
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        if (strncmp(name, left_out[i], strlen(left_out[i])) == 0)
            return false;
    return true;
}

static void write_options(const struct job *job, const struct dialect *dialect, struct buf *out)
{
    for (size_t i = 0; i < job->include_dirs.count; i++) {
        char *option = xasprintf("-I%s/%s", dialect->include_root, job->include_dirs.items[i]);
        buf_puts(out, " ");
        shell_write_word(out, option);
        free(option);
    }
    for (size_t i = 0; i < job->options.count; i++) {
        if (dialect->takes_option && !dialect->takes_option(job->options.items[i]))
            continue;
        buf_puts(out, " ");
        shell_write_word(out, job->options.items[i]);
    }
}

static bool write_makefile(const struct folder *folder, struct err *err)
{
    const struct job *job = folder->subject->job;
    struct buf out = {0}, options = {0};
    write_options(job, folder->dialect, &options);
    if (strchr(buf_text(&options), '\n')) {
        buf_clear(&options);
        return err_set(err, ERR_INPUT,
                       "a Makefile cannot hold an option or a folder with a newline");
    }
    if (job->language->has_device_code)
        buf_printf(&out, "ARCH = %s\n", job->arch ? job->arch : job->device.arch);
    buf_printf(&out, "UNITS = candidate%s\n", folder->unit_count > 1 ? " reference" : "");
    /* Inside `define`, only the dollar sign means anything to Make. */
    buf_puts(&out, "define OPTIONS\n");
    for (const char *at = buf_text(&options); *at; at++)
        buf_printf(&out, "%s%c", *at == '$' ? "$" : "", *at);
    buf_printf(&out, "\nendef\n\ninclude kit/%s.mk\n", folder->dialect->kit);
    buf_clear(&options);
    return folder_put_text(folder, "Makefile", &out, err);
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
               folder->dialect->compiler, subject->job->language->suffixes[0],
               folder->dialect->debugging);
    return folder_put_text(folder, "README.md", &out, err);
}

bool write_instructions(const struct folder *folder, struct err *err)
{
    return write_makefile(folder, err) && write_readme(folder, err);
}
