"""apply, discard and list, and what run says about the overlay."""

import json
import os
import pty
import shlex
import shutil
import subprocess

from harness import TIMEOUT, snapshot
from review.review_support import ReviewCase, across_file_systems, tree
from review.test_review_diff import ODD_NAMES


@across_file_systems
class Apply(ReviewCase):
    def test_every_type_replaces_every_other(self):
        makers = {"file": "echo {0} > {0}", "link": "ln -s target-{0} {0}",
                  "folder": "mkdir -p {0}/sub; echo x > {0}/sub/$(ls | wc -l)", "none": ":"}
        pairs = [(old, new, f"{old}-{new}") for old in makers for new in makers]
        self.native("sh", "-ec", "\n".join(makers[old].format(name) for old, _, name in pairs))
        self.assert_applies_as_natively(
            "\n".join(f"rm -rf {name}; " + makers[new].format(name) for _, new, name in pairs))

    def test_any_file_name(self):
        for name in ODD_NAMES:
            self.write(f"old/{name}/{name}", "old\n")
        self.assert_applies_as_natively("".join(
            f"mv old/{name} ./{name}; echo new >> ./{name}/{name}\n"
            for name in map(shlex.quote, ODD_NAMES)))

    def test_read_only_files_and_folders(self):
        self.write("locked/old", "old\n", 0o444)
        (self.workspace / "locked").chmod(0o555)
        self.write("opened/file")
        self.assert_applies_as_natively("""
            chmod u+w locked; rm -f locked/old; echo new > locked/new; chmod u-w locked
            mkdir -p cache/a; echo 1 > cache/a/f; chmod -R a-w cache; chmod 700 opened""")

    def test_a_tree_deeper_than_a_path_can_be(self):
        descend = "import os\nfor _ in range(600): {}; os.chdir('d' * 20)\n"
        make = descend.format("os.mkdir('d' * 20)") + "open('leaf', 'w').write('found')"
        self.change(f"python3 -c {shlex.quote(make)}")
        self.assertEqual(len(self.changes()), 1)
        self.apply()
        read = descend.format("pass") + "print(open('leaf').read())"
        self.assertEqual(self.native("python3", "-c", read).stdout, "found\n")

    def test_a_huge_sparse_file_stays_sparse(self):
        self.change("echo head > big; truncate -s 64G big; echo tail >> big")
        self.apply()
        self.assertLess((self.workspace / "big").stat().st_blocks, 10000)
        self.assertEqual(self.native("sh", "-c", "head -c5 big; tail -c5 big").stdout,
                         "head\ntail\n")

    def test_times_and_hard_links_are_kept(self):
        self.change("echo 1 > a; ln a b; echo 2 > c; touch -d @1000000 a c")
        self.apply()
        a, b, c = ((self.workspace / name).stat() for name in "abc")
        self.assertEqual((a.st_ino, a.st_nlink, c.st_nlink), (b.st_ino, 2, 1))
        self.assertEqual((a.st_mtime, c.st_mtime), (1000000, 1000000))

    def test_another_name_of_the_hosts_file_keeps_its_content(self):
        os.link(self.write("file", "old\n"), self.home / "outside")
        self.change("echo new > file")
        self.apply()
        self.assertEqual((self.read("file"), self.read(self.home / "outside")), ("new\n", "old\n"))

    def test_a_later_run_cannot_write_to_what_was_applied(self):
        self.change("echo 1 | tee alone linked; ln linked kept")
        self.apply("alone", "linked")
        before = snapshot(self.workspace)
        self.change("echo 2 | tee -a alone linked kept")
        self.assertEqual(snapshot(self.workspace), before)

    def test_by_path_leaves_the_rest_and_the_guests_view(self):
        for name in ("folder/a", "folder/b", "folder/c"):
            self.write(name, "old\n")
        self.change("rm -r folder; mkdir -p folder new/deep; echo new | tee folder/a new/deep/x y")
        self.apply("folder/a", "folder/b", "new/deep/x")
        self.assertEqual(sorted(tree(self.workspace)),
                         ["folder", "folder/a", "folder/c", "new", "new/deep", "new/deep/x"])
        self.assertEqual(sorted(self.changes()), ["folder/c", "y"])
        self.assertIn("no change at typo", self.refused("apply", "typo"))
        self.assertEqual(self.shell("ls folder; cat folder/a y"), "a\nnew\nnew\n")

    def test_json_gives_each_outcome(self):
        self.change("echo 1 | tee file .envrc")
        report = json.loads(self.interpose("apply", "--json", status=1).stdout)
        self.assertEqual({c["path"]: c["status"] for c in report["changes"]},
                         {"file": "applied", ".envrc": "held"})


