#include "worker/run/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    ALIGNMENT = 128
};

static void write_value(unsigned char *value, const struct plan *plan, size_t index,
                        const struct buffer *buffers)
{
    const struct argument *argument = &plan->job->arguments[index];
    if (argument->kind == ARGUMENT_BUFFER)
        memcpy(value, &buffers[index].address, sizeof(word));
    else if (plan->arguments[index].image)
        memcpy(value, plan->arguments[index].image, plan->arguments[index].bytes);
    for (size_t i = 0; i < argument->field_count; i++) {
        const struct field *field = &argument->fields[i];
        if (!field->value)
            memcpy(value + field->offset, &buffers[field->buffer].address, sizeof(word));
    }
}

void arguments_build(struct arguments *arguments, const struct plan *plan,
                     const struct buffer *buffers)
{
    arguments_clear(arguments);
    size_t count = plan->job->argument_count, total = 1;
    for (size_t i = 0; i < count; i++)
        total += plan_passed_bytes(plan, i) + ALIGNMENT;
    unsigned char *next = arguments->storage = xcalloc(total, 1);
    for (size_t i = 0; i < count; i++) {
        next += -(uintptr_t)next % ALIGNMENT;
        write_value(next, plan, i, buffers);
        arguments->values[i] = next;
        arguments->bytes[i] = plan_passed_bytes(plan, i);
        next += arguments->bytes[i];
    }
}

void **arguments_of_launch(const struct arguments *arguments, const struct launch *launch)
{
    void **values = xcalloc(launch->arg_count + 1, sizeof *values);
    for (size_t i = 0; i < launch->arg_count; i++)
        values[i] = arguments->values[launch->args[i]];
    return values;
}

bool arguments_copy_to_symbol(struct backend *backend, const struct arguments *arguments,
                              const struct job *job, const struct buffer *buffers, size_t index,
                              word target, size_t room, struct failure *failure)
{
    const struct argument *argument = &job->arguments[index];
    bool is_buffer = argument->kind == ARGUMENT_BUFFER;
    size_t bytes = is_buffer ? buffers[index].bytes : arguments->bytes[index];
    if (bytes > room)
        return err_set(&failure->err, ERR_INPUT,
                       "argument %s has %zu bytes, but the symbol %s holds only %zu",
                       argument->name, bytes, argument->symbol, room);
    if (!is_buffer)
        return backend->calls->upload(backend, target, arguments->values[index], bytes, failure);
    void *data = xcalloc(bytes + 1, 1);
    bool ok = backend->calls->download(backend, data, buffers[index].address, bytes, failure) &&
              backend->calls->upload(backend, target, data, bytes, failure);
    free(data);
    return ok;
}

void arguments_clear(struct arguments *arguments)
{
    free(arguments->storage);
    arguments->storage = NULL;
}

const char *binary_kernel_name(const struct binary *binary, size_t index)
{
    return json_string(cJSON_GetArrayItem(json_get(binary->json, "kernels"), (int)index), "name",
                       "");
}
