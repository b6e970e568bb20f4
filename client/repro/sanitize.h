/* `explain --sanitize`: a repro under compute-sanitizer or AddressSanitizer. */
#ifndef ISOTUNE_SANITIZE_H
#define ISOTUNE_SANITIZE_H

#include "client/options.h"

/* Reports its own errors and returns the exit status, which is 0 also when it finds a fault. */
int sanitize_config(const struct options *options);

#endif
