#include "client/init/draft.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "client/init/naming.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/language.h"
#include "common/source/host_code.h"
#include "common/source/token.h"

static const char INTRODUCTION[] =
    "// A first job, from isotune init. Read the lines marked GUESS, and change any marked EDIT.\n"
    "// Every config is checked against the default's outputs, so the default must be right.\n";

static bool is_any_of(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns;
}

static bool is_for_the_host(struct token token)
{
    static const char *const WORDS[] = {"FILE", "stderr", "exit",  "cout",
                                        "cerr", "vector", "string"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (token_is(token, WORDS[i]))
            return true;
    return strncmp(token.start, "<<<", 3) == 0 ||
           (strncmp(token.start, "cuda", 4) == 0 && isupper((unsigned char)token.start[4]));
}

/* NVRTC is quicker, but passes over host code only in the source itself. */
static const char *reason_for_nvcc(const struct draft *draft)
{
    static const char *const NVRTC_HAS[] = {"cuda.h",
                                            "cuda_runtime*.h",
                                            "cuda_[fb][pf]*.h",
                                            "cuda_pipeline*.h",
                                            "cuda/*",
                                            "mma.h",
                                            "cub/block/*",
                                            "cub/warp/*",
                                            "cooperative_groups*",
                                            "device_launch_parameters.h",
                                            "std*.h",
                                            "math*.h",
                                            "float.h",
                                            "limits.h",
                                            "string.h",
                                            "assert.h",
                                            "cstd*",
                                            "cmath",
                                            "cfloat",
                                            "climits",
                                            "cstring",
                                            "cassert",
                                            "iostream",
                                            "vector",
                                            "string",
                                            "algorithm",
                                            "limits",
                                            "type_traits",
                                            "utility",
                                            "array",
                                            "tuple",
                                            "functional",
                                            "numeric",
                                            NULL};
    const struct outline *outline = draft->tracer.outline;
    const struct unit *unit = outline->unit;
    for (size_t i = 0; i < unit->unread.count; i++)
        if (*unit->unread.items[i] == '<' && !is_any_of(unit->unread.items[i] + 1, NVRTC_HAS))
            return pool_printf(draft->pool, "for %s>", unit->unread.items[i]);
    for (size_t i = 0; unit->path && i < outline->all.count; i++) {
        const struct definition *one = outline->all.items[i];
        if (one->kind <= DEFINES_DEVICE_FUNCTION || strcmp(one->name->file, unit->path) == 0)
            continue;
        for (const struct lexeme *at = one->whole.at; at < one->whole.end; at++)
            if (is_for_the_host(token_first(at->text)))
                return pool_printf(draft->pool, "for the host code at %s", draft_place(draft, at));
    }
    char *kept = pool_printf(draft->pool, "%s", unit->text);
    int line, column;
    host_code_blank(kept, draft->function->name->text);
    struct token token = token_first(kept);
    while (token.len && (token.in_directive || !is_for_the_host(token)))
        token = token_next(token);
    text_position(kept, (size_t)(token.start - kept), &line, &column);
    return token.len ? pool_printf(draft->pool, "for the host code at line %d", line) : NULL;
}

static void write_line(struct buf *out, const char *indent, struct draft_line line, bool has_comma)
{
    buf_printf(out, "%s%s%s%s", indent, line.json, has_comma ? "," : "", line.note ? "  // " : "");
    char *note = text_clean(line.note ? line.note : "", line.note ? strlen(line.note) : 0, 300);
    for (char *c = note; (c = strchr(c, '\n'));)
        *c = ' ';
    buf_printf(out, "%s\n", note);
    free(note);
}

static void write_member(struct buf *out, struct pool *pool, const char *key, const char *json,
                         const char *note)
{
    write_line(out, "  ", (struct draft_line){pool_printf(pool, "\"%s\": %s", key, json), note},
               true);
}

/* `brackets` is "{}" or "[]". */
static void write_group(struct buf *out, const char *key, const char *brackets,
                        struct draft_lines lines, bool has_comma)
{
    buf_printf(out, "  \"%s\": %c\n", key, brackets[0]);
    for (size_t i = 0; i < lines.count; i++)
        write_line(out, "    ", lines.items[i], i + 1 < lines.count);
    buf_printf(out, "  %c%s\n", brackets[1], has_comma ? "," : "");
}

static const char *joined(struct pool *pool, const char *list, const char *item)
{
    return *list ? pool_printf(pool, "%s, %s", list, item) : item;
}

static void write_launcher(struct buf *out, struct draft *draft)
{
    static const char *const LIBRARIES[][2] = {
        {"cublasLt.h", "-lcublasLt"}, {"cublas_v2.h", "-lcublas"},  {"cufft.h", "-lcufft"},
        {"curand.h", "-lcurand"},     {"cusparse.h", "-lcusparse"}, {"cudnn.h", "-lcudnn"}};
    const struct outline *outline = draft->tracer.outline;
    const struct definition *start =
        outline_find(outline, "main", DEFINES_HOST_FUNCTION, DEFINES_HOST_FUNCTION);
    struct pool *pool = draft->pool;
    const char *options = "";
    write_member(out, pool, "launcher", draft->name.json, draft->name.note);
    for (const struct lexeme *at = start ? start->body.at : NULL; start && at < start->body.end;
         at++) {
        if (lexeme_is(at + 1, "(") && lexeme_is(at + 2, ")") && name_means(at->text, MEANS_SETUP) &&
            outline_find(outline, at->text, DEFINES_HOST_FUNCTION, DEFINES_HOST_FUNCTION)) {
            write_member(out, pool, "setup", draft_quote(pool, at->text),
                         DRAFT_GUESS "main calls it");
            break;
        }
    }
    for (size_t i = 0; i < COUNT_OF(LIBRARIES); i++)
        if (string_list_has(&outline->unit->unread, pool_printf(pool, "<%s", LIBRARIES[i][0])))
            options = joined(pool, options, draft_quote(pool, LIBRARIES[i][1]));
    if (*options)
        write_member(out, pool, "options", pool_printf(pool, "[%s]", options),
                     DRAFT_GUESS "from the headers");
}

static void write_files(struct buf *out, struct draft *draft, const struct draft_paths *paths)
{
    struct pool *pool = draft->pool;
    const struct string_list *unread = &draft->tracer.outline->unit->unread;
    const char *folders = "", *note = NULL;
    if (paths->has_schema)
        write_member(out, pool, "$schema", "\"" DRAFT_SCHEMA "\"", NULL);
    else
        buf_puts(out, "  // \"$schema\": \"" DRAFT_SCHEMA
                      "\",  // for editors; isotune schema -o " DRAFT_SCHEMA " writes it\n");
    write_member(out, pool, "name",
                 draft_quote(pool, pool_printf(pool, "%.128s", draft->function->name->text)), NULL);
    write_member(out, pool, "source", draft_quote(pool, paths->source), NULL);
    if (!language_of_job(NULL, paths->source))
        write_member(out, pool, "language", draft->is_cuda ? "\"cuda\"" : "\"c\"", NULL);
    for (size_t i = 0; i < paths->include_dirs.count; i++)
        folders = joined(pool, folders, draft_quote(pool, paths->include_dirs.items[i]));
    for (size_t i = 0; !note && i < unread->count; i++)
        if (*unread->items[i] == '"')
            note = pool_printf(pool, DRAFT_GUESS "%s\" is installed; if not, add its folder",
                               unread->items[i]);
    if (*folders || note)
        write_member(out, pool, "include_dirs", pool_printf(pool, "[%s]", folders),
                     note ? note : DRAFT_GUESS "headers of those names are there");
}

static const char *symbol_note(const struct draft *draft, const struct symbol *symbol)
{
    if (!symbol->is_parameter)
        return symbol->is_guess
                   ? DRAFT_GUESS "use your own"
                   : pool_printf(draft->pool, "from %s", draft_place(draft, symbol->origin));
    if (symbol->values)
        return pool_printf(draft->pool, "from %s", draft_place(draft, symbol->origin));
    return symbol->is_guess ? DRAFT_GUESS "values and default"
                            : pool_printf(draft->pool, DRAFT_GUESS "around the value at %s",
                                          draft_place(draft, symbol->origin));
}

static bool is_of_the_problem(const char *name)
{
    return !name_means_block(name) &&
           (name_means(name, MEANS_SIZE) || name_means(name, MEANS_WORK));
}

/* A macro that the source always defines is one that no job can set. */
static const char *how_to_get_a_parameter(const struct draft *draft)
{
    const struct unit *unit = draft->tracer.outline->unit;
    const struct lexeme *best = NULL;
    for (size_t i = 0; i < unit->macros.count; i++) {
        const struct lexeme *name = &unit->macros.items[i]->name;
        if (unit->macros.items[i]->is_number && draft_reaches(draft, name->text) &&
            !name_means(name->text, MEANS_HARDWARE) && !is_of_the_problem(name->text) &&
            (!best || (!name_means_block(best->text) && name_means_block(name->text))))
            best = name;
    }
    const struct outline *outline = draft->tracer.outline;
    for (size_t i = 0; !(best && name_means_block(best->text)) && i < outline->all.count; i++) {
        const struct definition *one = outline->all.items[i];
        if (one->kind == DEFINES_VARIABLE && name_means_block(one->name->text) &&
            draft_reaches(draft, one->name->text))
            return pool_printf(draft->pool,
                               DRAFT_EDIT "nothing to tune was found; make %s at %s a #define "
                                          "under #ifndef, and run init again",
                               one->name->text, draft_place(draft, one->name));
    }
    if (!best && draft->is_cuda && draft->function->kind != DEFINES_KERNEL)
        return DRAFT_EDIT "nothing to tune was found; give the launcher an argument to vary, or "
                          "run init for its kernel";
    if (!best)
        return DRAFT_EDIT
            "nothing to tune was found; list values here for a macro that the source uses";
    return pool_printf(draft->pool,
                       DRAFT_EDIT "nothing to tune was found; put #ifndef around a #define, such "
                                  "as that of %s at %s, and run init again",
                       best->text, draft_place(draft, best));
}

/* A constant's value may name earlier symbols, so the later ones say first what they need. */
static void mark_used(struct draft *draft)
{
    const struct symbols *symbols = &draft->tracer.symbols;
    for (size_t i = symbols->count; i-- > 0;)
        if (draft_uses(draft, symbols->items[i]))
            buf_printf(&draft->used, "%s\n", symbols->items[i]->value);
}

static void write_space(struct buf *out, struct draft *draft)
{
    const struct symbols *symbols = &draft->tracer.symbols;
    struct pool *pool = draft->pool;
    struct draft_lines problem = {0}, parameters = {0};
    const char *usual = "";
    mark_used(draft);
    for (size_t i = 0; i < symbols->count; i++) {
        const struct symbol *symbol = symbols->items[i];
        if (symbol->is_repeat || !draft_uses(draft, symbol))
            continue;
        const char *value = pool_printf(pool, "\"%s\": %s", symbol->name,
                                        draft_formula(draft, formula_name(symbol->value)));
        struct draft_line line = {value, symbol_note(draft, symbol)};
        if (!symbol->is_parameter) {
            POOL_ADD(pool, problem, line);
            continue;
        }
        bool is_size = symbol->origin && is_of_the_problem(symbol->origin->text) &&
                       !name_means_block(symbol->name);
        line.json = pool_printf(pool, "\"%s\": [%s]", symbol->name,
                                is_size ? symbol->value : symbol_values(pool, symbol));
        line.note =
            is_size ? DRAFT_GUESS "it is part of the problem, so it has one value" : line.note;
        POOL_ADD(pool, parameters, line);
        usual = joined(pool, usual, value);
    }
    if (problem.count)
        write_group(out, "problem", "{}", problem, true);
    if (!parameters.count) {
        write_member(out, pool, "parameters", "{}", how_to_get_a_parameter(draft));
        return;
    }
    write_group(out, "parameters", "{}", parameters, true);
    write_member(out, pool, "default", pool_printf(pool, "{%s}", usual), NULL);
    if (draft->constraints.count)
        write_group(out, "constraints", "[]", draft->constraints, true);
}

void draft_write(struct buf *out, const struct outline *outline, const struct definition *function,
                 bool is_cuda, const struct draft_paths *paths)
{
    struct pool *pool = outline->pool;
    struct draft draft = {.tracer = {outline, pool, outline_first_call(outline, function),
                                     .symbols.unit = outline->unit},
                          .pool = pool,
                          .function = function,
                          .is_cuda = is_cuda};
    bool is_kernel = function->kind == DEFINES_KERNEL;
    outline_reach(outline, function, &draft.tracer.reached);
    draft_parameters(&draft);
    draft_problem(&draft);
    if (is_kernel)
        draft_launch(&draft, draft_block(&draft));
    draft_arguments(&draft);
    draft_constraints(&draft);

    buf_printf(out, "%s{\n", INTRODUCTION);
    write_files(out, &draft, paths);
    const char *reason = is_kernel ? reason_for_nvcc(&draft) : NULL;
    if (reason)
        write_member(out, pool, "compiler", "\"nvcc\"", reason);
    if (is_cuda && !is_kernel)
        write_launcher(out, &draft);
    else
        write_member(out, pool, "kernel", draft.name.json, draft.name.note);
    write_space(out, &draft);
    for (size_t i = 0; i < draft.launch.count; i++)
        write_line(out, "  ", draft.launch.items[i], true);
    write_group(out, "arguments", "[]", draft.arguments, false);
    buf_puts(out, "}\n");
    numbering_clear(&draft.tracer.reached);
    buf_clear(&draft.used);
}
