"""Runs one command once, and measures it."""

import contextlib
import ctypes
import os
import re
import select
import signal
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runners import Place

SAMPLE_SECONDS = 0.01
SYS_PERF_EVENT_OPEN = 298
PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK = 1, 1
PERF_DISABLED, PERF_INHERIT, PERF_EXCLUDE_KERNEL, PERF_ENABLE_ON_EXEC = 1, 2, 1 << 5, 1 << 12
PERF_FLAG_FD_CLOEXEC = 8
CALL_COUNTS = re.compile(r"interpose: (\d+) calls: (\d+) trapped.*")


class Failed(Exception):
    """The command did not do its work."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float | None
    peak_bytes: int | None
    output: str
    calls_and_traps: tuple[int, int] | None  # from --diagnostic statistics


def descendants(pid: int) -> Iterator[int]:
    yield pid
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split():
                yield from descendants(int(child))


def proportional_bytes(pid: int) -> int:
    """A page that several processes map is divided among them, so a tree's shares add up."""
    try:
        found = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0


@contextlib.contextmanager
def task_clock() -> Iterator[int]:
    """A counter of the CPU time of every program that this thread starts, or -1.

    wait4 leaves out the processes that nobody reaps, which is how sandboxes end theirs.
    """
    flags = PERF_DISABLED | PERF_INHERIT | PERF_EXCLUDE_KERNEL | PERF_ENABLE_ON_EXEC
    attributes = struct.pack("IIQ24xQ16x", PERF_TYPE_SOFTWARE, 64, PERF_COUNT_SW_TASK_CLOCK, flags)
    counter = ctypes.CDLL(None).syscall(SYS_PERF_EVENT_OPEN, attributes, 0, -1, -1,
                                        PERF_FLAG_FD_CLOEXEC)
    try:
        yield counter
    finally:
        if counter >= 0:
            os.close(counter)


def wait(process: subprocess.Popen[bytes], timeout: float, watch_memory: bool) -> int:
    """Returns the peak memory that it saw."""
    deadline, peak = time.monotonic() + timeout, 0
    with open(os.pidfd_open(process.pid), "rb", 0) as ended:
        poller = select.poll()
        poller.register(ended, select.POLLIN)
        while not poller.poll(1000 * (SAMPLE_SECONDS if watch_memory else timeout)):
            if time.monotonic() >= deadline:
                raise Failed(f"still running after {timeout:g} s")
            peak = max(peak, sum(map(proportional_bytes, descendants(process.pid))))
    return peak


def run(command: list[str], place: Place, timeout: float, watch: str = "") -> Sample:
    """watch is "cpu", "memory" or nothing. Watching slows a run, so its time is then not used."""
    with tempfile.TemporaryFile("a+b") as output, \
            task_clock() if watch == "cpu" else contextlib.nullcontext(-1) as counter:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(
                command, cwd=place.workspace, env=place.environment(), stdin=subprocess.DEVNULL,
                stdout=output, stderr=output, start_new_session=True)
        except OSError as error:
            raise Failed(f"cannot start {command[0]}: {error.strerror}") from error
        try:
            peak = wait(process, timeout, watch == "memory")
            seconds = time.perf_counter() - start
        finally:
            for pid in list(descendants(process.pid)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            status = process.wait()
        cpu = int.from_bytes(os.read(counter, 8), "little") / 1e9 if counter >= 0 else None
        output.seek(0)
        text = output.read().decode(errors="replace")
    counts = CALL_COUNTS.search(text)
    text = CALL_COUNTS.sub("", text)
    if status != 0:
        raise Failed(f"status {status}: {text.strip()[-400:]}")
    return Sample(seconds, cpu, peak or None, text,
                  (int(counts[1]), int(counts[2])) if counts else None)
