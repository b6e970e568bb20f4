#include "worker/confine/confine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/kernel.h"
#include "worker/child.h"
#include "worker/confine/landlock.h"

static void allow_list(struct landlock *rules, const char *colon_separated, enum reach reach)
{
    struct string_list paths = {0};
    string_list_split(&paths, colon_separated, ":");
    for (size_t i = 0; i < paths.count; i++)
        if (paths.items[i][0] == '/')
            landlock_allow(rules, paths.items[i], reach);
    string_list_clear(&paths);
}

/* Only the parts of an installation that hold code: the prefix itself may be a home folder. */
static void allow_installation(struct landlock *rules, const char *prefix)
{
    struct stat status;
    if (stat(prefix, &status) == 0 && S_ISREG(status.st_mode))
        landlock_allow(rules, prefix, REACH_READ);
    struct string_list parts = {0};
    add_matching_folders(&parts, prefix,
                         "{bin,include,lib,lib32,lib64,libexec,libdevice,targets,*-linux-*}");
    for (size_t i = 0; i < parts.count; i++)
        landlock_allow(rules, parts.items[i], REACH_READ);
    string_list_clear(&parts);
}

static void allow_compiler(struct landlock *rules, const struct toolchain *toolchain)
{
    struct string_list prefixes = {0};
    if (toolchain->compiler_prefixes)
        toolchain->compiler_prefixes(&prefixes);
    for (size_t i = 0; i < prefixes.count; i++)
        allow_installation(rules, prefixes.items[i]);
    string_list_clear(&prefixes);
}

static void allow_libraries(struct landlock *rules)
{
    allow_installation(rules, "");
    allow_installation(rules, "/usr");
    allow_installation(rules, "/usr/local");
    allow_list(rules, "/etc/ld.so.cache:/nix/store:/gnu/store:/dev/urandom", REACH_READ);
    allow_list(rules, getenv("LD_LIBRARY_PATH"), REACH_READ);
    landlock_allow(rules, "/dev/null", REACH_WRITE);
}

/* Such a job runs host code, which can read them anyway. */
static void allow_library_folders(struct landlock *rules, const struct job *job)
{
    for (size_t i = 0; i < job->options.count; i++)
        if (strncmp(job->options.items[i], "-L/", strlen("-L/")) == 0)
            landlock_allow(rules, job->options.items[i] + 2, REACH_READ);
}

static void allow_driver(struct landlock *rules, const struct toolchain *toolchain)
{
    /* Containers and cluster modules put it anywhere. */
    struct string_list folders = {0};
    if (toolchain->driver_folders)
        toolchain->driver_folders(&folders);
    for (size_t i = 0; i < folders.count; i++)
        landlock_allow(rules, folders.items[i], REACH_READ);
    string_list_clear(&folders);
    const char *mps_pipes = getenv("CUDA_MPS_PIPE_DIRECTORY");
    allow_list(rules, "/sys:/usr:/lib:/lib64:/etc:/usr/local/nvidia:/run/opengl-driver",
               REACH_READ);
    allow_list(rules, "/dev:/proc:/run/nvidia-persistenced:/run/nvidia-fabricmanager", REACH_WRITE);
    landlock_allow(rules, mps_pipes ? mps_pipes : "/tmp/nvidia-mps", REACH_WRITE);
}

static bool stays_free(enum duty duty, bool compiler, bool driver)
{
    const char *setting = getenv("ISOTUNE_LANDLOCK");
    if (setting && strcmp(setting, "0") == 0)
        return true;
    /*
     * After a boot the driver may have to make its device nodes through a setuid helper, which
     * Landlock would disarm. A probe runs nothing of a user's.
     */
    if (duty == DUTY_PROBE && driver && access("/dev/nvidia-uvm", F_OK) != 0)
        return true;
    return kernel_landlock_version() < (compiler || driver ? 1 : LANDLOCK_FOR_HOST_CODE);
}

bool confine(const struct session *session, enum duty duty, struct err *err)
{
    const struct language *language = session->language;
    /* A compiler, or a driver that runs only device code, gets a list of what it may reach. */
    bool compiler = duty == DUTY_COMPILE && language->has_binary;
    bool driver = !compiler && !language->has_host_code;
    if (stays_free(duty, compiler, driver))
        return true;
    struct landlock rules;
    if (!landlock_init(&rules, session->state, err))
        return false;
    if (compiler || driver)
        allow_libraries(&rules);
    else
        landlock_allow(&rules, "/", REACH_WRITE);
    if (compiler || (driver && duty == DUTY_PROBE))
        allow_compiler(&rules, session->toolchain);
    bool builds_checker = compiler && session->job && session->job->checker.function;
    if (builds_checker)
        allow_compiler(&rules, toolchain_of(LANGUAGE_C));
    if (compiler && session->job && language == LANGUAGE_NVCC)
        allow_library_folders(&rules, session->job);
    if (driver)
        allow_driver(&rules, session->toolchain);
    landlock_reveal(&rules, session->files, REACH_READ);
    if (!compiler || language->builds_in_folder || builds_checker)
        landlock_reveal(&rules, session->scratch, REACH_WRITE);
    return landlock_enforce(&rules, err);
}
