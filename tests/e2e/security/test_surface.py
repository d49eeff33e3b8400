"""What interpose surface prints is what the running processes' filters do."""

import errno
import json
import os
import subprocess

from filter_probe import NUMBERS, Probe, install_marking_filter
from harness import Case, descendants, process_file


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
        more = set(self.surface("--oci")["sentry"]) - set(plain["sentry"])
        self.assertLessEqual(len(sentry | more | set(plain["guest"])), 56)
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
        probe = Probe(pid)
        self.addCleanup(probe.close)
        return probe

    def runs(self, pid, program):
        maps = process_file(pid, "maps")
        return f"/interpose-{program}" in maps and (program != "stub" or "/libc.so" in maps)

    def walk(self, probe, process, otherwise, *flags):
        rows = [row for row in self.surface(*flags)["rows"] if row["process"] == process]
        self.assertEqual(probe.disagreements(rows, otherwise)[:10], [])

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
