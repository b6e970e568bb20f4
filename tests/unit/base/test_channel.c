#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/mem.h"

static struct channel sender, receiver;
static struct err err;

static void connect_pair(void)
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    sender = (struct channel){.fd = ends[0], .max_bytes = 1 << 20};
    receiver = (struct channel){.fd = ends[1], .max_bytes = 1 << 20};
}

static void close_pair(void)
{
    channel_clear(&sender);
    channel_clear(&receiver);
}

TestSuite(channel, .init = connect_pair, .fini = close_pair);

/* Each descriptor is a file that holds the message's number. */
static void send_numbered(int number, size_t padding, size_t fd_count)
{
    cJSON *message = cJSON_CreateObject();
    char *text = memset(xcalloc(padding + 1, 1), 'x', padding);
    int fds[CHANNEL_MAX_FDS], file = file_in_memory("number", &number, sizeof number, &err);
    for (size_t i = 0; i < fd_count; i++)
        fds[i] = file;
    json_set_integer(message, "number", number);
    json_set_integer(message, "fds", 99);
    json_set_string(message, "padding", text);
    cr_assert(channel_send(&sender, message, fds, fd_count, &err), "%s", err.msg);
    close(file);
    free(text);
    cJSON_Delete(message);
}

static void expect_numbered(int number, size_t fd_count)
{
    cJSON *message;
    struct fd_list fds;
    enum channel_status status;
    while ((status = channel_receive(&receiver, &message, &fds, &err)) == CHANNEL_AGAIN) {
        cr_assert_gt(sender.out.len, 0);
        cr_assert(channel_flush(&sender, &err));
    }
    cr_assert_eq(status, CHANNEL_MESSAGE, "%s", err.msg);
    cr_expect_eq(json_integer(message, "number", -1), number);
    cr_assert_eq(fds.count, fd_count);
    for (size_t i = 0; i < fds.count; i++) {
        int held = -1;
        cr_expect(pread(fds.fds[i], &held, sizeof held, 0) > 0 && held == number);
        cr_expect(fcntl(fds.fds[i], F_GETFD) & FD_CLOEXEC);
    }
    fd_list_clear(&fds);
    cJSON_Delete(message);
}

static void send_raw(const char *text)
{
    cr_assert(file_write_fd(sender.fd, text, strlen(text)));
}

static enum channel_status receive_and_drop(void)
{
    cJSON *message;
    enum channel_status status = channel_receive(&receiver, &message, NULL, &err);
    cJSON_Delete(message);
    return status;
}

static void expect_broken(enum err_code code, const char *cause)
{
    cr_assert_eq(receive_and_drop(), CHANNEL_BROKEN);
    cr_expect_eq(err.code, code);
    cr_expect_not_null(strstr(err.msg, cause), "%s", err.msg);
}

Test(channel, descriptors_stay_with_their_message_through_a_full_socket)
{
    static const size_t paddings[] = {0, 10, 65500, 0, 700000, 3, 70000};
    for (int i = 0; i < 42; i++)
        send_numbered(i, paddings[i % COUNT_OF(paddings)], i % 3);
    cr_expect_gt(sender.out.len, 0);
    for (int i = 0; i < 42; i++)
        expect_numbered(i, i % 3);
    cr_expect_eq(sender.out.len, 0);
    cr_expect_eq(receive_and_drop(), CHANNEL_AGAIN);
    channel_clear(&sender);
    cr_expect_eq(receive_and_drop(), CHANNEL_CLOSED);
}

Test(channel, carries_the_most_descriptors)
{
    send_numbered(7, 0, CHANNEL_MAX_FDS);
    expect_numbered(7, CHANNEL_MAX_FDS);
}

Test(channel, refuses_descriptors_that_were_declared_but_not_sent)
{
    send_raw("{\"fds\":1}\n");
    send_numbered(1, 0, 1);
    expect_broken(ERR_INPUT, "declares 1 descriptors but came with 0");
    expect_numbered(1, 1);
}

Test(channel, refuses_descriptors_that_were_not_declared)
{
    char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned)) = {0};
    struct iovec bytes = {"{}\n", 3};
    struct msghdr header = {.msg_iov = &bytes,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    struct cmsghdr part = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(control, &part, sizeof part);
    memcpy(control + CMSG_LEN(0), &sender.fd, sizeof(int));
    cr_assert_eq(sendmsg(sender.fd, &header, 0), 3);
    expect_broken(ERR_INPUT, "declares 0 descriptors but came with 1");
}

Test(channel, lost_descriptors_are_the_machines_fault)
{
    struct rlimit before;
    cJSON *message;
    send_numbered(1, 0, 2);
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &before), 0);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max}), 0);
    enum channel_status status = channel_receive(&receiver, &message, NULL, &err);
    setrlimit(RLIMIT_NOFILE, &before);
    cr_expect(status == CHANNEL_BROKEN && err.code == ERR_MACHINE);
}

Test(channel, refuses_bad_bytes)
{
    send_raw("[]\n{\"fds\":-1}\n{\"a\"");
    expect_broken(ERR_INPUT, "not a JSON object");
    expect_broken(ERR_INPUT, "not a count");
    cr_expect_eq(receive_and_drop(), CHANNEL_AGAIN);
    channel_clear(&sender);
    expect_broken(ERR_INPUT, "middle of a message");
}

Test(channel, refuses_a_long_line_before_it_ends)
{
    receiver.max_bytes = 7;
    send_raw("{\"a\":1}\n{\"a\":123");
    cr_expect_eq(receive_and_drop(), CHANNEL_MESSAGE);
    expect_broken(ERR_INPUT, "limit of 7 bytes");
}

Test(channel, sending_to_a_closed_peer_is_an_error_and_no_signal)
{
    cJSON *message = cJSON_CreateObject();
    channel_clear(&receiver);
    cr_expect_not(channel_send(&sender, message, NULL, 0, &err));
    cJSON_Delete(message);
}
