/*
 * Descriptors travel with the first bytes of their line, in a write that holds no other line. The
 * kernel ends a read at the end of such a write, so they belong to the line of the last byte read.
 */
#include "common/base/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/mem.h"

enum {
    READ_BYTES = 64 * 1024
};

/* Descriptors that wait to go out with the line at [start, end) of `out`. */
struct channel_parcel {
    struct channel_parcel *next;
    size_t start, end;
    struct fd_list fds;
};

union control {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
};

void fd_list_clear(struct fd_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->fds[i] >= 0)
            close(list->fds[i]);
    list->count = 0;
}

static void fd_list_move(struct fd_list *to, struct fd_list *from)
{
    memcpy(to->fds, from->fds, from->count * sizeof(int));
    to->count = from->count;
    from->count = 0;
}

/* Returns the parcel after it. */
static struct channel_parcel *parcel_free(struct channel_parcel *parcel)
{
    struct channel_parcel *next = parcel->next;
    fd_list_clear(&parcel->fds);
    free(parcel);
    return next;
}

static struct channel_parcel *parcel_new(const int *fds, size_t count, struct err *err)
{
    if (count > CHANNEL_MAX_FDS) {
        err_set(err, ERR_INPUT, "%zu descriptors in one message; the limit is %d", count,
                CHANNEL_MAX_FDS);
        return NULL;
    }
    struct channel_parcel *parcel = xcalloc(1, sizeof *parcel);
    for (size_t i = 0; i < count; i++) {
        int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            err_errno(err, ERR_MACHINE, "cannot pass a descriptor");
            parcel_free(parcel);
            return NULL;
        }
        parcel->fds.fds[parcel->fds.count++] = copy;
    }
    return parcel;
}

static void write_line(struct buf *out, const cJSON *message, size_t fd_count)
{
    cJSON *restated = fd_count || json_get(message, "fds") ? json_copy(message) : NULL;
    if (fd_count)
        json_set_integer(restated, "fds", (int64_t)fd_count);
    else
        cJSON_DeleteItemFromObjectCaseSensitive(restated, "fds");
    json_write(out, restated ? restated : message, JSON_COMPACT);
    buf_puts(out, "\n");
    cJSON_Delete(restated);
}

bool channel_send(struct channel *channel, const cJSON *message, const int *fds, size_t count,
                  struct err *err)
{
    struct channel_parcel *parcel = count ? parcel_new(fds, count, err) : NULL;
    if (count && !parcel)
        return false;
    size_t start = channel->out.len;
    write_line(&channel->out, message, count);
    if (parcel) {
        struct channel_parcel **last = &channel->parcels;
        while (*last)
            last = &(*last)->next;
        parcel->start = start;
        parcel->end = channel->out.len;
        *last = parcel;
    }
    return channel_flush(channel, err);
}

static ssize_t send_some(struct channel *channel)
{
    struct channel_parcel *parcel = channel->parcels;
    bool attach = parcel && parcel->start == channel->sent;
    size_t end = !parcel ? channel->out.len : attach ? parcel->end : parcel->start;
    struct iovec bytes = {channel->out.data + channel->sent, end - channel->sent};
    struct msghdr header = {.msg_iov = &bytes, .msg_iovlen = 1};
    union control control = {.bytes = {0}};
    if (attach) {
        size_t size = parcel->fds.count * sizeof(int);
        header.msg_control = control.bytes;
        header.msg_controllen = CMSG_SPACE(size);
        control.alignment = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), parcel->fds.fds, size);
    }
    ssize_t sent = sendmsg(channel->fd, &header, MSG_NOSIGNAL);
    if (sent > 0 && attach)
        channel->parcels = parcel_free(parcel);
    return sent;
}

bool channel_flush(struct channel *channel, struct err *err)
{
    while (channel->sent < channel->out.len) {
        ssize_t sent = send_some(channel);
        if (sent >= 0)
            channel->sent += sent;
        else if (errno == EAGAIN)
            break;
        else if (errno != EINTR)
            return err_errno(err, ERR_MACHINE, "cannot send a message");
    }
    if (channel->sent >= channel->out.len / 2) { /* so that moving the rest costs linear time */
        for (struct channel_parcel *parcel = channel->parcels; parcel; parcel = parcel->next) {
            parcel->start -= channel->sent;
            parcel->end -= channel->sent;
        }
        buf_drop(&channel->out, channel->sent);
        channel->sent = 0;
    }
    return true;
}

