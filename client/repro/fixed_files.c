#include <string.h>

#include "client/repro/folder.h"
#include "common/base/embed.h"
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
EMBED(kit_multiset_h, "worker/run/multiset.h");
EMBED(kit_cuda_c, "client/repro/kit/cuda.c");
EMBED(kit_cubin_c, "client/repro/kit/cubin.c");
EMBED(kit_launcher_c, "client/repro/kit/launcher.c");
EMBED(kit_abi_h, "common/glue/abi.h");
EMBED(kit_prelude_cuh, "client/repro/kit/prelude.cuh");
EMBED(kit_cuda_mk, "client/repro/kit/cuda.mk");
EMBED(kit_host_c, "client/repro/kit/host.c");
EMBED(kit_host_mk, "client/repro/kit/host.mk");

bool write_fixed_files(const struct folder *folder, struct err *err)
{
    static const struct {
        const char *name, *text;
        const char *kit; /* the one back end that needs it, or NULL for all */
    } files[] = {
        {"kit/repro.h", kit_repro_h, NULL},
        {"kit/main.c", kit_main_c, NULL},
        {"kit/outcome.c", kit_outcome_c, NULL},
        {"kit/buffers.c", kit_buffers_c, NULL},
        {"kit/compare.c", kit_compare_c, NULL},
        {"kit/common/job/element.h", kit_element_h, NULL},
        {"kit/common/policy/comparison.h", kit_comparison_h, NULL},
        {"kit/common/policy/guards.h", kit_guards_h, NULL},
        {"kit/worker/run/task.h", kit_task_h, NULL},
        {"kit/worker/run/multiset.h", kit_multiset_h, NULL},
        {"kit/cuda.c", kit_cuda_c, "cuda"},
        {"kit/cubin.c", kit_cubin_c, "cuda"},
        {"kit/launcher.c", kit_launcher_c, "cuda"},
        {"kit/common/glue/abi.h", kit_abi_h, "cuda"},
        {"kit/prelude.cuh", kit_prelude_cuh, "cuda"},
        {"kit/cuda.mk", kit_cuda_mk, "cuda"},
        {"kit/host.c", kit_host_c, "host"},
        {"kit/host.mk", kit_host_mk, "host"},
    };
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(files); i++)
        if (!files[i].kit || strcmp(files[i].kit, folder->dialect->kit) == 0)
            ok = folder_put(folder, files[i].name, files[i].text, strlen(files[i].text), err);
    return ok;
}
