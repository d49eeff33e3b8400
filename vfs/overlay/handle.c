/* The idle list: open handles that nobody holds, least recently used first. */
#include "handle.h"

#include "kernel/host.h"
#include "kernel/wait.h"

#include <errno.h>

#define IDLE_HANDLES_MAX 1536

static struct list idle;
static size_t idle_count;

static void leave_idle(struct handle *handle)
{
    idle_count -= list_is_linked(&handle->idle);
    list_remove(&handle->idle);
}

static void enter_idle(struct handle *handle)
{
    if (!handle->open || handle->holds)
        return;
    list_append(&idle, &handle->idle);
    idle_count++;
}

/* Most descriptors are left for what cannot be opened again: slots, tmpfs files, connections. */
static size_t idle_limit(void)
{
    return MIN(host_descriptor_limit() / 4, IDLE_HANDLES_MAX);
}

static void trim(size_t count)
{
    while (idle_count > count)
        handle_close_later(LIST_ITEM(idle.first, struct handle, idle));
}

int handle_open_host(int directory, const char *name, int flags, mode_t mode)
{
    int descriptor = host_open(directory, name, flags, mode);
    if (descriptor != -EMFILE)
        return descriptor;
    /* The newest is kept: it may be the directory. */
    trim(1);
    kernel_close_now();
    descriptor = host_open(directory, name, flags, mode);
    if (descriptor != -EMFILE)
        return descriptor;
    host_name_limit(descriptor);
    return -ENFILE;
}

void handle_set(struct handle *handle, int descriptor)
{
    handle_close(handle);
    handle->open = true;
    handle->descriptor = descriptor;
    enter_idle(handle);
    trim(idle_limit());
}

int handle_use(struct handle *handle)
{
    if (!handle->open)
        return -EBADF;
    leave_idle(handle);
    enter_idle(handle);
    return handle->descriptor;
}

void handle_hold(struct handle *handle)
{
    handle->holds++;
    leave_idle(handle);
}

void handle_release(struct handle *handle)
{
    handle->holds--;
    enter_idle(handle);
    trim(idle_limit());
}

void handle_close(struct handle *handle)
{
    if (!handle->open)
        return;
    leave_idle(handle);
    host_close(handle->descriptor);
    handle->open = false;
}

void handle_close_later(struct handle *handle)
{
    if (!handle->open)
        return;
    leave_idle(handle);
    kernel_close_later(handle->descriptor);
    handle->open = false;
}
