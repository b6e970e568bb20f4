/*
 * Criterion's assertions as clang-tidy sees them. The real macro has five ways to report a result,
 * and the static analyser would spend its budget on their combinations and not on the test.
 */
#pragma once
#pragma clang system_header

#include <criterion/criterion.h>

void criterion_model_report(const char *message, ...);

#undef cr_assert_impl
#define cr_assert_impl(Fail, Condition, ...)                                                       \
    do {                                                                                           \
        if (!(Condition)) {                                                                        \
            CRITERION_MODEL_REPORT(__VA_ARGS__);                                                   \
            Fail();                                                                                \
        }                                                                                          \
    } while (0)
#define CRITERION_MODEL_REPORT(Dummy, ...)                                                         \
    criterion_model_report(CR_TRANSLATE_DEF_MSG_(__VA_ARGS__),                                     \
                           "x" CR_VA_TAIL(CR_VA_TAIL(__VA_ARGS__)))
