#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "client/summary.h"
#include "common/base/mem.h"

#define SEVEN "`C`:0,`D`:0,`E`:0,`F`:0,`G`:0,`H`:0,`I`:0"
#define WIDE(a, b) "`config`:{`A`:" #a ",`B`:" #b "," SEVEN "}"

/* In `members`, a backtick stands for a double quote. */
static void expect_summary(const char *members, const char *expected)
{
    struct err err;
    struct buf out = {0};
    char *text = xasprintf("{`name`:`k`,%s}", members);
    for (char *c = text; (c = strchr(c, '`'));)
        *c = '"';
    cJSON *answer = json_parse(text, strlen(text), &err);
    cr_assert_not_null(answer, "%s", err.msg);
    summary_write(&out, answer);
    cr_expect_str_eq(out.data, expected, "%s", out.data);
    buf_clear(&out);
    cJSON_Delete(answer);
    free(text);
}

Test(summary, wide_configs_are_shown_by_their_differences)
{
    expect_summary(
        "`best`:{" WIDE(1, 0) "},`default`:{" WIDE(
            0, 0) ",`time_ms`:4},`speedup`:2,"
                  "`ties`:[{" WIDE(1, 5) ",`time_ms`:2}],`reference`:{`kind`:`config`," WIDE(0,
                                                                                             0) "}",
        "k\n"
        "  winner     the default with A=1 (--json has all 9 values)\n"
        "  speed-up   2.00x over the default (4.00 ms)\n"
        "  ties with  the winner with B=5 (2.00 ms)\n"
        "  reference  the default\n");
}

Test(summary, without_a_default_the_winner_is_whole)
{
    expect_summary("`best`:{" WIDE(1, 0) "},`reference`:{`kind`:`first`," WIDE(2, 0) "}",
                   "k\n"
                   "  winner     A=1,B=0,C=0,D=0,E=0,F=0,G=0,H=0,I=0\n"
                   "  reference  the winner with A=2 (the first config that ran)\n");
}

Test(summary, eight_parameters_are_shown_whole)
{
    expect_summary(
        "`best`:{`config`:{`A`:1," SEVEN "}},"
        "`default`:{`config`:{`A`:0," SEVEN "},`outcome`:`crash`}",
        "k\n"
        "  winner     A=1,C=0,D=0,E=0,F=0,G=0,H=0,I=0\n"
        "  speed-up   unknown: the default (A=0,C=0,D=0,E=0,F=0,G=0,H=0,I=0) ended as crash\n");
}

#define TIMED(speedup)                                                                             \
    "`best`:{`config`:{`A`:1}},`reference`:{`kind`:`kernel`},"                                     \
    "`reference_timing`:{`launcher`:`blas`,`time_ms`:2,`speedup`:" #speedup "}"

Test(summary, a_timed_reference_is_compared_with_the_winner)
{
    expect_summary(TIMED(0.97),
                   "k\n  winner     A=1\n"
                   "  reference  blas: 2.00 ms; the winner reaches 97% of its speed\n");
    expect_summary(TIMED(1.5), "k\n  winner     A=1\n"
                               "  reference  blas: 2.00 ms; the winner is 1.50x as fast\n");
}
