"""What arrives in git is reviewed as files are, and no secret goes the other way."""

from harness import snapshot
from review.git_case import GitCase

ENVRC = "echo planted > .envrc; git add .envrc"
SECRET = "hunter2"
EVERYTHING = "git cat-file --batch-all-objects --batch; git reflog --all; grep -ra . .git; git fsck"


class Held(GitCase):
    def assert_held(self, script, name, why, **options):
        self.change(script, **options)
        before = self.host("git for-each-ref; git ls-files -s -v")
        self.assertEqual(self.refs()[name]["status"], "held")
        self.assertIn(why, self.diff("--stat"))
        self.assertIn(why, self.apply(status=1))
        self.assertEqual(self.host("git for-each-ref; git ls-files -s -v"), before)
        self.git("fsck", "--strict")

    def test_a_side_branch(self):
        self.assert_held(f"git switch -qc side; {ENVRC}; git commit -qm Side; git switch -q main",
                         "refs/heads/side", ".envrc")
        self.assertIn("# +planted", self.diff())
        self.apply("--allow-risky", ".envrc")
        self.assertEqual(self.git("show", "side:.envrc"), "planted\n")

    def test_a_file_that_is_only_staged(self):
        self.assert_held(f"{ENVRC}; rm .envrc", "index", ".envrc")
        self.assertIn("# +planted", self.diff())

    def test_a_file_that_a_later_commit_removes(self):
        self.assert_held(f"{ENVRC}; git commit -qm One; git rm -q .envrc; git commit -qm Two",
                         "refs/heads/main", ".envrc")

    def test_a_file_that_only_a_merge_has(self):
        self.assert_held(f"""one=$(git commit-tree -p HEAD -m One HEAD^{{tree}}); {ENVRC}
            git branch side $(git commit-tree -p HEAD -p $one -m Merge $(git write-tree))
            git rm -qf .envrc""", "refs/heads/side", ".envrc")

    def test_a_stash(self):
        self.assert_held("echo planted > .envrc; git stash -qu", "refs/stash", ".envrc")

    def test_a_symlink_that_leaves_the_workspace(self):
        self.assert_held("git switch -qc side; ln -s /etc l; git add l; git commit -qm L; git switch -q main",
                         "refs/heads/side", "leaves the workspace")

    def test_a_hook_that_the_hosts_settings_name(self):
        self.git("config", "core.hooksPath", "tools")
        self.assert_held("mkdir tools; echo 1 > tools/pre-push; git add tools; rm -r tools",
                         "index", "tools/pre-push")

    def test_moving_a_branch_to_a_commit_that_the_host_has(self):
        self.host(f"git branch side; git switch -qc other; {ENVRC}; git commit -qm Other; git switch -q main")
        self.assert_held("git branch -f side other", "refs/heads/side", ".envrc")

    def test_a_replacement(self):
        self.assert_held("git replace HEAD $(git commit-tree -m Other HEAD^{tree})",
                         f"refs/replace/{self.commit_of('HEAD')}", "in place of another")

    def test_index_bits(self):
        for bit in ("--skip-worktree", "--assume-unchanged"):
            self.assert_held(f"git update-index {bit} a", "index", "hide changes to a")
            self.interpose("discard")

    def test_an_unfinished_rebase(self):
        self.assert_held("mkdir .git/rebase-merge; echo exec planted > .git/rebase-merge/git-rebase-todo",
                         "index", "unfinished rebase")
        self.assertFalse(self.exists(".git/rebase-merge"))

    def test_a_rebase_that_is_held_leaves_the_checkout_alone(self):
        self.change("""git switch -qc topic; echo 1 > a; git commit -qam Topic; git switch -qc other main
                       echo 2 > a; git commit -qam Other; git rebase -q topic > /dev/null 2>&1 || true""")
        self.apply(status=1)
        self.assertEqual(self.git("branch", "--show-current"), "main\n")
        self.assert_sound("Test")
        self.apply("--allow-risky", ".git")
        self.assertEqual(self.git("status", "--porcelain"), "UU a\n")

    def test_a_commit_of_a_masked_file(self):
        self.write(".env", SECRET)
        self.assert_held("git add -f .env; git commit -qm Env", "refs/heads/main", "masked on the host")
        self.host("git restore .")
        self.assertEqual(self.read(".env"), SECRET)

    def test_the_rest_goes_in_and_the_held_commit_follows(self):
        self.change(f"git tag v1; echo 1 >> a; {ENVRC}; git commit -qam Inside; git switch -qc topic")
        self.apply(status=1)
        self.assertEqual(self.git("tag"), "v1\n")
        self.assert_sound("Test", " M a\n")
        self.git("tag", "-d", "v1")
        self.apply("--allow-risky", ".envrc")
        self.assert_sound("Inside")
        self.assertEqual(self.host("git branch --show-current; git tag"), "topic\n")
        self.assert_nothing_left()

    def test_switching_to_a_branch_with_a_held_file(self):
        self.host(f"git switch -qc other; {ENVRC}; git commit -qm Other; git switch -q main")
        self.assert_held("git switch -q other", "HEAD", ".envrc")
        self.apply("--allow-risky", ".envrc")
        self.assert_sound("Other")

    def test_diff_shows_what_only_git_has_and_the_patch_still_applies(self):
        self.change(r"""printf 'first\0\033[2J\n' > a; git commit -qam One
                        echo second > a; git commit -qam Two
                        echo stashed > b; git stash -q; echo staged > b; git add b; echo b > b""")
        patch = self.diff()
        for text in ("# +first", "# +stashed", "# +staged", "\n+second"):
            self.assertIn(text, patch)
        self.assertNotIn("# +second", patch)
        self.assertNotIn("\033", patch)
        self.git("apply", input=patch)
        self.assertEqual((self.read("a"), self.read("b")), ("second\n", "b\n"))


