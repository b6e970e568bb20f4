#include "worker/compile/c_compiler.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "worker/child.h"
#include "worker/compile/diagnostics.h"

void c_compiler_command(struct string_list *command)
{
    size_t before = command->count;
    string_list_split(command, getenv("CC"), " \t");
    if (command->count == before)
        string_list_add(command, "cc");
}

/* Adds each place where exec would look for `program`, up to the one that has it. */
static void add_places_tried(const char *program, struct string_list *places)
{
    if (strchr(program, '/')) {
        string_list_add(places, program);
        return;
    }
    struct string_list folders = {0};
    string_list_split(&folders, getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin", ":");
    for (size_t i = 0; i < folders.count; i++) {
        string_list_printf(places, "%s/%s", folders.items[i], program);
        if (access(places->items[places->count - 1], X_OK) == 0)
            break;
    }
    string_list_clear(&folders);
}

/* $CC may be a launcher followed by the compiler, so every word but an option counts. */
static void add_places(struct string_list *places)
{
    struct string_list command = {0};
    c_compiler_command(&command);
    for (size_t i = 0; i < command.count; i++)
        if (command.items[i][0] != '-')
            add_places_tried(command.items[i], places);
    string_list_clear(&command);
}

char *c_compiler_version(struct string_list *watch)
{
    add_places(watch);
    struct string_list command = {0};
    c_compiler_command(&command);
    string_list_add(&command, "--version");
    struct child child;
    struct err err;
    char *version = NULL;
    if (child_run(command.items, NULL, &child, &err) && child_succeeded(&child) && child.out.len)
        version = xstrndup(child.out.data, strcspn(child.out.data, "\n"));
    child_clear(&child);
    string_list_clear(&command);
    return version;
}

static bool is_script(const char *program)
{
    struct string_list places = {0};
    add_places_tried(program, &places);
    FILE *file = places.count ? fopen(places.items[places.count - 1], "re") : NULL;
    bool script = file && fgetc(file) != '\x7f'; /* as every ELF file begins */
    if (file)
        fclose(file);
    string_list_clear(&places);
    return script;
}

/* With -### a driver lists the commands that it would run, whatever wraps it. */
static void add_programs_run(struct string_list *command, struct string_list *programs)
{
    static const char DRIVER[] = "COLLECT_GCC=";
    /* A probe has no folder for temporary files, which a link would ask for. */
    string_list_split(command, "-### -pipe -c -x c /dev/null -o /dev/null", " ");
    struct child child;
    struct err err;
    child_run(command->items, NULL, &child, &err);
    const char *cursor = buf_text(&child.log);
    for (char *line; (line = diagnostics_next_line(&cursor)); free(line)) {
        if (strncmp(line, DRIVER, strlen(DRIVER)) == 0)
            string_list_add(programs, line + strlen(DRIVER));
        else if (line[0] == ' ' && line[1] == '"')
            string_list_printf(programs, "%.*s", (int)strcspn(line + 2, "\""), line + 2);
        else if (line[0] == ' ')
            string_list_printf(programs, "%.*s", (int)strcspn(line + 1, " "), line + 1);
    }
    child_clear(&child);
}

cJSON *c_compiler_outside(struct string_list *watch)
{
    struct string_list command = {0}, programs = {0};
    c_compiler_command(&command);
    cJSON *outside = cJSON_CreateObject();
    json_set_flag(outside, "customised", command.count > 1 || is_script(command.items[0]));
    string_list_add(&programs, command.items[0]);
    string_list_add(&programs, "ld");
    add_programs_run(&command, &programs);
    cJSON *names = json_set(outside, "programs", cJSON_CreateArray());
    for (size_t i = 0; i < programs.count; i++) {
        const char *program = programs.items[i];
        if (!*program || !text_is_utf8(program, strlen(program)))
            continue;
        cJSON_AddItemToArray(names, cJSON_CreateString(program));
        add_places_tried(program, watch);
    }
    string_list_clear(&programs);
    string_list_clear(&command);
    return outside;
}

void c_compiler_prefixes(struct string_list *prefixes)
{
    struct string_list places = {0};
    add_places(&places);
    for (size_t i = 0; i < places.count; i++) {
        char *real = realpath(places.items[i], NULL);
        if (real) {
            /* A wrapper script need not lie in a folder named bin. */
            string_list_add(prefixes, real);
            string_list_add(prefixes, dirname(dirname(real)));
        }
        free(real);
    }
    string_list_clear(&places);
}
