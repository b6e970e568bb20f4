#include "worker/run/compare.h"

#include <stdio.h>

#include "common/job/fill.h"
#include "worker/run/buffers.h"
#include "worker/run/multiset.h"

struct number_text {
    char text[32];
};

static size_t element_count(const struct buffer *buffer)
{
    return buffer->bytes / dtype_size(buffer->argument->type);
}

/* All of it but the source. */
static struct task comparison(const struct run_state *run, size_t index)
{
    const struct output_rules *rules = &run->job->arguments[index].rules;
    struct task task = buffer_task(&run->buffers[index], TASK_COMPARE);
    task.poison = run->poison;
    task.tolerance = tolerance_for(task.format, run->store.kept[index].magnitude,
                                   (struct tolerance){rules->rtol, rules->atol});
    return task;
}

static bool submit_piece(struct run_state *run, size_t index, size_t start, size_t bytes,
                         int finding)
{
    struct task task = comparison(run, index);
    task.finding = finding;
    task.target += start;
    task.bytes = bytes;
    return store_stage(run, (size_t)run->store.kept[index].expected + start, bytes, &task.source) &&
           run_submit(run, &task);
}

static bool is_one_task(const struct run_state *run, size_t index)
{
    return !run->store.spilled.bytes && !run->job->arguments[index].rules.any_order;
}

bool compare_begin(struct run_state *run, size_t index, int finding)
{
    return !is_one_task(run, index) ||
           submit_piece(run, index, 0, run->buffers[index].bytes, finding);
}

static bool compare_in_pieces(struct run_state *run, size_t index, struct finding *total)
{
    size_t bytes = run->buffers[index].bytes;
    for (size_t start = 0; start < bytes; start += STORE_PIECE_BYTES) {
        struct finding found;
        if (!run_phase(run, PHASE_WORK) ||
            !submit_piece(run, index, start, piece_bytes(bytes - start, STORE_PIECE_BYTES), 0) ||
            !run_collect(run, &found, 1))
            return false;
        if (found.count && !total->count)
            total->first_inverted = ~(start + ~found.first_inverted);
        if (found.atol_bits > total->atol_bits)
            total->atol_bits = found.atol_bits;
        total->count += found.count;
        total->inexcusable += found.inexcusable;
        total->filled += found.filled;
        total->poisoned += found.poisoned;
    }
    return true;
}

/* Puts the usual poison in as many unwritten elements as the source has, and counts them. */
static word restore_poison(const struct task *task)
{
    int size = task->format.bytes;
    word poison = task_pattern_at(task, 0), restored = 0;
    int64_t lacking = 0;
    for (word at = 0; at < task->bytes; at += (word)size)
        lacking += (element_read(size, task->source + at) == poison) -
                   (element_read(size, task->target + at) == poison);
    for (word at = 0; at < task->bytes && (int64_t)restored < lacking; at += (word)size)
        if (element_read(size, task->target + at) == task_unwritten(task)) {
            element_write(size, task->target + at, poison);
            restored++;
        }
    return restored;
}

static bool compare_in_any_order(struct run_state *run, size_t index, struct finding *found)
{
    struct task task = comparison(run, index);
    void *expected = xreallocarray(NULL, task.bytes + 1, 1);
    void *got = buffer_download(run, &run->buffers[index]);
    bool ok = got && run_phase(run, PHASE_WORK) &&
              store_download(run, (size_t)run->store.kept[index].expected, task.bytes, expected);
    task.target = (word)got;
    task.source = (word)expected;
    if (ok && task.poison != POISON_USUAL)
        found->poisoned = restore_poison(&task);
    if (ok)
        multiset_compare(&task, found);
    free(got);
    free(expected);
    return ok;
}

/* Both other ways are slow, so an output whose checksum has passed skips them. */
bool compare_finish(struct run_state *run, size_t index, struct finding *found)
{
    struct kept *kept = &run->store.kept[index];
    struct finding summed;
    if (is_one_task(run, index))
        return true;
    if (!buffer_submit(run, &run->buffers[index], TASK_CHECKSUM, 0) ||
        !run_collect(run, &summed, 1))
        return false;
    if (kept->passed && summed.checksum == kept->passed)
        return true;
    if (!(run->job->arguments[index].rules.any_order ? compare_in_any_order(run, index, found)
                                                     : compare_in_pieces(run, index, found)))
        return false;
    if (compare_passes(run, index, found) && run->poison == POISON_USUAL)
        kept->passed = summed.checksum;
    return true;
}