class ApplyAsOrdinaryUser(Apply):
    ordinary_user = True


class Conflicts(ReviewCase):
    def test_nothing_that_the_host_did_is_lost(self):
        for name in ("both", "we-delete", "they-delete", "folder/old", "calm"):
            self.write(name, "old\n")
        self.change("echo guest | tee both they-delete created calm; rm -r we-delete folder")
        for name in ("both", "we-delete", "created", "folder/new"):
            self.write(name, "host\n")
        (self.workspace / "they-delete").unlink()
        self.assertIn("the host has changed it since", self.apply(status=1))
        self.assertEqual({path: content for path, (_, content) in tree(self.workspace).items()}, {
            "both": b"host\n", "we-delete": b"host\n", "created": b"host\n", "folder": None,
            "folder/new": b"host\n", "calm": b"guest\n"})
        self.assertEqual(self.statuses(), dict.fromkeys(
            ["both", "we-delete", "they-delete", "created", "folder/new"], "conflict"))

    def test_either_side_can_be_chosen(self):
        self.change("echo guest | tee ours theirs")
        self.write("ours", "host\n")
        self.write("theirs", "host\n")
        self.interpose("discard", "theirs")
        self.apply("--overwrite", "ours")
        self.assertEqual((self.read("ours"), self.read("theirs")), ("guest\n", "host\n"))

    def test_an_edit_that_keeps_size_and_time_is_noticed(self):
        path = self.write("file", "aaaa")
        status = path.stat()
        self.change("echo guest > file")
        self.write("file", "bbbb")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        self.apply(status=1)
        self.assertEqual(self.read("file"), "bbbb")

    def test_the_same_edit_on_both_sides_is_none(self):
        self.write("file", "old\n")
        self.change("echo new > file")
        self.write("file", "new\n")
        self.apply()

    def test_a_file_that_was_only_opened_yields_to_the_host(self):
        self.write("file", "old\n")
        self.change(": >> file")
        self.write("file", "host\n")
        self.apply()
        self.assertEqual(self.shell("cat file"), "host\n")

    def test_a_folder_that_the_host_made_a_symlink_is_not_followed(self):
        self.write("folder/file", "old\n")
        self.change("echo guest | tee folder/file folder/new")
        shutil.move(self.workspace / "folder", self.home / "moved")
        os.symlink(self.home / "moved", self.workspace / "folder")
        before = snapshot(self.home)
        self.apply(status=1)
        self.assertEqual(snapshot(self.home), before)


class OnTerminal(ReviewCase):
    def test_long_work_shows_progress(self):
        self.change("touch $(seq 200)")
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        self.native("strace", "-o", "/dev/null", "-e", "inject=linkat:delay_enter=3000",
                    *self.command("apply"), stderr=slave, env={"ASAN_OPTIONS": "detect_leaks=0"})
        os.close(slave)
        self.assertRegex(os.read(master, 65536).decode(), r"applying \d+ of 200")

    def test_takes_only_what_was_accepted(self):
        self.change("for name in a b c d; do echo text-$name > $name; done")
        self.begin_asking()
        for name, answer in zip("abc", "nyq"):
            self.assertIn(f"+text-{name}", self.question())
            self.answer(answer)
        self.assertEqual(self.process.wait(TIMEOUT), 1)
        self.assertEqual(sorted(tree(self.workspace)), ["b"])
        self.assertEqual(sorted(self.changes()), ["a", "c", "d"])

    def test_takes_no_bytes_but_those_shown(self):
        self.write("host-edits", "old\n")
        self.change("echo shown | tee host-edits swapped")
        self.begin_asking()
        self.question()
        self.assertIn("in use", self.refused("run", "--", "true"))
        self.write("host-edits", "host\n")
        self.answer("y")
        self.question()
        self.write(self.overlay() / "layers/workspace/upper/swapped", "other\n")
        self.answer("y")
        self.assertEqual(self.process.wait(TIMEOUT), 1)
        self.assertEqual(self.read("host-edits"), "host\n")
        self.assertFalse(self.exists("swapped"))

    def test_needs_a_terminal(self):
        self.assertIn("needs a terminal", self.refused("apply", "-i"))


