#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/paths.h"

static char folder[] = "/tmp/iso-paths-XXXXXX";

static void enter_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    setenv("XDG_RUNTIME_DIR", folder, 1);
}

static void remove_folder(void)
{
    file_remove_tree(folder);
}

TestSuite(paths, .init = enter_folder, .fini = remove_folder);

static bool share_a_socket(const char *state, const char *other)
{
    setenv("ISOTUNE_STATE", state, 1);
    char *first = paths_user_socket();
    mkdir(state, 0700);
    setenv("ISOTUNE_STATE", other, 1);
    char *second = paths_user_socket();
    bool same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return same;
}

Test(paths, a_state_has_one_socket_however_it_is_spelt)
{
    cr_assert(share_a_socket("state", "./state/"));
    cr_assert_eq(symlink("state", "link"), 0);
    cr_assert(share_a_socket("link/inner", "state/inner"));
    cr_assert_not(share_a_socket("state", "other"));
    cr_assert_not(share_a_socket("state", ""));
}

Test(paths, the_state_follows_xdg)
{
    unsetenv("ISOTUNE_STATE");
    setenv("HOME", "/home/ada", 1);
    setenv("XDG_STATE_HOME", "relative/and/so/ignored", 1);
    char *state = paths_user_state();
    cr_assert_str_eq(state, "/home/ada/.local/state/isotune");
    free(state);
}
