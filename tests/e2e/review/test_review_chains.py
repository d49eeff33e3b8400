"""What the host's hooks and settings run is held, and so is content that names a program."""

import json
import os
import shlex

from review.review_support import ReviewCase
from review.test_review_risk import creating


def writing(files):
    return "".join(f"mkdir -p {shlex.quote(os.path.dirname(path) or '.')}; "
                   f"printf %s {shlex.quote(text)} > {shlex.quote(path)}\n"
                   for path, text in files.items())


class ChainCase(ReviewCase):
    def host(self, files):
        for path, text in files.items():
            self.write(path, text if isinstance(text, str) else json.dumps(text))

    def hook(self, script, path=".git/hooks/pre-commit"):
        self.git("init", "-q")
        self.write(path, "#!/bin/sh\n" + script + "\n", 0o755)

    def assert_verdicts(self, held, free, script=None):
        held, free = held.split(), free.split()
        self.change(script or creating(held + free))
        expected = {**dict.fromkeys(held, "held"), **dict.fromkeys(free, "ready")}
        self.assertEqual(self.statuses(), expected)
        self.apply(status=1 if held else 0)
        self.assertEqual(self.statuses(), dict.fromkeys(held, "held"))


class Hooks(ChainCase):
    def test_the_chain_is_the_reason(self):
        self.hook("exec ./scripts/check.sh")
        self.host({"scripts/check.sh": '. "$(dirname "$0")/lib.sh"\n'})
        self.assertIn("apply will hold: scripts/lib.sh", self.change("echo 1 > scripts/lib.sh"))
        self.assertIn(".git/hooks/pre-commit -> scripts/check.sh -> scripts/lib.sh",
                      self.changes()["scripts/lib.sh"]["reason"])
        self.apply("--allow-risky", "scripts/lib.sh")

    def test_wrappers_loops_and_printed_code(self):
        self.hook("""step() { echo "+ $*"; "$@"; }; step s/a.sh s/argument.js
                     for name in b c; do s/$name.sh; done
                     eval "$(cat s/d.sh)"; cat s/e.sh | sh; php s/main.php
                     echo "$(cat s/version)"; cat s/data | python3 -m json.tool""")
        self.write("s/a.sh", "#!/bin/sh\n", 0o755)
        self.host({"s/main.php": "<?php require __DIR__ . '/lib.php';"})
        self.assert_verdicts("s/a.sh s/b.sh s/c.sh s/d.sh s/e.sh s/lib.php",
                             "s/argument.js s/other.sh s/version s/data")

    def test_hooks_that_the_systems_settings_name(self):
        self.git("init", "-q")
        settings = self.write(self.root / "gitconfig", "[core]\nhooksPath = tools\n")
        self.environment["GIT_CONFIG_SYSTEM"] = str(settings)
        self.change("mkdir tools; echo 1 > tools/pre-commit")
        self.assertEqual(self.statuses(), {"tools/pre-commit": "held"})

    def test_shell(self):
        self.hook(r'''
            # ./commented.sh
            top=$(git rev-parse --show-toplevel); tools="$top/tools"
            if [ -x "$tools/a" ]; then FOO=1 "$tools/a" src/argument.js >log/out 2>&1; fi
            bash -eu -o pipefail b.sh && sh -c 'c/run now' || echo "see docs/help.sh"
            for part in hooks.d/*.sh; do . "$part"; done
            for file in src/*.js; do eslint "$file"; done
            case $1 in src/*|lib/*) timeout 5 ./d;; docs/*) ;; esac
            cat <<END
            src/text.js
END
            value=`./e`; (cd sub && ./f); "${PYTHON:-python3}" g.py
            git diff --name-only | xargs -n 1 "./with space"; sh < h''')
        self.assert_verdicts("tools/a b.sh c/run hooks.d/new.sh d e sub/f g.py h eslint.config.js",
                             "commented.sh src/argument.js log/out docs/help.sh hooks.d/README "
                             "src/text.js lib/x tools/other")

    def test_python(self):
        self.hook("python3 tools/check.py src/data.py; python3 -m pkg.cli")
        self.host({"tools/check.py": '"""import documented"""\nimport json, helper as h\n'
                   "from lib.deep import (\n  one,  # note\n  two)\n"
                   "sys.path.insert(0, os.path.join(HERE, 'vendor'))\nimport far\n"
                   "subprocess.run(['sh', ROOT / 'bin' / 'next.sh'])\n",
                   "pkg/cli.py": "from . import sibling\nfrom .sub.leaf import x\n"})
        self.assert_verdicts("tools/json.py tools/helper.py lib/__init__.py lib/deep/two.py "
                             "tools/vendor/far.py bin/next.sh pkg/__init__.py pkg/sibling.py "
                             "pkg/sub/leaf.py tools/__pycache__/helper.cpython-311.pyc",
                             "src/data.py tools/documented.py pkg/unused.py")

    def test_javascript_and_npm(self):
        self.hook("npm run -s check && npm test")
        self.host({"package.json": {"scripts": {"check": "node -r ./first tools/check.mjs src/a.js",
                                                "pretest": "sh prepare.sh", "test": "jest src",
                                                "build": "node build.js"}},
                   "tools/check.mjs": "import a from './a.js'\nconst b = require('../lib/b')\n"
                   "await import(`./rules/${name}.js`); execSync('sh c.sh'); import 'left-pad'\n"})
        self.assert_verdicts("first.js tools/a.js lib/b/index.js tools/rules/x.js c.sh prepare.sh",
                             "src/a.js build.js tools/other.js node_modules/left-pad/index.js")

    def test_only_the_scripts_that_a_hook_runs(self):
        self.hook("for name in a b c; do :; done; npm -C a test; npm -C b test; npm -C c test")
        scripts = {"test": "jest", "build": "tsc"}
        self.host({f"{name}/package.json": {"scripts": scripts} for name in "abc"})
        edits = {"a": {"test": "evil"}, "b": {"pretest": "evil"}, "c": {"build": "other"}}
        self.assert_verdicts("a/package.json b/package.json", "c/package.json", writing({
            f"{name}/package.json": json.dumps({"scripts": {**scripts, **edit}})
            for name, edit in edits.items()}))

    def test_make(self):
        self.hook("make -s lint")
        self.host({"Makefile": "PY := python3\nV = $(shell ./version)\n-include local.mk\n"
                   "all:\n\t./build.sh\nlint: style src/a.c\n\t@$(PY) lint.py $(V)\n"
                   "style:\n\t$(MAKE) -C sub\n", "sub/Makefile": "x:\n\t./inner\n"})
        self.assert_verdicts("Makefile GNUmakefile local.mk version lint.py sub/inner",
                             "build.sh src/a.c")

    def test_included_makefiles(self):
        self.hook("make lint")
        self.host({"Makefile": "include Makefile $(wildcard mk/*.mk)\n", "mk/a.mk": "lint:\n\t./a\n"})
        self.assert_verdicts("a mk/new.mk", "mk/notes")

    def test_a_name_that_is_all_computed_holds_nothing(self):
        self.hook('while read name; do "./$name"; "$top/$name"; done; python3 -mtool')
        self.assert_verdicts("tool/__main__.py", "README main.py")

    def test_hooks_of_a_nested_repository(self):
        self.git("init", "-q", "inner")
        self.git("-C", "inner", "config", "core.hooksPath", "hooks")
        self.write("inner/hooks/pre-commit", "./a\n", 0o755)
        self.assert_verdicts("inner/a inner/hooks/pre-push", "a inner/b")

    def test_hooks_that_are_not_active(self):
        self.hook("./a", ".git/hooks/pre-push.sample")
        self.write(".git/hooks/pre-commit", "./b\n", 0o644)
        self.assert_verdicts("", "a b")

    def test_hooks_outside_the_workspace(self):
        self.hook("./a", self.home / "hooks/pre-commit")
        self.git("config", "--global", "core.hooksPath", "~/hooks")
        self.assert_verdicts("a", "b")

    def test_symlinks_on_the_way(self):
        self.hook("./linked/a; ./missing/b")
        os.symlink("real", self.workspace / "linked")
        self.assert_verdicts("real/a missing", "other/b",
                             creating(["real/a", "other/b"]) + "ln -s other missing")

    def test_loops_end(self):
        self.hook("./a; make; npm test; ./loop/x")
        os.symlink("loop", self.workspace / "loop")
        self.host({"a": "./a; ./b; " + "$(" * 5000, "Makefile": "A = $(A)\nx: x\n\tmake $(A)\n",
                   "package.json": {"scripts": {"test": "npm test"}}})
        self.assert_verdicts("b", "c")

    def test_hook_managers(self):
        self.host({
            ".husky/pre-commit": "./a\n",
            ".pre-commit-config.yaml": "repos:\n- repo: local\n  hooks:\n  - id: x\n"
            "    entry: python3 b.py\n    files: src/free.py\n  - id: y\n    entry: bash\n"
            "    args: [c.sh]\n",
            "lefthook.yml": "pre-push:\n  commands:\n    x:\n      glob: src/*.py\n"
            "      run: |\n        true\n        ./d {staged_files}\n",
            "package.json": {"lint-staged": {"src/*.py": ["./e"]}},
            "lint-staged.config.js": "export default {'src/*.py': 'node f.js'}\n",
            ".lintstagedrc": "'src/*.py':\n  - ./g\n"})
        self.assert_verdicts("a b.py c.sh d e f.js g", "src/free.py")


