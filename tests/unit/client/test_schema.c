/*
 * Holds the schema to the reader. Every quoted word of the reader's source is tried as a key of
 * each object and as the value of each choice, and the schema must have just those that are
 * accepted.
 */
#include <criterion/criterion.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/job.h"

#define JOB(members) "{`source`: `k.cu`, `kernel`: `k`, `grid`: 1, `block`: 1, " members "}"
#define OUTPUT "{`name`: `y`, `type`: `f32`, `count`: 1, `role`: `out`"
#define WITH_OUTPUT(members) JOB("`arguments`: [" OUTPUT ", " members "}]")
#define FIELD(members)                                                                             \
    JOB("`arguments`: [{`name`: `s`, `type`: `struct`, `fields`: [{" members "}]}]")
#define REFERENCE(value) JOB("`arguments`: [" OUTPUT "}], `reference`: " value)

/* A word is accepted if one of the jobs, with the word at its %s, does not get the refusal. */
static const struct place {
    const char *path, *refusal, *jobs[2];
} PLACES[] = {
    {"properties", "unknown key", {"{`%s`: 1}"}},
    {"properties/language/enum", "unknown language", {"{`language`: `%s`}"}},
    {"properties/compiler/enum", "unknown compiler", {JOB("`compiler`: `%s`")}},
    {"properties/reference/anyOf/0/enum", "must be", {REFERENCE("`%s`")}},
    {"properties/reference/anyOf/1/properties", "unknown key", {REFERENCE("{`%s`: 1}")}},
    {"properties/reference/anyOf/1/properties/files/additionalProperties/anyOf/1/properties",
     "unknown key",
     {REFERENCE("{`files`: {`y`: {`%s`: 1}}}")}},
    {"properties/checker/anyOf/1/properties", "unknown key", {JOB("`checker`: {`%s`: 1}")}},
    {"properties/search/properties", "unknown key", {JOB("`search`: {`%s`: 1}")}},
    {"properties/search/properties/strategy/enum",
     "unknown strategy",
     {JOB("`search`: {`strategy`: `%s`}")}},
    {"properties/budget/properties", "unknown key", {JOB("`budget`: {`%s`: 1}")}},
    {"properties/budget/properties/candidates/anyOf/0/enum",
     "budget.candidates",
     {JOB("`budget`: {`candidates`: `%s`}")}},
    {"properties/timeouts/properties", "unknown key", {JOB("`timeouts`: {`%s`: 1}")}},
    {"properties/timing/properties", "unknown key", {JOB("`timing`: {`%s`: 1}")}},
    {"properties/timing/properties/cache/enum",
     "unknown cache",
     {JOB("`timing`: {`cache`: `%s`}")}},
    {"properties/timing/properties/load/enum", "unknown load", {JOB("`timing`: {`load`: `%s`}")}},
    {"properties/outputs/additionalProperties/properties",
     "unknown key",
     {"{`source`: `k.py`, `kernel`: `k`, `outputs`: {`y`: {`%s`: 1}}}"}},
    {"definitions/shared_bytes/anyOf/1/properties",
     "unknown key",
     {JOB("`shared_bytes`: {`%s`: 1}")}},
    {"definitions/launch/properties",
     "unknown key",
     {"{`source`: `k.cu`, `launches`: [{`%s`: 1}]}"}},
    {"definitions/layout/properties", "unknown key", {JOB("`layout`: {`%s`: 1}")}},
    {"definitions/tolerance/properties", "unknown key", {JOB("`tolerance`: {`%s`: 1}")}},
    {"definitions/order/enum", "unknown order", {WITH_OUTPUT("`order`: `%s`")}},
    {"definitions/fill/anyOf/0/enum", ".fill", {WITH_OUTPUT("`fill`: `%s`")}},
    {"definitions/fill/anyOf/2/properties", "unknown key", {WITH_OUTPUT("`fill`: {`%s`: 1}")}},
    {"definitions/field/properties",
     "unknown key",
     {FIELD("`%s`: 1"), FIELD("`type`: `struct`, `%s`: 1")}},
    {"definitions/field/properties/type/anyOf/0/enum",
     "unknown type",
     {FIELD("`type`: `%s`, `value`: 1")}},
    {"definitions/argument/properties", "unknown key", {JOB("`arguments`: [{`%s`: 1}]")}},
    {"definitions/argument/properties/type/enum",
     "unknown type",
     {JOB("`arguments`: [{`name`: `y`, `type`: `%s`}]")}},
    {"definitions/argument/properties/role/enum",
     "unknown role",
     {JOB("`arguments`: [{`name`: `y`, `type`: `f32`, `count`: 1, `role`: `%s`}]")}},
    {"definitions/argument/properties/swizzle/anyOf/0/enum",
     ".swizzle",
     {JOB("`arguments`: [" OUTPUT "}, {`name`: `m`, `type`: `tensor_map`, `of`: `y`, `dims`: 1, "
          "`box`: 1, `swizzle`: `%s`}]")}},
    {"definitions/entry/properties", "unknown key", {JOB("`workload`: [{`%s`: 1}]")}},
};

