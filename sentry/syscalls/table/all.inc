/* The whole syscall table. syscall.h explains a row. */
#include "absent.inc"
#include "attributes.inc"
#include "files.inc"
#include "ipc.inc"
#include "processes.inc"
#include "sockets.inc"
#include "streams.inc"
#include "time.inc"
