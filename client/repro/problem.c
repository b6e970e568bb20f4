/* The job's arguments and launches, as the tables of kit/repro.h. */
#include <stdlib.h>

#include "client/output/c_text.h"
#include "client/repro/folder.h"
#include "common/base/mem.h"
#include "common/job/fill.h"
#include "common/policy/guards.h"

struct writer {
    const struct folder *folder;
    const struct unit *unit;
    struct buf out;
    struct err *err;
};

static void write_text(struct buf *out, const char *text)
{
    c_write_quoted(out, &(struct value){.kind = VALUE_STRING, .string = (char *)text});
}

static void write_string(struct buf *out, const char *key, const char *text)
{
    buf_printf(out, ".%s = ", key);
    write_text(out, text);
}

static void write_list(struct buf *out, const char *key, const int64_t *items, size_t count)
{
    buf_printf(out, ", .%s = {", key);
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%lld", i ? ", " : "", (long long)items[i]);
    buf_puts(out, count ? "}" : "0}");
}

/* The kit has no expressions, so it gets their values in a file. */
static bool store_values(struct writer *writer, const struct filler *filler, size_t index,
                         const char *name)
{
    const struct plan_argument *planned = &writer->unit->plan->arguments[index];
    void *data = xcalloc(planned->bytes, 1);
    bool ok = filler_read(filler, 0, planned->count, data, writer->err) &&
              folder_put(writer->folder, name, data, planned->bytes, writer->err);
    free(data);
    return ok;
}

static bool write_file_data(struct writer *writer, size_t index, const struct fill *fill)
{
    const struct plan *plan = writer->unit->plan;
    const struct argument *argument = &plan->job->arguments[index];
    const struct unit *owner =
        expr_is_constant(argument->count) ? writer->folder->units : writer->unit;
    char *sources = xasprintf("%s/src", writer->folder->path);
    char *name = fill->kind == FILL_FILE
                     ? xasprintf("src/%s", fill->file)
                     : xasprintf("data/%s-%zu.raw",
                                 fill == &argument->expected ? "expected" : owner->name, index);
    struct filler filler;
    bool ok =
        filler_open(&filler, argument, fill, plan->arguments[index].count, sources, writer->err) &&
        (fill->kind == FILL_FILE || owner != writer->unit ||
         store_values(writer, &filler, index, name));
    buf_puts(&writer->out, "{FROM_FILE, ");
    buf_puts(&writer->out, ".file = \"../\" ");
    write_text(&writer->out, name);
    buf_printf(&writer->out, ", .offset = %zu}", filler.data_offset);
    filler_close(&filler);
    free(name);
    free(sources);
    return ok;
}

static void write_table(struct buf *out, const struct fill *fill)
{
    buf_printf(out,
               "{POISON}, .stride = %llu, .target_count = %zu,\n     .targets = (const size_t[]){",
               (unsigned long long)fill->stride, fill->target_count);
    for (size_t i = 0; i < fill->target_count; i++)
        buf_printf(out, "%s%zu", i ? ", " : "", fill->targets[i]);
    buf_puts(out, "}");
}

static bool write_fill(struct writer *writer, size_t index)
{
    const struct argument *argument = &writer->unit->plan->job->arguments[index];
    struct buf *out = &writer->out;
    word pattern;
    buf_puts(out, ",\n     .fill = ");
    if (argument->fill.kind == FILL_EXPR || argument->fill.kind == FILL_FILE)
        return write_file_data(writer, index, &argument->fill);
    if (argument->fill.kind == FILL_NONE) {
        buf_puts(out, "{POISON}");
    } else if (argument->fill.kind == FILL_POINTERS) {
        write_table(out, &argument->fill);
    } else if (argument->fill.kind == FILL_CONSTANT) {
        if (!fill_pattern(argument, &pattern, writer->err))
            return false;
        buf_printf(out, "{PATTERN, .pattern = 0x%llxULL}", pattern);
    } else {
        struct element_random random = fill_random(argument);
        buf_printf(out, "{RANDOM, .random = {0x%llxULL, %.17g, %.17g, .uniform = %d}}", random.seed,
                   random.low, random.high, random.uniform);
    }
    return true;
}

