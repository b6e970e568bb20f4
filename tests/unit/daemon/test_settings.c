#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/settings.h"

static struct settings parse(const char *text)
{
    struct settings settings;
    struct err err = {0};
    settings_init(&settings);
    cr_assert(settings_parse(&settings, text, strlen(text), &err), "%s", err.msg);
    return settings;
}

static void expect_refusal(const char *text, size_t len, const char *words)
{
    struct settings settings;
    struct err err = {0};
    settings_init(&settings);
    cr_expect_not(settings_parse(&settings, text, len, &err), "%s was taken", text);
    cr_expect(err.code == ERR_INPUT && strstr(err.msg, words), "%s: %s", text, err.msg);
    settings_clear(&settings);
}
#define EXPECT_REFUSAL(text, words) expect_refusal(text, sizeof(text) - 1, words)

Test(settings, comments_blanks_and_line_ends_do_not_matter)
{
    struct settings settings =
        parse("\xef\xbb\xbf# top\r\n\r\n\tmax_jobs=7 # why\r\ndevices = 0, 2 \nmax_jobs = 9");
    cr_expect_eq(settings.max_jobs, 9);
    cr_expect_str_eq(settings.devices, "0, 2");
    settings_clear(&settings);
}

Test(settings, utf16_is_read)
{
    static const char TEXT[] = "\xff\xfe"
                               "d\0e\0v\0i\0c\0e\0s\0=\0"
                               "1\0";
    struct settings settings = parse("");
    struct err err;
    cr_assert(settings_parse(&settings, TEXT, sizeof TEXT - 1, &err));
    cr_expect_str_eq(settings.devices, "1");
    settings_clear(&settings);
}

Test(settings, sizes_take_binary_units)
{
    struct settings settings = parse("store_size = 3 GiB\ncache_size = 0\nupload_size = 5kB");
    cr_expect_eq(settings.store_size, INT64_C(3) << 30);
    cr_expect_eq(settings.cache_size, 0);
    cr_expect_eq(settings.upload_size, 5120);
    settings_clear(&settings);
}

Test(settings, a_mistake_names_its_line_and_cause)
{
    EXPECT_REFUSAL("\n\nmax_job = 1", "line 3: unknown key \"max_job\"; did you mean \"max_jobs\"");
    EXPECT_REFUSAL("[daemon]", "line 1: expected KEY = VALUE");
    EXPECT_REFUSAL("max_jobs = 0", "from 1 to 100000");
    EXPECT_REFUSAL("max_jobs = 100001", "from 1 to 100000");
    EXPECT_REFUSAL("max_jobs = 1K", "whole number");
    EXPECT_REFUSAL("max_jobs =", "whole number");
    EXPECT_REFUSAL("store_size = 1.5G", "a size such as");
    EXPECT_REFUSAL("worker_memory = 0", "a size such as");
    EXPECT_REFUSAL("worker_scratch = 0G", "a size such as");
    EXPECT_REFUSAL("store_size = -1G", "a size such as");
    EXPECT_REFUSAL("store_size = 9999999999T", "a size such as");
    EXPECT_REFUSAL("store_size = 99999999999999999999", "a size such as");
    EXPECT_REFUSAL("max_jobs = 1\n\0max_jobs = 2", "2:1: this is not text");
}

Test(settings, the_environment_gives_the_devices_unless_the_file_does)
{
    setenv("CUDA_VISIBLE_DEVICES", "3", 1);
    struct settings inherited = parse(""), stated = parse("devices = 1");
    cr_expect_str_eq(inherited.devices, "3");
    cr_expect_str_eq(stated.devices, "1");
    settings_clear(&inherited);
    settings_clear(&stated);
}

Test(settings, host_code_is_for_the_own_user_and_those_listed)
{
    struct settings none = parse(""), all = parse("host_code_users = *"),
                    some = parse("host_code_users = no-such-user,61001\troot");
    cr_expect(settings_allow_host_code(&none, geteuid()));
    cr_expect_not(settings_allow_host_code(&none, 61001));
    cr_expect(settings_allow_host_code(&some, 61001) && settings_allow_host_code(&some, 0));
    cr_expect_not(settings_allow_host_code(&some, 6100));
    cr_expect(settings_allow_host_code(&all, 61002));
    settings_clear(&none);
    settings_clear(&all);
    settings_clear(&some);
}
