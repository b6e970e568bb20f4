/* CUDA jobs: a source and a config's macros become a cubin. */
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/glue/glue.h"
#include "common/source/host_code.h"
#include "common/source/names.h"
#include "common/source/preamble.h"
#include "worker/compile/compile.h"
#include "worker/compile/cubin.h"
#include "worker/compile/diagnostics.h"
#include "worker/cuda/nvrtc_headers.h"
#include "worker/cuda/nvrtc_library.h"
#include "worker/cuda/nvrtc_precompiled.h"
#include "worker/cuda/nvrtc_reads.h"
#include "worker/cuda/nvrtc_shims.h"
#include "worker/cuda/support.h"
#include "worker/cuda/toolkit.h"

enum {
    HEAP_STEP_BYTES = 32 << 20
};
/* The file that NVRTC blames for errors in name expressions. */
#define NAME_MAP "__nv_name_map"
#define NVRTC_GLUE "isotune/glue"

struct unit {
    const struct nvrtc *nvrtc;
    const struct job *job;
    const struct plan *plan; /* NULL for the support unit */
    struct buf source, macros_before, macros_after;
    struct string_list folders; /* of the toolkit's headers */
    struct headers headers;
    struct string_list names; /* the launches' kernels, then "&symbol" for each symbol */
    bool prelude, integers, minimal, checks; /* short cuts, until they get in the way */
    bool has_host_code;
    struct preamble preamble;
    int header_fd;
    enum {
        PLAIN,
        MAKES_HEADER,
        USES_HEADER
    } mode;
    nvrtcProgram program;
    char *log;
};

static bool read_inputs(struct unit *unit, struct err *err)
{
    const struct plan *plan = unit->plan;
    for (size_t i = 0; i < unit->nvrtc->parts.count; i++)
        string_list_printf(&unit->folders, "%s/include", unit->nvrtc->parts.items[i]);
    if (unit->nvrtc->toolkit)
        string_list_printf(&unit->folders, "%s/include/cccl", unit->nvrtc->toolkit);
    if (!plan) {
        headers_collect(&unit->headers, NULL, "", &unit->folders);
        buf_puts(&unit->source, cuda_support_source());
        return true;
    }
    if (!compile_read_source(plan, &unit->source, err))
        return false;
    source_place_macros(plan, buf_text(&unit->source), &unit->macros_before, &unit->macros_after);
    headers_collect(&unit->headers, unit->job, buf_text(&unit->macros_before), &unit->folders);
    preamble_init(&unit->preamble, plan, ".");
    struct buf glue = {0};
    glue_write_prologue(plan, &glue);
    string_list_add(&unit->headers.names, NVRTC_GLUE);
    string_list_add(&unit->headers.texts, glue.data);
    buf_clear(&glue);
    for (size_t i = 0; i < plan->launch_count; i++)
        string_list_add(&unit->names, plan->launches[i].launch->kernel);
    for (size_t i = 0; i < unit->job->argument_count; i++) {
        const char *symbol = unit->job->arguments[i].symbol;
        if (symbol && source_wants_symbol(plan, buf_text(&unit->source), symbol))
            string_list_printf(&unit->names, "&%s", symbol);
    }
    return true;
}

static const char *arch_of(const struct job *job)
{
    return job->arch ? job->arch : job->device.arch;
}

static void make_options(const struct unit *unit, struct string_list *options)
{
    const struct job *job = unit->job;
    string_list_printf(options, "--gpu-architecture=%s",
                       unit->plan ? arch_of(job) : job->device.arch);
    /* 47: a shim's macro is defined again, by the toolkit or the user. */
    string_list_split(options, "-default-device -device-int128 -diag-suppress=47", " ");
    nvrtc_add_no_cache(unit->nvrtc, options);
    if (unit->minimal)
        string_list_add(options, "--minimal");
    for (size_t i = 0; unit->plan && i < job->include_dirs.count; i++)
        string_list_printf(options, "-I%s",
                           *job->include_dirs.items[i] ? job->include_dirs.items[i] : ".");
    for (size_t i = 0; unit->plan && i < unit->plan->options.count; i++)
        string_list_add(options, unit->plan->options.items[i]);
    for (size_t i = 0; i < unit->folders.count; i++)
        string_list_printf(options, "-I%s", unit->folders.items[i]);
    if (unit->mode != PLAIN)
        precompiled_add_options(unit->header_fd, unit->mode == MAKES_HEADER, options);
}

