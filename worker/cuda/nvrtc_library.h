/* Finding and loading NVRTC, and the toolkit headers that go with it. */
#ifndef ISOTUNE_NVRTC_LIBRARY_H
#define ISOTUNE_NVRTC_LIBRARY_H

#include <nvrtc.h>

#include "common/base/json.h"
#include "worker/child.h"

enum {
    NVRTC_FIRST_WITH_MINIMAL = 1204
};

#define NVRTC_CALLS(X)                                                                             \
    X(Version)                                                                                     \
    X(GetErrorString)                                                                              \
    X(CreateProgram)                                                                               \
    X(DestroyProgram)                                                                              \
    X(AddNameExpression)                                                                           \
    X(CompileProgram)                                                                              \
    X(GetProgramLogSize)                                                                           \
    X(GetProgramLog)                                                                               \
    X(GetLoweredName)                                                                              \
    X(GetCUBINSize)                                                                                \
    X(GetCUBIN)                                                                                    \
    X(GetPTXSize)                                                                                  \
    X(GetPTX)

struct nvrtc {
#define NVRTC_MEMBER(name) __typeof__(nvrtc##name) *(name);
    NVRTC_CALLS(NVRTC_MEMBER)
#undef NVRTC_MEMBER
    int version;              /* 1300 for 13.0 */
    char *path;               /* of the library */
    char *toolkit;            /* the folder that holds `include`, or NULL */
    struct string_list parts; /* that folder, and any others with its headers */
};

/* The one copy in this process, loaded at the first call. NULL with ERR_MACHINE if there is none.
 */
const struct nvrtc *nvrtc_load(struct err *err);
/* Adds the option that keeps a compile from starting the GPU driver, where NVRTC would. */
void nvrtc_add_no_cache(const struct nvrtc *nvrtc, struct string_list *options);
/* Such as "NVRTC 13.0.88", or NULL; the caller frees it. Adds the paths that it depends on. */
char *nvrtc_release(struct string_list *watch);
/* As `struct toolchain` describes them. */
char *nvrtc_objection(void);
cJSON *nvrtc_outside(struct string_list *watch);
/* Loads NVRTC if it can, and adds the toolkit's folders. */
void nvrtc_toolkit_folders(struct string_list *folders);

#endif
