#include "worker/probe.h"

#include <stdlib.h>

#include "worker/toolchain.h"

static void add_compiler(const struct toolchain *toolchain, cJSON *answer)
{
    struct string_list places = {0};
    char *version = toolchain->compiler_version(&places);
    json_set_string(json_get(answer, "toolchain"), "compiler", version);
    if (version && toolchain->compiler_outside)
        json_set(answer, "outside", toolchain->compiler_outside(&places));
    char *objection =
        version && toolchain->compiler_objection ? toolchain->compiler_objection() : NULL;
    json_set_string(answer, "objection", objection);
    free(objection);
    for (size_t i = 0; i < places.count; i++)
        cJSON_AddItemToArray(json_get(answer, "watch"), cJSON_CreateString(places.items[i]));
    string_list_clear(&places);
    free(version);
}

int role_probe(struct session *session)
{
    cJSON *answer = cJSON_CreateObject();
    cJSON *versions = json_set(answer, "toolchain", cJSON_CreateObject());
    cJSON *watch = json_set(answer, "watch", cJSON_CreateArray());
    cJSON *devices = json_set(answer, "devices", cJSON_CreateArray());
    struct err err;
    bool found = session->toolchain->list_devices(devices, versions, watch, &err);
    if (!found) {
        json_set(answer, "devices", cJSON_CreateArray());
        json_set_string(answer, "reason", err.msg);
        json_set_flag(answer, "has_driver", err.code != ERR_MISS);
    }
    if (session->toolchain->compiler_version)
        add_compiler(session->toolchain, answer);
    if (!session_send(session, "probe", answer, NULL, 0))
        return 1;
    /* While this process lives the driver stays loaded, which speeds up the job's first worker. */
    if (found && !session->language->has_host_code && json_flag(session->setup, "linger"))
        cJSON_Delete(session_receive(session, NULL));
    return 0;
}
