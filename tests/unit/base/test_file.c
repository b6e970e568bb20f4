#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"

static char folder[] = "/tmp/isotune-file-XXXXXX";
static struct err err;

static void enter_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void remove_folder(void)
{
    file_remove_tree(folder);
}

TestSuite(file, .init = enter_folder, .fini = remove_folder);

Test(file, replaces_and_reads)
{
    struct buf text = {0};
    struct stat status;
    umask(027);
    cr_assert(file_make_parents("a/b c/é.txt", 0777, &err));
    cr_assert(file_replace("a/b c/é.txt", "old", 3, 0666, &err));
    cr_assert(file_replace("a/b c/é.txt", "newer", 5, 0666, &err));
    cr_expect(stat("a/b c/é.txt", &status) == 0 && (status.st_mode & 0777) == 0640);
    buf_puts(&text, ">");
    cr_expect_not(file_read("a/b c/é.txt", 4, &text, &err));
    cr_expect_str_eq(err.msg, "a/b c/é.txt: larger than the limit of 4 bytes");
    cr_expect(file_read("a/b c/é.txt", 5, &text, &err));
    cr_expect_str_eq(buf_text(&text), ">newer");
    cr_expect_not(file_make_folders("a/b c/é.txt/d", 0777, &err));
    buf_clear(&text);
}

Test(file, a_failed_replacement_leaves_nothing)
{
    cr_assert(file_make_folders("a/b/", 0777, &err));
    cr_expect_not(file_replace("a/b", "x", 1, 0666, &err));
    cr_expect(rmdir("a/b") == 0 && rmdir("a") == 0);
}

Test(file, what_is_not_a_file_is_bad_input)
{
    struct buf text = {0};
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    for (const char *const *path = (const char *[]){"pipe", ".", "absent", NULL}; *path; path++) {
        cr_expect_not(file_read(*path, 1 << 20, &text, &err));
        cr_expect(err.code == ERR_INPUT && strstr(err.msg, *path) == err.msg, "%s", err.msg);
    }
}

Test(file, memory_files_are_sealed)
{
    struct buf text = {0};
    int fd = file_in_memory("code", "abc", 3, &err);
    cr_expect_not(file_write_fd(fd, "x", 1));
    cr_expect(file_read_fd(fd, 3, &text, &err) && lseek(fd, 0, SEEK_CUR) == 0);
    cr_expect_str_eq(buf_text(&text), "abc");
    buf_clear(&text);
}

Test(file, removing_a_tree_follows_no_link)
{
    cr_assert(file_make_folders("kept/inner", 0777, &err) &&
              file_make_folders("a/b/c", 0777, &err));
    cr_assert(symlink("../kept", "a/link") == 0 && chmod("a/b", 0) == 0);
    file_remove_tree("a");
    cr_expect(access("a", F_OK) != 0 && access("kept/inner", F_OK) == 0);
}
