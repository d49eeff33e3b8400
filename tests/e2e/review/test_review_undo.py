"""undo, and the space that is kept for it."""

import json
import os
import time

from harness import snapshot
from review.review_support import LINES, ReviewCase, across_file_systems, contents, tree

SCRIPT = """
    echo new > edit; echo new > added; ln added twin; rm gone; chmod 700 kept; ln -sf gone link
    rm -r to-file to-folder; echo new > to-file; mkdir to-folder; echo new > to-folder/a; chmod 555 to-folder
    mv old renamed; chmod u+w shut; rm -rf shut; rm -r opaque; mkdir opaque empty; echo new > opaque/a"""


@across_file_systems
class Undo(ReviewCase):
    def setUp(self):
        super().setUp()
        for name in ("edit", "gone", "kept/a", "to-file/a", "to-folder", "old/a", "shut/a", "opaque/a",
                     "opaque/b"):
            self.write(name, "old\n")
        (self.workspace / "shut").chmod(0o555)
        (self.workspace / "link").symlink_to("edit")
        self.before = tree(self.workspace)

    def test_an_apply_goes_back_into_the_overlay(self):
        self.change(SCRIPT)
        view, patch = self.view(), self.diff()
        times = {name: (self.workspace / name).stat().st_mtime_ns for name in ("edit", "gone")}
        for _ in range(2):
            self.apply()
            self.assertEqual(self.listing(self.workspace), view)
            self.assertIn("undid the apply", self.undo())
            self.assertEqual(tree(self.workspace), self.before)
            self.assertEqual((self.view(), self.diff()), (view, patch))
        self.assertEqual({name: (self.workspace / name).stat().st_mtime_ns for name in times}, times)
        self.assertIn("nothing to undo", self.undo(status=1))
        untouched = snapshot(self.workspace)
        self.change("echo more | tee -a edit added to-file renamed/a")
        self.assertEqual(snapshot(self.workspace), untouched)

    def test_a_discard_by_path(self):
        self.change(SCRIPT)
        view, patch = self.view(), self.diff()
        for paths in (["."], ["edit", "shut/a", "opaque/b", "renamed", "to-folder", "twin"]):
            self.assertRegex(self.interpose("discard", *paths).stderr, r"dropped \d+ files added.*undo")
            self.assertNotEqual(self.view(), view)
            self.undo()
            self.assertEqual((self.view(), self.diff()), (view, patch))
        self.assertEqual(tree(self.workspace), self.before)

    def test_a_deletion_that_only_its_directory_recorded(self):
        self.change("mv opaque away; mkdir opaque")
        self.interpose("discard", "opaque/a")
        self.undo()
        self.assertEqual(self.shell("ls opaque"), "")

    def test_a_whole_discard_with_the_private_home(self):
        self.change(SCRIPT + "; echo note > ~/note", flags=["--name", "try"])
        patch = self.diff("--name", "try")
        self.assertRegex(self.interpose("discard", "--name", "try").stderr, r"dropped .*added, .*edit")
        self.undo("--name", "try")
        self.assertEqual(self.diff("--name", "try"), patch)
        self.assertEqual(self.shell("cat ~/note", flags=["--name", "try"]), "note\n")

    def test_a_whole_discard_after_another_run(self):
        self.change("echo 1 > first")
        self.interpose("discard")
        self.change("true")
        self.undo()
        self.assertEqual(list(self.changes()), ["first"])
        self.interpose("discard")
        self.change("echo 2 > second")
        self.assertIn("--name default-restored", self.undo())
        self.assertEqual((list(self.changes()), list(self.changes("--name", "default-restored"))),
                         (["second"], ["first"]))

    def test_several_in_a_row(self):
        for text in "123":
            self.change(f"echo {text} > edit")
            self.apply()
        self.change("echo 4 > other")
        self.interpose("discard")
        self.undo()
        for text in ("2", "1", "old"):
            self.undo()
            self.assertEqual(self.read("edit"), f"{text}\n")
        self.assertEqual(self.shell("cat edit other"), "3\n4\n")
        self.assertEqual(self.statuses(), {"edit": "ready", "other": "ready"})

    def test_a_file_that_the_host_has_edited_is_refused(self):
        self.change("echo new | tee edit kept/a added; rm gone; mv old renamed; mkdir made; : > made/a")
        self.apply()
        status = (self.workspace / "edit").stat()
        time.sleep(0.02)  # ctime moves in ticks
        os.utime(self.write("edit", "wen\n"), ns=(status.st_atime_ns, status.st_mtime_ns))
        for name in ("gone", "renamed/a", "made/own"):
            self.write(name, "host\n")
        report = json.loads(self.interpose("undo", "--json", status=1).stdout)
        refused = {entry["path"]: entry for entry in report["refused"]}
        self.assertEqual((sorted(refused), report["undone"]),
                         (["edit", "gone", "old/a", "renamed/a"], ["added", "kept/a", "made/a"]))
        self.assertEqual(self.read(refused["edit"]["kept"]), "old\n")
        found = contents(self.workspace)
        self.assertEqual(list(map(found.get, ("edit", "gone", "renamed/a", "old/a", "made/own", "kept/a"))),
                         ["wen\n", "host\n", "host\n", None, "host\n", "old\n"])
        (self.workspace / "gone").unlink()
        self.undo(status=1)
        self.assertEqual((self.read("gone"), self.read("edit")), ("old\n", "wen\n"))

    def test_what_the_sandbox_did_since_stays(self):
        self.change("echo new | tee edit added kept/a; rm gone")
        self.apply()
        self.change("echo more >> edit; rm -r added kept; echo again > gone")
        view = self.view()
        self.undo()
        self.assertEqual((tree(self.workspace), self.view()), (self.before, view))
        self.apply()
        self.assertEqual(self.listing(self.workspace), view)

    def test_a_discarded_file_does_not_replace_a_newer_one(self):
        self.change("echo first > edit")
        self.interpose("discard", "edit")
        self.change("echo second > edit")
        self.assertIn("the sandbox has changed it since", self.undo(status=1))
        self.assertEqual(self.shell("cat edit"), "second\n")

    def test_a_merge_and_an_overwrite(self):
        self.write("merged", LINES)
        self.write("later", LINES)
        self.change("sed -i 1d merged later; echo guest > edit")
        self.write("merged", LINES + "host\n")
        self.write("edit", "host\n")
        before, patch = tree(self.workspace), self.diff()
        self.apply("--overwrite", "edit")
        self.undo()
        self.assertEqual((tree(self.workspace), self.diff()), (before, patch))
        self.write("later", LINES + "host\n")
        self.assertEqual(self.statuses(), {"merged": "ready", "later": "ready", "edit": "conflict"})

    def test_extended_attributes_come_back(self):
        for name in ("gone", "old"):
            os.setxattr(self.workspace / name, "user.note", b"kept")
        self.change("rm -r gone old")
        self.apply()
        self.undo()
        self.assertEqual([os.getxattr(self.workspace / name, "user.note") for name in ("gone", "old")],
                         [b"kept"] * 2)


