/* The readers of recorded spaces (CSV, T4, Kernel Tuner caches), and a short search of the result.
 */
#include <stdlib.h>

#include "client/replay/playback.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err err;
    struct recording *recording =
        recording_parse((const char *)data, size, DIRECTION_BY_NAME, &err);
    if (!recording)
        return 0;
    struct playback playback = {.search = {.strategy = STRATEGY_AUTO},
                                .candidates = 12,
                                .in_flight = 2,
                                .warm_start = size % 2 ? recording : NULL};
    size_t count = 0, *rows = playback_run(&playback, recording, &count, &err);
    double configs = space_size(recording->space).valid;
    if (!rows || (count < playback.candidates && (double)count != configs))
        abort();
    free(rows);
    recording_free(recording);
    return 0;
}
