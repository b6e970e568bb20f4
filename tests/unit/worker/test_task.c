/* The code that a GPU runs too, with its threads taken in turn. */
#include <criterion/criterion.h>
#include <string.h>

#include "common/base/rng.h"
#include "common/job/fill.h"
#include "worker/run/task.h"

enum {
    ROOM = 512
};

static struct finding perform(const struct task *task, word threads)
{
    struct finding total = {0};
    for (word thread = 0; thread < threads; thread++) {
        struct finding part = {0};
        task_perform(task, thread, threads, &part);
        total.count += part.count;
        if (part.first_inverted > total.first_inverted)
            total.first_inverted = part.first_inverted;
    }
    return total;
}

Test(task, touches_its_own_bytes_at_any_alignment_with_any_threads)
{
    struct rng rng = {7};
    for (int trial = 0; trial < 2000; trial++) {
        _Alignas(16) unsigned char target[ROOM] = {0}, source[ROOM], wanted[ROOM] = {0};
        struct argument argument = {.name = "x", .type = rng_below(&rng, DTYPE_COUNT)};
        struct element_format format = fill_format(argument.type);
        size_t size = (size_t)format.bytes, count = 1 + rng_below(&rng, 40);
        size_t start = size * rng_below(&rng, 20), changed = rng_below(&rng, count);
        word threads = 1 + rng_below(&rng, 9);
        struct task task = {.kind = TASK_GENERATE,
                            .format = format,
                            .target = (word)target + start,
                            .source = (word)source + start,
                            .bytes = count * size,
                            .pattern = 0x3b3d39373a3c3e35ULL,
                            .random = fill_random(&argument)};
        for (size_t i = 0; i < count; i++)
            element_write(format.bytes, (word)wanted + start + i * size,
                          element_generate(format, task.random, i));
        perform(&task, threads);
        cr_assert_eq(memcmp(target, wanted, ROOM), 0);

        task.kind = TASK_SET;
        perform(&task, threads);
        task.kind = TASK_MATCH;
        cr_assert_eq(perform(&task, threads).count, 0);
        target[start + changed * size] ^= 1;
        struct finding found = perform(&task, threads);
        cr_assert(found.count == 1 && ~found.first_inverted == changed * size);

        memset(source, 0x55, ROOM);
        memcpy(source + start, wanted + start, task.bytes);
        task.kind = TASK_COPY;
        perform(&task, threads);
        cr_assert_eq(memcmp(target, wanted, ROOM), 0);
        task.kind = TASK_COMPARE;
        cr_assert_eq(perform(&task, threads).count, 0);
        for (size_t i = changed; i < count; i++)
            target[start + i * size] ^= 1;
        found = perform(&task, threads);
        cr_assert(found.count == count - changed && ~found.first_inverted == changed * size);
    }
}

Test(task, nan_and_infinity_pass_only_for_themselves)
{
    static const word one = 0x3c00, minus_zero = 0x8000, infinity = 0x7c00, largest = 0x7bff;
    static const word nan = 0x7fff, other_nan = 0xfe00, poison = 0xffff;
    struct element_format f16 = fill_format(DTYPE_F16);
    struct tolerance any = {1e9, 1e9};
    cr_expect(element_is_close(f16, any, minus_zero, 0, poison));
    cr_expect(element_is_close(f16, any, nan, other_nan, poison));
    cr_expect(element_is_close(f16, any, poison, poison, poison));
    cr_expect(element_is_close(f16, any, infinity, infinity, poison));
    cr_expect_not(element_is_close(f16, any, poison, nan, poison));
    cr_expect_not(element_is_close(f16, any, nan, one, poison));
    cr_expect_not(element_is_close(f16, any, one, nan, poison));
    cr_expect_not(element_is_close(f16, any, infinity, largest, poison));
    cr_expect_not(element_is_close(f16, any, largest, infinity, poison));
    cr_expect_not(element_is_close(f16, any, infinity | minus_zero, infinity, poison));
}
