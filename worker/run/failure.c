#include "worker/run/failure.h"

#include <stdarg.h>
#include <stdio.h>

bool failure_set(struct failure *failure, enum outcome outcome, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(failure->err.msg, sizeof failure->err.msg, format, values);
    va_end(values);
    failure->outcome = outcome;
    return false;
}

bool failure_blame_machine(struct failure *failure)
{
    failure->outcome = OUTCOME_OK;
    failure->err.code = ERR_MACHINE;
    return false;
}
