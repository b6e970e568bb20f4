/* The process of a Python job that imports once and forks its workers. */
#ifndef ISOTUNE_DAEMON_TUNE_INTERPRETER_H
#define ISOTUNE_DAEMON_TUNE_INTERPRETER_H

struct tuning;

/* Starts it, or starts it again, if the job needs one. */
void interpreter_advance(struct tuning *tuning);

#endif
