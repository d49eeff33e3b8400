"""undo takes refs, HEAD, stashes and the index back with the files."""

from review.git_case import GitCase

STATE = """git symbolic-ref -q HEAD || true; git for-each-ref; git status --porcelain; git ls-files -s -v
           git stash list --format='%H %gs'; git worktree list; cat a b"""
INSIDE = "echo inside >> a; git commit -qam Inside"


class Undo(GitCase):
    def assert_undone(self, *command, status=0):
        host, guest = self.host(STATE), self.shell(STATE)
        self.interpose(*command, status=status)
        self.interpose("undo")
        self.assertEqual((self.host(STATE), self.shell(STATE)), (host, guest))
        self.git("fsck", "--strict")

    def test_an_apply_of_everything_that_git_has(self):
        self.host("git branch old; echo mine >> b; git stash -qm Mine")
        self.change(f"""git branch -qD old; {INSIDE}; git tag v1; git switch -qc topic; echo 1 >> b
            git stash -qm Theirs; echo staged >> b; git add b; git worktree add -q .claude/worktrees/x""")
        self.assert_undone("apply")
        guest = self.shell(STATE)
        self.apply()
        self.assertEqual(self.host(STATE), guest)

    def test_an_apply_that_set_a_branch_aside(self):
        self.change(INSIDE)
        self.host("git commit -q --allow-empty -m Outside")
        self.assert_undone("apply", status=1)

    def test_an_apply_to_a_branch_that_is_not_checked_out(self):
        self.change(INSIDE)
        self.host("git switch -qc other")
        self.assert_undone("apply")

    def test_a_discard(self):
        self.change(f"{INSIDE}; git stash -q; git gc -q")
        for paths in ((), (".git",), (".",)):
            with self.subTest(paths):
                self.assert_undone("discard", *paths)

    def test_two_applies_in_a_row(self):
        for name in "ab":
            self.change(f"echo 1 >> {name}; git commit -qam {name}")
            self.apply()
        self.undo()
        self.undo()
        self.assert_sound("Test")
        (self.workspace / "below").mkdir()
        self.interpose("apply", ".git", "../a", "../b", cwd=self.workspace / "below")
        self.assertEqual(self.subjects(), ["b", "a", "Test"])
        self.assert_sound("b")

    def test_it_refuses_once_the_host_has_committed_on_top(self):
        self.change(INSIDE)
        self.apply()
        self.host("git commit -q --allow-empty -m Later")
        self.assertIn("refs/heads/main", self.interpose("undo", status=1).stderr)
        self.assert_sound("Later")

    def test_the_sandboxs_newer_commits_stay(self):
        self.change(INSIDE)
        self.apply()
        self.change("git commit -q --allow-empty -m Newer")
        self.undo()
        self.assert_sound("Test")
        self.apply()
        self.assert_sound("Newer")

    def test_a_discard_does_not_replace_newer_commits(self):
        self.change(INSIDE)
        self.interpose("discard", ".git")
        self.change("git commit -q --allow-empty -m Newer")
        self.assertIn("git changes since", self.interpose("undo", status=1).stderr)
        self.apply()
        self.assertEqual(self.subjects(), ["Newer", "Test"])
