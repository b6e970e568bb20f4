#include "common/job/npy.h"

#include <string.h>

struct reader {
    const char *at, *end;
};

static void skip_space(struct reader *reader)
{
    while (reader->at < reader->end && (*reader->at == ' ' || *reader->at == '\n'))
        reader->at++;
}

static bool take(struct reader *reader, const char *text)
{
    size_t len = strlen(text);
    skip_space(reader);
    if ((size_t)(reader->end - reader->at) < len || memcmp(reader->at, text, len) != 0)
        return false;
    reader->at += len;
    return true;
}

static bool take_string(struct reader *reader, char *out, size_t size)
{
    if (!take(reader, "'") && !take(reader, "\""))
        return false;
    char quote = reader->at[-1];
    for (size_t len = 0; len < size && reader->at < reader->end; len++) {
        char letter = *reader->at++;
        if (letter < ' ' || letter > '~')
            return false;
        if (letter == quote) {
            out[len] = '\0';
            return true;
        }
        out[len] = letter;
    }
    return false;
}

static bool take_size(struct reader *reader, size_t *out)
{
    skip_space(reader);
    const char *start = reader->at;
    for (*out = 0; reader->at < reader->end && *reader->at >= '0' && *reader->at <= '9';)
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, *reader->at++ - '0', out))
            return false;
    if (reader->at == start)
        return false;
    take(reader, "L"); /* Python 2 wrote long integers so */
    return true;
}

static bool take_shape(struct reader *reader, size_t *count, size_t *long_axes)
{
    if (!take(reader, "("))
        return false;
    for (*count = 1; !take(reader, ")");) {
        size_t extent;
        if (!take_size(reader, &extent) || __builtin_mul_overflow(*count, extent, count))
            return false;
        *long_axes += extent > 1;
        if (!take(reader, ","))
            return take(reader, ")");
    }
    return true;
}

static bool parse_dictionary(struct reader *reader, struct npy_header *out, struct err *err)
{
    bool has_descr = false, has_order = false, has_shape = false, fortran = false;
    size_t long_axes = 0;
    bool ok = take(reader, "{");
    while (ok && !take(reader, "}")) {
        char key[16];
        if (!take_string(reader, key, sizeof key) || !take(reader, ":")) {
            ok = false;
        } else if (strcmp(key, "descr") == 0 && !has_descr) {
            if (take(reader, "["))
                return err_set(err, ERR_INPUT, "holds records; save one array of numbers");
            ok = has_descr = take_string(reader, out->descr, sizeof out->descr);
        } else if (strcmp(key, "fortran_order") == 0 && !has_order) {
            fortran = take(reader, "True");
            ok = has_order = fortran || take(reader, "False");
        } else {
            ok = strcmp(key, "shape") == 0 && !has_shape;
            ok = has_shape = ok && take_shape(reader, &out->count, &long_axes);
        }
        take(reader, ",");
    }
    if (!ok || !has_descr || !has_order || !has_shape)
        return err_set(err, ERR_INPUT, "its .npy header is damaged");
    out->column_major = fortran && long_axes > 1;
    return true;
}

bool npy_parse(const char *data, size_t len, struct npy_header *out, struct err *err)
{
    static const char magic[] = "\223NUMPY";
    const unsigned char *bytes = (const unsigned char *)data;
    *out = (struct npy_header){0};
    if (len < 12 || memcmp(data, magic, sizeof magic - 1) != 0)
        return err_set(err, ERR_INPUT, "not a .npy file; give raw data another ending");
    if (bytes[6] < 1 || bytes[6] > 3)
        return err_set(err, ERR_INPUT, ".npy version %d is not known", bytes[6]);
    size_t start = bytes[6] == 1 ? 10 : 12, text_len = 0;
    for (size_t at = start; at-- > 8;)
        text_len = text_len << 8 | bytes[at];
    out->data_offset = start + text_len;
    if (out->data_offset > NPY_MAX_HEADER_BYTES)
        return err_set(err, ERR_INPUT, "its .npy header is over the limit of %d bytes",
                       NPY_MAX_HEADER_BYTES);
    if (out->data_offset > len)
        return err_set(err, ERR_INPUT, "its .npy header is cut short");
    struct reader reader = {data + start, data + out->data_offset};
    return parse_dictionary(&reader, out, err);
}

bool npy_check(const struct npy_header *header, enum dtype type, size_t count, struct err *err)
{
    /* NumPy lacks bf16 and the 8-bit floats: they are saved as opaque bytes or as integers. */
    static const char *const codes[DTYPE_COUNT][5] = {
        [DTYPE_I8] = {"i1"},
        [DTYPE_I16] = {"i2"},
        [DTYPE_I32] = {"i4"},
        [DTYPE_I64] = {"i8"},
        [DTYPE_U8] = {"u1"},
        [DTYPE_U16] = {"u2"},
        [DTYPE_U32] = {"u4"},
        [DTYPE_U64] = {"u8"},
        [DTYPE_BOOL] = {"b1"},
        [DTYPE_F8E4M3] = {"u1", "i1", "V1"},
        [DTYPE_F8E5M2] = {"u1", "i1", "V1", "f1"},
        [DTYPE_F16] = {"f2"},
        [DTYPE_BF16] = {"u2", "i2", "V2"},
        [DTYPE_F32] = {"f4"},
        [DTYPE_F64] = {"f8"},
    };
    const char *code = header->descr + strspn(header->descr, "<>|=");
    const char *const *known = codes[type];
    while (*known && strcmp(*known, code) != 0)
        known++;
    if (!*known)
        return err_set(err, ERR_INPUT, "holds elements of dtype '%s', but %s needs '<%s'",
                       header->descr, dtype_name(type), codes[type][0]);
    if (header->descr[0] == '>' && dtype_size(type) > 1)
        return err_set(err, ERR_INPUT, "is big-endian; save it with astype('<%s')", code);
    if (header->column_major)
        return err_set(err, ERR_INPUT,
                       "is in Fortran order; save it with numpy.ascontiguousarray or ravel");
    if (header->count != count)
        return err_set(err, ERR_INPUT, "holds %zu elements, but the count is %zu", header->count,
                       count);
    return true;
}
