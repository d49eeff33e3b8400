"""interpose trace, and the backtrace of a guest that dies of a fault."""

import json
import re
import struct
import subprocess

from harness import Case, part_of, process_file, wait_until

PRELUDE = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEPT __attribute__((noipa))
"""
CRASH = """
KEPT void inner(volatile int *pointer) { *pointer = 1; }
KEPT void outer(void) { inner((int *)16); getpid(); }
int main(void) { outer(); return 0; }
"""


class TraceCase(Case):
    def compile(self, source, *options):
        self.native("gcc", "-O2", "-w", "-pthread", *options, "-o", "program", "-x", "c", "-",
                    input=PRELUDE + source)
        return "./program"

    def trace(self, *arguments, **options):
        return self.interpose("trace", "--quiet", *arguments, **options).stderr

    def events(self, *arguments, **options):
        lines = self.trace("--json", *arguments, **options).splitlines()
        return [json.loads(line) for line in lines]

    def calls(self, *arguments):
        return [event["call"] for event in self.events(*arguments) if event["event"] == "call"]


class Calls(TraceCase):
    def test_no_call_is_missed(self):
        program = self.compile("""int main(void) {
            sigset_t set = {0};
            for (int i = 0; i < 300; i++) {
                getpid(); sigprocmask(SIG_BLOCK, &set, 0); syscall(SYS_futex, &i, 1, 1);
                munmap(mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
                close(open("program", O_RDONLY)); access("missing", F_OK);
            }
        }""", "-static")
        natively = re.findall(r"^(\w+)\(", self.native("strace", program).stderr, re.MULTILINE)
        self.assertEqual(["execve", *self.calls(program)], natively)

    def test_arguments_and_results_are_decoded(self):
        program = self.compile(r"""int main(void) {
            char bytes[99];
            int file = open("new\n", O_RDWR | O_CREAT | O_CLOEXEC, 0640);
            writev(file, (struct iovec[]){{"a\"\033" "1", 4}}, 1);
            pread(file, bytes, 99, 1);
            write(file, "0123456789012345678901234567890123456789", 40);
            lseek(file, -1, SEEK_END);
            open((char *)8, O_RDONLY);
            struct sockaddr_in address = {AF_INET, htons(8123), {htonl(INADDR_LOOPBACK)}};
            bind(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), (void *)&address, 16);
            syscall(9999, 1, 2, 3, 4, 5, 6);
            execl("/bin/sh", "sh", "-c", "exit 3", NULL);
        }""")
        output = self.trace(program, status=3)
        lines = [re.sub(r"^\[pid +2\] | <\d+\.\d{6}>$", "", line) for line in output.splitlines()]
        for line in (r'openat(AT_FDCWD, "new\n", O_RDWR|O_CREAT|O_CLOEXEC, 0640) = 3',
                     r'writev(3, [{iov_base="a\"\0331", iov_len=4}], 1) = 4',
                     r'pread64(3, "\"\0331", 99, 1) = 3',
                     'write(3, "01234567890123456789012345678901"..., 40) = 40',
                     "lseek(3, -1, SEEK_END) = 43",
                     "openat(AT_FDCWD, 0x8, O_RDONLY) = -1 EFAULT (Bad address)",
                     "socket(AF_INET, SOCK_STREAM|SOCK_CLOEXEC, 0) = 4",
                     'bind(4, {sa_family=AF_INET, port=8123, address="127.0.0.1"}, 16) = 0',
                     "syscall_9999(0x1, 0x2, 0x3, 0x4, 0x5, 0x6) = -1 ENOSYS "
                     "(Function not implemented)",
                     "exit_group(3) = ?", "+++ exited with 3 +++"):
            self.assertIn(line, lines)
        self.assertIn('execve("/bin/sh", ["sh", "-c", "exit 3"], ', output)

    def test_structures_are_decoded_as_far_as_they_were_filled(self):
        program = self.compile("""int main(void) {
            char one[3], two[9] = "stale";
            int pair[2], status;
            struct iovec in[] = {{one, 3}, {two, 9}};
            socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
            sendmsg(pair[0], &(struct msghdr){.msg_iov = &(struct iovec){"abcd", 4}, .msg_iovlen = 1}, 0);
            poll(&(struct pollfd){pair[1], POLLIN}, 1, 0);
            recvmsg(pair[1], &(struct msghdr){.msg_iov = in, .msg_iovlen = 2}, MSG_PEEK);
            readv(pair[1], in, 2);
            struct sockaddr_in address;
            getsockname(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, &(socklen_t){16});
            sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN, .sa_flags = SA_RESTART}, 0);
            setrlimit(RLIMIT_CPU, &(struct rlimit){500, RLIM_INFINITY});
            if (fork() == 0)
                raise(SIGKILL);
            wait(&status);
        }""")
        output = self.trace(program)
        filled = '[{iov_base="abc", iov_len=3}, {iov_base="d", iov_len=9}]'
        for text in ('sendmsg(3, {msg_name=NULL, msg_iov=[{iov_base="abcd", iov_len=4}], ',
                     "poll([{fd=4, events=POLLIN}], 1, 0) = 1",
                     f"recvmsg(4, {{msg_name=NULL, msg_iov={filled}, ", f"readv(4, {filled}, 2) = 4",
                     'getsockname(5, {sa_family=AF_INET, port=0, address="0.0.0.0"}, ',
                     "(SIGPIPE, {sa_handler=SIG_IGN, sa_mask=[], sa_flags=SA_RESTORER|SA_RESTART}, NULL",
                     "RLIMIT_CPU, {rlim_cur=500, rlim_max=RLIM_INFINITY}, NULL) = 0",
                     "wait4(-1, [killed by SIGKILL], 0, NULL) = 3"):
            self.assertIn(text, output)

    def test_children_signals_and_json(self):
        events = self.events("-e", "chdir,kill", "sh", "-c",
                             "(cd '/\"') 2>/dev/null; kill -TERM $$", status=143)
        for event in events:
            self.assertGreater(event.pop("time"), 1e9)
            self.assertGreaterEqual(event.pop("seconds", 0), 0)
        self.assertEqual(events[:2], [
            {"event": "call", "pid": 3, "tid": 3, "call": "chdir", "number": 80,
             "arguments": ['"/\\""'], "result": -1, "error": "ENOENT"},
            {"event": "exit", "pid": 3, "tid": 3, "status": 2}])
        self.assertEqual([(e["event"], e.get("signal")) for e in events[-3:]],
                         [("call", None), ("signal", "SIGTERM"), ("exit", "SIGTERM")])

    def test_a_call_that_hangs_is_shown_before_it_ends(self):
        log = self.root / "log"
        process = self.start("trace", "-o", log, "-e", "read", "cat", stdin=subprocess.PIPE)
        wait_until(lambda: log.exists() and re.search(r"read\(0, .* <unfinished", log.read_text()),
                   "the read is announced")
        self.assertEqual(process.communicate("text"), ("text", ""))
        self.assertRegex(log.read_text(), r'<\.\.\. resumed> read\(0, "text", \d+\) = 4')

    def test_filters(self):
        everything = set(self.calls("true"))
        for words, expected in ((["-e", "trace=close,brk"], {"close", "brk"}),
                                (["-e", "!close", "-e", "!brk"], everything - {"close", "brk"}),
                                (["-e", "%memory", "-e", "!m*"], {"brk"}),
                                (["-e", "%process"], {"exit_group"})):
            self.assertEqual(set(self.calls(*words, "true")), expected)
        self.assertEqual(set(self.calls("-e", "%file", "true")), {"access", "openat", "newfstatat"})

    def test_counts(self):
        program = self.compile("int main(void) { for (int i = 0; i < 500; i++) dup2(i % 5 - 1, 9); }")
        self.assertRegex(self.trace("-c", program), r"(?s) 500 +200 dup2\n.* total\n\Z")
        (row,) = self.events("-c", "-e", "dup2", program)
        self.assertEqual((row["call"], row["calls"], row["errors"]), ("dup2", 500, 200))

    def test_bad_options(self):
        self.assertIn("did you mean openat?", self.refused("trace", "-e", "opneat", "true"))
        self.assertIn("needs a command", self.refused("trace"))
        self.assertIn("cannot go with", self.refused("trace", "-c", "--stack", "true"))
        self.assertIn("cannot write", self.refused("trace", "-o", "missing/log", "true"))
        (self.workspace / "link").symlink_to(self.write("kept", "text"))
        self.assertIn("symlink", self.refused("trace", "-o", "link", "true"))
        self.assertEqual((self.workspace / "kept").read_text(), "text")
        self.assertIn("disk full", self.refused("trace", "-o", "/dev/full", "true"))


class Stacks(TraceCase):
    def functions(self, frames):
        return [match[1] for frame in frames
                if (match := re.search(r"/program\((inner|outer|main|worker|handler)\+", frame))]

    def test_through_threads_and_handlers_without_frame_pointers(self):
        program = self.compile("""
            KEPT void handler(int number) { umask(0); getpid(); }
            KEPT void inner(void) { raise(SIGUSR1); getpid(); }
            KEPT void *worker(void *unused) { inner(); return 0; }
            int main(void) {
                pthread_t thread;
                signal(SIGUSR1, handler);
                pthread_create(&thread, 0, worker, 0);
                pthread_join(thread, 0);
            }""", "-fomit-frame-pointer")
        event = self.events("--stack", "-e", "umask", program)[1]
        self.assertIn("libc.so.6(umask+", event["stack"][0])
        self.assertEqual(self.functions(event["stack"]), ["handler", "inner", "worker"])

    def test_a_fault_in_a_run(self):
        for options in ([], ["-static"], ["-no-pie"]):
            said = self.sandbox(self.compile(CRASH, *options), status=139).stderr.splitlines()
            self.assertEqual(said[0], "interpose: program (pid 2) died of SIGSEGV at address 0x10")
            self.assertEqual(self.functions(said), ["inner", "outer", "main"])

    def test_a_program_that_exists_only_inside(self):
        self.compile(CRASH)
        said = self.sandbox("sh", "-c", "cp program /tmp; /tmp/program", status=139).stderr
        self.assertEqual(self.functions(said.splitlines()), ["inner", "outer", "main"])

    def test_a_call_through_null(self):
        program = self.compile("void (*volatile nothing)(void); int main(void) { nothing(); }")
        fault = self.events("-e", "umask", program, status=139)[0]
        self.assertEqual((fault["event"], fault["stack"][0]), ("fault", "? [0x0]"))
        self.assertEqual(self.functions(fault["stack"]), ["main"])

    def test_silence_if_the_command_succeeds_or_with_quiet(self):
        program = self.compile(CRASH)
        self.assertNotIn("interpose", self.sandbox("sh", "-c", f"{program}; true").stderr)
        self.assertEqual(self.sandbox(program, flags=["--quiet"], status=139).stderr, "")

    def test_a_damaged_program_and_odd_names_do_no_harm(self):
        path = self.workspace / self.compile(CRASH)
        image = bytearray(path.read_bytes().replace(b"inner\0", b"i\x1b[2J\0"))
        self.write(path, bytes(image))
        self.assertIn("program(i?[2J+", self.sandbox(path, status=139).stderr)
        (sections,) = struct.unpack_from("<Q", image, 40)
        image[sections:] = b"\2\0\0\0" * ((len(image) - sections) // 4)
        self.write(path, bytes(image))
        self.assertIn("program(+0x", self.sandbox(path, status=139).stderr)

    def test_the_unwinder_is_confined_and_may_die(self):
        log = self.root / "log"
        process = self.start("trace", "--stack", "-o", log, "-e", "read", "cat",
                             stdin=subprocess.PIPE)
        wait_until(lambda: log.exists() and "read(0" in log.read_text(), "cat reads")
        pid = part_of(process, "unwind")
        self.assertIn("Seccomp:\t2", process_file(pid, "status"))
        self.native("kill", "-KILL", str(pid))
        self.assertEqual(process.communicate("text"), ("text", ""))
        self.assertEqual(process.returncode, 0)


class StacksAsOrdinaryUser(Stacks):
    ordinary_user = True
    namespaces = False
