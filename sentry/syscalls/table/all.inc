/* The whole syscall table. syscall.h explains a row. */
#include "files.inc"
#include "ipc.inc"
#include "processes.inc"
#include "sockets.inc"
#include "streams.inc"
