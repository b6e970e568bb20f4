/* The words that a job's code may paste into other names with ##. */
#ifndef ISOTUNE_SOURCE_PASTING_H
#define ISOTUNE_SOURCE_PASTING_H

#include "common/source/code.h"
#include "common/source/token.h"
#include "common/source/word_set.h"

struct pasting {
    struct word_set macros; /* that paste their arguments, with ## or by another of these */
    struct word_set pieces; /* what those are given, what stands beside ##, and values */
    bool is_used;           /* some text pastes at all */
    int depth;              /* of brackets, since the name of one */
    bool is_in_call;
};

/* Reads the definitions of macros. Borrows the texts of `code`. */
void pasting_init(struct pasting *pasting, const struct code *code);
/* Takes each token of the code in turn, but for those of #define lines. */
void pasting_read(struct pasting *pasting, struct token token);
bool pasting_can_make(const struct pasting *pasting, const char *name);
void pasting_clear(struct pasting *pasting);

#endif