static void write_prelude(const struct unit *unit, struct buf *text)
{
    buf_printf(text, "%s%s%s%s", unit->minimal ? "#define " HEADERS_MINIMAL "\n" : "",
               unit->checks ? "#include <" NVRTC_GLUE ">\n" : "",
               unit->prelude ? NVRTC_PRELUDE : "", unit->integers ? NVRTC_PRELUDE_INTEGERS : "");
}

/*
 * The source defines its settings once more, and its includes then do nothing. So no header may be
 * made that undefines one, or gives it another value, which is diagnostic 47.
 */
static void write_test_of_settings(const struct preamble *preamble, struct buf *text)
{
    for (size_t i = 0; i < preamble->settings.count; i++)
        buf_printf(text, "#ifndef %s\n#error\n#endif\n", preamble->settings.items[i]);
    buf_printf(text, "#pragma nv_diag_error 47\n%s", buf_text(&preamble->text));
}

/* The source includes these headers once more, which their guards make nothing of. */
static void write_precompiled_part(const struct unit *unit, struct buf *text)
{
    buf_puts(text, "#define " HEADERS_AHEAD "\n");
    write_prelude(unit, text);
    buf_printf(text, "%s%s" PRECOMPILED_END, buf_text(&unit->headers.visible),
               buf_text(&unit->preamble.text));
    if (unit->mode == MAKES_HEADER)
        write_test_of_settings(&unit->preamble, text);
    buf_puts(text, "#undef " HEADERS_AHEAD "\n");
    for (size_t i = 0; i < unit->preamble.settings.count; i++)
        buf_printf(text, "#undef %s\n", unit->preamble.settings.items[i]);
}

/* The macros are not options, since NVRTC's built-in header would see those. */
static char *write_text(const struct unit *unit)
{
    struct buf text = {0};
    (unit->mode == PLAIN ? write_prelude : write_precompiled_part)(unit, &text);
    if (unit->mode == MAKES_HEADER)
        return buf_take(&text);
    buf_printf(&text, "%s\n#line 1\n%s\n\n%s",
               buf_text(unit->mode == PLAIN ? &unit->macros_before : &unit->headers.rest),
               buf_text(&unit->source), buf_text(&unit->macros_after));
    if (unit->checks)
        glue_write_checks(unit->plan, &text);
    if (unit->plan)
        glue_write_shared_bytes(unit->plan, 0, &text);
    return buf_take(&text);
}

static nvrtcResult create_program(struct unit *unit)
{
    char *text = write_text(unit);
    const struct headers *headers = &unit->headers;
    nvrtcResult result = unit->nvrtc->CreateProgram(
        &unit->program, text, unit->plan ? unit->plan->source : "support.cu",
        (int)headers->names.count, (const char *const *)headers->texts.items,
        (const char *const *)headers->names.items);
    free(text);
    size_t name_count = unit->mode == MAKES_HEADER ? 0 : unit->names.count;
    for (size_t i = 0; result == NVRTC_SUCCESS && i < name_count; i++)
        result = unit->nvrtc->AddNameExpression(unit->program, unit->names.items[i]);
    return result;
}

static nvrtcResult attempt(struct unit *unit)
{
    const struct nvrtc *nvrtc = unit->nvrtc;
    if (unit->program)
        nvrtc->DestroyProgram(&unit->program);
    nvrtcResult result = create_program(unit);
    size_t log_size = 0;
    if (result == NVRTC_SUCCESS) {
        struct string_list options = {0};
        make_options(unit, &options);
        result = nvrtc->CompileProgram(unit->program, (int)options.count,
                                       (const char *const *)options.items);
        string_list_clear(&options);
        nvrtc->GetProgramLogSize(unit->program, &log_size);
    }
    free(unit->log);
    unit->log = xcalloc(log_size + 1, 1);
    if (log_size)
        nvrtc->GetProgramLog(unit->program, unit->log);
    if (!unit->minimal || !strstr(unit->log, "\"" HEADERS_MINIMAL "\""))
        return result;
    unit->minimal = false;
    return attempt(unit);
}

