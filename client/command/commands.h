/* The commands in client/main.c's table. Each reports its own errors and returns the exit status.
 */
#ifndef ISOTUNE_COMMANDS_H
#define ISOTUNE_COMMANDS_H

#include "client/options.h"

int command_tune(const struct options *options);
int command_best(const struct options *options);
int command_watch(const struct options *options);
int command_report(const struct options *options);
int command_results(const struct options *options);
int command_compare(const struct options *options);
int command_check(const struct options *options);
int command_space(const struct options *options);
int command_verify(const struct options *options);
int command_status(const struct options *options);
int command_list(const struct options *options);
int command_cancel(const struct options *options);
int command_pause(const struct options *options);
int command_resume(const struct options *options);
int command_reload(const struct options *options);
int command_stop(const struct options *options);
int command_doctor(const struct options *options);
int command_gc(const struct options *options);
int command_export(const struct options *options);
int command_import(const struct options *options);
int command_stdio(const struct options *options);

#endif
