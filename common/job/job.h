/* A validated job. It does no I/O: paths are names in the snapshot. Immutable once parsed. */
#ifndef ISOTUNE_JOB_H
#define ISOTUNE_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/json.h"
#include "common/base/string_list.h"
#include "common/expr/expr.h"
#include "common/job/device.h"
#include "common/job/dtype.h"
#include "common/job/language.h"

enum {
    JOB_MAX_PARAMETERS = 256,
    JOB_MAX_ARGUMENTS = 100,
    JOB_MAX_LAUNCHES = 16,
    JOB_MAX_VALIDATIONS = 64,
    JOB_MAX_VALUES = 1000000, /* of all parameters and problem constants together */
    JOB_MAX_CONSTANTS = 1024,
    JOB_MAX_VARIABLES = 256,
    JOB_MAX_VARIABLE_BYTES = 32768,
    JOB_MAX_ITEMS = 4096, /* of any other list */
    JOB_MAX_NAME_BYTES = 128
};

#define JOB_MAX_BUFFER_BYTES (INT64_C(1) << 48)

enum strategy {
    STRATEGY_AUTO,
    STRATEGY_EVOLUTION,
    STRATEGY_RANDOM,
    STRATEGY_EXHAUSTIVE
};

/*
 * A config is an array of uint32_t: for each parameter, an index into its values. Parameters are
 * sorted by name, and parameter i is variable slot i in every expression but a fill's.
 */
struct parameter {
    char *name;
    struct value *values;
    size_t count;  /* the values that are searched */
    size_t total;  /* those, then any that only the default or the reference names */
    bool computed; /* by expressions, so the values may follow the problem or the device */
};

enum argument_kind {
    ARGUMENT_SCALAR,
    ARGUMENT_BUFFER,
    ARGUMENT_STRUCT,
    ARGUMENT_TENSOR_MAP,
    ARGUMENT_STREAM
};
enum role {
    ROLE_IN,
    ROLE_OUT,
    ROLE_INOUT,
    ROLE_SCRATCH
};
enum fill_kind {
    FILL_NONE,
    FILL_NORMAL,
    FILL_UNIFORM,
    FILL_CONSTANT,
    FILL_EXPR,
    FILL_FILE,
    FILL_POINTERS /* of a table of pointers, which is a scratch buffer */
};

/* Never FILL_NONE for `in` and `inout` buffers. It cannot depend on parameters. */
struct fill {
    enum fill_kind kind;
    double low, high; /* integers include both ends */
    struct value constant;
    struct expr *expr;    /* slot 0 is the index `i` */
    char *file;           /* .npy or raw */
    bool follows_problem; /* the job names the file with a constant in braces */
    /* Pointer i leads into argument targets[i % target_count], `stride` elements on for each lap.
     */
    size_t *targets, target_count;
    uint64_t stride;
};

/* One number or pointer of a struct. */
struct field {
    size_t entry;  /* of the job's `fields`, which may be an array or a struct */
    size_t offset; /* in C layout */
    enum dtype type;
    struct expr *value; /* NULL for a pointer */
    size_t buffer;      /* the argument that a pointer names */
};

/* How an output is compared. A negative number is one that the job does not give. */
struct output_rules {
    double rtol, atol;
    double mismatch; /* the share of elements that may be outside the tolerance */
    bool any_order;
};
#define OUTPUT_RULES_UNSET ((struct output_rules){-1, -1, -1, false})

/* An output of a job that has no `arguments`, under the name that its worker gives it. */
struct named_output {
    char *name;
    struct output_rules rules; /* its own, without the job's */
};

struct argument {
    char *name;
    enum argument_kind kind;
    enum dtype type;
    bool pass;
    char *symbol;       /* a __constant__ or __device__ variable that gets a copy, or NULL */
    struct expr *value; /* scalar */
    /* buffer */
    struct expr *count; /* depends on parameters only for ROLE_SCRATCH */
    size_t offset;      /* elements past a 256-byte boundary */
    enum role role;
    struct fill fill;
    struct fill expected; /* with REFERENCE_FILES: a file or an expression, or else unchecked */
    struct output_rules rules; /* its own over the job's */
    /* struct */
    struct field *fields;
    size_t field_count, struct_bytes;
    /* tensor map; dimension 0 is innermost, and `strides` (bytes) are NULL when dense */
    size_t of, rank;
    struct expr *dims[5], *strides[4], *box[5], *swizzle;
};

