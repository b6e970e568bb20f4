/* The isotune command: finds the command, reads its options and runs it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "client/command/commands.h"
#include "client/explain/explain.h"
#include "client/init/init.h"
#include "client/interrupt.h"
#include "client/print.h"
#include "client/replay/replay.h"
#include "client/repro/repro.h"
#include "common/base/mem.h"
#include "common/base/text.h"

#define TAKES_OUTPUTS                                                                              \
    (TAKES(PREFIX) | TAKES(CUBIN) | TAKES(OPTIONS_FILE) | TAKES(DEPFILE) | TAKES(STAMP) |          \
     TAKES(LOCK) | TAKES(TABLE) | TAKES(MODULE))
#define TAKES_SEARCH                                                                               \
    (TAKES(CANDIDATES) | TAKES(SECONDS) | TAKES(PATIENCE) | TAKES(STRATEGY) | TAKES(SEED) |        \
     TAKES(MAX_CONFIGS))

struct command {
    const char *name;
    const char *operands; /* "", "X" (one), "[X]" (one at most) or "X..." (one or more) */
    const char *summary;
    uint64_t taken;
    int (*run)(const struct options *options);
    int (*run_words)(int argc, char **argv); /* in place of `run`: it reads its own options */
};

static const struct command commands[] = {
    {"init", "SOURCE", "write a first job file for a kernel, a launcher or a C function",
     TAKES(KERNEL) | TAKES(OUTPUT), command_init, NULL},
    {"tune", "JOB", "return the stored winner, or tune",
     TAKES_JOB | TAKES_SEARCH | TAKES(WAIT) | TAKES(FORCE) | TAKES(DETACH) | TAKES(SHARD) |
         TAKES_OUTPUTS | TAKES_DAEMON,
     command_tune, NULL},
    {"best", "JOB", "answer from the store or a lock file; never tune",
     TAKES_JOB | TAKES_SEARCH | TAKES(NEAREST) | TAKES(FALLBACK) | TAKES(ALL_DEVICES) |
         TAKES_OUTPUTS | TAKES_DAEMON,
     command_best, NULL},
    {"watch", "JOB", "follow a job, by file, name or id, and end with its answer",
     TAKES_JOB | TAKES(MAX_CONFIGS) | TAKES_DAEMON, command_watch, NULL},
    {"report", "JOB", "write the HTML report to the file that -o names",
     TAKES_JOB | TAKES(MAX_CONFIGS) | TAKES(OUTPUT) | TAKES(WATCH) | TAKES_DAEMON, command_report,
     NULL},
    {"results", "JOB", "print every candidate so far, as json, csv, t4, kt-cache or html",
     TAKES_JOB | TAKES(MAX_CONFIGS) | TAKES(FORMAT) | TAKES(OUTPUT) | TAKES_DAEMON, command_results,
     NULL},
    {"compare", "JOB", "set problems, GPUs or versions side by side, as text, json or html",
     TAKES(SET) | TAKES(DEVICE) | TAKES(ARCH) | TAKES(HEADER) | TAKES(LOCK) | TAKES(BY) |
         TAKES(FORMAT) | TAKES(OUTPUT) | TAKES_DAEMON,
     command_compare, NULL},
    {"explain", "JOB", "say why configs failed, what matters, or why the store missed",
     TAKES_JOB | TAKES(SANITIZE) | TAKES(CONFIG) | TAKES_DAEMON, command_explain, NULL},
    {"repro", "JOB", "write a config as a stand-alone program, in the folder -o names",
     TAKES_JOB | TAKES(CONFIG) | TAKES(OUTPUT) | TAKES_DAEMON, command_repro, NULL},
    {"check", "JOB", "validate a job and compile one config, with no daemon or GPU",
     TAKES(SET) | TAKES(ARCH) | TAKES(HEADER) | TAKES(CONFIG), command_check, NULL},
    {"space", "JOB", "count a job's configs, with no daemon, GPU or source", TAKES(SET),
     command_space, NULL},
    {"schema", "", "print the JSON Schema of job files, for editors", TAKES(OUTPUT), command_schema,
     NULL},
    {"verify", "JOB", "run stored or locked winners again; fail if wrong or slower",
     TAKES_JOB | TAKES(MAX_CONFIGS) | TAKES(LOCK) | TAKES(AT) | TAKES(SLOWER) | TAKES(WAIT) |
         TAKES_DAEMON,
     command_verify, NULL},
    {"replay", "SPACE", "run a search strategy against a recorded space", 0, NULL, command_replay},
    {"status", "", "show jobs, devices and workers, as text, json or prometheus",
     TAKES(FORMAT) | TAKES(OUTPUT) | TAKES_DAEMON, command_status, NULL},
    {"list", "[NAME]", "list your stored jobs, newest first", TAKES_DAEMON, command_list, NULL},
    {"cancel", "JOB", "stop a running job, by file, name or id, keeping its results",
     TAKES_JOB | TAKES(MAX_CONFIGS) | TAKES(OWNER) | TAKES_DAEMON, command_cancel, NULL},
    {"pause", "[GPU]", "start nothing more, on that GPU or at all", TAKES_DAEMON, command_pause,
     NULL},
    {"resume", "[GPU]", "undo a pause", TAKES_DAEMON, command_resume, NULL},
    {"reload", "", "have the daemon read its settings again", TAKES_DAEMON, command_reload, NULL},
    {"stop", "", "stop the daemon and wait until it is gone", TAKES_DAEMON, command_stop, NULL},
    {"doctor", "", "check this machine and say how to mend it", TAKES(SOCKET) | TAKES(USER),
     command_doctor, NULL},
    {"gc", "", "shrink the store to its size limit", TAKES(MAX_BYTES) | TAKES_DAEMON, command_gc,
     NULL},
    {"export", "[NAME]", "write your results for another store", TAKES(OUTPUT) | TAKES_DAEMON,
     command_export, NULL},
    {"import", "FILE...", "merge exported results into the store", TAKES_DAEMON, command_import,
     NULL},
    {"stdio", "", "carry the protocol on standard input and output, for --via",
     TAKES(SOCKET) | TAKES(USER), command_stdio, NULL},
};

