/* The methods of docs/protocol.md. Each answers its call, at once or later. */
#ifndef ISOTUNE_DAEMON_API_METHODS_H
#define ISOTUNE_DAEMON_API_METHODS_H

#include "daemon/api/call.h"

/* Reads one line and starts its method. */
void methods_receive(struct connection *connection, const char *line, size_t len);

/* tune_methods.c */
void method_tune(struct call *call);
void method_verify(struct call *call);
void method_preload(struct call *call);
/* Gives the call that job's progress and then its answer, without keeping the job going. */
void methods_follow(struct call *call, struct tuning *tuning);
/* Takes up the detached jobs that the last daemon left. */
void methods_resume(struct server *server);

/* running_methods.c */
void method_watch(struct call *call);
void method_cancel(struct call *call);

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

/* operator_methods.c */
void method_pause(struct call *call);
void method_resume(struct call *call);
void method_reload(struct call *call);

#endif