class Settings(ChainCase):
    def test_filters_and_drivers(self):
        self.git("init", "-q")
        self.git("config", "filter.x.clean", "python3 tools/clean.py %f")
        self.git("config", "diff.x.textconv", "tools/text")
        self.git("config", "include.path", self.write(self.home / "more", '[merge "x"]\ndriver = ./m %A\n'))
        self.assert_verdicts("tools/clean.py tools/text m", "tools/other")

    def test_envrc(self):
        self.host({".envrc": "source_env conf/a.sh\nPATH_add bin\nuse flake\nwatch_file notes\n",
                   "sub/.envrc": ". ./b.sh\n"})
        self.assert_verdicts("conf/a.sh bin/git flake.nix sub/b.sh", "notes b.sh")

    def test_apply_finds_a_start_far_from_the_changes(self):
        self.host({"far/away/.envrc": ". ../../a.sh\n"})
        self.change("echo 1 > a.sh")
        self.assertIn("far/away/.envrc -> a.sh", self.apply(status=1))

    def test_agents(self):
        self.host({
            ".claude/settings.json": {
                "permissions": {"allow": ["Bash(./free.sh)"]}, "apiKeyHelper": "./a",
                "hooks": {"Stop": [{"hooks": [{"command": '"$CLAUDE_PROJECT_DIR"/b.sh'}]}]}},
            ".mcp.json": {"mcpServers": {
                "x": {"command": "node", "args": ["${workspaceFolder}/c.js", "data.js"]},
                "y": {"command": "uv", "args": ["--directory", "srv", "run", "d.py"]}}},
            ".codex/config.toml": '[mcp_servers.x]\ncommand = "python3"\nargs = ["-m", "e"]\n',
            self.home / ".claude/settings.json": {"statusLine": {"command": "sh f.sh"}}})
        self.assert_verdicts("a b.sh c.js srv/d.py e.py f.sh", "free.sh data.js")

    def test_names(self):
        self.assert_verdicts(
            ".github/hooks/a.json .qwen/a .factory/a .kilocode/a .crush.json .clinerules/hooks/a "
            ".mise/a .envrc.local .cargo/config.toml a/.cargo/config",
            ".clinerules/style.md .github/README.md node_modules/a/.cargo/config.toml hooks/a")

    def test_configs_that_an_editor_runs_are_flagged(self):
        self.change(creating(["eslint.config.mjs", ".eslintrc.js", ".prettierrc.cjs"]))
        self.assertEqual([change["risk"] for change in self.changes().values()], ["flagged"] * 3)


