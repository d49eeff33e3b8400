"""Commits, stashes and the index, when one side or both have moved."""

from review.git_case import GitCase

STATE = """git symbolic-ref -q HEAD || true; git for-each-ref; git status --porcelain; git ls-files -s -v
           git stash list --format='%H %gs'; cat $(git ls-files -co | sort -u) 2>&1 || true"""
INSIDE = "echo inside >> a; git commit -qam Inside"
OUTSIDE = "echo outside >> b; git commit -qam Outside"


class OnlyTheSandbox(GitCase):
    def assert_arrives_whole(self, script):
        expected = self.shell(f"{script}\n{STATE}")
        said = self.apply()
        self.assertEqual(self.host(STATE), expected)
        self.git("fsck", "--strict")
        self.assert_nothing_left()
        return said

    def test_commits_and_tags_are_shown_and_applied(self):
        said = self.change("""echo 1 >> a; git commit -qam First; git rm -q b; git commit -qm Second
                              git tag -am Tag v1""")
        self.assertIn("git's history", said)
        summary = self.diff("--stat")
        self.assertRegex(summary, r"refs/heads/main .*, 2 commits\n +\w+ Second\n +\w+ First\n")
        self.assertNotIn("objects", summary)
        self.assertEqual(list(self.refs()), ["refs/heads/main", "refs/tags/v1"])
        self.assert_arrives_whole("")

    def test_another_branch_is_announced(self):
        self.change(f"git switch -qc topic; {INSIDE}")
        self.assertIn("branch changes from main to topic", self.diff("--stat"))
        self.assertIn("branch changes from main to topic", self.diff())
        self.assertIn("branch has changed from main to topic", self.assert_arrives_whole(""))
        self.host("git switch -q -")
        self.assert_sound("Test")

    def test_a_detached_head(self):
        self.assert_arrives_whole(f"git switch -q --detach; {INSIDE}")

    def test_what_is_staged_and_stashed(self):
        self.assert_arrives_whole(f"""{INSIDE}; echo 1 >> b; git stash -qm One; echo 2 > new; git stash -qu
            echo staged >> b; git add b; echo more >> b; git mv a moved; : > later; git add -N later""")

    def test_unstaging_what_the_host_had_staged(self):
        self.host("echo staged >> a; echo staged >> b; git add a b")
        self.assert_arrives_whole("git reset -q a")
        self.assert_arrives_whole("git commit -qm Staged")

    def test_a_file_becomes_a_directory_and_so_does_a_branch(self):
        self.git("branch", "topic")
        self.assert_arrives_whole("""git rm -q a; mkdir a; echo 1 > a/c; git add a; git commit -qm Moved
                                     git branch -qD topic; git branch topic/one""")

    def test_a_merge_is_left_unfinished_on_either_side(self):
        self.host("git switch -qc topic; echo topic >> a; git commit -qam Topic; git switch -q main")
        self.assert_arrives_whole(f"{INSIDE}; git merge topic > /dev/null || true")
        self.assertEqual(self.commit_of("MERGE_HEAD"), self.commit_of("topic"))
        self.assert_arrives_whole("echo both > a; git commit -qam Merged")
        self.assertEqual(self.subjects("-1", "HEAD^2"), ["Topic"])
        self.assertFalse(self.exists(".git/MERGE_HEAD"))

    def test_a_rewritten_branch_is_pointed_out_and_its_commits_are_kept(self):
        old = self.commit_of("HEAD")
        dropped = self.shell(f"{INSIDE}; git rev-parse HEAD; git reset -q --hard HEAD~;"
                             "git commit -q --amend -m Other").strip()
        self.assertIn("dropping earlier ones", self.diff("--stat"))
        self.assert_arrives_whole("")
        self.host("git gc -q --prune=now")
        self.assertLessEqual({old, dropped}, set(self.git("rev-list", "--reflog").split()))

    def test_a_commit_that_only_the_start_of_a_reflog_has(self):
        old = self.shell("""git commit -q --allow-empty -m First; git rev-parse HEAD
                            git reflog expire --expire=now --all; git reset -q HEAD~""").strip()
        self.apply()
        self.assertIn(old, self.git("rev-list", "--reflog"))

    def test_the_hosts_soft_reset_leaves_a_sound_index(self):
        self.host("echo 1 >> a; git commit -qam Undone; git reset -q --soft HEAD~")
        self.assertEqual(self.shell("git fsck --no-dangling; git status --porcelain"), "M  a\n")

    def test_a_stash_whose_reflog_a_power_cut_took(self):
        self.change("echo 1 >> a; git stash -qm Kept")
        self.apply()
        stash = self.commit_of("refs/stash")
        self.interpose("undo")
        self.write(".git/refs/stash", stash + "\n")
        self.apply()
        self.assertEqual(self.git("stash", "list", "--format=%H"), stash + "\n")

    def test_a_deleted_branch_leaves_its_reflog(self):
        self.host("""git branch old $(git commit-tree -m One HEAD^{tree})
                     git branch -f old $(git commit-tree -m Two HEAD^{tree})""")
        self.assert_arrives_whole("git branch -qD old")
        self.assertLessEqual({"One", "Two"}, set(self.subjects("--reflog")))

    def test_a_stash_that_the_sandbox_drops_stays(self):
        self.host("echo stashed >> a; git stash -qm Mine")
        self.assertEqual(self.shell("git stash pop -q; cat a"), "a\nstashed\n")
        self.apply()
        self.assertIn("Mine", self.git("stash", "list"))

    def test_a_new_repository_in_a_plain_workspace(self):
        self.native("rm", "-rf", ".git")
        self.assert_arrives_whole("git init -q; git add a; git commit -qm First")

    def test_gc(self):
        self.assert_arrives_whole(f"{INSIDE}; git gc -q --prune=now")

    def test_naming_a_file_leaves_git_for_later(self):
        self.change(INSIDE)
        self.apply("a")
        self.assert_sound("Test", " M a\n")
        self.apply(".git")
        self.assert_sound("Inside")

    def test_discarding_git_keeps_the_files(self):
        self.change(INSIDE)
        self.interpose("discard", ".git")
        self.assertEqual(self.shell("git log --format=%s; git status --short"), "Test\n M a\n")


