/* F_NOTIFY: a signal when something happens in an open directory. */
#include "notify.h"
#include "vfs/file/owner.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

struct directory_watch {
    struct node_watcher on_node;
    struct file_watcher on_file;
    struct file *file;
    int descriptor;
    uint32_t wanted;       /* DN_* */
    uint32_t leave_cookie; /* of the last name that was moved away */
};

static void end_watch(struct file_watcher *watcher)
{
    struct directory_watch *watch = CONTAINER_OF(watcher, struct directory_watch, on_file);
    list_remove(&watch->on_node.link);
    list_remove(&watch->on_file.link);
    free(watch);
}

static void on_event(struct node_watcher *watcher, uint32_t events, uint32_t cookie,
                     UNUSED const char *name)
{
    struct directory_watch *watch = CONTAINER_OF(watcher, struct directory_watch, on_node);
    uint32_t happened = (events & IN_ACCESS ? DN_ACCESS : 0) |
                        (events & IN_MODIFY ? DN_MODIFY : 0) |
                        (events & (IN_CREATE | IN_MOVED_TO) ? DN_CREATE : 0) |
                        (events & (IN_DELETE | IN_MOVED_FROM) ? DN_DELETE : 0) |
                        (events & IN_ATTRIB ? DN_ATTRIB : 0);
    /* DN_RENAME is for a move that stays within the directory. */
    if (events & IN_MOVED_FROM)
        watch->leave_cookie = cookie;
    else if (events & IN_MOVED_TO && watch->leave_cookie == cookie)
        happened |= DN_RENAME;
    if (!(happened & watch->wanted))
        return;
    owner_signal(watch->file, watch->descriptor, POLLMSG);
    if (!(watch->wanted & DN_MULTISHOT))
        end_watch(&watch->on_file);
}

static struct directory_watch *watch_of(const struct file *file)
{
    LIST_FOR_EACH(struct file_watcher, watcher, &file->watchers, link) {
        if (watcher->closing == end_watch)
            return CONTAINER_OF(watcher, struct directory_watch, on_file);
    }
    return NULL;
}

int file_watch_directory(struct file *file, int descriptor, uint32_t wanted)
{
    struct directory_watch *watch = watch_of(file);
    if (!(wanted & ~DN_MULTISHOT)) {
        if (watch)
            end_watch(&watch->on_file);
        return 0;
    }
    if (!S_ISDIR(file->node->attributes.mode))
        return -ENOTDIR;
    if (!watch) {
        if (owner_default_to_caller(file) < 0 || !(watch = malloc(sizeof(*watch))))
            return -ENOMEM;
        *watch = (struct directory_watch){
            .on_node.notify = on_event, .on_file.closing = end_watch, .file = file};
        list_append(&file->node->watchers, &watch->on_node.link);
        list_append(&file->watchers, &watch->on_file.link);
    }
    watch->descriptor = descriptor;
    watch->wanted |= wanted;
    return 0;
}
