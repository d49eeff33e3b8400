"""Every form that a repository takes: backends, hashes, indexes, clones, worktrees and submodules."""

from review.git_case import IDENTITY, GitCase

INSIDE = "echo inside >> a; git commit -qam Inside"


class Layout(GitCase):
    def assert_commits_come_back(self):
        self.change(INSIDE)
        self.git("status")
        self.assertRegex(self.diff("--stat"), r"1 commit\n +\w+ Inside")
        self.apply()
        self.assert_sound("Inside")
        self.assert_nothing_left()

    def clone(self, *options):
        origin, self.workspace = self.workspace, self.root / "clone"
        self.git("clone", "-q", *options, f"file://{origin}" if "--shared" not in options else origin,
                 self.workspace, cwd=origin)

    def add_submodule(self):
        self.git("clone", "-q", self.workspace, self.root / "library")
        self.git("submodule", "add", "-q", self.root / "library", "sub")
        self.commit_all()


class Formats(Layout):
    def test_a_split_index_with_an_example_file(self):
        self.write(".env.example", "KEY=\n")
        self.host("git config core.splitIndex true; git add -A; git commit -qm Example")
        self.assertEqual(self.shell("cat .env.example"), "KEY=\n")
        self.assert_commits_come_back()
        self.assertEqual(self.git("show", "HEAD:.env.example"), "KEY=\n")

    def test_a_sparse_index(self):
        self.write("in/file", "1\n")
        self.write("out/file", "1\n")
        self.commit_all()
        self.git("sparse-checkout", "set", "--sparse-index", "in")
        self.assert_commits_come_back()
        self.assertEqual(self.git("ls-files", "-t", "out"), "S out/file\n")

    def test_a_shallow_clone(self):
        self.host("git commit -q --allow-empty -m Second")
        self.clone("--depth=1")
        self.assert_commits_come_back()

    def test_a_partial_clone(self):
        self.host("echo 2 >> b; git commit -qam Second; git config uploadpack.allowFilter true")
        self.clone("--filter=blob:none")
        self.assert_commits_come_back()

    def test_a_shared_clone(self):
        self.clone("--shared")
        self.assert_commits_come_back()

    def test_a_separate_git_directory(self):
        self.git("init", "-q", "--separate-git-dir", self.root / "separate")
        self.assert_commits_come_back()
        pointer = self.write(self.root / "hostile/.git", f"gitdir: {self.root}/separate\n")
        self.write(self.root / "hostile/a", self.read("a"))
        self.sandbox("git", "log", cwd=pointer.parent, status=128)

    def test_a_git_directory_of_another_name_in_the_workspace(self):
        self.host("git init -q --separate-git-dir .store; echo .store >> .store/info/exclude")
        self.assert_commits_come_back()

    def test_a_path_with_odd_characters(self):
        self.workspace = self.workspace.rename(self.root / 'o:d"d \\*[ é')
        self.environment["XDG_STATE_HOME"] = str(self.root / 'st:a"te')
        self.write(".env", "1")
        self.assertEqual(self.shell("git status --short"), "")
        self.native("rm", ".env")
        self.assert_commits_come_back()

    def test_a_repository_with_no_commit_yet(self):
        self.host("rm -rf .git; git init -q")
        self.change("git add .; git commit -qm First")
        self.apply()
        self.assert_sound("First")


class Sha256(Layout):
    init_options = ("--object-format=sha256",)

    def test_commits(self):
        self.assert_commits_come_back()

    def test_a_new_repository(self):
        self.native("rm", "-rf", ".git")
        self.change("git init -q --object-format=sha256; git add .; git commit -qm First")
        self.apply()
        self.assert_sound("First")


class Reftable(Layout):
    init_options = ("--ref-format=reftable",)
    choose_git = GitCase.use_new_git

    def test_commits_and_settings(self):
        self.change("git config pull.rebase true")
        self.assert_commits_come_back()
        self.assertEqual((self.setting("pull.rebase"), self.setting("extensions.refstorage")),
                         ("true", "reftable"))

    def test_overwriting_keeps_the_other_refs(self):
        self.change(f"git switch -qc gone; git commit -q --allow-empty -m Gone; git switch -q main;"
                    f"git branch -qD gone; {INSIDE}")
        self.host("git commit -q --allow-empty -m Outside; git tag mine; echo 1 >> b; git stash -qm Mine")
        self.apply(status=1)
        self.apply("--overwrite", ".git")
        self.assert_sound("Inside")
        self.assertLessEqual({"Gone", "Outside", "On main: Mine"}, set(self.subjects("--all", "--reflog")))
        self.assertEqual(self.git("tag"), "mine\n")

    def test_a_new_worktree(self):
        self.change(f"git worktree add -q .claude/worktrees/x; cd .claude/worktrees/x; {INSIDE}")
        self.apply()
        self.workspace /= ".claude/worktrees/x"
        self.assert_sound("Inside")