class Following(GitCase):
    def test_a_refreshed_index_is_no_change(self):
        self.change("touch a; git status")
        self.assertEqual(self.diff("--stat"), "")
        self.host(OUTSIDE)
        self.assertNotIn("hides", self.change(INSIDE))
        self.apply()
        self.assert_sound("Inside")
        self.assertEqual(self.subjects(), ["Inside", "Outside", "Test"])
        self.assertEqual(self.git("show", "HEAD:b"), "b\noutside\n")

    def test_a_running_sandbox_sees_commits_until_it_makes_one(self):
        sandbox = self.start_shell(f"""touch a; git status > /dev/null; echo ready
            read _; git log -1 --format=%s; git status --short; {INSIDE}; echo done
            read _; git log -1 --format=%s""")
        self.host(OUTSIDE)
        print(file=sandbox.stdin, flush=True)
        self.assertEqual([sandbox.stdout.readline() for _ in range(2)], ["Outside\n", "done\n"])
        self.host("git commit -q --allow-empty -m Later")
        self.assertEqual(sandbox.communicate("\n")[0], "Inside\n")

    def test_it_does_not_follow_past_a_file_that_it_has_edited(self):
        self.host("seq 9 > a; git commit -qam Lines")
        self.change("git status; sed -i s/9/nine/ a")
        self.host("sed -i s/1/one/ a; git commit -qam Outside")
        self.change("git commit -qam Inside")
        self.merge_as_told(self.apply(status=1))
        self.assertRegex(self.read("a"), r"^one\n(.\n)*nine\n$")

    def test_a_commit_of_a_file_that_hid_the_hosts_does_not_go_in(self):
        self.change("echo inside > a")
        self.host("echo outside > a; git commit -qam Outside")
        self.change("git commit -qam Inside")
        self.assertIn("undoes the host's commit of a", self.apply(status=1))
        self.assert_sound("Outside")

    def test_nor_in_any_other_form(self):
        commit = "git commit -qam Inside"
        cases = [("echo host >> a", commit, "echo 1 >> b; git commit -qam Later"),
                 ("echo host >> a", commit, "echo more >> a"),
                 ("echo host >> a", f"git switch -qc side; {commit}; git switch -q -", ":"),
                 ("echo host >> a", "git add a", ":"), ("git rm -q a", f"git add a; {commit}", ":")]
        for before, inside, after in cases:
            with self.subTest(before=before, inside=inside, after=after):
                self.change("echo guest >> a")
                self.host(f"{before}; git commit -qam Host")
                self.change(inside)
                self.host(after)
                self.assertIn("undoes the host's commit of a", self.apply(status=1))
                self.assertNotIn("Inside", self.subjects("--all"))
                self.assertEqual(self.git("diff", "--cached"), "")
                self.interpose("discard")
                self.host("git reset -q --hard")

    def test_a_hidden_edit_that_is_not_committed_holds_nothing_up(self):
        self.host("seq 20 > a; git commit -qam Long")
        self.change("echo guest >> a")
        self.host("sed -i 1s/.*/host/ a")
        self.change("git commit -qam Inside")
        self.apply()
        self.assert_sound("Inside", " M a\n")

    def test_a_discarded_file_hides_nothing(self):
        self.change("echo guest >> a")
        self.host("echo host >> a; git commit -qam Host")
        self.change("git log -1")
        self.interpose("discard", "a")
        self.change("echo again >> a; git commit -qam Inside")
        self.apply()
        self.assert_sound("Inside")

    def test_a_run_that_leaves_git_alone_does_not_start_it(self):
        self.write(self.root / "bin/git",
                   f"#!/bin/sh\n: > {self.root}/started; exec /usr/bin/git \"$@\"", 0o755)
        self.environment["PATH"] = f"{self.root}/bin:{self.environment['PATH']}"
        self.change("echo 1 >> a")
        self.assertFalse(self.exists(self.root / "started"))
        self.change("cat .git/HEAD")
        self.assertTrue(self.exists(self.root / "started"))


