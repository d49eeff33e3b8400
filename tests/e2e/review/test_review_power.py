"""A loss of power at every sync point of run, apply, discard and undo.

The workspace and the state are ext4 images on loop devices. The command is killed as it is about to
sync, and a copy of an image is then what its disk would hold: nothing that was not synced. A second
copy is taken once the file system has committed its journal, and so has the new names but not their
data. Each disk can be found in either state, and the product must recover from every combination.
"""

import collections
import ctypes
import itertools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import remove_tree
from review.git_case import IDENTITY
from review.review_support import ALL_CRASH_POINTS, LINES, TRACED, ReviewCase, contents

CLONE_NEWNS = 0x20000
IMAGE_BYTES = 8 << 20
# No commit on a timer, and none of ext4's guesses at what a program forgot to sync.
MOUNT_OPTIONS = "loop,noatime,commit=600,noauto_da_alloc"
SYNCS = "fsync,syncfs"
BEFORE = {"edit": "old\n", "gone": "gone\n", "notes": "notes\n", "folder/a": "a\n",
          "merged": LINES + "host\n"}
AFTER = {"edit": "new\n", "added": "added\n", "moved": "notes\n", "other/a": "a\n",
         "merged": "guest\n" + LINES + "host\n"}
SCRIPT = """echo new > edit; echo added > added; rm gone; mv notes moved; mv folder other
            sed -i 1iguest merged"""


def setUpModule():
    if not os.access("/dev/loop-control", os.W_OK) or ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        raise unittest.SkipTest("needs root, and loop devices")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


class Disks(ReviewCase):
    disks = ("workspace", "state")
    stride = 1 if ALL_CRASH_POINTS else 4

    def setUp(self):
        super().setUp()
        self.images = Path(tempfile.mkdtemp(dir="/dev/shm"))
        self.addCleanup(remove_tree, self.images)
        self.addCleanup(self.unmount)
        self.mounted = []
        self.points = [self.root / f"disk-{disk}" for disk in self.disks]
        for point in self.points:
            point.mkdir()
        blank = self.images / "blank"
        blank.write_bytes(bytes(IMAGE_BYTES))
        subprocess.run([shutil.which("mkfs.ext4", path="/usr/sbin:/sbin"), "-q", "-b", "1024", "-I", "256",
                        "-E", "lazy_itable_init=0,lazy_journal_init=0", blank],
                       check=True, capture_output=True)
        self.boot([blank.read_bytes()] * len(self.disks))
        self.workspace, self.state = self.points[0] / "workspace", self.points[-1] / "state"
        self.environment["XDG_STATE_HOME"] = str(self.state)
        for path, text in {**BEFORE, "merged": LINES}.items():
            self.write(path, text)
        self.after = AFTER

    def unmount(self):
        if self.mounted:
            subprocess.run(["umount", *self.mounted], check=True)
        self.mounted = []

    def boot(self, images):
        self.unmount()
        for point, image in zip(self.points, images):
            (path := self.images / point.name).unlink(missing_ok=True)
            path.write_bytes(image)
            subprocess.run(["mount", "-o", MOUNT_OPTIONS, path, point], check=True)
            self.mounted.append(point)

    def on_disk(self):
        return [(self.images / point.name).read_bytes() for point in self.points]

    def cut_power(self):
        """Every way in which the disks can be found."""
        synced = self.on_disk()
        for point in self.points:
            with tempfile.TemporaryFile(dir=point) as file:
                os.fsync(file.fileno())
        return list(itertools.product(*map(dict.fromkeys, zip(synced, self.on_disk()))))

    def cuts(self, *command, injection=()):
        """Boots from each state that a cut can leave, and says whether the command had ended."""
        def run(*options):
            self.boot(start)
            return self.native("strace", "-o", self.root / "calls", "-e", f"trace={SYNCS}", *options,
                               *self.command(*command), env=TRACED, status=None).returncode

        self.unmount()
        start = self.on_disk()
        self.assertEqual(run(*injection), 0)
        states = [("the end", images) for images in self.cut_power()]
        calls = collections.Counter(re.findall(r"^(\w+)\(", self.read(self.root / "calls"), re.MULTILINE))
        self.assertTrue(calls)
        points = [(call, number) for call, count in calls.items() for number in range(1, count + 1)]
        for call, number in [(None, 0)] + points[::self.stride] * (not injection):
            if call:
                self.assertEqual(run("-e", f"inject={call}:signal=KILL:when={number}"), -9)
                states = [(f"{call} {number}", images) for images in self.cut_power()]
            for index, (moment, images) in enumerate(states):
                self.boot(images)
                yield f"{moment}, state {index}", call is None


