/*
 * When an output agrees with the reference's. docs/checking.md gives the reasons.
 *
 * This file is both C and CUDA C++, and every repro has a copy of it. The Python worker is sent its
 * numbers, and tests/fixtures/comparisons.txt holds that worker's tolerance.py to its formulas.
 */
#ifndef ISOTUNE_COMPARISON_H
#define ISOTUNE_COMPARISON_H

#ifndef __CUDACC__
#include "common/job/element.h"
#endif

/* All ones is a NaN in every float type, but as an integer it is a likely answer. */
#define FLOAT_POISON (~0ULL)
#define INTEGER_POISON 0xa5a5a5a5a5a5a5a5ULL
/* An ordinary number in every type. What changes when it replaces the poison has read that. */
#define OTHER_POISON 0x3c3c3c3c3c3c3c3cULL

/* A maximum or a minimum drops a NaN and an ordinary number, but not both of the extremes. */
enum poison {
    POISON_USUAL,
    POISON_ORDINARY,
    POISON_HIGH,
    POISON_LOW,
    POISON_COUNT
};

/* Values of at least this size may be masks, which say nothing of the size of the others. */
#define MASK_SIZE 1e20
/* They are not masks if they are most of an output whose other values are above this. */
#define NEAR_MASK_SIZE 1e15
/* A magnitude is at most this many geometric means, so that outliers do not excuse the rest. */
#define OUTLIER_FACTOR 8
/* Fewer values than this, among more zeros, are averaged over the zeros too. */
#define FEW_VALUES 16

/* A number passes if |got - expected| <= atol + rtol * |expected|. */
struct tolerance {
    double rtol, atol;
};

/* An integer's bits, changed so that they have its order and its distances. */
PORTABLE word integer_rank(struct element_format format, word bits)
{
    return format.kind == ELEMENT_SIGNED ? bits ^ 1ULL << (8 * format.bytes - 1) : bits;
}

/* The least atol at which an element passes with that rtol, or -1 if there is none. */
PORTABLE double element_needed_atol(struct element_format format, double rtol, word got_bits,
                                    word expected_bits, word poison)
{
    if (got_bits == expected_bits)
        return 0;
    if (format.kind == ELEMENT_BOOL)
        return -1;
    if (format.kind != ELEMENT_FLOAT) {
        word got = integer_rank(format, got_bits), expected = integer_rank(format, expected_bits);
        return (double)(got > expected ? got - expected : expected - got);
    }
    double got = element_decode_float(format, got_bits);
    double expected = element_decode_float(format, expected_bits);
    /* The poison is a NaN too, but only a NaN that was written stands for the reference's. */
    if (isnan(expected))
        return isnan(got) && got_bits != poison ? 0 : -1;
    if (isinf(expected) || isinf(got) || isnan(got))
        return -1;
    return fmax(fabs(got - expected) - rtol * fabs(expected), 0.0);
}

PORTABLE bool element_is_close(struct element_format format, struct tolerance tolerance,
                               word got_bits, word expected_bits, word poison)
{
    double atol = element_needed_atol(format, tolerance.rtol, got_bits, expected_bits, poison);
    return atol >= 0 && atol <= tolerance.atol;
}

/* Whether an element that is not close is one that `mismatch` may let pass. */
PORTABLE bool element_is_excusable(struct element_format format, word got_bits, word expected_bits,
                                   word poison)
{
    if (format.kind == ELEMENT_FLOAT)
        return !isnan(element_decode_float(format, got_bits)) &&
               !isnan(element_decode_float(format, expected_bits));
    /* A single byte equals the poison by chance too often to be called unwritten. */
    return format.bytes == 1 || (got_bits != poison && expected_bits != poison);
}

/* The base 2 logarithm of a number's size to within 0.09, read off its bits. */
PORTABLE double rough_log2(double number)
{
    return (double)(int)(element_bits_of(fabs(number)) >> 44) / 256 - 1023;
}

/* What an output without a fill holds before a launch, as a pattern of eight bytes. */
PORTABLE word poison_for(struct element_format format)
{
    return format.kind == ELEMENT_FLOAT ? FLOAT_POISON : INTEGER_POISON;
}

PORTABLE word poison_pattern(struct element_format format, enum poison poison)
{
    if (poison == POISON_USUAL)
        return poison_for(format);
    if (poison == POISON_ORDINARY)
        return OTHER_POISON;
    if (poison == POISON_HIGH)
        return 0x7a7a7a7a7a7a7a7aULL;
    return format.kind == ELEMENT_FLOAT ? 0xfafafafafafafafaULL : 0;
}

#ifndef __CUDACC__
/* Counts and sums over the finite elements of one output of the reference. */
struct survey {
    double zeros;
    double count, squares, exponents; /* of the others below MASK_SIZE; exponents by rough_log2 */
    double huge, huge_exponents;      /* of the rest */
};

/* The typical size of the surveyed values, or 0. */
PORTABLE double survey_magnitude(struct survey survey)
{
    double count = survey.count;
    double geometric_mean = count > 0 ? exp2(survey.exponents / count) : 0;
    bool all_are_huge = count > 0 ? geometric_mean > NEAR_MASK_SIZE : survey.zeros == 0;
    if (survey.huge > count && all_are_huge)
        return exp2(fmin(survey.huge_exponents / survey.huge, 1023));
    if (survey.squares == 0) /* the squares of very small doubles underflow */
        return geometric_mean;
    double magnitude = fmin(sqrt(survey.squares / count), OUTLIER_FACTOR * geometric_mean);
    bool few_among_zeros = count < FEW_VALUES && survey.zeros > count;
    return few_among_zeros ? magnitude * count / (count + survey.zeros) : magnitude;
}

struct default_tolerance {
    double rtol;
    double atol_share; /* of the magnitude */
};

/* For a float type. */
PORTABLE struct default_tolerance default_tolerance(struct element_format format)
{
    static const struct default_tolerance by_mantissa_bits[] = {
        [2] = {0.26, 0.03},    /* f8e5m2 */
        [3] = {0.13, 0.03},    /* f8e4m3 */
        [7] = {3e-2, 3e-2},    /* bf16 */
        [10] = {1e-2, 1e-2},   /* f16 */
        [23] = {2e-4, 2e-4},   /* f32 */
        [52] = {1e-10, 1e-10}, /* f64 */
    };
    return by_mantissa_bits[format.mantissa_bits];
}

/* The floor of a default atol. Subnormal neighbours are further apart than any rtol allows. */
PORTABLE double least_atol(struct element_format format)
{
    return element_decode_float(format, 1);
}

/* Members of `given` that are negative take the default for the type and magnitude. */
PORTABLE struct tolerance tolerance_for(struct element_format format, double magnitude,
                                        struct tolerance given)
{
    if (format.kind != ELEMENT_FLOAT)
        return (struct tolerance){0, fmax(given.atol, 0)};
    struct default_tolerance usual = default_tolerance(format);
    /* The default atol must not undo a tight rtol. */
    double share = given.rtol < 0 ? usual.atol_share : fmin(given.rtol, usual.atol_share);
    double atol = magnitude > 0 ? fmax(share * magnitude, least_atol(format)) : 0;
    return (struct tolerance){given.rtol < 0 ? usual.rtol : given.rtol,
                              given.atol < 0 ? atol : given.atol};
}

/* How many of an output's elements may be outside the tolerance. A negative share is none. */
PORTABLE word mismatches_allowed(double share, word elements)
{
    /* So that 0.29 of 100 is 29, though the product rounds to less. */
    return (word)(fmax(share, 0) * (double)elements * (1 + 1e-12));
}
#endif

#endif
