/* Problem constants. They may use each other in any order, since key order means nothing. */
#include "common/job/reader.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

struct constant {
    const cJSON *node;
    bool started;
    cJSON *value; /* once evaluated */
};

struct problem {
    struct reader *reader;
    struct constant *constants; /* sorted by name */
    size_t count;
};

static int compare_constants(const void *a, const void *b)
{
    return strcmp(((const struct constant *)a)->node->string,
                  ((const struct constant *)b)->node->string);
}

static struct constant *find_constant(const struct problem *problem, const char *word, size_t len)
{
    cJSON node = {.string = xstrndup(word, len)};
    struct constant wanted = {.node = &node};
    struct constant *found =
        bsearch(&wanted, problem->constants, problem->count, sizeof wanted, compare_constants);
    free(node.string);
    return found;
}

/* The next word outside quotes, with its dots; NULL at the end. */
static const char *next_word(const char *text, size_t *len)
{
    for (char quote = 0; *text && (quote || !text_is_word_character(*text)); text++) {
        if (quote && *text == '\\' && text[1])
            text++;
        else if (*text == quote)
            quote = 0;
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
    }
    *len = 0;
    while (text_is_word_character(text[*len]) || text[*len] == '.')
        ++*len;
    return *text ? text : NULL;
}

/* Words and paths, such as "half" or "row-major", need no second pair of quotes. */
static bool could_be_plain_text(const char *text)
{
    return !strpbrk(text, "+*%()[]<>'\"&|^~") && !strstr(text, "//") && !strstr(text, " / ") &&
           !strstr(text, " - ") && !strstr(text, "device.");
}

static bool evaluate(struct problem *problem, struct constant *constant);

static bool evaluate_text(struct problem *problem, struct constant *constant, struct value *out)
{
    struct reader *reader = problem->reader;
    const char *text = constant->node->valuestring, *circle = NULL;
    bool uses_others = false;
    size_t len;
    for (const char *word = next_word(text, &len); word; word = next_word(word + len, &len)) {
        struct constant *other = find_constant(problem, word, len);
        if (!other || other == constant)
            continue;
        uses_others = true;
        if (other->started && !other->value)
            circle = other->node->string;
        else if (!evaluate(problem, other))
            return false;
    }
    struct expr *expr = expr_parse(text, reader->scope, reader->err);
    if (!expr && circle)
        return reader_fail(reader, constant->node, "depends on itself, through %s", circle);
    if (!expr && !uses_others && could_be_plain_text(text)) {
        *out = (struct value){.kind = VALUE_STRING, .string = xstrdup(text)};
        return true;
    }
    if (!expr)
        return reader_locate(reader, constant->node);
    bool ok = reader_count_work(reader, constant->node, expr) &&
              (expr_eval(expr, NULL, out, reader->err) || reader_locate(reader, constant->node));
    expr_free(expr);
    return ok;
}

static bool evaluate(struct problem *problem, struct constant *constant)
{
    struct reader *reader = problem->reader;
    const cJSON *node = constant->node;
    struct value value = {0};
    if (constant->started)
        return true;
    constant->started = true;
    if (!reader_check_name(reader, node) ||
        !(cJSON_IsString(node) ? evaluate_text(problem, constant, &value)
                               : reader_value(reader, node, &value)))
        return false;
    bool ok = reader_count_value(reader, node, &value);
    if (ok) {
        scope_add_constant(reader->scope, node->string, &value);
        constant->value = value_to_json(&value);
    }
    value_clear(&value);
    return ok;
}

bool read_problem(struct reader *reader)
{
    const cJSON *object = json_get(reader->root, "problem");
    if (!reader_check_map(reader, object, JOB_MAX_CONSTANTS))
        return false;
    struct problem problem = {.reader = reader};
    problem.constants = xcalloc(cJSON_GetArraySize(object) + 1, sizeof *problem.constants);
    for (const cJSON *node = object ? object->child : NULL; node; node = node->next)
        problem.constants[problem.count++].node = node;
    qsort(problem.constants, problem.count, sizeof *problem.constants, compare_constants);
    bool ok = true;
    for (size_t i = 0; i < problem.count; i++) {
        struct constant *constant = &problem.constants[i];
        ok = ok && evaluate(&problem, constant);
        if (constant->value)
            cJSON_AddItemToObject(reader->job->problem, constant->node->string, constant->value);
    }
    free(problem.constants);
    return ok;
}

/* An expression of the job's own constants, such as "N - 1", becomes its value. */
static cJSON *other_value(struct reader *reader, const cJSON *node)
{
    struct value value = {0};
    bool is_number = cJSON_IsString(node) && reader_value(reader, node, &value) &&
                     (value.kind == VALUE_INT || value.kind == VALUE_FLOAT);
    cJSON *json = is_number ? value_to_json(&value) : json_copy(node);
    value_clear(&value);
    return json;
}

cJSON *read_other_problem(struct reader *reader, const cJSON *entry)
{
    const char *names[JOB_MAX_CONSTANTS + 1] = {0}, **name = names;
    const cJSON *member;
    cJSON_ArrayForEach (member, reader->job->problem)
        *name++ = member->string;
    if (!reader_check_keys(reader, entry, names))
        return NULL;
    cJSON *json = json_copy(reader->root);
    cJSON_DeleteItemFromObjectCaseSensitive(json, "validate");
    cJSON_ArrayForEach (member, entry)
        json_set(json_get(json, "problem"), member->string, other_value(reader, member));
    return json;
}
