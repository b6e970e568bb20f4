/* Hands a Python job's worker over to the job's own interpreter. */
#ifndef ISOTUNE_PYTHON_H
#define ISOTUNE_PYTHON_H

#include "worker/session.h"

/*
 * Executes `INTERPRETER _boot.py ROLE FD`, where FD reads as the setup message with the evaluated
 * members that Python needs. The channel stays open. Returns only on failure, with the exit status.
 */
int python_exec(struct session *session);

#endif
