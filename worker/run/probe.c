/* The `probe` and `hold` roles. */
#include <stdlib.h>

#include "worker/cuda/cuda_backend.h"
#include "worker/host/host_backend.h"
#include "worker/run/roles.h"
#include "worker/session.h"
#include "worker/toolchain.h"

static const char without_cuda[] = "isotune was built without the CUDA toolkit";

static bool list_devices(const struct language *language, cJSON *answer, struct err *err)
{
    if (language != LANGUAGE_CUDA) {
        struct device host;
        host_describe(&host);
        cJSON_AddItemToArray(json_get(answer, "devices"), device_to_json(&host));
        return true;
    }
#if ISOTUNE_HAVE_CUDA
    return cuda_probe(json_get(answer, "devices"), json_get(answer, "toolchain"),
                      json_get(answer, "watch"), err);
#endif
    return err_set(err, ERR_MACHINE, "%s", without_cuda);
}

int role_probe(struct session *session)
{
    cJSON *answer = cJSON_CreateObject();
    cJSON *toolchain = json_set(answer, "toolchain", cJSON_CreateObject());
    cJSON *watch = json_set(answer, "watch", cJSON_CreateArray());
    json_set(answer, "devices", cJSON_CreateArray());
    struct err err = {0};
    if (!list_devices(session->language, answer, &err)) {
        json_set(answer, "devices", cJSON_CreateArray());
        json_set_string(answer, "reason", err.msg);
    }
    if (session->language == LANGUAGE_CUDA || session->language == LANGUAGE_C) {
        char *compiler = toolchain_version(session->language, watch);
        json_set_string(toolchain, "compiler", compiler);
        free(compiler);
    }
    bool lingers =
        json_flag(session->setup, "linger") && session->language == LANGUAGE_CUDA && !err.code;
    if (!session_send(session, "probe", answer, NULL, 0))
        return 1;
    if (lingers)
        cJSON_Delete(session_receive(session, NULL));
    return 0;
}

static bool attach_driver(struct err *err)
{
#if ISOTUNE_HAVE_CUDA
    return cuda_attach(err);
#endif
    return err_set(err, ERR_MACHINE, "%s", without_cuda);
}

int role_hold(struct session *session)
{
    struct err err = {0};
    if (!attach_driver(&err))
        return session_send_error(session, &err);
    session_send_ready(session);
    for (cJSON *message; (message = session_receive(session, NULL));)
        cJSON_Delete(message);
    return 0;
}
