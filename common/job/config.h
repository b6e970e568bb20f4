/* Configs as JSON, text and values. */
#ifndef ISOTUNE_CONFIG_H
#define ISOTUNE_CONFIG_H

#include "common/job/job.h"

uint32_t *config_copy(const struct job *job, const uint32_t *config);
bool config_same(const struct job *job, const uint32_t *a, const uint32_t *b);
/* One of the job's `configs`. */
const uint32_t *config_listed(const struct job *job, size_t index);
bool config_is_listed(const struct job *job, const uint32_t *config);
cJSON *config_to_json(const struct job *job, const uint32_t *config);
/* A new config, or NULL with ERR_INPUT if a name or value is missing or unknown. */
uint32_t *config_from_json(const struct job *job, const cJSON *json, struct err *err);
/* "A=1,B=half", from a config's JSON. The caller frees it. */
char *config_describe(const cJSON *json);
/* The same, from the config itself. */
char *config_name(const struct job *job, const uint32_t *config);
/* Reads what config_describe writes. Parameters left out take the default's values. */
uint32_t *config_from_text(const struct job *job, const char *text, struct err *err);
/* The variables for expr_eval. They borrow from the job: free the array alone. */
struct value *config_values(const struct job *job, const uint32_t *config);
/* The index of that value, else of an equal number (1.0 or true for 1), else `total`. */
size_t config_find_value(const struct parameter *parameter, const struct value *value);
/* The first constraint that does not hold for the config, or NULL. */
const struct expr *config_broken_constraint(const struct job *job, const uint32_t *config);

#endif
