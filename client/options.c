#include "client/options.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

#define TAKES_ALWAYS (TAKES(QUIET) | TAKES(JSON) | TAKES(HELP) | TAKES(VERSION))
/* So that a wrapper can name its daemon for every command, also one that needs none. */
#define TAKES_UNLISTED (TAKES(SOCKET) | TAKES(USER))

static const struct {
    const char *name;
    const char *value; /* NULL for a flag */
    const char *help;
    const char *letter;
} table[OPTION_COUNT] = {
    [OPTION_SET] = {"--set", "NAME=VALUE", "change a constant of the problem; N=1,2,4 sweeps",
                    NULL},
    [OPTION_CANDIDATES] = {"--candidates", "N", "budget in configs, over all runs; or all", NULL},
    [OPTION_SECONDS] = {"--seconds", "S", "budget in seconds, over all runs", NULL},
    [OPTION_PATIENCE] = {"--patience", "N", "stop after N configs in a row gain 1% or less", NULL},
    [OPTION_MAX_CONFIGS] = {"--max-configs", "K", "the most configs that may serve the workload",
                            NULL},
    [OPTION_STRATEGY] = {"--strategy", "NAME", "auto, evolution, random or exhaustive", NULL},
    [OPTION_SEED] = {"--seed", "N", "seed of the search", NULL},
    [OPTION_IN_FLIGHT] = {"--in-flight", "N", "configs left unanswered at a time (1)", NULL},
    [OPTION_WARM_START] = {"--warm-start", "FILE", "start from another space's winners", NULL},
    [OPTION_MAXIMIZE] = {"--maximize", NULL, "more of the recorded score is better", NULL},
    [OPTION_MINIMIZE] = {"--minimize", NULL, "less of it is better", NULL},
    [OPTION_ISOLATION] = {"--isolation", "MODE", "process (one a candidate) or reuse", NULL},
    [OPTION_DEVICE] = {"--device", "NAME", "a GPU model's name, or part of one", NULL},
    [OPTION_ARCH] = {"--arch", "ARCH", "a GPU architecture, such as sm_90", NULL},
    [OPTION_WAIT] = {"--wait", "S", "wait up to S seconds for a GPU that is idle", NULL},
    [OPTION_FORCE] = {"--force", NULL, "measure afresh", NULL},
    [OPTION_DETACH] = {"--detach", NULL, "return at once and let the job go on", NULL},
    [OPTION_SHARD] = {"--shard", "I/N", "search part I (from 0) of N parts of the space", NULL},
    [OPTION_NEAREST] = {"--nearest", NULL, "on a miss, use the nearest problem's winner", NULL},
    [OPTION_FALLBACK] = {"--fallback", "default", "on a miss, use the job's default config", NULL},
    [OPTION_SANITIZE] = {"--sanitize", NULL, "find a config's faulting source line", NULL},
    [OPTION_CONFIG] = {"--config", "A=1,B=2", "the config; the default fills in the rest", NULL},
    [OPTION_AT] = {"--at", "NAME=VALUE", "check the winner at another problem, untimed", NULL},
    [OPTION_SLOWER] = {"--slower", "PERCENT", "the slowdown that still passes (10)", NULL},
    [OPTION_HEADER] = {"--header", "FILE", "the winner's C header, empty to the source", NULL},
    [OPTION_PREFIX] = {"--prefix", "TEXT", "of the header's macros (the job's name)", NULL},
    [OPTION_TABLE] = {"--table", "FILE", "write the table of problems and configs as JSON", NULL},
    [OPTION_MODULE] = {"--module", "FILE", "write it as a Python module, with its dispatch", NULL},
    [OPTION_ALL_DEVICES] = {"--all-devices", NULL, "cover every GPU model of the lock file", NULL},
    [OPTION_CUBIN] = {"--cubin", "FILE", "write the winner's compiled code", NULL},
    [OPTION_OPTIONS_FILE] = {"--options-file", "FILE", "write the compiler options that were tuned",
                             NULL},
    [OPTION_DEPFILE] = {"--depfile", "FILE", "write the dependencies, for Make or Ninja", NULL},
    [OPTION_STAMP] = {"--stamp", "FILE", "touch this last; it is the depfile's target", NULL},
    [OPTION_LOCK] = {"--lock", "FILE", "the lock file: tune writes it, others read it", NULL},
    [OPTION_KERNEL] = {"--kernel", "NAME", "which kernel or host function; or NAME:LINE", NULL},
    [OPTION_BY] = {"--by", "WHAT", "problem, device or version", NULL},
    [OPTION_FORMAT] = {"--format", "NAME", "one of the formats named above", NULL},
    [OPTION_OUTPUT] = {"--output", "PATH", "write here, not to standard output", "-o"},
    [OPTION_WATCH] = {"--watch", NULL, "keep the page up to date until the job ends", NULL},
    [OPTION_MAX_BYTES] = {"--max-bytes", "SIZE", "such as 500M (the daemon's limit)", NULL},
    [OPTION_OWNER] = {"--owner", "UID", "whose job the id or name stands for; for an operator",
                      NULL},
    [OPTION_SOCKET] = {"--socket", "PATH", "the daemon's socket (ISOTUNE_SOCKET)", NULL},
    [OPTION_USER] = {"--user", NULL, "use your own daemon, not the system service", NULL},
    [OPTION_VIA] = {"--via", "COMMAND", "reach another machine, as with 'ssh gpu-box'", NULL},
    [OPTION_REMOTE_PROGRAM] = {"--remote-program", "PATH", "isotune there (ISOTUNE_REMOTE)", NULL},
    [OPTION_QUIET] = {"--quiet", NULL, "show no progress", "-q"},
    [OPTION_JSON] = {"--json", NULL, "print the result or the error as one JSON object", NULL},
    [OPTION_HELP] = {"--help", NULL, "show this text", "-h"},
    [OPTION_VERSION] = {"--version", NULL, "show the version", NULL},
};

