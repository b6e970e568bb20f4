/* Finding nvcc, its host compiler, and the CUTLASS headers that pip has installed. */
#ifndef ISOTUNE_NVCC_TOOLS_H
#define ISOTUNE_NVCC_TOOLS_H

#include "common/base/json.h"
#include "common/base/string_list.h"

struct nvcc_tools {
    char *nvcc, *host_compiler; /* their paths */
    char *home;                 /* the folder above nvcc's own, without links */
    char *cutlass;              /* holds `include` and `tools`; NULL if it is not installed */
    struct string_list places;  /* where they were sought */
};

/* False with ERR_MACHINE if a compiler is missing. Clear `tools` either way. */
bool nvcc_tools_find(struct nvcc_tools *tools, struct err *err);
void nvcc_tools_clear(struct nvcc_tools *tools);

/* `struct toolchain` describes these four. They cover NVRTC too, which every CUDA job needs. */
char *nvcc_version(struct string_list *watch);
char *nvcc_objection(void);
cJSON *nvcc_outside(struct string_list *watch);
void nvcc_prefixes(struct string_list *prefixes);

#endif
