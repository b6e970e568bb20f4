/*
 * Buffer elements as bits, and the random numbers that fill them. This file is both C and CUDA C++,
 * and every step is exactly rounded, so that a GPU and the host make the same data.
 */
#ifndef ISOTUNE_ELEMENT_H
#define ISOTUNE_ELEMENT_H

#ifdef __CUDACC__
#define PORTABLE static __device__ __forceinline__
#else
#include <math.h>
#include <stdbool.h>
#define PORTABLE static inline
#endif

typedef unsigned long long word;

enum element_kind {
    ELEMENT_UNSIGNED,
    ELEMENT_SIGNED,
    ELEMENT_BOOL,
    ELEMENT_FLOAT
};

struct element_format {
    int kind, bytes;
    int exponent_bits, mantissa_bits; /* floats only */
};

struct element_random {
    word seed;
    double low, high;
    int uniform; /* otherwise standard normal */
};

union element_double {
    double number;
    word bits;
};

union element_float {
    float number;
    unsigned bits;
};

PORTABLE word element_read(int bytes, word address)
{
    if (bytes == 4)
        return *(const unsigned *)address;
    if (bytes == 2)
        return *(const unsigned short *)address;
    if (bytes == 8)
        return *(const word *)address;
    return *(const unsigned char *)address;
}

PORTABLE void element_write(int bytes, word address, word bits)
{
    if (bytes == 4)
        *(unsigned *)address = (unsigned)bits;
    else if (bytes == 2)
        *(unsigned short *)address = (unsigned short)bits;
    else if (bytes == 8)
        *(word *)address = bits;
    else
        *(unsigned char *)address = (unsigned char)bits;
}

PORTABLE double element_double_of(word bits)
{
    union element_double both;
    both.bits = bits;
    return both.number;
}

PORTABLE word element_bits_of(double number)
{
    union element_double both;
    both.number = number;
    return both.bits;
}

PORTABLE double element_power_of_two(int exponent)
{
    return element_double_of((word)(exponent + 1023) << 52);
}

/* E4M3 has no infinity: its top exponent holds numbers, and one NaN. */
PORTABLE word element_largest_finite(struct element_format format)
{
    word top = ((1ULL << format.exponent_bits) - 1) << format.mantissa_bits;
    return format.exponent_bits == 4 ? top + 6 : top - 1;
}

PORTABLE double element_decode_float(struct element_format format, word bits)
{
    if (format.bytes == 8)
        return element_double_of(bits);
    if (format.bytes == 4) {
        union element_float both;
        both.bits = (unsigned)bits;
        return both.number;
    }
    word sign = 1ULL << (8 * format.bytes - 1), magnitude = bits & (sign - 1);
    word one = 1ULL << format.mantissa_bits, largest = element_largest_finite(format);
    int exponent = (int)(magnitude >> format.mantissa_bits);
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    double number;
    if (magnitude > largest)
        number = element_double_of((magnitude & (one - 1) ? 0x7ff8ULL : 0x7ff0ULL) << 48);
    else
        number = (double)(int)((magnitude & (one - 1)) + (exponent ? one : 0)) *
                 element_power_of_two((exponent ? exponent : 1) - bias - format.mantissa_bits);
    return bits & sign ? -number : number;
}

/* Rounds a finite number to nearest even, and saturates. */
PORTABLE word element_encode_float(struct element_format format, double number)
{
    if (format.bytes == 8)
        return element_bits_of(number);
    word sign = element_bits_of(number) >> 63 << (8 * format.bytes - 1);
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    int exponent = (int)(element_bits_of(number) >> 52 & 0x7ff) - 1023;
    if (exponent < 1 - bias)
        exponent = 1 - bias;
    double steps = rint(fabs(number) * element_power_of_two(format.mantissa_bits - exponent));
    word bits = ((word)(exponent + bias - 1) << format.mantissa_bits) + (word)(int)steps;
    word largest = element_largest_finite(format);
    return sign | (bits > largest ? largest : bits);
}

/* Takes a whole number, and saturates. */
PORTABLE word element_encode_integer(struct element_format format, double number)
{
    if (format.kind == ELEMENT_BOOL)
        return number > 0;
    int bits = 8 * format.bytes - (format.kind == ELEMENT_SIGNED);
    double limit = element_power_of_two(bits);
    if (number >= limit)
        return ~0ULL >> (64 - bits);
    if (format.kind == ELEMENT_SIGNED)
        return (word)(long long)(number < -limit ? -limit : number);
    return number < 0 ? 0 : (word)number;
}

PORTABLE word element_mix(word value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
    value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
    return value ^ value >> 31;
}

PORTABLE word element_draw(word seed, word counter)
{
    return element_mix(seed + counter * 0x9e3779b97f4a7c15ULL);
}

/* A sum of eight uniform numbers, because logarithms and cosines differ between machines. */
PORTABLE double element_normal(word seed, word index)
{
    long long sum = -4 * 0xffffffffLL;
    for (word part = 0; part < 4; part++) {
        word draw = element_draw(seed, 4 * index + part);
        sum += (long long)((draw >> 32) + (draw & 0xffffffffULL));
    }
    return (double)sum * (1.224744871391589 / 4294967296.0);
}

/* Element `index` of a random buffer. */
PORTABLE word element_generate(struct element_format format, struct element_random random,
                               word index)
{
    bool whole = format.kind != ELEMENT_FLOAT;
    double number;
    if (random.uniform) {
        double unit =
            (double)(long long)(element_draw(random.seed, index) >> 11) * element_power_of_two(-53);
        if (whole)
            number = random.low + floor(unit * (random.high - random.low + 1));
        else
            number = fma(unit, random.high - random.low, random.low);
    } else {
        number = element_normal(random.seed, index);
        if (whole && format.kind != ELEMENT_BOOL)
            number = rint(format.kind == ELEMENT_UNSIGNED ? fabs(number) : number);
    }
    return whole ? element_encode_integer(format, number) : element_encode_float(format, number);
}

#endif