static bool is_among(int option, uint64_t set)
{
    return set >> option & 1;
}

const char *option_name(enum option option)
{
    return table[option].name;
}

static int find_option(const char *name, uint64_t taken, struct err *err)
{
    const char *known[OPTION_COUNT];
    size_t count = 0;
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (!is_among(option, taken))
            continue;
        if (strcmp(name, table[option].name) == 0 ||
            (table[option].letter && strcmp(name, table[option].letter) == 0))
            return option;
        known[count++] = table[option].name;
    }
    const char *nearest = text_nearest(name, known, count);
    if (nearest)
        err_set(err, ERR_INPUT, "unknown option %s; did you mean %s?", name, nearest);
    else
        err_set(err, ERR_INPUT, "unknown option %s; --help lists those of this command", name);
    return -1;
}

/* Reads words[*at], and the next word too if that is its value. */
static bool read_option(int count, char **words, int *at, uint64_t taken, struct options *options,
                        struct err *err)
{
    const char *word = words[*at];
    size_t name_length = strcspn(word, "=");
    char *name = xstrndup(word, name_length);
    int option = find_option(name, taken, err);
    free(name);
    if (option < 0)
        return false;
    const char *value = word[name_length] ? word + name_length + 1 : NULL;
    if (!table[option].value) {
        options->value[option] = "";
        return !value || err_set(err, ERR_INPUT, "%s takes no value", table[option].name);
    }
    if (!value && *at + 1 < count && strncmp(words[*at + 1], "--", 2) != 0)
        value = words[++*at];
    if (!value || (!*value && option != OPTION_PREFIX))
        return err_set(err, ERR_INPUT, "%s needs a value: %s", table[option].name,
                       table[option].value);
    options->value[option] = value;
    if (option == OPTION_SET)
        options->sets[options->set_count++] = value;
    if (option == OPTION_AT)
        options->ats[options->at_count++] = value;
    return true;
}

bool options_parse(int count, char **words, uint64_t taken, struct options *options,
                   struct err *err)
{
    *options = (struct options){
        .sets = xcalloc((size_t)count + 1, sizeof *options->sets),
        .ats = xcalloc((size_t)count + 1, sizeof *options->ats),
        .operands = xcalloc((size_t)count + 1, sizeof *options->operands),
    };
    bool ok = true, only_operands = false;
    struct err later;
    taken |= TAKES_ALWAYS | TAKES_UNLISTED;
    for (int at = 0; at < count; at++) {
        if (only_operands || words[at][0] != '-' || !words[at][1])
            options->operands[options->operand_count++] = words[at];
        else if (strcmp(words[at], "--") == 0)
            only_operands = true;
        else if (!read_option(count, words, &at, taken, options, ok ? err : &later))
            ok = false;
    }
    return ok;
}

int options_find_operand(int count, char **words)
{
    struct err err;
    int at = 0;
    for (; at < count && words[at][0] == '-'; at++) {
        int option = find_option(words[at], UINT64_MAX, &err);
        if (option >= 0 && table[option].value && at + 1 < count)
            at++;
    }
    return at;
}

void options_clear(struct options *options)
{
    free(options->sets);
    free(options->ats);
    free(options->operands);
    *options = (struct options){0};
}

void options_print_help(uint64_t taken)
{
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (!is_among(option, taken | TAKES_ALWAYS))
            continue;
        const char *letter = table[option].letter, *value = table[option].value;
        char *usage = xasprintf("%s%s%s %s", letter ? letter : "", letter ? ", " : "",
                                table[option].name, value ? value : "");
        printf("  %-23s %s\n", usage, table[option].help);
        free(usage);
    }
}

bool option_number(const struct options *options, enum option option, double *out, struct err *err)
{
    const char *text = options->value[option];
    if (!text)
        return true;
    char *end;
    *out = strtod(text, &end);
    if (*end || !isfinite(*out) || *out < 0)
        return err_set(err, ERR_INPUT, "%s needs a number from 0 up, not '%s'", table[option].name,
                       text);
    return true;
}

bool option_excludes(const struct options *options, enum option option, uint64_t others,
                     struct err *err)
{
    for (int other = 0; options->value[option] && other < OPTION_COUNT; other++) {
        if (is_among(other, others) && options->value[other])
            return err_set(err, ERR_INPUT, "%s cannot be used with %s", table[option].name,
                           table[other].name);
    }
    return true;
}
