#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "common/job/npy.h"

static bool parse(int version, const char *text, struct npy_header *out, struct err *err)
{
    char file[300] = "\223NUMPY";
    size_t start = version == 1 ? 10 : 12;
    file[6] = (char)version;
    file[8] = (char)strlen(text);
    (void)snprintf(file + start, sizeof file - start, "%s", text);
    return npy_parse(file, start + strlen(text), out, err);
}

Test(npy, reads_every_version_and_any_order_of_keys)
{
    static const char text[] = "{\"shape\": (2L, 3), 'fortran_order': False, 'descr': '<f2'}  \n";
    for (int version = 1; version <= 3; version++) {
        struct npy_header header;
        struct err err;
        cr_assert(parse(version, text, &header, &err), "%s", err.msg);
        cr_expect_eq(header.data_offset, strlen(text) + (version == 1 ? 10 : 12));
        cr_expect(npy_check(&header, DTYPE_F16, 6, &err));
        cr_expect_not(npy_check(&header, DTYPE_BF16, 6, &err));
        cr_expect_not(npy_check(&header, DTYPE_F16, 7, &err));
    }
}

Test(npy, order_matters_only_where_it_moves_elements)
{
    struct npy_header header;
    struct err err;
    cr_assert(
        parse(1, "{'descr': '|V2', 'fortran_order': True, 'shape': (1, 4), }", &header, &err));
    cr_expect(npy_check(&header, DTYPE_BF16, 4, &err));
    cr_assert(parse(1, "{'descr': '|b1', 'fortran_order': True, 'shape': (), }", &header, &err));
    cr_expect(npy_check(&header, DTYPE_BOOL, 1, &err));
    cr_assert(
        parse(1, "{'descr': '<i4', 'fortran_order': True, 'shape': (2, 2), }", &header, &err));
    cr_expect_not(npy_check(&header, DTYPE_I32, 4, &err));
}

Test(npy, refuses_damaged_headers)
{
    static const char *const texts[] = {
        "{'descr': '<f4', 'fortran_order': False}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (4,)",
        "{'descr': '<f4', 'fortran_order': 0, 'shape': (4,)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (-4,)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (4,), 'shape': (5,)}",
        "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (4,)}",
        "{'descr': '<f4",
    };
    struct npy_header header;
    struct err err;
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        cr_expect_not(parse(1, texts[i], &header, &err), "%s", texts[i]);
        cr_expect_eq(err.code, ERR_INPUT);
    }
    cr_expect_not(npy_parse("\223NUMPY\1\0\377\0{'descr'", 18, &header, &err));
    cr_expect(strstr(err.msg, "cut short"));
}
