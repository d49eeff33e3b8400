"""What interpose surface prints is what the running processes' filters do."""

import errno
import json
import os
import subprocess
import time
from pathlib import Path

from filter_probe import Probe, install_marking_filter
from harness import Case, descendants, wait_until

# No filter sees uretprobe and uprobe, so a probe could not cancel them.
NUMBERS = [number for number in range(600) if number not in (335, 336)]
ONES = (1 << 64) - 1


def pins_of(row):
    return [(pin["argument"], int(pin["mask"], 16), [int(value, 16) for value in pin["values"]])
            for pin in row["pins"]]


def arguments_around(row):
    """Each permitted value, each with any one bit changed, and all small numbers."""
    base = [0] * 5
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


class SurfaceCase(Case):
    def surface(self, *arguments, **options):
        return json.loads(self.interpose("surface", "--json", *arguments, **options).stdout)


class Lists(SurfaceCase):
    def test_the_budgets_hold(self):
        plain, strict = self.surface(), self.surface("--strict")
        sentry = set(plain["sentry"]) & {row["name"] for row in plain["rows"]
                                         if row["process"] == "sentry" and not row["sanitizer"]}
        self.assertLessEqual(len(plain["guest"]), 12)
        self.assertLessEqual(len(sentry | set(plain["guest"])), 50)
        self.assertEqual(strict["guest_direct"], ["exit", "futex", "rt_sigreturn", "sched_yield"])
        self.assertEqual(sentry & {"socket", "connect", "execve", "execveat", "ptrace", "mount",
                                   "bpf", "io_uring_setup", "truncate", "openat2", "chmod",
                                   "fchmodat"}, set())

    def test_the_text_has_every_row_with_its_reason(self):
        lines = self.interpose("surface").stdout.splitlines()
        for row in self.surface()["rows"]:
            parts = [row["name"], row["verdict"], row["reason"], row["pinned"] or ""]
            self.assertTrue(any(all(part in line for part in parts) for line in lines), row)
            self.assertEqual(bool(row["pinned"]), bool(row["pins"]), row)


class Filters(SurfaceCase):
    def probe(self, program, *flags):
        """Of the newest process that runs this program. The proxy dials nothing here."""
        if os.geteuid() != 0 and program == "proxy":
            self.skipTest("only root can trace the proxy")
        sandbox = self.start("run", "--allow", "a.test", *flags, "--", "cat",
                             stdin=subprocess.PIPE, preexec_fn=install_marking_filter)
        print("ready", file=sandbox.stdin, flush=True)
        self.assertEqual(sandbox.stdout.readline(), "ready\n")
        pid = next(pid for pid in descendants(sandbox.pid) if self.runs(pid, program))
        wait_until(lambda: "S (sleeping)" in Path(f"/proc/{pid}/status").read_text(), "it sleeps")
        time.sleep(0.1)
        probe = Probe(pid)
        self.addCleanup(probe.close)
        return probe

    def runs(self, pid, program):
        maps = Path(f"/proc/{pid}/maps").read_text()
        return f"/interpose-{program}" in maps and (program != "stub" or "/libc.so" in maps)

    def walk(self, probe, process, otherwise, *flags):
        rows = [row for row in self.surface(*flags)["rows"] if row["process"] == process]
        met, wrong = set(), []
        for number, arguments in calls_to_try(rows):
            row = row_for(rows, number, arguments)
            answer = probe.ask(number, arguments)
            if not row:
                right = answer == otherwise
            elif row["verdict"] in ("approved", "answered"):
                right = answer not in ("allowed", "trapped", otherwise)
            else:
                right = answer == ("allowed" if row["verdict"] == "direct" else -row["errno"])
            met.add(id(row))
            if not right:
                wrong.append((number, [hex(argument) for argument in arguments], answer))
        self.assertEqual(wrong[:10], [])
        self.assertEqual([row for row in rows if id(row) not in met], [])

    def test_the_sentry(self):
        self.walk(self.probe("sentry"), "sentry", "trapped")

    def test_the_proxy(self):
        self.walk(self.probe("proxy"), "proxy", "trapped")

    def test_the_stub(self):
        self.walk(self.probe("stub"), "guest", -errno.ENOSYS)

    def test_the_strict_stub(self):
        self.walk(self.probe("stub", "--strict"), "guest", -errno.ENOSYS, "--strict")

    def test_outside_the_stub_every_call_traps(self):
        probe = self.probe("stub")
        probe.move_to_vdso()
        self.assertEqual({probe.ask(number, [0] * 5) for number in NUMBERS}, {"trapped"})


class Counts(SurfaceCase):
    def test_the_guests_calls_are_set_beside_the_hosts(self):
        report = self.surface("--allow", "a.test", "--", "/usr/bin/python3", "-c", (
            "import os\n"
            "for _ in range(77): os.getpgid(0)\n"
            "print('not JSON'); os.mkdir('new'); exit(3)"), status=3)
        self.assertEqual((report["made"]["getpgid"], report["made"]["mkdir"]), (77, 1))
        self.assertIn("mkdirat", report["reached"]["sentry"])
        for process, counts in report["reached"].items():
            self.assertLessEqual(counts.keys(), set(report[process]), process)

    def test_as_text(self):
        output = self.interpose("surface", "--", "sh", "-c", "/bin/true; /bin/true").stdout
        self.assertRegex(output, r"(?m)^execve +2 +- +- +-$")

    def test_a_missing_program_gives_no_counts(self):
        self.assertEqual(self.interpose("surface", "--", "missing", status=127).stdout, "")
