#include "worker/compile/caller.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/source/names.h"
#include "worker/compile/diagnostics.h"

/*
 * C converts a scalar argument in silence, and has no way to name a parameter's type. So a function
 * that is never emitted passes values of six types, and the ones that draw a conversion warning
 * tell what the parameter is. Each place in the text has a line number of its own, in a file that
 * does not exist, which leads from a message back to the launch and the argument.
 */
#define CALLER_FILE "isotune-call"

enum {
    PROBE_COUNT = 6
};
enum step {
    STEP_NAME,
    STEP_SIZE,
    STEP_CALL,
    STEP_FIRST_PROBE,
    STEP_SYMBOL = STEP_FIRST_PROBE + PROBE_COUNT,
    STEP_COUNT
};
/* The place of a call itself, after those of its arguments. */
enum {
    WHOLE_CALL = JOB_MAX_ARGUMENTS,
    PLACES
};

struct place {
    size_t launch, step, argument;
};

static const char *const PROBE_TYPES[PROBE_COUNT] = {
    "__INT16_TYPE__", "__INT32_TYPE__", "__INT64_TYPE__", "float", "double", "long double"};

/* Bit i of `warned` is set if PROBE_TYPES[i] does not fit. Any other pattern passes. */
static const struct parameter_kind {
    unsigned warned;
    bool real;
    size_t bytes;
    const char *name;
} KINDS[] = {
    {0x3f, false, 1, "an 8-bit integer"}, {0x3e, false, 2, "a 16-bit integer"},
    {0x3c, false, 4, "a 32-bit integer"}, {0x38, false, 8, "a 64-bit integer"},
    {0x36, true, 4, "a float"},           {0x24, true, 8, "a double"},
};

/* C has no type for the other floats: a function takes their bits. */
static const char *const C_TYPES[DTYPE_COUNT] = {
    [DTYPE_I8] = "__INT8_TYPE__",
    [DTYPE_I16] = "__INT16_TYPE__",
    [DTYPE_I32] = "__INT32_TYPE__",
    [DTYPE_I64] = "__INT64_TYPE__",
    [DTYPE_U8] = "__UINT8_TYPE__",
    [DTYPE_U16] = "__UINT16_TYPE__",
    [DTYPE_U32] = "__UINT32_TYPE__",
    [DTYPE_U64] = "__UINT64_TYPE__",
    [DTYPE_BOOL] = "__UINT8_TYPE__",
    [DTYPE_F8E4M3] = "__UINT8_TYPE__",
    [DTYPE_F8E5M2] = "__UINT8_TYPE__",
    [DTYPE_F16] = "_Float16",
    [DTYPE_BF16] = "__UINT16_TYPE__",
    [DTYPE_F32] = "float",
    [DTYPE_F64] = "double",
};

/* The user's options must neither fail this text nor hide what it is there to show. */
static const char PREAMBLE[] = "#pragma GCC diagnostic ignored \"-Wpragmas\"\n"
                               "#pragma GCC diagnostic ignored \"-Wunknown-warning-option\"\n"
                               "#pragma GCC diagnostic ignored \"-Wpedantic\"\n"
                               "#pragma GCC diagnostic ignored \"-Wlong-long\"\n"
                               "#pragma GCC diagnostic ignored \"-Wredundant-decls\"\n"
                               "#pragma GCC diagnostic ignored \"-Wdeprecated-declarations\"\n"
                               "#pragma GCC diagnostic ignored \"-Wunused-result\"\n"
                               "#pragma GCC diagnostic warning \"-Wconversion\"\n"
                               "#pragma GCC diagnostic warning \"-Wfloat-conversion\"\n"
                               "#pragma GCC diagnostic ignored \"-Wsign-conversion\"\n"
                               "#pragma GCC diagnostic ignored \"-Wdouble-promotion\"\n"
                               "#pragma GCC diagnostic error \"-Wint-conversion\"\n"
                               "struct isotune_struct { char isotune_byte; };\n";

