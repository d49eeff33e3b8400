/* The rows of interpose-unwind, for host_calls.c. */
/* clang-format off */
#define UNWINDER(call, ...) HOST_CALL(HOST_UNWINDER, call, __VA_ARGS__)
UNWINDER(read, .reason = "the guest's memory, from interpose", .pinned = "descriptor 0",
         .pins = {HOST_PIN(0, HOST_INT, 0)}),
UNWINDER(write, .reason = "questions and frames, to interpose", .pinned = "descriptor 0",
         .pins = {HOST_PIN(0, HOST_INT, 0)}),
UNWINDER(brk, .reason = "its heap"),
UNWINDER(mmap, .reason = "its heap, and copies of files",
         .pinned = "private, anonymous and never executable",
         .pins = {NONE_BUT(2, PROT_READ | PROT_WRITE),
                  HOST_PIN(3, HOST_INT & ~MAP_NORESERVE, MAP_PRIVATE | MAP_ANONYMOUS)}),
UNWINDER(munmap, .reason = "its heap"),
UNWINDER(mremap, .reason = "its heap", .pinned = "may move", .pins = {NONE_BUT(3, MREMAP_MAYMOVE)}),
UNWINDER(futex, .reason = "the libraries' one-time set-up", .pinned = "wake",
         .pins = {HOST_PIN(1, FUTEX_COMMAND, FUTEX_WAKE)}),
UNWINDER(rt_sigprocmask, .reason = "libunwind's locks"),
UNWINDER(exit_group, .reason = "ending"),
/* clang-format on */
