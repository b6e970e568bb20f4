/* Jobs for part of a workload, with the snapshot that each would have alone. */
#ifndef ISOTUNE_LOAD_PARTS_H
#define ISOTUNE_LOAD_PARTS_H

#include "client/load/load.h"

/* Sets `follows_problem` in the snapshot, which load_problem and load_entries go by. */
bool parts_mark_files(struct loaded_job *loaded, struct err *err);

#endif
