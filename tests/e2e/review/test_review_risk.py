"""What apply holds, what diff flags, and what masks keep from both."""

import json
import os
import shlex
import stat

from harness import snapshot
from review.review_support import HIDDEN, LOWER, MODE, ReviewCase, tree

HELD = [".gitmodules", ".husky/pre-commit", ".pre-commit-config.yaml", "lefthook.yml",
        ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json", ".cursor/mcp.json",
        ".mcp.json", ".vscode/tasks.json", ".idea/workspace.xml", ".envrc", ".bashrc", ".zshrc",
        ".profile", ".devcontainer/devcontainer.json", ".devcontainer.json",
        ".github/workflows/ci.yml", ".gitlab-ci.yml", ".circleci/config.yml", ".interpose.json"]


def creating(paths):
    return "".join(f"mkdir -p {shlex.quote(os.path.dirname(path) or '.')}; "
                   f"echo guest > {shlex.quote(path)}\n" for path in paths)


class Held(ReviewCase):
    def assert_held(self, script, paths):
        before = tree(self.workspace)
        self.change(script + "\necho 1 > plain")
        self.apply(status=1)
        self.assertEqual(self.statuses(), dict.fromkeys(paths, "held"))
        self.assertEqual(tree(self.workspace), {**before, "plain": ("-rw-r--r--", b"1\n")})

    def test_new_at_any_depth_and_in_any_case(self):
        paths = HELD + [f"a/b/{path}" for path in HELD] + [f"c/{path.upper()}" for path in HELD]
        paths += ["d/.git", "e/.GIT/config", "f/.g\u200cit/config", "g/.envrc. ", "h/.hu\u017fky/x"]
        self.assert_held(creating(paths), paths)

    def test_edited_or_deleted(self):
        for path in HELD:
            self.write(path, "{}\n")
        self.assert_held(creating(HELD[1:]) + f"rm {HELD[0]}", HELD)

    def test_allow_risky_takes_only_what_it_names(self):
        self.change(creating([".envrc", ".vscode/a", ".vscode/b", ".mcp.json"]))
        self.apply(".envrc", status=1)
        self.assertEqual(tree(self.workspace), {})
        self.apply("--allow-risky", ".envrc", "--allow-risky", ".vscode/", status=1)
        self.assertEqual(sorted(tree(self.workspace)),
                         [".envrc", ".vscode", ".vscode/a", ".vscode/b"])
        self.assertEqual(self.statuses(), {".mcp.json": "held"})

    def test_overwrite_does_not_lift_a_hold(self):
        self.change(creating([".envrc"]))
        self.apply("--overwrite", ".", status=1)
        self.assertFalse(self.exists(".envrc"))

    def test_reached_by_renaming_a_folder(self):
        self.assert_held(creating(["x/tasks.json", "y/workflows/ci.yml"]) +
                         "mv x .vscode; mv y .github",
                         [".vscode/tasks.json", ".github/workflows/ci.yml"])

    def test_reached_through_the_guests_symlink(self):
        self.write(".vscode/settings.json")
        self.assert_held("""
            ln -s .vscode door; echo 1 > door/tasks.json
            mkdir tools; echo 1 > tools/settings.json; ln -s tools .claude""",
                         ["door", ".vscode/tasks.json", ".claude", "tools/settings.json"])

    def test_reached_through_the_hosts_symlink(self):
        self.write("scripts/env.sh", "host\n")
        self.write("far/away/keep")
        os.symlink("../../scripts/env.sh", self.workspace / "far/away/.envrc")
        self.change("echo guest > scripts/env.sh")
        self.assertIn("scripts/env.sh", self.apply(status=1))
        self.assertEqual(self.read("scripts/env.sh"), "host\n")

    def test_reached_through_a_hard_link(self):
        self.write(".envrc", "host\n")
        self.change("ln .envrc notes; echo guest > notes")
        self.apply(status=1)
        self.assertEqual((self.read(".envrc"), self.read("notes")), ("host\n", "guest\n"))

    def test_symlinks_that_leave_the_workspace(self):
        os.symlink("/etc", self.workspace / "hosts-own")
        self.assert_held("""
            ln -s /etc/passwd absolute; ln -s ../home up; ln -s hosts-own/passwd chained
            ln -s missing/../.. indirect; ln -s loop loop""",
                         ["absolute", "up", "chained", "indirect", "loop"])

    def test_symlinks_within_it_go_in(self):
        self.assert_applies_as_natively(
            "mkdir -p node_modules/.bin; ln -s ../tool/cli.js node_modules/.bin/tool")

    def test_nested_and_bare_repositories(self):
        self.change("git init -q nested; git init -q --bare plain-name; echo 1 > nested/file")
        self.assertRegex(self.apply(status=1), r"A nested/.git/ .*\n.*A plain-name/ ")
        self.assertEqual(sorted(tree(self.workspace)), ["nested", "nested/file"])

    def test_a_repository_cannot_be_finished_in_two_applies(self):
        self.write("x/config", "[core]\n")
        self.write("x/objects/keep")
        self.write("x/refs/keep")
        self.assert_held("echo 'ref: refs/heads/main' > x/HEAD", ["x/HEAD"])

    def test_the_workspace_cannot_become_a_bare_repository(self):
        paths = ["HEAD", "config", "objects/a", "refs/a"]
        self.assert_held(creating(paths), paths)


