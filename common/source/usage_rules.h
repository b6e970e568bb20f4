/* The two ways in which usage.c finds usages. Each changes an array that is all USAGE_SOURCE. */
#ifndef ISOTUNE_SOURCE_USAGE_RULES_H
#define ISOTUNE_SOURCE_USAGE_RULES_H

#include "common/source/code.h"
#include "common/source/usage.h"

/*
 * For cc and NVRTC, which get every macro whatever its usage. A missed use would give a config
 * another's binary, so any word counts, and in doubt a parameter stays.
 */
void usage_by_words(const struct code *code, enum usage *usages);
/*
 * For nvcc, which gets a macro only where its usage says, so that no use of it can be missed by the
 * key. The danger is the opposite one: a macro that nobody wants breaks the headers.
 */
void usage_by_tokens(const struct code *code, enum usage *usages);

#endif
