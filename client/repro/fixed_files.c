#include <string.h>

#include "client/embed.h"
#include "client/repro/folder.h"
#include "common/base/mem.h"

EMBED(kit_repro_h, "client/repro/kit/repro.h");
EMBED(kit_main_c, "client/repro/kit/main.c");
EMBED(kit_outcome_c, "client/repro/kit/outcome.c");
EMBED(kit_buffers_c, "client/repro/kit/buffers.c");
EMBED(kit_compare_c, "client/repro/kit/compare.c");
EMBED(kit_element_h, "common/job/element.h");
EMBED(kit_comparison_h, "common/policy/comparison.h");
EMBED(kit_guards_h, "common/policy/guards.h");
EMBED(kit_task_h, "worker/run/task.h");
EMBED(kit_cuda_c, "client/repro/kit/cuda.c");
EMBED(kit_cubin_c, "client/repro/kit/cubin.c");
EMBED(kit_prelude_cuh, "client/repro/kit/prelude.cuh");
EMBED(kit_cuda_mk, "client/repro/kit/cuda.mk");
EMBED(kit_host_c, "client/repro/kit/host.c");
EMBED(kit_host_mk, "client/repro/kit/host.mk");

enum {
    FOR_CUDA = 1,
    FOR_C = 2,
    FOR_BOTH = FOR_CUDA | FOR_C
};

bool write_fixed_files(const struct folder *folder, struct err *err)
{
    static const struct {
        const char *name, *text;
        int languages;
    } files[] = {
        {"kit/repro.h", kit_repro_h, FOR_BOTH},
        {"kit/main.c", kit_main_c, FOR_BOTH},
        {"kit/outcome.c", kit_outcome_c, FOR_BOTH},
        {"kit/buffers.c", kit_buffers_c, FOR_BOTH},
        {"kit/compare.c", kit_compare_c, FOR_BOTH},
        {"kit/common/job/element.h", kit_element_h, FOR_BOTH},
        {"kit/common/policy/comparison.h", kit_comparison_h, FOR_BOTH},
        {"kit/common/policy/guards.h", kit_guards_h, FOR_BOTH},
        {"kit/worker/run/task.h", kit_task_h, FOR_BOTH},
        {"kit/cuda.c", kit_cuda_c, FOR_CUDA},
        {"kit/cubin.c", kit_cubin_c, FOR_CUDA},
        {"kit/prelude.cuh", kit_prelude_cuh, FOR_CUDA},
        {"kit/cuda.mk", kit_cuda_mk, FOR_CUDA},
        {"kit/host.c", kit_host_c, FOR_C},
        {"kit/host.mk", kit_host_mk, FOR_C},
    };
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(files); i++)
        if (files[i].languages &
            (folder->subject->job->language->has_device_code ? FOR_CUDA : FOR_C))
            ok = folder_put(folder, files[i].name, files[i].text, strlen(files[i].text), err);
    return ok;
}
