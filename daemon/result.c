#include "daemon/result.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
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

static char *copy_text(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

struct result result_copy(const struct result *result)
{
    struct result copy = *result;
    copy.detail = copy_text(result->detail);
    copy.log = copy_text(result->log);
    copy.suspect = copy_text(result->suspect);
    copy.varies = copy_text(result->varies);
    copy.unvaried = copy_text(result->unvaried);
    copy.samples_ms = NULL;
    copy.sample_count = 0;
    copy.warnings = (struct string_list){0};
    return copy;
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
    free(result->varies);
    free(result->unvaried);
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
