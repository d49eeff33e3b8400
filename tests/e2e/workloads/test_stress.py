"""The kernel under strain. INTERPOSE_STRESS=full gives each stressor a minute, and the job 500 runs."""

import os

from harness import Case

SECONDS, RUNS = (60, 500) if os.environ.get("INTERPOSE_STRESS") == "full" else (1, 5)
# Small enough that a round ends within a second on a busy machine.
SIZES = {"mmap": ("--mmap-bytes", "256k"), "hdd": ("--hdd-bytes", "4m")}

# Workers, the thread pool and a child's pipes, after a line that says the handler is in place.
JOB = """
const {Worker, isMainThread, parentPort, workerData} = require("worker_threads");
const {promisify} = require("util");
const fs = require("fs/promises");
const zlib = require("zlib");
const digest = data => require("crypto").createHash("sha256").update(data).digest("hex");

async function work(seed) {
    let value = seed;
    const numbers = new Float64Array(50000).map(() => value = Math.sin(value) * 1000 + 1);
    await fs.writeFile(`part${seed}`, await promisify(zlib.gzip)(numbers));
    return digest(await promisify(zlib.gunzip)(await fs.readFile(`part${seed}`)));
}

async function main() {
    const parts = [1, 2, 3].map(workerData => new Promise((resolve, reject) =>
        new Worker(__filename, {workerData}).on("message", resolve).on("error", reject)));
    const child = promisify(require("child_process").execFile)("seq", ["50000"]);
    console.log(await Promise.all(parts), digest((await child).stdout));
}

if (isMainThread) {
    process.on("SIGWINCH", () => {});
    console.log("ready");
    main();
} else {
    work(workerData).then(result => parentPort.postMessage(result));
}
"""

RAIN = """
import itertools, os, signal, subprocess, sys, time

for run in range(int(sys.argv[1])):
    job = subprocess.Popen(["node", "job.js"], stdout=subprocess.PIPE, bufsize=0, process_group=0)
    job.stdout.readline()
    drops = itertools.cycle([signal.SIGWINCH] * 8 + [signal.SIGSTOP, signal.SIGCONT, signal.SIGCHLD])
    while job.poll() is None:
        os.killpg(job.pid, next(drops))
        time.sleep(0.001)
    print(job.returncode, job.communicate()[0])
"""


class Stress(Case):
    ordinary_user = True

    def strain(self, *command, seconds):
        result = self.sandbox(*command, timeout=100 + seconds)
        self.assertNotRegex(result.stderr, "interpose: (?!not supported|in the overlay)")
        return result

    def stress(self, *stressors):
        self.use("stress-ng")
        for stressor in stressors:
            with self.subTest(stressor):
                result = self.strain("stress-ng", f"--{stressor}", "1", "--verify", "--metrics-brief",
                                     "--timeout", str(SECONDS), *SIZES.get(stressor, ()), seconds=SECONDS)
                # The metrics give the count of operations, so a stressor that skips itself fails.
                self.assertRegex(result.stdout + result.stderr, rf"\] {stressor} +[1-9]")

    def test_processes_signals_and_futexes(self):
        self.stress("fork", "vfork", "signal", "sigq", "futex")

    def test_memory_streams_and_files(self):
        self.stress("mmap", "pipe", "epoll", "sock", "rename", "hdd")

    def test_a_threaded_job_gives_one_output_under_a_rain_of_signals(self):
        self.use("node")
        self.write("job.js", JOB)
        expected = self.native("node", "job.js", text=False).stdout.removeprefix(b"ready\n")
        result = self.strain("python3", "-c", RAIN, str(RUNS), seconds=5 * RUNS)
        self.assertEqual(result.stdout.splitlines(), [f"0 {expected}"] * RUNS)
