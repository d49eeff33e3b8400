"""diff: the patch, the summary and the JSON."""

import os
import pty
import shlex

from harness import snapshot
from review.review_support import ReviewCase, tree

ODD_NAMES = ["a b", " lead", "trail ", "new\nline", "tab\there", 'quo"te', "back\\slash", "-rf",
             "caf\u00e9", "latin\udce9", "esc\x1b[2J", ".wh.kept", ".wh..wh..opq", "journal",
             "upper", "*", "rtl\u202etxt", "n" * 255]


class Patch(ReviewCase):
    def assert_git_applies(self, script):
        expected = self.expect(script)
        before = snapshot(self.workspace)
        self.change(script)
        patch = self.diff(text=False)
        self.assertEqual(snapshot(self.workspace), before)
        self.native("git", "apply", "--whitespace=nowarn", input=patch, text=False)
        self.assertEqual(tree(self.workspace), expected)
        return patch

    def test_text_binary_modes_symlinks_and_deletions(self):
        for name in ("edit", "gone", "mode", "emptied", "to-link", "to-folder", "old/a", "old/b/c"):
            self.write(name, f"first\n{name}\nlast\n")
        self.write("binary", bytes(range(256)))
        self.write("crlf", "a\r\nb\r\n")
        self.write("empty-gone")
        os.symlink("edit", self.workspace / "link")
        os.symlink("edit", self.workspace / "to-file")
        self.assert_git_applies(r"""
            sed -i s/last/changed/ edit; rm gone empty-gone; chmod +x mode; : > emptied; : > empty
            printf 'c\r\n' >> crlf; printf '\0\1\2' >> binary; printf '\0new' > new-binary
            printf 'no newline' > open-ended; printf 'caf\351\n' > latin1
            ln -sf mode link; rm to-link to-file to-folder; ln -s edit to-link; echo x > to-file
            mkdir to-folder; echo x > to-folder/x; mv old new""")

    def test_any_file_name(self):
        for name in ODD_NAMES:
            self.write(f"edited/{name}", "old\n")
            self.write(f"deleted/{name}", "old\n")
        script = "mkdir added\n"
        for name in map(shlex.quote, ODD_NAMES):
            script += f"echo new | tee -a added/{name} edited/{name}; rm deleted/{name}\n"
        self.assert_git_applies(script + "rmdir deleted")

    def test_control_characters_are_never_printed(self):
        patch = self.assert_git_applies(r"""printf 'a\033[2Jb\rc\n' > "$(printf 'x\033[1m')" """)
        for output in (patch.decode(), self.diff("--stat"), self.diff("--json")):
            self.assertNotRegex(output, "[\x1b\r]")

    def test_files_that_run_outside_come_first_with_the_reason(self):
        patch = self.assert_git_applies("echo 1 > a.txt; mkdir z; echo 2 > z/.envrc").decode()
        self.assertRegex(patch, r"\A# Held.*\n#   A z/.envrc .*a shell runs it")
        self.assertLess(patch.index("b/z/.envrc"), patch.index("b/a.txt"))

    def test_what_a_patch_cannot_carry_is_named(self):
        self.commit_all()
        self.change("mkdir empty; echo 'echo planted' > .git/hooks/pre-push; echo 1 > file")
        patch = self.diff()
        self.assertIn("# Not in the patch: empty/, an empty directory", patch)
        self.assertIn("#   +echo planted", patch)
        self.git("apply", input=patch)
        self.assertTrue(self.exists("file"))
        self.assertFalse(self.exists(".git/hooks/pre-push"))

    def test_a_file_over_the_limit_is_left_out_with_a_word(self):
        self.change("truncate -s 8G huge; echo 1 > small")
        result = self.interpose("diff", status=1)
        self.assertIn("huge is left out of the patch", result.stderr)
        self.assertIn("b/small", result.stdout)
        self.assertIn("huge  8.0 GiB", self.diff("--stat"))

    def test_paths_start_at_the_current_directory(self):
        self.write("sub/keep")
        self.commit_all()
        self.change("echo 1 | tee top sub/inner sub-other")
        patch = self.diff(".", cwd=self.workspace / "sub")
        self.assertEqual([line for line in patch.splitlines() if line.startswith("diff")],
                         ["diff --git a/sub/inner b/sub/inner"])
        self.assertIn("outside the workspace", self.refused("diff", "/etc"))


