"""What the end-to-end tests share.

Each test gets a new directory that holds a workspace, a home and a state directory, and runs
interpose with a small environment that points at them. ctest runs every test_*.py; by hand:

    cd tests/e2e && /usr/bin/python3 -m unittest run.test_run.ExitStatus

INTERPOSE_BUILD names the build directory (default: build/ in the checkout).
"""

import atexit
import functools
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("INTERPOSE_BUILD", SOURCE / "build"))
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
NOBODY = 65534
TIMEOUT = 120


def remove_tree(path):
    subprocess.run(["chmod", "-R", "u+rwX", path], check=False, capture_output=True)
    subprocess.run(["rm", "-rf", path], check=True)


def public_directory():
    """A temporary directory that any user can enter."""
    path = Path(tempfile.mkdtemp(prefix="interpose-test-")).resolve()
    path.chmod(0o755)
    return path


@functools.cache
def program(ordinary_user=False):
    """The path of interpose; of a copy, if the build is out of an ordinary user's reach."""
    if not ordinary_user or all(p.stat().st_mode & stat.S_IXOTH for p in (BUILD / "bin").parents):
        return BUILD / "bin/interpose"
    copy = public_directory()
    atexit.register(remove_tree, copy)
    for folder in ("bin", "libexec"):
        shutil.copytree(BUILD / folder, copy / folder)
    return copy / "bin/interpose"