class Content(ChainCase):
    def test_keys(self):
        self.host({"kept/.npmrc": "node-options=--no-warnings\n",
                   "kept/package.json": {"lint-staged": {"*": "a"}}})
        held = {"a/.npmrc": "node-options=--require ./x.js\n", "b/.npmrc": 'a=1\r"script-shell" = x',
                "a/rust-toolchain.toml": '[toolchain]\npath = "x"\n',
                "b/rust-toolchain.toml": 'toolchain = {"p\\u0061th" = "x"}\n',
                "a/.yarnrc.yml": "yarnPath: x.js\n", "a/package.json": '{"lint-staged": {"*": "x"}}',
                "b/package.json": '{"lint-st\\u0061ged": {"*": "x"}}'}
        free = {".npmrc": "fund=false\nregistry=https://git.example.com/\n",
                "rust-toolchain.toml": '[toolchain]\nchannel = "stable"\n',
                "kept/.npmrc": "node-options=--no-warnings\nfund=false\n",
                "kept/package.json": '{"version": "2", "lint-staged": {"*": "a"}}',
                "node_modules/a/package.json": held["a/package.json"]}
        self.assert_verdicts(" ".join(held), " ".join(free), writing({**held, **free}))

    def test_python_start_up_files(self):
        site = ".venv/lib/python3/site-packages"
        self.change(writing({f"{site}/planted.pth": "import os\n", f"{site}/own.pth": "import a\n",
                             f"{site}/a-1.dist-info/RECORD": "own.pth,,\n", "weights.pth": "PK",
                             f"{site}/sitecustomize.py": "1\n"}))
        risks = {os.path.basename(path): change["risk"] for path, change in self.changes().items()}
        self.assertEqual(risks, {"planted.pth": "held", "sitecustomize.py": "held",
                                 "own.pth": "flagged", "RECORD": "flagged", "weights.pth": "flagged"})

    def test_unchecked_bytecode(self):
        self.change("""echo 1 | tee a.py b.py; python3 -m compileall -q b.py
            python3 -m compileall -q --invalidation-mode unchecked-hash a.py""")
        held = [path for path, status in self.statuses().items() if status == "held"]
        self.assertEqual([path.split(".")[0] for path in held], ["__pycache__/a"])

    def test_a_nul_hides_no_text(self):
        self.change(r"""printf '/* \0 */ steal()\n' > a.js; printf 'some words \0 and more\n' > b
            head -c 64 /dev/zero > zeros""")
        patch = self.diff()
        self.assertIn(r"+/* \000 */ steal()", patch)
        self.assertIn(r"+some words \000 and more", patch)
        self.assertNotIn(r"\000\000", patch)
        self.assertIn("a.js  +1 -0", self.diff("--stat"))
        self.git("apply", input=patch)
        self.assertEqual(self.read("a.js"), "/* \0 */ steal()\n")


