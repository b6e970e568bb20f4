#include "worker/cuda/nvcc_run.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/glue/glue.h"
#include "common/job/options.h"
#include "worker/compile/cc_reads.h"
#include "worker/compile/diagnostics.h"
#include "worker/cuda/nvcc_tools.h"
#include "worker/cuda/toolkit.h"

#define RESPONSE_FILE "isotune-options"
#define MACRO_FILE "isotune-macros.h"
#define DEPFILE "isotune-reads"

enum {
    MAX_DEPFILE_BYTES = 64 << 20
};

struct run {
    const struct plan *plan;
    const char *text;
    struct nvcc_tools tools;
    struct string_list command, host_options;
    struct cc_reads reads;
};

static bool enter_mirror(const char *folder, struct err *err)
{
    char *snapshot = getcwd(NULL, 0);
    DIR *entries = opendir(".");
    bool ok = snapshot && entries && chdir(folder) == 0;
    for (struct dirent *entry; ok && (entry = readdir(entries));) {
        char *target = xasprintf("%s/%s", snapshot, entry->d_name);
        ok = access(entry->d_name, F_OK) == 0 || symlink(target, entry->d_name) == 0;
        free(target);
    }
    if (!ok)
        err_errno(err, ERR_MACHINE, "cannot link the snapshot into %s", folder);
    if (entries)
        closedir(entries);
    free(snapshot);
    return ok;
}

/* nvcc and the host compiler take options and folders from many variables. */
static void clean_environment(void)
{
    static const char *const KEPT[] = {"PATH=", "LD_LIBRARY_PATH=", "HOME=", "ISOTUNE_"};
    struct string_list dropped = {0};
    for (char **entry = environ; *entry; entry++) {
        bool is_kept = false;
        for (size_t i = 0; i < COUNT_OF(KEPT); i++)
            is_kept |= strncmp(*entry, KEPT[i], strlen(KEPT[i])) == 0;
        if (!is_kept)
            string_list_printf(&dropped, "%.*s", (int)strcspn(*entry, "="), *entry);
    }
    for (size_t i = 0; i < dropped.count; i++)
        unsetenv(dropped.items[i]);
    string_list_clear(&dropped);
    setenv("TMPDIR", ".", 1);
}

static void add_library_folder(struct run *run, const char *folder, const char *rest)
{
    string_list_printf(&run->host_options, "-L%s%s", folder, rest);
    string_list_printf(&run->host_options, "-Wl,-rpath=%s%s", folder, rest);
}

/* What no entry leads to, such as `main`, is left out, and needs no library. */
static void add_link_options(struct run *run)
{
    string_list_split(&run->host_options,
                      "-fPIC -fvisibility=hidden -ffunction-sections -fdata-sections "
                      "-Wl,--gc-sections,--as-needed,-Bsymbolic,-z,defs,-s,-t " GLUE_LINK_OPTIONS,
                      " ");
    for (size_t i = 0; i < run->plan->options.count; i++)
        if (strncmp(run->plan->options.items[i], "-L", 2) == 0)
            add_library_folder(run, run->plan->options.items[i] + 2, "");
    add_library_folder(run, run->tools.home, "/lib64");
    add_library_folder(run, run->tools.home, "/lib");
}

static void add_options(struct run *run)
{
    const struct job *job = run->plan->job;
    const char *arch = job->arch ? job->arch : job->device.arch;
    bool links = glue_is_for_launchers(run->plan);
    string_list_add(&run->command, run->tools.nvcc);
    string_list_printf(&run->command, "-ccbin=%s", run->tools.host_compiler);
    string_list_printf(&run->command, "-gencode=arch=compute%s,code=%s", strchr(arch, '_'), arch);
    string_list_split(&run->command, "-Xcompiler=@" RESPONSE_FILE " -x cu -", " ");
    string_list_split(&run->host_options, "-fdiagnostics-color=never -include " MACRO_FILE, " ");
    for (size_t i = 0; i < job->include_dirs.count; i++)
        string_list_printf(&run->host_options, "-I%s",
                           *job->include_dirs.items[i] ? job->include_dirs.items[i] : ".");
    if (run->tools.cutlass) {
        string_list_printf(&run->host_options, "-idirafter%s/include", run->tools.cutlass);
        string_list_printf(&run->host_options, "-idirafter%s/tools/util/include",
                           run->tools.cutlass);
    }
    for (size_t i = 0; i < run->plan->options.count; i++) {
        const char *option = run->plan->options.items[i];
        if (!option_is_macro(option) && (links || !option_is_for_linker(option)))
            string_list_add(&run->command, option);
    }
    if (links)
        add_link_options(run);
}

/* The host compiler's last pass, which lacks __CUDACC__, reads text that is preprocessed already.
 */
