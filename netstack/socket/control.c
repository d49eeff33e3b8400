/* Control messages: reading those of a sent message, and writing those of a received one. */
#include "socket.h"

#include <string.h>
#include <sys/time.h>

int control_next(const struct socket_message *message, size_t *position, struct control_item *item)
{
    struct cmsghdr header;
    if (*position + sizeof(header) > message->control_length)
        return 0;
    memcpy(&header, message->control + *position, sizeof(header));
    if (header.cmsg_len < sizeof(header) || header.cmsg_len > message->control_length - *position)
        return -EINVAL;
    *item = (struct control_item){
        .level = header.cmsg_level,
        .type = header.cmsg_type,
        .data = message->control + *position + sizeof(header),
        .length = header.cmsg_len - sizeof(header),
    };
    *position += CMSG_ALIGN(header.cmsg_len);
    return 1;
}

int control_check_plain(const struct control_item *item)
{
    switch (item->type) {
    case SCM_RIGHTS:
    case SCM_CREDENTIALS:
        return 0; /* Linux ignores them outside Unix sockets. */
    case SO_PRIORITY:
        return item->length == sizeof(int) ? 0 : -EINVAL;
    default:
        return -EINVAL;
    }
}

void control_put(struct socket_message *message, int level, int type, const void *data,
                 size_t length)
{
    struct cmsghdr header = {
        .cmsg_len = MIN(CMSG_LEN(length), message->control_room),
        .cmsg_level = level,
        .cmsg_type = type,
    };
    if (header.cmsg_len < CMSG_LEN(length))
        message->result_flags |= MSG_CTRUNC;
    if (header.cmsg_len < sizeof(header))
        return;
    /* A fault loses the item but not the data, which has been copied by now. */
    size_t kept = header.cmsg_len - sizeof(header);
    if (guest_write(message->control_next, &header, sizeof(header)) < 0 ||
        (kept > 0 && guest_write(message->control_next + sizeof(header), data, kept) < 0))
        return;
    size_t used = MIN(CMSG_SPACE(length), message->control_room);
    message->control_next += used;
    message->control_room -= used;
}

void control_put_int(struct socket_message *message, int level, int type, int value)
{
    control_put(message, level, type, &value, sizeof(value));
}

void control_put_timestamp(struct socket_message *message, const struct socket *socket,
                           int64_t time)
{
    int type = socket->options.timestamp;
    if (!type)
        return;
    int64_t fraction = time % NANOSECONDS_PER_SECOND;
    bool coarse = type == SO_TIMESTAMP || type == SO_TIMESTAMP_NEW;
    int64_t parts[2] = {time / NANOSECONDS_PER_SECOND, coarse ? fraction / 1000 : fraction};
    control_put(message, SOL_SOCKET, type, parts, sizeof(parts));
}
