#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "daemon/exec/memory.h"

static char *root;

static void put(const char *name, const char *text)
{
    struct err err;
    char *path = xasprintf("%s/%s", root, name);
    cr_assert(file_make_parents(path, 0700, &err) &&
              file_replace(path, text, strlen(text), 0600, &err));
    free(path);
}

static void make_root(void)
{
    struct err err;
    root = file_make_temporary_folder(&err);
}

static void remove_root(void)
{
    file_remove_tree(root);
    free(root);
}

TestSuite(memory, .init = make_root, .fini = remove_root);

Test(memory, without_a_limit_it_is_the_machine_s)
{
    cr_expect(isinf(memory_available_bytes(root)));
    put("proc/meminfo", "MemFree: 1 kB\nMemAvailable:    1000 kB\n");
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/memory.max", "max\n");
    cr_expect_eq(memory_available_bytes(root), 1024000);
}

Test(memory, the_tightest_group_counts_and_its_page_cache_is_free)
{
    put("proc/meminfo", "MemAvailable: 1000 kB\n");
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/memory.max", "9000\n");
    put("sys/fs/cgroup/job/memory.max", "5000\n");
    put("sys/fs/cgroup/job/memory.current", "4000\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
    cr_expect_eq(memory_available_bytes(root), 1300);
}

Test(memory, a_container_sees_its_group_of_the_first_version_at_the_top)
{
    put("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 200\n");
    cr_expect_eq(memory_available_bytes(root), 1200);
}
