/*
 * The C text that follows a C job's source. For launch K it defines
 * `void isotune_call_K(void **args)`, where args[j] points at the value of passed argument j, and
 * it makes the compiler say how the job's arguments differ from the function's prototype.
 */
#ifndef ISOTUNE_CALLER_H
#define ISOTUNE_CALLER_H

#include "common/job/plan.h"

#define CALLER_NAME_FORMAT "isotune_call_%zu"
#define CALLER_CHECKER_NAME "isotune_checker"
/* For an argument with a `symbol`, by its index. The user's variable itself may be static. */
#define CALLER_SYMBOL_FORMAT "isotune_symbol_%zu"
struct caller_symbol {
    void *address;
    size_t bytes;
};

/* Set `plan` and `source`, and zero the rest. */
struct caller {
    const struct plan *plan;
    const char *source;                                      /* its text */
    char *struct_types[JOB_MAX_LAUNCHES][JOB_MAX_ARGUMENTS]; /* as the prototype spells them */
};

void caller_write(const struct caller *caller, struct buf *out);
/*
 * A struct cannot be passed without naming its type, which the compiler's complaint gives. True if
 * `log` named one that was not known: write and compile again.
 */
bool caller_learn_types(struct caller *caller, const char *log);
/* False with ERR_INPUT if `log` shows a missing function or arguments that do not match it. */
bool caller_check(const struct caller *caller, const char *log, struct err *err);
void caller_clear(struct caller *caller);

#endif