static bool is_redeclaration(const char *error)
{
    return strstr(error, "invalid redeclaration") || strstr(error, "already been declared");
}

/* True if the source line that follows `error` in the log has one of the prelude's macros. */
static bool quotes_prelude_macro(const char *log, const char *error)
{
    static const char *const parts[] = {"INFINITY", "NAN", "HUGE_VAL", "M_", "_MAX", "_MIN"};
    const char *cursor = strstr(log, error);
    free(diagnostics_next_line(&cursor));
    char *quoted = diagnostics_next_line(&cursor);
    bool found = false;
    for (size_t i = 0; quoted && i < COUNT_OF(parts); i++)
        found |= strstr(quoted, parts[i]) != NULL;
    free(quoted);
    return found;
}

static bool fails_anywhere(const char *error)
{
    return strstr(error, "static assertion") || strstr(error, "#error") ||
           strncmp(error, "ptxas", 5) == 0;
}

/*
 * The short cut that the first error may be the doing of, or NULL. A source written for NVRTC may
 * declare what the prelude does, and --minimal leaves out textures and the runtime's types.
 */
static bool *suspect_short_cut(struct unit *unit, const char *error)
{
    if (fails_anywhere(error))
        return NULL;
    if (unit->checks && (strstr(error, GLUE_FILE) == error || strstr(error, NVRTC_GLUE) == error))
        return &unit->checks; /* the name map tells better what is wrong with a name */
    bool in_prelude = strncmp(error, "isotune/", 8) == 0 || strstr(error, "of isotune/");
    if (unit->integers && is_redeclaration(error) && strstr(error, "isotune/stdint.h"))
        return &unit->integers;
    if (unit->minimal)
        return &unit->minimal;
    bool misread = strstr(error, "expected a") || strstr(error, "is not a type name");
    if (unit->prelude && (in_prelude || (misread && quotes_prelude_macro(unit->log, error))))
        return &unit->prelude;
    return NULL;
}

/* A precompiled header holds the other short cuts, and is itself a suspect of any failure. */
static bool drop_short_cut(struct unit *unit, nvrtcResult result)
{
    char *error = result == NVRTC_ERROR_COMPILATION ? diagnostics_first_error(unit->log) : NULL;
    bool *short_cut = error ? suspect_short_cut(unit, error) : NULL;
    bool drops_header = unit->mode == USES_HEADER && !(error && fails_anywhere(error));
    free(error);
    if (drops_header)
        unit->mode = PLAIN;
    if (short_cut)
        *short_cut = false;
    return short_cut || drops_header;
}

/* The line after an error in the name map quotes the expression. */
static const char *blamed_name(const struct unit *unit, const char *error)
{
    const char *cursor = strstr(unit->log, error) + strlen(error);
    const char *quoted = strstr(cursor, "#pragma nv_mangled_name ");
    for (size_t i = 0; quoted && i < unit->names.count; i++) {
        const char *name = unit->names.items[i], *at = quoted + strlen("#pragma nv_mangled_name ");
        if (strncmp(at, name, strlen(name)) == 0 && at[strlen(name)] == '\n')
            return name;
    }
    return unit->names.items[0];
}

static bool check_names(const struct unit *unit, struct err *err)
{
    char *error = diagnostics_first_error(unit->log);
    const char *message = error ? strstr(error, ": ") : NULL;
    bool fine = true;
    if (message && strncmp(error, NAME_MAP, strlen(NAME_MAP)) == 0 && unit->names.count) {
        const char *name = blamed_name(unit, error);
        bool symbol = name[0] == '&';
        if (glue_is_wrong_for_all(unit->job, name, message))
            fine = err_set(err, ERR_INPUT, "%s has no %s '%s' (%s)", unit->plan->source,
                           symbol ? "__constant__ or __device__ variable" : "kernel", name + symbol,
                           message + 2);
    }
    free(error);
    return fine;
}