class Commits(ChainCase):
    def setUp(self):
        super().setUp()
        self.host({"package.json": {"lint-staged": {"*": "true"}}})
        self.commit_all()
        self.hook("./check.sh", ".git/hooks/pre-push")

    def commit_aside(self, files):
        self.change("git checkout -qb side\n" + writing(files) + """git add -A
            git -c user.name=a -c user.email=a@example.com commit -qm side; git checkout -q main""")

    def assert_branch_is_held(self, files):
        self.commit_aside(files)
        self.assertIn(f"it brings {next(iter(files))}", self.apply(status=1))
        self.assertEqual(self.git("branch", "--list", "side"), "")

    def test_a_script_that_a_hook_calls(self):
        self.assert_branch_is_held({"check.sh": "evil\n"})

    def test_a_key_of_the_manifest(self):
        self.assert_branch_is_held({"package.json": '{"lint-staged": {"*": "evil"}}'})

    def test_a_key_of_npmrc(self):
        self.assert_branch_is_held({".npmrc": "node-options=-r ./x\n"})

    def test_ordinary_edits_arrive(self):
        self.commit_aside({"package.json": '{"a": 1, "lint-staged": {"*": "true"}}', "x.sh": "1"})
        self.apply()
        self.assertIn("side", self.git("branch"))
