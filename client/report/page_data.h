/* What the HTML report's scripts read. */
#ifndef ISOTUNE_PAGE_DATA_H
#define ISOTUNE_PAGE_DATA_H

#include "client/request.h"

/*
 * One JSON object: `version`; `answer`, the results less their candidates; `explanation`;
 * `importance`, if there is any to rank;
 * `parameters`, each {"name", "values"}; and `candidates`, each an array of
 *     [indices into values, outcome, time_ms, final_ms, at_s, compile_ms, detail, log, same_as].
 * Parameters' values, configs and the seed are text, since JavaScript would round large integers.
 */
void page_data_write(struct buf *out, const struct results *results);
/* Turns the values of every `config` and `problem` in the tree into text. */
void page_data_make_text(cJSON *node);

#endif
