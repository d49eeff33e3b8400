"""Standard streams that are files, pipes and sockets."""

import os
import shlex
import socket
import subprocess

from harness import Case, wait_until


class Streams(Case):
    def around(self, script):
        """Runs a host script in which `box COMMAND` is a sandbox."""
        words = shlex.join(map(str, self.command("run", "--quiet", *self.run_options, "--")))
        return self.native("bash", "-ec", f'box() {{ {words} "$@"; }}; {script}').stdout

    def test_a_file_is_shared_with_the_shell_or_appended_to(self):
        output = self.around("{ echo 1; box sh -c 'echo 2; echo 3 >&2'; echo 4; } > ../log 2>&1; "
                             "box echo 5 >> ../log; cat ../log")
        self.assertEqual(output, "1\n2\n3\n4\n5\n")

    def test_unread_input_is_left_for_the_next_program(self):
        self.write(self.root / "lines", "1\n2\n3\n")
        self.assertEqual(self.around("{ box head -n1; echo -; cat; } < ../lines"), "1\n-\n2\n3\n")
        self.assertEqual(self.around("seq 3 | { box sh -c 'read x'; cat; }"), "2\n3\n")

    def test_an_input_file_cannot_be_written_through_proc(self):
        lines = self.write(self.root / "lines", "1\n")
        self.around("! box sh -c 'echo 2 > /dev/stdin' < ../lines")
        self.assertEqual(lines.read_text(), "1\n")

    def test_output_and_errors_keep_their_order(self):
        output = self.around("box sh -c 'for i in $(seq 200); do echo $i >&$((i % 2 + 1)); done' 2>&1")
        self.assertEqual(output.split(), [str(number) for number in range(1, 201)])

    def test_streams_have_names_in_dev(self):
        script = "box sh -c 'cat /dev/stdin > /dev/stdout; echo b >> /dev/stderr'"
        self.assertEqual(self.around(f"echo a | {script} 2>&1"), "a\nb\n")
        self.assertEqual(self.around(f"{script} <<< a > ../log 2>&1; cat ../log"), "a\nb\n")

    def test_closing_output_is_seen_at_once(self):
        process = self.start("run", "--", "sh", "-c", "echo bye; exec >&-; read x",
                             stdin=subprocess.PIPE)
        self.assertEqual(process.stdout.read(), "bye\n")
        self.assertIsNone(process.poll())

    def test_a_full_pipe_holds_up_only_its_writer(self):
        process = self.start("run", "--", "sh", "-c", "yes & sleep 0.2; echo alive >&2; kill $!")
        self.assertEqual(process.stderr.readline(), "alive\n")
        wait_until(lambda: process.poll() is not None, "the sandbox ends")

    def test_closed_streams_are_no_obstacle(self):
        self.assertEqual(self.around("box echo fine <&- 2>&-"), "fine\n")

    def test_a_full_device_gives_its_error(self):
        self.assertIn("No space left", self.around("! box echo x 2>&1 > /dev/full"))

    def test_node_uses_a_socket_and_leaves_it_blocking(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = self.start("run", "--", "node", "-e", "process.stdin.pipe(process.stdout)",
                                 stdin=theirs, stdout=theirs,
                                 env={"PATH": os.environ["PATH"]})
            ours.settimeout(60)
            ours.sendall(b"echo")
            self.assertEqual(ours.recv(10), b"echo")
            self.assertTrue(os.get_blocking(theirs.fileno()))
            ours.shutdown(socket.SHUT_WR)
            self.assertEqual(process.wait(60), 0)


class OrdinaryStreams(Streams):
    ordinary_user = True
    namespaces = False
