"""interpose run: exit statuses, streams, signals, overlays and its options."""

import signal
import struct
import subprocess

from harness import TIMEOUT, Case, in_every_way, snapshot


@in_every_way
class Basics(Case):
    def test_it_runs_on_our_kernel_and_says_nothing_itself(self):
        result = self.sandbox("uname", "-r")
        self.assertRegex(result.stdout, r"-interpose\n\Z")
        self.assertEqual(result.stderr, "")

    def test_exit_statuses(self):
        self.sandbox("sh", "-c", "exit 7", status=7)
        self.sandbox("sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)
        self.assertIn("no-such-program", self.sandbox("no-such-program", status=127).stderr)
        self.sandbox(self.write("data", "text"), status=126)
        self.sandbox(self.workspace, status=126)

    def test_the_workspace_is_unchanged_and_the_next_run_sees_the_writes(self):
        for name in ("edited", "gone", "moved/file", "mode", "touched", "linked"):
            self.write(name, "old\n")
        self.hand_over()
        before = snapshot(self.workspace)
        self.shell("echo new >> edited; rm gone; mv moved there; chmod 700 mode; touch touched;"
                   "ln linked twin; echo made > made; echo home > ~/file")
        self.assertEqual(snapshot(self.workspace), before)
        self.assertEqual(list(self.home.iterdir()), [])
        self.assertEqual(self.shell("cat edited there/file made ~/file; ls"),
                         "old\nnew\nold\nmade\nhome\n"
                         "edited\nlinked\nmade\nmode\nthere\ntouched\ntwin\n")

    def test_ro_and_rw(self):
        data, out = self.write(self.root / "data/file", "in"), self.write(self.root / "out/old")
        flags = ("--ro", data.parent, "--rw", out.parent)
        self.shell(f"cp {data} {out.parent}/new; rm {out}", flags=flags)
        self.assertEqual([path.read_text() for path in out.parent.iterdir()], ["in"])
        for action in (f"echo x > {data}", f"rm {data}", f"chmod 600 {data}"):
            self.assertIn("Read-only", self.sandbox("bash", "-c", action, flags=flags,
                                                    status=1).stderr)


class Options(Case):
    def test_name_and_rm_pick_the_overlay(self):
        self.shell("touch first")
        self.assertEqual(self.shell("ls; touch second", flags=["--name", "other"]), "")
        self.assertEqual(self.shell("ls; touch third", flags=["--rm"]), "")
        self.assertEqual(self.shell("ls", flags=["--name=other"]), "second\n")
        self.assertEqual(self.shell("ls"), "first\n")
        self.assertEqual(list(self.state.rglob("third")), [])
        self.assertEqual((self.state / "interpose").stat().st_mode & 0o777, 0o700)

    def test_an_overlay_in_use_is_refused(self):
        self.start_shell("echo ready; cat")
        self.assertRegex(self.refused("run", "--", "true"), "exec.*--name")
        self.sandbox("true", flags=["--name", "other"])

    def test_the_workspace_is_the_enclosing_work_tree(self):
        below = self.write("a/b/file").parent
        self.write("top", "seen\n")
        self.sandbox("cat", "../../top", cwd=below, status=1)
        self.commit_all()
        self.assertEqual(self.shell("pwd; cat ../../top", cwd=below), f"{below}\nseen\n")
        self.assertEqual(self.shell("pwd", cwd=self.home, flags=["--workspace", below]),
                         f"{below}\n")

    def test_a_workspace_inside_the_home_directory(self):
        file = self.write(self.home / "source code/project/file", "text")
        self.write(self.home / "source code/other/file")
        self.assertEqual(self.shell("cat file; ls ..; touch ~/own", cwd=file.parent),
                         "textproject\n")

    def test_rw_within_the_workspace(self):
        out = self.write("out/old").parent
        self.shell("touch out/new kept", flags=["--rw", "out"])
        self.assertTrue((out / "new").exists())
        self.assertFalse((self.workspace / "kept").exists())

    def test_env(self):
        output = self.shell('echo "$A|$B|${C-unset}|$LANG"', env={"A": "passed"},
                            flags=["--env", "A", "--env", "B=x=y z", "--env", "C"])
        self.assertEqual(output, "passed|x=y z|unset|C.UTF-8\n")

    def test_arguments_arrive_as_they_are(self):
        words = ["", "a b", "--rm", "\n", "\udcff", "x" * 100000]
        self.assertEqual(self.sandbox("printf", "%s|", *words).stdout, "|".join(words) + "|")


class Summary(Case):
    def test_it_names_changes_unless_quiet(self):
        self.assertIn("interpose diff", self.sandbox("touch", "new").stderr)
        self.assertEqual(self.sandbox("touch", "new", flags=["--quiet"]).stderr, "")

    def test_an_unknown_call_is_enosys_and_named(self):
        script = "import ctypes; ctypes.CDLL(None, use_errno=True).syscall(999);" \
                 "print(ctypes.get_errno())"
        result = self.sandbox("python3", "-c", script, flags=["--log", self.root / "log"])
        self.assertEqual(result.stdout, "38\n")
        self.assertRegex(result.stderr, "not supported: .*999")
        self.assertIn('"event":"unsupported"', (self.root / "log").read_text())

    def test_a_refused_debugger_is_named(self):
        result = self.sandbox("python3", "-c", "import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))")
        self.assertEqual(result.stdout, "-1\n")
        self.assertIn("not supported: ptrace", result.stderr)

    def test_a_program_outside_the_view_gets_its_flag(self):
        program = self.write(self.home / "tool", "#!/bin/sh\necho ran\n", 0o755)
        self.assertIn(f"--ro {program}", self.sandbox(program, status=127).stderr)
        self.assertEqual(self.sandbox(program, flags=["--ro", program]).stdout, "ran\n")

    def test_a_32_bit_program_gets_one_line(self):
        header = struct.pack("<4s5B7xHH5I6H", b"\x7fELF", 1, 1, 1, 0, 0, 2, 3, 1, 0x8048054, 52,
                             0, 0, 52, 32, 1, 0, 0, 0)
        segment = struct.pack("<8I", 1, 0, 0x8048000, 0x8048000, 91, 91, 5, 4096)
        program = self.write("old", header + segment + b"\x31\xc0\x40\x31\xdb\xcd\x80", 0o755)
        self.assertRegex(self.sandbox(program, status=126).stderr, r"\A[^\n]*32-bit[^\n]*\n\Z")


class Streams(Case):
    def test_pipes_carry_any_bytes(self):
        data = bytes(range(256)) * 20000
        self.assertEqual(self.sandbox("cat", input=data, text=False).stdout, data)

    def test_a_file_is_written_at_the_shared_offset(self):
        with open(self.root / "log", "w+", buffering=1) as log:
            log.write("before\n")
            self.shell("echo out; echo error >&2", stdout=log, stderr=log)
            log.write("after\n")
        self.assertEqual((self.root / "log").read_text(), "before\nout\nerror\nafter\n")

    def test_a_closed_pipe_ends_the_command(self):
        process = self.start("run", "--", "yes")
        process.stdout.read(10)
        process.stdout.close()
        self.assertEqual(process.wait(TIMEOUT), 128 + signal.SIGPIPE)

    def test_signals_reach_the_command(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            process = self.start_shell(
                f"trap 'exit 9' {number:d}; echo ready; sleep 100 & wait",
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
            process.send_signal(number)
            self.assertEqual(process.wait(TIMEOUT), 9)

    def test_the_run_ends_with_the_command_and_not_its_children(self):
        self.assertEqual(self.shell("sleep 1000 & echo done", stdin=subprocess.PIPE), "done\n")
