/*
 * kit_compare ELEMENT_BYTES EXPONENT_BITS RTOL ATOL MISMATCH ANY_ORDER
 * In place of its exponent's bits, an integer has minus its element_kind.
 * Runs the repro kit's comparison on standard input: the expected output, and then the config's.
 */
#include <stdio.h>
#include <stdlib.h>

#include "client/repro/kit/repro.h"

const struct problem problem = {0};

int main(int argc, char **argv)
{
    static _Alignas(word) char input[1 << 16];
    if (argc != 7)
        trouble("wrong arguments");
    int bytes = (int)strtol(argv[1], NULL, 10), exponent_bits = (int)strtol(argv[2], NULL, 10);
    struct argument output = {
        .name = "out",
        .bytes = fread(input, 1, sizeof input, stdin) / 2,
        .format = {exponent_bits > 0 ? ELEMENT_FLOAT : -exponent_bits, bytes, exponent_bits,
                   8 * bytes - 1 - exponent_bits},
        .tolerance = {strtod(argv[3], NULL), strtod(argv[4], NULL)},
        .mismatch = strtod(argv[5], NULL),
        .any_order = argv[6][0] == '1',
    };
    compare_output(&output, input + output.bytes, input);
    pass(true);
}
