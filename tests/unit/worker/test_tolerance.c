#include <criterion/criterion.h>

#include "common/job/fill.h"
#include "worker/run/task.h"

enum {
    OUTPUTS = 512,
    K = 32768,
    TILE = 32
};

static const struct tolerance defaults = {-1, -1};

/* How many of `got` fail against `expected`, once both are rounded to the type. */
static word failures(enum dtype type, const double *got, const double *expected)
{
    static struct task_chunk stored[2][OUTPUTS];
    size_t size = dtype_size(type);
    for (size_t i = 0; i < OUTPUTS; i++) {
        dtype_store(type, got[i], (char *)stored[0] + i * size);
        dtype_store(type, expected[i], (char *)stored[1] + i * size);
    }
    struct task task = {.kind = TASK_SURVEY,
                        .format = fill_format(type),
                        .target = (word)stored[1],
                        .source = (word)stored[1],
                        .bytes = OUTPUTS * size,
                        .pattern = poison_for(fill_format(type))};
    struct finding survey = {0}, found = {0};
    task_perform(&task, 0, 1, &survey);
    task.tolerance = tolerance_for(task.format, task_magnitude(&survey), defaults);
    task.kind = TASK_COMPARE;
    task.target = (word)stored[0];
    task_perform(&task, 0, 1, &found);
    return found.count;
}

static double rounded(enum dtype type, double number)
{
    word bits = 0;
    dtype_store(type, number, &bits);
    return dtype_load(type, &bits);
}

/* Dot products of length K, added tile by tile in `splits` parts whose sums are kept in the type.
 */
static void reduce(enum dtype type, size_t splits, size_t first_tile, double *out)
{
    size_t tiles = K / TILE;
    for (size_t i = 0; i < OUTPUTS; i++) {
        double part = 0;
        out[i] = 0;
        for (size_t tile = first_tile; tile < tiles; tile++) {
            part += sqrt(TILE) * element_normal(i << 32, tile);
            if ((tile + 1) % (tiles / splits) == 0) {
                out[i] = rounded(type, out[i] + rounded(type, part));
                part = 0;
            }
        }
    }
}

Test(tolerance, split_k_passes_and_a_dropped_tile_does_not)
{
    static const struct {
        enum dtype type;
        size_t splits;
    } cases[] = {{DTYPE_F16, 128}, {DTYPE_BF16, 16}, {DTYPE_F32, 1024}, {DTYPE_F64, 1024}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        enum dtype type = cases[i].type;
        double expected[OUTPUTS], split[OUTPUTS], dropped[OUTPUTS];
        reduce(type, 1, 0, expected);
        reduce(type, cases[i].splits, 0, split);
        reduce(type, 1, 1, dropped);
        cr_expect_eq(failures(type, split, expected), 0, "%s", dtype_name(type));
        cr_expect_gt(failures(type, dropped, expected), OUTPUTS / 20, "%s", dtype_name(type));
    }
}

Test(tolerance, small_outputs_are_held_to_their_own_size)
{
    double expected[OUTPUTS], zeros[OUTPUTS] = {0};
    for (size_t i = 0; i < OUTPUTS; i++)
        expected[i] = 1e-12 * (double)(1 + i % 3);
    cr_expect_eq(failures(DTYPE_F32, zeros, expected), OUTPUTS);
}

Test(tolerance, masks_and_outliers_excuse_nothing)
{
    double expected[OUTPUTS], got[OUTPUTS];
    for (size_t i = 0; i < OUTPUTS; i++)
        got[i] = expected[i] = i % 2 ? -1e30 : i % 64 ? 1 : 1e9;
    got[2] = 1.05;
    cr_expect_eq(failures(DTYPE_F32, got, expected), 1);
}

Test(tolerance, one_large_element_does_not_excuse_the_zeros_around_it)
{
    double expected[OUTPUTS] = {1e6}, got[OUTPUTS] = {1e6, 1e-3, 1};
    cr_expect_eq(failures(DTYPE_F32, got, expected), 1);
    for (size_t i = 0; i < OUTPUTS; i += 2)
        got[i] = expected[i] = -1e30;
    cr_expect_eq(failures(DTYPE_F32, got, expected), 1);
}

Test(tolerance, rounding_noise_passes_at_every_magnitude)
{
    static const struct {
        enum dtype type;
        double scale, noise;
    } cases[] = {{DTYPE_F32, 1e-30, 1e-5}, {DTYPE_F32, 1e20, 1e-5},    {DTYPE_F32, 1e23, 1e-5},
                 {DTYPE_F32, 1e35, 1e-5},  {DTYPE_F64, 1e-250, 1e-11}, {DTYPE_F64, 1e250, 1e-11}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        double expected[OUTPUTS], noisy[OUTPUTS], wrong[OUTPUTS], scale = cases[i].scale;
        for (size_t j = 0; j < OUTPUTS; j++) {
            expected[j] = scale * element_normal(1, j);
            noisy[j] = expected[j] + scale * cases[i].noise;
            wrong[j] = expected[j] + scale * cases[i].noise * 1000;
        }
        cr_expect_eq(failures(cases[i].type, noisy, expected), 0, "%g", scale);
        cr_expect_eq(failures(cases[i].type, wrong, expected), OUTPUTS, "%g", scale);
    }
}

Test(tolerance, a_step_of_rounding_passes_in_every_narrow_type)
{
    for (enum dtype type = DTYPE_F8E4M3; type <= DTYPE_BF16; type++) {
        struct element_format format = fill_format(type);
        struct tolerance tolerance = tolerance_for(format, 1e-300, defaults);
        size_t refused = 0;
        for (word bits = 0; bits < element_largest_finite(format); bits++)
            refused += !element_is_close(format, tolerance, bits + 1, bits, ~0ULL);
        cr_expect_eq(refused, 0, "%s", dtype_name(type));
    }
}

Test(tolerance, a_given_member_replaces_only_its_own_default)
{
    struct tolerance tolerance =
        tolerance_for(fill_format(DTYPE_F16), 100, (struct tolerance){0.5, -1});
    cr_expect(tolerance.rtol == 0.5 && tolerance.atol == 1);
    tolerance = tolerance_for(fill_format(DTYPE_F16), 100, (struct tolerance){-1, 0});
    cr_expect(tolerance.rtol == 1e-2 && tolerance.atol == 0);
}

Test(tolerance, the_default_atol_does_not_undo_a_tight_rtol)
{
    struct tolerance tolerance =
        tolerance_for(fill_format(DTYPE_F32), 2, (struct tolerance){1e-6, -1});
    cr_expect(tolerance.rtol == 1e-6 && tolerance.atol == 2e-6);
}
