#include "common/job/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/plan.h"

/*
 * Any user of a shared daemon may send an NVRTC job, so only options that name no file and keep the
 * output a cubin are let through. All are listed without their dashes and values.
 */
static const char *const COMMON_OPTIONS[] = {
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
    "disable-warnings",
    "w",
    "diag-error",
    "diag-suppress",
    "diag-warn",
    "brief-diagnostics",
    "optimization-info",
    "opt-info",
    "jump-table-density",
    "jtd",
    "device-stack-protector",
    "frandom-seed",
};
static const char *const NVRTC_OPTIONS[] = {
    "define-macro",
    "undefine-macro",
    "device-as-default-execution-space",
    "default-device",
    "device-int128",
    "device-float128",
    "builtin-move-forward",
    "builtin-initializer-list",
    "minimal",
};
static const char *const NEEDLESS_OPTIONS[] = {
    "O1", "O2", "O3", "expt-relaxed-constexpr", "expt-extended-lambda", "extended-lambda"};
static const char *const NVCC_OPTIONS[] = {
    "O0",
    "optimize",
    "g",
    "debug",
    "m64",
    "default-stream",
    "Xcompiler",
    "compiler-options",
    "Xcudafe",
    "Werror",
    "Wreorder",
    "Wno-deprecated-declarations",
    "Wno-deprecated-gpu-targets",
    "resource-usage",
    "res-usage",
    "ftemplate-depth",
    "ftemplate-backtrace-limit",
    "allow-unsupported-compiler",
};
static const char *const LINKER_OPTIONS[] = {"Xlinker", "linker-options", "rdc",
                                             "relocatable-device-code"};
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

static bool suits_ptxas(const char *option)
{
    const char *separator = strchr(option, '=');
    if (!separator)
        return false;
    for (; separator; separator = strchr(separator + 1, ',')) {
        if (!is_listed(separator + 1, PTXAS_OPTIONS, COUNT_OF(PTXAS_OPTIONS)))
            return false;
    }
    return true;
}

static bool suits_both(const char *option)
{
    return is_for_ptxas(option) ? suits_ptxas(option)
                                : is_listed(option, COMMON_OPTIONS, COUNT_OF(COMMON_OPTIONS));
}

/* nvcc pastes its arguments into shell lines. */
static bool is_plain_word(const char *option)
{
    while (isalnum((unsigned char)*option) || (*option && strchr("_-+=,.:/", *option)))
        option++;
    return !*option;
}

bool option_is_macro(const char *option)
{
    return option[0] == '-' && (option[1] == 'D' || option[1] == 'U') &&
           (isalpha((unsigned char)option[2]) || option[2] == '_');
}

bool option_is_for_linker(const char *option)
{
    bool names_library = option[0] == '-' && (option[1] == 'l' || option[1] == 'L') && option[2];
    return (names_library && !suits_both(option) && !is_named(option, "lto")) ||
           is_listed(option, LINKER_OPTIONS, COUNT_OF(LINKER_OPTIONS));
}

bool option_takes_value(const char *option)
{
    static const char *const NAMES[] = {"Xcompiler",
                                        "compiler-options",
                                        "Xlinker",
                                        "linker-options",
                                        "Xcudafe",
                                        "default-stream",
                                        "maxrregcount",
                                        "std",
                                        "Werror",
                                        "diag-suppress",
                                        "rdc",
                                        "relocatable-device-code",
                                        "ftz",
                                        "prec-div",
                                        "prec-sqrt",
                                        "fmad",
                                        "ftemplate-depth",
                                        "ftemplate-backtrace-limit"};
    return !strchr(option, '=') &&
           (is_for_ptxas(option) || is_listed(option, NAMES, COUNT_OF(NAMES)));
}

bool option_is_needless_for_nvrtc(const char *option)
{
    return is_listed(option, NEEDLESS_OPTIONS, COUNT_OF(NEEDLESS_OPTIONS));
}

bool option_suits_nvrtc(const char *option)
{
    return !strchr(option, ' ') && (option_is_macro(option) || suits_both(option) ||
                                    is_listed(option, NVRTC_OPTIONS, COUNT_OF(NVRTC_OPTIONS)));
}

bool option_suits_nvcc(const char *option)
{
    if (option_is_macro(option))
        return true;
    return is_plain_word(option) && !option_takes_value(option) &&
           (suits_both(option) || option_is_needless_for_nvrtc(option) ||
            option_is_for_linker(option) ||
            is_listed(option, NVCC_OPTIONS, COUNT_OF(NVCC_OPTIONS)));
}

static bool refuse(const char *option, const char *advice, struct err *err)
{
    if (strncmp(option, "-I", 2) == 0 || is_named(option, "include-path"))
        advice = "name the folder in \"include_dirs\"";
    else if (strncmp(option, "-arch", 5) == 0 || is_named(option, "gpu-architecture") ||
             strncmp(option, "-gencode", 8) == 0 || is_named(option, "generate-code"))
        advice = "set \"arch\"";
    else if (strncmp(option, "-ccbin", 6) == 0)
        advice = "set NVCC_CCBIN";
    else if (strchr(option, ' ') || (is_for_ptxas(option) && !strchr(option, '=')))
        advice = "write each option as one string, with \"=\" before its value";
    return err_set(err, ERR_INPUT, "the option \"%.100s\" is not allowed; %s", option, advice);
}

bool option_check_for_nvrtc(const char *option, struct err *err)
{
    return option_suits_nvrtc(option) ||
           refuse(option,
                  option_suits_nvcc(option)
                      ? "it must be an option of NVRTC, unless the job has \"compiler\": \"nvcc\""
                      : "it must be an option of NVRTC that reads and writes no file",
                  err);
}

bool option_check(const struct job *job, const char *option, struct err *err)
{
    if (!job->language->has_device_code || !*option)
        return true;
    if (job->language != LANGUAGE_NVCC)
        return option_is_needless_for_nvrtc(option) || option_check_for_nvrtc(option, err);
    return option_suits_nvcc(option) || (!job->uses_nvcc && option_suits_nvrtc(option)) ||
           refuse(
               option,
               is_plain_word(option)
                   ? "it must be an option of nvcc that shapes the code or names a library"
                   : "nvcc hands it to a shell, so it may hold only letters, digits and _-+=,.:/",
               err);
}

bool option_uses(const struct job *job, const char *option, size_t parameter)
{
    if (!strchr(option, '{') || option_is_macro(option) || !strchr("-{", *option))
        return false;
    char *placeholder = xasprintf("{%s}", job->parameters[parameter].name);
    bool uses = strstr(option, placeholder) != NULL;
    free(placeholder);
    return uses;
}

char *option_expand(const struct job *job, const char *option, const uint32_t *config)
{
    for (size_t i = 0; i < job->parameter_count; i++)
        if (option_uses(job, option, i))
            return plan_expand_text(job, option, config);
    return xstrdup(option);
}
