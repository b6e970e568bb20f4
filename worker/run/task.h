/*
 * Work on the device's memory: filling, comparing, surveying. This file is both C and CUDA C++. A
 * GPU shares a task among its threads and adds up their findings; the host is thread 0 of 1.
 */
#ifndef ISOTUNE_TASK_H
#define ISOTUNE_TASK_H

#ifndef __CUDACC__
#include "common/policy/comparison.h"
#endif

enum {
    TASK_CHUNK_BYTES = 16,
    TASK_FINDINGS = 500,
    TASK_GPU_THREADS = 256,
    TASK_GAP_NS = 100000
};

enum task_kind {
    TASK_SET,      /* repeats `pattern` */
    TASK_COPY,     /* from `source` */
    TASK_GENERATE, /* from `random` */
    TASK_MATCH,    /* finds the elements that are not `pattern` */
    TASK_COMPARE,  /* finds those that are not close to `source`; `pattern` is the poison */
    TASK_SURVEY,   /* describes the contents; `pattern` is the poison */
    TASK_CHECKSUM,
    TASK_READ,      /* pushes all else out of the cache */
    TASK_WAIT,      /* GPU only: spins for `duration` cycles */
    TASK_WATCH,     /* GPU only: spins for `duration` nanoseconds and reports on the clocks */
    TASK_SET_SHARED /* GPU only: repeats `pattern` over `bytes` of each block's shared memory */
};

struct task {
    int kind;
    int finding; /* which of the TASK_FINDINGS findings it adds to */
    struct element_format format;
    word target, source, bytes; /* the two addresses are equal modulo TASK_CHUNK_BYTES */
    word pattern, duration;
    enum poison poison; /* COMPARE: the target began as this, the source as `pattern` */
    struct element_random random;
    struct tolerance tolerance;
};

/* What tasks have found. It starts as zero. */
struct finding {
    word count;          /* MATCH, COMPARE: the elements found. SURVEY: those of ordinary size */
    word first_inverted; /* the complement of the byte offset of the first one found */
    word inexcusable;    /* COMPARE: those found that no `mismatch` lets pass */
    word filled;         /* COMPARE: those found where the source is unwritten */
    word atol_bits;      /* COMPARE: of the double that would let all pass; all ones if none */
    word zeros, nans, checksum;
    word poisoned; /* SURVEY. COMPARE, with another poison: those that neither side has written */
    double squares, exponents; /* sums over the elements that a survey counts */
    word huge;                 /* SURVEY: the finite elements from MASK_SIZE up */
    double huge_exponents;
    word gaps, running_ns, cycles_run; /* WATCH: times off the GPU; the clocks while on it */
};

struct __attribute__((aligned(16))) task_chunk {
    word low, high;
};

PORTABLE word task_pattern_at(const struct task *task, word address)
{
    return task->pattern >> 8 * (address % 8) & ~0ULL >> (64 - 8 * task->format.bytes);
}

PORTABLE void task_survey(const struct task *task, word address, struct finding *found)
{
    word bits = element_read(task->format.bytes, address);
    bool is_float = task->format.kind == ELEMENT_FLOAT;
    double number = is_float ? element_decode_float(task->format, bits) : (double)(bits != 0);
    if (bits == task_pattern_at(task, address)) {
        found->poisoned++;
    } else if (isnan(number)) {
        found->nans++;
    } else if (number == 0) {
        found->zeros++;
    } else if (fabs(number) < MASK_SIZE) {
        found->count++;
        found->squares += number * number;
        found->exponents += rough_log2(number);
    } else if (!isinf(number)) {
        found->huge++;
        found->huge_exponents += rough_log2(number);
    }
}

#ifndef __CUDACC__
/* The typical size of the values that a TASK_SURVEY saw, or 0. */
PORTABLE double task_magnitude(const struct finding *found)
{
    return survey_magnitude((struct survey){.zeros = (double)found->zeros,
                                            .count = (double)found->count,
                                            .squares = found->squares,
                                            .exponents = found->exponents,
                                            .huge = (double)found->huge,
                                            .huge_exponents = found->huge_exponents});
}
#endif

