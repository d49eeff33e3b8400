"""The ways in which a line could be lost between the overlay and the workspace."""

import fcntl
import json
import os
import signal
import sqlite3
import stat
import struct

from harness import TIMEOUT, remove_tree
from review.review_support import HIDDEN, LINES, RENAME, ReviewCase, across_file_systems, contents, tree

NO_ID = 0xffffffff
# The owner rw, user 1234 r, the group r, the mask r, and others nothing.
ACL = struct.pack("<I" + "HHI" * 5, 2, 1, 6, NO_ID, 2, 4, 1234, 4, 4, NO_ID, 16, 4, NO_ID, 32, 0, NO_ID)


@across_file_systems
class Renames(ReviewCase):
    def setUp(self):
        super().setUp()
        for name in ("notes", "folder/a", "folder/sub/b"):
            self.write(name, f"{name}\n")
        self.before = contents(self.workspace)

    def test_a_taken_target_keeps_the_source(self):
        scripts = ["mv notes moved", "mv notes moved; echo more >> moved",
                   "mv notes moved; sed -i s/notes/other/ moved",
                   "sed -i s/notes/other/ notes; mv notes moved",
                   "mv notes step; mv step moved", "mv notes moved; mv moved old; echo new > moved; rm old",
                   "mkdir d; mv notes d/x; mv d e; mv e/x moved; rmdir e; sed -i s/n/m/ moved",
                   "ln notes moved; rm notes"]
        for script in scripts:
            with self.subTest(script):
                self.change(script)
                self.write("moved", "host\n")
                self.apply(status=1)
                self.assertEqual(contents(self.workspace), {**self.before, "moved": "host\n"})
                self.assertEqual(self.statuses(), {"notes": "waiting", "moved": "conflict"})
                self.interpose("discard")
                (self.workspace / "moved").unlink()

    def test_a_held_target_keeps_the_source(self):
        self.change("mv notes .envrc; mv folder .vscode")
        self.apply(status=1)
        self.assertEqual(contents(self.workspace), self.before)
        self.apply("--allow-risky", ".envrc", "--allow-risky", ".vscode")
        self.assertEqual(sorted(contents(self.workspace)), [".envrc", ".vscode/a", ".vscode/sub/b"])

    def test_a_directory_waits_for_a_conflict_on_either_side(self):
        self.change("mv folder moved; echo new > moved/new")
        for path in ("folder/sub/b", "moved/a"):
            self.write(path, "host\n")
            self.before[path] = "host\n"
            self.apply(status=1)
            self.assertEqual({**contents(self.workspace), "moved/new": ""}, {**self.before, "moved/new": ""})

    def test_a_failure_at_any_step_leaves_a_rename_whole(self):
        self.change("mv notes moved; mv folder other; echo 1 > alone")
        after = {"moved": "notes\n", "other/a": "folder/a\n", "other/sub/b": "folder/sub/b\n", "alone": "1\n"}
        faults = [("renameat2", n) for n in (2, 3, 4, 5)] + [("linkat,copy_file_range,write", "3+")]
        for call, number in faults:
            with self.subTest(call=call, number=number):
                self.traced(f"{call}:error=ENOSPC:when={number}", "apply", status=None)
                now = contents(self.workspace)
                self.assertEqual(len({"notes", "moved"} & set(now)), 1, now)
                self.assertIn({path for path in now if "/" in path and ".interpose-" not in path},
                              ({"folder/a", "folder/sub/b"}, {"other/a", "other/sub/b"}))
                self.apply()
                self.assertEqual(contents(self.workspace), after)
                while "undid" in self.undo(status=None):
                    pass

    def test_naming_either_half_applies_both(self):
        self.change("mv notes moved; mv folder other; echo 1 > alone")
        self.apply("notes")
        self.apply("other/a")
        self.assertEqual(sorted(contents(self.workspace)), ["moved", "other/a", "other/sub/b"])

    def test_discarding_the_new_name_brings_back_the_old(self):
        self.change("mv notes moved; mv folder other")
        self.interpose("discard", "moved", "other")
        self.assertEqual(self.changes(), {})


