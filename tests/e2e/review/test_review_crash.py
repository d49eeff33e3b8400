"""Being killed, and running out of space, at every step. strace injects the faults."""

import collections
import re
import subprocess
import tempfile
from pathlib import Path

from harness import part_of, remove_tree, wait_until
from review.review_support import ReviewCase, tree

CALLS_THAT_ALLOCATE = "write,copy_file_range,ftruncate,linkat,symlinkat,mkdirat,renameat,renameat2"
CALLS_THAT_CHANGE = CALLS_THAT_ALLOCATE + ",unlinkat,fchmod,utimensat,fsync"
SCRIPT = """
    seq 30000 > edit; echo new > added; ln added twin; rm gone; chmod 700 kept; ln -sf gone link
    rm -r to-file to-folder; echo new > to-file; mkdir to-folder; echo new > to-folder/a
    chmod 555 to-folder; echo planted > .envrc"""


class KilledApply(ReviewCase):
    ordinary_user = True
    after = None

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

    def traced_apply(self, *options):
        return self.native("strace", "-o", self.root / "calls", *options, *self.command("apply"),
                           env={"ASAN_OPTIONS": "detect_leaks=0"}, status=None)

    def steps(self, calls):
        self.prepare()
        self.traced_apply("-e", f"trace={calls}")
        names = re.findall(r"^(\w+)\((?!2,)", self.read(self.root / "calls"), re.MULTILINE)
        self.assertGreater(len(names), 10)
        return [(name, number) for name, count in collections.Counter(names).items()
                for number in range(1, count + 1)]

    def assert_recovers(self, before, after):
        for path, (mode, content) in tree(self.workspace).items():
            if not mode.startswith("d") and ".interpose-" not in path:
                self.assertIn((mode, content), (before.get(path), after.get(path)), path)
        self.apply(status=1)
        self.assertEqual(tree(self.workspace), after)
        self.assertEqual(self.statuses(), {".envrc": "held"})

    def test_killed_at_every_step(self):
        for call, number in self.steps(CALLS_THAT_CHANGE):
            with self.subTest(call=call, number=number):
                before, after = self.prepare()
                result = self.traced_apply("-e", f"inject={call}:signal=KILL:when={number}")
                self.assertEqual(result.returncode, -9)
                self.assert_recovers(before, after)

    def test_the_disk_is_full_at_every_step(self):
        for call, number in self.steps(CALLS_THAT_ALLOCATE):
            with self.subTest(call=call, number=number):
                before, after = self.prepare()
                result = self.traced_apply("-e", f"inject={call}:error=ENOSPC:when={number}")
                if tree(self.workspace) != after:
                    self.assertIn("No space left on device", result.stderr)
                self.assert_recovers(before, after)

    def interrupt(self):
        trees = self.prepare()
        self.traced_apply("-e", "inject=renameat2,renameat:signal=KILL:when=2")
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

    def test_discard_leaves_no_temporary_file(self):
        self.interrupt()
        self.assertNotEqual(list(self.workspace.rglob(".interpose-*")), [])
        self.interpose("discard")
        self.assertEqual(list(self.workspace.rglob(".interpose-*")), [])


class KilledApplyAcrossFileSystems(KilledApply):
    def setUp(self):
        super().setUp()
        state = Path(tempfile.mkdtemp(dir="/dev/shm"))
        self.addCleanup(remove_tree, state)
        state.chmod(0o777)
        self.environment["XDG_STATE_HOME"] = str(state)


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