class Flagged(ReviewCase):
    def test_flagged_files_go_in(self):
        self.write("package.json", '{"version": "1", "scripts": {"test": "jest"}}')
        self.write("calm/package.json", '{"version": "1", "scripts": {"test": "jest"}}')
        self.write("tool")
        paths = [".npmrc", "Makefile", "setup.py", "build.rs", "node_modules/a/index.js",
                 ".venv/lib/a.py", "CLAUDE.md", "sub/AGENTS.md"]
        self.change(creating(paths + ["main.c"]) + """
            chmod +x tool; sed -i s/jest/other/ package.json; sed -i s/1/2/ calm/package.json""")
        self.assertEqual({path: change["risk"] for path, change in self.changes().items()}, {
            **dict.fromkeys(paths + ["tool", "package.json"], "flagged"),
            "main.c": "none", "calm/package.json": "none"})
        self.apply()


class Masked(ReviewCase):
    def setUp(self):
        super().setUp()
        self.write("app/.env", "KEY=hunter2\n")
        self.write("app/main.js", "code\n")

    def assert_secret_is_safe(self, path="app/.env"):
        before = (self.workspace / path).stat()
        said = self.diff() + self.diff("--stat") + self.diff("--json")
        said += self.apply("--allow-risky", ".", "--overwrite", ".", status=1)
        self.assertNotIn("hunter2", said)
        self.assertEqual(self.statuses()[path], "masked")
        self.assertIn("hunter2", self.read(path))
        self.assertEqual((self.workspace / path).stat().st_ctime_ns, before.st_ctime_ns)

    def test_written_to(self):
        self.change("echo guest > app/.env")
        self.assert_secret_is_safe()
        self.interpose("discard", "app/.env")
        self.apply()

    def test_replaced_by_a_folder(self):
        self.change("rm app/.env; mkdir app/.env; echo 1 > app/.env/file")
        self.assert_secret_is_safe()

    def test_its_folder_is_removed(self):
        self.change("rm -r app")
        self.assert_secret_is_safe()
        self.assertFalse(self.exists("app/main.js"))

    def test_its_folder_is_replaced_by_a_file(self):
        self.change("rm -r app; echo 1 > app")
        self.assert_secret_is_safe()

    def test_its_folder_is_renamed(self):
        self.change("mv app moved")
        self.assert_secret_is_safe()
        self.assertEqual(sorted(tree(self.workspace)),
                         ["app", "app/.env", "moved", "moved/main.js"])

    def test_masked_by_a_flag_of_the_run(self):
        self.write("notes", "hunter2\n")
        self.change("echo guest > notes", flags=["--mask", "notes"])
        self.assert_secret_is_safe("notes")

    def test_credentials_in_npmrc(self):
        self.write(".npmrc", "fund=false\n//example.com/:_authToken=hunter2\n")
        self.change("echo audit=false >> .npmrc")
        self.assert_secret_is_safe(".npmrc")

    def test_an_npmrc_without_credentials_is_ordinary(self):
        self.write(".npmrc", "fund=false\n")
        self.assert_applies_as_natively("echo audit=false >> .npmrc")

    def test_written_by_the_host_after_the_guest_took_its_name(self):
        self.change("echo guest > .env")
        self.write(".env", "KEY=hunter2\n")
        self.assert_secret_is_safe(".env")

    def test_unmasked_or_made_by_the_guest(self):
        self.change("echo more >> app/.env; echo new > .env", flags=["--unmask", "app/.env"])
        self.apply()
        self.assertEqual((self.read("app/.env"), self.read(".env")),
                         ("KEY=hunter2\nmore\n", "new\n"))

    def test_records_that_deny_the_mask_are_not_believed(self):
        self.layer().record_lower("app/.env", HIDDEN)
        self.assert_secret_is_safe()


