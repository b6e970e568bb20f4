/* `doctor`: checks what tuning needs, and says how to mend what is amiss. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "client/command/commands.h"
#include "client/link/dial.h"
#include "client/link/session.h"
#include "client/local/worker.h"
#include "client/print.h"
#include "common/base/file.h"
#include "common/base/kernel.h"
#include "common/base/mem.h"

enum {
    PROBE_SECONDS = 60,
    LOW_DISK_BYTES = 256 << 20,
    OLDEST_CUDA = 12,
    NEWEST_CUDA = 13
};

/* A warning rules out some jobs or spoils some results; a problem stops what this machine is for.
 */
enum level {
    LEVEL_OK,
    LEVEL_WARNING,
    LEVEL_PROBLEM
};

/* The first rows of the table in docs/install.md. */
static const struct {
    const char *name, *supported, *run_on_a_gpu;
} VERSIONS[] = {
    {"driver", "525 or later", "580"},
    {"NVRTC", "12.0 to 13", "12.0, 13.0"},
    {"nvcc", "12.0 to 13", "13.0"},
};

struct examination {
    cJSON *checks;
    struct buf text;
    int problems;
};

/* `cure` is shown unless all is well. */
__attribute__((format(printf, 5, 6))) static void note(struct examination *examination,
                                                       const char *name, enum level level,
                                                       const char *cure, const char *format, ...)
{
    static const char *const levels[] = {"ok", "warning", "problem"};
    char detail[1200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    cJSON *check = cJSON_CreateObject();
    json_set_string(check, "name", name);
    json_set_string(check, "status", levels[level]);
    json_set_string(check, "detail", detail);
    buf_printf(&examination->text, "%-8s %-13s %s\n", levels[level], name, detail);
    if (level != LEVEL_OK) {
        json_set_string(check, "cure", cure);
        buf_printf(&examination->text, "%22s -> %s\n", "", cure);
    }
    cJSON_AddItemToArray(examination->checks, check);
    examination->problems += level == LEVEL_PROBLEM;
}

static bool check_program(struct examination *examination, const char *name)
{
    char *path = file_beside_program(name);
    bool runs = access(path, X_OK) == 0;
    if (!runs)
        note(examination, "programs", LEVEL_PROBLEM,
             "keep isotune, isotuned and isotune-worker in one folder", "%s: %s", path,
             strerror(errno));
    free(path);
    return runs;
}

static cJSON *probe(struct examination *examination, const struct language *language,
                    const char *name, const char *cure)
{
    struct worker_task task = {.role = "probe", .language = language, .seconds = PROBE_SECONDS};
    struct err err;
    cJSON *answer = worker_ask(&task, NULL, &err);
    if (!answer)
        note(examination, name, err.code == ERR_INPUT ? LEVEL_WARNING : LEVEL_PROBLEM, cure,
             "the probe failed: %s", err.msg);
    return answer;
}

static void check_gpu(struct examination *examination, const cJSON *gpu)
{
    const char *uuid = json_string(gpu, "uuid", "");
    bool exclusive = json_flag(gpu, "exclusive"), mps = json_flag(gpu, "mps");
    note(examination, "devices", LEVEL_OK, NULL, "%s, %s, %s (%s)", json_string(gpu, "name", ""),
         json_string(gpu, "arch", ""), format_bytes(json_number(gpu, "memory_bytes", 0)).text,
         uuid);
    if (json_get(gpu, "lacks"))
        note(examination, "devices", LEVEL_PROBLEM,
             "tune on another GPU; on a vGPU, have its administrator enable unified memory",
             "the driver offers no %s on it, and CUDA jobs need that",
             json_string(gpu, "lacks", ""));
    char *cure = xasprintf("as root: nvidia-smi -i %s -c DEFAULT", uuid);
    note(examination, "compute mode", exclusive ? LEVEL_WARNING : LEVEL_OK, cure, "%s",
         exclusive ? "exclusive: contexts cannot be made ahead, so tuning is slower" : "default");
    free(cure);
    note(examination, "MPS", mps ? LEVEL_WARNING : LEVEL_OK,
         "stop it while tuning: echo quit | nvidia-cuda-mps-control", "%s",
         mps ? "on: one config's fault can reach other programs on this GPU" : "off");
}

/* For a probe's compiler, whose version follows the first blank: "NVRTC 13.0.88". */
static void check_version(struct examination *examination, const char *name, const cJSON *answer)
{
    const char *compiler = json_string(json_get(answer, "toolchain"), "compiler", NULL);
    if (!compiler)
        return;
    long major = strtol(compiler + strcspn(compiler, " "), NULL, 10);
    if (json_get(answer, "objection"))
        note(examination, name, strcmp(name, "NVRTC") == 0 ? LEVEL_PROBLEM : LEVEL_WARNING,
             "install a toolkit that goes with the driver, or pip's isotune[nvrtc] or, before "
             "driver 580, isotune[nvrtc12]",
             "%s", json_string(answer, "objection", ""));
    else if (major < OLDEST_CUDA || major > NEWEST_CUDA)
        note(examination, "versions", LEVEL_WARNING, "name a supported toolkit in CUDA_HOME",
             "%s %ld is not supported", name, major);
}

static void list_versions(struct examination *examination)
{
    for (size_t i = 0; i < COUNT_OF(VERSIONS); i++)
        note(examination, "supported", LEVEL_OK, NULL, "%s %s; run on a GPU: %s", VERSIONS[i].name,
             VERSIONS[i].supported, VERSIONS[i].run_on_a_gpu);
}

static void check_cuda(struct examination *examination)
{
    const char *driver_cure =
        "for cuda jobs, install NVIDIA's driver and see that nvidia-smi works";
    cJSON *answer = probe(examination, LANGUAGE_CUDA, "driver", driver_cure);
    if (!answer)
        return;
    const cJSON *toolchain = json_get(answer, "toolchain"), *gpu;
    const char *driver = json_string(toolchain, "driver", "");
    const char *compiler = json_string(toolchain, "compiler", NULL);
    bool has_gpu = cJSON_GetArraySize(json_get(answer, "devices")) > 0;
    note(examination, "driver", *driver ? LEVEL_OK : LEVEL_WARNING, driver_cure, "%s",
         *driver                           ? driver
         : json_flag(answer, "has_driver") ? "does not work"
                                           : "not found");
    note(examination, "NVRTC",
         compiler  ? LEVEL_OK
         : has_gpu ? LEVEL_PROBLEM
                   : LEVEL_WARNING,
         "for cuda jobs, install the CUDA toolkit or pip's isotune[nvrtc], or set CUDA_HOME", "%s",
         compiler ? compiler : "not found");
    check_version(examination, "NVRTC", answer);
    const char *toolkit = json_string(json_get(answer, "outside"), "toolkit", NULL);
    if (compiler)
        note(examination, "CUDA headers", toolkit ? LEVEL_OK : LEVEL_WARNING,
             "for kernels that include any, install those of NVRTC's version", "%s",
             toolkit ? toolkit : "not found");
    if (!has_gpu)
        note(examination, "devices", LEVEL_WARNING,
             "host jobs still tune; for cuda jobs use --via or a lock file, or mend the driver",
             "no GPU: %s", json_string(answer, "reason", "the driver lists none"));
    cJSON_ArrayForEach (gpu, json_get(answer, "devices"))
        check_gpu(examination, gpu);
    cJSON_Delete(answer);
}

static void check_compiler(struct examination *examination, const struct language *language,
                           const char *name, const char *cure)
{
    cJSON *answer = probe(examination, language, name, cure);
    const char *compiler = json_string(json_get(answer, "toolchain"), "compiler", NULL);
    if (answer)
        note(examination, name, compiler ? LEVEL_OK : LEVEL_WARNING, cure, "%s",
             compiler ? compiler : "not found");
    if (language->has_device_code)
        check_version(examination, name, answer);
    cJSON_Delete(answer);
}

static void check_confinement(struct examination *examination)
{
    const char *cure = "before others use this daemon, boot Linux 5.19 or later with landlock in "
                       "its lsm= list";
    int version = kernel_landlock_version();
    if (version >= LANDLOCK_FOR_HOST_CODE)
        note(examination, "Landlock", LEVEL_OK, NULL, "version %d", version);
    else
        note(examination, "Landlock", LEVEL_WARNING, cure,
             "%s can read every file that the daemon can",
             version ? "version 1: host code" : "not in this kernel: a job");
}

static void check_system_socket(struct examination *examination)
{
    const char *path = dial_system_path();
    struct err err;
    int fd = dial_system(&err);
    if (fd >= 0)
        close(fd);
    else if (errno == EACCES)
        note(examination, "service", LEVEL_WARNING,
             "as root: usermod -aG isotune YOU; then log in again", "you may not use %s", path);
    else if (errno == ECONNREFUSED)
        note(examination, "service", LEVEL_WARNING, "as root: systemctl start isotune.socket",
             "nothing listens at %s", path);
}

static void check_store(struct examination *examination, const cJSON *status)
{
    const cJSON *store = json_get(status, "store");
    const char *state = json_string(status, "state", "");
    double bytes = json_number(store, "bytes", 0), limit = json_number(store, "max_bytes", 0);
    note(examination, "store", limit > 0 && bytes > limit ? LEVEL_WARNING : LEVEL_OK,
         "run isotune gc", "%s: version %.0f, %s, %s of %s", state,
         json_number(store, "version", 0), format_count(json_number(store, "jobs", 0), "job").text,
         format_bytes(bytes).text, format_bytes(limit).text);
    if (json_get(store, "trouble"))
        note(examination, "state", LEVEL_PROBLEM,
             "save the results with isotune export, then restart the daemon and import them", "%s",
             json_string(store, "trouble", ""));
    else if (json_get(store, "notice"))
        note(examination, "state", LEVEL_WARNING,
             "stop the daemon before you delete or restore its state", "%s",
             json_string(store, "notice", ""));
    struct statvfs disk;
    if (statvfs(state, &disk) != 0)
        return;
    double spare = (double)disk.f_bavail * (double)disk.f_frsize;
    note(examination, "disk", spare < LOW_DISK_BYTES ? LEVEL_WARNING : LEVEL_OK,
         "free some space, or run isotune gc --max-bytes SIZE", "%s free",
         format_bytes(spare).text);
}

static void check_daemon(struct examination *examination, const struct options *options)
{
    struct connection connection;
    struct err err;
    cJSON *status = NULL;
    connection_init(&connection, options);
    if (connection.route == ROUTE_ANY)
        check_system_socket(examination);
    if (connection_open(&connection, &err) == REPLY_RESULT)
        connection_ask(&connection, "status", NULL, &status, &err);
    if (status) {
        const char *version = json_string(status, "version", "");
        note(examination, "socket",
             strcmp(version, ISOTUNE_VERSION) == 0 ? LEVEL_OK : LEVEL_WARNING,
             "restart the daemon, since this isotune is " ISOTUNE_VERSION,
             "%s: isotuned %s, pid %.0f", connection.path, version, json_number(status, "pid", 0));
        check_store(examination, status);
    } else {
        note(examination, "socket", LEVEL_PROBLEM,
             connection.route == ROUTE_OWN
                 ? "mend what the message names, or set ISOTUNE_STATE to another folder"
                 : "start isotuned on that socket, or name another",
             "%s", err.msg);
    }
    cJSON_Delete(status);
    connection_clear(&connection);
}

int command_doctor(const struct options *options)
{
    cJSON *report = cJSON_CreateObject();
    struct examination examination = {.checks = json_set(report, "checks", cJSON_CreateArray())};
    check_program(&examination, "isotuned");
    if (check_program(&examination, "isotune-worker")) {
        check_cuda(&examination);
        check_compiler(&examination, LANGUAGE_NVCC, "nvcc",
                       "only for launchers and \"compiler\": \"nvcc\", install the CUDA toolkit "
                       "and g++, or set CUDA_HOME");
        check_compiler(&examination, LANGUAGE_C, "C compiler",
                       "for c jobs, install gcc or clang, or set CC");
    }
    list_versions(&examination);
    check_confinement(&examination);
    check_daemon(&examination, options);
    json_set_flag(report, "healthy", examination.problems == 0);
    print_result(options, report, &examination.text);
    cJSON_Delete(report);
    return examination.problems ? ERR_MACHINE : 0;
}
