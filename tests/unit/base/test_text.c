#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/base/text.h"

/* Takes `text`. */
static void expect_text(char *text, const char *expected)
{
    cr_expect_str_eq(text, expected);
    free(text);
}

Test(text, cleaning_keeps_whole_printable_characters)
{
    const char dirty[] = "a\x1B[1m\0\xFF\xC2\x9B\té\r\n";
    expect_text(text_clean(dirty, sizeof dirty - 1, 100), "a?[1m???\té\n");
    expect_text(text_clean("aé", 3, 2), "a");
    cr_expect(text_is_utf8("\xF4\x8F\xBF\xBF", 4));
    cr_expect_not(text_is_utf8("\xF4\x90\x80\x80", 4) || text_is_utf8("\xED\xA0\x80", 3));
    cr_expect(text_is_identifier("_a1"));
    cr_expect_not(text_is_identifier("1a") || text_is_identifier("") || text_is_identifier("a-b"));
}

Test(text, a_broken_utf16_character_is_located)
{
    static const char saved[] = "\xFF\xFE"
                                "a\0\n\0b\0\x3D\xD8"
                                "c\0";
    struct buf text = {0};
    struct err err;
    cr_assert_not(text_decode_file(saved, sizeof saved - 1, &text, &err));
    cr_expect_str_eq(err.msg, "2:2: the file starts as UTF-16, but this character is broken");
    buf_clear(&text);
}

Test(text, suggests_only_likely_slips)
{
    static const char *const known[] = {"grid", "block", "constraints", "N"};
    cr_expect_str_eq(text_nearest("gird", known, 4), "grid");
    cr_expect_str_eq(text_nearest("BLOCK", known, 4), "block");
    cr_expect_str_eq(text_nearest("contraint", known, 4), "constraints");
    cr_expect_null(text_nearest("M", known, 4));
    cr_expect_null(text_nearest("kernel", known, 4));
}

Test(text, floats_are_written_as_python_writes_them)
{
    static const double values[] = {1, -0.0, 0.1 + 0.2, 1e15, 1e16, 1e-4, 1.5e-5, 5e-324, 1e23};
    struct buf text = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        text_write_double(&text, values[i]);
        buf_puts(&text, " ");
    }
    expect_text(buf_take(&text), "1.0 -0.0 0.30000000000000004 1000000000000000.0 1e+16 0.0001 "
                                 "1.5e-05 5e-324 1e+23 ");
}

Test(buf, grows_drops_and_hands_over)
{
    struct buf text = {0};
    expect_text(buf_take(&text), "");
    buf_printf(&text, "%1000s", "end");
    buf_drop(&text, 997);
    expect_text(buf_take(&text), "end");
    cr_expect_str_eq(buf_text(&text), "");
}

Test(err, composes_and_cuts_between_characters)
{
    struct err err;
    errno = ENOENT;
    cr_expect_not(err_errno(&err, ERR_INPUT, "open %d", 1));
    cr_expect_not(err_set(&err, err.code, "(%s)", err.msg));
    cr_expect_not(err_prefix(&err, "job.json"));
    cr_expect_str_eq(err.msg, "job.json: (open 1: No such file or directory)");
    for (int i = 0; i < 300; i++)
        err_prefix(&err, "√√");
    cr_expect(err.code == ERR_INPUT && text_is_utf8(err.msg, strlen(err.msg)));
    cr_expect_str_eq(err.msg + strlen(err.msg) - 3, "...");
}

Test(log, a_message_cannot_forge_a_line)
{
    struct buf text = {0};
    struct err err;
    int capture = memfd_create("log", 0), original = dup(STDERR_FILENO);
    cr_assert_eq(dup2(capture, STDERR_FILENO), STDERR_FILENO);
    log_init("isotuned");
    log_warning("a\n<3>b\x1B");
    dup2(original, STDERR_FILENO);
    cr_assert(file_read_fd(capture, 1000, &text, &err));
    cr_expect_str_eq(strchr(buf_text(&text), ' '), " isotuned: warning: a <3>b?\n");
    buf_clear(&text);
}
