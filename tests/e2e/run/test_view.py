"""What a guest sees beside the workspace: git's other directories, toolchains and /etc."""

import os

from harness import SYSTEM_PATH, Case, snapshot

IDENTITY = "[user]\n\tname = \"Ann \\\"A\\\" Test\"\n\temail = ann@example.com\n"
COMMIT = "echo new > new; git add new; git commit -qm Inside; git log -1 --format=%s"


class Git(Case):
    def setUp(self):
        super().setUp()
        self.write(self.home / ".gitconfig", IDENTITY)
        self.write("file", "text\n")
        self.commit_all()

    def test_the_identity_comes_along_and_credentials_do_not(self):
        self.write(self.home / ".gitconfig", IDENTITY + "[credential]\nhelper = store\n"
                   f"[includeIf \"gitdir:{self.workspace}/\"]\npath = work\n"
                   "[url \"https://me:hunter2@git.test/\"]\ninsteadOf = git.test:\n")
        self.write(self.home / "work", "[user]\nemail = ann@work.example\n")
        self.write(self.home / ".config/git/ignore", "*.swp\n")
        self.assertEqual(self.shell("touch a.swp; git status --short;"
                                    "git config user.name; git config user.email"),
                         'Ann "A" Test\nann@work.example\n')
        self.assertNotRegex(self.shell("git config --list"), "helper|hunter2")

    def commit_inside_and_apply(self, tree):
        self.hand_over()
        before = snapshot(self.workspace), snapshot(tree)
        self.assertEqual(self.shell(COMMIT, cwd=tree), "Inside\n")
        self.assertEqual((snapshot(self.workspace), snapshot(tree)), before)
        self.interpose("apply", cwd=tree)
        self.assertEqual(self.git("log", "-1", "--format=%s", cwd=tree), "Inside\n")
        self.assertEqual(self.git("status", "--short", cwd=tree), "")
        self.git("fsck", cwd=tree)

    def test_a_linked_worktree(self):
        self.git("worktree", "add", "-q", self.root / "linked")
        self.sandbox("cat", self.workspace / "file", cwd=self.root / "linked", status=1)
        self.commit_inside_and_apply(self.root / "linked")

    def test_a_submodule(self):
        self.git("clone", "-q", ".", self.root / "library")
        self.git("submodule", "add", "-q", self.root / "library", "library")
        self.commit_inside_and_apply(self.workspace / "library")
        self.assertEqual(self.shell("git -C library log -1 --format=%s"), "Inside\n")

    def test_a_git_file_cannot_point_at_another_repository(self):
        self.git("worktree", "add", "-q", self.root / "linked")
        for target in (".git", ".git/worktrees/linked"):
            pointer = self.write(self.root / "hostile/.git", f"gitdir: {self.workspace / target}\n")
            self.sandbox("cat", self.workspace / ".git/HEAD", cwd=pointer.parent, status=1)

    def test_switching_between_branches_that_differ_in_risky_files(self):
        self.git("checkout", "-qb", "other")
        self.write(".vscode/tasks.json", "{}")
        self.commit_all()
        self.assertEqual(self.shell("git checkout -q main; ls -A; git checkout -q other; ls .vscode"),
                         ".git\nfile\ntasks.json\n")


class GitAsOrdinaryUser(Git):
    ordinary_user = True
    namespaces = False


class Toolchains(Case):
    def tool(self, path, script):
        return self.write(self.home / path, f"#!/bin/sh\n{script}\n", 0o755)

    def test_they_work_and_their_credentials_stay_out(self):
        node = ".nvm/versions/node/v20"
        self.tool(f"{node}/lib/node_modules/npm/cli", "echo npm")
        self.tool(f"{node}/bin/node", "echo node")
        (self.home / node / "bin/npm").symlink_to("../lib/node_modules/npm/cli")
        self.tool(".pyenv/shims/python", "exec ~/.pyenv/libexec/pyenv")
        self.tool(".pyenv/libexec/pyenv", "exec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/python")
        self.write(self.home / ".pyenv/version", "3")
        self.tool(".pyenv/versions/3/bin/python", "echo python")
        self.tool(".cargo/bin/rustup", "exec ~/.rustup/toolchains/stable/bin/cargo")
        (self.home / ".cargo/bin/cargo").symlink_to("rustup")
        self.tool(".rustup/toolchains/stable/bin/cargo", "echo cargo; mkdir ~/.cargo/registry")
        linted = self.tool(".local/share/pipx/venvs/lint/bin/lint", "echo lint")
        self.tool(".local/bin/own", "echo own")
        (self.home / ".local/bin/lint").symlink_to(linted)
        for name in (".cargo/credentials.toml", f"{node}/etc/npmrc", ".npmrc", ".ssh/id_rsa",
                     ".local/share/keyrings/login", ".local/bin/.env", ".bash_history"):
            self.write(self.home / name, "hunter2")
        folders = (f"{node}/bin", ".pyenv/shims", ".cargo/bin", ".local/bin", "")
        env = {"PATH": "".join(f"{self.home / folder}:" for folder in folders) + SYSTEM_PATH}
        self.assertEqual(self.shell("node; npm; python; cargo; lint; own", env=env).split(),
                         ["node", "npm", "python", "cargo", "lint", "own"])
        self.assertEqual(self.sandbox("grep", "-rl", "hunter2", self.home, env=env,
                                      status=1).stdout, "")

    def test_a_login_shell_keeps_them(self):
        path = f"{self.tool('.local/bin/own', 'echo own').parent}:{SYSTEM_PATH}"
        self.assertEqual(self.sandbox("bash", "-lc", "own", env={"PATH": path}).stdout, "own\n")

    def test_a_link_in_the_workspace_shows_nothing_more(self):
        outside = self.tool("private/bin/tool", "echo ran")
        (self.workspace / "bin").symlink_to(outside.parent)
        self.sandbox("cat", outside, env={"PATH": f"{self.workspace}/bin:{SYSTEM_PATH}"}, status=1)
        self.assertIn("symlink in the workspace", self.refused("run", "--ro", "bin", "true"))

    def test_the_private_home_lasts_and_is_never_applied(self):
        self.shell("mkdir ~/.cache; echo one > ~/new; flock ~/lock mv ~/new ~/.agent.json; touch f")
        self.assertEqual(self.shell("cat ~/.agent.json"), "one\n")
        self.interpose("apply")
        self.assertEqual(os.listdir(self.home), [])


class System(Case):
    def test_etc_is_harmless_and_enough(self):
        self.assertEqual(self.shell("id -un; id -u"), self.native("sh", "-c", "id -un; id -u").stdout)
        self.assertEqual(self.shell("find /etc -type f ! -perm -o=r"), "")
        self.assertFalse({"shadow", "ssh", "machine-id", "sudoers"}
                         & set(self.shell("ls /etc").split()))
        self.assertIn("localhost", self.shell("getent hosts 127.0.0.1"))

    def test_showing_all_of_etc_still_hides_its_passwords(self):
        self.assertEqual(self.shell("stat -c %s /etc/shadow", flags=["--ro", "/etc"]), "0\n")

    def test_tmp_is_private_and_does_not_last(self):
        self.assertEqual(self.shell("touch /tmp/own /var/tmp/own; ls /tmp"),
                         f"{self.root.name}\nown\n" if str(self.root.parent) == "/tmp" else "own\n")
        self.sandbox("test", "-e", "/tmp/own", status=1)