static void mark(struct buf *out, size_t launch, size_t step, size_t argument)
{
    buf_printf(out, "\n#line %zu \"" CALLER_FILE "\"\n",
               1 + (launch * STEP_COUNT + step) * PLACES + argument);
}

static const struct launch *launch_of(const struct caller *caller, size_t launch)
{
    return caller->plan->launches[launch].launch;
}

static const struct argument *argument_of(const struct caller *caller, size_t launch, size_t index)
{
    return &caller->plan->job->arguments[launch_of(caller, launch)->args[index]];
}

static bool is_pointer_type(const char *type)
{
    return strchr(type, '*') != NULL;
}

static void write_argument(const struct caller *caller, struct place at, struct buf *out)
{
    const struct argument *argument = argument_of(caller, at.launch, at.argument);
    const char *type = caller->struct_types[at.launch][at.argument];
    if (argument->kind == ARGUMENT_BUFFER)
        type = "void *";
    else if (argument->kind != ARGUMENT_SCALAR)
        type = type ? type : "struct isotune_struct";
    else
        type = at.step == STEP_CALL ? C_TYPES[argument->type]
                                    : PROBE_TYPES[at.step - STEP_FIRST_PROBE];
    if (argument->kind != ARGUMENT_BUFFER && is_pointer_type(type))
        buf_printf(out, "isotune_args[%zu]", at.argument);
    else
        buf_printf(out, "*(%s *)isotune_args[%zu]", type, at.argument);
}

static void write_call(const struct caller *caller, size_t launch, size_t step, struct buf *out)
{
    mark(out, launch, step, WHOLE_CALL);
    buf_printf(out, "isotune_function_%zu(", launch);
    for (size_t i = 0; i < launch_of(caller, launch)->arg_count; i++) {
        buf_puts(out, i ? "," : "");
        mark(out, launch, step, i);
        write_argument(caller, (struct place){launch, step, i}, out);
    }
    mark(out, launch, step, WHOLE_CALL);
    buf_puts(out, "); (void)isotune_args;");
}

static void write_size_checks(const struct caller *caller, size_t launch, struct buf *out)
{
    for (size_t i = 0; i < launch_of(caller, launch)->arg_count; i++) {
        const char *type = caller->struct_types[launch][i];
        if (!type || is_pointer_type(type))
            continue;
        mark(out, launch, STEP_SIZE, i);
        buf_printf(out, "typedef char isotune_size_%zu_%zu[sizeof(%s) == %zu ? 1 : -1];", launch, i,
                   type, argument_of(caller, launch, i)->struct_bytes);
    }
}

static void write_launch(const struct caller *caller, size_t launch, struct buf *out)
{
    const char *name = launch_of(caller, launch)->kernel;
    mark(out, launch, STEP_NAME, WHOLE_CALL);
    /* Behind a volatile pointer the function is compiled as if its callers were elsewhere. */
    buf_printf(out, "static __typeof__(%s) *volatile isotune_function_%zu = %s; ", name, launch,
               name);
    /* This gives a function that is only `inline` a body. */
    buf_printf(out, "extern __typeof__(%s) %s;", name, name);
    write_size_checks(caller, launch, out);
    mark(out, launch, STEP_CALL, WHOLE_CALL);
    buf_printf(out,
               "__attribute__((__visibility__(\"default\"))) void " CALLER_NAME_FORMAT "(void **); "
               "void " CALLER_NAME_FORMAT "(void **isotune_args) {",
               launch, launch);
    write_call(caller, launch, STEP_CALL, out);
    buf_printf(out,
               "} static __inline__ __attribute__((__unused__)) "
               "void isotune_probe_%zu(void **isotune_args) {",
               launch);
    for (size_t probe = 0; probe < PROBE_COUNT; probe++)
        write_call(caller, launch, STEP_FIRST_PROBE + probe, out);
    buf_puts(out, "}\n");
}

