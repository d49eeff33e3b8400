"""Merging what both sides changed, resolving what is left, and taking a file hunk by hunk."""

from harness import TIMEOUT
from review.review_support import LINES, ReviewCase, across_file_systems, contents


def edited(*numbers, **texts):
    """LINES, with an x after each of these numbers; line_5="text" replaces a line."""
    lines = [texts.get(f"line_{number}", f"line {number}" + "x" * (number in numbers))
             for number in range(1, 41)]
    return "\n".join(lines) + "\n"


@across_file_systems
class Merge(ReviewCase):
    def test_however_the_sandbox_saved_the_file(self):
        self.write("new", edited(1))
        scripts = {"in-place": "cat new > in-place", "sed": "sed -i 1s/$/x/ sed",
                   "recreated": "rm recreated; cp new recreated",
                   "backup": "mv backup backup~; cp new backup; rm backup~"}
        for name in scripts:
            self.write(name, LINES)
        self.change("\n".join(scripts.values()))
        for name in scripts:
            self.write(name, edited(40))
        self.assertIn("4 merged", self.apply())
        self.assertEqual(contents(self.workspace), {"new": edited(1),
                                                    **dict.fromkeys(scripts, edited(1, 40))})
        self.assertEqual(self.shell("cat sed"), edited(1, 40))
        self.assertEqual(list((self.overlay() / "layers/workspace/base").iterdir()), [])

    def test_diff_shows_exactly_what_apply_writes(self):
        self.write("file", LINES)
        self.change("sed -i 10s/$/x/ file; chmod +x file")
        self.write("file", edited(13))
        self.assertIn("(merged with the host's edits)", self.diff("--stat"))
        self.assertEqual([self.changes()["file"][key] for key in ("status", "merged", "size")],
                         ["ready", True, len(edited(10, 13))])
        self.write(self.root / "copy/file", edited(13))
        self.native("git", "apply", input=self.diff(), cwd=self.root / "copy")
        self.apply()
        self.assertEqual(self.listing(self.workspace), self.listing(self.root / "copy"))
        self.assertEqual(self.read("file"), edited(10, 13))

    def test_each_side_keeps_its_change_of_mode(self):
        for name in ("ours", "theirs"):
            self.write(name, LINES)
        self.change("chmod 755 ours; sed -i 1s/$/x/ theirs")
        self.write("ours", edited(40))
        self.write("theirs", LINES, 0o600)
        self.apply()
        self.assertEqual([((self.workspace / name).stat().st_mode & 0o777, self.read(name))
                          for name in ("ours", "theirs")], [(0o755, edited(40)), (0o600, edited(1))])

    def test_what_is_not_merged(self):
        for name, start in (("same-line", ""), ("binary", "\0"), ("large", "x" * 5_000_000), (".envrc", "")):
            self.write(name, start + LINES)
        self.change("sed -i 2s/$/x/ same-line binary large .envrc")
        self.write("same-line", edited(line_2="host"))
        for name in ("binary", "large", ".envrc"):
            self.write(name, self.read(name) + "host\n")
        before = contents(self.workspace)
        self.apply(status=1)
        self.assertEqual(contents(self.workspace), before)
        self.assertEqual(len(list((self.overlay() / "layers/workspace/base").iterdir())), 2)
        self.assertEqual(self.statuses(), {"same-line": "conflict", "binary": "conflict", "large": "conflict",
                                           ".envrc": "held"})

    def test_masked_content_is_neither_kept_nor_merged(self):
        self.write(".env", "KEY=hunter2\n")
        self.write(".npmrc", f"_authToken=hunter2\n{LINES}")
        self.change("echo new | tee -a .env .npmrc")
        self.write(".npmrc", f"first\n_authToken=hunter2\n{LINES}")
        before = contents(self.workspace)
        self.assertNotIn("hunter2", self.diff() + self.apply("--markers", ".", status=1))
        self.assertEqual(contents(self.workspace), before)
        self.native("grep", "-r", "hunter2", self.state, status=1)

    def test_overwrite_takes_the_sandboxs_whole_file_if_it_names_it(self):
        for name in ("named", "other"):
            self.write(name, LINES)
        self.change("sed -i 1s/$/x/ named other")
        for name in ("named", "other"):
            self.write(name, edited(40))
        self.apply("--overwrite", "named", "--overwrite", ".")
        self.assertEqual(contents(self.workspace), {"named": edited(1), "other": edited(1, 40)})