class HostileOverlay(ReviewCase):
    def test_no_set_id_file_or_device_is_created(self):
        layer = self.layer()
        for name in ("stored", "recorded", "device"):
            self.write(layer.upper / name, "x", 0o6755 if name == "stored" else 0o600)
        layer.record_inode("recorded", MODE, stat.S_IFREG | 0o6755)
        layer.record_inode("device", MODE, stat.S_IFCHR | 0o666)
        self.apply("--allow-risky", ".", status=1)
        self.assertEqual(tree(self.workspace),
                         dict.fromkeys(["stored", "recorded"], ("-rwxr-xr-x", b"x")))

    def test_a_fifo_is_never_opened(self):
        os.mkfifo(self.layer().upper / "package.json")
        self.assertIn("FIFO", self.diff() + self.diff("--stat"))
        self.apply(status=1)

    def test_symlinks_are_not_followed(self):
        self.write(self.home / "private/file", "hunter2\n")
        os.symlink(self.home / "private", self.workspace / "hosts")
        layer = self.layer()
        os.symlink(self.home / "private/file", layer.upper / "guests")
        layer.record_lower("hosts/file", HIDDEN)
        before = snapshot(self.home)
        self.assertNotIn("hunter2", self.diff())
        self.apply("--allow-risky", ".", "--overwrite", ".")
        self.assertEqual(snapshot(self.home), before)

    def assert_damaged_and_discardable(self, message="damaged"):
        before = snapshot(self.root / "home"), snapshot(self.workspace)
        for command in ("diff", "apply"):
            self.assertIn(message, self.refused(command))
        self.assertEqual(json.loads(self.interpose("list", "--json").stdout)[0]["state"], "damaged")
        self.interpose("discard")
        self.assertEqual((snapshot(self.root / "home"), snapshot(self.workspace)), before)
        self.assertEqual(self.diff(), "")

    def test_a_record_whose_path_leaves_the_layer(self):
        self.write(self.home / "file")
        for path in (b"../home/file", os.fsencode(self.home / "file")):
            self.layer().append(LOWER, HIDDEN, 1, stat.S_IFREG, path)
            self.assert_damaged_and_discardable()

    def test_an_upper_directory_that_is_a_symlink(self):
        self.write(self.home / "file")
        layer = self.layer()
        layer.upper.rmdir()
        os.symlink(self.home, layer.upper)
        self.assert_damaged_and_discardable()

    def test_a_journal_that_is_newer(self):
        self.layer().journal.write_bytes(b"interpose overlay 2\n")
        self.assert_damaged_and_discardable("upgrade")

    def test_a_last_record_that_was_cut_off_is_ignored(self):
        self.write("first")
        self.write("second")
        layer = self.layer()
        layer.record_lower("first", HIDDEN)
        layer.record_lower("second", HIDDEN)
        os.truncate(layer.journal, layer.journal.stat().st_size - 3)
        self.assertEqual(list(self.changes()), ["first"])
