#include "worker/compile/c_compiler.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"

void c_compiler_command(struct words *command)
{
    size_t before = command->count;
    words_split(command, getenv("CC"), " \t");
    if (command->count == before)
        words_add(command, "cc");
}

/* Adds each place where exec would look for `program`, up to the one that has it. */
static void add_places_tried(const char *program, struct words *places)
{
    if (strchr(program, '/')) {
        words_add(places, "%s", program);
        return;
    }
    struct words folders = {0};
    words_split(&folders, getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin", ":");
    for (size_t i = 0; i < folders.count; i++) {
        words_add(places, "%s/%s", folders.items[i], program);
        if (access(places->items[places->count - 1], X_OK) == 0)
            break;
    }
    words_clear(&folders);
}

/* $CC may be a launcher followed by the compiler, so every word but an option counts. */
static void add_places(struct words *places)
{
    struct words command = {0};
    c_compiler_command(&command);
    for (size_t i = 0; i < command.count; i++)
        if (command.items[i][0] != '-')
            add_places_tried(command.items[i], places);
    words_clear(&command);
}

char *c_compiler_version(struct words *watch)
{
    add_places(watch);
    struct words command = {0};
    c_compiler_command(&command);
    words_add(&command, "--version");
    struct child child;
    struct err err;
    char *version = NULL;
    if (child_run(command.items, NULL, &child, &err) && child_succeeded(&child) && child.out.len)
        version = xstrndup(child.out.data, strcspn(child.out.data, "\n"));
    child_clear(&child);
    words_clear(&command);
    return version;
}

void c_compiler_prefixes(struct words *prefixes)
{
    struct words places = {0};
    add_places(&places);
    for (size_t i = 0; i < places.count; i++) {
        char *real = realpath(places.items[i], NULL);
        if (real) {
            /* A wrapper script need not lie in a folder named bin. */
            words_add(prefixes, "%s", real);
            words_add(prefixes, "%s", dirname(dirname(real)));
        }
        free(real);
    }
    words_clear(&places);
}
