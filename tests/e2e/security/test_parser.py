"""JSON and TOML are parsed in a confined process, and nothing is let through without it."""

import errno
import json
import os
import re
import shlex
import shutil
import socket
import struct

from filter_probe import Probe, install_marking_filter
from harness import BUILD, process_file, program, wait_until
from policy_case import PolicyCase

PARSER = "libexec/interpose/interpose-parse"
STRING, ARRAY, OBJECT = 3, 4, 5


def reply(*records):
    """As include/wire/parse.h has it. Each record is a kind, a depth, a key and a text."""
    body = b"".join(struct.pack("<III", kind, depth, 1) + f"{key}\0{text}\0".encode()
                    for kind, depth, key, text in records)
    return struct.pack("<I", len(body)) + body


ROOT = (OBJECT, 0, "", "")
READY = reply(ROOT)


class Confinement(PolicyCase):
    def start_parser(self):
        ours, theirs = socket.socketpair()
        self.addCleanup(ours.close)
        with theirs:
            parser = self.spawn([BUILD / PARSER], stdin=theirs, preexec_fn=install_marking_filter)
        self.assertEqual(ours.recv(len(READY), socket.MSG_WAITALL), READY)
        return parser

    def test_its_filter_is_the_tables(self):
        if os.geteuid() != 0:
            self.skipTest("only root can trace the parser")
        surface = json.loads(self.interpose("surface", "--json").stdout)
        self.assertEqual(surface["parser"],
                         ["brk", "exit_group", "mmap", "mremap", "munmap", "read", "write"])
        probe = Probe(self.start_parser().pid)
        self.addCleanup(probe.close)
        rows = [row for row in surface["rows"] if row["process"] == "parser"]
        self.assertEqual(probe.disagreements(rows, "trapped")[:10], [])

    def test_the_unwinders_filter_is_the_tables_too(self):
        if os.geteuid() != 0:
            self.skipTest("only root can trace the unwinder")
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.addCleanup(ours.close)
        with theirs:
            unwinder = self.spawn([(BUILD / PARSER).with_name("interpose-unwind")], stdin=theirs,
                                  preexec_fn=install_marking_filter)
        wait_until(lambda: process_file(unwinder.pid, "syscall").startswith("0 0x0 "), "it listens")
        probe = Probe(unwinder.pid)
        self.addCleanup(probe.close)
        surface = json.loads(self.interpose("surface", "--json").stdout)
        rows = [row for row in surface["rows"] if row["process"] == "unwinder"]
        self.assertEqual(probe.disagreements(rows, -errno.EPERM)[:10], [])

    def test_its_memory_is_bounded(self):
        self.assertRegex(process_file(self.start_parser().pid, "limits"),
                         f"Max address space +{256 << 20} +{256 << 20} ")

    def test_no_file_is_read_where_it_cannot_be_confined(self):
        self.set_repository({"strict": True})
        result = self.native(*self.forbid("seccomp"), program(), "why", "a.test", status=125)
        self.assertIn(".interpose.json: its parser cannot be confined", result.stderr)


class Processes(PolicyCase):
    def calls(self, *arguments):
        """Each host call of interpose and its children that the tests look at, with its pid."""
        log = self.root / "calls"
        # LeakSanitizer cannot run under a tracer.
        self.native("strace", "-f", "-qq", "-s", "200", "-o", log, "-e", "trace=execve,openat,prctl,read",
                    "-e", "signal=none", *self.command(*arguments), status=None,
                    env={"ASAN_OPTIONS": "detect_leaks=0"})
        return [tuple(line.split(None, 1)) for line in log.read_text().splitlines()]

    def parsers(self, calls):
        started = [pid for pid, call in calls if re.match(f'execve\\("[^"]*/{PARSER}"', call)]
        self.assertEqual({pid for pid, call in calls if re.match("openat.*jansson", call)}, set(started))
        return started

    def test_a_run_with_no_policy_file_starts_none(self):
        calls = self.calls("run", "--", "true")
        self.assertTrue(any("interpose-sentry" in call for _, call in calls))
        self.assertEqual(self.parsers(calls), [])

    def test_one_reads_every_policy_file_once_confined_and_the_repositorys_last(self):
        self.set_user({"mask": "of-user"})
        self.set_repository({"mask": "of-repository"})
        named = self.write("named.json", '{"mask": "of-flag"}')
        calls = self.calls("run", "--policy", named, "--", "true")
        parser, = self.parsers(calls)
        seen = re.findall(r"PR_SET_SECCOMP|of-\w+", "".join(call for pid, call in calls if pid == parser))
        self.assertEqual(seen, ["PR_SET_SECCOMP", "of-user", "of-flag", "of-repository"])

    def test_each_audited_file_has_its_own(self):
        files = [self.write("config.toml", 'sandbox_mode = "read-only"'),
                 self.write("settings.json", '{"sandbox": {}}')]
        self.assertEqual(len(self.parsers(self.calls("audit", *files))), 2)

    def test_one_reads_every_manifest_of_a_review(self):
        self.shell("for i in $(seq 200); do mkdir $i; echo {} > $i/package.json; done")
        self.assertEqual(len(self.parsers(self.calls("diff", "--stat"))), 1)


