"""Each sync of apply and undo comes where it must, and none of them can be left out.

ext4 commits all names together, so test_review_power.py cannot tell every missing sync. Here a trace
of the calls is replayed under what POSIX promises: a file's data or a directory's names are on disk
only once that very file or directory was synced.
"""

import itertools
import os
import re
import tempfile
from pathlib import Path

from harness import remove_tree
from review.review_support import TRACED, ReviewCase

WRITES = ("write", "pwrite64", "copy_file_range")
RENAMES = ("rename", "renameat", "renameat2")
CREATIONS = ("openat", "mkdir", "mkdirat", "linkat", "symlink", "symlinkat")
REMOVALS = ("unlink", "unlinkat", "rmdir")
CALLS = (*WRITES, *RENAMES, *CREATIONS, *REMOVALS, "fsync")

HOST = r"/interpose-test-\w+/workspace(/|$)"
LAYER = r"/layers/workspace(/upper(/.*)?|/journal.*)?$"
LOG = r"/(apply-workspace|steps.*|default)$"
KEPT = r"/workspace/(host|upper)(/\d+)?$"
# A call, on a path, must not come while anything that matches the last is unsynced.
COMMON_RULES = [
    (CALLS, HOST, LOG),
    (RENAMES, HOST, HOST + r"\.interpose-[^/]*$"),
    (RENAMES, r"/journal$", f"{HOST}|/journal.new$"),
    (["exit"], "", f"{HOST}|{LAYER}|{LOG}"),
]
APPLY_RULES = COMMON_RULES + [
    (["pwrite64"], LOG, f"{HOST}|{LOG}"),
    (REMOVALS, HOST, KEPT),
    (REMOVALS, r"/layers/workspace/upper", r"/layers/workspace$"),
    (RENAMES, r"/steps$", f"{HOST}|{LAYER}"),
    (RENAMES, r"/\.undo-default/\d+$", r"/default$"),
    (["exit"], "", r"/\.undo-default$"),
]
UNDO_RULES = COMMON_RULES + [
    (CALLS, HOST, LAYER),
    (["symlink"], r"/undoing$", LOG),
    (RENAMES, r"/layers/workspace/upper/", r"/\d+/workspace/upper/\d+$"),
    (RENAMES, r"/journal$", r"/layers/workspace/(upper|base)"),
    (REMOVALS, r"/workspace/host/", HOST),
    (REMOVALS, r"/action$", f"{LAYER}|{LOG}"),
]


def parse(trace):
    """The calls that succeeded, each with its paths; the one that it changes comes last."""
    calls = []
    for name, arguments in re.findall(r"^(\w+)\((.*)\) += \d", trace, re.MULTILINE):
        if name in (*WRITES, "fsync"):
            paths = re.findall(r"<(/[^>]*)>", arguments)[:1 + (name == "copy_file_range")]
        else:
            paths = [os.path.join(*pair) for pair in re.findall(r'(?:<(/[^>]*)>, )?"([^"]*)"', arguments)]
        if paths and (name != "openat" or "O_CREAT" in arguments) and not paths[-1].endswith("/lock"):
            calls.append((name, paths))
    return calls + [("exit", [""])]


def first_violation(calls, rules):
    unsynced = set()
    for name, (*sources, path) in calls:
        for names, target, needed in rules:
            if name != "fsync" and name in names and re.search(target, path):
                if late := [other for other in unsynced if re.search(needed, other)]:
                    return name, path, late
        if name in ("fsync", *REMOVALS):
            unsynced.discard(path)
        if name in WRITES or (name in RENAMES and sources[0] in unsynced):
            unsynced.add(path)
        if name in RENAMES:
            unsynced = unsynced - {sources[0]} | {os.path.dirname(sources[0])}
        if name in (*RENAMES, *CREATIONS, *REMOVALS):
            unsynced.add(os.path.dirname(path))
    return None


class Order(ReviewCase):
    def setUp(self):
        super().setUp()
        state = Path(tempfile.mkdtemp(dir="/dev/shm"))  # so that files are copied, both ways
        self.addCleanup(remove_tree, state)
        self.environment["XDG_STATE_HOME"] = str(state)
        for name in ("edit", "gone"):
            self.write(name, "old\n")
        self.change("echo new | tee edit added .envrc; rm gone")

    def check(self, command, status, rules):
        self.native("strace", "-y", "-s0", "-o", self.root / "calls", "-e", "trace=" + ",".join(CALLS),
                    *self.command(command), env=TRACED, status=status)
        calls = parse(self.read(self.root / "calls"))
        self.assertIsNone(first_violation(calls, rules))
        groups = [list(group) for _, group in itertools.groupby(calls, lambda call: call[0] == "fsync")]
        points = [index for index, group in enumerate(groups) if group[0][0] == "fsync"]
        self.assertGreater(len(points), 8)
        needless = [groups[index] for index in points
                    if not first_violation(sum(groups[:index] + groups[index + 1:], []), rules)]
        self.assertEqual(needless, [])

    def test_apply(self):
        self.check("apply", 1, APPLY_RULES)

    def test_undo(self):
        self.apply(status=1)
        self.check("undo", 0, UNDO_RULES)