static cJSON *read_schema(void)
{
    struct buf text = {0};
    struct err err;
    cr_assert(file_read("client/init/job.schema.json", SIZE_MAX / 2, &text, &err), "%s", err.msg);
    cJSON *schema = json_parse(text.data, text.len, &err);
    cr_assert(schema, "%s", err.msg);
    buf_clear(&text);
    return schema;
}

static const cJSON *at_path(const cJSON *node, const char *path)
{
    struct string_list steps = {0};
    string_list_split(&steps, path, "/");
    for (size_t i = 0; i < steps.count; i++)
        node = cJSON_IsArray(node) ? cJSON_GetArrayItem(node, (int)strtol(steps.items[i], NULL, 10))
                                   : json_get(node, steps.items[i]);
    string_list_clear(&steps);
    return node;
}

static void add_quoted_words(const char *pattern, struct string_list *words)
{
    glob_t files;
    struct err err;
    cr_assert_eq(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct buf text = {0};
        cr_assert(file_read(files.gl_pathv[i], SIZE_MAX / 2, &text, &err));
        for (const char *quote = buf_text(&text); (quote = strchr(quote, '"')); quote++) {
            size_t sign = quote[1] == '$', len = sign + text_word_length(quote + 1 + sign);
            char *word = xstrndup(quote + 1, len);
            if (len && quote[1 + len] == '"' && !string_list_has(words, word))
                string_list_add(words, word);
            free(word);
        }
        buf_clear(&text);
    }
    globfree(&files);
}

static bool is_accepted(const struct place *place, const char *word)
{
    bool accepted = false;
    for (size_t i = 0; i < COUNT_OF(place->jobs) && place->jobs[i]; i++) {
        struct err err;
        char *text = xasprintf(place->jobs[i], word);
        for (char *c = text; (c = strchr(c, '`'));)
            *c = '"';
        cJSON *json = json_parse(text, strlen(text), &err);
        struct job *job = json ? job_parse(json, NULL, &err) : NULL;
        accepted |= job || (json && !strstr(err.msg, place->refusal));
        job_free(job);
        cJSON_Delete(json);
        free(text);
    }
    return accepted;
}

static bool is_listed(const cJSON *list, const char *word)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (strcmp(item->string           ? item->string
                   : cJSON_IsString(item) ? item->valuestring
                                          : "",
                   word) == 0)
            return true;
    return false;
}

/* Where an expression may stand, so may these; and a field's type has two more spellings. */
static bool is_beside_the_list(const struct place *place, const char *word)
{
    bool takes_expression =
        strstr(place->path, "anyOf/0/enum") && !strstr(place->path, "reference");
    if (strstr(place->path, "field/properties/type"))
        return strcmp(word, "ptr") == 0 || strcmp(word, "buffer") == 0;
    return takes_expression && (strspn(word, "0123456789") == strlen(word) ||
                                strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0);
}

Test(schema, has_the_keys_and_choices_of_the_reader_and_no_others)
{
    cJSON *schema = read_schema();
    struct string_list words = {0};
    add_quoted_words("common/job/*.[ch]", &words);
    add_quoted_words("client/init/job.schema.json", &words);
    for (const struct place *place = PLACES; place < PLACES + COUNT_OF(PLACES); place++) {
        const cJSON *list = at_path(schema, place->path);
        cr_assert(list, "the schema has no %s", place->path);
        for (size_t i = 0; i < words.count; i++) {
            const char *word = words.items[i];
            bool accepted = is_accepted(place, word);
            cr_expect(accepted == is_listed(list, word) || is_beside_the_list(place, word),
                      "the reader %s \"%s\", unlike %s in client/init/job.schema.json",
                      accepted ? "accepts" : "refuses", word, place->path);
        }
    }
    string_list_clear(&words);
    cJSON_Delete(schema);
}

/* Returns the number of lists of keys and of choices. */
static size_t check_below(const cJSON *schema, const cJSON *node)
{
    const cJSON *keys = json_get(node, "properties"), *child;
    size_t lists = (keys != NULL) + (json_get(node, "enum") != NULL);
    cr_expect(!keys || cJSON_IsFalse(json_get(node, "additionalProperties")));
    cJSON_ArrayForEach (child, keys) {
        const char *other = json_string(child, "$ref", NULL);
        const cJSON *described = other ? at_path(schema, other + strlen("#/")) : child;
        cr_expect(*json_string(described, "description", ""), "%s has no description",
                  child->string);
    }
    cJSON_ArrayForEach (child, node)
        lists += check_below(schema, child);
    return lists;
}

Test(schema, describes_every_key_and_has_no_list_that_goes_untried)
{
    cJSON *schema = read_schema();
    cr_expect_eq(check_below(schema, schema), COUNT_OF(PLACES), "a new list needs a row in PLACES");
    cJSON_Delete(schema);
}
