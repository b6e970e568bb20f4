/* The methods of docs/protocol.md. Each answers its call, at once or later. */
#ifndef ISOTUNE_DAEMON_API_METHODS_H
#define ISOTUNE_DAEMON_API_METHODS_H

#include "daemon/api/call.h"

struct method {
    const char *name;
    void (*run)(struct call *call);
};

const struct method *method_find(const char *name, struct err *err);
/* Checks the types of the parameters that the protocol knows. Others are ignored. */
bool method_check_params(const cJSON *params, struct err *err);

/* tune_methods.c */
void method_tune(struct call *call);
void method_verify(struct call *call);
void method_preload(struct call *call);
void method_watch(struct call *call);
void method_cancel(struct call *call);
/* Takes up the detached jobs that the last daemon left. */
void methods_resume(struct server *server);

/* result_methods.c */
void method_best(struct call *call);
void method_results(struct call *call);
void method_list(struct call *call);

/* care_methods.c */
void method_ping(struct call *call);
void method_status(struct call *call);
void method_stop(struct call *call);
void method_gc(struct call *call);
void method_upload(struct call *call);
void method_export(struct call *call);
void method_import(struct call *call);

#endif
