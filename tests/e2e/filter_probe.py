"""Asks a running process's seccomp filters about a call, by making it from inside that process.

None of these calls runs unless the sentry approves it. The sandbox starts under one more filter,
which hands every call that carries MARK to the tracer. The kernel obeys the strictest verdict, so
the tracer hears of just those calls that the process's own filters allow, and cancels them.
"""

import ctypes
import os
import signal
import struct

MARK = 0x6D61726B  # in the sixth argument
SYSCALL_INSTRUCTION = b"\x0f\x05"
GETREGS, SETREGS, RESUME_TO_SYSCALL, SEIZE, INTERRUPT = 12, 13, 24, 0x4206, 0x4207
TRACESYSGOOD, TRACESECCOMP, EVENT_SECCOMP = 1, 0x80, 7
SYSCALL_STOP = signal.SIGTRAP | 0x80
WAIT_ALL = 0x40000000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
# Places in struct user_regs_struct.
RAX, ORIG_RAX, RIP, ARGUMENTS = 10, 15, 16, (14, 13, 12, 7, 9, 8)

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def install_marking_filter():
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    sixth_argument, trace, allow = 56, 0x7FF00000, 0x7FFF0000
    code = [(load, 0, 0, sixth_argument), (jump_if_equal, 0, 1, MARK), (give, 0, 0, trace),
            (give, 0, 0, allow)]
    buffer = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in code))
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    checked(libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                       struct.pack("HP", len(code), ctypes.addressof(buffer))))


class Probe:
    """Takes over a process's first thread, which must be asleep in a call. close() kills it."""

    def __init__(self, pid):
        self.pid, self.registers = pid, (ctypes.c_int64 * 27)()
        checked(libc.ptrace(SEIZE, pid, None, TRACESYSGOOD | TRACESECCOMP))
        checked(libc.ptrace(INTERRUPT, pid, None, None))
        os.waitpid(pid, WAIT_ALL)
        self.transfer(GETREGS)
        self.site = self.registers[RIP] - len(SYSCALL_INSTRUCTION)

    def close(self):
        os.kill(self.pid, signal.SIGKILL)
        while os.WIFSTOPPED(os.waitpid(self.pid, WAIT_ALL)[1]):
            pass

    def transfer(self, request):
        checked(libc.ptrace(request, self.pid, None, self.registers))

    def resume(self):
        """Whatever signal stopped it is dropped."""
        checked(libc.ptrace(RESUME_TO_SYSCALL, self.pid, None, None))
        return os.waitpid(self.pid, WAIT_ALL)[1] >> 8

    def move_to_vdso(self):
        """From now on, calls are made from code that is not the stub's."""
        with open(f"/proc/{self.pid}/maps") as maps, open(f"/proc/{self.pid}/mem", "rb") as memory:
            span = next(line for line in maps if "[vdso]" in line).split()[0]
            start, end = (int(address, 16) for address in span.split("-"))
            code = os.pread(memory.fileno(), end - start, start)
        self.site = start + code.index(SYSCALL_INSTRUCTION)

    def ask(self, number, arguments):
        """Returns "allowed", "trapped", or the call's result."""
        self.registers[RAX], self.registers[ORIG_RAX], self.registers[RIP] = number, -1, self.site
        for place, value in zip(ARGUMENTS, [*arguments, MARK]):
            self.registers[place] = value
        self.transfer(SETREGS)
        while self.resume() != SYSCALL_STOP:
            pass
        if self.resume() >> 8 == EVENT_SECCOMP:
            self.transfer(SETREGS)  # its number is -1 again, which cancels it
            self.resume()
            return "allowed"
        self.transfer(GETREGS)
        return "trapped" if self.registers[RAX] == number else self.registers[RAX]