@across_file_systems
class Races(ReviewCase):
    def test_two_applies_at_once_lose_no_edit(self):
        for name in "abc":
            self.write(name, LINES)
        self.change("sed -i 1s/^/one/ a b; echo one > c")
        self.change("sed -i 40s/^/two/ a b; echo two > c", flags=["--name", "two"])
        resume = self.paused("renameat2", 1, "apply")
        second = self.start("apply", "--name", "two")
        self.assertIn("waiting for another", second.stderr.readline())
        resume(0)
        self.assertEqual(second.wait(TIMEOUT), 1)
        merged = "one" + LINES.replace("line 40", "twoline 40")
        self.assertEqual(contents(self.workspace), {"a": merged, "b": merged, "c": "one\n"})

    def test_a_save_at_the_last_moment_is_kept(self):
        def replace():
            self.write("saved", "host\n").rename(self.workspace / "file")

        for script in ("echo guest > file", "rm file"):
            for save in (lambda: self.write("file", "host\n"), replace):
                self.write("file", "old\n")
                self.change(script)
                # The last look before the swap is the one for a lock.
                self.traced("renameat2:error=EIO", "apply", status=1)
                calls = self.read(self.root / "calls").partition("\nrenameat2(")[0]
                resume = self.paused("flock", calls.count("\nflock("), "apply")
                save()
                self.assertIn("the host has changed it", resume(1))
                self.assertEqual(contents(self.workspace), {"file": "host\n"})
                self.assertEqual(self.statuses(), {"file": "conflict"})
                self.interpose("discard")

    def test_a_save_that_has_opened_the_file_and_not_yet_written(self):
        with self.write("file", "old\n").open("a") as file:
            self.change("echo guest > file")
            resume = self.paused("clock_nanosleep", 1, "apply")
            file.write("host\n")
        resume(1)
        self.assertEqual(contents(self.workspace), {"file": "old\nhost\n"})

    def test_a_file_added_to_a_directory_that_is_being_deleted_is_kept(self):
        self.write("folder/old")
        self.change("rm -r folder")
        resume = self.paused("pwrite64", 1, "apply")
        self.write("folder/new", "host\n")
        resume(1)
        self.assertEqual(self.read("folder/new"), "host\n")

    def test_a_file_system_that_cannot_exchange_names(self):
        self.write("file", "old\n")
        self.change("echo new | tee file added")
        self.traced("renameat2:error=EINVAL", "apply", status=0)
        self.assertEqual(contents(self.workspace), {"file": "new\n", "added": "new\n"})
        self.traced("renameat2:error=EINVAL", "undo", status=0)
        self.assertEqual(contents(self.workspace), {"file": "old\n"})


class Damage(ReviewCase):
    ordinary_user = True

    def prepare(self):
        for name in ("edited", "first", "second"):
            self.write(name, "old\n")
        self.change("rm first; echo new | tee edited added; rm second")
        return self.overlay() / "layers/workspace/journal"

    def test_zeros_at_the_end_of_the_journal_are_dropped(self):
        journal = self.prepare()
        whole = journal.read_bytes()
        for kept, statuses in ((len(whole), 4), (len(whole) - 3, 3), (len(whole) - 60, 3)):
            journal.write_bytes(whole[:kept] + bytes(4096))
            self.assertEqual(self.interpose("diff").stderr, "")
            self.assertEqual(list(self.statuses().values()), ["ready"] * statuses)
        self.change("rm second")
        self.apply()
        self.assertEqual(contents(self.workspace), {"edited": "new\n", "added": "new\n"})

    def test_damage_in_the_middle_costs_only_its_own_record(self):
        journal = self.prepare()
        journal.write_bytes(journal.read_bytes().replace(b"first", b"fxrst"))
        self.assertIn("damaged", self.interpose("list").stdout)
        self.assertIn("interpose apply", self.sandbox("true", status=125).stderr)
        self.assertIn("damaged", self.apply())
        self.assertEqual(contents(self.workspace), {"edited": "new\n", "added": "new\n", "first": "old\n"})
        self.change("true")

    def test_without_a_journal_the_files_can_still_be_applied(self):
        for content in (b"x" * 500, b"interpose overlay 1\n" + b"x" * 200, b"", bytes(900), None):
            with self.subTest(content and content[:24]):
                journal = self.prepare()
                journal.unlink()
                if content is not None:
                    journal.write_bytes(content)
                self.apply(status=1)
                self.assertEqual((self.read("added"), self.read("edited")), ("new\n", "old\n"))
                self.apply("--overwrite", "edited")
                self.assertEqual(self.shell("cat edited; rm added"), "new\n")
                self.apply()

    def test_a_directory_that_cannot_be_read_stays_alone(self):
        self.write("folder/gone")
        self.change("echo 1 | tee file folder/new; rm folder/gone")
        upper = self.overlay() / "layers/workspace/upper/folder"
        for mode in (0, 0o400):
            upper.chmod(mode)
            self.assertIn("cannot be read", self.apply(status=1))
        self.assertEqual(sorted(contents(self.workspace)), ["file", "folder/gone"])
        upper.chmod(0o755)
        self.apply()
        self.assertEqual(sorted(contents(self.workspace)), ["file", "folder/new"])

    def test_a_copy_that_a_crash_emptied_does_not_replace_the_hosts_file(self):
        for name in ("appended", "renamed", "emptied"):
            self.write(name, "old\n")
        self.change("echo more | tee -a appended emptied; mv renamed moved; : > emptied")
        for name in ("appended", "moved"):
            os.truncate(self.overlay() / "layers/workspace/upper" / name, 0)
        self.assertIn("crash", self.apply(status=1))
        self.assertEqual(contents(self.workspace), {"appended": "old\n", "renamed": "old\n", "emptied": ""})


