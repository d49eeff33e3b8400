"""Git's plain files: harmless settings come out, and nothing that makes git run a program."""

from review.git_case import GitCase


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


class Redirection(GitCase):
    def test_hooks_and_pointers_are_held(self):
        paths = [".git/hooks/pre-commit", ".git/HOOKS/pre-push", ".git/commondir",
                 ".git/objects/info/alternates", ".git/info/attributes", ".git/info/grafts"]
        self.change("mkdir -p .git/HOOKS .git/objects/info; echo planted | tee " + " ".join(paths))
        self.apply(status=1)
        self.assertEqual(self.statuses(), dict.fromkeys(paths, "held"))
        self.assertEqual([path for path in paths if self.exists(path)], [])

    def test_files_that_the_hosts_settings_point_at_are_held(self):
        self.git("config", "core.hooksPath", "tools/hooks")
        self.git("config", "include.path", "../shared.ini")
        self.change("mkdir -p tools/hooks; echo 1 | tee tools/hooks/pre-commit tools/a shared.ini")
        self.assertEqual(self.statuses(), {
            "tools/hooks/pre-commit": "held", "shared.ini": "held", "tools/a": "ready"})