def snapshot(top):
    """Everything about a tree that a run must leave as it was."""
    result = {}
    for path in [top, *top.rglob("*")]:
        status = path.lstat()
        content = None
        if stat.S_ISLNK(status.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
        result[str(path.relative_to(top))] = (
            content, status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns,
            status.st_ctime_ns)
    return result


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting until {what}")
        time.sleep(0.01)
    return result


def process_file(pid, name):
    """The text of a host process's file in /proc. Empty once it is gone, which a guest's host
    process may be at any moment: each exec and exit ends one some time afterwards."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def process_folder(pid, name):
    """As process_file(), for the names in a folder."""
    try:
        return os.listdir(f"/proc/{pid}/{name}")
    except (FileNotFoundError, ProcessLookupError):
        return []


def running_group(pid):
    """The process group of a host process, or None once it has ended."""
    fields = process_file(pid, "stat").rpartition(") ")[2].split()
    return int(fields[2]) if fields and fields[0] not in ("Z", "X") else None


def is_running(pid):
    return running_group(pid) is not None


def descendants(pid):
    found = []
    for thread in process_folder(pid, "task"):
        for child in map(int, process_file(pid, f"task/{thread}/children").split()):
            found += [child, *descendants(child)]
    return found


def part_of(process, name):
    """The pid of a running interpose's "sentry", "proxy" or "unwind"."""
    comm = f"interpose-{name}"[:15] + "\n"
    return next(pid for pid in descendants(process.pid)
                if process_file(pid, "comm") == comm and is_running(pid))


WAYS = {
    "AsOrdinaryUser": {"ordinary_user": True},
    "WithoutNamespaces": {"ordinary_user": True, "namespaces": False},
    "Unpatched": {"run_options": ("--diagnostic", "no-patching", "--diagnostic", "no-shortcuts")},
}


def in_every_way(test_class):
    """Adds a subclass for each of the WAYS to the class's module."""
    for suffix, attributes in WAYS.items():
        name, module = test_class.__name__ + suffix, test_class.__module__
        setattr(sys.modules[module], name,
                type(name, (test_class,), {**attributes, "__module__": module}))
    return test_class


class Case(unittest.TestCase):
    """Subclass a test class with another `ordinary_user` or `namespaces` to run it that way too."""

    ordinary_user = False  # when the tests run as root, use the user nobody
    namespaces = True  # if False, the kernel refuses what Docker's default profile does
    run_options = ()  # added to every `interpose run` of sandbox() and shell()
    maxDiff = None

    def setUp(self):
        self.root = public_directory()
        self.addCleanup(remove_tree, self.root)
        self.workspace = self.root / "workspace"
        self.home = self.root / "home"
        self.state = self.root / "state"
        for path in (self.workspace, self.home, self.state):
            path.mkdir()
        self.switch_user = self.ordinary_user and os.geteuid() == 0
        self.environment = {
            "PATH": SYSTEM_PATH, "HOME": str(self.home), "XDG_STATE_HOME": str(self.state),
            "LANG": "C.UTF-8",
        }

    def write(self, path, content="", mode=None):
        """Creates a file and its folders. A relative path starts at the workspace."""
        path = self.workspace / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode is not None:
            path.chmod(mode)
        return path

    def use(self, *names):
        """Puts these programs of the caller's PATH on the sandbox's."""
        for name in names:
            if not (path := shutil.which(name)):
                self.skipTest(f"{name} is not installed")
            if str(Path(path).parent) not in SYSTEM_PATH.split(":"):
                self.environment["PATH"] = f"{Path(path).parent}:{self.environment['PATH']}"

    def hand_over(self):
        """Gives the ordinary user what the test has made since the last call."""
        if not self.switch_user:
            return
        errors = subprocess.run(["chown", "-Rh", "--from=0", f"{NOBODY}:{NOBODY}", self.root],
                                env={"PATH": SYSTEM_PATH}, stderr=subprocess.PIPE).stderr
        # A program that the test has started may be removing files meanwhile.
        self.assertEqual([line for line in errors.splitlines()
                          if not line.endswith(b"No such file or directory")], [])

    def spawn(self, command, env=None, cwd=None, **options):
        """Starts a host program as the test's user. Streams are pipes of text, unless given."""
        self.hand_over()
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "text": True}
        if self.switch_user:
            defaults.update(user=NOBODY, group=NOBODY, extra_groups=[])
        options = {**defaults, **options}
        if options["text"]:
            options.setdefault("errors", "surrogateescape")
        process = subprocess.Popen(command, env={**self.environment, **(env or {})},
                                   cwd=cwd or self.workspace, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def native(self, *command, status=0, input=None, timeout=TIMEOUT, **options):
        """Runs a host program to its end and checks its status, unless that is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.spawn(command, **options)
        output, errors = process.communicate(input, timeout)
        if status is not None:
            self.assertEqual(process.returncode, status, f"{command}\n{output}\n{errors}")
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def forbid(self, *features):
        """The words that run a command on a kernel without these features; see forbid.c."""
        copy = self.root / "forbid"
        if not copy.exists():
            shutil.copy(BUILD / "tests/forbid", copy)
        return [copy, *features, "--"]

    def command(self, *arguments):
        """The words that start interpose with these arguments."""
        wrapper = [] if self.namespaces else self.forbid("namespaces", "privileged")
        return [*wrapper, program(self.switch_user), *arguments]

    def interpose(self, *arguments, **options):
        """As native(), for interpose."""
        return self.native(*self.command(*arguments), **options)

    def start(self, *arguments, **options):
        """As spawn(), for interpose."""
        return self.spawn(self.command(*arguments), **options)

    def sandbox(self, *command, flags=(), **options):
        """interpose run FLAGS -- COMMAND"""
        return self.interpose("run", *self.run_options, *flags, "--", *command, **options)

    def start_shell(self, script, flags=(), **options):
        """Starts a shell script inside, and returns once it has printed "ready"."""
        process = self.start("run", *self.run_options, *flags, "--", "sh", "-ec", script,
                             stdin=subprocess.PIPE, **options)
        if process.stdout.readline() != "ready\n":
            self.fail(process.communicate(timeout=TIMEOUT))
        return process

    def shell(self, script, **options):
        """The standard output of a shell script that ran inside and succeeded."""
        return self.sandbox("sh", "-ec", script, **options).stdout

    def refused(self, *arguments, **options):
        """The one line with which interpose turned these arguments down."""
        result = self.interpose(*arguments, status=125, **options)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, r"\Ainterpose: [^\n]+\n\Z")
        return result.stderr

    def git(self, *arguments, **options):
        """Runs git on the host, and returns its output."""
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com",
                    "-c", "init.defaultBranch=main", "-c", "protocol.file.allow=always"]
        return self.native("git", *identity, *arguments, **options).stdout

    def commit_all(self):
        """Makes the workspace a repository, if it is none yet, and commits everything."""
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Test")
