"""How files of the host behave in the overlay: copy-up, persistence, and edits made outside."""

import contextlib
import os
import shutil
import subprocess
import textwrap

from harness import BUILD, Case, snapshot

PRELUDE = """
import ctypes, errno, mmap, os, stat, struct, sys
from pathlib import Path

def fails(code, call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        assert error.errno == code, error
    else:
        raise AssertionError(f"{call.__name__}{arguments} succeeded")

def meet_host():
    print("ready", flush=True)
    sys.stdin.readline()
"""

WATCHING = """
libc = ctypes.CDLL(None)
instance = libc.inotify_init()
MODIFY, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE, DELETE_SELF = (
    2, 8, 0x40, 0x80, 0x100, 0x200, 0x400)

def watch(path, mask):
    assert libc.inotify_add_watch(instance, path.encode(), mask) > 0

def events_until(last):
    events = []
    while last not in events:
        data = os.read(instance, 4096)
        while data:
            _, mask, _, length = struct.unpack("iIII", data[:16])
            events.append((mask, data[16:16 + length].rstrip(b"\\0").decode()))
            data = data[16 + length:]
    return events
"""


def python(script):
    return "/usr/bin/python3", "-I", "-S", "-c", PRELUDE + textwrap.dedent(script)


class OverlayCase(Case):
    def setUp(self):
        super().setUp()
        self.write("file", "lower")
        self.write("folder/inner", "inner")
        self.write("folder/deeper/most", "most")
        (self.workspace / "link").symlink_to("folder/inner")

    def inside(self, script, **options):
        """Runs the script, and checks that the host's workspace did not change."""
        self.hand_over()
        before = snapshot(self.workspace)
        output = self.sandbox(*python(script), **options).stdout
        self.assertEqual(snapshot(self.workspace), before)
        return output

    def alongside(self, script, *host_steps, flags=()):
        """Runs the script, and one step on the host at each of its meet_host() calls."""
        process = self.start("run", *flags, "--", *python(script), stdin=subprocess.PIPE)
        for step in host_steps:
            if process.stdout.readline() != "ready\n":
                break
            self.native("sh", "-ec", step)
            # A script that waits for events instead may have finished already.
            with contextlib.suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), b"\n")
        errors = process.communicate(timeout=30)[1]
        self.assertEqual(process.returncode, 0, errors)


