#include "common/job/fill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/job/npy.h"

struct element_format fill_format(enum dtype type)
{
    static const struct element_format formats[DTYPE_COUNT] = {
        [DTYPE_I8] = {ELEMENT_SIGNED, 1, 0, 0},    [DTYPE_I16] = {ELEMENT_SIGNED, 2, 0, 0},
        [DTYPE_I32] = {ELEMENT_SIGNED, 4, 0, 0},   [DTYPE_I64] = {ELEMENT_SIGNED, 8, 0, 0},
        [DTYPE_U8] = {ELEMENT_UNSIGNED, 1, 0, 0},  [DTYPE_U16] = {ELEMENT_UNSIGNED, 2, 0, 0},
        [DTYPE_U32] = {ELEMENT_UNSIGNED, 4, 0, 0}, [DTYPE_U64] = {ELEMENT_UNSIGNED, 8, 0, 0},
        [DTYPE_BOOL] = {ELEMENT_BOOL, 1, 0, 0},    [DTYPE_F8E4M3] = {ELEMENT_FLOAT, 1, 4, 3},
        [DTYPE_F8E5M2] = {ELEMENT_FLOAT, 1, 5, 2}, [DTYPE_F16] = {ELEMENT_FLOAT, 2, 5, 10},
        [DTYPE_BF16] = {ELEMENT_FLOAT, 2, 8, 7},   [DTYPE_F32] = {ELEMENT_FLOAT, 4, 8, 23},
        [DTYPE_F64] = {ELEMENT_FLOAT, 8, 11, 52},
    };
    return formats[type];
}

bool fill_is_random(const struct fill *fill)
{
    return fill->kind == FILL_NORMAL || fill->kind == FILL_UNIFORM;
}

struct element_random fill_random(const struct argument *argument)
{
    struct element_random random = {.low = argument->fill.low,
                                    .high = argument->fill.high,
                                    .uniform = argument->fill.kind == FILL_UNIFORM};
    for (const char *letter = argument->name; *letter; letter++)
        random.seed = element_draw(random.seed, (unsigned char)*letter);
    return random;
}

bool fill_pattern(const struct argument *argument, word *out, struct err *err)
{
    size_t size = dtype_size(argument->type);
    for (size_t at = 0; at < sizeof *out; at += size)
        if (!dtype_store_value(argument->type, &argument->fill.constant, (char *)out + at, err))
            return err_prefix(err, "the fill of %s", argument->name);
    return true;
}

static bool read_at(int fd, void *out, size_t bytes, size_t offset, struct err *err)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fd, (char *)out + done, bytes - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return err_errno(err, ERR_MACHINE, "cannot read the file");
        if (got == 0)
            return err_set(err, ERR_MACHINE, "the file shrank while it was read");
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool find_npy_data(struct filler *filler, size_t count, size_t file_bytes, struct err *err)
{
    size_t len = file_bytes < NPY_MAX_HEADER_BYTES ? file_bytes : NPY_MAX_HEADER_BYTES;
    char *head = xcalloc(len + 1, 1);
    struct npy_header header;
    bool ok = read_at(filler->fd, head, len, 0, err) && npy_parse(head, len, &header, err) &&
              npy_check(&header, filler->argument->type, count, err);
    free(head);
    if (ok)
        filler->data_offset = header.data_offset;
    return ok;
}

static bool open_file(struct filler *filler, size_t count, const char *folder, struct err *err)
{
    char *path = xasprintf("%s/%s", folder, filler->fill->file);
    filler->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    struct stat status;
    if (filler->fd < 0 || fstat(filler->fd, &status) != 0)
        return err_errno(err, errno == ENOENT ? ERR_INPUT : ERR_MACHINE, "cannot open it");
    if (!S_ISREG(status.st_mode))
        return err_set(err, ERR_INPUT, "not a regular file");
    size_t file_bytes = (size_t)status.st_size;
    const char *ending = strrchr(filler->fill->file, '.');
    if (ending && strcasecmp(ending, ".npy") == 0 && !find_npy_data(filler, count, file_bytes, err))
        return false;
    enum dtype type = filler->argument->type;
    if (file_bytes - filler->data_offset != count * dtype_size(type))
        return err_set(err, ERR_INPUT, "holds %zu bytes of data, but %zu elements of %s take %zu",
                       file_bytes - filler->data_offset, count, dtype_name(type),
                       count * dtype_size(type));
    return true;
}

bool filler_open(struct filler *filler, const struct argument *argument, const struct fill *fill,
                 size_t count, const char *folder, struct err *err)
{
    *filler = (struct filler){.argument = argument, .fill = fill, .fd = -1};
    if (fill->kind == FILL_FILE && !open_file(filler, count, folder, err))
        return err_prefix(err, "%s, for argument %s", fill->file, argument->name);
    return true;
}

static bool evaluate(const struct filler *filler, size_t first, size_t count, char *out,
                     struct err *err)
{
    enum dtype type = filler->argument->type;
    size_t size = dtype_size(type);
    for (size_t i = 0; i < count; i++) {
        struct value index = value_of_int(first + i), value = {0};
        bool ok = expr_eval(filler->fill->expr, &index, &value, err) &&
                  dtype_store_value(type, &value, out + i * size, err);
        value_clear(&value);
        if (!ok)
            return err_prefix(err, "the fill of %s[%zu]", filler->argument->name, first + i);
    }
    return true;
}

bool filler_read(const struct filler *filler, size_t first, size_t count, void *out,
                 struct err *err)
{
    const struct argument *argument = filler->argument;
    struct element_format format = fill_format(argument->type);
    size_t size = (size_t)format.bytes;
    enum fill_kind kind = filler->fill->kind;
    if (kind == FILL_EXPR)
        return evaluate(filler, first, count, out, err);
    if (kind == FILL_FILE)
        return read_at(filler->fd, out, count * size, filler->data_offset + first * size, err) ||
               err_prefix(err, "%s", filler->fill->file);
    word pattern = 0;
    if (kind == FILL_CONSTANT && !fill_pattern(argument, &pattern, err))
        return false;
    bool is_random = fill_is_random(filler->fill);
    struct element_random random = fill_random(argument);
    for (size_t i = 0; i < count; i++)
        element_write(format.bytes, (word)out + i * size,
                      is_random ? element_generate(format, random, first + i) : pattern);
    return true;
}

void filler_close(struct filler *filler)
{
    if (filler->fd >= 0)
        close(filler->fd);
    filler->fd = -1;
}
