#include "daemon/result.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

enum {
    DETAIL_BYTES = 500
};

struct result result_of(enum outcome outcome, const char *detail)
{
    return (struct result){
        .outcome = outcome,
        .detail = detail && *detail ? text_clean(detail, strlen(detail), DETAIL_BYTES) : NULL};
}

struct result result_take(struct result *result)
{
    struct result taken = *result;
    *result = (struct result){0};
    return taken;
}

void result_clear(struct result *result)
{
    free(result->detail);
    free(result->log);
    free(result->samples_ms);
    free(result->suspect);
    string_list_clear(&result->warnings);
    *result = (struct result){0};
}

const char *result_detail(const struct result *result)
{
    return result->detail ? result->detail : "no detail";
}

bool fingerprints_match(const struct fingerprint *a, const struct fingerprint *b)
{
    return *a->binary && !strcmp(a->binary, b->binary) && !strcmp(a->launch, b->launch);
}