class Worktrees(Layout):
    def commit_and_plant(self, common):
        self.change(f"""{INSIDE}; git config core.fsmonitor planted
            echo planted > "$(git rev-parse --git-common-dir)/hooks/pre-push" """)
        self.assertRegex(self.diff("--stat"), r"1 commit\n +\w+ Inside")
        self.apply(status=1)
        self.assert_sound("Inside")
        self.assertEqual(self.statuses(),
                         {f"{common}/config": "held", f"{common}/hooks/pre-push": "held"})
        self.apply("--allow-risky", common / "hooks/pre-push", status=1)
        self.assertTrue(self.exists(common / "hooks/pre-push"))
        self.assertEqual(self.setting("core.fsmonitor"), "")

    def test_a_linked_worktree_as_the_workspace(self):
        common = self.workspace / ".git"
        self.git("worktree", "add", "-q", self.root / "linked")
        self.workspace = self.root / "linked"
        self.commit_and_plant(common)

    def test_a_branch_that_is_checked_out_elsewhere_does_not_move(self):
        self.git("worktree", "add", "-q", self.root / "linked")
        self.change("git update-ref refs/heads/linked $(git commit-tree -p HEAD -m Inside HEAD^{tree})")
        self.assertIn("interpose/default/linked", self.apply())
        self.assertEqual(self.subjects("-1", "linked"), ["Test"])

    def test_a_submodule_as_the_workspace(self):
        self.add_submodule()
        common = self.workspace / ".git/modules/sub"
        self.workspace /= "sub"
        self.commit_and_plant(common)

    def test_a_sparse_submodule(self):
        self.add_submodule()
        self.workspace /= "sub"
        self.git("sparse-checkout", "set", "--cone", "none")
        self.assert_commits_come_back()

    def test_a_submodule_within_the_workspace(self):
        self.add_submodule()
        self.change(f"""cd sub; {INSIDE}; cd ..; git commit -qam Outer
            echo planted > .git/modules/sub/hooks/pre-push; echo 'gitdir: ../x' > sub/.git""")
        self.apply(status=1)
        self.assert_sound("Outer")
        self.assertEqual(self.statuses(), {".git/modules/sub/hooks/pre-push": "held", "sub/.git": "held"})
        self.workspace /= "sub"
        self.assert_sound("Inside")

    def test_one_that_an_agent_adds_in_the_workspace(self):
        self.write(".github/workflows/ci.yml", "1\n")
        self.write(".gitignore", ".claude\n")
        self.commit_all()
        said = self.change(f"""git worktree add -q .claude/worktrees/x; cd .claude/worktrees/x
                               {INSIDE}; echo 1 >> b""")
        self.assertNotIn("will hold", said)
        self.apply()
        self.assertEqual(self.subjects("-1", "x"), ["Inside"])
        self.assert_nothing_left()
        self.change("cd .claude/worktrees/x; git commit -qam Second; echo planted > .envrc")
        self.apply(status=1)
        self.assertEqual(self.statuses(), {".claude/worktrees/x/.envrc": "held"})
        self.workspace /= ".claude/worktrees/x"
        self.assert_sound("Second")

    def test_one_in_a_held_place_is_held(self):
        self.write("tasks.json", "{}")
        self.commit_all()
        self.change("git worktree add -q .vscode -b x")
        self.apply(status=1)
        self.assertFalse(self.exists(".vscode"))
        self.assertEqual(len(self.git("worktree", "list").splitlines()), 1)

    def test_one_beside_the_workspace_is_reported_and_lasts(self):
        said = self.change(f"git worktree add -q ../sibling; cd ../sibling; {INSIDE}; echo more >> b")
        self.assertRegex(said, "sibling is outside the workspace.*stays in the sandbox")
        self.assertIn("sibling", self.apply(status=1))
        self.assertEqual(self.subjects("-1", "sibling"), ["Inside"])
        self.assertFalse(self.exists(self.root / "sibling"))
        self.change("git -C ../sibling commit -qam Second; git worktree remove ../sibling")
        self.apply()
        self.assertEqual(self.git("show", "sibling:b"), "b\nmore\n")
        self.assert_nothing_left()


class LargeFiles(GitCase):
    def setUp(self):
        super().setUp()
        self.use("git-lfs")
        self.write("big.bin", "first\n")
        self.host("""git lfs install > /dev/null; git lfs track '*.bin' > /dev/null
                     git add -A; git commit -qm One
                     echo second > big.bin; git commit -qam Two""")

    def test_the_filter_works_inside(self):
        self.assertEqual(self.shell("""touch big.bin; git status --short
                                       git restore -s HEAD~ big.bin; cat big.bin
                                       echo third > big.bin; git commit -qam Three"""), "first\n")
        self.apply()
        self.assertIn("oid sha256:", self.git("show", "HEAD:big.bin"))
        self.assertEqual(self.host("rm big.bin; git restore big.bin; cat big.bin"), "third\n")
        self.assert_sound("Three")

    def test_a_pointer_does_not_replace_its_file(self):
        self.change("git show HEAD:big.bin > big.bin")
        self.assertIn("LFS pointer", self.apply(status=1))
        self.assertEqual(self.read("big.bin"), "second\n")


class Identity(GitCase):
    def author(self):
        return self.shell("git commit -q --allow-empty -m Inside; git log -1 --format=%ae", flags=["--rm"])

    def test_one_that_depends_on_the_remote(self):
        self.write(self.home / ".gitconfig",
                   IDENTITY + '[includeIf "hasconfig:remote.*.url:https://work.test/**"]\npath = work\n')
        self.write(self.home / "work", "[user]\nemail = first@work.test\n")
        self.assertEqual(self.author(), "test@example.com\n")
        self.git("remote", "add", "origin", "https://work.test/app.git")
        self.assertEqual(self.author(), "first@work.test\n")
        self.write(self.home / "work", "[user]\nemail = second@work.test\n")
        self.assertEqual(self.author(), "second@work.test\n")

    def test_one_that_only_the_systems_file_gives(self):
        (self.home / ".gitconfig").rename(self.root / "system")
        self.environment["GIT_CONFIG_SYSTEM"] = str(self.root / "system")
        self.assertEqual(self.author(), "test@example.com\n")

    def test_a_git_under_another_prefix_finds_it(self):
        self.use_new_git()
        self.assertEqual(self.author(), "test@example.com\n")
