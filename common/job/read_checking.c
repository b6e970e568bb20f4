/* What a job takes to be right: tolerances, order, determinism and the checker. */
#include "common/job/reader.h"

#include <float.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

/* Members that `node` lacks stay as they are. */
static bool read_tolerance(struct reader *reader, const cJSON *node, struct output_rules *rules)
{
    static const char *const KEYS[] = {"rtol", "atol", "mismatch", NULL};
    const cJSON *mismatch = json_get(node, "mismatch");
    return reader_check_keys(reader, node, KEYS) &&
           reader_number(reader, json_get(node, "rtol"), 0, DBL_MAX, &rules->rtol) &&
           reader_number(reader, json_get(node, "atol"), 0, DBL_MAX, &rules->atol) &&
           reader_number(reader, mismatch, 0, DBL_MAX, &rules->mismatch) &&
           (rules->mismatch < 1 ||
            reader_fail(reader, mismatch, "is a share of the elements, and must be less than 1"));
}

/* Reads the `tolerance` and `order` of one output. */
static bool read_rules(struct reader *reader, const cJSON *output, struct output_rules *rules)
{
    static const char *const ORDERS[] = {"same", "any"};
    int is_any = 0;
    bool ok = read_tolerance(reader, json_get(output, "tolerance"), rules) &&
              reader_choice(reader, json_get(output, "order"), "order", ORDERS, COUNT_OF(ORDERS),
                            &is_any);
    rules->any_order = is_any;
    return ok;
}

static bool has_float_output(const struct job *job)
{
    for (size_t i = 0; i < job->argument_count; i++)
        if (argument_is_output(&job->arguments[i]) && dtype_is_float(job->arguments[i].type))
            return true;
    return false;
}

static bool read_argument_rules(struct reader *reader, const cJSON *node, struct argument *argument)
{
    const cJSON *tolerance = json_get(node, "tolerance"), *order = json_get(node, "order");
    bool is_float = dtype_is_float(argument->type);
    if (!argument_is_output(argument) && (tolerance || order))
        return reader_fail(reader, tolerance ? tolerance : order,
                           "only an out or inout buffer is compared");
    if (!is_float && json_get(tolerance, "rtol"))
        return reader_fail(reader, json_get(tolerance, "rtol"), "integers take only an atol");
    if (argument->type == DTYPE_BOOL && json_get(tolerance, "atol"))
        return reader_fail(reader, json_get(tolerance, "atol"), "booleans take only a mismatch");
    argument->rules = reader->job->rules;
    /* An atol that was meant for floats must not loosen the indices or counts beside them. */
    if (!is_float && has_float_output(reader->job))
        argument->rules.atol = -1;
    return read_rules(reader, node, &argument->rules);
}

static bool read_named_outputs(struct reader *reader, const cJSON *object)
{
    static const char *const KEYS[] = {"tolerance", "order", NULL};
    struct job *job = reader->job;
    if (!reader_check_map(reader, object, JOB_MAX_ARGUMENTS))
        return false;
    job->outputs = xcalloc(cJSON_GetArraySize(object) + 1, sizeof *job->outputs);
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        struct named_output *output = &job->outputs[job->output_count++];
        *output = (struct named_output){xstrdup(member->string), OUTPUT_RULES_UNSET};
        if (!reader_check_keys(reader, member, KEYS) || !read_rules(reader, member, &output->rules))
            return false;
    }
    return true;
}

static bool read_checker(struct reader *reader, const cJSON *node)
{
    static const char *const KEYS[] = {"function", "source", NULL};
    struct job *job = reader->job;
    const cJSON *function = node, *source = json_get(node, "source");
    if (!node)
        return true;
    if (cJSON_IsObject(node) && !(reader_check_keys(reader, node, KEYS) &&
                                  (function = reader_require(reader, node, "function"))))
        return false;
    if (!reader_text(reader, function, &job->checker.function) ||
        !reader_path(reader, source, &job->checker.source))
        return false;
    if (!text_is_identifier(job->checker.function))
        return reader_fail(reader, function, "must be the name of a function");
    if (source && job->language->has_server)
        return reader_fail(reader, source, "a %s job's checker is a function of its own file",
                           job->language->name);
    if (!source && job->language->has_device_code)
        return reader_fail(reader, node,
                           "runs on the host, so it needs a C file of its own: "
                           "{\"function\": \"%s\", \"source\": \"check.c\"}",
                           job->checker.function);
    if (!source)
        job->checker.source = xstrdup(job->source);
    return true;
}

bool read_checking(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *root = reader->root, *node;
    job->rules = OUTPUT_RULES_UNSET;
    if (!read_tolerance(reader, json_get(root, "tolerance"), &job->rules))
        return false;
    struct argument *argument = job->arguments;
    cJSON_ArrayForEach (node, json_get(root, "arguments"))
        if (!read_argument_rules(reader, node, argument++))
            return false;
    return read_named_outputs(reader, json_get(root, "outputs")) &&
           reader_flag(reader, json_get(root, "deterministic"), &job->is_deterministic) &&
           read_checker(reader, json_get(root, "checker"));
}
