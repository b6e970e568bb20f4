/* Checks JSON text before cJSON sees it: cJSON accepts too much and explains nothing. */
#ifndef ISOTUNE_JSON_SCAN_H
#define ISOTUNE_JSON_SCAN_H

#include <stddef.h>

#include "common/base/err.h"

/* Where one node is in the text. An object's member starts at its key. */
struct json_mark {
    size_t start, value, end;
    size_t next; /* the index of the first mark after this node and its descendants */
};

/* Set the first four members and zero the rest. */
struct json_scan {
    const char *text;
    size_t len;
    bool lenient;  /* comments and trailing commas are allowed */
    bool is_large; /* JSON_MAX_NODES does not apply */
    size_t at;
    char *plain;             /* for cJSON: the text without those, and with 0 for each number */
    struct json_mark *marks; /* one for each node, parents first */
    size_t count, capacity;
};

bool json_scan(struct json_scan *scan, struct err *err);
void json_scan_clear(struct json_scan *scan);

#endif
