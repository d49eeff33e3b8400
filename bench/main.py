"""Measures interpose beside native execution, gVisor and bubblewrap, interleaved in one run."""

import argparse
import contextlib
import fcntl
import json
import math
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import chart
import measure
import results
import rows
import server
from measure import Failed, Sample
from results import Cell, Result
from rows import Row
from runners import STATISTICS, Place, Runner, container_prefix, every_runner, installed
from workspaces import SOURCE, Unavailable, remove

EXAMPLES = """examples:
  bench/run                                everything
  bench/run minimist --quick               one row, native and interpose, no CPU or memory
  bench/run calls --svg calls.svg          a group of rows
  bench/run node --busy 2                  beside two busy loops
  bench/run -- npm test                    your own command, in the current directory"""


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def factor(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(
        "bench/run", "%(prog)s [OPTIONS] [ROW|GROUP...] [-- COMMAND...]", __doc__, EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False)
    add = parser.add_argument
    add("names", nargs="*", metavar="ROW|GROUP", help="what to measure (default: all)")
    add("--list", action="store_true", help="print the rows")
    add("--runners", metavar="A,B", help="of native, interpose, strict, no-patching, gvisor and "
        "bubblewrap (default: all)")
    add("--quick", action="store_true", help="native and interpose, 3 runs, no CPU time or memory")
    add("--runs", type=positive, metavar="N", help="timed runs of each (default: 5)")
    add("--json", type=Path, metavar="FILE", help="write every figure there")
    add("--svg", type=Path, metavar="FILE", help="write a chart there")
    add("--scale", type=factor, default=1, metavar="X",
        help="times as many files, processes, bytes and connections")
    add("--cpus", type=positive, metavar="N", help="use only N of the CPUs")
    add("--busy", type=positive, metavar="N", help="keep N busy loops running meanwhile")
    add("--copies", type=positive, default=1, metavar="N", help="run N copies at once")
    add("--options", default="", metavar="TEXT", help="more for interpose run: --options='--ro /x'")
    add("--timeout", type=positive, default=300, metavar="SECONDS", help="for each run")
    add("--build", type=Path, default=SOURCE / "build", metavar="DIR", help="the build directory")
    add("--directory", type=Path, default=cache / "interpose-bench", metavar="DIR",
        help="where the workspaces are kept (default: %(default)s)")
    return parser


def prepare(row: Row, options: argparse.Namespace) -> list[Place]:
    """A place for each copy."""
    if (row.needs_server or row.is_container) and options.copies > 1:
        raise Unavailable("it runs one copy at a time")
    if "/" not in row.command[0] and not row.is_container:
        installed(row.command[0], "install it")
    places = []
    for copy in range(options.copies):
        workspace = Path.cwd()
        if row.workspace:
            workspace = options.directory / f"{row.workspace.name}-{copy}"
            row.workspace.prepare(workspace, options.build)
        places.append(Place(workspace, options.directory / f"scratch-{copy}",
                            server.port() if row.needs_server else None))
    return places


def run_once(row: Row, runner: Runner, places: list[Place], timeout: int, watch: str) -> Sample:
    """Of several copies, the slowest counts."""
    def run(place: Place) -> Sample:
        words = [word.replace("{port}", str(place.port)) if place.port else word
                 for word in row.command]
        prefix = container_prefix(runner, place) if row.is_container else runner.prefix(place)
        if watch in ("cpu", "warm-up") and runner.counts_calls and not row.is_container:
            prefix[-1:-1] = STATISTICS
        sample = measure.run([*prefix, *words], place, timeout, watch)
        if not re.search(row.expect, sample.output, re.M):
            raise Failed(f"unexpected output: {sample.output.strip()[-400:]}")
        return sample

    for place in places:
        for path in (place.scratch, *(place.workspace / name for name in row.leftovers)):
            remove(path)
        place.home.mkdir(parents=True)
    if len(places) == 1:
        return run(places[0])
    with ThreadPoolExecutor(len(places)) as pool:
        return max(pool.map(run, places), key=lambda sample: sample.seconds)


def record(cell: Cell, row: Row, sample: Sample, watch: str) -> None:
    if sample.calls_and_traps:
        cell.calls, cell.traps = sample.calls_and_traps
    if watch == "cpu":
        cell.cpu_seconds = sample.cpu_seconds
    elif watch == "memory":
        cell.peak_bytes = sample.peak_bytes
    elif not watch:
        cell.seconds.append(float(sample.output.split()[-2]) / 1e9 if row.times_itself
                            else sample.seconds)


def measure_row(row: Row, runners: list[Runner], options: argparse.Namespace) -> Result:
    try:
        places = prepare(row, options)
    except Unavailable as reason:
        return Result(row, {runner.name: Cell(skipped=str(reason)) for runner in runners})
    cells = {runner.name: Cell() for runner in runners}
    untimed = [] if row.times_itself else ["warm-up"] if options.quick else ["memory", "cpu"]
    for turn, watch in enumerate(untimed + [""] * options.runs):
        first = turn % len(runners)  # so that none always follows the same other
        for runner in runners[first:] + runners[:first]:
            cell = cells[runner.name]
            try:
                if not cell.failed and not cell.skipped:
                    record(cell, row, run_once(row, runner, places, options.timeout, watch), watch)
            except Unavailable as reason:
                cell.skipped = str(reason)
            except Failed as reason:
                cell.failed = " | ".join(str(reason).splitlines())
    return Result(row, cells)


@contextlib.contextmanager
def conditions(options: argparse.Namespace) -> Iterator[dict[str, object]]:
    """Sets the machine up as asked, and describes it."""
    if options.cpus:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:options.cpus])
    options.directory.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        lock = stack.enter_context(open(options.directory / "lock", "wb"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"bench/run: waiting for another run in {options.directory}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        for _ in range(options.busy or 0):
            loop = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(loop.kill)
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        yield {"cpu": model and model[1], "cpus": len(os.sched_getaffinity(0)),
               "kernel": platform.release(), "load_before": round(os.getloadavg()[0], 2),
               "root": os.geteuid() == 0,
               **{key: getattr(options, key) for key in ("runs", "scale", "busy", "copies",
                                                         "options")}}


def choose_runners(options: argparse.Namespace, parser: argparse.ArgumentParser) -> list[Runner]:
    known = {runner.name: runner
             for runner in every_runner(options.build, shlex.split(options.options))}
    names = (options.runners or ("native,interpose" if options.quick else ",".join(known)))
    for name in set(names.split(",")) - known.keys():
        parser.error(f"there is no runner {name!r}; there are {', '.join(known)}")
    return [runner for name, runner in known.items() if name in names.split(",")]


def check(options: argparse.Namespace, command: list[str] | None,
          parser: argparse.ArgumentParser) -> None:
    """Finds the mistakes that would otherwise show only after the measuring, or not at all."""
    if command is not None and not command:
        parser.error("-- needs a command after it")
    if command and not shutil.which(command[0]):
        parser.error(f"cannot run {command[0]!r}: there is no such program")
    if options.cpus and options.cpus > len(os.sched_getaffinity(0)):
        parser.error(f"--cpus: there are only {len(os.sched_getaffinity(0))}")
    for path in (options.json, options.svg):
        if path and (path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK)):
            parser.error(f"cannot write {path}")


def main(arguments: list[str]) -> int:
    parser = make_parser()
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, command = parser.parse_intermixed_args(arguments[:end]), arguments[end + 1:]
    options.build, options.directory = options.build.resolve(), options.directory.resolve()
    options.runs = options.runs or (3 if options.quick else 5)
    check(options, command if "--" in arguments else None, parser)
    runners = choose_runners(options, parser)
    chosen = rows.choose(rows.every_row(options.scale), options.names, parser.error)
    if command:
        chosen = [*(chosen if options.names else []), rows.own_row(command)]
    if options.list:
        print("\n".join(f"{row.group:<11}{row.name:<16}{row.description}" for row in chosen))
        return 0

    measured = []
    with conditions(options) as machine:
        print(", ".join(f"{key}: {value}" for key, value in machine.items() if value))
        print(results.HEADING, flush=True)
        for row in chosen:
            measured.append(measure_row(row, runners, options))
            print(results.table(measured[-1]), flush=True)
    for line in results.summary(measured):
        print(line)
    if options.json:
        options.json.write_text(json.dumps(results.document(measured, machine), indent=1) + "\n")
    if options.svg:
        options.svg.write_text(chart.draw(measured))
    return int(any(result.cells[runner.name].failed for result in measured for runner in runners
                   if not runner.is_peer))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"bench/run: {error}")