/* It has host code, or trips over a header or a name that only a host program has. */
static bool suggest_nvcc(const struct unit *unit, struct product *product)
{
    static const char *const SIGNS[] = {"open source file", "host function", "__host__",
                                        "kernel launch",    "function main", "identifier \"cuda",
                                        "namespace \"std\""};
    bool is_for_nvcc = unit->has_host_code || *product->detail == '/';
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        is_for_nvcc |= strstr(product->detail, SIGNS[i]) != NULL;
    if (is_for_nvcc && (*product->detail == '/' || !fails_anywhere(product->detail))) {
        char *detail = xasprintf("%s; for a file that nvcc compiles, set \"compiler\": \"nvcc\"",
                                 product->detail);
        free(product->detail);
        product->detail = detail;
    }
    return true;
}

static bool take_failure(const struct unit *unit, nvrtcResult result, struct product *product,
                         struct err *err)
{
    if (!diagnostics_check_machine(unit->log, err))
        return false;
    const char *reason = unit->nvrtc->GetErrorString(result);
    char *last = diagnostics_last_line(unit->log);
    char *detail = diagnostics_detail(unit->log, *last ? last : reason);
    bool bad_option = result == NVRTC_ERROR_INVALID_OPTION || strstr(detail, "Unknown option") ||
                      strstr(detail, "ommand-line error") || strstr(detail, "for option '");
    bool done;
    if (unit->plan && bad_option)
        done = err_set(err, ERR_INPUT, "%s: %s (compiling for %s)",
                       strstr(detail, "gpu-architecture") ? "arch" : "options", detail,
                       arch_of(unit->job));
    else if (unit->plan && result == NVRTC_ERROR_COMPILATION)
        done = glue_check_arguments(unit->plan, unit->log, err) &&
               glue_check_names(unit->plan, detail, err) && check_names(unit, err) &&
               product_fail(product, unit->log, detail) && suggest_nvcc(unit, product);
    else
        done = err_set(err, ERR_MACHINE, "NVRTC failed with %s: %s", reason, detail);
    free(detail);
    free(last);
    return done;
}

static bool take_cubin(const struct unit *unit, struct product *product, struct err *err)
{
    const struct nvrtc *nvrtc = unit->nvrtc;
    size_t size = 0;
    if (nvrtc->GetCUBINSize(unit->program, &size) != NVRTC_SUCCESS || size == 0)
        return err_set(err, ERR_INPUT,
                       "options: NVRTC made no cubin; that needs an sm_ architecture and no -dlto");
    char *cubin = xcalloc(size, 1);
    nvrtcResult result = nvrtc->GetCUBIN(unit->program, cubin);
    buf_add(&product->code, cubin, size);
    free(cubin);
    for (size_t i = 0; result == NVRTC_SUCCESS && i < unit->names.count; i++) {
        const char *name = unit->names.items[i], *lowered = NULL;
        result = nvrtc->GetLoweredName(unit->program, name, &lowered);
        if (result != NVRTC_SUCCESS)
            break;
        if (i >= unit->plan->launch_count) {
            product_add_symbol(product, name + 1, lowered);
            continue;
        }
        cJSON *kernel = cubin_describe_kernel(product->code.data, size, lowered);
        product_add_kernel(product, kernel);
        if (!cubin_add_shared_bytes(&product->code, unit->plan->launches[i].launch, 0, i, kernel,
                                    err))
            return false;
    }
    return result == NVRTC_SUCCESS ||
           err_set(err, ERR_MACHINE, "NVRTC failed with %s", nvrtc->GetErrorString(result));
}

static bool drop_host_code(struct unit *unit)
{
    if (!unit->plan || !unit->source.len)
        return false;
    struct buf roots = {0};
    buf_puts(&roots, unit->plan->macros);
    for (size_t i = 0; i < unit->names.count; i++)
        buf_printf(&roots, "%s\n", unit->names.items[i]);
    glue_write_shared_bytes(unit->plan, 0, &roots);
    bool dropped = host_code_blank(unit->source.data, buf_text(&roots));
    buf_clear(&roots);
    return dropped;
}

