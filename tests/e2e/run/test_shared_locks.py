"""Locks on --rw paths bind the host's programs and other sandboxes too."""

import fcntl
import os
import sqlite3
import struct
import subprocess

from harness import Case

# Runs each line of its input, and prints the value or the errno's name.
SERVANT = """if True:
    import errno, os, signal, struct, sys
    from fcntl import *
    def record(file, command, kind, start=0, length=0):
        request = struct.pack("hhqqi4x", kind, 0, start, length, 0)
        return struct.unpack("hhqqi4x", fcntl(file, command, request))
    def interrupt(*_):
        raise OSError(errno.EINTR, "")
    signal.signal(signal.SIGALRM, interrupt)
    path = sys.argv[1]
    for line in sys.stdin:
        try:
            print(eval(line), flush=True)
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)
"""
WRITER = """if True:
    import sqlite3, sys
    path, name, count = sys.argv[1:]
    print("ready", flush=True)
    input()
    for round in range(int(count) // 10):
        database = sqlite3.connect(path, timeout=100, isolation_level=None)
        database.execute("pragma synchronous = off")
        for _ in range(10):
            database.execute("begin immediate")
            last, = database.execute("select count(*) from rows").fetchone()
            database.execute("insert into rows values (?, ?, randomblob(3000))", (last + 1, name))
            database.execute("commit")
        database.close()
"""


