#ifndef ISOTUNE_NUMBERS_1
#define ISOTUNE_NUMBERS_1
/*
 * Python's arithmetic, for the job's expressions. An error gives "none", which spreads, and so does
 * a result that is too large to be sure of.
 */
enum {
    ISOTUNE_NONE,
    ISOTUNE_INTEGER,
    ISOTUNE_REAL
};

typedef struct {
    int kind;
    long long integer;
    double real; /* of an integer too; 0 for none */
} isotune_number;

static inline isotune_number isotune_none(void)
{
    isotune_number none = {ISOTUNE_NONE, 0, 0};
    return none;
}

static inline isotune_number isotune_integer(long long value)
{
    isotune_number number = {ISOTUNE_INTEGER, value, (double)value};
    return value >= -9223372036854775807LL ? number : isotune_none();
}

static inline isotune_number isotune_unsigned(unsigned long long value)
{
    return value >> 63 ? isotune_none() : isotune_integer((long long)value);
}

static inline isotune_number isotune_real(double value)
{
    volatile double rounded = value; /* so that no two operations are fused */
    isotune_number number = {ISOTUNE_REAL, 0, rounded};
    return number.real >= -1.7976931348623157e308 && number.real <= 1.7976931348623157e308
               ? number
               : isotune_none();
}

static inline int isotune_holds(isotune_number a)
{
    return a.real < 0 || a.real > 0;
}

static inline isotune_number isotune_choose(isotune_number a, isotune_number yes, isotune_number no)
{
    return !a.kind ? a : isotune_holds(a) ? yes : no;
}

static inline int isotune_are_integers(isotune_number a, isotune_number b)
{
    return a.kind == ISOTUNE_INTEGER && b.kind == ISOTUNE_INTEGER;
}

/* The result of +, - or *, given as a float and modulo 2^64. */
static inline isotune_number isotune_result(isotune_number a, isotune_number b, double real,
                                            unsigned long long bits)
{
    if (!isotune_are_integers(a, b))
        return a.kind && b.kind ? isotune_real(real) : isotune_none();
    return real > -9.2e18 && real < 9.2e18 ? isotune_integer((long long)bits) : isotune_none();
}

static inline isotune_number isotune_add(isotune_number a, isotune_number b)
{
    return isotune_result(a, b, a.real + b.real,
                          (unsigned long long)a.integer + (unsigned long long)b.integer);
}

static inline isotune_number isotune_subtract(isotune_number a, isotune_number b)
{
    return isotune_result(a, b, a.real - b.real,
                          (unsigned long long)a.integer - (unsigned long long)b.integer);
}

static inline isotune_number isotune_multiply(isotune_number a, isotune_number b)
{
    return isotune_result(a, b, a.real * b.real,
                          (unsigned long long)a.integer * (unsigned long long)b.integer);
}

/* Below 2^53, a double holds every integer. */
static inline int isotune_is_small(double value)
{
    return value > -9007199254740992.0 && value < 9007199254740992.0;
}

static inline isotune_number isotune_divide(isotune_number a, isotune_number b)
{
    if (!a.kind || !isotune_holds(b) ||
        (isotune_are_integers(a, b) && !(isotune_is_small(a.real) && isotune_is_small(b.real))))
        return isotune_none();
    return isotune_real(a.real / b.real);
}

/* floor() and fmod(), so that a program needs the math library only if its job names a part. */
static inline double isotune_round_down(double value)
{
    double whole = isotune_is_small(value) ? (double)(long long)value : value;
    return whole > value ? whole - 1 : whole;
}

static inline double isotune_remainder(double a, double b)
{
    double rest = a < 0 ? -a : a, size = b < 0 ? -b : b, part = size;
    while (part * 2 <= rest)
        part *= 2;
    while (rest >= size) {
        rest -= rest >= part ? part : 0;
        part /= 2;
    }
    return a < 0 ? -rest : rest;
}

static inline isotune_number isotune_divide_down(isotune_number a, isotune_number b, int wants_rest)
{
    if (!a.kind || !isotune_holds(b))
        return isotune_none();
    if (isotune_are_integers(a, b)) {
        long long left = a.integer % b.integer;
        int borrows = b.integer < 0 ? left > 0 : left < 0;
        return isotune_integer(wants_rest ? left + borrows * b.integer
                                          : a.integer / b.integer - borrows);
    }
    double rest = isotune_remainder(a.real, b.real);
    int is_over = b.real < 0 ? rest > 0 : rest < 0;
    double nearly = (a.real - rest) / b.real - is_over, whole = isotune_round_down(nearly);
    return isotune_real(wants_rest ? rest + is_over * b.real : whole + (nearly - whole > 0.5));
}