class DiscardAndList(ReviewCase):
    def states(self):
        listed = json.loads(self.interpose("list", "--json").stdout)
        return {overlay["name"]: overlay["state"] for overlay in listed}

    def test_discard_drops_one_overlay(self):
        self.change("echo 1 > file; mkdir -p shut/in; chmod 0 shut")
        self.change("echo 2 > file", flags=["--name", "other"])
        self.interpose("discard")
        self.assertEqual(self.states(), {"other": "changed"})
        self.assertEqual(tree(self.workspace), {})

    def test_discard_by_path_brings_the_hosts_files_back(self):
        for name in ("edit", "folder/sub/a", "folder/b"):
            self.write(name, "old\n")
        self.change("echo new | tee edit added kept; rm -r folder")
        self.assertIn("nothing was discarded", self.refused("discard", "edit", "typo"))
        self.interpose("discard", "edit", "added", "folder/sub/a")
        self.assertEqual(sorted(self.changes()), ["folder/b", "kept"])
        self.assertEqual(self.shell("ls . folder; cat edit folder/sub/a"),
                         ".:\nedit\nfolder\nkept\n\nfolder:\nsub\nold\nold\n")

    def test_a_copy_shares_its_inode_number_with_no_other_file(self):
        for name in ("calm", "moved", "back"):
            self.write(name, "old\n")
        calm = self.shell("echo new | tee -a calm moved > /dev/null; mv back renamed; stat -c %i calm")
        (self.workspace / "moved").rename(self.workspace / "elsewhere")
        self.interpose("discard", "back")
        self.assertEqual(len(set(self.shell("stat -c %i *").split())), 5)
        self.assertEqual(self.shell("stat -c %i calm"), calm)

    def test_list_gives_size_age_and_state(self):
        self.assertEqual(self.states(), {})
        self.change("head -c 3000000 /dev/urandom > file")
        self.assertRegex(self.interpose("list").stdout,
                         rf"default +changed +2\.9 MiB +just now +{self.workspace}\n")
        self.apply()
        self.assertEqual(self.states(), {"default": "clean"})

    def test_an_overlay_outlives_its_workspace(self):
        self.change("echo 1 > file")
        self.workspace.rename(self.root / "gone")
        self.assertIn("orphaned", self.interpose("list", cwd=self.root).stdout)
        self.interpose("discard", "--workspace", self.workspace, cwd=self.root)
        self.assertEqual(self.interpose("list", cwd=self.root).stdout, "")

    def test_while_a_sandbox_runs_only_diff_and_list_work(self):
        process = self.start("run", "--", "sh", "-c", "echo 1 > file; echo ready; cat",
                             stdin=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), "ready\n")
        self.assertEqual(self.states(), {"default": "running"})
        self.assertIn("b/file", self.diff())
        for command in ("apply", "discard"):
            self.assertRegex(self.refused(command), "in use.*exec.*--name")


class WhatRunSays(ReviewCase):
    def test_the_closing_summary(self):
        self.write("edit")
        self.write("gone")
        said = self.change("""
            echo 1 | tee edit new .envrc; rm gone; mkdir -p node_modules/a; : > node_modules/a/b""")
        self.assertEqual(said.splitlines(), [
            "interpose: in the overlay: 2 files added, 1 modified, 1 deleted, changes in "
            "node_modules/; see them with interpose diff, keep them with interpose apply",
            "interpose: can run outside the sandbox, so apply will hold: .envrc"])

    def test_the_summary_names_the_overlay_or_is_absent(self):
        self.assertIn("interpose apply --name try", self.change(": > a", flags=["--name", "try"]))
        self.assertEqual(self.change(": > a", flags=["--rm"]),
                         "interpose: --rm dropped: 1 file added (a)\n")
        self.assertEqual(self.change("true", flags=["--rm"]), "")
        self.assertEqual(self.change(": > a", flags=["--quiet"]), "")

    def test_hidden_host_edits_are_named_at_the_start(self):
        for name in ("hidden", "calm", "visible"):
            self.write(name, "old\n")
        self.change("echo guest | tee hidden calm")
        self.write("hidden", "host\n")
        self.write("visible", "host\n")
        self.assertRegex(self.change("echo started >&2"),
                         r"\Ainterpose: the overlay hides newer host edits to hidden;.*\nstarted")
        self.interpose("discard", "hidden")
        self.assertNotIn("hides", self.change("true"))
