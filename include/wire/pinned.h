/* Arguments that the sentry's host calls are pinned to, for the table and for those who obey it. */
#pragma once

#include <sys/inotify.h>

#define HOST_FILE_EVENTS \
    (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_DELETE_SELF | \
     IN_MOVE_SELF)