/* Reads of a constant are folded, so a copy would not reach them. */
static void write_symbol(size_t index, const char *symbol, struct buf *out)
{
    mark(out, 0, STEP_SYMBOL, index);
    buf_printf(out,
               "typedef char isotune_writable_%1$zu[__builtin_types_compatible_p("
               "__typeof__(&%2$s), const __typeof__(%2$s) *) ? -1 : 1]; "
               "__attribute__((__visibility__(\"default\"))) const struct { "
               "const volatile void *isotune_address; __SIZE_TYPE__ isotune_bytes; } ",
               index, symbol);
    buf_printf(out, CALLER_SYMBOL_FORMAT " = {&%s, sizeof %s};\n", index, symbol, symbol);
}

void caller_write(const struct caller *caller, struct buf *out)
{
    const struct job *job = caller->plan->job;
    buf_puts(out, PREAMBLE);
    for (size_t launch = 0; launch < caller->plan->launch_count; launch++)
        write_launch(caller, launch, out);
    for (size_t i = 0; i < job->argument_count; i++) {
        const char *symbol = job->arguments[i].symbol;
        if (symbol && source_wants_symbol(caller->plan, caller->source, symbol))
            write_symbol(i, symbol, out);
    }
}

/* Returns the message of a line about the generated text, from its "error" or "warning" on. */
static const char *locate(const struct caller *caller, const char *line, struct place *at)
{
    if (strncmp(line, CALLER_FILE ":", sizeof CALLER_FILE) != 0)
        return NULL;
    char *rest;
    size_t number = strtoul(line + sizeof CALLER_FILE, &rest, 10) - 1;
    *at =
        (struct place){number / PLACES / STEP_COUNT, number / PLACES % STEP_COUNT, number % PLACES};
    bool known = at->step == STEP_SYMBOL
                     ? at->argument < caller->plan->job->argument_count &&
                           caller->plan->job->arguments[at->argument].symbol
                     : at->launch < caller->plan->launch_count &&
                           (at->argument == WHOLE_CALL ||
                            at->argument < launch_of(caller, at->launch)->arg_count);
    return known ? rest + strspn(rest, ":0123456789 ") : NULL;
}

static char *quoted_after(const char *line, const char *words)
{
    const char *start = strstr(line, words);
    if (!start)
        return NULL;
    start += strlen(words);
    return xstrndup(start, strcspn(start, "'"));
}

bool caller_learn_types(struct caller *caller, const char *log)
{
    bool learnt = false;
    char **wanted = NULL;
    for (char *line; (line = diagnostics_next_line(&log)); free(line)) {
        struct place at;
        if (locate(caller, line, &at) && strstr(line, "error: ")) {
            bool is_struct = at.step == STEP_CALL && at.argument != WHOLE_CALL &&
                             argument_of(caller, at.launch, at.argument)->kind == ARGUMENT_STRUCT;
            wanted = is_struct ? &caller->struct_types[at.launch][at.argument] : NULL;
        }
        if (!wanted || *wanted)
            continue;
        /* clang's error names the type; gcc adds a note. */
        *wanted = quoted_after(line, "to parameter of incompatible type '");
        if (!*wanted)
            *wanted = quoted_after(line, "note: expected '");
        learnt |= *wanted != NULL;
    }
    return learnt;
}

static const char *describe(const struct argument *argument)
{
    if (argument->kind == ARGUMENT_SCALAR)
        return dtype_name(argument->type);
    return argument->kind == ARGUMENT_BUFFER ? "a buffer" : "a struct";
}

