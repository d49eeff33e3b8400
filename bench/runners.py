"""The ways to run a command: natively, and in each sandbox."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from workspaces import Unavailable

STATISTICS = ("--diagnostic", "statistics")


@dataclass(frozen=True)
class Place:
    """Where one run happens. `scratch` is emptied before it, and holds its home and state."""

    workspace: Path
    scratch: Path
    port: int | None  # of the host's loopback, if the command needs one

    @property
    def home(self) -> Path:
        return self.scratch / "home"

    def environment(self) -> dict[str, str]:
        return {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self.home),
                "XDG_STATE_HOME": str(self.scratch / "state"), "LANG": "C.UTF-8", "NO_COLOR": "1",
                "npm_config_update_notifier": "false"}


@dataclass(frozen=True)
class Runner:
    name: str
    prefix: Callable[[Place], list[str]]  # the words before the command; may raise Unavailable
    runtime: str | Path | None = None  # its counterpart for a container, if it has one
    counts_calls: bool = False  # if so, its last word is "--", and STATISTICS may go before that
    is_peer: bool = False  # its failures are noted, but do not fail the benchmark


def installed(program: str | Path, remedy: str) -> str:
    if not (path := shutil.which(program)):
        raise Unavailable(f"{program} is missing; {remedy}")
    return str(path)


def interpose(name: str, build: Path, options: list[str]) -> Runner:
    def prefix(place: Place) -> list[str]:
        allow = ["--allow", f"localhost:{place.port}"] if place.port else []
        return [installed(build / "bin/interpose", "build it, or give --build"), "run", "--quiet",
                "--workspace", str(place.workspace), "--env", "npm_config_update_notifier",
                *allow, *options, "--"]
    return Runner(name, prefix, counts_calls=True)


def gvisor(place: Place) -> list[str]:
    program = installed("runsc", "install Debian's runsc")
    if place.port:
        raise Unavailable("its netstack does not reach the host's loopback")
    return [program, "--platform=systrap", "--network=none", "--ignore-cgroups",
            f"--root={place.scratch / 'runsc'}", *(["--rootless"] if os.geteuid() else []),
            "do", f"--cwd={place.workspace}"]


def bubblewrap(place: Place) -> list[str]:
    return [installed("bwrap", "install Debian's bubblewrap"), "--unshare-all", "--die-with-parent",
            *(["--share-net"] if place.port else []), "--ro-bind", "/", "/", "--dev", "/dev",
            "--proc", "/proc", "--tmpfs", "/tmp", "--bind", str(place.home), str(place.home),
            "--bind", str(place.workspace), str(place.workspace), "--"]


def container_prefix(runner: Runner, place: Place) -> list[str]:
    if not runner.runtime:
        raise Unavailable("it is no container runtime")
    if os.geteuid() != 0:
        raise Unavailable("needs root")
    return [installed(runner.runtime, "install or build it"), f"--root={place.scratch / 'containers'}"]


def every_runner(build: Path, options: list[str]) -> list[Runner]:
    return [
        Runner("native", lambda _: [], "runc"),
        replace(interpose("interpose", build, options), runtime=build / "bin/interpose-oci"),
        interpose("strict", build, [*options, "--strict"]),
        interpose("no-patching", build, [*options, "--diagnostic", "no-patching"]),
        Runner("gvisor", gvisor, is_peer=True),
        Runner("bubblewrap", bubblewrap, is_peer=True),
    ]