static void print_overview(FILE *out)
{
    (void)fputs("Usage: isotune COMMAND [OPTION...]\n\n"
                "Finds the fastest correct config of a kernel, and keeps it for builds.\n\n"
                "Commands:\n",
                out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(out, "  %-8s %-8s %s\n", commands[i].name, commands[i].operands,
                      commands[i].summary);
    (void)fputs("\n'isotune COMMAND --help' lists a command's options.\n\n"
                "Exit status: 0 an answer; 1 trouble with the daemon or device; 2 bad usage or\n"
                "job; 3 no config works; 4 nothing stored; 130 interrupted.\n",
                out);
}

static void print_help(const struct command *command)
{
    printf("Usage: isotune %s%s%s [OPTION...]\n\n%c%s.\n\nOptions:\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary[0] - 'a' + 'A',
           command->summary + 1);
    options_print_help(command->taken);
}

static const struct command *find_command(const char *name, struct err *err)
{
    const char *names[COUNT_OF(commands)];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
        names[i] = commands[i].name;
    }
    const char *nearest = text_nearest(name, names, COUNT_OF(names));
    if (nearest)
        err_set(err, ERR_INPUT, "unknown command '%s'; did you mean '%s'?", name, nearest);
    else
        err_set(err, ERR_INPUT, "unknown command '%s'; isotune --help lists them", name);
    return NULL;
}

static bool check_operands(const struct command *command, const struct options *options,
                           struct err *err)
{
    const char *wanted = command->operands;
    size_t most = *wanted ? 1 : 0;
    if (*wanted && *wanted != '[' && options->operand_count == 0)
        return err_set(err, ERR_INPUT, "usage: isotune %s %s [OPTION...]", command->name, wanted);
    if (options->operand_count > most && !strstr(wanted, "..."))
        return err_set(err, ERR_INPUT, "%s: unexpected '%s'", command->name,
                       options->operands[most]);
    return true;
}

static int print_version(const struct options *options)
{
    puts(options->value[OPTION_JSON] ? "{\"version\":\"" ISOTUNE_VERSION "\"}"
                                     : "isotune " ISOTUNE_VERSION);
    return 0;
}

static int run_command(const struct command *command, int count, char **words)
{
    struct options options;
    struct err err;
    bool parsed = options_parse(count, words, command->taken, &options, &err);
    int status = 0;
    interrupt_install(options.value[OPTION_JSON] != NULL);
    if (options.value[OPTION_HELP])
        print_help(command);
    else if (options.value[OPTION_VERSION])
        status = print_version(&options);
    else if (!parsed || !check_operands(command, &options, &err))
        status = print_error(&options, &err, NULL);
    else
        status = command->run(&options);
    options_clear(&options);
    return status;
}

/* `unknown` is the error about the word that should have been a command, if there was one. */
static int run_without_command(int count, char **words, const struct err *unknown)
{
    struct options options;
    struct err err;
    bool parsed = options_parse(count, words, 0, &options, &err);
    int status = 0;
    if (unknown || !parsed)
        status = print_error(&options, unknown ? unknown : &err, NULL);
    else if (options.value[OPTION_VERSION])
        status = print_version(&options);
    else {
        status = options.value[OPTION_HELP] ? 0 : ERR_INPUT;
        print_overview(status ? stderr : stdout);
    }
    options_clear(&options);
    return status;
}

static int dispatch(int count, char **words)
{
    char help[] = "--help";
    if (count > 0 && strcmp(words[0], "help") == 0) {
        char *asking[] = {count > 1 ? words[1] : help, help, NULL};
        return dispatch(2, asking);
    }
    int at = options_find_operand(count, words);
    if (at == count)
        return run_without_command(count, words, NULL);
    char *name = words[at];
    memmove(words + 1, words, (size_t)at * sizeof *words);
    words[0] = name;
    struct err err;
    const struct command *command = find_command(name, &err);
    if (!command)
        return run_without_command(count, words, &err);
    if (command->run)
        return run_command(command, count - 1, words + 1);
    interrupt_install(false);
    return command->run_words(count, words);
}

int main(int argc, char **argv)
{
    /* Were one of these closed, the daemon's socket would take its number and get our output. */
    for (int fd = 0; fd < 3; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return ERR_MACHINE;
    }
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("isotune: cannot write to standard output");
        return status ? status : ERR_MACHINE;
    }
    return status;
}
