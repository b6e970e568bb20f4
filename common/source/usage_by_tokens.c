#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/source/conditions.h"
#include "common/source/names.h"
#include "common/source/pasting.h"
#include "common/source/usage_rules.h"

/* What one file does with a parameter's name. */
struct mentions {
    bool is_used, is_declared;
    bool is_macro; /* a directive tests, sets or includes it */
};

struct reader {
    const struct job *job;
    bool is_initial[UCHAR_MAX + 1]; /* of some parameter */
    struct pasting pasting;
    bool *is_wanted; /* for each parameter: some file needs the macro */
    /* Of the file that is being read. */
    struct mentions *mentions;
    struct conditions conditions;
    const char *previous; /* the last token of code, but for those that only qualify a type */
    bool is_in_template;  /* after that word, and before the body */
};

static struct mentions *mentions_of(const struct reader *reader, struct token token)
{
    for (size_t i = 0; i < reader->job->parameter_count; i++) {
        const char *name = reader->job->parameters[i].name;
        if (*name == *token.start && token_is(token, name))
            return &reader->mentions[i];
    }
    return NULL;
}

static bool may_end_a_type(const char *text)
{
    static const char *const OTHERS[] = {
        "return", "case",    "else",      "do",      "goto",     "sizeof",    "new",
        "delete", "throw",   "and",       "or",      "not",      "xor",       "bitand",
        "bitor",  "compl",   "struct",    "enum",    "union",    "namespace", "operator",
        "public", "private", "protected", "virtual", "requires", "friend"};
    struct token token = token_take(&text);
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
        if (token_is(token, OTHERS[i]))
            return false;
    return token_is_word(token);
}

/* A variable under a condition is likely to be the default for when there is no macro. */
static bool is_declaration(const struct reader *reader, struct token name)
{
    const char *next = token_next(name).start;
    if (!*next || !may_end_a_type(reader->previous))
        return false;
    bool is_certain = reader->is_in_template || conditions_hold(&reader->conditions) == ALWAYS;
    return strchr(",)>", *next) ||
           (is_certain && strchr("=;[{", *next) && strncmp(next, "==", 2) != 0);
}

static void note_use(struct reader *reader, struct token token)
{
    struct mentions *mentions = mentions_of(reader, token);
    if (!mentions)
        return;
    mentions->is_used = true;
    mentions->is_declared = mentions->is_declared || is_declaration(reader, token);
}

static bool is_word(const char *start, size_t len, const char *word)
{
    return len == strlen(word) && !memcmp(start, word, len);
}

static bool is_builtin_type(const char *text)
{
    static const char *const TYPES[] = {"auto", "bool", "char",  "double",   "float",
                                        "int",  "long", "short", "unsigned", "size_t"};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (*text == *TYPES[i] && token_is(token_take(&(const char *){text}), TYPES[i]))
            return true;
    return false;
}

/* Whether a type that ends before the token would still be one after it. */
static bool only_qualifies(const struct reader *reader, const char *start, size_t len)
{
    if (*start == '*' || *start == '&')
        return is_builtin_type(reader->previous);
    return is_word(start, len, "const") || is_word(start, len, "volatile");
}

/* This runs for millions of tokens, so it makes a struct only of those that may matter. */
static void read_code(struct reader *reader, const char *start, size_t len)
{
    if (reader->is_initial[(unsigned char)*start])
        note_use(reader, (struct token){.start = start, .len = len});
    if (text_is_word_character(*start) || reader->pasting.is_in_call)
        pasting_read(&reader->pasting, (struct token){.start = start, .len = len});
    if (*start == ';' || *start == '{' || is_word(start, len, "template"))
        reader->is_in_template = len > 1;
    if (!only_qualifies(reader, start, len))
        reader->previous = start;
}

static void note_macro(struct reader *reader, struct token token)
{
    struct mentions *mentions = mentions_of(reader, token);
    if (mentions)
        mentions->is_macro = true;
}