class NoChange(ReviewCase):
    def test_before_any_run(self):
        self.assertEqual(self.diff() + self.diff("--stat"), "")
        self.assertIn("nothing to apply", self.apply())
        self.assertIn("no overlay named typo", self.refused("diff", "--name", "typo"))

    def test_opened_touched_or_put_back(self):
        for name in ("opened", "touched", "rewritten", "folder/moved"):
            self.write(name, "same\n")
        before = snapshot(self.workspace)
        said = self.change("""
            : >> opened; touch touched; rm rewritten; echo same > rewritten
            mv folder away; mv away folder; echo x > passing; rm passing""")
        self.assertEqual(said, "")
        self.assertEqual(self.diff() + self.diff("--stat"), "")
        self.apply()
        self.assertEqual(snapshot(self.workspace), before)

    def test_an_edit_that_keeps_size_and_time_is_a_change(self):
        self.write("file", "aaaa")
        self.change("cp -p file /tmp/old; printf bbbb > file; touch -r /tmp/old file")
        self.assertEqual(self.statuses(), {"file": "ready"})

    def test_the_private_home_is_not_reviewed(self):
        self.change("mkdir ~/.cache; echo 1 > ~/.cache/x; echo 1 > ~/.bashrc")
        self.assertEqual(self.changes(), {})
        self.apply()
        self.assertEqual(tree(self.home), {})
        self.assertEqual(self.shell("cat ~/.cache/x"), "1\n")


class Summary(ReviewCase):
    def test_counts_lines_and_folds_trees(self):
        self.write("edit", "a\nb\n")
        self.write("gone", "a\n")
        self.change("""
            printf 'a\\nc\\nd\\n' > edit; rm gone
            mkdir -p node_modules/a node_modules/b; touch node_modules/a/1 node_modules/b/2""")
        self.assertEqual(self.diff("--stat").splitlines(), [
            "Worth a close look; apply takes them:",
            "  A node_modules/  2 files added  (installed packages run when the project does)",
            "Changes:", "  M edit  +2 -1", "  D gone  +0 -1", "4 files changed"])

    def test_a_held_folder_in_a_package_is_one_line(self):
        self.change("mkdir -p node_modules/a/.idea/b; cd node_modules/a; touch 1 .idea/2 .idea/b/3")
        self.assertRegex(self.diff("--stat"), r"Held.*\n  A node_modules/a/.idea/  2 files added .*\n"
                                              r"Worth.*\n  A node_modules/  1 file added")

    def test_json(self):
        self.change(r"""printf abc > run; chmod 750 run; : > "$(printf 'x\377')" """)
        changes = self.changes()
        self.assertEqual(changes["run"], {
            "path": "run", "change": "added", "type": "file", "mode": "750", "size": 3,
            "status": "ready", "risk": "flagged", "reason": "it is newly executable"})
        self.assertEqual(changes["x\ufffd"]["path_hex"], "78ff")

    def test_work_follows_the_changes_and_not_the_workspace(self):
        def count_calls():
            log = self.root / "calls"
            self.native("strace", "-o", log, "-e", "trace=%file,getdents64",
                        *self.command("diff", "--stat"), env={"ASAN_OPTIONS": "detect_leaks=0"})
            return len(log.read_text().splitlines())

        self.write("src/file", "old\n")
        self.write("other/file")
        self.change("echo new > src/file")
        before = count_calls()
        for i in range(500):
            self.write(f"other/{i}/file")
        self.assertEqual(count_calls(), before)


class Terminal(ReviewCase):
    def on_terminal(self, **env):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        self.interpose("diff", stdout=slave, env={"TERM": "xterm", **env})
        os.close(slave)
        return os.read(master, 65536).decode()

    def test_colour_and_pager(self):
        self.change(r"printf 'text\033[2J\n' > file")
        paged = self.on_terminal(PAGER="sed s/^/paged:/ | tac")
        self.assertIn("paged:\x1b[32m+text\\033[2J\x1b[m", paged)
        plain = self.on_terminal(PAGER="tac", NO_COLOR="1")
        self.assertIn("+text", plain)
        self.assertNotIn("\x1b", plain)