class PowerCut(Disks):
    def prepare(self, more=0):
        self.change(f"{SCRIPT}; for i in $(seq {more}); do echo $i > $i; done")
        self.after = {**AFTER, **{str(i): f"{i}\n" for i in range(1, more + 1)}}
        self.write("merged", BEFORE["merged"])

    def assert_each_file_is_whole(self):
        for path, text in contents(self.workspace).items():
            if ".interpose-" not in path:
                self.assertIn(text, (BEFORE.get(path), self.after.get(path)), path)

    def assert_no_sandbox_can_write_to_the_host(self):
        shared = [path for path in self.state.glob("interpose/overlays/*/default/layers/workspace/upper/**/*")
                  if path.is_file() and path.stat().st_nlink > 1]
        if shared:
            self.refused("run", "--", "true")

    def check_apply(self, has_ended):
        self.assert_each_file_is_whole()
        self.assert_no_sandbox_can_write_to_the_host()
        if has_ended:
            self.assertEqual(contents(self.workspace), self.after)
        self.apply()
        self.assertEqual(contents(self.workspace), self.after)
        self.undo()
        self.assertEqual(contents(self.workspace), BEFORE)

    def test_apply_of_so_many_that_it_syncs_whole_file_systems(self):
        self.test_apply(more=30)

    def test_apply(self, more=0):
        self.prepare(more)
        for moment, has_ended in self.cuts("apply"):
            with self.subTest(moment):
                self.check_apply(has_ended)

    def test_an_apply_that_does_not_sync_is_caught(self):
        self.prepare()
        with self.assertRaises(AssertionError):
            for _, has_ended in self.cuts("apply", injection=("-e", f"inject={SYNCS}:retval=0")):
                self.check_apply(has_ended)

    def test_undo(self):
        self.prepare()
        self.apply()
        for moment, has_ended in self.cuts("undo"):
            with self.subTest(moment):
                self.assert_each_file_is_whole()
                self.assert_no_sandbox_can_write_to_the_host()
                if not has_ended:
                    self.undo(status=None)
                self.assertEqual(contents(self.workspace), BEFORE)
                self.apply()
                self.assertEqual(contents(self.workspace), self.after)


class PowerCutWithCommits(Disks):
    stride = 1 if ALL_CRASH_POINTS else 26
    STATE = "git log --format=%s main; git log -1 --format=%s v1; git stash list; git status --short"

    def setUp(self):
        super().setUp()
        self.write(self.home / ".gitconfig", IDENTITY)
        self.native("sh", "-ec", "git init -q --template=; git add -A; git commit -qm Old; git tag v1")
        self.before = self.git_state()
        self.after = self.shell(f"""echo 1 >> notes; git stash -q; echo new > edit; git commit -qam New
                                    git tag -f v1 > /dev/null; echo 1 > staged; git add staged
                                    {self.STATE}""")

    def git_state(self):
        return self.native("sh", "-ec", f"git fsck --no-dangling; {self.STATE}").stdout

    def finish(self, command):
        """git's own lock can outlast a cut, and is the user's to remove."""
        locks = list(self.workspace.glob(".git/**/*.lock"))
        result = self.interpose(command, status=None)
        if locks and result.returncode:
            self.assertIn(".lock", result.stderr)
            for lock in locks:
                lock.unlink()
            self.interpose(command)
        for lock in locks:
            lock.unlink(missing_ok=True)

    def test_apply(self):
        for moment, has_ended in self.cuts("apply"):
            with self.subTest(moment):
                self.git("fsck")
                if not has_ended:
                    self.finish("apply")
                self.assertEqual(self.git_state(), self.after)

    def test_undo(self):
        self.apply()
        for moment, has_ended in self.cuts("undo"):
            with self.subTest(moment):
                if not has_ended:
                    self.finish("undo")
                self.assertEqual(self.git_state(), self.before)
                self.apply()
                self.assertEqual(self.git_state(), self.after)

    def test_discard(self):
        for moment, has_ended in self.cuts("discard", ".git"):
            with self.subTest(moment):
                self.undo(status=0 if has_ended else None)
                self.apply()
                self.assertEqual(self.git_state(), self.after)


class PowerCutOnOneDisk(PowerCut):
    disks = ("both",)
    stride = 1

    def check_discard(self, *paths):
        self.prepare()
        for moment, has_ended in self.cuts("discard", *paths):
            with self.subTest(moment):
                self.assertEqual(contents(self.workspace), BEFORE)
                self.undo(status=0 if has_ended else None)
                self.apply()
                self.assertEqual(contents(self.workspace), self.after)

    def test_discard(self):
        self.check_discard()

    def test_discard_by_path(self):
        self.check_discard("edit", "gone", "moved", "other", "merged")

    def test_the_undo_of_a_discard(self):
        self.prepare()
        self.interpose("discard", "edit", "gone", "moved")
        self.interpose("discard")
        for moment, has_ended in self.cuts("undo"):
            with self.subTest(moment):
                while "undid" in self.undo(status=None):
                    pass
                self.apply()
                self.assertEqual(contents(self.workspace), self.after)

    def test_run(self):
        """What the guest synced arrives, and what it did not costs the host nothing."""
        steps = [("echo added > added; sync added .", {"added": "added\n"}),
                 ("echo more >> edit", {}), ("sync edit", {"edit": "old\nmore\n"}),
                 ("mv notes moved", {}), ("echo more >> folder/a; mv folder other", {}),
                 ("sync", {"moved": "notes\n", "other/a": "a\nmore\n"})]
        self.unmount()
        self.boot(self.on_disk())
        process = self.start_shell('echo ready; while read -r step; do eval "$step"; echo done; done')
        states, synced = [], {}
        for step, arrives in steps:
            print(step, file=process.stdin, flush=True)
            self.assertEqual(process.stdout.readline(), "done\n")
            synced = {**synced, **arrives}
            states += [(step, synced, images) for images in self.cut_power()]
        process.communicate()
        for step, synced, images in states:
            with self.subTest(step):
                self.boot(images)
                self.assertIn(self.interpose("apply", status=None).returncode, (0, 1))
                found = contents(self.workspace)
                self.assertEqual({path: found.get(path) for path in synced}, synced)
                for start in ("old\n", "notes\n", "a\n", "gone\n"):
                    self.assertTrue(any(text.startswith(start) for text in found.values()), (start, found))
