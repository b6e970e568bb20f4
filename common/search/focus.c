#include "common/search/focus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_NARROW = 8,    /* dimensions */
    SHARPEN_AFTER = 8, /* results for each dimension, up to MAX_NARROW */
    /* A review waits for a share of the results so far, between two limits. */
    REVIEW_SHARE = 12,
    MIN_NEWS = 6,
    MAX_NEWS = 16,
    MAX_FITTED = 128,
    STEPS = 6,
    STEPS_TO_RESUME = 24,
    MIN_FAILURES = 3
};

/* Few results can only show broad trends. With more, the model looks at finer detail. */
static const float SHARPENING = 2.5F;
static const float SOME_FAILURES = 0.05F, MANY_FAILURES = 0.25F;
/* Failures follow a pattern if so much of their variance can be predicted. */
static const float PATTERN = 0.4F;
/* With an evenness above this, fitted weights add more error than knowledge. */
static const float UNEVEN = 0.65F;
/* A weight under this share of the mean is mostly chance, and would buy runs of the same kernel. */
static const float NEGLIGIBLE = 0.3F;
/* Of all dimensions' usual weight. With more, results would say nothing of other values. */
static const float HEAVIEST = 0.5F;
/* Below 1, so that a parameter that has been misjudged still changes now and then. */
static const float APPEAL_EXPONENT = 0.6F;

void focus_init(struct focus *focus, const struct visited *visited)
{
    *focus = (struct focus){.visited = visited, .with_failures = true};
    relevance_init(&focus->speed, visited->parameters, visited->parameter_count);
    relevance_init(&focus->failure, visited->parameters, visited->parameter_count);
    const struct features *features = model_features(focus->speed.model);
    focus->is_wide = features->dimensions > MAX_NARROW;
    focus->weights = xcalloc(features->count, sizeof *focus->weights);
}

void focus_clear(struct focus *focus)
{
    relevance_clear(&focus->speed);
    relevance_clear(&focus->failure);
    free(focus->weights);
}

/* To an even selection of the entries whose target is not NAN; there are `known` of them. */
static void fit(struct relevance *relevance, const struct history *history, float *targets,
                size_t known, int steps)
{
    const uint32_t *configs[MAX_FITTED];
    size_t count = 0;
    for (size_t i = 0, credit = 0; i < history->count; i++) {
        credit += isnan(targets[i]) ? 0 : MAX_FITTED;
        if (isnan(targets[i]) || credit < known)
            continue;
        credit -= known;
        configs[count] = history_config(history, i);
        targets[count++] = targets[i];
    }
    relevance_fit(relevance, configs, targets, count, steps);
}

/* Returns the share of the results that are failures with a pattern. */
static float fit_failures(struct focus *focus, const struct history *history, int steps)
{
    float targets[MODEL_CAPACITY];
    size_t failed = 0;
    for (size_t i = 0; i < history->count; i++) {
        double time_ms = history->entries[i].time_ms;
        targets[i] = isnan(time_ms) ? NAN : (float)(time_ms < INFINITY);
        failed += time_ms == INFINITY;
    }
    float share = (float)failed / (float)(failed + history->working);
    bool is_worth_it =
        failed >= MIN_FAILURES && share >= (focus->is_wide ? SOME_FAILURES : MANY_FAILURES);
    if (is_worth_it)
        fit(&focus->failure, history, targets, failed + history->working, steps);
    focus->with_failures = !is_worth_it || focus->failure.skill > PATTERN;
    return is_worth_it && focus->with_failures ? share : 0;
}

/* Speeds and not ranks, which would make much of the noise among configs that run the same. */
static void fit_speeds(struct focus *focus, const struct history *history, int steps)
{
    float targets[MODEL_CAPACITY];
    double best_ms = history->entries[history->ranking[0]].time_ms;
    for (size_t i = 0; i < history->count; i++) {
        double time_ms = history->entries[i].time_ms;
        targets[i] = !isfinite(time_ms) ? NAN : time_ms > 0 ? (float)fmax(best_ms / time_ms, 0) : 1;
    }
    fit(&focus->speed, history, targets, history->working, steps);
}

/* From 1 if all dimensions have the same effect, down to the share of those that have any. */
static float evenness(const struct relevance *relevance)
{
    const struct features *features = model_features(relevance->model);
    float roots = 0, total = 0, weight = 0;
    for (size_t f = 0; f < features->count; f++) {
        weight += relevance->weights[f];
        if (f + 1 < features->count &&
            features->items[f + 1].dimension == features->items[f].dimension)
            continue;
        roots += sqrtf(weight);
        total += weight;
        weight = 0;
    }
    return roots * roots / total / (float)features->dimensions;
}

/* Brings a small weight nearer to zero, and a large one no further than `most`. */
static float temper(float weight, float negligible, float most)
{
    weight *= weight / (weight + negligible);
    return weight / (1 + weight / most);
}

static void weigh(struct focus *focus, float failing)
{
    const struct features *features = model_features(focus->speed.model);
    float of_speed = 0, of_failure = 0;
    for (size_t f = 0; f < features->count; f++) {
        of_speed += focus->speed.weights[f];
        of_failure += focus->failure.weights[f];
    }
    memset(focus->appeal, 0, sizeof focus->appeal);
    for (size_t f = 0; f < features->count; f++) {
        float weight = 1, tempered = 1;
        if (focus->is_selective) {
            weight = focus->speed.weights[f] +
                     failing * focus->failure.weights[f] * of_speed / of_failure;
            tempered = temper(weight, NEGLIGIBLE * of_speed / (float)features->count,
                              HEAVIEST * (float)features->dimensions);
        }
        focus->weights[f] = focus->sharpness * tempered;
        focus->appeal[features->items[f].parameter] += weight;
    }
    for (size_t i = 0; i < focus->visited->parameter_count; i++)
        focus->appeal[i] = powf(focus->appeal[i], APPEAL_EXPONENT);
}

bool focus_review(struct focus *focus, const struct history *history)
{
    uint64_t told = focus->visited->told, news = told - focus->told_at_review;
    if (focus->told_at_review && news < MAX_NEWS && (news < MIN_NEWS || news < told / REVIEW_SHARE))
        return false;
    focus->told_at_review = told;
    size_t dimensions =
        focus->is_wide ? MAX_NARROW : model_features(focus->speed.model)->dimensions;
    float sharpness = focus->sharpness;
    bool was_with_failures = focus->with_failures;
    int steps = news > MAX_FITTED / 2 ? STEPS_TO_RESUME : STEPS;
    float failing = fit_failures(focus, history, steps);
    if (focus->is_wide)
        fit_speeds(focus, history, steps);
    focus->is_selective = focus->is_wide && evenness(&focus->speed) < UNEVEN;
    size_t modelled = focus->with_failures ? history->count : history->working;
    focus->sharpness = modelled >= SHARPEN_AFTER * dimensions ? SHARPENING : 1;
    weigh(focus, failing);
    return focus->is_wide || focus->sharpness != sharpness ||
           focus->with_failures != was_with_failures;
}

size_t focus_pick(const struct focus *focus, struct rng *rng)
{
    size_t chosen = 0;
    float total = 0;
    for (size_t i = 0; i < focus->visited->parameter_count; i++)
        total += focus->appeal[i];
    double left = rng_unit(rng) * total;
    for (size_t i = 0; i < focus->visited->parameter_count && left >= 0; i++) {
        chosen = focus->appeal[i] > 0 ? i : chosen;
        left -= focus->appeal[i];
    }
    return chosen;
}
