/* A T1 file's kernel: its source, compiler options and geometry. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/load/t1.h"
#include "common/base/mem.h"
#include "common/job/options.h"

static const char *const AXES[] = {"X", "Y", "Z"};
static const char *const GRID_DIVISORS[] = {"GridDivX", "GridDivY", "GridDivZ"};
static const char *const BLOCK_NAMES[] = {"block_size_x", "block_size_y", "block_size_z"};
static const char *const GRID_NAMES[] = {"grid_size_x", "grid_size_y", "grid_size_z"};

static void append(cJSON *job, const char *key, const char *text)
{
    cJSON *list = json_get(job, key);
    cJSON_AddItemToArray(list ? list : json_set(job, key, cJSON_CreateArray()),
                         cJSON_CreateString(text));
}

static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0 && text[strlen(start)] ? text + strlen(start)
                                                                           : NULL;
}

static void read_option(struct t1 *t1, const cJSON *list, const char *option)
{
    const char *bare = option + strspn(option, "-"), *value;
    struct err why;
    /* The toolkit's own headers refuse anything before C++17, which is the default. */
    if ((value = after(bare, "std=c++")) && strcmp(value, "17") < 0)
        return;
    if ((value = after(option, "-I")) || (value = after(bare, "include-path=")))
        append(t1->job, "include_dirs", value);
    else if (after(bare, "arch=sm_") || after(bare, "gpu-architecture=sm_"))
        json_set_string(t1->job, "arch", strchr(bare, '=') + 1);
    else if (option_check_for_nvrtc(option, &why))
        append(t1->job, "options", option);
    else
        t1_warn(t1, list, "%.100s is left out: it is not an option that isotune gives to NVRTC",
                option);
}

/* What joins an option to the next word, if that is its value; else NULL. */
static const char *joint_between(const char *option, const char *next)
{
    if (strcmp(option, "-D") == 0 || strcmp(option, "-U") == 0 || strcmp(option, "-I") == 0)
        return "";
    bool takes_option = strcmp(option, "-Xptxas") == 0 || strcmp(option, "-Xcompiler") == 0;
    return takes_option || (next[0] != '-' && !strchr(option, '=')) ? "=" : NULL;
}

static bool read_options(struct t1 *t1, const cJSON *list)
{
    struct buf joined = {0};
    if (!cJSON_IsString(list) && !t1_check_list(t1, list, JOB_MAX_ITEMS))
        return false;
    if (cJSON_IsString(list))
        buf_puts(&joined, list->valuestring);
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next) {
        const char *text = cJSON_GetStringValue(item);
        buf_printf(&joined, "%s ", text ? text : "");
    }
    char *text = buf_take(&joined), *state = NULL;
    size_t count = 0;
    for (char *word = strtok_r(text, " \t", &state), *next; word && ++count <= JOB_MAX_ITEMS;
         word = next) {
        next = strtok_r(NULL, " \t", &state);
        const char *joint = next ? joint_between(word, next) : NULL;
        char *option = xasprintf("%s%s%s", word, joint ? joint : "", joint ? next : "");
        next = joint ? strtok_r(NULL, " \t", &state) : next;
        read_option(t1, list, option);
        free(option);
    }
    free(text);
    t1_map(t1, list, "options");
    t1_map(t1, list, "include_dirs");
    t1_map(t1, list, "arch");
    return count <= JOB_MAX_ITEMS ||
           t1_fail(t1, list, "passes the limit of %d options", JOB_MAX_ITEMS);
}

static char *axis_text(const cJSON *size, int axis)
{
    const cJSON *node = t1_get(size, AXES[axis]);
    bool is_empty = cJSON_IsString(node) && !node->valuestring[0];
    return node && !is_empty ? t1_text(node) : xstrdup("1");
}

/* GlobalSize counts blocks, or with the type OpenCL threads, of which a part block is dropped. */
static bool read_ktt_geometry(struct t1 *t1)
{
    const cJSON *global = t1_require(t1, t1->kernel, "GlobalSize");
    const cJSON *local = global ? t1_require(t1, t1->kernel, "LocalSize") : NULL;
    if (!local || !t1_require(t1, global, "X") || !t1_require(t1, local, "X"))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        char *size = axis_text(global, axis), *block = axis_text(local, axis);
        char *grid = t1_word_is(t1->kernel, "GlobalSizeType", "OpenCL")
                         ? xasprintf("(%s) // (%s)", size, block)
                         : xstrdup(size);
        append(t1->job, "grid", grid);
        append(t1->job, "block", block);
        t1_map(t1, t1_get(global, AXES[axis]), "grid[%d]", axis);
        t1_map(t1, t1_get(local, AXES[axis]), "block[%d]", axis);
        free(grid);
        free(block);
        free(size);
    }
    return true;
}

static void write_extent(const struct t1 *t1, int axis, struct buf *out)
{
    const cJSON *size = json_get(json_get(t1->job, "problem"), "ProblemSize");
    const cJSON *item = cJSON_IsArray(size) ? cJSON_GetArrayItem(size, axis)
                        : axis == 0         ? size
                                            : NULL;
    if (!item)
        buf_puts(out, "1");
    else if (item == size)
        buf_puts(out, "ProblemSize");
    else if (cJSON_IsString(item))
        buf_puts(out, item->valuestring);
    else
        buf_printf(out, "ProblemSize[%d]", axis);
}

