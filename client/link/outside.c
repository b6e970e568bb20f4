#include "client/link/outside.h"

#include "client/link/connection.h"
#include "client/link/dial.h"
#include "client/print.h"

/* Adds to `jobs` how many were new. */
static bool copy_pages(struct connection *from, struct connection *to, int64_t *jobs,
                       struct err *err)
{
    cJSON *params = cJSON_CreateObject();
    bool ok = true;
    for (bool more = true; ok && more;) {
        cJSON *page = NULL, *counts = NULL;
        ok = connection_ask(from, "export", params, &page, err) == REPLY_RESULT;
        const char *next = json_string(page, "next", NULL);
        more = next != NULL;
        if (more) {
            json_set_string(params, "after", next);
            ok = connection_open(to, err) == REPLY_RESULT &&
                 connection_ask(to, "import", page, &counts, err) == REPLY_RESULT;
        }
        *jobs += json_integer(counts, "jobs", 0);
        cJSON_Delete(counts);
        cJSON_Delete(page);
    }
    cJSON_Delete(params);
    return ok;
}

static void copy_from(const char *path, const char *own)
{
    struct options source = {.value[OPTION_SOCKET] = path}, target = {.value[OPTION_SOCKET] = own};
    struct connection from, to;
    struct err err;
    int64_t jobs = 0;
    connection_init(&from, &source);
    connection_init(&to, &target);
    if (connection_open(&from, &err) == REPLY_RESULT && !copy_pages(&from, &to, &jobs, &err))
        print_note("warning: cannot copy the results of the daemon at %s: %s", path, err.msg);
    else if (jobs)
        print_note("the daemon at %s is outside this allocation, so this one has its own, with a "
                   "copy of %s; --socket names the other",
                   path, format_count((double)jobs, "job").text);
    connection_clear(&from);
    connection_clear(&to);
}

void outside_copy_results(const char *own, bool own_only)
{
    struct string_list paths = {0};
    dial_list_outside(&paths, own, own_only);
    for (size_t i = 0; i < paths.count; i++)
        copy_from(paths.items[i], own);
    string_list_clear(&paths);
}
