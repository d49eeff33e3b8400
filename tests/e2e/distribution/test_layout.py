"""What each program links, how it is hardened, and whether docs/architecture.md is true of the code."""

import json
import re
import shlex
import subprocess
import unittest
from collections import Counter, defaultdict
from pathlib import Path

from harness import BUILD, SOURCE

SANITIZED = "INTERPOSE_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
RUNTIME = {"libc", "ld-linux-x86-64"} | (
    {"libasan", "libubsan", "libm", "libgcc_s"} if SANITIZED else set())
PROGRAMS = {path.name: path for path in [*BUILD.glob("bin/*"), *BUILD.glob("libexec/interpose/*")]}
PAGE = (SOURCE / "docs/architecture.md").read_text()
# Each may use only the ones after it.
ORDER = ["sentry", "netstack", "vfs", "platform", "include"]


def sources():
    return [path for folder in ORDER for path in (SOURCE / folder).rglob("*")
            if path.suffix in (".c", ".h", ".S", ".inc")]


def code_of(path):
    """Without its comments and strings."""
    return re.sub(r"""/\*.*?\*/|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])'""", " ", path.read_text(), flags=re.S)


def objects():
    """Each object file of the product, from the build directory, with its source, from the top."""
    ours = set(sources())
    known = {re.search(r" -o (\S+)", entry["command"])[1]: Path(entry["file"])
             for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    # Some libraries are built only for the fuzzers.
    return {name: path.relative_to(SOURCE) for name, path in known.items()
            if path in ours and (BUILD / name).exists()}


def runs_in(source):
    """What the page's table of folders says of a file."""
    rows = dict(re.findall(r"^\| `([\w/]+)/` \| ([\w, ]+) \|", PAGE, re.M))
    return next((rows[str(folder)].split(", ") for folder in source.parents if str(folder) in rows), [])


def readelf(name):
    return subprocess.run(["readelf", "--wide", "-dhl", "--dyn-syms", PROGRAMS[name]], check=True,
                          capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"}).stdout


def libraries(name):
    return set(re.findall(r"\(NEEDED\).*\[(.*)\.so", readelf(name))) - RUNTIME


def folders(name):
    """The source folders of the archives that the linker took something from."""
    text = (BUILD / f"tests/{name}.map").read_text()
    return set(re.findall(r"^(\w[\w/]*)/lib\w+\.a\(", text, re.M))


@unittest.skipUnless((BUILD / "build.ninja").exists(), "reads the paths as Ninja gives them")
class Folders(unittest.TestCase):
    def test_the_sentry_has_nothing_of_what_runs_outside(self):
        self.assertEqual(folders("interpose-sentry") - {"sentry"}, {"platform", "vfs", "netstack"})

    def test_the_proxy_has_no_kernel_and_no_policy(self):
        self.assertEqual(folders("interpose-proxy"), {"platform", "netstack", "netstack/proxy"})

    def test_the_page_says_which_programs_link_each_file(self):
        members = {(re.search(r"CMakeFiles/(.*)\.dir/", name)[1], Path(name).name): source
                   for name, source in objects().items()}
        for program in ("interpose", "interpose-sentry", "interpose-proxy"):
            text = (BUILD / f"tests/{program}.map").read_text()
            linked = re.findall(r"^[\w/]*/lib(\w+)\.a\((\S+)\)", text, re.M)
            ours = [members[member] for member in linked if member in members]
            self.assertGreater(len(ours), 10, program)
            for source in ours:
                self.assertIn(program.removeprefix("interpose-"), runs_in(source), source)

    def symbols(self):
        """By global symbol: the sources that define it, and those that use it."""
        defined, used, built = defaultdict(set), defaultdict(set), objects()
        listing = subprocess.run(["nm", "--extern-only", "-A", "-P", *built], cwd=BUILD, check=True,
                                 capture_output=True, text=True).stdout
        for name, symbol, kind in re.findall(r"^(\S+): ([a-zA-Z]\w*) (\w)", listing, re.M):
            (used if kind == "U" else defined)[symbol].add(built[name])
        return defined, used

    def test_only_the_caller_table_is_linked_upwards(self):
        defined, used = self.symbols()
        upwards = {symbol for symbol, users in used.items() for user in users for owner in defined[symbol]
                   if "sentry" in runs_in(user) and "sentry" in runs_in(owner)
                   and ORDER.index(owner.parts[0]) < ORDER.index(user.parts[0])}
        self.assertEqual(upwards, {"caller"})

    def test_no_other_program_has_a_name_of_the_kernel(self):
        defined, _ = self.symbols()
        self.assertIn("file_read", defined)
        clashes = {symbol: owners for symbol, owners in defined.items()
                   if len(owners) > 1 and any("sentry" in runs_in(owner) for owner in owners)}
        self.assertEqual(set(clashes), {"main"}, clashes)


class Page(unittest.TestCase):
    def test_every_source_is_below_a_folder_of_the_table(self):
        self.assertEqual([path for path in sources() if not runs_in(path.relative_to(SOURCE))], [])

    def test_every_path_exists(self):
        paths = re.findall(rf"`((?:{'|'.join(ORDER)}|tests)/[\w/.]*)`", PAGE)
        self.assertIn("vfs/core/rename.c", paths)
        self.assertEqual([path for path in paths if not (SOURCE / path).exists()], [])

    def test_every_lock_is_listed(self):
        declaration = r"(sleep_lock|pthread_\w*(mutex|lock)_t|atomic_flag) \w|_Atomic \w+ \w+_lock;"
        declaring = {str(path.relative_to(SOURCE)) for path in sources()
                     if re.search(declaration, re.sub(r"extern .*", "", code_of(path)))}
        section = PAGE.split("\n## Locks\n")[1].split("\n## ")[0]
        self.assertEqual(declaring, set(re.findall(r"\| `([\w/]+\.[ch])` \|", section)))

    def test_processor_code_is_in_folders_of_its_own(self):
        # An __asm__ that follows a declarator only names a symbol.
        sign = re.compile(r"(?<!\] )\b(asm|__asm__)\b(?!/)|__builtin_ia32|intrin\.h|cpuid\.h|X86_64|EM_386"
                          r"|\b(r[abcd]x|r[sd]i|r[sbi]p|r[89]|r1[0-5]|[fg]s_base)\b|bases\.[fg]s\b|\bREG_R")
        found = [path for path in sources() if path.suffix == ".S" or sign.search(code_of(path))]
        self.assertIn(SOURCE / "platform/abi/x86_64/registers.h", found)
        self.assertEqual([path for path in found if path.parent.name != "x86_64"], [])

    def test_it_ends_with_a_short_glossary(self):
        heading, _, _, _, *terms = PAGE.split("\n## ")[-1].splitlines()
        self.assertEqual(heading, "Glossary")
        self.assertLessEqual(len(terms), 12)


class Linking(unittest.TestCase):
    def test_shared_libraries(self):
        self.assertLessEqual(libraries("interpose-sentry"), {"libcapstone"})
        self.assertEqual(libraries("interpose"), set())
        self.assertEqual(libraries("interpose-oci"), set())
        self.assertEqual([name for name in PROGRAMS if "libjansson" in libraries(name)],
                         ["interpose-parse"])
        self.assertNotRegex(readelf("interpose-stub"), "NEEDED|INTERP")

    def test_the_sentry_imports_no_way_out(self):
        imported = set(re.findall(r"UND (\w+)", readelf("interpose-sentry")))
        self.assertIn("malloc", imported)
        self.assertFalse(imported & {"socket", "connect", "getaddrinfo", "system", "popen",
                                     "ptrace", "getpwuid", "getenv"})

    def test_hardening(self):
        for name in set(PROGRAMS) - {"interpose-stub"}:
            text = readelf(name)
            for sign in ("Type: +DYN", "GNU_RELRO", "BIND_NOW", "GNU_STACK .* RW ", "__stack_chk_fail",
                         *([] if SANITIZED else [r"UND __\w+_chk@"])):
                self.assertTrue(re.search(sign, text), f"{name} lacks {sign}")


class Includes(unittest.TestCase):
    """The compiler keeps each program to its own include path. These close the ways around that."""

    def test_includes_point_down(self):
        for path in sources():
            above = ORDER[:ORDER.index(path.relative_to(SOURCE).parts[0])]
            for name in re.findall(r'^#\s*include "(.*)"', path.read_text(), re.M):
                self.assertNotIn("..", name, path)
                self.assertNotIn(name.split("/")[0], ["", *above], path)

    def compiles(self, source, header):
        """Whether the header could be included by that file, with the flags that it is built with."""
        entry = next(entry for entry in json.loads((BUILD / "compile_commands.json").read_text())
                     if entry["file"] == str(SOURCE / source))
        flags = [word for word in shlex.split(entry["command"]) if word.startswith("-I")]
        return subprocess.run(["cc", "-E", "-D_GNU_SOURCE", *flags, "-"], cwd=BUILD, text=True,
                              input=f'#include "{header}"', capture_output=True).returncode == 0

    def test_a_header_of_another_program_does_not_compile(self):
        for source, own, foreign in [
                ("sentry/kernel/main.c", "kernel/vfs.h", "host/support.h"),
                ("sentry/host/cli/main.c", "host/support.h", "kernel/vfs.h"),
                ("sentry/host/cli/main.c", "wire/launch.h", "sentry/kernel/task/task.h"),
                ("vfs/core/walk.c", "vfs/core/dentry.h", "netstack/socket/socket.h"),
                ("netstack/proxy/main.c", "wire/proxy_rules.h", "netstack/socket/socket.h"),
                ("platform/stub/start.c", "platform/abi/slot.h", "platform/guest/thread.h")]:
            with self.subTest(source=source):
                self.assertTrue(self.compiles(source, own))
                self.assertFalse(self.compiles(source, foreign))

    def test_a_folder_can_be_read_in_one_listing(self):
        files = [*sources(), *(SOURCE / "tests").rglob("*.c"), *(SOURCE / "tests").rglob("*.py")]
        counts = Counter(path.parent for path in files
                         if path.suffix != ".h" and "node_modules" not in path.parts)
        self.assertEqual({folder: count for folder, count in counts.items() if count > 30}, {})