/* Notes all of a difference but its place and its count. */
PORTABLE void task_note_difference(const struct task *task, word got, word expected, word poison,
                                   struct finding *found)
{
    double atol = element_needed_atol(task->format, task->tolerance.rtol, got, expected, poison);
    bool is_excusable = element_is_excusable(task->format, got, expected, poison);
    /* Doubles that are not negative have the order of their bits. */
    word bits = atol >= 0 && is_excusable ? element_bits_of(atol) : ~0ULL;
    found->atol_bits = bits > found->atol_bits ? bits : found->atol_bits;
    found->inexcusable += !is_excusable;
    found->filled += expected == poison;
}

/* What an element of a TASK_COMPARE's target holds if it was not written. */
PORTABLE word task_unwritten(const struct task *task)
{
    return poison_pattern(task->format, task->poison) >> (64 - 8 * task->format.bytes);
}

PORTABLE bool task_compare(const struct task *task, word address, struct finding *found)
{
    int bytes = task->format.bytes;
    word got = element_read(bytes, address), poison = task_pattern_at(task, address);
    word expected = element_read(bytes, task->source + (address - task->target));
    if (task->poison != POISON_USUAL && expected == poison && got == task_unwritten(task)) {
        found->poisoned++;
        return true;
    }
    if (element_is_close(task->format, task->tolerance, got, expected, poison))
        return true;
    task_note_difference(task, got, expected, poison, found);
    return false;
}

PORTABLE void task_element(const struct task *task, word address, struct finding *found)
{
    int bytes = task->format.bytes;
    word offset = address - task->target;
    bool good = true;
    if (task->kind == TASK_COMPARE)
        good = task_compare(task, address, found);
    else if (task->kind == TASK_CHECKSUM)
        found->checksum += element_draw(element_mix(element_read(bytes, address)), offset);
    else if (task->kind == TASK_MATCH)
        good = element_read(bytes, address) == task_pattern_at(task, address);
    else if (task->kind == TASK_SET)
        element_write(bytes, address, task_pattern_at(task, address));
    else if (task->kind == TASK_COPY)
        element_write(bytes, address, element_read(bytes, task->source + offset));
    else if (task->kind == TASK_GENERATE) {
        word index = offset >> (bytes == 8 ? 3 : bytes / 2);
        element_write(bytes, address, element_generate(task->format, task->random, index));
    } else if (task->kind == TASK_SURVEY)
        task_survey(task, address, found);
    if (!good && found->count++ == 0)
        found->first_inverted = ~offset;
}

/* Does a whole chunk at once. False if its elements need a closer look. */
PORTABLE bool task_chunk(const struct task *task, word address, struct finding *found)
{
    struct task_chunk other = {task->pattern, task->pattern};
    if (task->kind == TASK_GENERATE || task->kind == TASK_SURVEY)
        return false;
    if (task->kind == TASK_COPY || task->kind == TASK_COMPARE)
        other = *(const struct task_chunk *)(task->source + (address - task->target));
    if (task->kind == TASK_COPY || task->kind == TASK_SET) {
        *(struct task_chunk *)address = other;
        return true;
    }
    struct task_chunk own = *(const struct task_chunk *)address;
    if (task->kind == TASK_CHECKSUM) {
        word place = element_draw(element_mix(own.low), address - task->target);
        found->checksum += element_mix(place ^ own.high);
        return true;
    }
    if (task->kind != TASK_READ)
        return own.low == other.low && own.high == other.high;
    /* A use of the value, so that the compiler cannot drop the read. */
    if ((own.low ^ own.high) == 0x6a09e667f3bcc908ULL)
        found->zeros++;
    return true;
}

/* Does one thread's share. `found` starts as zero. */
PORTABLE void task_perform(const struct task *task, word thread, word threads,
                           struct finding *found)
{
    word start = task->target, end = start + task->bytes;
    word step = threads * TASK_CHUNK_BYTES;
    for (word at = start - start % TASK_CHUNK_BYTES + thread * TASK_CHUNK_BYTES; at < end;
         at += step) {
        word low = at < start ? start : at;
        word high = at + TASK_CHUNK_BYTES < end ? at + TASK_CHUNK_BYTES : end;
        if (high - low == TASK_CHUNK_BYTES && task_chunk(task, at, found))
            continue;
        for (word address = low; address < high; address += (word)task->format.bytes)
            task_element(task, address, found);
    }
}

#ifndef __CUDACC__
/* Whether an output passes, after a TASK_COMPARE of all of it. */
PORTABLE bool task_passes(const struct finding *found, double mismatch, word elements)
{
    return !found->inexcusable && found->count <= mismatches_allowed(mismatch, elements);
}
#endif

#endif
