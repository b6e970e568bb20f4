/* Compiler options and the architecture. */
#include "common/job/reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

/*
 * Any user of a shared daemon may send a CUDA job, so only options that name no file and keep the
 * output a cubin are let through. They are listed without their dashes and values.
 */
static const char *const NVRTC_OPTIONS[] = {
    "std",
    "use_fast_math",
    "ftz",
    "prec-sqrt",
    "prec-div",
    "fmad",
    "maxrregcount",
    "extra-device-vectorization",
    "restrict",
    "dopt",
    "Ofast-compile",
    "Ofc",
    "generate-line-info",
    "lineinfo",
    "device-debug",
    "G",
    "define-macro",
    "undefine-macro",
    "device-as-default-execution-space",
    "default-device",
    "device-int128",
    "device-float128",
    "builtin-move-forward",
    "builtin-initializer-list",
    "disable-warnings",
    "w",
    "diag-error",
    "diag-suppress",
    "diag-warn",
    "brief-diagnostics",
    "optimization-info",
    "opt-info",
    "minimal",
    "jump-table-density",
    "jtd",
    "device-stack-protector",
    "frandom-seed",
};
static const char *const PTXAS_OPTIONS[] = {
    "v",
    "verbose",
    "O0",
    "O1",
    "O2",
    "O3",
    "opt-level",
    "dlcm",
    "def-load-cache",
    "dscm",
    "def-store-cache",
    "flcm",
    "force-load-cache",
    "fscm",
    "force-store-cache",
    "maxrregcount",
    "maxntid",
    "minnctapersm",
    "fmad",
    "allow-expensive-optimizations",
    "register-usage-level",
    "warn-on-spills",
    "warn-spills",
    "warn-on-local-memory-usage",
    "warn-lmem-usage",
    "warn-on-double-precision-use",
    "warn-double-usage",
    "warning-as-error",
    "Werror",
    "disable-warnings",
    "w",
};

static bool is_named(const char *option, const char *name)
{
    size_t dashes = strspn(option, "-"), len = strcspn(option + dashes, "=,");
    return dashes >= 1 && dashes <= 2 && strlen(name) == len &&
           strncmp(option + dashes, name, len) == 0;
}

static bool is_listed(const char *option, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (is_named(option, names[i]))
            return true;
    }
    return false;
}

static bool is_for_ptxas(const char *option)
{
    return is_named(option, "Xptxas") || is_named(option, "ptxas-options");
}

static bool is_allowed(const char *option)
{
    if (strchr(option, ' '))
        return false;
    if (option[0] == '-' && (option[1] == 'D' || option[1] == 'U'))
        return isalpha((unsigned char)option[2]) || option[2] == '_';
    if (!is_for_ptxas(option))
        return is_listed(option, NVRTC_OPTIONS, COUNT_OF(NVRTC_OPTIONS));
    const char *separator = strchr(option, '=');
    if (!separator)
        return false;
    for (; separator; separator = strchr(separator + 1, ',')) {
        if (!is_listed(separator + 1, PTXAS_OPTIONS, COUNT_OF(PTXAS_OPTIONS)))
            return false;
    }
    return true;
}

static const char *advice_for(const char *option)
{
    if (strncmp(option, "-I", 2) == 0 || is_named(option, "include-path"))
        return "name the folder in \"include_dirs\"";
    if (strncmp(option, "-arch", 5) == 0 || is_named(option, "gpu-architecture") ||
        strncmp(option, "-gencode", 8) == 0)
        return "set \"arch\"";
    if (strchr(option, ' ') || (is_for_ptxas(option) && !strchr(option, '=')))
        return "write each option as one string, with \"=\" before its value";
    return "it must be an option of NVRTC that reads and writes no file";
}

bool job_check_cuda_option(const char *option, struct err *err)
{
    return is_allowed(option) || err_set(err, ERR_INPUT, "the option \"%.100s\" is not allowed; %s",
                                         option, advice_for(option));
}

static bool read_arch(struct reader *reader)
{
    const cJSON *node = json_get(reader->root, "arch");
    if (!reader_text(reader, node, &reader->job->arch))
        return false;
    const char *arch = reader->job->arch;
    if (!arch)
        return true;
    size_t digits = strncmp(arch, "sm_", 3) == 0 ? strspn(arch + 3, "0123456789") : 0;
    if (digits < 2 || digits > 3 || strlen(arch) > 4 + digits || !strchr("af", arch[3 + digits]))
        return reader_fail(reader, node, "must look like sm_90 or sm_90a, not \"%.100s\"", arch);
    return true;
}

/* What nvcc needs to be told, NVRTC does anyway. */
static bool is_needless(const char *option)
{
    static const char *const NAMES[] = {
        "O1", "O2", "O3", "expt-relaxed-constexpr", "expt-extended-lambda", "extended-lambda"};
    return is_listed(option, NAMES, COUNT_OF(NAMES));
}

static bool add_cuda_option(struct reader *reader, const cJSON *node, const char *option)
{
    if (is_needless(option))
        return true;
    string_list_add(&reader->job->options, option);
    return job_check_cuda_option(option, reader->err) || reader_locate(reader, node);
}

/* People copy `-Xptxas -v` from nvcc's command line, as one string or as two. */
static bool read_cuda_option(struct reader *reader, const cJSON **item, bool has_next, char *option)
{
    static const char PTXAS[] = "-Xptxas";
    char *value = NULL;
    if (strncmp(option, PTXAS, strlen(PTXAS)) == 0 && option[strlen(PTXAS)] == ' ')
        option[strlen(PTXAS)] = '=';
    if (strcmp(option, PTXAS) != 0 || !has_next)
        return add_cuda_option(reader, *item, option);
    *item = (*item)->next;
    if (!reader_text(reader, *item, &value))
        return false;
    char *joined = xasprintf("%s=%s", PTXAS, value);
    bool ok = add_cuda_option(reader, *item, joined);
    free(joined);
    free(value);
    return ok;
}

bool read_options(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *list = json_get(reader->root, "options"), *item;
    size_t count;
    bool ok = reader_items(reader, list, JOB_MAX_ITEMS, &item, &count);
    for (; ok && item; item = item == list ? NULL : item->next) {
        char *option = NULL;
        ok = reader_text(reader, item, &option);
        if (ok && job->language->has_device_code)
            ok = read_cuda_option(reader, &item, item != list && item->next, option);
        else if (ok)
            string_list_add(&job->options, option);
        free(option);
    }
    return ok && read_arch(reader);
}