class CopyUp(OverlayCase):
    def test_numbers_owners_and_times_are_the_hosts_before_and_after(self):
        os.utime(self.workspace / "folder", ns=(10**9, 2 * 10**9 + 1))
        self.hand_over()
        paths = ["file", "folder", "folder/inner", "link"]
        script = f"""
            for path in {paths}:
                status = os.lstat(path)
                print(status.st_ino, status.st_uid, status.st_mode, status.st_mtime_ns)
                listed = {{e.name: e.inode() for e in os.scandir(Path(path).parent)}}
                assert listed[Path(path).name] == status.st_ino
            for path in ("file", "folder/inner"):
                os.close(os.open(path, os.O_WRONLY))
            os.rename("link", "moved"); os.rename("moved", "link")
        """
        statuses = [(self.workspace / path).lstat() for path in paths]
        expected = "".join(f"{s.st_ino} {s.st_uid} {s.st_mode} {s.st_mtime_ns}\n" for s in statuses)
        self.assertEqual(self.inside(script), expected)
        self.assertEqual(self.inside(script), expected)

    def test_an_earlier_descriptor_sees_later_writes(self):
        self.inside("""
            early = os.open("file", os.O_RDONLY)
            assert os.read(early, 99) == b"lower"
            with open("file", "a") as file:
                file.write(" and more")
            assert os.read(early, 99) == b" and more"
            assert os.fstat(early).st_size == 14
        """)

    def test_a_deleted_lower_file_lives_on_for_who_has_it_open(self):
        self.inside("""
            file = os.open("file", os.O_RDONLY)
            os.unlink("file")
            os.fchmod(file, 0o600)
            os.write(os.open(f"/proc/self/fd/{file}", os.O_WRONLY), b"LO")
            assert os.read(file, 99) == b"LOwer" and os.fstat(file).st_nlink == 0
        """)
        self.inside('assert sorted(os.listdir()) == ["folder", "link"]')

    def test_a_shared_mapping_writes_to_the_overlay(self):
        self.inside('mmap.mmap(os.open("file", os.O_RDWR), 0)[:2] = b"UP"')
        self.assertEqual(self.shell("cat file"), "UPwer")

    def test_a_large_sparse_file_is_copied_exactly_and_stays_sparse(self):
        with open(self.workspace / "sparse", "wb") as file:
            file.seek(1 << 26)
            file.write(b"x" * (1 << 20))
            file.truncate(1 << 27)
        self.inside("""
            file = os.open("sparse", os.O_RDWR)
            assert os.fstat(file).st_size == 1 << 27 and os.fstat(file).st_blocks < 1 << 13
            data = os.pread(file, (1 << 20) + 2, (1 << 26) - 1)
            assert data == bytes(1) + b"x" * (1 << 20) + bytes(1)
        """)

    def test_renames_links_and_deletions_last(self):
        self.inside("""
            os.chdir("folder/deeper")
            os.rename("../../folder", "../../moved")
            assert os.getcwd().endswith("/moved/deeper") and Path("most").read_text() == "most"
            os.chdir("../..")
            os.mkdir("folder")
            os.link("file", "folder/second")
            os.unlink("link")
            os.sync()
        """)
        self.shell("echo more >> folder/second")
        self.assertEqual(self.shell("find . | sort; cat file; stat -c %h file").split(), [
            ".", "./file", "./folder", "./folder/second", "./moved", "./moved/deeper",
            "./moved/deeper/most", "./moved/inner", "lowermore", "2"])

    def test_what_the_hosts_files_cannot_carry_lasts(self):
        self.inside("""
            os.mkfifo("fifo")
            os.setxattr("file", "user.note", b"kept")
            os.utime("link", (1, 2), follow_symlinks=False)
            os.chmod("folder/inner", 0o4111)
            os.chmod("folder/deeper", 0)
        """)
        self.inside("""
            assert stat.S_ISFIFO(os.stat("fifo").st_mode)
            assert os.getxattr("file", "user.note") == b"kept"
            assert os.lstat("link").st_mtime == 2
            assert os.stat("folder/inner").st_mode == stat.S_IFREG | 0o4111
            assert os.stat("folder/deeper").st_mode == stat.S_IFDIR
        """)
        self.assertEqual(self.native("find", self.state, "-perm", "/6000").stdout, "")

    def test_the_hosts_fifos_are_not_opened(self):
        os.mkfifo(self.workspace / "fifo")
        reader = os.open(self.workspace / "fifo", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.inside('fails(errno.ENXIO, os.open, "fifo", os.O_WRONLY | os.O_NONBLOCK)')

    def test_no_path_leads_out_of_the_view(self):
        secret = self.write(self.root / "outside/secret", "secret")
        (self.workspace / "absolute").symlink_to(secret)
        (self.workspace / "relative").symlink_to("../outside")
        self.inside(f"""
            os.symlink("../outside/secret", "own")
            folder = os.open("folder", os.O_PATH)
            for path in ("{secret}", "absolute", "relative/secret", "own", "../outside/secret",
                         "/proc/self/root{secret}", "/proc/self/cwd/../outside/secret",
                         f"/proc/self/fd/{{folder}}/../../outside/secret"):
                fails(errno.ENOENT, os.stat, path)
                fails(errno.ENOENT, os.open, path, os.O_WRONLY | os.O_CREAT)
        """)
        self.assertEqual(secret.read_text(), "secret")

    def test_a_mount_that_another_covers_is_not_listed(self):
        shown = self.write(self.root / "shown/inner/file").parents[1]
        flags = ("--ro", shown / "inner", "--ro", shown, "--rw", shown, "--ro", "/usr")
        points = self.shell("cut -d ' ' -f 5 /proc/self/mountinfo", flags=flags).split()
        self.assertIn(str(shown), points)
        self.assertCountEqual(points, set(points))

    def test_more_directories_than_the_host_has_descriptors(self):
        for number in range(700):
            self.write(f"many/{number}/file", str(number))
        script = 'print(sum(int(p.read_text()) for p in Path("many").glob("*/file")))'
        command = self.command("run", "--", *python(script))
        result = self.native("prlimit", "--nofile=256:256", *command)
        self.assertEqual(result.stdout, f"{sum(range(700))}\n")


class HostEdits(OverlayCase):
    def test_they_show_unless_the_guest_has_its_own_version(self):
        self.alongside("""
            assert Path("link").read_text() == "inner" and not os.path.exists("new")
            assert os.path.exists("folder/deeper/most")
            Path("file").write_text("guest")
            meet_host()
            assert Path("link").read_text() == "replaced" and Path("new").read_text() == "new"
            assert os.listdir("folder") == ["inner"] and Path("file").read_text() == "guest"
        """, "printf replaced > x; mv x folder/inner; printf new > new; rm -r */deeper; : > file")

    def test_a_folder_that_becomes_a_symlink_is_resolved_inside(self):
        self.write(self.root / "outside/inner", "secret")
        self.alongside("""
            folder = os.open("folder", os.O_PATH)
            meet_host()
            fails(errno.ENOENT, open, "folder/inner")
            fails(errno.ENOENT, open, f"/proc/self/fd/{folder}/inner")
        """, "rm -r folder; ln -s ../outside folder")

    def test_a_watcher_hears_of_what_it_asked_for_and_can_see(self):
        self.alongside(WATCHING + textwrap.dedent("""
            Path("folder/own").write_text("guest")
            watch("folder", CLOSE_WRITE | MOVED_FROM | MOVED_TO | DELETE)
            print("ready", flush=True)
            assert events_until((DELETE, "moved")) == [
                (CLOSE_WRITE, "inner"), (CLOSE_WRITE, "new"), (MOVED_FROM, "new"),
                (MOVED_TO, "moved"), (DELETE, "moved")]
            assert Path("folder/inner").read_text() == "edited"
        """), "cd folder; : > own; printf edited > inner; : > new; mv new moved; rm moved")

    def test_a_watched_file_that_an_editor_replaces(self):
        self.alongside(WATCHING + textwrap.dedent("""
            Path("file").read_text()
            watch("file", DELETE_SELF)
            Path("file").read_text()
            print("ready", flush=True)
            events_until((DELETE_SELF, ""))
            assert Path("file").read_text() == "saved"
        """), "printf saved > x; mv x file")

    def test_where_writes_go_through_each_change_is_heard_once(self):
        self.alongside(WATCHING + textwrap.dedent("""
            watch("folder", CREATE | MOVED_FROM | MOVED_TO)
            Path("folder/guest").touch()
            os.rename("folder/guest", "folder/moved")
            print("ready", flush=True)
            assert events_until((CREATE, "host")) == [
                (CREATE, "guest"), (MOVED_FROM, "guest"), (MOVED_TO, "moved"), (CREATE, "host")]
        """), "test -e folder/moved; : > folder/host", flags=("--rw", "folder"))


class WritingThrough(Case):
    def test_the_guest_programs_pass_on_an_rw_path(self):
        (self.workspace / "through").mkdir()
        for name in ("file_open_test", "file_names_test", "file_attributes_test", "inotify_test"):
            with self.subTest(name):
                program = shutil.copy(BUILD / "tests/guest" / name, self.workspace)
                self.sandbox("env", "-C", "through", program, flags=("--rw", "through"))


class CopyUpAsOrdinaryUser(CopyUp):
    ordinary_user = True
    namespaces = False


class HostEditsAsOrdinaryUser(HostEdits):
    ordinary_user = True
    namespaces = False