class Damage(GitCase):
    def assert_refused(self, script):
        self.change(script)
        before = self.git("for-each-ref")
        self.assertIn("overlay", self.apply("--allow-risky", ".", status=1))
        self.assertEqual(self.git("for-each-ref"), before)
        self.assert_sound("Test")

    def test_a_missing_object(self):
        self.assert_refused("""git switch -qc side; echo new > a; git commit -qam Side; git switch -q main
                               rm -f .git/objects/$(git rev-parse side:a | sed 's,..,&/,')""")

    def test_an_object_that_fails_gits_checks(self):
        self.assert_refused(r"""tree=$(printf '100644 blob %s\t.GIT\n' $(git rev-parse :a) | git mktree)
                                git branch side $(git commit-tree -m Bad $tree)""")

    def test_an_index_that_git_cannot_read(self):
        self.assert_refused("echo rubbish > .git/index")

    def test_the_repository_cannot_be_swapped_or_deleted(self):
        self.git("branch", "other")
        for script in ("rm -rf .git", "rm .git/HEAD", "mv .git /tmp/x; echo 'gitdir: /tmp/x' > .git",
                       "mv .git /tmp/x; ln -s /tmp/x .git"):
            with self.subTest(script):
                self.assert_refused(script)
                self.interpose("discard")

    def test_a_repository_made_anew_arrives_aside(self):
        self.git("branch", "other")
        self.change("rm -rf .git; git init -q; git add a; git commit -qm Anew")
        self.apply(status=1)
        self.assert_sound("Test")
        self.assertEqual(self.git("branch", "--format=%(refname:short)").split(),
                         ["interpose/default/main", "main", "other"])


