#include "common/source/pasting.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_NESTING = 16 /* of macros that pass their arguments on to one that pastes */
};

struct definition {
    struct token name;
    const char *parameters, *body; /* the same if it takes none */
};

struct definitions {
    struct definition *items;
    size_t count;
};

/* One in a comment does no harm. */
static void find_definitions(struct definitions *found, const char *text)
{
    for (const char *at = text; (at = strchr(at, '#'));) {
        at++;
        if (!token_accept(&at, "define"))
            continue;
        struct definition definition = {.name = token_take(&at)};
        definition.parameters = at;
        definition.body = *at == '(' ? at + strcspn(at, ")\n") : at;
        found->items = xreallocarray(found->items, found->count + 1, sizeof *found->items);
        found->items[found->count++] = definition;
        at = strchrnul(at, '\n');
    }
}

static bool is_operator(const char *text)
{
    return !strncmp(text, "##", 2) || !strncmp(text, "%:%:", 4);
}

/* An outside header's macro that pastes is known by its name, such as THRUST_PP_CAT2. */
static bool is_named_for_pasting(struct token word)
{
    static const char *const SIGNS[] = {"CAT", "CONCAT", "CONCATENATE", "PASTE"};
    const char *end = word.start + word.len;
    for (const char *part = word.start; part < end; part++) {
        size_t len = 0;
        while (isupper((unsigned char)part[len]))
            len++;
        for (size_t i = 0; len && i < COUNT_OF(SIGNS); i++)
            if (token_is((struct token){.start = part, .len = len}, SIGNS[i]))
                return true;
        part += len;
    }
    return false;
}

static bool pastes(const struct pasting *pasting, struct token token)
{
    return token.len && token_is_word(token) &&
           (word_set_has(&pasting->macros, token.start, token.len) || is_named_for_pasting(token));
}

/* True if the token is among the arguments of a macro that pastes. */
static bool follow_call(struct pasting *pasting, struct token token)
{
    if (!pasting->is_in_call) {
        pasting->is_in_call = pastes(pasting, token);
        pasting->is_used |= pasting->is_in_call;
        pasting->depth = 0;
        return false;
    }
    pasting->depth += (*token.start == '(') - (*token.start == ')');
    /* As an argument of another macro, it may be given those that follow. */
    pasting->is_in_call = pasting->depth > 0 || !strchr(");{}", *token.start);
    return true;
}

/*
 * Takes the pieces in its body. True if it pastes its own arguments, or stands for a macro that
 * does. A body of one word may be expanded on its way to be pasted.
 */
static bool take_body(struct pasting *pasting, const struct definition *definition)
{
    struct word_set own = {0};
    const char *at = definition->parameters, *first = token_skip_blank(definition->body);
    bool follows_operator = false, passes_on = false;
    for (struct token token; at < definition->body && (token = token_take(&at)).len;)
        word_set_add(&own, token.start, token.len);
    for (struct token token; (token = token_take(&at)).len;) {
        const char *next = token_skip_blank(at);
        bool is_joined = follows_operator || is_operator(next);
        bool is_pasted = follow_call(pasting, token) || is_joined;
        bool is_own = word_set_has(&own, token.start, token.len) || token_is(token, "__VA_ARGS__");
        passes_on |= is_own && is_pasted && token_is_word(token);
        if (!is_own && (is_pasted || (token.start == first && strchr("\n", *next))))
            word_set_add(&pasting->pieces, token.start, token.len);
        pasting->is_used |= is_joined;
        /* After a comma, ## only removes that comma. */
        follows_operator = is_operator(next) && *token.start != ',';
        if (is_operator(next))
            at = next + (*next == '#' ? 2 : 4);
    }
    passes_on |= pasting->is_in_call;
    pasting->is_in_call = false;
    word_set_clear(&own);
    return passes_on;
}

void pasting_init(struct pasting *pasting, const struct code *code)
{
    struct definitions definitions = {0};
    *pasting = (struct pasting){0};
    for (size_t i = 0; i < code->count; i++)
        find_definitions(&definitions, code->files[i].text);
    bool has_grown = true;
    for (int round = 0; has_grown && round < MAX_NESTING; round++) {
        has_grown = false;
        for (size_t i = 0; i < definitions.count; i++) {
            struct token name = definitions.items[i].name;
            if (take_body(pasting, &definitions.items[i]))
                has_grown |= word_set_add(&pasting->macros, name.start, name.len);
        }
    }
    word_set_add_all(&pasting->pieces, code->values);
    free(definitions.items);
}

void pasting_read(struct pasting *pasting, struct token token)
{
    if (follow_call(pasting, token))
        word_set_add(&pasting->pieces, token.start, token.len);
}

bool pasting_can_make(const struct pasting *pasting, const char *name)
{
    return pasting->is_used && word_set_can_paste(&pasting->pieces, name);
}

void pasting_clear(struct pasting *pasting)
{
    word_set_clear(&pasting->macros);
    word_set_clear(&pasting->pieces);
}
