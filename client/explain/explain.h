/* `explain`: why configs failed, or why the store missed. */
#ifndef ISOTUNE_EXPLAIN_H
#define ISOTUNE_EXPLAIN_H

#include "client/options.h"

int command_explain(const struct options *options);

#endif
