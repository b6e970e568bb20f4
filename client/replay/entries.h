/* The entries of the JSON formats, each of which becomes a row of a recording. */
#ifndef ISOTUNE_REPLAY_ENTRIES_H
#define ISOTUNE_REPLAY_ENTRIES_H

#include "client/replay/recording.h"

/* What a file says for all of its entries. */
struct entry_context {
    struct recording *recording;
    const char *time_unit; /* of times that state none; "" for milliseconds */
    const char *objective; /* of a Kernel Tuner cache */
};

typedef bool entry_reader(const struct entry_context *context, const cJSON *entry, struct err *err);

/* The first needs the recording's parameters. The others take them from their first entry. */
entry_reader entry_add_cached, entry_add_t4, entry_add_ktt;

#endif