class BothSides(GitCase):
    def test_the_branch_arrives_aside_and_merges_as_told(self):
        self.change(f"mkdir -p new/deep; echo 1 > new/deep/c; git add new; {INSIDE}")
        self.host(OUTSIDE)
        self.assertIn("# +inside", self.diff())
        self.assertEqual(self.changes(), {})
        said = self.apply(status=1)
        self.assert_sound("Outside")
        self.assertEqual(self.subjects("interpose/default/main"), ["Inside", "Test"])
        self.assertEqual(self.shell("git log -1 --format=%s; cat a"), "Inside\na\ninside\n")
        self.merge_as_told(said)
        self.assertEqual((self.read("a"), self.read("b")), ("a\ninside\n", "b\noutside\n"))
        self.assert_nothing_left()

    def test_uncommitted_changes_wait_for_the_merge(self):
        self.change(f"{INSIDE}; echo more >> a; echo 1 > new; git add new")
        self.host(OUTSIDE)
        said = self.apply(status=1)
        self.assertEqual(self.statuses(), {"a": "waiting", "new": "waiting"})
        self.assert_sound("Outside")
        self.merge_as_told(said)
        self.apply()
        self.assertEqual(self.git("status", "--porcelain"), " M a\nA  new\n")
        self.assertEqual(self.read("a"), "a\ninside\nmore\n")
        self.assert_nothing_left()

    def test_a_branch_aside_moves_only_forwards(self):
        self.change(INSIDE)
        self.host(OUTSIDE)
        self.apply(status=1)
        self.change("git commit -q --allow-empty -m Second")
        self.apply(status=1)
        self.change("git commit -q --amend --allow-empty -m Third")
        self.apply(status=1)
        self.assertEqual(self.git("for-each-ref", "--format=%(refname:short) %(subject)",
                                  "refs/heads/interpose"),
                         "interpose/default/main Second\ninterpose/default/main-2 Third\n")

    def test_overwriting_keeps_the_hosts_stash_and_reflog(self):
        self.change(INSIDE)
        self.host(f"{OUTSIDE}; git branch mine; echo 1 >> b; git stash -qm Mine")
        reflog = self.git("reflog", "--format=%H %gs")
        self.apply(status=1)
        self.apply("--overwrite", ".git")
        self.assert_sound("Inside", " M b\n")
        self.assertIn("Mine", self.git("stash", "list"))
        self.assertEqual(self.subjects("-1", "mine"), ["Outside"])
        self.assertTrue(self.git("reflog", "--format=%H %gs").endswith(reflog))

    def test_a_host_that_has_switched_stays_where_it_is(self):
        self.change(INSIDE)
        self.host("git switch -qc other")
        self.assertIn("stays on other", self.apply())
        self.assert_sound("Test")
        self.assertEqual(self.subjects("main"), ["Inside", "Test"])
        self.assert_nothing_left()

    def test_a_commit_that_the_host_dropped_does_not_come_back(self):
        self.host(OUTSIDE)
        self.change(INSIDE)
        self.host("git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now")
        self.change("git fsck; git commit -q --allow-empty -m More")
        self.apply(status=1)
        self.assert_sound("Test")
        self.assertEqual(self.subjects("interpose/default/main"), ["More", "Inside", "Outside", "Test"])

    def test_the_sandboxs_gc_removes_nothing_of_the_hosts(self):
        self.host(f"git switch -qc old; {OUTSIDE}; git switch -q main")
        self.change("git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now")
        self.git("branch", "kept", "old")
        self.apply()
        self.assertEqual(self.git("show", "kept:b"), "b\noutside\n")
        self.assert_sound("Test")

    def test_the_host_stages_packs_and_switches_during_a_run(self):
        sandbox = self.start_shell(f"{INSIDE}; echo ready; read _; git commit -q --allow-empty -m Second")
        self.host("echo staged >> b; git add b; git gc -q; git switch -qc other; git switch -q main")
        sandbox.communicate("\n")
        self.apply()
        self.assert_sound("Second", "M  b\n")

    def test_both_stage_one_file_and_both_versions_are_kept(self):
        self.change("git update-index --cacheinfo 100644 $(echo inside | git hash-object -w --stdin) a")
        self.host("echo outside > a; git add a")
        self.assertIn("SANDBOX_HEAD", self.apply())
        self.assertEqual(self.git("show", ":a", "SANDBOX_HEAD:a"), "outside\ninside\n")

    def test_resetting_to_an_older_commit_does_not_undo_the_hosts(self):
        self.change("git tag mark")
        self.host(f"echo 1 > new; git add new; {OUTSIDE}")
        self.change("git reset -q --hard; git clean -qf")
        self.apply()
        self.assert_sound("Outside")
        self.assertEqual(self.git("tag"), "mark\n")

    def test_the_sandboxs_git_cannot_take_a_later_commit_out_of_a_file(self):
        self.host("seq 20 > b; git commit -qam Long")
        self.change("git branch x")
        self.host("sed -i 1s/.*/host/ b; git commit -qam Host")
        self.change("git checkout -q -- .; echo guest >> b")
        self.apply()
        self.assertRegex(self.read("b"), r"\Ahost\n2\n[\d\n]*guest\n\Z")

    def test_the_merge_works_where_the_sandbox_committed_the_hosts_edits(self):
        self.host("echo edit >> b; echo new > 'un tracked'")
        self.change("git add -A; git commit -qm Inside")
        self.host("echo c > c; git add c; git commit -qm Host")
        self.merge_as_told(self.apply(status=None))
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assertEqual(self.git("show", "HEAD:b", "HEAD:un tracked"), "b\nedit\nnew\n")

    def test_a_reset_that_the_host_has_overtaken_is_named(self):
        self.host("echo bad >> a; git commit -qam Bad")
        self.change("git reset -q --hard HEAD~")
        self.host("echo 1 >> b; git commit -qam Host")
        said = self.apply()
        self.assertIn("rewound or deleted main", said)
        self.assertNotIn("git merge", said)
        self.assert_sound("Host")

    def test_a_tag_that_both_made(self):
        self.change("git tag -am Inside v1")
        self.git("tag", "-am", "Outside", "v1")
        self.apply()
        self.assertEqual(self.git("tag", "--format=%(refname:short) %(subject)"),
                         "interpose/default/v1 Inside\nv1 Outside\n")

    def test_a_git_command_at_work_on_the_host_stops_the_apply(self):
        self.change(INSIDE)
        self.write(".git/index.lock")
        self.assertIn("nothing was applied", self.refused("apply"))
        self.native("rm", ".git/index.lock")
        self.assert_sound("Test")

    def test_discarding_a_push_says_that_the_host_is_stale(self):
        remote = self.root / "remote.git"
        self.host(f"git init -q --bare {remote}; git remote add origin {remote}; git push -q origin main")
        push = f"{INSIDE}; git push -qf origin main"
        self.change(push, flags=["--rw", remote])
        self.assertRegex(self.interpose("discard").stderr, "origin/main.*git fetch")
        self.assertRegex(self.change(f"echo 2 >> b; {push}", flags=["--rw", remote, "--rm"]),
                         "origin/main.*git fetch")


class BothSidesAsOrdinaryUser(BothSides):
    ordinary_user = True
    namespaces = False
