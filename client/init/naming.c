#include "client/init/naming.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_BYTES = 64
};

static const char *const PATTERNS[] = {
    [MEANS_THREADS] = "*threads* *thread[xyz] *blocksize* *blockdim* dimblock* block block[xyz] "
                      "*blocksz tpb",
    [MEANS_TILE] = "*tile *tilesize* *tiledim* *tile[xyzmnkwh] *tilewidth *tileheight block[mnk] "
                   "blockrows b[mnks]",
    [MEANS_FACTOR] = "vec vecsize vecwidth vector* *unroll* *perthread items stages",
    [MEANS_BLOCKS] = "*blocks *blocks[xyz] *blocksper* *blockcount *grid*",
    [MEANS_SM_COUNT] = "*numsms *smcount multiprocessorcount",
    [MEANS_SIZE] = "[mnk] n[xyz] size *len *length width height depth rows cols batch* *dim "
                   "*numel* *elements *bins *channels *heads",
    [MEANS_WORK] = "iter iters niter* numiter* maxiter* *iterations *reps *repeat *repeats steps "
                   "nsteps numsteps maxsteps timesteps *samples *terms *radius *seed filter* "
                   "mask* ksize kernelsize",
    [MEANS_HARDWARE] = "warpsize cuda* *version* null true false",
    [MEANS_OFFSET] = "*offset* start* begin* first* *pad *padding*",
    [MEANS_FEW] = "*radius* *iter* *reps *repeat* step *steps stage* ksize kernel* filter* mask* "
                  "mode flag* seed shift which* dir dilation*",
    [MEANS_EPSILON] = "*eps*",
    [MEANS_CEIL_DIV] = "*ceildiv* *divceil* cdiv *divup* *divroundup",
    [MEANS_ALLOCATOR] = "*malloc* cudahostalloc",
    [MEANS_LOAD] = "ld* load* *prefetch* printf assert",
    [MEANS_STORE] = "stc[sg] stw[bt] store* *memset*",
    [MEANS_SETUP] = "setup* init",
};

static void simplify(const char *name, char out[MAX_BYTES])
{
    size_t len = 0;
    for (; *name && len + 1 < MAX_BYTES; name++)
        if (*name != '_')
            out[len++] = (char)tolower((unsigned char)*name);
    out[len] = '\0';
}

bool name_means(const char *name, enum meaning meaning)
{
    char plain[MAX_BYTES], pattern[MAX_BYTES];
    simplify(name, plain);
    for (const char *at = PATTERNS[meaning]; *at; at += strspn(at, " ")) {
        at += snprintf(pattern, sizeof pattern, "%.*s", (int)strcspn(at, " "), at);
        if (fnmatch(pattern, plain, 0) == 0)
            return true;
    }
    return false;
}

bool name_means_block(const char *name)
{
    return name_means(name, MEANS_THREADS) || name_means(name, MEANS_TILE);
}

bool names_alike(const char *a, const char *b)
{
    char first[MAX_BYTES], second[MAX_BYTES];
    simplify(a, first);
    simplify(b, second);
    return strcmp(first, second) == 0;
}

const char *name_of_axis(int axis)
{
    return axis == 0 ? "x" : axis == 1 ? "y" : "z";
}

const struct lexeme *name_find_builtin(struct span span, const char *name, int axis)
{
    for (; span.at < span.end; span.at++)
        if (lexeme_is(span.at, name) && lexeme_is(span.at + 2, name_of_axis(axis)))
            return span.at;
    return NULL;
}
