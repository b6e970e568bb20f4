#include "client/init/unit.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/init/formula.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/source/conditions.h"

enum {
    MAX_FILE_BYTES = 16 << 20,
    MAX_STEPS = 1 << 21, /* lexemes, counted again in each expansion */
    MAX_DEPTH = 40,      /* of includes, and of macros */
    MAX_FOLDERS_UP = 4
};

static const char CUDA_MACROS[] = "#define __cplusplus 201703L\n#define __CUDACC__ 1\n"
                                  "#define __CUDA_ARCH__ 900\n#define __CUDACC_VER_MAJOR__ 12\n";

struct preprocessor {
    struct unit *unit;
    struct pool *pool;
    struct lexemes code, pending; /* expanded, and not yet */
    struct conditions conditions;
    const char *guards[CONDITIONS_MAX_DEPTH]; /* the name that an #ifndef found undefined */
    struct string_list headers;               /* each is read once */
    size_t steps;
};

bool unit_read_file(const char *path, struct buf *out, struct err *err)
{
    struct buf bytes = {0};
    bool ok =
        file_read(path, MAX_FILE_BYTES, &bytes, err) &&
        (text_decode_file(buf_text(&bytes), bytes.len, out, err) || err_prefix(err, "%s", path));
    buf_clear(&bytes);
    for (size_t i = 0; i < out->len; i++)
        if (out->data[i] == '\r' && out->data[i + 1] != '\n')
            out->data[i] = '\n';
    return ok && (strlen(buf_text(out)) == out->len ||
                  err_set(err, ERR_INPUT, "%s: it holds a NUL byte, so it is no source", path));
}

struct macro *unit_macro(const struct unit *unit, const char *name)
{
    size_t number = numbering_find(&unit->macro_numbers, name);
    return number != NUMBERING_ABSENT && unit->macros.items[number]->is_defined
               ? unit->macros.items[number]
               : NULL;
}

static void add(struct preprocessor *cpp, struct lexemes *out, const struct lexeme *lexeme)
{
    if (cpp->steps++ < MAX_STEPS)
        POOL_ADD(cpp->pool, *out, *lexeme);
}

/* The macro's body at the place of `call`, with the arguments in place of its parameters. */
static struct span substitute(struct preprocessor *cpp, const struct macro *macro,
                              const struct lexeme *call)
{
    struct spans names = span_split(cpp->pool, macro->parameters, false);
    struct spans arguments = span_split(cpp->pool, span_inside(call + 1), false);
    struct lexemes out = {0};
    for (const struct lexeme *at = macro->body.at; at < macro->body.end; at++) {
        struct span part = {at, at + !lexeme_is(at, "##")};
        for (size_t i = 0; i < names.count && cpp->steps++ < MAX_STEPS; i++) {
            bool is_rest = lexeme_is(names.items[i].at, "...");
            if (strcmp(at->text, is_rest ? "__VA_ARGS__" : names.items[i].at->text) == 0) {
                part = spans_get(arguments, i);
                part.end = is_rest && part.at ? span_inside(call + 1).end : part.end;
            }
        }
        if (lexeme_is(at - 1, "##") && out.count && !span_is_empty(part)) {
            const char **last = &out.items[out.count - 1].text;
            *last = pool_printf(cpp->pool, "%.200s%.200s", *last, part.at++->text);
        }
        for (; part.at < part.end && cpp->steps < MAX_STEPS; part.at++)
            add(cpp, &out, &(struct lexeme){part.at->text, call->file, call->line, 0});
    }
    return span_seal(cpp->pool, out);
}

static void expand(struct preprocessor *cpp, struct span span, bool in_condition, int depth,
                   struct lexemes *out)
{
    for (const struct lexeme *at = span.at; at < span.end && cpp->steps < MAX_STEPS; at++) {
        struct macro *macro = unit_macro(cpp->unit, at->text);
        if (in_condition && lexeme_is(at, "defined")) {
            bool is_defined = unit_macro(cpp->unit, at[1 + lexeme_is(at + 1, "(")].text);
            add(cpp, out, &(struct lexeme){.text = is_defined ? "1" : "0"});
            at = lexeme_after(at + 1) - 1;
        } else if (!macro || macro->is_expanding || depth == MAX_DEPTH ||
                   (macro->is_number && !in_condition) ||
                   (macro->takes_arguments && !lexeme_is(at + 1, "("))) {
            add(cpp, out, at);
        } else {
            macro->is_tested |= in_condition;
            /* An argument may call the macro again, so only the depth ends a macro with some. */
            macro->is_expanding = !macro->takes_arguments || span_has(macro->body, at->text);
            cpp->steps += 8;
            expand(cpp, substitute(cpp, macro, at), in_condition, depth + 1, out);
            macro->is_expanding = false;
            at = macro->takes_arguments ? lexeme_after(at + 1) - 1 : at;
        }
    }
}

