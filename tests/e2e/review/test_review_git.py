"""Reviewing git's own files: history comes out, and nothing that makes git run a program."""

import json
import re

from review.review_support import ReviewCase


class GitCase(ReviewCase):
    def setUp(self):
        super().setUp()
        self.write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        self.write("file", "old\n")
        self.commit_all()

    def setting(self, key):
        return self.git("config", "--local", "--get-all", key, status=None).strip()

    def assert_sound(self, subject):
        self.assertEqual(self.git("log", "-1", "--format=%s"), subject + "\n")
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.git("fsck", "--strict")


class History(GitCase):
    def test_commits_and_refs_are_shown_and_applied(self):
        said = self.change("""
            echo 1 >> file; git commit -qam First; echo 2 >> file; git commit -qam Second
            git tag v1""")
        self.assertIn("git's history", said)
        summary = self.diff("--stat")
        self.assertRegex(summary, r"refs/heads/main .*, 2 commits\n +\w+ Second\n +\w+ First\n")
        self.assertNotIn("objects", summary)
        refs = json.loads(self.diff("--json"))["refs"]
        self.assertEqual([ref["name"] for ref in refs], ["refs/heads/main", "refs/tags/v1"])
        self.apply()
        self.assert_sound("Second")

    def test_a_rewritten_branch_is_pointed_out(self):
        self.change("git commit -q --amend --allow-empty -m Other")
        self.assertIn("dropping earlier ones", self.diff("--stat"))

    def test_a_new_repository_in_a_plain_workspace(self):
        self.native("rm", "-rf", ".git")
        self.change("git init -q; git add file; git commit -qm First")
        self.apply()
        self.assert_sound("First")

    def test_gc(self):
        self.change("echo 1 >> file; git commit -qam Packed; git gc -q --prune=now")
        self.apply()
        self.assert_sound("Packed")

    def test_status_on_either_side_is_no_change_and_no_conflict(self):
        self.change("touch file; git status")
        self.assertEqual(self.changes(), {})
        self.interpose("discard")
        self.change("echo 1 >> file; git commit -qam Inside")
        self.write("new")
        self.git("add", "new")
        self.git("rm", "-qf", "new")
        self.apply()
        self.assert_sound("Inside")

    def test_commits_on_both_sides_leave_the_hosts_history_whole(self):
        self.change("echo 1 >> file; git commit -qam Inside")
        self.write("other")
        self.git("add", "other")
        self.git("commit", "-qm", "Outside")
        named = re.search(r"M .git/refs/heads/main .*\n +the sandbox's is at (\w+)",
                          self.apply(status=1))
        self.git("checkout", "file")
        self.git("merge", "-q", "-m", "Merged", named[1])
        self.assert_sound("Merged")
        self.assertEqual(self.read("file"), "old\n1\n")

    def test_a_branch_that_the_host_packed_and_moved_is_not_overwritten(self):
        self.git("pack-refs", "--all")
        self.change("git commit -q --allow-empty -m Inside; rm -r .git/logs")
        self.interpose("discard", ".git/logs")
        self.git("commit", "-q", "--allow-empty", "-m", "Outside")
        self.git("pack-refs", "--all")
        self.apply(status=1)
        self.assert_sound("Outside")

    def test_switching_between_branches_that_differ_in_held_files(self):
        self.git("checkout", "-qb", "other")
        self.write(".vscode/tasks.json", "{}")
        self.commit_all()
        self.git("checkout", "-q", "main")
        self.change("git checkout -q other; test -f .vscode/tasks.json")
        self.apply(status=1)
        self.assertEqual(self.statuses(), {".vscode/tasks.json": "held"})
        self.apply("--allow-risky", ".vscode")
        self.assert_sound("Test")

    def test_stash_with_a_masked_file_and_a_tracked_example(self):
        self.write(".env.example", "KEY=\n")
        self.commit_all()
        self.write(".env", "KEY=hunter2\n")
        self.change("echo MORE= >> .env.example; git stash -qu; git stash pop -q")
        self.apply()
        self.assertEqual((self.read(".env"), self.read(".env.example")),
                         ("KEY=hunter2\n", "KEY=\nMORE=\n"))


class OutsideGitDirectory(GitCase):
    def commit_and_plant(self, common):
        self.change("""
            echo 1 >> file; git commit -qam Inside; git config core.fsmonitor planted
            echo planted > "$(git rev-parse --git-common-dir)/hooks/pre-push" """)
        self.assertRegex(self.diff("--stat"), r"1 commit\n +\w+ Inside")
        self.apply(status=1)
        self.assert_sound("Inside")
        self.assertEqual(self.statuses(),
                         {f"{common}/config": "held", f"{common}/hooks/pre-push": "held"})
        self.apply("--allow-risky", common / "hooks/pre-push", status=1)
        self.assertTrue(self.exists(common / "hooks/pre-push"))
        self.assertEqual(self.setting("core.fsmonitor"), "")

    def test_linked_worktree(self):
        common = self.workspace / ".git"
        self.git("worktree", "add", "-q", self.root / "linked")
        self.workspace = self.root / "linked"
        self.commit_and_plant(common)

    def add_submodule(self):
        self.git("clone", "-q", self.workspace, self.root / "library")
        self.git("submodule", "add", "-q", self.root / "library", "sub")
        self.commit_all()

    def test_submodule_as_the_workspace(self):
        self.add_submodule()
        common = self.workspace / ".git/modules/sub"
        self.workspace /= "sub"
        self.commit_and_plant(common)

    def test_submodule_within_the_workspace(self):
        self.add_submodule()
        self.change("""
            cd sub; echo 1 >> file; git commit -qam Inner; cd ..; git commit -qam Outer
            echo planted > .git/modules/sub/hooks/pre-push; echo 'gitdir: ../x' > sub/.git""")
        self.apply(status=1)
        self.assert_sound("Outer")
        self.assertEqual(self.statuses(),
                         {".git/modules/sub/hooks/pre-push": "held", "sub/.git": "held"})


