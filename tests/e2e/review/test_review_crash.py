"""Being killed, and running out of space, at every step. strace injects the faults."""

import collections
import re
import subprocess
from pathlib import Path

from harness import part_of, remove_tree, wait_until
from review.review_support import ALL_CRASH_POINTS, TRACED, ReviewCase, across_file_systems, tree

CALLS_THAT_ALLOCATE = "write,copy_file_range,ftruncate,linkat,symlinkat,mkdirat,renameat,renameat2"
CALLS_THAT_CHANGE = CALLS_THAT_ALLOCATE + ",unlinkat,fchmod,utimensat,pwrite64,rename,symlink"
SCRIPT = """
    seq 30000 > edit; echo new > added; ln added twin; rm gone; chmod 700 kept; ln -sf gone link
    rm -r to-file to-folder; echo new > to-file; mkdir to-folder; echo new > to-folder/a
    chmod 555 to-folder; echo planted > .envrc"""


@across_file_systems
class KilledApply(ReviewCase):
    ordinary_user = True
    after = None
    maxDiff = 1000

    def prepare(self):
        """Returns the tree before, and as it must be in the end."""
        remove_tree(Path(self.environment["XDG_STATE_HOME"], "interpose"))
        remove_tree(self.workspace)
        for name in ("edit", "gone", "kept/a", "to-file/a", "to-folder"):
            self.write(name, "old\n")
        (self.workspace / "link").symlink_to("edit")
        self.after = self.after or self.expect(SCRIPT + "; rm .envrc")
        self.change(SCRIPT)
        return tree(self.workspace), self.after

    def steps(self, calls, *command, prepare=None):
        (prepare or self.prepare)()
        self.native("strace", "-o", self.root / "calls", "-e", f"trace={calls}",
                    *self.command(*command), env=TRACED, status=None)
        names = re.findall(r"^(\w+)\((?!2,)", self.read(self.root / "calls"), re.MULTILINE)
        self.assertGreater(len(names), 10)
        return [(name, number) for name, count in collections.Counter(names).items()
                for number in range(1, count + 1, 1 if ALL_CRASH_POINTS or name == "renameat2" else 4)]

    def assert_recovers(self, before, after):
        for path, (mode, content) in tree(self.workspace).items():
            if not mode.startswith("d") and ".interpose-" not in path:
                self.assertIn((mode, content), (before.get(path), after.get(path)), path)
        self.apply(status=1)
        self.assertEqual(tree(self.workspace), after)
        self.assertEqual(self.statuses(), {".envrc": "held"})

    def test_killed_at_every_step(self):
        for call, number in self.steps(CALLS_THAT_CHANGE, "apply"):
            with self.subTest(call=call, number=number):
                before, after = self.prepare()
                result = self.traced(f"{call}:signal=KILL:when={number}", "apply")
                self.assertEqual(result.returncode, -9)
                self.assert_recovers(before, after)
                while "undid" in self.undo(status=None):
                    pass
                self.assertEqual(tree(self.workspace), before)

    def prepare_applied(self):
        trees = self.prepare()
        self.apply(status=1)
        return trees

    def test_undo_killed_at_every_step(self):
        for call, number in self.steps(CALLS_THAT_CHANGE, "undo", prepare=self.prepare_applied):
            with self.subTest(call=call, number=number):
                before, after = self.prepare_applied()
                self.traced(f"{call}:signal=KILL:when={number}", "undo", status=-9)
                self.undo(status=None)
                self.assertEqual(tree(self.workspace), before)
                self.assert_recovers(before, after)

    def test_a_killed_discard_is_whole_or_nothing_at_the_next_command(self):
        command = ("discard", "edit", "gone", "to-file", "to-folder")
        self.prepare()
        outcomes = [self.view()]
        self.interpose(*command)
        outcomes.append(self.view())
        for call, number in self.steps(CALLS_THAT_CHANGE, *command):
            with self.subTest(call=call, number=number):
                before, after = self.prepare()
                self.traced(f"{call}:signal=KILL:when={number}", *command, status=-9)
                self.assertIn(self.view(), outcomes)
                self.undo(status=None)
                self.assert_recovers(before, after)

    def test_the_disk_is_full_at_every_step(self):
        for call, number in self.steps(CALLS_THAT_ALLOCATE, "apply"):
            with self.subTest(call=call, number=number):
                before, after = self.prepare()
                result = self.traced(f"{call}:error=ENOSPC:when={number}", "apply")
                if tree(self.workspace) != after:
                    self.assertIn("No space left on device", result.stderr)
                self.assert_recovers(before, after)

    def interrupt(self):
        trees = self.prepare()
        self.traced("renameat2:signal=KILL:when=2", "apply")
        return trees

    def test_no_sandbox_starts_on_an_unfinished_apply(self):
        self.interrupt()
        self.assertIn("interrupted", self.interpose("list").stdout)
        self.assertIn("interpose apply to finish", self.refused("run", "--", "true"))

    def test_a_host_edit_after_the_kill_is_kept(self):
        self.interrupt()
        self.write("gone", "host\n")
        self.apply(status=1)
        self.assertEqual(self.read("gone"), "host\n")

    def test_discard_takes_back_what_was_begun(self):
        before, _ = self.interrupt()
        self.assertNotEqual(list(self.workspace.rglob(".interpose-*")), [])
        self.interpose("discard")
        self.assertEqual(tree(self.workspace), before)


class KilledSentry(ReviewCase):
    def test_finished_writes_survive_and_the_workspace_is_untouched(self):
        block = bytes(range(256)) * 1024
        for i in range(100):
            self.write(f"files/{i}", block)
        before = tree(self.workspace)
        writer = """if True:
            import itertools
            for round in itertools.count():
                for i in range(100):
                    with open(f"files/{i}", "ab") as file:
                        file.write(b"x" * 5000)
                    print(i, flush=True)"""
        for finished in (1, 7, 30):
            process = self.start("run", "--", "python3", "-c", writer, stdin=subprocess.PIPE)
            done = [process.stdout.readline() for _ in range(finished)]
            self.native("kill", "-KILL", str(part_of(process, "sentry")))
            done += process.stdout.readlines()
            wait_until(lambda: process.poll() is not None, "interpose ends")
            self.assertEqual(tree(self.workspace), before)

            self.apply()
            counts = collections.Counter(map(int, done))
            after = tree(self.workspace)
            for i in range(100):
                wanted = before[f"files/{i}"][1] + b"x" * 5000 * counts[i]
                self.assertTrue(after[f"files/{i}"][1].startswith(wanted), i)
            before = after
