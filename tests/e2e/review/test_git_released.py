"""Overlays in which the released build left commits, as changes to the files of .git."""

import released
from review.git_case import GitCase

INSIDE = "echo inside >> a; git commit -qam Inside"


class Released(GitCase):
    def change_as_released(self, script):
        self.native(released.program(), "run", "--", "sh", "-ec", script)

    def test_commits_are_shown_and_applied(self):
        self.host("git branch old; git pack-refs --all; git commit -q --allow-empty -m Loose")
        self.change_as_released(f"""git commit -q --amend --allow-empty -m Amended
                                    {INSIDE}; git branch -qD old
                                    echo 1 >> b; git stash -qm Stashed; echo 2 >> b; git add b""")
        self.assertRegex(self.diff("--stat"),
                         r"2 commits, dropping earlier ones\n +\w+ Inside\n +\w+ Amended")
        self.apply()
        self.assert_sound("Inside", "M  b\n")
        self.assertEqual(self.host("git branch; git stash list --format=%gs"), "* main\nOn main: Stashed\n")
        self.assert_nothing_left()

    def test_the_sandbox_goes_on_from_them(self):
        self.change_as_released(f"{INSIDE}; git gc -q --prune=now")
        self.change("git fsck; git commit -q --allow-empty -m Second")
        self.apply()
        self.assertEqual(self.subjects(), ["Second", "Inside", "Test"])
        self.assert_sound("Second")

    def test_a_host_that_has_moved_since_loses_nothing(self):
        self.change_as_released(INSIDE)
        self.host("echo outside >> b; git commit -qam Outside")
        self.merge_as_told(self.apply(status=1))
        self.assertEqual((self.read("a"), self.read("b")), ("a\ninside\n", "b\noutside\n"))
        self.assert_nothing_left()

    def test_an_index_that_was_only_refreshed_undoes_nothing(self):
        self.change_as_released("touch a; git status")
        self.host("echo outside >> b; git commit -qam Outside")
        self.apply()
        self.assert_sound("Outside")
        self.assert_nothing_left()

    def test_a_linked_worktree_and_a_new_repository(self):
        self.git("worktree", "add", "-q", self.root / "linked")
        self.write(self.root / "plain/a", "a\n")
        for name, script in (("linked", INSIDE), ("plain", f"git init -q; git add a; {INSIDE}")):
            self.workspace = self.root / name
            self.change_as_released(script)
            self.apply()
            self.assert_sound("Inside")