class Settings(GitCase):
    def test_harmless_keys_go_in_and_the_rest_is_held(self):
        self.git("remote", "add", "origin", "https://example.com/a.git")
        self.git("update-ref", "refs/remotes/origin/main", "HEAD")
        held = ["alias.st", "core.fsmonitor", "core.hookspath", "core.pager", "core.sshcommand",
                "credential.helper", "diff.x.textconv", "filter.x.clean", "include.path",
                "remote.origin.url", "unknown.key", "url.x.insteadof"]
        self.change("git branch -qu origin/main\n" +
                    "".join(f"git config {key} planted\n" for key in held))
        self.assertIn("held: core.pager = planted", self.apply(status=1))
        self.assertEqual(self.git("rev-parse", "--abbrev-ref", "@{u}"), "origin/main\n")
        self.assertNotIn("planted", self.read(".git/config"))
        self.assertEqual(self.changes()[".git/config"]["keys"],
                         {"harmless": [], "held": held, "conflicting": []})
        self.apply("--allow-risky", ".git/config")
        self.assertEqual({self.setting(key) for key in held}, {"planted"})

    def test_a_harmless_key_cannot_smuggle_another(self):
        self.change(r"""
            git config user.name "$(printf 'x"\\\n[core]\npager = planted')"
            git config branch.main.remote 'ext::sh -c planted'""")
        self.apply(status=1)
        self.assertEqual(self.setting("user.name"), 'x"\\\n[core]\npager = planted')
        self.assertEqual(self.setting("core.pager") + self.setting("branch.main.remote"), "")

    def test_the_hosts_credentials_and_later_keys_stay(self):
        self.git("remote", "add", "origin", "https://me:hunter2@example.com/a.git")
        self.git("config", "http.extraheader", "Authorization: hunter2")
        self.change("git config pull.rebase true")
        self.git("config", "alias.st", "status")
        self.assertNotIn("hunter2", self.diff() + self.diff("--json") + self.apply())
        self.assertEqual(self.read(".git/config").count("hunter2"), 2)
        self.assertEqual((self.setting("pull.rebase"), self.setting("alias.st")),
                         ("true", "status"))

    def test_a_key_that_both_set_is_a_conflict(self):
        self.change("git config user.name Guest")
        self.git("config", "user.name", "Host")
        self.assertIn("in conflict: user.name", self.apply(status=1))
        self.assertEqual(self.setting("user.name"), "Host")

    def test_a_file_that_does_not_parse_is_held_whole(self):
        self.change("echo '[broken' >> .git/config")
        self.assertEqual(self.statuses(), {".git/config": "held"})

    def test_review_runs_no_program_that_git_is_set_to_run(self):
        program = self.write(self.root / "program", f"#!/bin/sh\n: > {self.root}/ran\n", 0o755)
        keys = ["core.fsmonitor", "core.pager", "diff.external", "filter.x.clean"]
        self.change("echo 1 >> file; git commit -qam Inside; echo '* filter=x' > .gitattributes\n" +
                    "".join(f"git config {key} {program}\n" for key in keys))
        self.diff()
        self.diff("--stat")
        self.apply("--allow-risky", ".")
        self.assertFalse(self.exists(self.root / "ran"))
        self.git("status")
        self.assertTrue(self.exists(self.root / "ran"))


class Redirection(GitCase):
    def test_hooks_and_pointers_are_held(self):
        paths = [".git/hooks/pre-commit", ".git/HOOKS/pre-push", ".git/commondir",
                 ".git/objects/info/alternates", ".git/info/attributes", ".git/index.lock",
                 ".git/rebase-merge/git-rebase-todo"]
        self.change("mkdir .git/HOOKS .git/rebase-merge; echo planted | tee " + " ".join(paths))
        self.apply(status=1)
        self.assertEqual(self.statuses(), dict.fromkeys(paths, "held"))
        self.assertEqual([path for path in paths if self.exists(path)], [])

    def test_the_git_directory_cannot_be_swapped_or_deleted(self):
        for script in ("rm -rf .git", "mv .git x; echo 'gitdir: x' > .git",
                       "mv .git x; ln -s x .git"):
            self.change(script)
            self.apply(status=1)
            self.assertTrue((self.workspace / ".git/HEAD").is_file())
            self.assert_sound("Test")
            self.interpose("discard")

    def test_files_that_the_hosts_settings_point_at_are_held(self):
        self.git("config", "core.hooksPath", "tools/hooks")
        self.git("config", "include.path", "../shared.ini")
        self.change("mkdir -p tools/hooks; echo 1 | tee tools/hooks/pre-commit tools/a shared.ini")
        self.assertEqual(self.statuses(), {
            "tools/hooks/pre-commit": "held", "shared.ini": "held", "tools/a": "ready"})
