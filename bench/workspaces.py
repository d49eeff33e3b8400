"""The directories that the rows run in. Each is made once, and again when its inputs change."""

import hashlib
import json
import random
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent
PACKAGES = SOURCE / "tests/e2e/projects"
MAKEFILE = """\
SOURCES = $(filter-out netstack/proxy/% netstack/rules/%,$(wildcard netstack/*.c netstack/*/*.c))
VPATH = $(sort $(dir $(SOURCES)))
out/netstack.a: $(patsubst %.c,out/%.o,$(notdir $(SOURCES)))
\tar rcs $@ $^
out/%.o: %.c | out
\t$(CC) -O1 -D_GNU_SOURCE -DINTERPOSE_VERSION='""' -Iinclude -I. -c -o $@ $<
out:
\tmkdir $@
"""


class Unavailable(Exception):
    """A row or a runner cannot be had on this machine, for the reason given."""


@dataclass(frozen=True)
class Recipe:
    name: str
    fill: Callable[[Path], None] = lambda _: None
    copies: tuple[Path, ...] = ()  # go in before fill; a relative path starts at the build

    def prepare(self, path: Path, build: Path) -> None:
        inputs = [build / copy for copy in self.copies]
        digest = hashlib.sha256(Path(__file__).read_bytes())
        for source in inputs:
            if not source.exists():
                raise Unavailable(f"{source} is missing; build it with tests/run")
            digest.update(source.read_bytes())
        stamp = path.with_suffix(".stamp")
        if path.is_dir() and stamp.exists() and stamp.read_text() == digest.hexdigest():
            return
        stamp.unlink(missing_ok=True)
        remove(path)
        path.mkdir(parents=True)
        for source in inputs:
            shutil.copy(source, path)
        self.fill(path)
        stamp.write_text(digest.hexdigest())


def remove(path: Path) -> None:
    """An overlay may hold folders with any mode."""
    if path.exists() and subprocess.run(["rm", "-rf", path], check=False,
                                        capture_output=True).returncode != 0:
        subprocess.run(["chmod", "-R", "u+rwX", path], check=True)
        subprocess.run(["rm", "-rf", path], check=True)


def install(path: Path, client: str, *arguments: str) -> None:
    if not shutil.which(client):
        raise Unavailable(f"{client} is not installed")
    result = subprocess.run([client, *arguments, "--ignore-scripts"], cwd=path, check=False,
                            capture_output=True, text=True)
    if result.returncode != 0:
        raise Unavailable(f"{client} {arguments[0]} failed: {result.stderr.strip()[-300:]}")


def npm(path: Path, *arguments: str) -> None:
    install(path, "npm", *arguments, "--no-audit", "--no-fund")


def fill_calls(path: Path) -> None:
    (path / "one/two").mkdir(parents=True)
    (path / "one/two/data").write_bytes(random.Random(0).randbytes(1 << 20))


def fill_node(path: Path) -> None:
    """minimist as its authors have it, and its tests once more for the other runners."""
    npm(path, "ci", "--prefer-offline")
    shutil.copytree(path / "node_modules/minimist", path, dirs_exist_ok=True)
    (path / "package-lock.json").unlink()
    (path / "suite").mkdir()
    (path / "tape.js").rename(path / "suite/tape.js")
    for test in (path / "test").glob("*.js"):
        (path / "suite" / f"{test.stem}.test.js").write_text(
            test.read_text().replace("require('tape')", "require('./tape.js')"))


def fill_install(path: Path) -> None:
    """Cuts the lock file down to jest, and fills a cache from which npm can install it."""
    manifest = json.loads((path / "package.json").read_text())
    manifest["dependencies"] = {"jest": manifest["dependencies"]["jest"]}
    (path / "package.json").write_text(json.dumps(manifest))
    npm(path, "install", "--package-lock-only", "--prefer-offline")
    npm(path, "ci", "--cache", "cache")


def fill_bun(path: Path) -> None:
    install(path, "bun", "install", "--cache-dir=cache")


def fill_make(path: Path) -> None:
    for folder in ("include", "netstack"):
        shutil.copytree(SOURCE / folder, path / folder)
    (path / "Makefile").write_text(MAKEFILE)


def fill_bundle(path: Path) -> None:
    if not (busybox := shutil.which("busybox")) or not shutil.which("runc"):
        raise Unavailable("needs Debian's busybox-static and runc")
    (path / "rootfs").mkdir()
    shutil.copy(busybox, path / "rootfs/echo")
    subprocess.run(["runc", "spec"], cwd=path, check=True)
    config = json.loads((path / "config.json").read_text())
    config["process"].update(terminal=False, args=["/echo", "ran"])
    (path / "config.json").write_text(json.dumps(config))


def tree(files: int) -> Recipe:
    """Different text files of about 2 KB, twenty to a folder and three folders deep."""
    def fill(path: Path) -> None:
        generator = random.Random(files)
        for number in range(files):
            folder = path / f"a{number // 4000}/b{number // 400 % 10}/c{number // 20 % 20}"
            folder.mkdir(parents=True, exist_ok=True)
            text = generator.randbytes(generator.randrange(100, 1900)).hex("\n", 30)
            (folder / f"file{number}.txt").write_text(f"{text}\nneedle\n")
    return Recipe(f"tree-{files}", fill)


MANIFESTS = (PACKAGES / "package.json", PACKAGES / "package-lock.json")
EMPTY = Recipe("empty")
CALLS = Recipe("calls", fill_calls, (Path("bench/bench_calls"),))
CROWD = Recipe("crowd", copies=(HERE / "crowd.py",))
NODE = Recipe("node", fill_node, (*MANIFESTS, HERE / "suite/tape.js"))
INSTALL = Recipe("install", fill_install, MANIFESTS)
BUN = Recipe("bun", fill_bun, MANIFESTS)
MAKE = Recipe("make", fill_make)
BUNDLE = Recipe("bundle", fill_bundle)
