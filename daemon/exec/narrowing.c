#include "daemon/exec/narrowing.h"

#include <math.h>

enum {
    FEWEST_SMS = 2,
    LEAST_NARROWING = 8 /* it gets at most one in so many SMs */
};
/* A launch this long is hidden behind the making of the next context. */
static const double AIM_MS = 25;
static const double SLOW_FAULT_S = 0.2, CONTEXT_S = 0.1;

int narrowing_sms(const struct narrowing *narrowing, const struct device *device, double best_ms)
{
    int most = (int)device->sm_count / LEAST_NARROWING;
    double on_one_ms = isfinite(best_ms) ? best_ms * (double)device->sm_count : 0;
    double sms = fmin(fmax(ceil(on_one_ms / AIM_MS), FEWEST_SMS), most);
    bool is_affordable = most >= FEWEST_SMS && 1000 * narrowing->credit_s > on_one_ms / sms;
    return device->gpu && is_affordable ? (int)sms : 0;
}

static bool is_access_fault(const struct attempt *attempt)
{
    enum outcome outcome = attempt->result.outcome;
    return attempt->blame == BLAME_CONFIG &&
           (outcome == OUTCOME_MISALIGNED_ADDRESS || outcome == OUTCOME_ILLEGAL_ADDRESS);
}

bool narrowing_may_be_to_blame(const struct attempt *attempt)
{
    return attempt->ended_narrow && !is_access_fault(attempt);
}

void narrowing_note(struct narrowing *narrowing, const struct attempt *attempt)
{
    double slot_s = attempt->result.run.slot_end_s - attempt->result.run.slot_start_s;
    bool is_slow_fault = !attempt->narrow_s && is_access_fault(attempt) && slot_s > SLOW_FAULT_S;
    if (is_slow_fault)
        narrowing->fault_s = slot_s;
    if (narrowing_may_be_to_blame(attempt))
        narrowing->credit_s -= CONTEXT_S;
    else if (is_slow_fault || attempt->ended_narrow)
        narrowing->credit_s += narrowing->fault_s;
    narrowing->credit_s -= attempt->narrow_s;
}