class Databases(ReviewCase):
    def connect(self):
        database = sqlite3.connect(self.workspace / "app.db", isolation_level=None)
        self.addCleanup(database.close)
        database.execute("pragma journal_mode=wal")
        database.execute("create table if not exists rows (text)")
        return database

    def insert(self, text, ending="pass"):
        return ("python3", "-c", "import os, sqlite3; d = sqlite3.connect('app.db', isolation_level=None); "
                f"d.execute('insert into rows values (?)', ['{text}']); {ending}")

    def rows(self):
        return [text for text, in self.connect().execute("select * from rows")]

    def test_one_that_the_host_has_open_is_a_conflict(self):
        database = self.connect()
        for ending in ("d.close()", "os._exit(0)"):
            self.sandbox(*self.insert("guest", ending))
            self.assertIn("has the database open", self.apply(status=1))
            self.assertEqual(set(self.statuses().values()), {"conflict"})
            database.execute("insert into rows values ('host')")
            self.interpose("discard", "app.db")
            self.assertEqual(self.changes(), {})
        database.close()
        self.assertEqual(self.rows(), ["host", "host"])

    def test_the_guests_log_goes_in_with_its_database(self):
        self.connect().close()
        self.sandbox(*self.insert("guest", "os._exit(0)"))
        self.apply("app.db-shm")
        self.assertEqual(self.rows(), ["guest"])

    def test_the_guests_log_does_not_go_onto_the_hosts_newer_database(self):
        self.connect().close()
        self.sandbox(*self.insert("guest", "os._exit(0)"))
        self.native(*self.insert("host", "d.close()"))
        self.apply(status=1)
        self.assertEqual(sorted(tree(self.workspace)), ["app.db"])
        self.apply("--overwrite", "app.db")
        self.assertEqual(self.rows(), ["guest"])

    def test_the_hosts_log_does_not_go_onto_the_guests_database(self):
        self.connect().close()
        self.sandbox(*self.insert("guest", "d.close()"))
        self.native(*self.insert("host", "os._exit(0)"))
        before = tree(self.workspace)
        self.apply(status=1)
        self.assertEqual(tree(self.workspace), before)
        self.apply("--overwrite", "app.db")
        self.assertEqual(sorted(tree(self.workspace)), ["app.db"])
        self.undo()
        self.assertEqual(self.rows(), ["host"])

    def test_a_lock_of_either_kind_on_any_file(self):
        for lock in (fcntl.flock, fcntl.lockf):
            with self.write("file", "old\n").open() as file:
                self.change("echo new > file")
                lock(file, fcntl.LOCK_SH)
                self.assertIn("locked", self.apply(status=1))
            self.apply()
            self.assertEqual(self.read("file"), "new\n")