/* The rest of a #pragma, or of a #define, whose own parameters hide the job's. */
static void read_body(struct reader *reader, const char *at)
{
    struct word_set own = {0};
    bool is_in_list = *at == '(';
    for (struct token token; (token = token_take(&at)).len;) {
        struct mentions *mentions = mentions_of(reader, token);
        if (is_in_list)
            word_set_add(&own, token.start, token.len);
        else if (mentions && !word_set_has(&own, token.start, token.len))
            mentions->is_used = true;
        is_in_list = is_in_list && *token.start != ')';
    }
    word_set_clear(&own);
}

/* `at` follows the #. */
static void read_directive(struct reader *reader, const char *at)
{
    struct token word = token_take(&at), token;
    bool is_condition = conditions_read(&reader->conditions, word, at);
    if (!is_condition && conditions_hold(&reader->conditions) == NEVER)
        return;
    if (is_condition || token_is(word, "undef") ||
        (token_is(word, "include") && *token_skip_blank(at) != '<')) {
        while ((token = token_take(&at)).len) {
            note_macro(reader, token);
            pasting_read(&reader->pasting, token);
        }
    } else if (token_is(word, "define")) {
        note_macro(reader, token_take(&at));
        read_body(reader, at);
    } else if (token_is(word, "pragma")) {
        read_body(reader, at);
    }
}

static void read_text(struct reader *reader, const char *text)
{
    size_t count = reader->job->parameter_count;
    memset(reader->mentions, 0, count * sizeof *reader->mentions);
    reader->conditions = (struct conditions){.job = reader->job};
    reader->previous = "";
    for (const char *at = token_first(text).start; *at; at += *at == '\n') {
        bool is_directive = token_accept(&at, "#");
        if (is_directive)
            read_directive(reader, at);
        bool is_code = !is_directive && conditions_hold(&reader->conditions) != NEVER;
        while (*(at = token_skip_blank(at)) && *at != '\n') {
            size_t len = token_length(at);
            if (is_code)
                read_code(reader, at, len);
            at += len;
        }
    }
    /* A macro could only break a file that declares the name. */
    for (size_t i = 0; i < count; i++) {
        const struct mentions *mentions = &reader->mentions[i];
        reader->is_wanted[i] |= mentions->is_macro || (mentions->is_used && !mentions->is_declared);
    }
}

/* `values` are the words that the values of parameters and defines may have. */
static enum usage usage_without_source(const struct code *code, const struct word_set *values,
                                       size_t parameter)
{
    const char *name = code->job->parameters[parameter].name;
    if (source_mentions(code->names, name))
        return USAGE_NAMES;
    bool has_a_use =
        job_uses_at_run_time(code->job, parameter) || word_set_has(values, name, strlen(name));
    return has_a_use ? USAGE_RUN_TIME : USAGE_SOURCE; /* it may be for an outside header */
}

void usage_by_tokens(const struct code *code, enum usage *usages)
{
    const struct job *job = code->job;
    struct reader reader = {.job = job,
                            .is_wanted = xcalloc(job->parameter_count + 1, sizeof(bool)),
                            .mentions = xcalloc(job->parameter_count + 1, sizeof(struct mentions))};
    for (size_t i = 0; i < job->parameter_count; i++)
        reader.is_initial[(unsigned char)*job->parameters[i].name] = true;
    pasting_init(&reader.pasting, code);
    for (size_t i = 0; i < code->count; i++)
        read_text(&reader, code->files[i].text);
    for (struct token token = token_first(code->names); token.len; token = token_next(token))
        pasting_read(&reader.pasting, token);
    struct word_set values = {0};
    word_set_add_all(&values, code->values);
    for (size_t i = 0; i < job->parameter_count; i++) {
        const char *name = job->parameters[i].name;
        if (!reader.is_wanted[i] && !source_is_toolkit_setting(name) &&
            !pasting_can_make(&reader.pasting, name))
            usages[i] = usage_without_source(code, &values, i);
    }
    word_set_clear(&values);
    pasting_clear(&reader.pasting);
    free(reader.is_wanted);
    free(reader.mentions);
}