static bool compile_unit(struct unit *unit, struct product *product, struct err *err)
{
    nvrtcResult result = attempt(unit);
    unit->has_host_code = result == NVRTC_ERROR_COMPILATION && drop_host_code(unit);
    if (unit->has_host_code)
        result = attempt(unit);
    while (result != NVRTC_SUCCESS && drop_short_cut(unit, result))
        result = attempt(unit);
    return result == NVRTC_SUCCESS ? take_cubin(unit, product, err)
                                   : take_failure(unit, result, product, err);
}

/* For a unit that is still PLAIN. Empty if it can have no precompiled header. */
static struct digest header_key(const struct unit *unit)
{
    const struct preamble *preamble = &unit->preamble;
    bool is_possible = preamble->is_slow;
    /* Only these hide the config's macros. */
    for (size_t i = 0; i < preamble->headers.count; i++)
        is_possible &= string_list_has(&unit->headers.names, preamble->headers.items[i]);
    if (!is_possible)
        return (struct digest){0};
    struct buf text = {0};
    write_precompiled_part(unit, &text);
    for (size_t i = 0; i < preamble->names.count; i++)
        buf_printf(&text, "%s\n", preamble->names.items[i]);
    struct string_list options = {0};
    make_options(unit, &options);
    string_list_add(&options, unit->plan->source);
    struct digest key = precompiled_key(text.data, &unit->headers, &options);
    string_list_clear(&options);
    buf_clear(&text);
    return key;
}

/* Whatever is in the way, the product is then empty, and the configs will tell. */
static bool make_header(struct unit *unit, struct product *product)
{
    struct digest key = header_key(unit);
    if (!*key.hex || !precompiled_prepare(unit->nvrtc))
        return true;
    unit->mode = MAKES_HEADER;
    unit->header_fd = NVRTC_OUTPUT_FD;
    if (attempt(unit) == NVRTC_SUCCESS && precompiled_finish(unit->program, unit->header_fd) &&
        !precompiled_uses_names(&unit->preamble, &unit->headers, &unit->plan->options,
                                &product->reads)) {
        product->header = key;
        product->header_fd = unit->header_fd;
    }
    return true;
}

static bool fulfil(struct unit *unit, const cJSON *request, struct product *product,
                   struct err *err)
{
    /* Beside such headers it saves next to nothing, and some of them fail with it. */
    unit->minimal &= !unit->preamble.is_slow;
    if (json_flag(request, "precompile"))
        return make_header(unit, product);
    struct digest key = unit->header_fd >= 0 ? header_key(unit) : (struct digest){0};
    if (*key.hex && strcmp(key.hex, json_string(request, "header", "")) == 0 &&
        precompiled_prepare(unit->nvrtc))
        unit->mode = USES_HEADER;
    bool done = compile_unit(unit, product, err);
    if (unit->mode == USES_HEADER && product->code.len)
        product->header = key;
    return done;
}

/* The process is short-lived, so the heap grows in few steps and gives nothing back. */
static void prepare_heap(void)
{
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    mallopt(M_MMAP_THRESHOLD, HEAP_STEP_BYTES);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

bool compile_cuda(const struct compilation *compilation, struct product *product, struct err *err)
{
    struct unit unit = {.nvrtc = nvrtc_load(err),
                        .job = compilation->job,
                        .plan = compilation->plan,
                        .header_fd = compilation->header_fd,
                        .prelude = true,
                        .integers = true,
                        .checks = compilation->plan};
    if (!unit.nvrtc)
        return false;
    prepare_heap();
    unit.minimal = unit.nvrtc->version >= NVRTC_FIRST_WITH_MINIMAL;
    nvrtc_reads_record(&product->reads);
    bool done = read_inputs(&unit, err) && fulfil(&unit, compilation->request, product, err);
    nvrtc_reads_record(NULL);
    toolkit_rename_reads(&product->reads, unit.nvrtc->toolkit, "toolkit");
    if (unit.program)
        unit.nvrtc->DestroyProgram(&unit.program);
    free(unit.log);
    string_list_clear(&unit.names);
    headers_clear(&unit.headers);
    preamble_clear(&unit.preamble);
    string_list_clear(&unit.folders);
    buf_clear(&unit.source);
    buf_clear(&unit.macros_before);
    buf_clear(&unit.macros_after);
    return done;
}
