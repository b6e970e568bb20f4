/*
 * The files that a C compiler read, and the places where it looked for one in vain. It tells of its
 * headers in a depfile, of where it seeks them in its log, and of what it links on its output.
 */
#ifndef ISOTUNE_CC_READS_H
#define ISOTUNE_CC_READS_H

#include "worker/child.h"

/* Makes it tell of the last two. */
#define CC_READS_OPTIONS "-Wp,-v", "-Wl,-t"

/* Zero-initialise it. */
struct cc_reads {
    struct string_list folders; /* where headers are sought, in order */
    struct string_list headers; /* as the depfile spells them; -MG adds the missing ones */
    struct string_list linked;
};

/* Takes those lines out of the log, and returns how many sources were compiled. */
size_t cc_reads_take_output(struct cc_reads *reads, struct child *compiler);
/* Takes Make rules, as -M writes them. */
void cc_reads_take_depfile(struct cc_reads *reads, const char *text);
/* Adds to `paths` all that has been taken, and the files that the words of `command` name. */
void cc_reads_list(const struct cc_reads *reads, const struct string_list *command,
                   struct string_list *paths);
void cc_reads_clear(struct cc_reads *reads);

#endif