static void flush(struct preprocessor *cpp)
{
    if (cpp->pending.count)
        expand(cpp, span_seal(cpp->pool, cpp->pending), false, 0, &cpp->code);
    cpp->pending = (struct lexemes){0};
}

static bool holds(struct preprocessor *cpp, const struct lexeme *directive, struct span rest)
{
    if (!lexeme_is(directive, "if elif"))
        return !unit_macro(cpp->unit, rest.at->text) == lexeme_is(directive, "ifndef elifndef");
    struct lexemes expanded = {0};
    int64_t value;
    expand(cpp, rest, true, 0, &expanded);
    struct formula condition =
        formula_translate(&(struct translator){.pool = cpp->pool}, span_seal(cpp->pool, expanded));
    return formula_is_integer(condition, &value) && value;
}

/* Decides the condition here, and leaves the nesting to common/source. */
static bool read_condition(struct preprocessor *cpp, const struct lexeme *directive,
                           struct span rest)
{
    bool opens = lexeme_is(directive, "if ifdef ifndef");
    bool tests = opens || lexeme_is(directive, "elif elifdef elifndef");
    const char *plain = opens ? "if" : tests ? "elif" : directive->text;
    if (!conditions_read(&cpp->conditions, token_first(plain),
                         tests && holds(cpp, directive, rest) ? "1" : "0"))
        return false;
    const char **guard = &cpp->guards[cpp->conditions.depth];
    if (lexeme_is(directive, "ifndef"))
        *guard = rest.at->text;
    else if (lexeme_is(rest.at, "!") && lexeme_is(rest.at + 1, "defined"))
        *guard = rest.at[2 + lexeme_is(rest.at + 2, "(")].text;
    else if (!lexeme_is(directive, "endif"))
        *guard = NULL;
    return true;
}

struct macro *unit_assume(struct unit *unit, const struct lexeme *name)
{
    size_t number;
    if (numbering_add(&unit->macro_numbers, name->text, &number))
        POOL_ADD(&unit->pool, unit->macros,
                 pool_keep(&unit->pool, xcalloc(1, sizeof(struct macro))));
    *unit->macros.items[number] =
        (struct macro){.name = *name, .is_defined = true, .is_number = true};
    return unit->macros.items[number];
}

static void define(struct preprocessor *cpp, struct span rest, bool takes_arguments)
{
    const char *guard = cpp->guards[cpp->conditions.depth];
    struct macro *macro = unit_assume(cpp->unit, rest.at);
    *macro = (struct macro){.name = *rest.at,
                            .body = {rest.at + 1, rest.end},
                            .is_defined = true,
                            .takes_arguments = takes_arguments};
    if (takes_arguments) {
        macro->parameters = span_inside(rest.at + 1);
        macro->body.at = lexeme_after(rest.at + 1);
        return;
    }
    struct formula value = formula_translate(&(struct translator){.pool = cpp->pool}, macro->body);
    macro->is_number = value.text;
    for (const struct lexeme *at = macro->body.at; at < rest.end; at++)
        macro->is_number &= !lexeme_is_word(at) || lexeme_is(at, "true false");
    macro->is_default =
        guard && (!strcmp(guard, rest.at->text) || !strcmp(guard, "ISOTUNE_TUNING"));
}

static const char *folder_of(struct pool *pool, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? pool_printf(pool, "%.*s", (int)(slash - path), path) : ".";
}

/* The real path of a regular file, or NULL. */
static const char *file_in(struct pool *pool, const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return realpath(*name == '/' ? name : pool_printf(pool, "%s/%s", folder, name), path) &&
                   stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? pool_printf(pool, "%s", path)
               : NULL;
}

/* Looks where projects keep their headers, but not as high as /usr/include. */
static const char *find_nearby(struct unit *unit, const char *name)
{
    static const char *const USUAL[] = {"", "/include", "/inc", "/common", "/Common", "/src"};
    struct pool *pool = &unit->pool;
    const char *above = file_in(pool, ".", unit->path), *path;
    for (int up = 0; above && *above && up <= MAX_FOLDERS_UP; up++) {
        above = folder_of(pool, above);
        if (up && strrchr(above, '/') <= above)
            break;
        for (size_t i = 0; i < COUNT_OF(USUAL); i++) {
            const char *folder = pool_printf(pool, "%s%s", above, USUAL[i]);
            if (!(path = file_in(pool, folder, name)))
                continue;
            if (!string_list_has(&unit->include_dirs, folder))
                string_list_add(&unit->include_dirs, folder);
            return path;
        }
    }
    return NULL;
}