static inline isotune_number isotune_floor_divide(isotune_number a, isotune_number b)
{
    return isotune_divide_down(a, b, 0);
}

static inline isotune_number isotune_modulo(isotune_number a, isotune_number b)
{
    return isotune_divide_down(a, b, 1);
}

static inline isotune_number isotune_floor(isotune_number a)
{
    if (a.kind != ISOTUNE_REAL)
        return a;
    return a.real > -9.2e18 && a.real < 9.2e18
               ? isotune_integer((long long)isotune_round_down(a.real))
               : isotune_none();
}

static inline isotune_number isotune_power(isotune_number a, isotune_number b)
{
    isotune_number result = isotune_integer(1);
    if (!isotune_are_integers(a, b) || b.integer < 0)
        return isotune_none();
    for (long long left = b.integer > 64 ? 64 + b.integer % 2 : b.integer; left > 0; left--)
        result = isotune_multiply(result, a);
    return result;
}

static inline isotune_number isotune_real_power(double (*function)(double, double),
                                                isotune_number a, isotune_number b)
{
    if (!a.kind || !b.kind || (isotune_are_integers(a, b) && b.integer >= 0))
        return isotune_power(a, b);
    return isotune_real(function(a.real, b.real));
}

static inline isotune_number isotune_apply(double (*function)(double), isotune_number a)
{
    volatile double value = a.real; /* a compiler's own result may differ from the library's */
    return a.kind ? isotune_real(function(value)) : a;
}

static inline isotune_number isotune_shift_left(isotune_number a, isotune_number b)
{
    if (!isotune_are_integers(a, b) || b.integer < 0 || (a.integer && b.integer > 62))
        return isotune_none();
    return isotune_multiply(a, isotune_integer(a.integer ? 1LL << b.integer : 0));
}

static inline isotune_number isotune_shift_right(isotune_number a, isotune_number b)
{
    if (!isotune_are_integers(a, b) || b.integer < 0)
        return isotune_none();
    return isotune_integer(a.integer >> (b.integer > 63 ? 63 : b.integer));
}

static inline isotune_number isotune_bit_and(isotune_number a, isotune_number b)
{
    return isotune_are_integers(a, b) ? isotune_integer(a.integer & b.integer) : isotune_none();
}

static inline isotune_number isotune_bit_xor(isotune_number a, isotune_number b)
{
    return isotune_are_integers(a, b) ? isotune_integer(a.integer ^ b.integer) : isotune_none();
}

static inline isotune_number isotune_bit_or(isotune_number a, isotune_number b)
{
    return isotune_are_integers(a, b) ? isotune_integer(a.integer | b.integer) : isotune_none();
}

static inline isotune_number isotune_gcd(isotune_number a, isotune_number b)
{
    if (!isotune_are_integers(a, b))
        return isotune_none();
    while (b.integer != 0) {
        long long rest = a.integer % b.integer;
        a.integer = b.integer;
        b.integer = rest;
    }
    return isotune_integer(a.integer < 0 ? -a.integer : a.integer);
}

static inline isotune_number isotune_next_pow2(isotune_number a)
{
    isotune_number result = a.kind ? isotune_integer(1) : a;
    while (result.kind && result.integer < a.integer)
        result = isotune_add(result, result);
    return result;
}

static inline isotune_number isotune_less(isotune_number a, isotune_number b)
{
    if (isotune_are_integers(a, b))
        return isotune_integer(a.integer < b.integer);
    int is_tie = a.real <= b.real && a.real >= b.real;
    if (!a.kind || !b.kind || (is_tie && a.kind != b.kind && !isotune_is_small(a.real)))
        return isotune_none();
    return isotune_integer(a.real < b.real);
}

static inline isotune_number isotune_at_most(isotune_number a, isotune_number b)
{
    return isotune_bit_xor(isotune_less(b, a), isotune_integer(1));
}

static inline isotune_number isotune_unequal(isotune_number a, isotune_number b)
{
    return isotune_bit_or(isotune_less(a, b), isotune_less(b, a));
}

static inline isotune_number isotune_equal(isotune_number a, isotune_number b)
{
    return isotune_bit_xor(isotune_unequal(a, b), isotune_integer(1));
}
#endif