class Manifests(PolicyCase):
    def test_what_counts_as_a_change(self):
        before = '{"scripts": {"a": "1", "b": "2"}, "husky": {}}'
        cases = {
            "reordered": ('{"husky": {}, "scripts": {"b": "2", "a": "1"}}', "none"),
            "marked": ("\ufeff" + before + "\r\n", "none"),
            "large": (before[:-1] + ', "readme": "' + "x" * (3 << 20) + '"}', "none"),
            "repeated": (before[:-1] + ', "scripts": {}}', "flagged"),
            "hooked": (before.replace("{}", '{"hooks": 1}'), "flagged"),
            "commented": (before + " // note", "flagged"),
            "nul": (before + "\0" + before, "flagged"),
            "deep": ("[" * 100000, "flagged"),
            "beyond-memory": (before[:-1] + ', "x": [' + "{}," * 1390000 + "1]}", "flagged"),
            "last": (before + "\n", "none"),
        }
        for name, (text, _) in cases.items():
            self.write(f"{name}/package.json", before)
            self.write(f"{name}/new", text)
        self.shell("for folder in *; do cp $folder/new $folder/package.json; done")
        changes = json.loads(self.interpose("diff", "--json").stdout)["changes"]
        self.assertEqual({change["path"].split("/")[0]: change["risk"] for change in changes},
                         {name: risk for name, (_, risk) in cases.items()})


class BrokenParser(PolicyCase):
    def setUp(self):
        super().setUp()
        for folder in ("bin", "libexec"):
            shutil.copytree(BUILD / folder, self.root / folder, copy_function=os.symlink)
        # These two find the others from where they really are.
        for name in ("bin/interpose", "libexec/interpose/interpose-tools"):
            (self.root / name).unlink()
            shutil.copy(BUILD / name, self.root / name)

    def command(self, *arguments):
        return [self.root / "bin/interpose", *arguments]

    def make_it_answer(self, answer, then="exec cat >/dev/null"):
        (self.root / PARSER).unlink()
        said = self.write(self.root / "said", READY + answer)
        self.write(self.root / PARSER, f"#!/bin/sh\ncat {shlex.quote(str(said))} >&0; {then}\n", 0o755)

    def test_nothing_runs_on_a_malformed_answer(self):
        self.set_repository({"strict": True})
        self.make_it_answer(reply(ROOT, (STRING, 1, "mask", "x")))
        self.assertEqual(self.shell("echo ran"), "ran\n")
        for name, answer in {
            "empty": reply(),
            "too long": b"\xff" * 4,
            "no object": reply((ARRAY, 0, "", "")),
            "two roots": reply(ROOT, ROOT),
            "a level skipped": reply(ROOT, (STRING, 2, "", "")),
            "inside a string": reply(ROOT, (STRING, 1, "mask", ""), (STRING, 2, "", "")),
            "unknown kind": reply(ROOT, (6, 1, "mask", "")),
            "no last NUL": READY[:-1] + b"x",
            "too deep": reply(*((OBJECT, depth, "", "") for depth in range(200))),
            "too many": reply(ROOT, *[(STRING, 1, "mask", "x")] * 40000),
        }.items():
            with self.subTest(name):
                self.make_it_answer(answer)
                self.assertIn(".interpose.json: its parser's answer is malformed",
                              self.refused("run", "--", "echo", "ran"))

    def test_nothing_runs_if_it_dies_stalls_or_is_missing(self):
        self.set_repository({"strict": True})
        self.make_it_answer(b"", then="exit")
        self.assertIn("ended with no answer", self.refused("run", "--", "echo", "ran"))
        self.make_it_answer(READY[:5])
        self.assertIn("longer than the limit of 10 s", self.refused("run", "--", "echo", "ran"))
        (self.root / PARSER).unlink()
        self.assertIn("install interpose again", self.refused("run", "--", "echo", "ran"))

    def test_a_manifest_that_was_not_judged_is_flagged(self):
        self.shell("echo {} > package.json")
        self.make_it_answer(b"", then="exit")
        change, = json.loads(self.interpose("diff", "--json").stdout)["changes"]
        self.assertEqual(change["risk"], "flagged")
