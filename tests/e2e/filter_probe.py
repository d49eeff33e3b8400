"""Asks a running process's seccomp filters about a call, by making it from inside that process.

None of these calls runs unless the sentry approves it. The sandbox starts under one more filter,
which hands every call that carries MARK to the tracer. The kernel obeys the strictest verdict, so
the tracer hears of just those calls that the process's own filters allow, and cancels them.
"""

import ctypes
import os
import signal
import struct

from harness import wait_until

MARK = 0x6D61726B  # in the sixth argument
SYSCALL_INSTRUCTION = b"\x0f\x05"
GETREGS, SETREGS, DETACH, RESUME_TO_SYSCALL, SEIZE, INTERRUPT = 12, 13, 17, 24, 0x4206, 0x4207
TRACESYSGOOD, TRACESECCOMP, EVENT_SECCOMP = 1, 0x80, 7
SYSCALL_STOP = signal.SIGTRAP | 0x80
WAIT_ALL = 0x40000000
INTERRUPTED = (-4, -512, -513, -514, -516)  # EINTR and the kernel's ERESTART codes
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
# Places in struct user_regs_struct.
RAX, ORIG_RAX, RIP, ARGUMENTS = 10, 15, 16, (14, 13, 12, 7, 9, 8)
# No filter sees uretprobe and uprobe, so a probe could not cancel them.
NUMBERS = [number for number in range(600) if number not in (335, 336)]
ONES = (1 << 64) - 1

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


def pins_of(row):
    return [(pin["argument"], int(pin["mask"], 16), [int(value, 16) for value in pin["values"]])
            for pin in row["pins"]]


def arguments_around(row):
    """Each permitted value, each with any one bit changed, and all small numbers."""
    base = [1] * 5
    for place, _, values in pins_of(row):
        base[place] = values[0]
    for place, _, values in pins_of(row):
        for value in {*values, *range(130), *(v ^ 1 << bit for v in values for bit in range(64))}:
            yield (*base[:place], value, *base[place + 1:])


def calls_to_try(rows):
    calls = {(number, (value,) * 5) for number in NUMBERS for value in (0, ONES)}
    return sorted(calls | {(row["number"], arguments) for row in rows
                           for arguments in arguments_around(row)})


def row_for(rows, number, arguments):
    return next((row for row in rows if row["number"] == number and all(
        arguments[place] & mask in values for place, mask, values in pins_of(row))), None)


class Probe:
    """Takes over a process's first thread, once it sleeps in a call. close() kills it."""

    def __init__(self, pid):
        self.pid, self.registers = pid, (ctypes.c_int64 * 27)()
        wait_until(self.stop_in_a_call, "it sleeps in a call")
        self.site = self.registers[RIP] - len(SYSCALL_INSTRUCTION)

    def stop_in_a_call(self):
        """If it is busy, it is let go of, so that it can run on to its sleep with no more stops."""
        checked(libc.ptrace(SEIZE, self.pid, None, TRACESYSGOOD | TRACESECCOMP))
        checked(libc.ptrace(INTERRUPT, self.pid, None, None))
        status = os.waitpid(self.pid, WAIT_ALL)[1]
        self.transfer(GETREGS)
        if self.registers[ORIG_RAX] >= 0 and self.registers[RAX] in INTERRUPTED:
            return True
        passed_on = 0 if status >> 16 else os.WSTOPSIG(status)
        checked(libc.ptrace(DETACH, self.pid, None, passed_on))
        return False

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

    def disagreements(self, rows, otherwise):
        """The calls that fare otherwise than these rows of `surface --json` say, and unmet rows."""
        met, wrong = set(), []
        for number, arguments in calls_to_try(rows):
            row = row_for(rows, number, arguments)
            answer = self.ask(number, arguments)
            if not row:
                right = answer == otherwise
            elif row["verdict"] in ("approved", "answered"):
                right = answer not in ("allowed", "trapped", otherwise)
            else:
                right = answer == ("allowed" if row["verdict"] == "direct" else -row["errno"])
            met.add(id(row))
            if not right:
                wrong.append((number, [hex(argument) for argument in arguments], answer))
        return wrong + [row for row in rows if id(row) not in met]
