#include "common/expr/builtin.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

static const struct builtin *const tables[] = {number_builtins, list_builtins};

static const char *nearest_function(const char *name)
{
    const char **names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct builtin *builtin = tables[i]; builtin->name; builtin++) {
            names = xreallocarray(names, count + 1, sizeof *names);
            names[count++] = builtin->name;
        }
    }
    const char *nearest = text_nearest(name, names, count);
    free(names);
    return nearest;
}

const struct builtin *builtin_find(const char *name, struct evaluation *evaluation)
{
    static const char module[] = "math.";
    const char *bare = strncmp(name, module, strlen(module)) == 0 ? name + strlen(module) : name;
    const char *wanted = strcmp(name, "math.pow") == 0 ? name : bare; /* these two differ */
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct builtin *builtin = tables[i]; builtin->name; builtin++)
            if (strcmp(builtin->name, wanted) == 0)
                return builtin;
    const char *nearest = nearest_function(bare);
    err_set(evaluation->err, ERR_INPUT, "unknown function '%.100s'%s%s%s", name,
            nearest ? " (did you mean '" : "", nearest ? nearest : "", nearest ? "'?)" : "");
    return NULL;
}

void builtin_refuse(const struct call *call, size_t index, const char *needs)
{
    err_set(call->evaluation->err, ERR_INPUT, "%s() needs %s, found %s", call->builtin->name, needs,
            value_kind_phrase(&call->args[index]));
}

bool builtin_need_integers(const struct call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        if (!value_is_integer(&call->args[i])) {
            builtin_refuse(call, i, "an integer");
            return false;
        }
    }
    return true;
}
