/* Modules: real cubins, from which only the names and sizes of things are read. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/stand_in/stand_in.h"

enum {
    /* In a function's .nv.info section. */
    RECORD_WITH_LENGTH = 4,
    ATTRIBUTE_PARAMETER = 0x17,
    ATTRIBUTE_LARGE_PARAMETER = 0x45,
    DEFAULT_SHARED_BYTES = 48 << 10
};

struct variable {
    struct variable *next;
    char *name, *data;
    size_t bytes;
};

struct CUmod_st {
    struct CUmod_st *next;
    struct CUfunc_st *functions;
    struct variable *variables;
};

static struct CUmod_st *modules;

static void *need(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

static void read_parameters(struct CUfunc_st *function, const unsigned char *record, size_t len)
{
    for (const unsigned char *end = record + len; record + 4 <= end;) {
        uint16_t fields[8] = {0};
        size_t bytes = 4 + (record[0] == RECORD_WITH_LENGTH ? record[2] | record[3] << 8 : 0);
        memcpy(fields, record, bytes < sizeof fields ? bytes : sizeof fields);
        size_t ordinal = fields[4];
        bool large = record[1] == ATTRIBUTE_LARGE_PARAMETER;
        if ((large || record[1] == ATTRIBUTE_PARAMETER) && ordinal < MAX_PARAMETERS) {
            function->offsets[ordinal] = fields[5];
            function->sizes[ordinal] = large ? fields[6] : fields[7] >> 2;
            function->parameter_count++;
        }
        record += bytes;
    }
}

static void read_variables(CUmodule module, const Elf64_Sym *symbols, size_t count,
                           const char *names)
{
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
        int type = ELF64_ST_TYPE(symbol->st_info);
        if ((type != STT_OBJECT && type != STT_LOPROC) || symbol->st_size == 0)
            continue;
        struct variable *variable = need(malloc(sizeof *variable));
        *variable = (struct variable){module->variables, need(strdup(names + symbol->st_name)),
                                      need(calloc(symbol->st_size, 1)), symbol->st_size};
        module->variables = variable;
    }
}

static void read_sections(CUmodule module, const char *image)
{
    static const char info[] = ".nv.info.";
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const char *name = image + sections[header->e_shstrndx].sh_offset + section->sh_name;
        const void *data = image + section->sh_offset;
        if (section->sh_type == SHT_SYMTAB)
            read_variables(module, data, section->sh_size / sizeof(Elf64_Sym),
                           image + sections[section->sh_link].sh_offset);
        if (strncmp(name, info, strlen(info)) != 0)
            continue;
        struct CUfunc_st *function = need(malloc(sizeof *function));
        *function = (struct CUfunc_st){.next = module->functions,
                                       .name = need(strdup(name + strlen(info))),
                                       .max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES,
                                       .module = module};
        read_parameters(function, data, section->sh_size);
        module->functions = function;
    }
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    script_reload();
    ENTER(NEEDS_CONTEXT);
    if (strncmp(image, ELFMAG, SELFMAG) != 0 || ((const Elf64_Ehdr *)image)->e_machine != EM_CUDA)
        return CUDA_ERROR_INVALID_IMAGE;
    CUresult code = (CUresult)script_device_number(process.device, "load_error", CUDA_SUCCESS);
    if (code != CUDA_SUCCESS)
        return code;
    *module = need(calloc(1, sizeof **module));
    (*module)->next = modules;
    modules = *module;
    read_sections(*module, image);
    script_log("load", "%s", "");
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER(NEEDS_CONTEXT);
    CUmodule *link = &modules;
    while (*link && *link != module)
        link = &(*link)->next;
    if (!*link)
        return CUDA_ERROR_INVALID_HANDLE;
    *link = module->next;
    for (struct CUfunc_st *function; (function = module->functions); free(function)) {
        module->functions = function->next;
        free(function->name);
    }
    for (struct variable *variable; (variable = module->variables); free(variable)) {
        module->variables = variable->next;
        free(variable->name);
        free(variable->data);
    }
    free(module);
    script_log("unload", "%s", "");
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    for (*function = module->functions; *function; *function = (*function)->next)
        if (strcmp((*function)->name, name) == 0)
            return CUDA_SUCCESS;
    return CUDA_ERROR_NOT_FOUND;
}

void *module_variable(CUmodule module, const char *name, size_t *bytes)
{
    for (const struct variable *variable = module->variables; variable; variable = variable->next)
        if (strcmp(variable->name, name) == 0) {
            *bytes = variable->bytes;
            return variable->data;
        }
    return NULL;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    *address = (CUdeviceptr)module_variable(module, name, bytes);
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

size_t modules_reach(CUdeviceptr address)
{
    for (CUmodule module = modules; module; module = module->next)
        for (const struct variable *next = module->variables; next; next = next->next)
            if (address - (CUdeviceptr)next->data < next->bytes)
                return (CUdeviceptr)next->data + next->bytes - address;
    return 0;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes)
{
    ENTER(NEEDS_CONTEXT);
    if (index >= function->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = function->offsets[index];
    *bytes = function->sizes[index];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    (void)function;
    ENTER(NEEDS_CONTEXT);
    *value = 0;
    return attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH &&
                   attribute <= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    ENTER(NEEDS_CONTEXT);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= MAX_SHARED_BYTES)
        function->max_dynamic_shared_bytes = value;
    else if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
        function->large_clusters = value;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *dims, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    static const unsigned element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
    (void)promotion, (void)fill;
    ENTER(NEEDS_CONTEXT);
    bool ok = (uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0 && rank >= 1 && rank <= 5 &&
              type <= CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 && !interleave &&
              memory_reach((CUdeviceptr)address, false);
    for (cuuint32_t i = 0; ok && i < rank; i++)
        ok = dims[i] >= 1 && dims[i] <= 1ULL << 32 && box[i] >= 1 && box[i] <= 256 &&
             steps[i] >= 1 && steps[i] <= 8 && (i + 1 == rank || strides[i] % 16 == 0);
    unsigned row_bytes = ok ? box[0] * element_bytes[type] : 0;
    if (!ok || row_bytes % 16 || (swizzle && row_bytes > 16U << swizzle))
        return CUDA_ERROR_INVALID_VALUE;
    /* As in a real one, the address comes first. */
    *map = (CUtensorMap){{(cuuint64_t)address}};
    return CUDA_SUCCESS;
}