static bool keep_fds(struct msghdr *header, struct fd_list *list, struct err *err)
{
    bool fits = true;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            fits = list->count < CHANNEL_MAX_FDS;
            if (fits)
                list->fds[list->count++] = fd;
            else
                close(fd);
        }
    }
    bool truncated = header->msg_flags & MSG_CTRUNC;
    if (!fits || (truncated && list->count == CHANNEL_MAX_FDS))
        return err_set(err, ERR_INPUT, "a message has more descriptors than the limit of %d",
                       CHANNEL_MAX_FDS);
    return !truncated || err_set(err, ERR_MACHINE, "descriptors were lost: too many open files");
}

/* Call only when no whole line is waiting. CHANNEL_MESSAGE here means that bytes came. */
static enum channel_status read_more(struct channel *channel, struct err *err)
{
    struct buf *in = &channel->in;
    buf_drop(in, channel->taken);
    channel->taken = 0;
    channel->searched = in->len;
    union control control;
    char *fresh = buf_reserve(in, READ_BYTES);
    struct iovec bytes = {fresh, READ_BYTES};
    struct msghdr header = {.msg_iov = &bytes,
                            .msg_iovlen = 1,
                            .msg_control = control.bytes,
                            .msg_controllen = sizeof control.bytes};
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(channel->fd, &header, MSG_CMSG_CLOEXEC));
    if (got < 0 && errno == EAGAIN)
        return CHANNEL_AGAIN;
    if (got < 0 && errno != ECONNRESET) {
        err_errno(err, ERR_MACHINE, "cannot receive a message");
        return CHANNEL_BROKEN;
    }
    if (got <= 0 && in->len == 0)
        return CHANNEL_CLOSED;
    if (got <= 0) {
        err_set(err, ERR_INPUT, "the stream ended in the middle of a message");
        return CHANNEL_BROKEN;
    }
    buf_commit(in, got);
    const char *newline = memrchr(fresh, '\n', got - 1);
    channel->later_start = newline ? newline + 1 - in->data : 0;
    bool kept = keep_fds(&header, newline ? &channel->later_fds : &channel->in_fds, err);
    return kept ? CHANNEL_MESSAGE : CHANNEL_BROKEN;
}

static bool check_message(const cJSON *message, size_t fd_count, struct err *err)
{
    const cJSON *member = json_get(message, "fds");
    uint64_t declared = 0;
    if (!cJSON_IsObject(message))
        return err_set(err, ERR_INPUT, "a message is not a JSON object");
    if (member && !json_as_u64(member, &declared))
        return err_set(err, ERR_INPUT, "a message's \"fds\" is not a count");
    if (declared != fd_count)
        return err_set(err, ERR_INPUT, "a message declares %llu descriptors but came with %zu",
                       (unsigned long long)declared, fd_count);
    return true;
}

static cJSON *take_line(struct channel *channel, size_t len, struct fd_list *fds, struct err *err)
{
    const char *line = channel->in.data + channel->taken;
    cJSON *message =
        channel->takes_large ? json_parse_large(line, len, err) : json_parse(line, len, err);
    if (!message) {
        err_prefix(err, "a message is not JSON");
    } else if (!check_message(message, channel->in_fds.count, err)) {
        cJSON_Delete(message);
        message = NULL;
    }
    if (message && fds)
        fd_list_move(fds, &channel->in_fds);
    fd_list_clear(&channel->in_fds);
    channel->taken += len + 1;
    channel->searched = channel->taken;
    if (channel->taken == channel->later_start)
        fd_list_move(&channel->in_fds, &channel->later_fds);
    return message;
}

enum channel_status channel_receive(struct channel *channel, cJSON **message, struct fd_list *fds,
                                    struct err *err)
{
    *message = NULL;
    if (fds)
        fds->count = 0;
    for (;;) {
        const char *data = buf_text(&channel->in);
        const char *newline =
            memchr(data + channel->searched, '\n', channel->in.len - channel->searched);
        size_t len = (newline ? (size_t)(newline - data) : channel->in.len) - channel->taken;
        if (len > channel->max_bytes) {
            err_set(err, ERR_INPUT, "a message is longer than the limit of %zu bytes",
                    channel->max_bytes);
            return CHANNEL_BROKEN;
        }
        if (newline) {
            *message = take_line(channel, len, fds, err);
            return *message ? CHANNEL_MESSAGE : CHANNEL_BROKEN;
        }
        enum channel_status status = read_more(channel, err);
        if (status != CHANNEL_MESSAGE)
            return status;
    }
}

void channel_clear(struct channel *channel)
{
    if (channel->fd >= 0)
        close(channel->fd);
    while (channel->parcels)
        channel->parcels = parcel_free(channel->parcels);
    fd_list_clear(&channel->in_fds);
    fd_list_clear(&channel->later_fds);
    buf_clear(&channel->in);
    buf_clear(&channel->out);
    *channel = (struct channel){.fd = -1};
}
