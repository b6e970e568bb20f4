#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "client/lock/lock.h"
#include "common/base/mem.h"

#define HASH "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define ENTRY(size, block, time)                                                                   \
    "{\"name\":\"k\",\"problem\":{\"N\":" size "},\"job_hash\":\"" HASH                            \
    "\",\"config\":{\"B\":" block "},\"time_ms\":" time ",\"device\":{\"name\":\"G\"}}"

static struct err err;

static char *rewrite(const char *listed)
{
    char *text = xasprintf("{\"format\":\"isotune-lock\",\"version\":1,\"entries\":[%s]}", listed);
    cJSON *entries = lock_parse(text, strlen(text), &err);
    struct buf out = {0};
    if (entries)
        lock_write(&out, entries);
    cJSON_Delete(entries);
    free(text);
    return buf_take(&out);
}

static void assert_same_text(const char *listed, const char *expected)
{
    char *a = rewrite(listed), *b = rewrite(expected);
    cr_assert_str_not_empty(a);
    cr_assert_str_eq(a, b);
    free(a);
    free(b);
}

Test(lock, entries_are_sorted_by_size)
{
    char *text = rewrite(ENTRY("1024", "1", "1") "," ENTRY("512", "2.0", "1"));
    cr_assert_lt(strstr(text, "\"N\":512"), strstr(text, "\"N\":1024"));
    cr_assert_not_null(strstr(text, "\"B\":2.0"));
    free(text);
}

Test(lock, only_a_new_winner_changes_an_entry)
{
    assert_same_text(ENTRY("1", "64", "1.5") "," ENTRY("1", "64", "2.5"), ENTRY("1", "64", "1.5"));
    assert_same_text(ENTRY("1", "64", "1.5") "," ENTRY("1", "32", "2.5"), ENTRY("1", "32", "2.5"));
}

Test(lock, a_flaw_is_named)
{
    free(rewrite(ENTRY("1", "1", "1") "," ENTRY("2", "1", "\"fast\"")));
    cr_assert_str_eq(err.msg, "entries[1].time_ms is missing or wrong");
}

Test(lock, an_architecture_may_have_a_suffix)
{
    cJSON *device = cJSON_CreateObject();
    json_set_string(device, "arch", "sm_90");
    cr_assert(device_has_arch(device, "sm_90"));
    cr_assert(device_has_arch(device, "sm_90a"));
    cr_assert_not(device_has_arch(device, "sm_9"));
    cr_assert_not(device_has_arch(device, "sm_900"));
    cJSON_Delete(device);
}
