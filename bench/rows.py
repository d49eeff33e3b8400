"""What is measured: each row is a command, and the workspace that it runs in."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import workspaces
from workspaces import Recipe


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    description: str
    command: tuple[str, ...]
    workspace: Recipe | None  # None: the current directory
    expect: str = ""  # a pattern in the output, so that a run that did nothing does not count
    leftovers: tuple[str, ...] = ()  # what it writes in the workspace; removed between runs
    target: float | None = None  # the project's aim, as a ratio to `baseline`
    baseline: str = "native"

    @property
    def times_itself(self) -> bool:
        return self.group in ("calls", "crowds")

    @property
    def is_container(self) -> bool:
        """If so, the command is a runtime's, and the workspace is its bundle."""
        return self.group == "container"

    @property
    def needs_server(self) -> bool:
        """If so, {port} in the command stands for the port of server.py."""
        return self.group == "network"


CALLS = {
    "getpid": "getpid",
    "stat-hit": "stat of a file two folders down",
    "stat-miss": "stat of a missing file",
    "open-close": "open and close",
    "read-1": "pread of 1 byte",
    "read-4k": "pread of 4 KiB",
    "read-64k": "pread of 64 KiB",
    "read-1m": "pread of 1 MiB",
    "pipe": "a byte to another process and back, by pipes",
    "socket": "a byte to another process and back, by a Unix socket",
    "futex": "waking another thread and being woken",
    "mmap": "mmap and munmap of 64 KiB",
    "page-fault": "the first write to a page",
    "signal": "raise, with a handler",
    "thread": "creating and joining a thread",
    "fork": "fork, exit and wait",
    "fork-exec": "fork, exec of /bin/true and wait",
}
CROWDS = {
    "processes": (100, "fork, exit and wait, beside {:,} sleeping processes"),
    "descriptors": (1000, "a new pipe through epoll, beside {:,} watched descriptors"),
}
NODE_TARGET = 1.25  # for the geometric mean of the group
CONTAINER = Row("container", "container", "a container that runs echo, with runc as native",
                ("run", f"bench-{os.getpid()}"), workspaces.BUNDLE, "^ran$", target=1.5)


def shell(script: str) -> tuple[str, ...]:
    return ("sh", "-ec", script)


def node_rows() -> list[Row]:
    def row(name: str, runner: str, script: str, expect: str) -> Row:
        return Row(name, "node", f"minimist's tests under {runner}", shell(script), workspaces.NODE,
                   expect, ("coverage", ".nyc_output", ".cache", "node_modules/.cache",
                            "node_modules/.vite"))
    return [
        row("minimist", "npm, nyc and tape", "exec npm run tests-only", r"# pass +[1-9]"),
        row("jest", "jest", "exec node_modules/.bin/jest --cacheDirectory .cache --roots suite",
            r"Tests: +\d+ passed"),
        row("vitest", "vitest", "exec node_modules/.bin/vitest run --globals --dir suite",
            r"Tests +\d+ passed"),
        row("node-test", "node --test", "exec node --test suite/*.test.js", r"pass [1-9]"),
    ]


def work_rows(scale: float) -> list[Row]:
    def scaled(count: int) -> int:
        return max(1, round(count * scale))
    forks, tracked, searched = scaled(500), scaled(5000), scaled(30000)
    return [
        Row("npm-ci", "work", "npm ci of jest and its dependencies, offline",
            ("npm", "ci", "--offline", "--cache", "cache", "--no-audit", "--no-fund",
             "--logs-max=0"), workspaces.INSTALL, r"added \d+ packages", ("node_modules",), 1.4),
        Row("make", "work", "make -j2 of this project's netstack", ("make", "-j2"), workspaces.MAKE,
            "out/netstack.a", ("out",), 1.4),
        Row("spawn", "work", f"{forks:,} times fork and exec, from sh",
            shell(f"i=0; while [ $i -lt {forks} ]; do /bin/true; i=$((i + 1)); done; echo $i"),
            workspaces.EMPTY, f"^{forks}$", target=2),
        Row("git", "work", f"git init, add, commit and status on {tracked:,} files",
            shell("git init -q; git add -A; git -c user.name=B -c user.email=b@example.com "
                  "-c gc.auto=0 commit -m Files | sed -n 2p; git status --short"),
            workspaces.tree(tracked), f" {tracked} files? changed", (".git",), 2),
        Row("rg", "work", f"rg over {searched:,} files",
            shell("rg --no-ignore -l needle . | wc -l"), workspaces.tree(searched),
            f"^{searched}$", target=3),
        Row("find", "work", f"find, with a stat of each of {searched:,} files",
            shell("find . -type f -size +0 | wc -l"), workspaces.tree(searched), f"^{searched}$",
            target=3),
        Row("start", "work", "/bin/true", ("/bin/true",), workspaces.EMPTY, target=3,
            baseline="bubblewrap"),
        Row("idle", "work", "sleep 2, for its CPU time and memory", ("sleep", "2"),
            workspaces.EMPTY),
    ]


def runtime_rows() -> list[Row]:
    """Programs that make their calls without libc."""
    return [
        Row("go", "runtimes", "go list std", ("go", "list", "std"), workspaces.EMPTY, "^unsafe$"),
        Row("bun", "runtimes", "bun install of jest, vitest and the rest, from a cache",
            ("bun", "install", "--frozen-lockfile", "--ignore-scripts", "--cache-dir=cache",
             "--backend=copyfile"), workspaces.BUN, r"\d+ packages installed", ("node_modules",)),
    ]


def network_rows(scale: float) -> list[Row]:
    def download(name: str, mebibytes: int, target: float | None) -> Row:
        size = max(1, round(mebibytes * scale))
        return Row(name, "network", f"curl of {size:,} MiB from the host's loopback",
                   ("curl", "-fsS", "-o", "/dev/null", "-w", "%{size_download}",
                    f"http://127.0.0.1:{{port}}/bytes/{size << 20}"),
                   workspaces.EMPTY, f"^{size << 20}$", target=target)
    clients = max(1, round(1000 * scale))
    return [
        download("download", 1024, 2),
        download("download-small", 128, None),
        Row("connections", "network", f"{clients:,} connections, all open at once",
            ("python3", "-I", "crowd.py", "{port}", str(clients)), workspaces.CROWD,
            f"^{clients} complete$"),
    ]


def call_rows(scale: float) -> list[Row]:
    def row(name: str, group: str, description: str, *more: str) -> Row:
        return Row(name, group, description,
                   ("./bench_calls", name, str(min(0.2, 0.2 * scale)), *more), workspaces.CALLS,
                   r" ns$")
    crowds = {name: max(1, round(count * scale)) for name, (count, _) in CROWDS.items()}
    return [*(row(name, "calls", description) for name, description in CALLS.items()),
            *(row(name, "crowds", CROWDS[name][1].format(count), str(count))
              for name, count in crowds.items())]


def every_row(scale: float) -> list[Row]:
    return [*call_rows(scale), *node_rows(), *work_rows(scale), *runtime_rows(),
            *network_rows(scale), CONTAINER]


def own_row(command: list[str]) -> Row:
    return Row("command", "own", " ".join(command), tuple(command), None)


def choose(rows: list[Row], names: list[str], fail: Callable[[str], object]) -> list[Row]:
    """The rows with these names or in these groups; all of them if there are no names."""
    for name in names:
        if not any(name in (row.name, row.group) for row in rows):
            fail(f"there is no row or group {name!r}; see --list, or put -- before a command")
    return [row for row in rows if not names or row.name in names or row.group in names]
