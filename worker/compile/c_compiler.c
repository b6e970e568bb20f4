#include "worker/compile/c_compiler.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "worker/child.h"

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
