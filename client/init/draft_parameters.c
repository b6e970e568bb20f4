/* Parameters from macros, template arguments and a launcher's switch; constraints from asserts. */
#include "client/init/draft.h"

#include <ctype.h>
#include <string.h>

#include "client/init/naming.h"
#include "common/base/text.h"
#include "common/job/job.h"

static void add_macros(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    const struct unit *unit = tracer->outline->unit;
    for (size_t i = 0; i < unit->macros.count && tracer->symbols.count < JOB_MAX_PARAMETERS / 2;
         i++) {
        const struct macro *macro = unit->macros.items[i];
        const char *name = macro->name.text;
        if (!macro->is_defined || !macro->is_default || !macro->is_number)
            continue;
        struct formula value = trace(tracer, FOR_VALUE, NULL, macro->body);
        bool is_read = macro->is_tested || macro->is_in_pragma || draft_reaches(draft, name);
        int64_t integer;
        if (!formula_is_integer(value, &integer) || *name == '_' ||
            name_means(name, MEANS_HARDWARE))
            continue;
        bool is_flag = (macro->is_tested && !draft_reaches(draft, name) && integer == 1) ||
                       span_has(macro->body, "true false");
        symbols_add(&tracer->symbols,
                    (struct symbol){&macro->name, .name = name, .value = value.text,
                                    .is_parameter = true, .is_flag = is_flag, .is_macro = is_read},
                    NULL);
    }
}

/* A source that was written for -D or for another tuner uses names that it never declares. */
static void add_undefined(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    struct unit *unit = tracer->outline->unit;
    struct numbering seen = {0};
    for (const struct lexeme *at = unit->code.at; at < draft->function->body.end; at++) {
        if (!lexeme_is_word(at) || !numbering_add(&seen, at->text, NULL) ||
            at < draft->function->whole.at)
            continue;
        bool is_operand = !lexeme_is_word(at - 1) && !lexeme_is(at - 1, ". -> ::") &&
                          !lexeme_is_word(at + 1) && !lexeme_is(at + 1, "( [ { . :: =") &&
                          (at > draft->function->body.at || at < draft->function->name);
        bool is_spelled_so = !strpbrk(at->text, "abcdefghijklmnopqrstuvwxyz") ||
                             !strncmp(at->text, "block_size_", 11) ||
                             !strncmp(at->text, "tile_size_", 10);
        if (!is_operand || !is_spelled_so || unit_macro(unit, at->text) ||
            tracer->symbols.count >= JOB_MAX_PARAMETERS / 2 ||
            !(name_means_block(at->text) || name_means(at->text, MEANS_FACTOR)))
            continue;
        struct symbol symbol = {&unit_assume(unit, at)->name, .name = at->text,
                                .is_parameter = true, .is_guess = true, .is_macro = true};
        symbol.value = name_means(at->text, MEANS_THREADS) ? "256"
                       : name_means(at->text, MEANS_TILE) && isupper((unsigned char)*at->text)
                           ? "16"
                           : "1";
        symbols_add(&tracer->symbols, symbol, NULL);
    }
    numbering_clear(&seen);
}

/* The compile puts such a macro after the source, but only for a template of that very file. */
static bool can_keep_name(const struct draft *draft, const struct lexeme *name)
{
    const struct unit *unit = draft->tracer.outline->unit;
    return name && (!unit->path || strcmp(name->file, unit->path) == 0) &&
           !symbols_named(&draft->tracer.symbols, name->text) &&
           numbering_find(&unit->directive_words, name->text) == NUMBERING_ABSENT;
}

/* C++ for a template argument that is a number, or NULL. */
static const char *number_argument(struct draft *draft, size_t index)
{
    struct tracer *tracer = &draft->tracer;
    struct variable variable = lookup_template(tracer->target, index);
    size_t known = tracer->symbols.count;
    struct formula value = trace_variable(tracer, FOR_TUNING, &variable);
    struct symbol *symbol = symbols_named(&tracer->symbols, value.text);
    int64_t integer;
    if (symbol && symbol->is_parameter) {
        if (known < tracer->symbols.count && !symbol->is_repeat &&
            can_keep_name(draft, variable.declarator.name))
            symbol->name = variable.declarator.name->text;
        symbol->is_macro = true;
        return symbol->name;
    }
    /* Only what is spelled alike in both languages may follow the parameters. */
    if (value.text && !strpbrk(value.text, "/,(<>=") && !strstr(value.text, "not ")) {
        draft_formula(draft, value);
        return value.text;
    }
    return symbols_evaluate(&tracer->symbols, value, &integer)
               ? formula_integer(draft->pool, integer).text
               : NULL;
}

