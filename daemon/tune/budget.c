#include "daemon/tune/budget.h"

#include <math.h>

struct budget budget_of(const struct job *job)
{
    return (struct budget){job->budget_candidates,
                           job->budget_seconds ? job->budget_seconds : INFINITY,
                           job->budget_patience};
}

bool budget_covers(struct budget has, struct budget wants)
{
    return has.candidates >= wants.candidates && has.seconds >= wants.seconds &&
           has.patience >= wants.patience;
}

struct budget budget_max(struct budget a, struct budget b)
{
    return (struct budget){a.candidates > b.candidates ? a.candidates : b.candidates,
                           fmax(a.seconds, b.seconds),
                           a.patience > b.patience ? a.patience : b.patience};
}

struct budget budget_min(struct budget a, struct budget b)
{
    return (struct budget){a.candidates < b.candidates ? a.candidates : b.candidates,
                           fmin(a.seconds, b.seconds),
                           a.patience < b.patience ? a.patience : b.patience};
}
