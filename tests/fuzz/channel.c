/* The byte 0xFE ends a write, and 0xFF ends one that carries a descriptor. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/channel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_piece(int stream, const uint8_t *data, size_t size, int attached)
{
    union {
        struct cmsghdr part;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.bytes = {0}};
    struct iovec bytes = {(void *)data, size};
    struct msghdr header = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (attached >= 0) {
        control.part = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), &attached, sizeof attached);
        header.msg_control = control.bytes;
        header.msg_controllen = sizeof control.bytes;
    }
    sendmsg(stream, &header, MSG_NOSIGNAL);
}

/* False once the channel has ended. */
static bool drain(struct channel *channel)
{
    cJSON *message;
    struct fd_list fds;
    struct err err;
    enum channel_status status;
    while ((status = channel_receive(channel, &message, &fds, &err)) == CHANNEL_MESSAGE) {
        if (!cJSON_IsObject(message) || json_integer(message, "fds", 0) != (int64_t)fds.count)
            abort();
        fd_list_clear(&fds);
        cJSON_Delete(message);
    }
    return status == CHANNEL_AGAIN;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
        abort(); /* earlier inputs leaked descriptors */
    struct channel channel = {.fd = ends[1], .max_bytes = 1024};
    bool open = true;
    for (size_t start = 0, at = 0; open && at <= size; at++) {
        if (at < size && data[at] < 0xFE)
            continue;
        write_piece(ends[0], data + start, at - start,
                    at < size && data[at] == 0xFF ? ends[0] : -1);
        start = at + 1;
        if (at % 2) /* so that some reads span several writes */
            open = drain(&channel);
    }
    shutdown(ends[0], SHUT_WR);
    if (open && drain(&channel))
        abort();
    channel_clear(&channel);
    close(ends[0]);
    return 0;
}
