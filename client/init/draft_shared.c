/* What the parts of a draft have in common. */
#include "client/init/draft.h"

#include <string.h>

#include "client/init/naming.h"
#include "common/base/json.h"
#include "common/base/mem.h"
#include "common/base/text.h"

const char *draft_quote(struct pool *pool, const char *text)
{
    cJSON *string =
        xcheck(cJSON_CreateString(pool_keep(pool, text_clean(text, strlen(text), SIZE_MAX))));
    char *quoted = json_print(string, JSON_COMPACT);
    cJSON_Delete(string);
    return pool_keep(pool, quoted);
}

const char *draft_formula(struct draft *draft, struct formula formula)
{
    cJSON *number = json_parse_number(formula.text);
    bool is_number = number;
    cJSON_Delete(number);
    buf_printf(&draft->used, "%s\n", formula.text);
    return is_number ? formula.text : draft_quote(draft->pool, formula.text);
}

bool draft_uses(const struct draft *draft, const struct symbol *symbol)
{
    return symbol->is_macro || formula_mentions(formula_name(buf_text(&draft->used)), symbol->name);
}

const char *draft_place(const struct draft *draft, const struct lexeme *lexeme)
{
    const char *source = draft->tracer.outline->unit->path, *slash = strrchr(lexeme->file, '/');
    if (!source || strcmp(lexeme->file, source) == 0)
        return pool_printf(draft->pool, "line %d", lexeme->line);
    return pool_printf(draft->pool, "%s:%d", slash ? slash + 1 : lexeme->file, lexeme->line);
}

bool draft_trusts(const struct draft *draft, struct formula formula)
{
    const struct symbols *symbols = &draft->tracer.symbols;
    for (size_t i = 0; formula.text && i < symbols->count; i++) {
        const char *name = symbols->items[i]->name;
        bool is_safe = !symbols->items[i]->is_size || !formula_mentions(formula, name);
        for (size_t j = 0; !is_safe && j < draft->scalars.count; j++)
            is_safe = formula_mentions(draft->scalars.items[j], name);
        if (!is_safe)
            return false;
    }
    return formula.text;
}

struct formula draft_size(const struct draft *draft, size_t index)
{
    const struct symbols *symbols = &draft->tracer.symbols;
    for (size_t i = 0; i < draft->scalars.count; i++) {
        struct formula scalar = draft->scalars.items[i];
        int64_t value;
        if (!symbols_has_parameter(symbols, scalar) && symbols_evaluate(symbols, scalar, &value) &&
            value > 1 && index-- == 0)
            return scalar;
    }
    return (struct formula){0};
}

struct formula draft_first_size(struct draft *draft)
{
    struct formula size = draft_size(draft, 0);
    struct symbol count = {.value = "1024", .is_guess = true, .is_size = true};
    if (!size.text && !draft->made_up_size)
        draft->made_up_size = symbols_add(&draft->tracer.symbols, count, "count")->name;
    return size.text ? size : formula_name(draft->made_up_size);
}

int draft_rank(const struct draft *draft, const char *index)
{
    int rank = AXES;
    while (rank > 1 && !name_find_builtin(draft->function->body, index, rank - 1))
        rank--;
    return rank;
}

struct span draft_index(const struct draft *draft, int axis, const char **name)
{
    struct span body = draft->function->body;
    const struct lexeme *at = name_find_builtin(body, "blockIdx", axis);
    while (at && at > body.at && !lexeme_is(at, "= ; { ["))
        at = lexeme_before(at);
    *name = at && lexeme_is(at, "=") && lexeme_is_word(at - 1) ? at[-1].text : NULL;
    if (at && lexeme_is(at, "["))
        return span_inside(at);
    return *name ? (struct span){at + 1, span_find((struct span){at, body.end}, "; ,")}
                 : (struct span){0};
}

struct formula draft_threads(const struct draft *draft)
{
    const struct formula *block = draft->tracer.block;
    return formula_binary(draft->pool, formula_binary(draft->pool, block[0], "*", block[1]), "*",
                          block[2]);
}

bool draft_reaches(const struct draft *draft, const char *words)
{
    struct string_list list = {0};
    bool found = false;
    string_list_split(&list, words, " ");
    for (size_t i = 0; !found && i < list.count; i++)
        found = numbering_find(&draft->tracer.reached, list.items[i]) != NUMBERING_ABSENT;
    string_list_clear(&list);
    return found;
}
