#include "client/report/picks.h"

#include <stdlib.h>
#include <string.h>

#include "client/sweep.h"
#include "common/base/mem.h"
#include "common/job/workload.h"

cJSON *picks_read(const struct options *options, struct err *err)
{
    struct sweep sweep;
    cJSON *picks = cJSON_CreateObject();
    bool ok = sweep_init(&sweep, options, err);
    for (size_t axis = 0; ok && axis < sweep.axis_count; axis++) {
        for (size_t i = 0; ok && i < sweep.axes[axis].count; i++) {
            const char *set = sweep.axes[axis].items[i];
            cJSON *read = cJSON_CreateObject();
            ok =
                request_add_sets(&(struct options){.sets = &set, .set_count = 1}, read, "set", err);
            const cJSON *value = json_get(read, "set")->child;
            if (ok && i == 0)
                json_set(picks, value->string, cJSON_CreateArray());
            if (ok)
                cJSON_AddItemToArray(json_get(picks, value->string), json_copy(value));
            cJSON_Delete(read);
        }
    }
    sweep_clear(&sweep);
    if (ok)
        return picks;
    cJSON_Delete(picks);
    return NULL;
}

bool picks_allow(const cJSON *picks, const cJSON *problem)
{
    const cJSON *values;
    cJSON_ArrayForEach (values, picks) {
        const cJSON *own = json_get(problem, values->string), *value = own ? values->child : NULL;
        while (value && !json_equal(value, own))
            value = value->next;
        if (!value)
            return false;
    }
    return true;
}

/* The job with no --set and no snapshot, or NULL. The load that follows reports what is wrong. */
static struct loaded_job *peek(const struct options *options)
{
    struct options bare = *options;
    struct err ignored;
    bare.set_count = 0;
    return request_load(&bare, 0, &ignored);
}

static struct loaded_job *load_with(const struct options *options, const struct workload *workload,
                                    cJSON *picks, struct err *err)
{
    struct options fixed = *options;
    struct string_list names = {0};
    fixed.sets = xcalloc(options->set_count + 1, sizeof *fixed.sets);
    fixed.set_count = 0;
    for (size_t i = 0; i < options->set_count; i++) {
        char *name = xstrndup(options->sets[i], strcspn(options->sets[i], "="));
        if (!workload || !string_list_has(&workload->varied, name)) {
            fixed.sets[fixed.set_count++] = options->sets[i];
            string_list_add(&names, name);
        }
        free(name);
    }
    struct loaded_job *loaded = request_load(&fixed, REQUEST_SNAPSHOT | REQUEST_WARN, err);
    for (size_t i = 0; loaded && i < names.count; i++)
        cJSON_AddItemToArray(json_get(picks, names.items[i]),
                             json_copy(json_get(loaded->job->problem, names.items[i])));
    string_list_clear(&names);
    free(fixed.sets);
    return loaded;
}

struct loaded_job *picks_load(const struct options *options, cJSON *picks, struct err *err)
{
    struct sweep sweep;
    struct loaded_job *bare = peek(options), *loaded = NULL;
    if (sweep_init(&sweep, options, err)) {
        struct options first = sweep_point(&sweep, options, 0);
        loaded = load_with(&first, bare ? bare->job->workload : NULL, picks, err);
    }
    sweep_clear(&sweep);
    loaded_job_free(bare);
    if (!loaded || request_check_output(options, OPTION_OUTPUT, loaded, err))
        return loaded;
    loaded_job_free(loaded);
    return NULL;
}

bool picks_names_workload(const struct options *options)
{
    struct loaded_job *bare = request_names_file(options) ? peek(options) : NULL;
    bool has_workload = bare && bare->job->workload;
    loaded_job_free(bare);
    return has_workload;
}
