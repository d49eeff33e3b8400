"""What the tests of diff, apply, discard and list share."""

import ctypes
import json
import os
import pty
import select
import signal
import stat
import struct
import subprocess
import sys
import tempfile

from harness import TIMEOUT, Case, descendants, remove_tree, wait_until

LOWER, INODE, RENAME = 1, 2, 3
HIDDEN, MASKED, MODE = 2, 4, 8
ALL_CRASH_POINTS = os.environ.get("INTERPOSE_CRASH_POINTS") == "all"
TRACED = {"ASAN_OPTIONS": "detect_leaks=0"}  # LeakSanitizer needs ptrace for itself
LINES = "".join(f"line {number}\n" for number in range(1, 41))
LISTING = """
    find . -mindepth 1 -printf '%M %p %l\\n' | sort; find . -type f -exec md5sum {} + | sort"""


def tree(top, skip=()):
    """The names, types, permissions and contents below a directory."""
    result = {}
    for directory, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name not in skip]
        for name in folders + files:
            path = os.path.join(directory, name)
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            result[os.path.relpath(path, top)] = (stat.filemode(mode), content)
    return result


def contents(top):
    """The text of each regular file below a directory."""
    return {path: content.decode() for path, (mode, content) in tree(top).items() if mode[0] == "-"}


def across_file_systems(test_class):
    """Adds a subclass that runs as an ordinary user, with the overlays on another file system."""
    def set_up(self):
        test_class.setUp(self)
        self.state = type(self.root)(tempfile.mkdtemp(dir="/dev/shm"))
        self.addCleanup(remove_tree, self.state)
        self.state.chmod(0o777)
        self.environment["XDG_STATE_HOME"] = str(self.state)

    name, module = test_class.__name__ + "AcrossFileSystems", test_class.__module__
    setattr(sys.modules[module], name, type(name, (test_class,), {
        "setUp": set_up, "ordinary_user": True, "__module__": module}))
    return test_class


def checksum(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH32
    function.restype = ctypes.c_uint32
    return function(data, ctypes.c_size_t(len(data)), 0)


class Layer:
    """Writes a layer as docs/overlay-format.md describes it, and as no honest sentry would."""

    def __init__(self, path, lower):
        self.lower = lower
        self.upper = path / "upper"
        self.journal = path / "journal"
        self.upper.mkdir(parents=True, exist_ok=True)
        if not self.journal.exists():
            self.journal.write_bytes(b"interpose overlay 1\n")

    def append(self, kind, flags, inode, mode, tail=b"", born=0, size=0, times=(0, 0)):
        second = 10**9
        head = struct.pack("<IIHHQqqIIIIQqqqqq", checksum(tail), len(tail), kind, flags, inode,
                           *divmod(born, second), mode, 0, 0, 0, 0, size,
                           *divmod(times[0], second), *divmod(times[1], second))
        with self.journal.open("ab") as journal:
            journal.write(struct.pack("<I", checksum(head)) + head + tail)

    def record_lower(self, path, flags=0):
        status = os.lstat(self.lower / path)
        self.append(LOWER, flags, status.st_ino, status.st_mode, os.fsencode(path),
                    size=status.st_size, times=(status.st_mtime_ns, status.st_ctime_ns))

    def record_inode(self, path, flags, mode):
        born = subprocess.check_output(["stat", "-c", "%.9W", self.upper / path])
        self.append(INODE, flags, os.lstat(self.upper / path).st_ino, mode,
                    born=int(born.replace(b".", b"")))


class ReviewCase(Case):
    def change(self, script, **options):
        """Runs a shell script in the sandbox, and returns what interpose said."""
        return self.sandbox("sh", "-ec", script, **options).stderr

    def expect(self, script):
        """The tree that a shell script leaves when it runs natively on a copy of the workspace."""
        copy = self.root / "expected"
        self.native("cp", "-a", self.workspace, copy)
        self.native("sh", "-ec", script, cwd=copy)
        result = tree(copy)
        remove_tree(copy)
        return result

    def overlay(self):
        """The directory of the only overlay."""
        (path,) = self.state.glob("interpose/overlays/*/[!.]*")
        return path

    def layer(self):
        """The workspace's layer after an empty run, to write to."""
        self.change("true")
        return Layer(self.overlay() / "layers/workspace", self.workspace)

    def diff(self, *arguments, **options):
        return self.interpose("diff", *arguments, **options).stdout

    def changes(self, *arguments):
        return {c["path"]: c for c in json.loads(self.diff("--json", *arguments))["changes"]}

    def statuses(self):
        return {path: change["status"] for path, change in self.changes().items()}

    def apply(self, *arguments, **options):
        return self.interpose("apply", *arguments, **options).stderr

    def undo(self, *arguments, **options):
        return self.interpose("undo", *arguments, **options).stderr

    def view(self):
        """What the guest sees in the workspace, to compare with listing()."""
        return self.shell(LISTING)

    def listing(self, directory):
        return self.native("sh", "-ec", LISTING, cwd=directory).stdout

    def traced(self, injection, *arguments, status=None):
        """Runs interpose with a fault that strace injects."""
        return self.native("strace", "-o", self.root / "calls", "-e", f"inject={injection}",
                           *self.command(*arguments), env=TRACED, status=status)

    def paused(self, call, number, *arguments):
        """Starts interpose and stops it after that call. Returns a function that lets it end."""
        log = self.write(self.root / "calls")
        process = self.spawn(["strace", "-o", log, "-e", f"inject={call}:signal=STOP:when={number}",
                              *self.command(*arguments)], env=TRACED)
        wait_until(lambda: "stopped by SIGSTOP" in log.read_text(errors="replace"), "it stops")

        def resume(status):
            os.kill(descendants(process.pid)[0], signal.SIGCONT)
            errors = process.communicate(timeout=TIMEOUT)[1]
            self.assertEqual(process.returncode, status, errors)
            return errors
        return resume

    def number_of_call(self, call, pattern):
        """Which of its kind the first call with that pattern was, in the last traced run."""
        lines = [line for line in self.read(self.root / "calls").splitlines() if line.startswith(call + "(")]
        return 1 + next(i for i, line in enumerate(lines) if pattern in line)

    def begin_asking(self, *arguments, **env):
        """Starts apply -i on a terminal."""
        self.master, slave = pty.openpty()
        self.addCleanup(os.close, self.master)
        self.process = self.start("apply", "-i", *arguments, stdin=slave, stdout=slave,
                                  env={"NO_COLOR": "1", **env})
        os.close(slave)

    def question(self):
        shown = b""
        while not shown.endswith(b",?] "):
            self.assertTrue(select.select([self.master], [], [], TIMEOUT)[0])
            shown += os.read(self.master, 65536)
        return shown.decode()

    def answer(self, text):
        os.write(self.master, f"{text}\n".encode())

    def read(self, path):
        return (self.workspace / path).read_text()

    def exists(self, path):
        return os.path.lexists(self.workspace / path)

    def assert_applies_as_natively(self, script):
        expected = self.expect(script)
        self.change(script)
        self.apply()
        self.assertEqual(tree(self.workspace), expected)
        self.assertEqual(self.changes(), {})