static char *kernel_tuner_grid(const struct t1 *t1, int axis)
{
    const cJSON *divisors = t1_get(t1->kernel, GRID_DIVISORS[axis]);
    bool is_list = divisors && cJSON_IsArray(divisors);
    struct buf text = {0};
    buf_puts(&text, "ceil_div(");
    write_extent(t1, axis, &text);
    buf_printf(&text, ", %s",
               !divisors && t1_has_parameter(t1, BLOCK_NAMES[axis]) ? BLOCK_NAMES[axis] : "1");
    for (const cJSON *item = is_list ? divisors->child : divisors; item;
         item = is_list ? item->next : NULL) {
        char *factor = t1_text(item);
        buf_printf(&text, " * (%s)", factor);
        free(factor);
    }
    buf_puts(&text, ")");
    return buf_take(&text);
}

static const char *kernel_tuner_block(struct t1 *t1, int axis)
{
    const cJSON *local = t1_get(t1->kernel, "LocalSize"), *stated = t1_get(local, AXES[axis]);
    const char *block = t1_has_parameter(t1, BLOCK_NAMES[axis]) ? BLOCK_NAMES[axis]
                        : axis                                  ? "1"
                                                                : "256";
    char *text = axis_text(local, axis);
    if (stated && strcmp(text, block) != 0 && strcmp(text, BLOCK_NAMES[axis]) != 0)
        t1_warn(t1, stated,
                "a file with a ProblemSize takes its block from %s, so this is %s and not %.100s",
                BLOCK_NAMES[axis], block, text);
    free(text);
    return block;
}

static void define(struct t1 *t1, cJSON *defines, const char *name, const char *text)
{
    if (!t1_has_parameter(t1, name))
        json_set_string(defines, name, text);
}

/* Kernel Tuner ignores GlobalSize and LocalSize, and in its files they are often wrong. */
static void read_kernel_tuner_geometry(struct t1 *t1)
{
    cJSON *defines = json_set(t1->job, "defines", cJSON_CreateObject());
    define(t1, defines, "kernel_tuner", "1");
    for (int axis = 0; axis < 3; axis++) {
        const cJSON *divisors = t1_get(t1->kernel, GRID_DIVISORS[axis]);
        const cJSON *origin = divisors ? divisors : t1_get(t1->kernel, "ProblemSize");
        const char *block = kernel_tuner_block(t1, axis);
        char *grid = kernel_tuner_grid(t1, axis);
        append(t1->job, "grid", grid);
        append(t1->job, "block", block);
        define(t1, defines, GRID_NAMES[axis], grid);
        define(t1, defines, BLOCK_NAMES[axis], block);
        t1_map(t1, origin, "grid[%d]", axis);
        t1_map(t1, origin, "defines.%s", GRID_NAMES[axis]);
        free(grid);
    }
}

static void read_kernel_name(struct t1 *t1, const cJSON *name)
{
    const cJSON *types = t1_get(t1->kernel, "KernelTypeNames");
    struct buf text = {0};
    buf_puts(&text, t1_word(t1->kernel, "KernelName"));
    for (const cJSON *item = cJSON_IsArray(types) ? types->child : NULL; item; item = item->next) {
        char *type = t1_text(item);
        buf_printf(&text, "%s%s%s", item == types->child ? "<" : ", ", type, item->next ? "" : ">");
        free(type);
    }
    json_set_string(t1->job, "kernel", buf_text(&text));
    t1_map(t1, name, "kernel");
    buf_clear(&text);
}

bool t1_read_kernel(struct t1 *t1)
{
    const cJSON *language, *name, *file, *shared = t1_get(t1->kernel, "SharedMemory");
    if (!t1_require(t1, t1->file, "KernelSpecification") ||
        !(language = t1_require(t1, t1->kernel, "Language")))
        return false;
    if (!t1_word_is(t1->kernel, "Language", "CUDA"))
        return t1_fail(t1, language, "isotune runs CUDA kernels, not %.100s",
                       t1_word(t1->kernel, "Language"));
    if (!(name = t1_require(t1, t1->kernel, "KernelName")) ||
        !(file = t1_require(t1, t1->kernel, "KernelFile")) ||
        !read_options(t1, t1_get(t1->kernel, "CompilerOptions")))
        return false;
    if (t1->kernel_tuner)
        read_kernel_tuner_geometry(t1);
    if ((!t1->kernel_tuner && !read_ktt_geometry(t1)) || !t1_read_arguments(t1))
        return false;
    read_kernel_name(t1, name);
    json_set(t1->job, "shared_bytes", json_copy(shared));
    json_set_string(t1->job, "language", "cuda");
    json_set(t1->job, "source", json_copy(file));
    t1_map(t1, shared, "shared_bytes");
    t1_map(t1, file, "source");
    return true;
}

static bool exists_beside(const char *job_path, const char *name)
{
    const char *slash = name[0] == '/' ? NULL : strrchr(job_path, '/');
    char *path = xasprintf("%.*s%s", slash ? (int)(slash + 1 - job_path) : 0, job_path, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

/* Kernel Tuner also looks in the folder above and in the current one. */
static void find_source(struct t1 *t1, const char *path)
{
    const char *source = json_string(t1->job, "source", NULL);
    if (!t1->kernel_tuner || !source || exists_beside(path, source))
        return;
    char *above = xasprintf("../%s", source), *here = realpath(source, NULL);
    json_set_string(t1->job, "source", exists_beside(path, above) ? above : here);
    free(above);
    free(here);
}

void t1_find_files(struct t1 *t1, const char *path)
{
    const cJSON *files = json_get(json_get(t1->job, "reference"), "files");
    find_source(t1, path);
    for (const cJSON *file = files ? files->child : NULL; file; file = file->next) {
        if (cJSON_IsString(file) && !exists_beside(path, file->valuestring)) {
            t1_warn(t1, t1_get(t1->kernel, "ReferenceArguments"),
                    "%.200s is missing, so configs are checked against each other",
                    file->valuestring);
            cJSON_DeleteItemFromObjectCaseSensitive(t1->job, "reference");
            return;
        }
    }
}
