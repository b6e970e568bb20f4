/* `repro`: writes a config as a stand-alone program. */
#ifndef ISOTUNE_REPRO_H
#define ISOTUNE_REPRO_H

#include "client/options.h"

int command_repro(const struct options *options);

#endif
