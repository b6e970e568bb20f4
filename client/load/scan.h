/* What a source file refers to. The scans do no I/O, and may find more than a compiler would use.
 */
#ifndef ISOTUNE_SCAN_H
#define ISOTUNE_SCAN_H

#include "common/job/job.h"

enum include_kind {
    INCLUDE_QUOTED = '"',
    INCLUDE_ANGLE = '<',
    INCLUDE_NEXT = '+' /* any file of that name on the search path */
};

/*
 * Adds each name, behind one character that is its enum include_kind. It passes over the branches
 * that `#if 0` rules out, and with `tuning` those that ISOTUNE_TUNING does; all others count.
 */
void scan_includes(const char *text, size_t len, bool tuning, struct string_list *out);
/* Adds dotted module names, with the leading dots of a relative import. */
void scan_imports(const char *text, size_t len, struct string_list *out);

#endif
