/* What a compiler's complaints about the glue say about the job. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/glue/abi.h"
#include "common/glue/glue.h"
#include "common/source/names.h"

enum {
    SITES_OF_A_KIND = GLUE_SITE_SETUP - GLUE_SITE_FUNCTION
};

/* The job's text at a site, and what to call it. */
struct site {
    const char *text, *noun;
    const struct launch *launch; /* unless it is a symbol or shared bytes */
};

static bool find_site(const struct plan *plan, long number, struct site *out)
{
    size_t index = (size_t)number % SITES_OF_A_KIND;
    long kind = number - (long)index;
    const struct launch *launch = index < plan->launch_count ? plan->launches[index].launch : NULL;
    *out = (struct site){0};
    if (kind == GLUE_SITE_FUNCTION && launch)
        *out = (struct site){launch->kernel, launch->is_launcher ? "launcher" : "kernel", launch};
    else if (kind == GLUE_SITE_SETUP && launch)
        *out = (struct site){launch->setup, "setup", launch};
    else if (kind == GLUE_SITE_SHARED && launch)
        *out = (struct site){launch->shared_source, "constant", NULL};
    else if (kind == GLUE_SITE_SYMBOL && index < plan->job->argument_count)
        *out = (struct site){plan->job->arguments[index].symbol,
                             "__constant__ or __device__ variable", NULL};
    return out->text;
}

static long number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtol(at + strlen(label), NULL, 10) : 0;
}

static const char *describe_argument(const struct argument *argument)
{
    static const char *const NAMES[] = {[ARGUMENT_BUFFER] = "a buffer",
                                        [ARGUMENT_STRUCT] = "a struct",
                                        [ARGUMENT_TENSOR_MAP] = "a tensor map",
                                        [ARGUMENT_STREAM] = "a stream"};
    return argument->kind == ARGUMENT_SCALAR ? dtype_name(argument->type) : NAMES[argument->kind];
}

static void describe_parameter(long kind, long bytes, struct buf *out)
{
    if (kind == ISOTUNE_POINTER || kind == ISOTUNE_STREAM)
        buf_puts(out, kind == ISOTUNE_POINTER ? "a pointer" : "a cudaStream_t");
    else if (kind == ISOTUNE_FLOAT)
        buf_puts(out, bytes == sizeof(float) ? "a float" : "a double");
    else if (kind == ISOTUNE_OBJECT)
        buf_puts(out, "a struct");
    else
        buf_printf(out, "%s %ld-bit integer", bytes == 1 ? "an" : "a", bytes % 1024 * 8);
}

static bool refuse_count(const struct plan *plan, const struct site *site, long count,
                         struct err *err)
{
    const struct launch *launch = site->launch;
    if (count >= 0 && (size_t)count < launch->arg_count)
        return err_set(err, ERR_INPUT,
                       "%s %s takes %ld arguments, but the job passes %zu; %s is one too many",
                       site->noun, site->text, count, launch->arg_count,
                       plan->job->arguments[launch->args[count]].name);
    return err_set(err, ERR_INPUT, "%s %s takes %ld arguments, but the job passes %zu", site->noun,
                   site->text, count, launch->arg_count);
}

bool glue_check_arguments(const struct plan *plan, const char *log, struct err *err)
{
    const char *values = strstr(log, "[with Fits=false, Site=");
    const char *error = strstr(log, ": error: "),
               *next = error ? strstr(error + 1, ": error: ") : NULL;
    struct site site;
    if (!values || (next && next < values) ||
        !find_site(plan, number_after(values, "Site="), &site) || !site.launch)
        return true;
    long index = number_after(values, "Index="), bytes = number_after(values, "Bytes=");
    if (index < 0 || (size_t)index >= site.launch->arg_count)
        return refuse_count(plan, &site, bytes, err);
    const struct argument *argument = &plan->job->arguments[site.launch->args[index]];
    size_t passed = plan_passed_bytes(plan, site.launch->args[index]);
    struct buf taken = {0};
    describe_parameter(number_after(values, "Kind="), bytes, &taken);
    if (passed == (size_t)bytes)
        err_set(err, ERR_INPUT, "argument %s is %s, but parameter %ld of %s %s is %s",
                argument->name, describe_argument(argument), index + 1, site.noun, site.text,
                taken.data);
    else
        err_set(err, ERR_INPUT,
                "argument %s has %zu bytes, but parameter %ld of %s %s takes %ld: it is %s, not %s",
                argument->name, passed, index + 1, site.noun, site.text, bytes, taken.data,
                describe_argument(argument));
    buf_clear(&taken);
    return false;
}

static bool uses_macro(const struct job *job, const char *expression)
{
    for (size_t i = 0; i < job->parameter_count; i++)
        if (source_mentions(expression, job->parameters[i].name))
            return true;
    for (size_t i = 0; i < job->define_count; i++)
        if (source_mentions(expression, job->defines[i].name))
            return true;
    return false;
}

/* A name that is wrong only for some values, as with a disabled template, is the config's fault. */
bool glue_is_wrong_for_all(const struct job *job, const char *expression, const char *message)
{
    if (!uses_macro(job, expression))
        return true;
    const char *unknown = strstr(message, "has no member \"");
    if (!unknown && strstr(message, "is undefined"))
        unknown = strstr(message, "identifier \"");
    if (!unknown)
        return false;
    unknown = strchr(unknown, '"') + 1;
    char *word = xstrndup(unknown, strcspn(unknown, "\""));
    bool written = source_mentions(expression, word);
    free(word);
    return written;
}

bool glue_check_names(const struct plan *plan, const char *error, struct err *err)
{
    const char *message = strstr(error, "error");
    struct site site;
    if (strncmp(error, GLUE_FILE, strlen(GLUE_FILE)) != 0 || !error[strlen(GLUE_FILE)] ||
        !message || !find_site(plan, strtol(error + sizeof GLUE_FILE, NULL, 10), &site))
        return true;
    if (site.launch && strstr(message, "too few arguments in function call"))
        return err_set(err, ERR_INPUT,
                       "%s %s takes more arguments than the %zu that the job passes", site.noun,
                       site.text, site.launch->arg_count);
    if (strstr(message, "__global__ function call must be configured"))
        return err_set(err, ERR_INPUT, "%s is a __global__ function; name it as \"kernel\"",
                       site.text);
    if (site.launch && strstr(message, "is undefined in device code"))
        return err_set(err, ERR_INPUT, "%s is a host function; name it as \"launcher\"", site.text);
    if (!glue_is_wrong_for_all(plan->job, site.text, message))
        return true;
    if (strstr(message, "prototype_of"))
        return err_set(
            err, ERR_INPUT,
            "%s '%s' is not one function of %s: give all its template arguments, or choose "
            "among overloads with a cast",
            site.noun, site.text, plan->source);
    return err_set(err, ERR_INPUT, "%s has no %s '%s' (%s)", plan->source, site.noun, site.text,
                   message);
}
