#include <criterion/criterion.h>
#include <math.h>

#include "daemon/tune/budget.h"

Test(budget, more_patience_is_a_larger_budget)
{
    struct budget hasty = {200, INFINITY, 5}, patient = {200, INFINITY, 6};
    cr_expect(budget_covers(patient, hasty) && !budget_covers(hasty, patient));
    cr_expect_eq(budget_max(hasty, patient).patience, 6);
    cr_expect_eq(budget_min(patient, hasty).patience, 5);
}