class Conflicts(ReviewCase):
    def setUp(self):
        super().setUp()
        self.write("file", LINES)
        self.change("sed -i '1s/$/x/; 20s/.*/guest/' file")
        self.write("file", edited(40, line_20="host"))

    def test_markers(self):
        self.assertIn("conflict markers", self.apply("--markers", "file"))
        self.assertEqual(self.read("file"),
                         edited(1, 40, line_20="<<<<<<< host\nhost\n=======\nguest\n>>>>>>> sandbox"))
        self.undo()
        self.assertEqual(self.read("file"), edited(40, line_20="host"))
        self.assertEqual(self.shell("cat file"), edited(1, line_20="guest"))
        self.assertEqual(self.statuses(), {"file": "conflict"})

    def use_tool(self, command):
        for key, value in (("merge.tool", "mine"), ("mergetool.mine.cmd", command),
                           ("mergetool.mine.trustExitCode", "true")):
            self.git("config", "--global", key, value)

    def test_the_users_merge_tool(self):
        self.use_tool('for side in "$BASE" "$LOCAL" "$REMOTE"; do sed -n 20p "$side"; done > "$MERGED"')
        self.apply("--merge-tool", "file")
        self.assertEqual(self.read("file"), "line 20\nhost\nguest\n")

    def test_a_tool_that_gives_up_leaves_the_conflict(self):
        self.use_tool("false")
        self.assertIn("did not resolve", self.apply("--merge-tool", "file", status=1))
        self.assertEqual(self.read("file"), edited(40, line_20="host"))


class Hunks(ReviewCase):
    def setUp(self):
        super().setUp()
        self.write("file", LINES)
        self.change("sed -i '2s/$/x/; 20s/$/x/; 23s/$/x/; 39s/$/x/' file")

    def converse(self, *answers, status=1, **env):
        self.begin_asking(**env)
        shown = []
        for answer in answers:
            shown.append(self.question())
            self.answer(answer)
        self.assertEqual(self.process.wait(TIMEOUT), status)
        return shown

    def test_what_is_left_stays_in_the_overlay_and_merges_later(self):
        shown = self.converse("y", "n", "y")
        self.assertRegex(shown[1], r"(?s)\+line 20x.*\+line 23x.*\(2/3\)")
        self.assertEqual(self.read("file"), edited(2, 39))
        self.assertEqual(self.shell("cat file"), edited(2, 20, 23, 39))
        self.assertNotIn("39x", self.diff())
        self.write("file", edited(39, line_2="host"))
        self.apply()
        self.assertEqual(self.read("file"), edited(20, 23, 39, line_2="host"))

    def test_the_keys(self):
        for answers, taken in (("a", (2, 20, 23, 39)), ("n s y n d", (20,)), ("y q", (2,)),
                               ("n a", (20, 23, 39)),
                               ("j j y n n", (39,)), ("y K n n y", (39,)), ("g3 y d", (39,)),
                               ("/23x y k n n", (20, 23)), ("? p z y d", (2,))):
            with self.subTest(answers):
                self.converse(*answers.split(), status=int(len(taken) < 4))
                self.assertEqual(self.read("file"), edited(*taken))
                self.undo()

    def test_editing_a_hunk(self):
        self.converse("e", "d", EDITOR="sed -i s/2x/mine/")
        self.assertEqual(self.read("file"), edited(line_2="line mine"))
        self.apply(status=1)
        self.assertIn("line mine", self.read("file"))

    def test_an_edit_that_does_not_apply_is_asked_about_again(self):
        self.converse("e", "q", EDITOR="sed -i s/line/other/")
        self.assertIn("does not apply", self.process.stderr.read())
        self.assertEqual(self.read("file"), LINES)

    def test_the_hunks_of_a_merge(self):
        self.write("file", edited(10))
        self.converse("y", "d")
        self.assertEqual(self.read("file"), edited(2, 10))
        self.apply()
        self.assertEqual(self.read("file"), edited(2, 10, 20, 23, 39))

    def test_a_mode_a_last_line_and_a_rename(self):
        self.write("old")
        self.change("chmod +x file; printf end >> file; mv old renamed")
        self.assertIn("mode 644 to 755", self.converse("n", "n", "n", "y", "n")[0])
        self.assertEqual(contents(self.workspace), {"file": edited(39) + "end", "old": ""})
        self.assertEqual((self.workspace / "file").stat().st_mode & 0o777, 0o644)