/* One call of a function. Each pointer but `args` is NULL where the job leaves it out. */
struct launch {
    char *kernel;     /* the function's name, of whatever kind it is */
    bool is_launcher; /* it is a host function that launches what it likes, and has no geometry */
    bool is_layout;   /* it runs untimed before the others */
    char *setup;      /* of a launcher */
    struct expr *grid[3], *block[3], *cluster[3], *shared_bytes, *cooperative, *programmatic, *when;
    char *shared_source; /* a C++ constant in place of `shared_bytes` */
    size_t *args;        /* indices into the job's arguments */
    size_t arg_count;
};

enum reference_kind {
    REFERENCE_FIRST,  /* the first config that runs */
    REFERENCE_CONFIG, /* named, or the default */
    REFERENCE_KERNEL, /* for python: another function of the file */
    REFERENCE_FILES,
    REFERENCE_NONE, /* always, for a command */
};

struct reference {
    enum reference_kind kind;
    /* CONFIG: that config. KERNEL: the one whose values its macros and expressions see. */
    uint32_t *config;
    char *source; /* KERNEL; the job's own if it named none */
    struct launch launch, layout;
};

struct checker {
    char *function; /* NULL if the job has none */
    char *source;   /* the job's own if it named none */
};

struct define {
    char *name;
    struct expr *value;
};

struct search_settings {
    enum strategy strategy;
    bool has_seed;
    uint64_t seed;
    size_t population, generations;
    double crossover;
};

struct job {
    cJSON *json; /* as it was parsed */
    struct device device;
    char *name, *source, *arch, *interpreter; /* all but the name may be NULL */
    const struct language *language;
    bool uses_nvcc; /* for its configs; a reference launcher does in any case */
    enum gpu_need gpu;
    struct string_list include_dirs, files, options, command, build;
    cJSON *environment; /* an object of strings; NULL if it sets none */
    cJSON *problem;     /* evaluated; an object, never NULL */
    struct parameter *parameters;
    size_t parameter_count;
    struct expr **constraints;
    size_t constraint_count;
    uint32_t *configs; /* those that the job lists, end to end and without repeats */
    size_t config_count;
    bool configs_are_space; /* the job has no `parameters`: they were gathered from the list */
    struct define *defines;
    size_t define_count;
    struct argument *arguments;
    size_t argument_count;
    struct launch *launches; /* one for a plain `kernel`; for python it names the function */
    size_t launch_count;
    struct launch layout;     /* its `kernel` is NULL if the job has none */
    uint32_t *default_config; /* or NULL */
    struct reference reference;
    struct output_rules rules; /* for all outputs */
    struct named_output *outputs;
    size_t output_count;
    bool is_deterministic;
    struct checker checker;
    /* This job at each problem of `validate`. A config of this job means the same in those. */
    struct job **validations;
    size_t validation_count;
    const struct job *base;    /* whose validation this is, or NULL */
    struct workload *workload; /* or NULL; see workload.h */
    struct search_settings search;
    bool warm_cache, steady_load;
    uint64_t budget_candidates; /* with the strategy's default filled in; UINT64_MAX for all */
    double budget_seconds;      /* 0 for none */
    uint64_t budget_patience;   /* UINT64_MAX for none */
    double compile_seconds, run_seconds;
    double wait_seconds; /* in all, for a GPU that no other program is using */
};

/*
 * A NULL `device` is the nominal one. Errors are ERR_INPUT and begin with a place that
 * json_locate understands, then ": ".
 */
struct job *job_parse(const cJSON *json, const struct device *device, struct err *err);
/* Reads only what counting the space needs, so the job need not name a kernel and cannot run. */
struct job *job_parse_space(const cJSON *json, const struct device *device, struct err *err);
void job_free(struct job *job);
/* Whether a candidate runs the user's code on the CPU, with all the rights of its worker. */
bool job_runs_host_code(const struct job *job);
/* Whether the job or its reference is a launcher. */
bool job_has_launcher(const struct job *job);
/* Whether an argument, a launch's geometry or an option depends on that parameter. */
bool job_uses_at_run_time(const struct job *job, size_t parameter);
/* Whether any output is compared or handed to a checker. */
bool job_checks_outputs(const struct job *job);
bool job_compiles_checker(const struct job *job);
bool argument_is_output(const struct argument *argument);
const char *strategy_name(enum strategy strategy);
bool strategy_from_name(const char *name, enum strategy *out);
/* What a job gets that says nothing of its search, or of its budget in candidates. */
struct search_settings search_settings_default(void);
uint64_t search_settings_budget(const struct search_settings *settings);
/* The index of the parameter of that name, or `parameter_count`. */
size_t job_find_parameter(const struct job *job, const char *name);

#endif