static bool write_buffer(struct writer *writer, size_t index)
{
    static const char *const kinds[] = {[ROLE_IN] = "INPUT",
                                        [ROLE_OUT] = "OUTPUT",
                                        [ROLE_INOUT] = "OUTPUT",
                                        [ROLE_SCRATCH] = "SCRATCH"};
    const struct job *job = writer->unit->plan->job;
    const struct argument *argument = &job->arguments[index];
    struct element_format format = fill_format(argument->type);
    buf_printf(&writer->out, ", .kind = %s, .format = {%d, %d, %d, %d} /* %s */, .skew = %zu",
               kinds[argument->role], format.kind, format.bytes, format.exponent_bits,
               format.mantissa_bits, dtype_name(argument->type),
               argument->offset * dtype_size(argument->type) % BUFFER_ALIGNMENT);
    const struct output_rules *rules = &argument->rules;
    if (argument_is_output(argument))
        buf_printf(&writer->out,
                   ",\n     .tolerance = {.rtol = %.15g, .atol = %.15g}, .mismatch = %.15g, "
                   ".any_order = %d",
                   rules->rtol, rules->atol, rules->mismatch, rules->any_order);
    if (!write_fill(writer, index))
        return false;
    if (argument->expected.kind == FILL_NONE)
        return true;
    buf_puts(&writer->out, ",\n     .expected = ");
    return write_file_data(writer, index, &argument->expected);
}

static void write_value(struct buf *out, const struct argument *argument,
                        const struct plan_argument *planned)
{
    size_t pointers = 0;
    buf_puts(out, ", .kind = VALUE, .image = \"");
    for (size_t i = 0; i < planned->bytes; i++)
        buf_printf(out, "\\x%02x", planned->image[i]);
    buf_puts(out, "\"");
    if (argument->kind == ARGUMENT_SCALAR)
        buf_printf(out, " /* %s %.9g */", dtype_name(argument->type),
                   dtype_load(argument->type, planned->image));
    for (size_t i = 0; i < argument->field_count; i++) {
        const struct field *field = &argument->fields[i];
        if (!field->value)
            buf_printf(out, "%s{%zu, %zu}",
                       pointers++ ? ", " : ",\n     .pointers = (const struct pointer[]){",
                       field->offset, field->buffer);
    }
    if (pointers)
        buf_printf(out, "}, .pointer_count = %zu", pointers);
}

static bool is_used(const struct unit *unit, size_t index)
{
    const struct plan *plan = unit->plan;
    for (size_t i = 0; i < plan->launch_count; i++)
        for (size_t j = 0; j < plan->launches[i].launch->arg_count; j++)
            if (plan->launches[i].launch->args[j] == index)
                return true;
    return unit->has_symbol[index];
}

static void write_tensor_map(struct buf *out, const struct unit *unit, size_t index)
{
    const struct argument *map = &unit->plan->job->arguments[index];
    const struct plan_argument *shape = &unit->plan->arguments[index];
    buf_puts(out, ", .kind = TENSOR_MAP");
    if (!is_used(unit, index))
        return;
    buf_printf(out, ", .of = %zu,\n     .rank = %zu, .swizzle = %lld", map->of, map->rank,
               (long long)shape->swizzle);
    write_list(out, "dims", shape->dims, map->rank);
    write_list(out, "strides", shape->strides, map->rank - 1);
    write_list(out, "box", shape->box, map->rank);
}

static bool write_argument(struct writer *writer, size_t index)
{
    const struct plan *plan = writer->unit->plan;
    const struct argument *argument = &plan->job->arguments[index];
    bool ok = true;
    buf_puts(&writer->out, "    {");
    write_string(&writer->out, "name", argument->name);
    buf_printf(&writer->out, ", .bytes = %zu%s", plan->arguments[index].bytes,
               writer->unit->has_symbol[index] ? ", .is_symbol = true" : "");
    if (argument->kind == ARGUMENT_BUFFER)
        ok = write_buffer(writer, index);
    else if (argument->kind == ARGUMENT_TENSOR_MAP)
        write_tensor_map(&writer->out, writer->unit, index);
    else if (argument->kind == ARGUMENT_STREAM)
        buf_puts(&writer->out, ", .kind = STREAM");
    else
        write_value(&writer->out, argument, &plan->arguments[index]);
    buf_puts(&writer->out, "},\n");
    return ok;
}

