/* A command's descriptors 0, 1 and 2, from the records of terminal_channel.h. */
#include "host_stream.h"
#include "kernel/host.h"
#include "kernel/vfs.h"
#include "vfs/tty/terminal.h"
#include "wire/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int open_terminal(int descriptor, struct file **file)
{
    struct terminal *terminal;
    int error = terminal_channel_start(descriptor, &terminal);
    /* The first of them becomes the session's, as any terminal does that its leader opens. */
    return error ? error : terminal_open_peer(terminal, O_RDWR, file);
}

static int open_stream(const struct launch_record *record, int *host, struct file **file)
{
    const char *kind = record->fields[1];
    int descriptor = *host;
    if (strcmp(kind, "device") != 0 && strcmp(kind, "same") != 0)
        *host = -1;
    if (strcmp(kind, "file") == 0)
        return host_stream_open_file(descriptor, file);
    if (strcmp(kind, "pipe") == 0 || strcmp(kind, "private-pipe") == 0)
        return host_stream_open_pipe(descriptor, strcmp(kind, "pipe") != 0, file);
    if (strcmp(kind, "device") == 0)
        return vfs_open(AT_FDCWD, record->fields[2],
                        host_control(descriptor, F_GETFL, 0) & O_ACCMODE, 0, file);
    if (strcmp(kind, "terminal") == 0)
        return open_terminal(descriptor, file);
    *file = descriptor_get(atoi(record->fields[2]));
    return *file ? 0 : -EINVAL;
}

int standard_streams_open(const struct launch_set *records, int host[LAUNCH_STREAMS])
{
    LAUNCH_SET_FOR_EACH(record, records, "stream") {
        unsigned number = strtoul(record->fields[0], NULL, 10);
        SCOPED_FILE *file = NULL;
        int result = number < LAUNCH_STREAMS ? open_stream(record, &host[number], &file) : -EBADF;
        if (result == 0)
            result = descriptor_install_at(file, number, false);
        if (result < 0)
            return result;
    }
    return 0;
}

int standard_streams_add(int number, int host, bool is_file)
{
    SCOPED_FILE *file = NULL;
    int error =
        is_file ? host_stream_open_file(host, &file) : host_stream_open_pipe(host, false, &file);
    if (!error)
        error = descriptor_install_at(file, number, false);
    return MIN(error, 0);
}

void standard_streams_flush(const int host[LAUNCH_STREAMS])
{
    for (size_t i = 0; i < LAUNCH_STREAMS; i++)
        terminal_channel_flush(host[i]);
}

void standard_streams_drain(void)
{
    terminal_channels_finish();
}
