#include "tests/unit/job/sample.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"

static const char SCALE[] =
    "{`name`: `scale`, `source`: `scale.cu`, `kernel`: `scale`, `problem`: {`N`: 1000},"
    " `parameters`: {`VEC`: [1, 2, 4], `BLOCK`: [64, 128]},"
    " `grid`: [`ceil_div(N, BLOCK * VEC)`], `block`: [`BLOCK`], `arguments`: ["
    "  {`name`: `out`, `type`: `f32`, `count`: `N`, `role`: `out`},"
    "  {`name`: `x`, `type`: `f32`, `count`: `N`}, {`name`: `n`, `type`: `i32`, `value`: `N`}]}";

cJSON *sample_json(const char *text)
{
    struct err err;
    char *copy = xstrdup(text);
    for (char *c = strchr(copy, '`'); c; c = strchr(c, '`'))
        *c = '"';
    cJSON *json = json_parse(copy, strlen(copy), &err);
    cr_assert_not_null(json, "%s: %s", copy, err.msg);
    free(copy);
    return json;
}

struct job *sample_try(const char *changes, struct err *err)
{
    cJSON *json = sample_json(SCALE), *members = sample_json(changes);
    for (const cJSON *member = members->child; member; member = member->next) {
        if (cJSON_IsNull(member))
            cJSON_DeleteItemFromObjectCaseSensitive(json, member->string);
        else
            json_set(json, member->string, json_copy(member));
    }
    struct job *job = job_parse(json, NULL, err);
    cJSON_Delete(members);
    cJSON_Delete(json);
    return job;
}

struct job *sample_job(const char *changes)
{
    struct err err;
    struct job *job = sample_try(changes, &err);
    cr_assert_not_null(job, "%s: %s", changes, err.msg);
    return job;
}

void sample_file(const char *folder, const char *name, const char *text)
{
    struct err err;
    char *path = xasprintf("%s/%s", folder, name);
    cr_assert(file_make_parents(path, 0700, &err) &&
              file_replace(path, text, strlen(text), 0600, &err));
    free(path);
}