bool compare_passes(const struct run_state *run, size_t index, const struct finding *found)
{
    return task_passes(found, run->job->arguments[index].rules.mismatch,
                       element_count(&run->buffers[index]));
}

static struct number_text element_text(enum dtype type, word bits)
{
    struct number_text out = {"nan"};
    struct element_format format = fill_format(type);
    int unused_bits = 64 - 8 * format.bytes;
    int digits = format.bytes == 8 ? 16 : format.bytes == 4 ? 8 : 5;
    double number = dtype_load(type, &bits);
    if (format.kind == ELEMENT_SIGNED)
        (void)snprintf(out.text, sizeof out.text, "%lld",
                       (long long)(bits << unused_bits) >> unused_bits);
    else if (format.kind != ELEMENT_FLOAT)
        (void)snprintf(out.text, sizeof out.text, "%llu", bits);
    else if (!isnan(number))
        (void)snprintf(out.text, sizeof out.text, "%.*g", digits, number);
    return out;
}

/* Upwards, to two digits. */
static double rounded_up(double number)
{
    double step = pow(10, floor(log10(number)) - 1);
    return ceil(number / step) * step;
}

static void write_cure(struct buf *text, const struct finding *found, size_t elements)
{
    union element_double atol = {.bits = found->atol_bits};
    double share = rounded_up((double)found->count / (double)elements);
    bool by_atol = isfinite(atol.number), by_share = !found->inexcusable && share < 1;
    if (by_atol || by_share)
        buf_puts(text, "; it would pass with ");
    if (by_atol)
        buf_printf(text, "atol %.6g%s", rounded_up(atol.number), by_share ? " or " : "");
    if (by_share)
        buf_printf(text, "mismatch %.6g", share);
}

static bool write_first_difference(struct run_state *run, size_t index, size_t offset,
                                   struct buf *text)
{
    struct backend *backend = run->backend;
    const struct buffer *buffer = &run->buffers[index];
    const struct argument *argument = buffer->argument;
    size_t size = dtype_size(argument->type);
    word got = 0, expected = 0;
    if (!store_download(run, (size_t)run->store.kept[index].expected + offset, size, &expected) ||
        !backend->calls->download(backend, &got, buffer->address + offset, size, &run->failure))
        return false;
    word poison = poison_for(fill_format(argument->type)) >> (64 - 8 * size);
    bool tells_poison = argument->fill.kind == FILL_NONE && size > 1;
    buf_printf(text, "%s[%zu] is %s, ", argument->name, offset / size,
               element_text(argument->type, got).text);
    if (argument->rules.any_order)
        buf_puts(text, "and the reference has fewer such values");
    else
        buf_printf(text, "expected %s", element_text(argument->type, expected).text);
    if (tells_poison && got == poison)
        buf_puts(text, " (not written)");
    else if (tells_poison && expected == poison && !argument->rules.any_order)
        buf_puts(text, " (the reference does not write it)");
    return true;
}

bool compare_judge(struct run_state *run, size_t index, const struct finding *found)
{
    if (compare_passes(run, index, found))
        return true;
    struct buf text = {0};
    size_t elements = element_count(&run->buffers[index]);
    if (write_first_difference(run, index, ~found->first_inverted, &text)) {
        buf_printf(&text, "; %llu of %zu elements differ", found->count, elements);
        write_cure(&text, found, elements);
        if (run->job->rules.atol > 0 && run->job->arguments[index].rules.atol < 0)
            buf_puts(&text, " (beside floats, an integer output needs a tolerance of its own)");
        failure_set(&run->failure, OUTCOME_WRONG_RESULT, "%s", buf_text(&text));
        run->failure.mark = found->filled == found->count ? "fills_gaps" : NULL;
    }
    buf_clear(&text);
    return false;
}
