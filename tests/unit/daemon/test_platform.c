/* What the daemon needs of SQLite and of the file system that holds the GPU locks. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/gpu_lock.h"
#include "daemon/store/db.h"

/* These two take the place of the libraries' functions in this program. */
static int sqlite_version = SQLITE_VERSION_NUMBER;
static enum {
    LOCAL,
    NFS,
    NO_LOCKS
} file_system;

int sqlite3_libversion_number(void)
{
    return sqlite_version;
}

int flock(int fd, int operation) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    bool read_only = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    if (file_system == LOCAL || (file_system == NFS && !(read_only && operation & LOCK_EX)))
        return (int)syscall(SYS_flock, fd, operation);
    errno = file_system == NFS ? EBADF : ENOLCK;
    return -1;
}

static char folder[] = "/tmp/iso-locks-XXXXXX";

static void make_folder(void)
{
    cr_assert(mkdtemp(folder) && setenv("ISOTUNE_LOCK_DIR", folder, 1) == 0);
}

static void remove_folder(void)
{
    file_remove_tree(folder);
}

TestSuite(platform, .init = make_folder, .fini = remove_folder);

Test(platform, an_old_sqlite_is_named)
{
    struct err err;
    sqlite_version = 3036000;
    cr_assert_null(db_open(":memory:", &err));
    cr_assert_not_null(strstr(err.msg, "needs 3.37 or later"));
    sqlite_version = 3037000;
    struct db *db = db_open(":memory:", &err);
    cr_assert_not_null(db);
    db_free(db);
}

Test(platform, gpu_locks_work_on_nfs)
{
    struct gpu_lock first, second;
    struct err err;
    file_system = NFS;
    cr_assert(gpu_lock_init(&first, "GPU-1", &err) && gpu_lock_try(&first));
    cr_assert(gpu_lock_init(&second, "GPU-1", &err));
    cr_assert_not(gpu_lock_try(&second));
    gpu_lock_release(&first);
    cr_assert(gpu_lock_try(&second));
    gpu_lock_clear(&first);
    gpu_lock_clear(&second);
}

Test(platform, a_gpu_has_not_rested_just_after_a_holder_that_left_no_time)
{
    struct gpu_lock holder, watcher;
    struct err err;
    cr_assert(gpu_lock_init(&holder, "GPU-1", &err) && gpu_lock_init(&watcher, "GPU-1", &err));
    cr_assert_gt(gpu_lock_rested_s(&watcher), 3600);
    cr_assert(gpu_lock_try(&holder));
    cr_assert_eq(gpu_lock_rested_s(&watcher), 0);
    gpu_lock_clear(&holder);
    cr_assert_lt(gpu_lock_rested_s(&watcher), 3600);
    gpu_lock_clear(&watcher);
}

Test(platform, a_folder_without_locks_is_an_error_and_not_a_wait)
{
    struct gpu_lock lock;
    struct err err;
    file_system = NO_LOCKS;
    cr_assert_not(gpu_lock_init(&lock, "GPU-1", &err));
    cr_assert_not_null(strstr(err.msg, "cannot take the GPU's lock"));
}