class Secrets(GitCase):
    def setUp(self):
        super().setUp()
        self.write(".env", f"KEY={SECRET}\n")

    def assert_hidden(self, **options):
        self.assertNotIn(SECRET, self.shell(EVERYTHING, **options))

    def test_masked_files_are_ignored(self):
        self.write("deep/odd [name]/.env.local", SECRET)
        self.write(self.home / ".config/git/ignore", "*.swp\n")
        self.change("touch a.swp .env.example; git add -A; git commit -qm All")
        self.apply()
        self.host("git restore .")
        self.assertEqual(self.git("ls-files"), ".env.example\na\nb\n")
        self.assertEqual(self.read(".env"), f"KEY={SECRET}\n")

    def test_a_tracked_file_that_is_masked_is_not_committed_empty(self):
        self.change("echo 1 >> a; git commit -qam Inside", flags=["--mask", "b"])
        self.apply()
        self.assertEqual(self.git("show", "HEAD:b"), "b\n")
        self.assertEqual(self.git("ls-files", "-v"), "H a\nH b\n")

    def test_a_stash_loose_or_packed(self):
        self.host("echo 1 >> a; git stash push -qm Harmless a; git stash -qu")
        self.assert_hidden()
        self.host("git gc -q")
        self.assert_hidden()
        self.assertEqual(self.shell("git stash list --format=%gs"), "On main: Harmless\n")

    def test_an_autostash(self):
        self.host("""echo empty > .env; git add .env; git commit -qm Tracked; git branch other
                     echo 1 > a; git commit -qam One; git switch -q other; echo 2 > a; git commit -qam Two
                     echo autostashed > .env
                     git merge -q --autostash main || test -e .git/MERGE_AUTOSTASH""")
        objects = self.shell("git cat-file --batch-all-objects --batch | tr -cd a-zA-Z")
        self.assertIn("Tracked", objects)
        self.assertNotIn("autostashed", objects)

    def test_a_file_that_is_or_was_staged(self):
        self.host("git add .env")
        self.assert_hidden()
        self.host("git gc -q; git reset -q; echo other > .env")
        self.assert_hidden()

    def test_a_commit_that_was_taken_back(self):
        self.host("git add .env; git commit -qm Oops")
        self.assertIn(SECRET, self.shell("git show; cat .env"))
        self.host("git reset -q HEAD~")
        self.assert_hidden()

    def test_a_tools_snapshot_and_a_password_in_a_reflog(self):
        self.host(f"""git add .env; git update-ref refs/snapshots/1 $(git commit-tree -m S $(git write-tree))
                      git reset -q; git update-ref -m 'pull https://me:{SECRET}@git.test/' HEAD HEAD
                      echo {SECRET} > .git/FETCH_HEAD""")
        self.assert_hidden()

    def test_a_stash_made_while_the_sandbox_runs(self):
        sandbox = self.start_shell(f"git status > /dev/null; echo ready; read _; {EVERYTHING}")
        self.host("git stash -qu")
        self.assertNotIn(SECRET, sandbox.communicate("\n")[0])

    def test_a_workspace_cannot_have_another_repository_copied_in(self):
        self.host("git add .env; git commit -qm Private")
        private = self.workspace / ".git"
        for number, script in enumerate([
                f"echo {private} > .git/commondir",
                f"rm -r .git/objects .git/refs; ln -s {private}/objects {private}/refs .git",
                f"echo {private}/objects > .git/objects/info/alternates;"
                f"ln -s {private}/refs/heads/main .git/refs/heads"]):
            hostile = self.root / str(number)
            self.host(f"git init -q {hostile}; cd {hostile}; {script}; git show | grep -q {SECRET}")
            result = self.sandbox("git", "cat-file", "--batch-all-objects", "--batch", cwd=hostile,
                                  status=128)
            self.assertIn("another repository", result.stderr)


class Programs(GitCase):
    def test_nothing_that_the_repository_names_is_run(self):
        program = self.write(self.root / "program", f"#!/bin/sh\n: > {self.root}/ran; cat\n", 0o755)
        self.write(".gitattributes", "* filter=x diff=x\n")
        self.write(".env.key", "1")
        self.commit_all()
        self.change("echo 1 >> a; git commit -qam Inside; echo 2 >> b; git add b; git stash -q")
        for hook in ("reference-transaction", "post-index-change"):
            self.write(f".git/hooks/{hook}", program.read_text(), 0o755)
        for key in ("core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "filter.x.clean",
                    "filter.x.smudge", "gpg.program", "core.alternateRefsCommand"):
            self.git("config", key, program)
        self.host("git config filter.x.required true; git config log.showSignature true; touch a b")
        self.hand_over()
        before = snapshot(self.workspace)
        self.change("cat .git/HEAD .env.key", flags=["--name", "other"])
        self.diff()
        self.assertEqual(snapshot(self.workspace), before)
        self.apply("--overwrite", "a")
        self.assertFalse(self.exists(self.root / "ran"))
        self.assertEqual(self.subjects("-1"), ["Inside"])
        self.git("status")
        self.assertTrue(self.exists(self.root / "ran"))

    def test_a_git_in_the_workspace_is_not_used(self):
        self.write("bin/git", f"#!/bin/sh\n: > {self.root}/ran\n", 0o755)
        self.environment["PATH"] = f"{self.workspace}/bin:bin:{self.environment['PATH']}"
        self.change("/usr/bin/git commit -q --allow-empty -m Inside")
        self.apply()
        self.assertFalse(self.exists(self.root / "ran"))
