/* C jobs: the source and a generated caller become one shared object. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "worker/child.h"
#include "worker/compile/c_compiler.h"
#include "worker/compile/caller.h"
#include "worker/compile/cc_reads.h"
#include "worker/compile/compile.h"
#include "worker/compile/diagnostics.h"

enum {
    MAX_OBJECT_BYTES = 1 << 30
};

/* The compiler's runs for one unit. */
struct build {
    struct string_list command; /* without the options that say what to write */
    char *object, *depfile;
    struct cc_reads reads;
};

static void make_command(const struct job *job, const struct string_list *options,
                         struct string_list *command)
{
    c_compiler_command(command);
    /*
     * -Bsymbolic: a function called `index` or `select` must be the user's, not the C library's.
     * -z defs: a missing function is a compile error, not a failure to load.
     */
    string_list_split(
        command,
        "-O2 -shared -fPIC -pipe -fno-semantic-interposition -Wl,-Bsymbolic -Wl,-z,defs "
        "-x c - -x none",
        " ");
    for (size_t i = 0; i < job->include_dirs.count; i++)
        string_list_printf(command, "-I%s",
                           *job->include_dirs.items[i] ? job->include_dirs.items[i] : ".");
    /* -MMD would leave system headers out of the list of what was read. */
    for (size_t i = 0; i < options->count; i++)
        if (strcmp(options->items[i], "-MMD") != 0)
            string_list_add(command, options->items[i]);
    string_list_split(command, "-fdiagnostics-color=never -lm", " ");
}

static void build_init(struct build *build, const struct plan *plan, const char *folder,
                       const char *name)
{
    *build = (struct build){.object = xasprintf("%s/%s.so", folder, name),
                            .depfile = xasprintf("%s/%s.d", folder, name)};
    /* A CUDA job's options are for another compiler than its checker's. */
    bool has_own = !plan->job->language->has_device_code;
    make_command(plan->job, has_own ? &plan->options : &(struct string_list){0}, &build->command);
}

/* Hands what was read to the product, and clears the build. */
static void build_finish(struct build *build, struct product *product)
{
    cc_reads_list(&build->reads, &build->command, &product->reads);
    unlink(build->object);
    cc_reads_clear(&build->reads);
    string_list_clear(&build->command);
    free(build->depfile);
    free(build->object);
}

static bool run_with(const struct build *build, const char *const *more, const char *text,
                     struct child *compiler, struct err *err)
{
    struct string_list command = {0};
    for (size_t i = 0; i < build->command.count; i++)
        string_list_add(&command, build->command.items[i]);
    for (; *more; more++)
        string_list_add(&command, *more);
    bool ran = child_run(command.items, text, compiler, err);
    string_list_clear(&command);
    return ran;
}

/* A missing header leaves no depfile, and each of several sources overwrites that of the last. */
static bool take_reads(struct build *build, const char *text, struct child *compiler,
                       struct err *err)
{
    struct child lister = {0};
    struct err ignored;
    bool is_whole = cc_reads_take_output(&build->reads, compiler) <= 1 &&
                    file_read(build->depfile, MAX_OBJECT_BYTES, &lister.out, &ignored);
    bool ran =
        is_whole || run_with(build, (const char *[]){"-M", "-MG", "-w", NULL}, text, &lister, err);
    cc_reads_take_depfile(&build->reads, buf_text(&lister.out));
    child_clear(&lister);
    unlink(build->depfile);
    return ran;
}

static bool run_compiler(struct build *build, const char *text, struct child *compiler,
                         struct err *err)
{
    const char *outputs[] = {CC_READS_OPTIONS, "-MD", "-MF", build->depfile, "-o",
                             build->object,    NULL};
    if (!run_with(build, outputs, text, compiler, err) || !take_reads(build, text, compiler, err)) {
        err->code = ERR_MACHINE;
        return err_prefix(err, "C jobs need a C compiler (install gcc or clang, or set CC)");
    }
    if (compiler->signal == SIGKILL || compiler->signal == SIGXFSZ)
        return err_set(err, ERR_MACHINE, "the compiler was killed (%s), as for a lack of memory",
                       strsignal(compiler->signal));
    return child_succeeded(compiler) || diagnostics_check_machine(buf_text(&compiler->log), err);
}

/* With `caller` NULL, the user's source alone. */
static bool compile_source(struct build *build, const struct plan *plan,
                           const struct caller *caller, struct child *compiler, struct err *err)
{
    struct buf text = {0};
    buf_printf(&text, "%s\n", plan->macros); /* first, as diagnostics_name_macro expects */
    if (!caller)
        buf_puts(&text, "#pragma GCC diagnostic ignored \"-Wunused-function\"\n");
    buf_printf(&text, "#include \"%s\"\n", plan->source);
    if (caller)
        caller_write(caller, &text);
    child_clear(compiler);
    bool ran = run_compiler(build, text.data, compiler, err);
    buf_clear(&text);
    return ran;
}

