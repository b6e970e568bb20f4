/* A source with its own headers, preprocessed well enough to read its declarations. */
#ifndef ISOTUNE_INIT_UNIT_H
#define ISOTUNE_INIT_UNIT_H

#include "client/init/span.h"
#include "common/base/buf.h"
#include "common/base/err.h"
#include "common/base/numbering.h"
#include "common/base/string_list.h"

struct macro {
    struct lexeme name;
    struct span parameters, body;
    bool is_defined, takes_arguments;
    bool is_number;    /* its body has no names. Such a macro stays unexpanded in the code */
    bool is_default;   /* it is defined only if the compiler was not given it */
    bool is_tested;    /* an #if uses its value */
    bool is_in_pragma; /* as in #pragma unroll */
    bool is_expanding;
};

/* Zero-initialise it. */
struct unit {
    struct pool pool;
    const char *path, *text; /* of the source itself */
    struct span code;
    struct {
        struct macro **items;
        size_t count;
    } macros;
    struct numbering macro_numbers;
    struct numbering words; /* of all the files, in every branch */
    struct numbering directive_words;
    struct string_list include_dirs; /* folders nearby in which a header turned up */
    struct string_list unread;       /* headers that are not nearby, each behind its < or " */
};

/* Fills `out` with a file's text, as UTF-8. ERR_INPUT if it cannot be read or is too large. */
bool unit_read_file(const char *path, struct buf *out, struct err *err);
/* `text` is that of the source at `path`. With a NULL path it reads no headers. */
bool unit_init(struct unit *unit, const char *path, const char *text, bool is_cuda,
               struct err *err);
void unit_clear(struct unit *unit);
/* NULL unless it is defined at the end of the source. */
struct macro *unit_macro(const struct unit *unit, const char *name);
/* Makes the name a number whose value is unknown, as if the compiler were given it. */
struct macro *unit_assume(struct unit *unit, const struct lexeme *name);

#endif
