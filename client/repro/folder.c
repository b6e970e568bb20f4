#include "client/repro/folder.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"

static const struct dialect DIALECTS[] = {
    {
        .language = LANGUAGE_CUDA,
        .kit = "cuda",
        .compiler = "nvcc",
        .binary_suffix = ".cubin",
        .include_root = "src",
        .debugging = "    compute-sanitizer --padding 256 ./repro --exact\n\n"
                     "`make ARCH=native` builds for another GPU. Unlike NVRTC, nvcc needs\n"
                     "`__device__` on every function that a kernel calls.\n",
        .takes_option = nvcc_takes_option,
        .adapt_source = nvcc_adapt_source,
        .write_unit = write_cuda_unit,
    },
    {
        .language = LANGUAGE_C,
        .kit = "host",
        .compiler = "cc",
        .binary_suffix = ".so",
        .include_root = ".",
        .debugging = "    make SANITIZE=1 && ./repro --exact\n",
        .write_unit = write_c_unit,
    },
};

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
            (struct unit){.name = name, .plan = plan, .config = config};
    else
        load_locate_error(folder->subject->results.loaded, err);
    return plan != NULL;
}

bool folder_write(const struct subject *subject, const char *path, struct err *err)
{
    struct folder folder = {.subject = subject, .path = path};
    for (size_t i = 0; i < COUNT_OF(DIALECTS); i++)
        if (DIALECTS[i].language == subject->job->language)
            folder.dialect = &DIALECTS[i];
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
        buf_clear(&folder.units[i].macros_before);
        buf_clear(&folder.units[i].macros_after);
    }
    string_list_clear(&folder.system_headers);
    return ok;
}