/* If the same command fails on a harmless text, no config is to blame. */
static bool check_options(const struct job *job, struct build *build, struct err *err)
{
    struct child compiler;
    bool fine = run_compiler(build, "typedef int isotune_nothing;\n", &compiler, err);
    if (fine && !child_succeeded(&compiler)) {
        char *last = diagnostics_last_line(buf_text(&compiler.log));
        char *detail = diagnostics_detail(buf_text(&compiler.log), last);
        fine = job->options.count
                   ? err_set(err, ERR_INPUT, "options: %s", detail)
                   : err_set(err, ERR_MACHINE, "the C compiler does not work: %s", detail);
        free(detail);
        free(last);
    }
    child_clear(&compiler);
    return fine;
}

static bool take_log(const struct plan *plan, const struct child *compiler, struct product *product)
{
    char *end = child_describe_end(compiler);
    char *fallback = xasprintf("the compiler %s", end);
    product_fail(product, buf_text(&compiler->log), fallback);
    diagnostics_name_macro(&product->detail, buf_text(&compiler->log), plan->macros);
    free(fallback);
    free(end);
    return true;
}

/* A fault of the source, such as an open brace, can show in the caller: so try it alone. */
static bool take_failure(struct build *build, const struct caller *caller,
                         const struct child *with_caller, struct product *product, struct err *err)
{
    struct child alone = {0};
    bool done = compile_source(build, caller->plan, NULL, &alone, err);
    if (done && child_succeeded(&alone))
        done = caller_check(caller, buf_text(&with_caller->log), err) &&
               take_log(caller->plan, with_caller, product);
    else if (done)
        done =
            check_options(caller->plan->job, build, err) && take_log(caller->plan, &alone, product);
    child_clear(&alone);
    return done;
}

static bool take_object(const struct caller *caller, const char *object, struct product *product,
                        struct err *err)
{
    const struct plan *plan = caller->plan;
    if (!file_read(object, MAX_OBJECT_BYTES, &product->code, err))
        return err_prefix(err, "options: the compiler made no shared object");
    for (size_t i = 0; i < plan->launch_count; i++) {
        char *name = xasprintf(CALLER_NAME_FORMAT, i);
        cJSON *kernel = cJSON_CreateObject();
        json_set_string(kernel, "name", name);
        cJSON *types = json_set(kernel, "struct_types", cJSON_CreateArray());
        for (size_t j = 0; j < plan->launches[i].launch->arg_count; j++) {
            const char *type = caller->struct_types[i][j];
            cJSON_AddItemToArray(types, type ? cJSON_CreateString(type) : cJSON_CreateNull());
        }
        product_add_kernel(product, kernel);
        free(name);
    }
    for (size_t i = 0; i < plan->job->argument_count; i++) {
        const char *symbol = plan->job->arguments[i].symbol;
        if (symbol)
            product_add_symbol(product, symbol, symbol);
    }
    return true;
}

bool compile_c(const struct compilation *compilation, struct product *product, struct err *err)
{
    const struct plan *plan = compilation->plan;
    if (strpbrk(plan->source, "\"\n\r"))
        return err_set(err, ERR_INPUT, "source: a C file's name cannot hold a quote or a newline");
    struct buf source = {0};
    if (!compile_read_source(plan, &source, err))
        return false;
    struct build build;
    build_init(&build, plan, compilation->folder, "candidate");
    struct caller caller = {.plan = plan, .source = buf_text(&source)};
    struct child compiler = {0};
    bool done = compile_source(&build, plan, &caller, &compiler, err);
    while (done && caller_learn_types(&caller, buf_text(&compiler.log)))
        done = compile_source(&build, plan, &caller, &compiler, err);
    if (done && child_succeeded(&compiler))
        done = caller_check(&caller, buf_text(&compiler.log), err) &&
               take_object(&caller, build.object, product, err);
    else if (done)
        done = take_failure(&build, &caller, &compiler, product, err);
    build_finish(&build, product);
    child_clear(&compiler);
    caller_clear(&caller);
    buf_clear(&source);
    return done;
}

bool compile_checker(const struct compilation *compilation, struct product *product,
                     struct err *err)
{
    const struct checker *checker = &compilation->job->checker;
    if (strpbrk(checker->source, "\"\n\r"))
        return err_set(err, ERR_INPUT, "checker.source: cannot hold a quote or a newline");
    char *text = xasprintf(
        "%1$s\n#include \"%2$s\"\n"
        "typedef __typeof__(%3$s) isotune_declared;\n"
        "_Static_assert(_Generic(%3$s(0, 0, 0, 0), char *: 1, const char *: 1, default: 0),\n"
        "    \"a checker returns NULL if the outputs are right, and otherwise a text\");\n"
        "const char *" CALLER_CHECKER_NAME
        "(void *got, void *expected, void *initial, void *counts)\n"
        "{ return %3$s(got, expected, initial, counts); }\n",
        compilation->plan->macros, checker->source, checker->function);
    struct build build;
    struct child compiler = {0};
    build_init(&build, compilation->plan, compilation->folder, "checker");
    bool done =
        run_compiler(&build, text, &compiler, err) &&
        (child_succeeded(&compiler) ? file_read(build.object, MAX_OBJECT_BYTES, &product->code, err)
                                    : take_log(compilation->plan, &compiler, product));
    build_finish(&build, product);
    child_clear(&compiler);
    free(text);
    return done;
}
