"""interpose exec."""

import contextlib
import os
import pty
import signal
import subprocess

from harness import Case, descendants, process_folder, wait_until


class Joining(Case):
    def setUp(self):
        super().setUp()
        self.commit_all()
        self.write("sub/.env", "KEY=made-up")
        self.running = self.start("run", "--env", "COLOUR=blue", "--pids", "20", "--", "sh", "-c",
                                  "echo first > /tmp/note; echo ready; read x",
                                  stdin=subprocess.PIPE)
        self.assertEqual(self.running.stdout.readline(), "ready\n")

    def join(self, script, **options):
        return self.interpose("exec", "--", "sh", "-c", script, **options)

    def start_joined(self, script):
        joined = self.start("exec", "--", "sh", "-c", f"echo ready; {script}")
        self.assertEqual(joined.stdout.readline(), "ready\n")
        return joined

    def held_files(self):
        held = []
        for pid in descendants(self.running.pid):
            for number in process_folder(pid, "fd"):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    held.append(os.readlink(f"/proc/{pid}/fd/{number}"))
        self.assertTrue(held)
        return held

    def finish(self):
        self.running.communicate("\n", 30)
        self.assertEqual(self.running.returncode, 0)

    def test_it_shares_files_processes_and_policy_but_not_the_callers_variables(self):
        result = self.join("cat /tmp/note .env; echo $COLOUR $OUTSIDE; pwd; pgrep -c sh; id -u",
                           cwd=self.workspace / "sub", env={"OUTSIDE": "x", "COLOUR": "red"})
        self.assertEqual(result.stdout.split(), ["first", "blue", str(self.workspace / "sub"), "2",
                                                 self.native("id", "-u").stdout.strip()])
        self.finish()

    def test_it_has_its_own_streams_and_status(self):
        result = self.join("tr a b; echo error >&2; exit 7", input="aa", status=7)
        self.assertEqual((result.stdout, result.stderr), ("bb", "error\n"))
        self.join("kill -USR1 $$", status=128 + signal.SIGUSR1)
        self.assertIn("not found", self.interpose("exec", "--", "missing", status=127).stderr)
        self.finish()

    def test_a_file_as_a_stream_is_written_and_let_go_of(self):
        with open(self.root / "output", "w") as output:
            for word in ("one", "two"):
                self.join(f"echo {word}", stdout=output)
        self.assertEqual((self.root / "output").read_text(), "one\ntwo\n")
        wait_until(lambda: str(self.root / "output") not in self.held_files(), "it is let go of")

    def test_it_gets_a_terminal_of_its_own_and_all_its_output_is_shown(self):
        master, slave = pty.openpty()
        with open(master, "rb") as screen:
            joined = self.start("exec", "--", "sh", "-c", "tty; seq 100000", stdin=slave,
                                stdout=slave)
            os.close(slave)
            self.assertRegex(screen.readline(), rb"/dev/pts/\d")
            self.assertEqual([int(screen.readline()) for _ in range(100000)][-1], 100000)
            self.assertEqual(joined.wait(30), 0)

    def test_a_signal_reaches_that_command_alone(self):
        joined = self.start_joined("exec sleep 60")
        joined.terminate()
        self.assertEqual(joined.wait(30), 128 + signal.SIGTERM)
        self.finish()

    def test_it_dies_with_its_caller_but_what_a_finished_one_left_runs_on(self):
        self.join("tail -f /dev/null > /dev/null 2>&1 &")
        self.start_joined("sleep 60; true").kill()
        wait_until(lambda: self.join("pgrep sleep", status=None).returncode == 1, "it is gone")
        self.join("pgrep tail")

    def test_it_is_killed_when_the_sandbox_ends_and_then_there_is_none_to_join(self):
        joined = self.start_joined("exec sleep 60")
        self.finish()
        self.assertEqual(joined.wait(30), 128 + signal.SIGKILL)
        self.assertIn("no sandbox is running", self.refused("exec", "--", "true"))

    def test_it_counts_against_the_limit_on_processes(self):
        for _ in range(19):
            self.start_joined("exec sleep 60")
        self.assertIn("no room", self.refused("exec", "--", "true"))
        self.finish()


class JoiningAsOrdinaryUser(Joining):
    ordinary_user = True
    namespaces = False