static const char *template_argument(struct draft *draft, size_t index)
{
    struct tracer *tracer = &draft->tracer;
    struct variable variable = lookup_template(tracer->target, index);
    struct declarator declarator = variable.declarator;
    const char *name = declarator.name ? declarator.name->text : "an argument", *text = NULL;
    struct type type = lookup_declared_type(tracer->outline, tracer->target, &declarator);
    if (lexeme_is(declarator.base.at, "typename class") &&
        declarator.base.end - declarator.base.at == 1) {
        if ((text = lookup_type_argument(tracer->outline, tracer->target, index)))
            return text;
        draft->name.note = draft->name.note
                               ? draft->name.note
                               : pool_printf(draft->pool, DRAFT_GUESS "%s is float", name);
        return "float";
    }
    if ((type.kind == TYPE_NUMBER && !type.is_enum) || span_has(declarator.base, "auto"))
        text = number_argument(draft, index);
    if (!text && !span_is_empty(variable.value))
        text = span_text(draft->pool, variable.value);
    if (!text)
        draft->name.note = pool_printf(draft->pool, DRAFT_EDIT "give %s a value", name);
    return text ? text : name;
}

/* Overloads are told apart by a cast. */
static const char *with_cast(struct draft *draft, const char *name)
{
    const struct definition *function = draft->function;
    const char *types = "";
    bool is_overloaded = false;
    for (const struct definition *other = outline_find(draft->tracer.outline, function->name->text,
                                                       DEFINES_KERNEL, DEFINES_HOST_FUNCTION);
         other; other = other->namesake)
        is_overloaded |= other != function && other->kind <= DEFINES_HOST_FUNCTION &&
                         !strcmp(other->scope, function->scope);
    if (!is_overloaded || function->templates.count || !draft->is_cuda)
        return name;
    for (size_t i = 0; i < function->parameters.count; i++) {
        const struct declarator *parameter = &function->parameters.items[i];
        types = pool_printf(draft->pool, "%s%s%s%s", types, i ? ", " : "",
                            span_text(draft->pool, parameter->base),
                            span_is_empty(parameter->dimensions) ? "" : "*");
    }
    const char *result = function->kind == DEFINES_KERNEL ? "void" : function->name[-1].text;
    return pool_printf(draft->pool, "(%s (*)(%s))%s", result, types, name);
}

static void name_function(struct draft *draft)
{
    const struct definition *function = draft->function;
    const char *name = pool_printf(draft->pool, "%s%s", function->scope, function->name->text);
    size_t count = function->templates.count;
    /* What has a default and no name is there for enable_if. */
    while (count && (span_has(function->templates.items[count - 1].base, "...") ||
                     (!function->templates.items[count - 1].name &&
                      function->templates.items[count - 1].value.at)))
        count--;
    for (size_t i = 0; i < count && i < JOB_MAX_ARGUMENTS; i++)
        name = pool_printf(draft->pool, "%s%s%s%s", name, i ? ", " : "<",
                           template_argument(draft, i), i + 1 == count ? ">" : "");
    draft->name.json = draft_quote(draft->pool, with_cast(draft, name));
}

/* A launcher that switches on an argument chooses among versions of a kernel. */
static void add_choice(struct draft *draft, const struct lexeme *name)
{
    struct span body = draft->function->body;
    struct symbol symbol = {name, .is_parameter = true};
    while (body.at < body.end &&
           !(lexeme_is(body.at, "switch") && lexeme_is(body.at + 2, name->text) &&
             lexeme_is(body.at + 3, ")")))
        body.at++;
    if (span_is_empty(body))
        return;
    struct span cases = span_inside(body.at + 4);
    int64_t integer;
    for (; (cases.at = span_find(cases, "case")) < cases.end; cases.at++) {
        struct formula value = trace(&draft->tracer, FOR_COUNT, NULL,
                                     (struct span){cases.at + 1, span_find(cases, ":")});
        if (!formula_is_integer(value, &integer))
            continue;
        symbol.values = symbol.value ? pool_printf(draft->pool, "%s, %s", symbol.values, value.text)
                                     : value.text;
        symbol.value = symbol.value ? symbol.value : value.text;
    }
    if (symbol.value)
        symbols_add(&draft->tracer.symbols, symbol, name->text);
}

