/* Runs the reference, then the config, and checks the config as isotune does. */
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "repro.h"

/* Some kernels go wrong only through what an earlier launch left behind. */
enum {
    ROUNDS = 3
};

static void *make_value(const struct argument *argument, size_t index)
{
    char *value = allocate(argument->kind <= SCRATCH ? sizeof(word) : argument->bytes);
    if (argument->kind <= SCRATCH)
        memcpy(value, &buffers[index].address, sizeof(word));
    if (argument->kind == VALUE)
        memcpy(value, argument->image, argument->bytes);
    for (size_t i = 0; i < argument->pointer_count; i++) {
        struct pointer pointer = argument->pointers[i];
        memcpy(value + pointer.offset, &buffers[pointer.argument].address, sizeof(word));
    }
    return value;
}

static void copy_to_symbol(const struct argument *argument, size_t index, const void *value)
{
    word target = device_symbol(index, argument->bytes);
    const struct buffer *buffer = &buffers[index];
    if (buffer->argument)
        value = buffer->initial + (buffer->address - buffer->region);
    if (target)
        device_upload(target, value, argument->bytes);
}

static void set_up(const struct unit *unit, void **values)
{
    buffers_place(unit);
    buffers_reset(true);
    for (size_t i = 0; i < unit->argument_count; i++)
        values[i] = make_value(&unit->arguments[i], i);
    device_load(unit, values);
    for (size_t i = 0; i < unit->argument_count; i++)
        if (unit->arguments[i].is_symbol)
            copy_to_symbol(&unit->arguments[i], i, values[i]);
}

void values_select(const struct launch *launch, void *const *values, void **passed)
{
    for (size_t i = 0; i < launch->arg_count; i++)
        passed[i] = values[launch->args[i]];
}

static void launch_range(const struct unit *unit, size_t first, size_t end, void **values)
{
    watch_start();
    for (size_t i = first; i < end; i++) {
        void *passed[MAX_ARGUMENTS];
        values_select(&unit->launches[i], values, passed);
        device_launch(&unit->launches[i], i, passed,
                      i + 1 < end && unit->launches[i + 1].programmatic);
    }
    watch_stop();
    buffers_check_guards();
}

/* What a layout step writes to the outputs is undone. */
static void launch_all(const struct unit *unit, void **values)
{
    size_t layout_count = unit->launches->is_layout;
    buffers_reset(true);
    if (layout_count) {
        launch_range(unit, 0, layout_count, values);
        buffers_reset(false);
    }
    launch_range(unit, layout_count, unit->launch_count, values);
}

static void free_values(const struct unit *unit, void **values)
{
    for (size_t i = 0; i < unit->argument_count; i++)
        free(values[i]);
}

/* False if no output has anything to be compared with. */
static bool find_expected(char **expected)
{
    const struct unit *reference = problem.reference;
    void *values[MAX_ARGUMENTS];
    bool any = false;
    state.in_reference = true;
    if (reference) {
        set_up(reference, values);
        launch_all(reference, values);
    }
    for (size_t i = 0; i < problem.candidate->argument_count; i++) {
        const struct argument *argument = &problem.candidate->arguments[i];
        if (reference && argument->kind == OUTPUT)
            expected[i] = buffer_read(&buffers[i]);
        else if (argument->expected.kind == FROM_FILE)
            expected[i] = data_make(argument, &argument->expected);
        any |= expected[i] != NULL;
    }
    if (reference)
        free_values(reference, values);
    state.in_reference = false;
    return any;
}

static void compare_outputs(char *const *expected)
{
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        if (!expected[i])
            continue;
        char *got = buffer_read(&buffers[i]);
        compare_output(buffers[i].argument, got, expected[i]);
        free(got);
    }
}

/* From there a launcher finds the job's own libraries and data files. */
static void enter_sources(void)
{
    char path[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", path, sizeof path - 1) > 0 && chdir(dirname(path)) != 0)
        trouble("cannot enter %s", path);
    if (chdir("src") != 0)
        trouble("cannot enter %s/src", path);
}

int main(int argc, char **argv)
{
    static char *expected[MAX_ARGUMENTS];
    void *values[MAX_ARGUMENTS];
    if (argc == 2 && strcmp(argv[1], "--exact") == 0)
        state.mode = EXACT;
    else if (argc == 2 && strcmp(argv[1], "--wide") == 0)
        state.mode = WIDE;
    else if (argc > 1)
        trouble("usage: repro [--exact]");
    enter_sources();
    for (const char *const *variable = problem.environment; *variable; variable += 2)
        setenv(variable[0], variable[1], 1);
    device_open();
    bool compared = state.mode == GUARDED && find_expected(expected);
    set_up(problem.candidate, values);
    for (int round = 0; round < (state.mode == EXACT ? 1 : ROUNDS); round++) {
        launch_all(problem.candidate, values);
        compare_outputs(expected);
    }
    free_values(problem.candidate, values);
    pass(compared);
}
