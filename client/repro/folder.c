#include "client/repro/folder.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/glue/glue.h"

#define GPU_DEBUGGING                                                                              \
    "    compute-sanitizer --padding 256 ./repro --exact\n\n`make ARCH=native` builds for "        \
    "another GPU.\n"

static const struct dialect DIALECTS[] = {
    {
        .language = LANGUAGE_CUDA,
        .kit = "cuda",
        .compiler = "nvcc",
        .source_suffix = ".cu",
        .debugging = GPU_DEBUGGING
        "Unlike NVRTC, nvcc needs `__device__` on every function that a kernel calls.\n",
        .adapt_source = nvrtc_adapt_source,
        .write_unit = write_nvrtc_unit,
        .list_options = list_cuda_options,
    },
    {
        .language = LANGUAGE_NVCC,
        .kit = "cuda",
        .compiler = "nvcc",
        .source_suffix = ".cu",
        .debugging = GPU_DEBUGGING
        "`make CUTLASS=FOLDER` names a CUTLASS other than that of pip's nvidia-cutlass.\n",
        .write_unit = write_nvcc_unit,
        .list_options = list_cuda_options,
    },
    {
        .language = LANGUAGE_C,
        .kit = "host",
        .compiler = "cc",
        .source_suffix = ".c",
        .debugging = "    make SANITIZE=1 && ./repro --exact\n",
        .write_unit = write_c_unit,
        .list_options = list_c_options,
    },
};

/* A job whose reference alone needs nvcc has units of two dialects. */
static const struct dialect *find_dialect(const struct language *language, bool uses_nvcc)
{
    if (language == LANGUAGE_NVCC && !uses_nvcc)
        language = LANGUAGE_CUDA;
    for (size_t i = 0; i < COUNT_OF(DIALECTS); i++)
        if (DIALECTS[i].language == language)
            return &DIALECTS[i];
    return NULL;
}

const char *unit_binary_suffix(const struct unit *unit)
{
    return unit->plan->job->language->has_device_code && !glue_is_for_launchers(unit->plan)
               ? ".cubin"
               : ".so";
}

bool folder_put(const struct folder *folder, const char *name, const void *data, size_t len,
                struct err *err)
{
    char *path = xasprintf("%s/%s", folder->path, name);
    bool ok = file_make_parents(path, 0777, err) && file_replace(path, data, len, 0666, err);
    free(path);
    return ok;
}

bool folder_put_text(const struct folder *folder, const char *name, struct buf *text,
                     struct err *err)
{
    bool ok = folder_put(folder, name, buf_text(text), text->len, err);
    buf_clear(text);
    return ok;
}

/* A repro has a Makefile and a README, and must not replace a project's. */
static bool check_is_ours(const char *path, struct err *err)
{
    char *mark = xasprintf("%s/kit/repro.h", path);
    DIR *listing = access(mark, F_OK) == 0 ? NULL : opendir(path);
    bool empty = true;
    for (const struct dirent *entry; listing && empty && (entry = readdir(listing));)
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    if (listing)
        closedir(listing);
    free(mark);
    return empty || err_set(err, ERR_INPUT, "%s holds other files; name a new folder", path);
}

static bool add_unit(struct folder *folder, const char *name, const uint32_t *config,
                     struct err *err)
{
    const struct job *job = folder->subject->job;
    struct plan *plan = config ? plan_new(job, config, err) : plan_new_reference(job, err);
    if (plan)
        folder->units[folder->unit_count++] =
            (struct unit){.name = name,
                          .dialect = find_dialect(job->language, plan->uses_nvcc),
                          .plan = plan,
                          .config = config};
    else
        load_locate_error(folder->subject->results.loaded, err);
    return plan != NULL;
}

static bool write_unit(const struct folder *folder, const struct unit *unit, struct err *err)
{
    if (strpbrk(unit->plan->source, "\"\r\n"))
        return err_set(err, ERR_INPUT,
                       "source: #include cannot name a file with a quote or a newline");
    char *name = xasprintf("%s%s", unit->name, unit->dialect->source_suffix);
    struct buf text = {0};
    bool ok = unit->dialect->write_unit(folder, unit, &text, err) &&
              folder_put_text(folder, name, &text, err);
    buf_clear(&text);
    free(name);
    return ok;
}

bool folder_write(const struct subject *subject, const char *path, struct err *err)
{
    struct folder folder = {.subject = subject,
                            .dialect =
                                find_dialect(subject->job->language, subject->job->uses_nvcc),
                            .path = path};
    if (!folder.dialect)
        return err_set(err, ERR_INPUT, "a %s job has no repro", subject->job->language->name);
    bool runs_reference = subject->reference || subject->job->reference.kind == REFERENCE_KERNEL;
    bool ok = check_is_ours(path, err) && add_unit(&folder, "candidate", subject->config, err) &&
              (!runs_reference || add_unit(&folder, "reference", subject->reference, err)) &&
              write_fixed_files(&folder, err) && write_sources(&folder, err) &&
              write_problem(&folder, err) && write_instructions(&folder, err);
    for (size_t i = 0; i < folder.unit_count; i++) {
        ok = ok && write_unit(&folder, &folder.units[i], err);
        plan_free(folder.units[i].plan);
        buf_clear(&folder.units[i].source);
    }
    string_list_clear(&folder.system_headers);
    return ok;
}
