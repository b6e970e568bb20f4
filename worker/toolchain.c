#include "worker/toolchain.h"

#include <assert.h>

#include "common/base/mem.h"
#include "worker/command/command.h"
#include "worker/compile/c_compiler.h"
#include "worker/compile/compile.h"
#include "worker/host/host_backend.h"
#include "worker/probe.h"
#include "worker/python.h"
#include "worker/run/roles.h"

static struct backend *open_host(struct session *session, struct failure *failure)
{
    return host_backend_open(session->channel.fd, failure);
}

#if ISOTUNE_HAVE_CUDA
#include "worker/cuda/cuda_backend.h"
#include "worker/cuda/driver.h"
#include "worker/cuda/nvcc_tools.h"
#include "worker/cuda/nvrtc_library.h"

static struct backend *open_gpu(struct session *session, struct failure *failure)
{
    return cuda_backend_open(session, failure);
}
#else
#define WITHOUT_CUDA "isotune was built without the CUDA toolkit"

static bool list_no_gpus(cJSON *devices, cJSON *versions, cJSON *watch, struct err *err)
{
    (void)devices, (void)versions, (void)watch;
    return err_set(err, ERR_MISS, WITHOUT_CUDA);
}

static bool refuse_compile(const struct compilation *compilation, struct product *product,
                           struct err *err)
{
    (void)compilation, (void)product;
    return err_set(err, ERR_MACHINE, WITHOUT_CUDA ": install it and build again");
}
#endif

static const struct toolchain TOOLCHAINS[] = {
#if ISOTUNE_HAVE_CUDA
    {
        .language = LANGUAGE_CUDA,
        .roles = {[DUTY_PROBE] = role_probe,
                  [DUTY_HOLD] = cuda_hold,
                  [DUTY_METER] = cuda_meter,
                  [DUTY_COMPILE] = role_compile,
                  [DUTY_RUN] = role_run},
        .list_devices = cuda_probe,
        .compiler_version = nvrtc_release,
        .compiler_objection = nvrtc_objection,
        .compiler_outside = nvrtc_outside,
        .compiler_prefixes = nvrtc_toolkit_folders,
        .driver_folders = driver_add_folder,
        .compile = compile_cuda,
        .open_backend = open_gpu,
    },
#else
    {
        .language = LANGUAGE_CUDA,
        .roles = {[DUTY_PROBE] = role_probe, [DUTY_COMPILE] = role_compile},
        .list_devices = list_no_gpus,
        .compile = refuse_compile,
    },
#endif
    {
        .language = LANGUAGE_C,
        .roles = {[DUTY_PROBE] = role_probe, [DUTY_COMPILE] = role_compile, [DUTY_RUN] = role_run},
        .list_devices = host_probe,
        .compiler_version = c_compiler_version,
        .compiler_outside = c_compiler_outside,
        .compiler_prefixes = c_compiler_prefixes,
        .compile = compile_c,
        .open_backend = open_host,
    },
    {
        .language = LANGUAGE_COMMAND,
        .roles = {[DUTY_PROBE] = role_probe,
                  [DUTY_COMPILE] = role_compile,
                  [DUTY_RUN] = command_serve_runs},
        .list_devices = host_probe,
        .compile = command_build,
    },
    {
        .language = LANGUAGE_PYTHON,
        .roles = {[DUTY_PROBE] = python_exec,
                  [DUTY_COMPILE] = python_exec,
                  [DUTY_RUN] = python_exec,
                  [DUTY_SERVE] = python_exec},
    },
#if ISOTUNE_HAVE_CUDA
    {
        .language = LANGUAGE_NVCC,
        .roles = {[DUTY_PROBE] = role_probe, [DUTY_COMPILE] = role_compile, [DUTY_RUN] = role_run},
        .list_devices = host_probe, /* the GPUs come from the probe for cuda */
        .compiler_version = nvcc_version,
        .compiler_objection = nvcc_objection,
        .compiler_outside = nvcc_outside,
        .compiler_prefixes = nvcc_prefixes,
        .compile = compile_with_nvcc,
        .open_backend = open_gpu,
    },
#else
    {
        .language = LANGUAGE_NVCC,
        .roles = {[DUTY_PROBE] = role_probe, [DUTY_COMPILE] = role_compile},
        .list_devices = list_no_gpus,
        .compile = refuse_compile,
    },
#endif
};
static_assert(COUNT_OF(TOOLCHAINS) == LANGUAGE_COUNT, "each language needs a toolchain");

const struct toolchain *toolchain_of(const struct language *language)
{
    const struct toolchain *toolchain = &TOOLCHAINS[language - LANGUAGES];
    assert(toolchain->language == language); /* the two tables are in the same order */
    return toolchain;
}