static void write_launch(struct buf *out, const struct plan_launch *planned)
{
    const struct launch *launch = planned->launch;
    int64_t args[JOB_MAX_ARGUMENTS];
    for (size_t i = 0; i < launch->arg_count; i++)
        args[i] = (int64_t)launch->args[i];
    buf_puts(out, "    {");
    write_string(out, "kernel", launch->kernel);
    write_list(out, "args", args, launch->arg_count);
    buf_printf(out, ", .arg_count = %zu", launch->arg_count);
    buf_puts(out, launch->is_layout ? ", .is_layout = true" : "");
    buf_puts(out, launch->is_launcher ? ", .is_launcher = true" : "");
    buf_puts(out, planned->cooperative ? ", .cooperative = true" : "");
    buf_puts(out, planned->programmatic ? ", .programmatic = true" : "");
    if (launch->setup) {
        buf_puts(out, ", ");
        write_string(out, "setup", launch->setup);
    }
    if (launch->grid[0]) {
        if (launch->shared_source)
            buf_puts(out, ",\n     .has_shared_constant = true");
        else
            buf_printf(out, ",\n     .shared_bytes = %lld", (long long)planned->shared_bytes);
        write_list(out, "grid", planned->grid, 3);
        write_list(out, "block", planned->block, 3);
        write_list(out, "cluster", planned->cluster, 3);
    }
    buf_puts(out, "},\n");
}

static bool write_tables(struct writer *writer)
{
    const struct plan *plan = writer->unit->plan;
    const char *name = writer->unit->name;
    buf_printf(&writer->out, "\nstatic const struct argument %s_arguments[] = {\n", name);
    for (size_t i = 0; i < plan->job->argument_count; i++)
        if (!write_argument(writer, i))
            return false;
    buf_printf(&writer->out, "%s};\nstatic const struct launch %s_launches[] = {\n",
               plan->job->argument_count ? "" : "    {0},\n", name);
    for (size_t i = 0; i < plan->launch_count; i++)
        write_launch(&writer->out, &plan->launches[i]);
    buf_printf(&writer->out,
               "};\nstatic const struct unit %1$s = {\n"
               "    \"../%1$s%2$s\", %1$s_arguments, %1$s_launches, %3$zu, %4$zu};\n",
               name, unit_binary_suffix(writer->unit), plan->job->argument_count,
               plan->launch_count);
    return true;
}

static void write_environment(struct buf *out, const cJSON *environment)
{
    const cJSON *variable;
    buf_puts(out, "\nstatic const char *const environment[] = {");
    cJSON_ArrayForEach (variable, environment) {
        write_text(out, variable->string);
        buf_puts(out, ", ");
        write_text(out, variable->valuestring);
        buf_puts(out, ", ");
    }
    buf_puts(out, "NULL};\n");
}

bool write_problem(const struct folder *folder, struct err *err)
{
    struct writer writer = {.folder = folder, .err = err};
    bool ok = true;
    buf_puts(&writer.out, "/* The arguments and launches. */\n#include \"kit/repro.h\"\n");
    for (size_t i = 0; ok && i < folder->unit_count; i++) {
        writer.unit = &folder->units[i];
        ok = write_tables(&writer);
    }
    write_environment(&writer.out, folder->subject->job->environment);
    buf_printf(&writer.out,
               "const struct problem problem = {&candidate, %s, environment, .run_seconds = %g};\n",
               folder->unit_count > 1 ? "&reference" : "NULL", folder->subject->job->run_seconds);
    ok = ok && folder_put_text(folder, "problem.c", &writer.out, err);
    buf_clear(&writer.out);
    return ok;
}