static void read_text(struct preprocessor *cpp, const char *path, const char *text, int depth);

/* `written` begins with the < or the quote. */
static void include(struct preprocessor *cpp, const char *includer, const char *written, int depth)
{
    struct unit *unit = cpp->unit;
    if (*written != '<' && *written != '"')
        return;
    const char *entry =
        pool_printf(cpp->pool, "%.*s", 1 + (int)strcspn(written + 1, ">\"\n"), written);
    const char *path = NULL;
    if (unit->path && *entry == '"')
        path = file_in(cpp->pool, folder_of(cpp->pool, includer), entry + 1);
    if (unit->path && !path)
        path = find_nearby(unit, entry + 1);
    if (path && (depth == MAX_DEPTH || string_list_has(&cpp->headers, path)))
        return;
    struct buf text = {0};
    struct err ignored;
    if (path && unit_read_file(path, &text, &ignored)) {
        string_list_add(&cpp->headers, path);
        read_text(cpp, path, buf_text(&text), depth + 1);
    } else {
        string_list_add(&unit->unread, entry);
    }
    buf_clear(&text);
}

/* `text` is where the line begins. */
static void read_directive(struct preprocessor *cpp, struct span line, const char *text, int depth)
{
    const struct lexeme *directive = line.at + 1;
    struct span rest = {line.at + 2, line.end};
    flush(cpp);
    if (read_condition(cpp, directive, rest) || conditions_hold(&cpp->conditions) == NEVER)
        return;
    struct macro *macro = unit_macro(cpp->unit, rest.at->text);
    token_take(&text);
    token_take(&text);
    if (lexeme_is(directive, "include")) {
        include(cpp, directive->file, token_skip_blank(text), depth);
    } else if (lexeme_is(directive, "define") && lexeme_is_word(rest.at)) {
        token_take(&text);
        define(cpp, rest, *text == '(');
    } else if (lexeme_is(directive, "undef") && macro) {
        macro->is_defined = false;
    } else if (lexeme_is(directive, "pragma")) {
        for (; rest.at < rest.end; rest.at++)
            if ((macro = unit_macro(cpp->unit, rest.at->text)))
                macro->is_in_pragma = true;
    }
}

static void read_text(struct preprocessor *cpp, const char *path, const char *text, int depth)
{
    struct lexeme lexeme = {.file = path, .line = 1};
    for (const char *at = text, *counted = text; *at && cpp->steps < MAX_STEPS; at += *at == '\n') {
        const char *start = token_skip_blank(at);
        struct lexemes directive = {0};
        while ((lexeme.text = lexeme_take(cpp->pool, &at))) {
            for (; counted < at; counted++)
                lexeme.line += *counted == '\n';
            if (lexeme_is_word(&lexeme))
                numbering_add(&cpp->unit->words, lexeme.text, NULL);
            if (*start == '#' && lexeme_is_word(&lexeme))
                numbering_add(&cpp->unit->directive_words, lexeme.text, NULL);
            if (*start == '#')
                add(cpp, &directive, &lexeme);
            else if (conditions_hold(&cpp->conditions) != NEVER)
                add(cpp, &cpp->pending, &lexeme);
        }
        if (directive.count)
            read_directive(cpp, span_seal(cpp->pool, directive), start, depth);
    }
    flush(cpp);
}

bool unit_init(struct unit *unit, const char *path, const char *text, bool is_cuda, struct err *err)
{
    struct preprocessor cpp = {.unit = unit, .pool = &unit->pool};
    unit->path = path;
    unit->text = pool_keep(&unit->pool, xstrdup(text));
    read_text(&cpp, "", is_cuda ? CUDA_MACROS : "", 0);
    read_text(&cpp, path ? path : "", text, 0);
    unit->code = span_seal(&unit->pool, cpp.code);
    string_list_clear(&cpp.headers);
    return cpp.steps < MAX_STEPS ||
           err_set(err, ERR_INPUT,
                   "with its headers and macros it is too large to read; move the kernel to a "
                   "smaller file");
}

void unit_clear(struct unit *unit)
{
    numbering_clear(&unit->macro_numbers);
    numbering_clear(&unit->words);
    numbering_clear(&unit->directive_words);
    string_list_clear(&unit->include_dirs);
    string_list_clear(&unit->unread);
    pool_clear(&unit->pool);
}