static bool write_macro_file(const struct plan *plan, struct err *err)
{
    struct buf text = {0};
    buf_puts(&text, "#ifdef __CUDACC__\n");
    for (size_t i = 0; i < plan->options.count; i++) {
        const char *option = plan->options.items[i], *name = option + 2;
        if (!option_is_macro(option))
            continue;
        int len = (int)strcspn(name, "=");
        buf_printf(&text, "#undef %.*s\n", (int)strcspn(name, "=("), name);
        if (option[1] == 'D') /* the blank line ends a value that ends in a backslash */
            buf_printf(&text, "#define %.*s %s\n\n", len, name, name[len] ? name + len + 1 : "1");
    }
    buf_puts(&text, "#endif\n");
    bool ok = file_replace(MACRO_FILE, text.data, text.len, 0600, err);
    buf_clear(&text);
    return ok;
}

static bool write_response_file(const struct run *run, const char *more, struct err *err)
{
    struct buf text = {0};
    for (size_t i = 0; i < run->host_options.count; i++) {
        for (const char *c = run->host_options.items[i]; *c; c++)
            buf_printf(&text, strchr(" \t\"'\\", *c) ? "\\%c" : "%c", *c);
        buf_puts(&text, "\n");
    }
    buf_puts(&text, more);
    bool ok = file_replace(RESPONSE_FILE, text.data, text.len, 0600, err);
    buf_clear(&text);
    return ok;
}

static bool run_with(const struct run *run, const char *options, const char *host_options,
                     struct child *nvcc, struct err *err)
{
    struct string_list command = {0};
    for (size_t i = 0; i < run->command.count; i++)
        string_list_add(&command, run->command.items[i]);
    string_list_split(&command, options, " ");
    bool ran = write_response_file(run, host_options, err) &&
               child_run(command.items, run->text, nvcc, err);
    string_list_clear(&command);
    if (!ran)
        err->code = ERR_MACHINE;
    return ran;
}

/* A header that is missing, or an #error, leaves no depfile. */
static void take_depfile(struct run *run)
{
    struct child lister = {0};
    struct buf text = {0};
    struct err ignored;
    if (access(DEPFILE, F_OK) != 0)
        run_with(run, "-E -o /dev/null", "-M -MG -MF " DEPFILE, &lister, &ignored);
    file_read(DEPFILE, MAX_DEPFILE_BYTES, &text, &ignored);
    cc_reads_take_depfile(&run->reads, buf_text(&text));
    buf_clear(&text);
    child_clear(&lister);
}

/* Thousands of headers are sought in these folders, where only another release could add one. */
static void forget_compilers_folders(struct run *run)
{
    struct string_list *folders = &run->reads.folders, kept = {0};
    for (size_t i = 0; i < folders->count; i++) {
        const char *folder = folders->items[i];
        if (!strstr(folder, "/c++/") && !strstr(folder, "/gcc/") && !strstr(folder, "/bin/../") &&
            !strstr(folder, "/cutlass_library/"))
            string_list_add(&kept, folder);
    }
    string_list_clear(folders);
    *folders = kept;
}

static void list_reads(struct run *run, struct child *nvcc, struct product *product)
{
    cc_reads_take_output(&run->reads, nvcc);
    take_depfile(run);
    if (child_succeeded(nvcc))
        forget_compilers_folders(run);
    else if (!run->tools.cutlass)
        string_list_add(&product->reads, "$cutlass/include/cutlass/cutlass.h");
    cc_reads_list(&run->reads, &run->command, &product->reads);
    toolkit_rename_reads(&product->reads, run->tools.cutlass, "cutlass");
}

bool nvcc_run(const struct plan *plan, const char *folder, const char *text, struct child *nvcc,
              struct product *product, struct err *err)
{
    struct run run = {.plan = plan, .text = text};
    bool ran = nvcc_tools_find(&run.tools, err) && enter_mirror(folder, err) &&
               write_macro_file(plan, err);
    if (ran) {
        clean_environment();
        add_options(&run);
        ran = run_with(&run,
                       glue_is_for_launchers(plan) ? "-shared -MD -MF " DEPFILE " -o " NVCC_OUTPUT
                                                   : "-cubin -MD -MF " DEPFILE " -o " NVCC_OUTPUT,
                       "-Wp,-v", nvcc, err);
    }
    if (ran)
        list_reads(&run, nvcc, product);
    cc_reads_clear(&run.reads);
    string_list_clear(&run.host_options);
    string_list_clear(&run.command);
    nvcc_tools_clear(&run.tools);
    /* The shell between nvcc and its parts turns their SIGKILL into a status. */
    if (ran && (nvcc->signal == SIGKILL || nvcc->status == 128 + SIGKILL))
        return err_set(err, ERR_MACHINE, "the compiler was killed, as for a lack of memory");
    return ran && (child_succeeded(nvcc) || diagnostics_check_machine(buf_text(&nvcc->log), err));
}
