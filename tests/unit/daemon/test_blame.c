#include <criterion/criterion.h>
#include <signal.h>

#include "common/base/mem.h"
#include "daemon/exec/blame.h"

static const struct process_end CRASHED = {.signal = SIGSEGV}, EXITED = {.status = 0};
static const struct process_end LATE = {.signal = SIGKILL, .killed = true, .deadline_hit = true};
static const struct process_end REJECTED = {
    .signal = SIGKILL, .killed = true, .error = {.code = ERR_INPUT}};

static void expect(const struct process_end *end, enum run_phase phase, enum blame blame,
                   enum outcome outcome)
{
    struct death death = blame_death(end, true, phase);
    cr_expect_eq(death.blame, blame, "signal %d, phase %d", end->signal, phase);
    cr_expect_eq(death.outcome, outcome, "signal %d, phase %d", end->signal, phase);
}

Test(blame, a_config_that_never_began_is_never_blamed)
{
    const struct process_end *ends[] = {&CRASHED, &EXITED, &LATE, &REJECTED};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        cr_expect_eq(blame_death(ends[i], false, RUN_WORK).blame, BLAME_MACHINE);
}

Test(blame, a_worker_that_the_daemon_could_not_serve_is_not_blamed)
{
    struct process_end end = {.signal = SIGKILL, .killed = true, .error = {.code = ERR_MACHINE}};
    cr_expect_eq(blame_death(&end, true, RUN_LAUNCH).blame, BLAME_MACHINE);
}

Test(blame, a_missed_deadline_is_filed_by_its_phase)
{
    expect(&LATE, RUN_LAUNCH, BLAME_CONFIG, OUTCOME_TIMEOUT);
    expect(&LATE, RUN_COMPILE, BLAME_CONFIG, OUTCOME_COMPILE_TIMEOUT);
    expect(&LATE, RUN_WORK, BLAME_UNCLEAR, OUTCOME_TIMEOUT);
}

Test(blame, faults_exits_and_garbage_are_crashes)
{
    for (enum run_phase phase = RUN_WORK; phase <= RUN_LAUNCH; phase++) {
        expect(&CRASHED, phase, BLAME_CONFIG, OUTCOME_CRASH);
        expect(&EXITED, phase, BLAME_CONFIG, OUTCOME_CRASH);
        expect(&REJECTED, phase, BLAME_CONFIG, OUTCOME_CRASH);
    }
}

Test(blame, a_signal_that_anyone_might_send_must_come_again)
{
    static const int SIGNALS[] = {SIGKILL, SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        expect(&(struct process_end){.signal = SIGNALS[i]}, RUN_LAUNCH, BLAME_UNCLEAR,
               OUTCOME_CRASH);
}