class Space(ReviewCase):
    def setUp(self):
        super().setUp()
        self.write("big", os.urandom(3_000_000))
        self.change("rm big")
        self.apply()

    def kept(self):
        return json.loads(self.interpose("list", "--json").stdout)[0]["undo_size"]

    def test_list_shows_it_and_forget_frees_it(self):
        self.assertRegex(self.interpose("list").stdout, r"Kept for undo.*--forget.*\n  default +2\.9 MiB")
        self.assertGreater(self.kept(), 3_000_000)
        self.assertIn("freed 2.9 MiB", self.undo("--forget"))
        self.assertEqual(self.kept(), 0)
        self.undo(status=1)

    def test_it_lasts_seven_days(self):
        (record,) = self.state.glob("interpose/overlays/*/.undo-default/*")
        for days, is_kept in ((6.9, True), (7.1, False)):
            os.utime(record, (0, time.time() - days * 86400))
            self.assertEqual((self.kept() > 0, record.exists()), (is_kept, is_kept))

    def test_the_oldest_go_when_it_is_over_the_limit(self):
        self.change("fallocate -l 2100M huge")
        self.interpose("discard", "huge")
        self.undo()
        self.assertEqual(list(self.changes()), ["huge"])
        self.assertIn("nothing to undo", self.undo(status=1))

    def test_an_apply_of_nothing_is_not_the_last_one(self):
        self.apply()
        self.undo()
        self.assertTrue(self.exists("big"))