class FullStateDisk(ReviewCase):
    def on_small_disk(self, script):
        """Runs a script for which `interpose` has 4 MiB of state, which `fill` uses up."""
        if self.native("unshare", "-Urm", "true", status=None).returncode != 0:
            self.skipTest("cannot make a mount namespace")
        start = """mount -t tmpfs -o size=4M none "$XDG_STATE_HOME"
                   interpose() { "$0" "$@"; }
                   fill() { ! cat /dev/zero >> "$XDG_STATE_HOME/filler" 2> /dev/null; }
                   free() { stat -f -c %a "$XDG_STATE_HOME"; }\n"""
        return self.native("unshare", "-Urm", "sh", "-ec", start + script, *self.command()).stdout

    def test_apply_and_discard_by_path_work_and_make_room(self):
        for name in ("edited", "gone", "back"):
            self.write(name, "old\n")
        free = self.on_small_disk("""
            interpose run -- sh -c 'echo new > edited; rm gone back; mkdir many; cd many; touch $(seq 500)
                head -c 1000000 /dev/zero | tee ../junk > ../big'
            fill; interpose discard back
            fill; interpose discard junk; free
            fill; interpose apply; free
            interpose diff""")
        self.assertEqual([int(blocks) > 200 for blocks in free.split()], [True, True])
        found = contents(self.workspace)
        self.assertEqual((len(found), found["edited"], found["back"]), (503, "new\n", "old\n"))

    def test_a_rename_on_a_full_workspace(self):
        self.on_small_disk("""
            mount -t tmpfs -o size=1M none "$PWD"; cd "$PWD"
            head -c 600000 /dev/zero > notes
            interpose run -- sh -c 'mv notes moved; echo more >> moved; echo 1 > small'
            interpose apply && exit 1
            test "$(ls -A | xargs)" = "notes small" """)

    def test_a_disk_that_the_sandbox_filled(self):
        self.on_small_disk("""
            interpose run -- sh -c 'echo 1 > work; cat /dev/zero > junk' && exit 1
            interpose discard junk
            interpose run -- sh -c 'echo 2 >> work'
            interpose apply""")
        self.assertEqual(contents(self.workspace), {"work": "1\n2\n"})


class FullStateDiskAsOrdinaryUser(FullStateDisk):
    ordinary_user = True


class KilledRunWithRm(ReviewCase):
    def test_any_next_command_removes_what_it_left(self):
        for command in (["list"], ["diff"], ["apply"], ["discard"], ["run", "--", "true"]):
            process = self.start_shell("echo 1 > left; echo ready; cat", flags=["--rm"])
            self.interpose(*command)
            self.assertTrue(list(self.state.rglob("left")))
            process.send_signal(signal.SIGKILL)
            process.communicate(timeout=TIMEOUT)
            self.interpose(*command)
            self.assertEqual(list(self.state.rglob("left")), [], command)


@across_file_systems
class Attributes(ReviewCase):
    def attributes(self, name):
        path = self.workspace / name
        return {key: os.getxattr(path, key) for key in os.listxattr(path)}

    def test_extended_attributes_and_acls_stay(self):
        for name in ("edited", "saved", "merged", "renamed", "folder/file"):
            self.write(name, LINES)
        for name in ("edited", "saved", "merged", "renamed", "folder/file", "folder"):
            os.setxattr(self.workspace / name, "user.note", b"kept")
            if name != "folder":
                os.setxattr(self.workspace / name, "system.posix_acl_access", ACL)
        wanted = self.attributes("edited")
        self.change("echo new > edited; sed -i 1d saved merged; mv renamed moved; mv folder other")
        self.write("merged", LINES + "host\n")
        self.apply()
        for name in ("edited", "saved", "merged", "moved", "other/file"):
            self.assertEqual(self.attributes(name), wanted, name)
        self.assertEqual(self.attributes("other"), {"user.note": b"kept"})

    def test_a_new_file_gets_its_directorys_default_acl(self):
        os.setxattr(self.write("shared/old").parent, "system.posix_acl_default", ACL)
        self.change("echo 1 | tee shared/new shared/old")
        self.apply()
        self.assertEqual((list(self.attributes("shared/new")), self.attributes("shared/old")),
                         (["system.posix_acl_access"], {}))


class ToolsTrees(ReviewCase):
    def test_a_virtual_environment_goes_in_and_works(self):
        self.change("python3 -m venv --without-pip .venv; /usr/bin/python3 -m venv --without-pip env")
        self.apply()
        for name in (".venv", "env"):
            self.assertEqual(self.native(f"{name}/bin/python", "-c", "import sys; print(sys.prefix)").stdout,
                             f"{self.workspace / name}\n")

    def test_one_held_link_keeps_the_whole_tree_out(self):
        self.change("""
            /usr/bin/python3 -m venv --without-pip env; ln -s /etc/passwd env/lib/x
            mkdir -p node_modules/a node_modules/.bin; touch node_modules/a/1 other
            ln -s /bin/sh node_modules/.bin/tsc""")
        self.assertIn("together with env/lib/x", self.apply(status=1))
        self.assertEqual(sorted(tree(self.workspace)), ["other"])
        self.interpose("discard", "env/lib/x")
        self.apply("--allow-risky", "node_modules")
        self.assertTrue(self.exists("env/bin/python") and self.exists("node_modules/a/1"))

    def test_only_a_link_to_the_named_python_passes(self):
        self.write(self.home / "python", "secret\n")
        for home, target in (("/usr/bin", "/usr/bin/sh"), ("/etc", "/usr/bin/python3"),
                             (self.home, self.home / "python")):
            self.change(f"mkdir -p .venv/bin; echo 'home = {home}' > .venv/pyvenv.cfg; "
                        f"ln -sfn {target} .venv/bin/python")
            self.assertEqual(self.statuses()[".venv/bin/python"], "held")


