/* Clocks, sleeps and timers that send signals. */
SYSCALL(clock_gettime, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS)
SYSCALL(clock_getres, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS)
SYSCALL(gettimeofday, SUPPORT_FULL, "", ARG_ADDRESS, ARG_ADDRESS)
SYSCALL(time, SUPPORT_FULL, "", ARG_ADDRESS)
SYSCALL(clock_settime, SUPPORT_ABSENT, "EPERM: the clock is the host's", ARG_INT, ARG_IN(16))
SYSCALL(settimeofday, SUPPORT_ABSENT, "EPERM: the clock is the host's", ARG_IN(16), ARG_IN(8))
SYSCALL(adjtimex, SUPPORT_PARTIAL, "reads only, and shows a clock that is not synchronised",
        ARG_ADDRESS)
SYSCALL(clock_adjtime, SUPPORT_PARTIAL, "reads only, and shows a clock that is not synchronised",
        ARG_INT, ARG_ADDRESS)
SYSCALL(nanosleep, SUPPORT_FULL, "", ARG_IN(16), ARG_ADDRESS)
SYSCALL(clock_nanosleep, SUPPORT_PARTIAL, "a forward step of the host's clock does not end it",
        ARG_INT, ARG_HEX, ARG_IN(16), ARG_ADDRESS)
SYSCALL(alarm, SUPPORT_FULL, "", ARG_INT)
SYSCALL(getitimer, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS)
SYSCALL(setitimer, SUPPORT_FULL, "", ARG_INT, ARG_IN(32), ARG_ADDRESS)
SYSCALL(timer_create, SUPPORT_FULL, "", ARG_INT, ARG_IN(64), ARG_ADDRESS)
SYSCALL(timer_settime, SUPPORT_PARTIAL, "a forward step of the host's clock does not move it",
        ARG_INT, ARG_HEX, ARG_IN(32), ARG_ADDRESS)
SYSCALL(timer_gettime, SUPPORT_FULL, "", ARG_INT, ARG_ADDRESS)
SYSCALL(timer_getoverrun, SUPPORT_FULL, "", ARG_INT)
SYSCALL(timer_delete, SUPPORT_FULL, "", ARG_INT)