void draft_parameters(struct draft *draft)
{
    const struct definition *function = draft->function;
    add_macros(draft);
    add_undefined(draft);
    name_function(draft);
    for (size_t i = 0; function->kind != DEFINES_KERNEL && i < function->parameters.count; i++)
        if (function->parameters.items[i].name)
            add_choice(draft, function->parameters.items[i].name);
}

static bool is_listed(const struct draft_lines *lines, const char *json)
{
    for (size_t i = 0; i < lines->count; i++)
        if (strcmp(lines->items[i].json, json) == 0)
            return true;
    return false;
}

static void add_constraint(struct draft *draft, struct formula condition, const char *note)
{
    const struct symbols *symbols = &draft->tracer.symbols;
    int64_t holds;
    if (!symbols_has_parameter(symbols, condition) ||
        !symbols_evaluate(symbols, condition, &holds) || !holds)
        return;
    /* A launcher's own variable may be named like a parameter, but no config can set it. */
    for (size_t i = 0; i < symbols->count; i++)
        if (symbols->items[i]->is_parameter &&
            formula_mentions(condition, symbols->items[i]->name) &&
            !draft_uses(draft, symbols_named(symbols, symbols->items[i]->name)))
            return;
    struct draft_line line = {draft_formula(draft, condition), note};
    if (!is_listed(&draft->constraints, line.json))
        POOL_ADD(draft->pool, draft->constraints, line);
}

/* Those under no condition. */
static void add_assertions(struct draft *draft, const struct frame *frame)
{
    struct span body = frame->definition->body;
    for (; (body.at = span_find(body, "assert static_assert _Static_assert")) < body.end;
         body.at++) {
        struct span condition =
            spans_get(span_split(draft->pool, span_inside(body.at + 1), false), 0);
        if (condition.at && *condition.end[-1].text == '"')
            condition.end -= 2;
        if (lexeme_is(body.at - 1, "; { }"))
            add_constraint(draft, trace(&draft->tracer, FOR_VALUE, frame, condition),
                           pool_printf(draft->pool, "asserted at %s", draft_place(draft, body.at)));
    }
}

void draft_constraints(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    struct pool *pool = draft->pool;
    struct formula threads = draft_threads(draft);
    const struct lexeme *bounds = span_find(draft->function->whole, "__launch_bounds__ {");
    if (lexeme_is(bounds, "__launch_bounds__")) {
        struct span first = spans_get(span_split(pool, span_inside(bounds + 1), false), 0);
        struct formula most = trace(tracer, FOR_VALUE, tracer->target, first);
        if (most.text && threads.text && strcmp(most.text, threads.text) != 0)
            add_constraint(draft, formula_binary(pool, threads, "<=", most), "__launch_bounds__");
    }
    const struct symbol *alone = symbols_named(&tracer->symbols, threads.text);
    if (!alone)
        add_constraint(
            draft,
            formula_binary(pool, threads, "<=", formula_name("device.max_threads_per_block")),
            NULL);
    for (size_t axis = 0; axis < AXES; axis++) {
        struct formula room = draft->room[axis];
        if (room.text && strcmp(room.text, tracer->block[axis].text) != 0)
            add_constraint(draft, formula_binary(pool, tracer->block[axis], "<=", room),
                           "a __shared__ array has one element for each thread");
        /* Otherwise the job would end at the first config whose size comes to 0. */
        struct formula sizes[] = {tracer->grid[axis], tracer->block[axis]};
        for (size_t i = 0; i < 2; i++)
            if (sizes[i].text && strstr(sizes[i].text, "//") && !strstr(sizes[i].text, "ceil_div"))
                add_constraint(draft, formula_binary(pool, sizes[i], ">", formula_integer(pool, 0)),
                               NULL);
    }
    add_assertions(draft, tracer->target);
    if (draft->function->kind == DEFINES_KERNEL && tracer->target->caller)
        add_assertions(draft, tracer->target->caller);
}