class MovedWorkspace(ReviewCase):
    def test_its_overlays_follow_a_rename_with_their_masks(self):
        self.write("file", LINES)
        self.change("sed -i 1d file; echo 1 > .env; echo home > ~/note")
        self.change("echo 1 > other", flags=["--name", "other"])
        self.workspace = self.workspace.rename(self.root / "moved")
        self.write(".env", "secret\n")
        result = self.interpose("diff")
        self.assertIn("have followed it", result.stderr)
        self.assertNotIn("secret", result.stdout)
        self.assertEqual(self.statuses(), {"file": "ready", ".env": "masked"})
        self.assertEqual(self.shell("cat ~/note"), "home\n")
        self.assertEqual([(found["workspace"], found["state"])
                          for found in json.loads(self.interpose("list", "--json").stdout)],
                         [(str(self.workspace), "changed")] * 2)

    def test_after_a_copy_the_message_says_how(self):
        self.write("file", LINES)
        self.change("sed -i 1d file")
        old, self.workspace = self.workspace, self.root / "copied"
        self.native("cp", "-a", old, self.workspace, cwd=self.root)
        self.assertIn("still there", self.refused("diff", "--moved-from", old))
        remove_tree(old)
        for command in ("diff", "apply", "list"):
            self.assertIn(f"--moved-from {old}", self.interpose(command).stderr)
        self.apply("--moved-from", old)
        self.assertEqual(self.read("file"), LINES.partition("\n")[2])


class EarlierRelease(ReviewCase):
    """Overlays had no bases and no rename records, and the intent log was of version 1."""

    def test_an_edit_on_both_sides_with_no_base_is_a_conflict(self):
        self.write("file", LINES)
        self.change("sed -i 1d file")
        remove_tree(self.overlay() / "layers/workspace/base")
        self.write("file", LINES + "host\n")
        self.assertEqual(self.statuses(), {"file": "conflict"})

    def test_a_rename_with_no_record_is_found_by_its_number(self):
        self.write("notes")
        self.write("folder/a")
        self.change("mv notes moved; echo more >> moved; mv folder other")
        journal = self.overlay() / "layers/workspace/journal"
        kept, rest = journal.read_bytes().split(b"\n", 1)
        kept += b"\n"
        while rest:
            tail, kind = struct.unpack_from("<IH", rest, 8)
            kept, rest = kept + rest[:104 + tail] * (kind != RENAME), rest[104 + tail:]
        self.assertLess(len(kept), journal.stat().st_size)
        journal.write_bytes(kept)
        self.assertEqual([self.changes()[path]["renamed_from"] for path in ("moved", "other/a")],
                         ["notes", "folder/a"])

    def test_an_interrupted_apply_is_finished(self):
        self.write("gone", "old\n")
        layer = self.layer()
        layer.record_lower("gone", HIDDEN)
        for name in (".envrc", "placed", "unselected"):
            self.write(layer.upper / name, "new\n")
        os.link(layer.upper / "placed", self.workspace / "placed")
        temporary = self.write(".interpose-0123456789abcdef").name
        gone = (self.workspace / "gone").stat()
        log = b"interpose apply 1\n" + temporary.encode().ljust(32, b"\0")
        for name in (".envrc", "gone", "placed"):
            host = bytes(104) if name != "gone" else struct.pack(
                "<16xQ16xI20xqqqqq", gone.st_ino, stat.S_IFREG | 0o644, gone.st_size,
                *divmod(gone.st_mtime_ns, 10**9), *divmod(gone.st_ctime_ns, 10**9))
            log += struct.pack("<II", 1, 0) + host + name.encode() + b"\0"
        self.write(self.overlay() / "apply-workspace", log)
        self.assertIn("interpose apply to finish", self.refused("run", "--", "true"))
        self.apply("placed")
        self.assertEqual(contents(self.workspace), {".envrc": "new\n", "placed": "new\n"})
        self.assertEqual((self.workspace / "placed").stat().st_nlink, 1)
        self.assertEqual(self.statuses(), {"unselected": "ready"})
