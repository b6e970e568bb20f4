#include "daemon/tune/scores.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"

static const double LEAST_GAIN = 0.01; /* of the best time, to renew the patience */

void scores_clear(struct scores *scores)
{
    free(scores->best);
    free(scores->first_good);
    free(scores->common_failure);
}

bool scores_patience_awaits(const struct job *job, const uint32_t *config)
{
    return !job->configs_are_space && config_is_listed(job, config);
}

void scores_add(struct scores *scores, const struct job *job, const uint32_t *config,
                double time_ms, bool is_duplicate)
{
    double best_ms = scores->best ? scores->best_ms : INFINITY;
    bool is_listed = scores_patience_awaits(job, config);
    scores->listed_left -= is_listed && scores->listed_left;
    if (is_listed || time_ms < (1 - LEAST_GAIN) * best_ms)
        scores->without_gain = 0;
    else
        scores->without_gain += !is_duplicate;
    scores->tried++;
    scores->failed += isinf(time_ms) != 0;
    if (time_ms >= best_ms)
        return;
    if (!scores->first_good)
        scores->first_good = config_copy(job, config);
    free(scores->best);
    scores->best = config_copy(job, config);
    scores->best_ms = time_ms;
}

void scores_watch_failures(struct scores *scores, const struct result *result)
{
    const char *detail = result->detail ? result->detail : "";
    if (!scores->new_results++ && !scores->best)
        scores->common_failure = xstrdup(detail);
    if (scores->common_failure &&
        (!result->is_general || strcmp(scores->common_failure, detail) != 0)) {
        free(scores->common_failure);
        scores->common_failure = NULL;
    }
}

void scores_open(struct scores *scores, size_t listed_left, const uint64_t *tried_in_shard)
{
    scores->listed_left = listed_left;
    if (tried_in_shard) {
        scores->tried = *tried_in_shard;
        scores->without_gain = 0;
    }
}

bool scores_are_out_of_patience(const struct scores *scores, uint64_t patience)
{
    return scores->best && !scores->listed_left && scores->without_gain >= patience;
}

uint64_t scores_common_failures(const struct scores *scores)
{
    return scores->common_failure ? scores->new_results : 0;
}
