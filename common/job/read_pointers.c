/* A table of pointers into the job's buffers, as batched routines take. */
#include "common/job/reader.h"

#include <inttypes.h>

#include "common/base/mem.h"

enum {
    MAX_POINTERS = 1 << 20
};

/* The size of scratch that depends on the config is left to the guards. */
static bool check_reach(struct reader *reader, const cJSON *node, const struct fill *fill,
                        uint64_t count)
{
    for (size_t i = 0; i < fill->target_count && i < count; i++) {
        const struct argument *target = &reader->job->arguments[fill->targets[i]];
        uint64_t laps = (count - 1 - i) / fill->target_count;
        int64_t elements = JOB_MAX_BUFFER_BYTES;
        if (target->fill.kind == FILL_POINTERS)
            return reader_fail(reader, node, "%s is a table of pointers itself", target->name);
        if (expr_is_constant(target->count) &&
            !expr_eval_i64(target->count, NULL, &elements, reader->err))
            return reader_locate(reader, node);
        if (laps && fill->stride > ((uint64_t)elements - !!elements) / laps)
            return reader_fail(reader, node,
                               "its last pointer lies past the %" PRId64 " elements of %s",
                               elements, target->name);
    }
    return true;
}

bool read_pointers(struct reader *reader, const cJSON *node, struct argument *table)
{
    struct fill *fill = &table->fill;
    const cJSON *of = reader_require(reader, node, "of"), *item;
    if (!of || !reader_items(reader, of, JOB_MAX_ITEMS, &item, &fill->target_count))
        return false;
    if (!fill->target_count)
        return reader_fail(reader, of, "is empty");
    fill->targets = xcalloc(fill->target_count, sizeof *fill->targets);
    for (size_t i = 0; i < fill->target_count; i++, item = item->next)
        if (!read_buffer_name(reader, item, &fill->targets[i]))
            return false;
    uint64_t count = fill->target_count;
    if (!reader_integer(reader, json_get(node, "count"), 1, MAX_POINTERS, &count) ||
        (count > fill->target_count && !reader_require(reader, node, "stride")) ||
        !reader_integer(reader, json_get(node, "stride"), 0, JOB_MAX_BUFFER_BYTES, &fill->stride))
        return false;
    struct value value = value_of_int((int64_t)count);
    table->count = expr_constant(&value);
    return check_reach(reader, node, fill, count);
}
