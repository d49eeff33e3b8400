"""Work that a later command, or a wide flag, must not put out of reach."""

import fcntl

from review.review_support import ReviewCase


class Undo(ReviewCase):
    def test_a_refused_record_does_not_hide_an_older_one(self):
        self.write("a", "a\n")
        self.write("b", "b\n")
        self.change("echo precious >> a; echo 1 >> b")
        self.interpose("discard", "a")
        self.apply()
        self.write("b", "host\n")
        self.assertIn("takes back the discard", self.undo(status=1))
        self.assertIn("undid the discard", self.undo())
        self.apply()
        self.assertEqual((self.read("a"), self.read("b")), ("a\nprecious\n", "host\n"))


class Apply(ReviewCase):
    def test_a_move_by_copy_goes_in_whole(self):
        self.write("ci.yml", "steps\n")
        self.write("other", "other\n")
        self.change("mkdir -p .github/workflows; cp ci.yml .github/workflows; rm ci.yml other")
        self.apply(status=1)
        self.assertTrue(self.exists("ci.yml"))
        self.assertFalse(self.exists("other"))
        self.apply("--allow-risky", ".github")
        self.assertFalse(self.exists("ci.yml"))

    def test_allowing_a_renamed_directory_allows_its_old_name(self):
        self.write("app/.vscode/tasks.json", "{}\n")
        self.change("mv app service")
        self.apply("--allow-risky", "service")
        self.assertFalse(self.exists("app"))

    def test_a_locked_file_is_overwritten_only_by_name(self):
        path = self.write("data", "host\n")
        self.change("echo guest > data")
        with open(path) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self.apply("--overwrite", ".", status=1)
            self.assertEqual(self.read("data"), "host\n")
            self.apply("--overwrite", "data")
        self.assertEqual(self.read("data"), "guest\n")


class Moved(ReviewCase):
    def test_the_overlay_follows_though_the_old_name_is_in_use_again(self):
        self.change("echo guest > made")
        moved = self.workspace.rename(self.root / "old")
        self.workspace.mkdir()
        self.interpose("apply", cwd=moved)
        self.assertEqual(self.read(moved / "made"), "guest\n")
        self.assertEqual(self.changes(), {})


class Diff(ReviewCase):
    def test_an_ignored_file_is_printed_when_it_is_named(self):
        self.write(".gitignore", "build\n")
        self.commit_all()
        self.change("mkdir build; echo made > build/out")
        self.assertNotIn("+made", self.diff("build"))
        self.assertIn("+made", self.diff("build/out"))

    def test_an_edit_to_settings_with_a_secret_says_why_it_stays(self):
        self.write("app.yml", "password: hunter2Xk9q8w7e\n")
        self.change("echo 'guest: 1' >> app.yml")
        self.write("app.yml", "host: 1\npassword: hunter2Xk9q8w7e\n")
        self.assertIn("the host has changed it too", self.diff("--stat"))
        self.assertIn("guest: 1", self.shell("cat app.yml"))