static bool explain_error(const struct caller *caller, struct place at, const char *message,
                          struct err *err)
{
    const struct job *job = caller->plan->job;
    const char *source = caller->plan->source;
    if (at.step == STEP_SYMBOL)
        return err_set(err, ERR_INPUT, "argument '%s': %s has no variable '%s' that can be written",
                       job->arguments[at.argument].name, source,
                       job->arguments[at.argument].symbol);
    const struct launch *launch = launch_of(caller, at.launch);
    if (at.step == STEP_NAME || strstr(message, "called object"))
        return err_set(err, ERR_INPUT, "%s has no function '%s'", source, launch->kernel);
    if (strstr(message, "too many arguments") || strstr(message, "too few arguments"))
        return err_set(err, ERR_INPUT, "the job passes %zu arguments, but '%s' takes %s",
                       launch->arg_count, launch->kernel,
                       strstr(message, "too many") ? "fewer" : "more");
    if (at.argument == WHOLE_CALL)
        return err_set(err, ERR_INPUT, "cannot call '%s': %s", launch->kernel, message);
    const struct argument *argument = argument_of(caller, at.launch, at.argument);
    if (at.step == STEP_SIZE)
        return err_set(err, ERR_INPUT,
                       "argument '%s' has %zu bytes, but parameter %zu of '%s' (%s) has not",
                       argument->name, argument->struct_bytes, at.argument + 1, launch->kernel,
                       caller->struct_types[at.launch][at.argument]);
    return err_set(err, ERR_INPUT, "argument '%s' is %s, but parameter %zu of '%s' is not",
                   argument->name, describe(argument), at.argument + 1, launch->kernel);
}

static bool check_scalar(const struct caller *caller, size_t launch, size_t index, unsigned warned,
                         struct err *err)
{
    const struct argument *argument = argument_of(caller, launch, index);
    if (argument->kind != ARGUMENT_SCALAR)
        return true;
    enum dtype type = argument->type;
    bool real = type == DTYPE_F16 || type == DTYPE_F32 || type == DTYPE_F64;
    for (const struct parameter_kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        /* To the probes _Float16 looks like a byte, and clang's bool like a 64-bit integer. */
        bool disguised = type == DTYPE_F16 ? kind->bytes == 1
                                           : type == DTYPE_BOOL && !kind->real && kind->bytes == 8;
        if (kind->warned != warned || disguised)
            continue;
        if (kind->real != real || kind->bytes != dtype_size(type))
            return err_set(err, ERR_INPUT, "argument '%s' is %s, but parameter %zu of '%s' is %s",
                           argument->name, dtype_name(type), index + 1,
                           launch_of(caller, launch)->kernel, kind->name);
    }
    return true;
}

static bool check_scalars(const struct caller *caller, const char *log, struct err *err)
{
    unsigned char warned[JOB_MAX_LAUNCHES][PLACES] = {0};
    for (char *line; (line = diagnostics_next_line(&log)); free(line)) {
        struct place at;
        const char *message = locate(caller, line, &at);
        if (message && at.step >= STEP_FIRST_PROBE && at.step < STEP_SYMBOL &&
            strncmp(message, "warning", 7) == 0 && strstr(message, "conversion"))
            warned[at.launch][at.argument] |= 1 << (at.step - STEP_FIRST_PROBE);
    }
    for (size_t launch = 0; launch < caller->plan->launch_count; launch++)
        for (size_t i = 0; i < launch_of(caller, launch)->arg_count; i++)
            if (!check_scalar(caller, launch, i, warned[launch][i], err))
                return false;
    return true;
}

static bool check_error(const struct caller *caller, const char *line, struct err *err)
{
    struct place at;
    const char *message = locate(caller, line, &at);
    if (message)
        return explain_error(caller, at, message, err);
    bool defined = true;
    char *undefined = quoted_after(line, "undefined reference to `");
    for (size_t i = 0; undefined && i < caller->plan->launch_count; i++)
        if (strcmp(undefined, launch_of(caller, i)->kernel) == 0)
            defined = err_set(err, ERR_INPUT, "%s declares '%s' but does not define it",
                              caller->plan->source, undefined);
    free(undefined);
    return defined;
}

bool caller_check(const struct caller *caller, const char *log, struct err *err)
{
    /* After an error in the user's own text, those in ours mean nothing. */
    char *first = diagnostics_first_error(log);
    bool matches = first ? check_error(caller, first, err) : check_scalars(caller, log, err);
    free(first);
    return matches;
}

void caller_clear(struct caller *caller)
{
    for (size_t launch = 0; launch < JOB_MAX_LAUNCHES; launch++)
        for (size_t i = 0; i < JOB_MAX_ARGUMENTS; i++)
            free(caller->struct_types[launch][i]);
}