class Locks(Case):
    def setUp(self):
        super().setUp()
        self.path = self.write(self.root / "shared/file")
        self.shared = self.path.parent
        self.file = open(self.path, "r+")
        self.addCleanup(self.file.close)

    def servant(self, flag="--rw", path=None):
        process = self.start("run", "--rm", flag, path or self.shared, "--", "python3", "-c", SERVANT,
                             self.path, stdin=subprocess.PIPE)

        def ask(line=None, wait=True):
            if line:
                print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip() if wait else None
        ask.process = process
        return ask

    def host_can_flock(self, operation, path=None):
        descriptor = os.open(path or self.path, os.O_RDONLY)
        try:
            return fcntl.flock(descriptor, operation | fcntl.LOCK_NB) is None
        except BlockingIOError:
            return False
        finally:
            os.close(descriptor)

    def host_sees(self):
        """A letter for each of the first bytes."""
        def kind(start):
            request = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, start, 1, 0)
            return struct.unpack("hhqqi4x", fcntl.fcntl(self.file, fcntl.F_GETLK, request))[0]
        letters = {fcntl.F_RDLCK: "r", fcntl.F_WRLCK: "w", fcntl.F_UNLCK: "."}
        return "".join(letters[kind(at)] for at in range(10))

    def test_flock_lasts_until_the_last_holder_lets_go(self):
        ask = self.servant()
        ask("flock(a := open(path), LOCK_SH), flock(b := open(path), LOCK_SH), a.close()")
        self.assertTrue(self.host_can_flock(fcntl.LOCK_SH))
        self.assertFalse(self.host_can_flock(fcntl.LOCK_EX))
        ask("flock(b, LOCK_EX)")
        self.assertFalse(self.host_can_flock(fcntl.LOCK_SH))
        self.assertEqual(self.host_sees(), "..........")
        ask("flock(b, LOCK_UN)")
        self.assertTrue(self.host_can_flock(fcntl.LOCK_EX))

    def test_a_directory_and_a_path_that_is_one_file(self):
        self.servant()("flock(os.open(os.path.dirname(path), 0), LOCK_EX)")
        self.assertFalse(self.host_can_flock(fcntl.LOCK_SH, self.shared))
        self.servant(path=self.path)("lockf(a := open(path, 'r+'), LOCK_EX, 2)")
        self.assertEqual(self.host_sees(), "ww........")

    def test_the_host_holds_what_any_owner_inside_does(self):
        ask = self.servant()
        for line, expected in (
                ("record(a := open(path), F_OFD_SETLK, F_RDLCK, 2, 3)", "..rrr....."),
                ("record(b := open(path, 'r+'), F_SETLK, F_RDLCK, 0, 7)", "rrrrrrr..."),
                ("record(b, F_SETLK, F_WRLCK, 6)", "rrrrrrwwww"),
                ("record(b, F_SETLK, F_RDLCK, 8, 1)", "rrrrrrwwrw"),
                ("record(b, F_SETLK, F_UNLCK, 1, 6)", "r.rrr..wrw"),
                ("b.close()", "..rrr....."),
                ("a.close()", "..........")):
            ask(line)
            self.assertEqual(self.host_sees(), expected, line)

    def test_the_host_s_locks_stand_in_the_way(self):
        ask = self.servant()
        fcntl.flock(self.file, fcntl.LOCK_SH)
        fcntl.lockf(self.file, fcntl.LOCK_EX, 2, 4)
        self.assertEqual(ask("flock(a := open(path, 'r+'), LOCK_EX | LOCK_NB)"), "EAGAIN")
        self.assertEqual(ask("record(a, F_SETLK, F_RDLCK)"), "EAGAIN")
        self.assertEqual(ask("record(a, F_OFD_SETLK, F_RDLCK, 5, 1)"), "EAGAIN")
        self.assertEqual(ask("record(a, F_GETLK, F_RDLCK)"), f"({fcntl.F_WRLCK}, 0, 4, 2, 0)")
        self.assertEqual(self.host_sees(), "..........")

    def test_a_wait_can_be_interrupted_holds_up_nobody_and_ends_with_the_lock(self):
        ask = self.servant()
        for name in ("flock", "lockf"):
            getattr(fcntl, name)(self.file, fcntl.LOCK_EX)
            ask("(a := open(path, 'r+'))")
            self.assertEqual(ask(f"signal.setitimer(0, 0.2), {name}(a, LOCK_EX)"), "EINTR")
            ask(f"os.system('(sleep 0.2; ls {self.shared}) &'), {name}(a, LOCK_EX), a.read()", wait=False)
            self.assertEqual(ask(), "file")
            self.path.write_text(name)
            getattr(fcntl, name)(self.file, fcntl.LOCK_UN)
            self.assertEqual(ask(), f"(0, None, '{name}')")
            ask("a.close()")

    def test_another_sandbox_is_bound_until_the_first_is_killed(self):
        first, second = self.servant(), self.servant()
        first("flock(a := open(path), LOCK_EX)")
        self.assertEqual(second("flock(a := open(path), LOCK_EX | LOCK_NB)"), "EAGAIN")
        first.process.kill()
        self.assertEqual(second("flock(a, LOCK_EX)"), "None")

    def test_a_guest_that_may_only_read_cannot_hold_up_the_host(self):
        ask = self.servant("--ro")
        self.assertEqual(ask("flock(a := open(path), LOCK_EX), lockf(a, LOCK_SH)"), "(None, None)")
        self.assertTrue(self.host_can_flock(fcntl.LOCK_EX))
        self.assertEqual(self.host_sees(), "..........")

    def check_sqlite(self, mode):
        path, count = self.shared / "database", 300
        database = sqlite3.connect(path)
        database.executescript(f"pragma journal_mode = {mode}; create table rows (number unique, name, data)")
        database.close()
        inside = self.command("run", "--rm", "--rw", self.shared, "--")
        writers = [self.spawn([*prefix, "python3", "-c", WRITER, path, name, str(count)],
                              stdin=subprocess.PIPE)
                   for prefix, name in (([], "host"), (inside, "one"), (inside, "two"))]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            print(file=writer.stdin, flush=True)
        for writer in writers:
            self.assertEqual((writer.communicate(timeout=120)[1], writer.returncode), ("", 0))
        database = sqlite3.connect(path)
        self.addCleanup(database.close)
        self.assertEqual(database.execute("pragma integrity_check").fetchall(), [("ok",)])
        self.assertEqual(database.execute("select count(*), max(number) from rows").fetchone(),
                         (3 * count, 3 * count))

    def test_sqlite_with_a_rollback_journal(self):
        self.check_sqlite("delete")

    def test_sqlite_with_a_write_ahead_log(self):
        self.check_sqlite("wal")


class OrdinaryLocks(Locks):
    ordinary_user = True
    namespaces = False
