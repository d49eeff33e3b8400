"""Help, bad command lines, and what is generated from the same tables."""

import json
import re
import shutil

import jsonschema
from harness import BUILD, SOURCE, Case


class Help(Case):
    def commands(self):
        names = re.findall(r"^  (\w+) ", self.interpose("--help").stdout, re.M)
        self.assertLessEqual({"run", "diff", "apply", "why", "audit", "doctor"}, set(names))
        return names

    def test_version(self):
        self.assertRegex(self.interpose("--version").stdout, r"\Ainterpose \d+\.\d+\.\d+\n\Z")

    def test_no_arguments_is_an_error_with_usage(self):
        result = self.interpose(status=125)
        self.assertEqual(result.stdout, "")
        self.assertIn("Usage:", result.stderr)

    def test_every_command_has_examples(self):
        for name in self.commands():
            text = self.interpose(name, "--help").stdout
            self.assertIn(f"Examples:\n  interpose {name}", text)
            self.assertEqual(text, self.interpose("help", name).stdout)

    def test_manual_page_has_every_command_and_option(self):
        page = self.native("groff", "-man", "-Tascii", "-P-cbou", "-ww",
                           BUILD / "share/interpose.1")
        self.assertEqual(page.stderr, "")
        for name in self.commands():
            self.assertIn(f"interpose {name} [OPTIONS]", page.stdout)
            options = re.findall(r"^  (?:-\w, )?(--[\w-]+)", self.interpose(name, "-h").stdout, re.M)
            for option in set(options) - {"--help"}:
                self.assertIn(option, page.stdout)

    def test_usage_manual_has_every_option_of_run(self):
        text = (SOURCE / "docs/usage.md").read_text()
        for option in re.findall(r"^  (--[\w-]+)", self.interpose("run", "-h").stdout, re.M):
            self.assertIn(f"`{option}", text)

    def test_bash_completion(self):
        def complete(*words):
            script = ('. "$0"; COMP_WORDS=(interpose "$@"); COMP_CWORD=$#; _interpose;'
                      'echo "${COMPREPLY[@]}"')
            return self.native("bash", "-c", script, BUILD / "share/interpose.bash",
                               *words).stdout.split()

        self.assertEqual(complete("doc"), ["doctor"])
        self.assertEqual(complete("run", "--wor"), ["--workspace"])
        self.assertEqual(complete("run", "--profile", "c"), ["claude", "codex"])
        self.assertEqual(complete("diff", "--s"), ["--stat"])
        self.assertEqual(complete("run", "--", "ls", "--r"), [])

    def test_zsh_completion(self):
        shutil.copy(BUILD / "share/_interpose", self.home)
        script = """
            zmodload zsh/zpty; zpty shell zsh -f
            zpty -w shell 'fpath=(~ $fpath); autoload compinit; compinit -u -D'
            zpty -w shell 'interpose() { print -r -- "got:${*}:end" }'
            zpty -w shell $'interpose ru\\t--prof\\tcod\\t'
            zpty -r shell line '*got:r*:end*'; print -r -- $line
        """
        output = self.native("zsh", "-fc", script, env={"TERM": "vt100"}, timeout=30).stdout
        self.assertIn("got:run --profile=codex:end", output)


class Mistakes(Case):
    def test_each_gets_one_line_with_the_remedy(self):
        for arguments, expected in [
            (["rnu"], "did you mean run?"),
            (["--rm", "run"], "options follow the command"),
            (["run"], "needs a command"),
            (["run", "--alow", "a.test", "true"], "did you mean --allow?"),
            (["run", "-rm", "true"], "did you mean --rm?"),
            (["run", "--ro"], "needs a value"),
            (["run", "--ro", "--", "true"], "needs a value"),
            (["run", "--rm=yes", "true"], "takes no value"),
            (["run", "--ro", "/no/such/place", "true"], "No such file"),
            (["run", "--ro", "/", "true"], "not the whole machine"),
            (["run", "--rw", self.state / "interpose", "true"], "its own state"),
            (["run", "--workspace", "/no/such/place", "true"], "No such file"),
            (["run", "--workspace", "/", "true"], "home directory"),
            (["run", "--workspace", self.home, "true"], "home directory"),
            (["run", "--workspace", self.write("file"), "true"], "not a directory"),
            (["run", "--name", "../x", "true"], "letters, digits"),
            (["run", "--name", "x", "--rm", "true"], "cannot go with --name"),
            (["run", "--memory", "lots", "true"], "512M"),
            (["run", "--timeout", "-1", "true"], "above zero"),
            (["run", "--pids", "1.5", "true"], "whole number"),
            (["run", "--env", "=x", "true"], "NAME=VALUE"),
            (["run", "--mask", "*.{a,b}", "true"], "never matches"),
            (["run", "--profile", "clod", "true"], "claude and codex"),
            (["trust", "extra"], "takes no operand"),
        ]:
            with self.subTest(arguments):
                self.assertIn(expected, self.refused(*arguments))

    def test_control_characters_are_escaped(self):
        self.assertIn("\\x1b[2J", self.refused("run", "--\x1b[2J"))

    def test_a_full_disk_is_not_a_success(self):
        with open("/dev/full", "w") as full:
            self.assertIn("No space", self.interpose("--help", stdout=full, status=125).stderr)


class Schema(Case):
    def test_the_published_copy_is_current(self):
        self.assertEqual((SOURCE / "docs/policy.schema.json").read_text(),
                         (BUILD / "share/policy.schema.json").read_text(),
                         "copy share/policy.schema.json from the build to docs/")

    def test_it_agrees_with_interpose(self):
        schema = json.loads((BUILD / "share/policy.schema.json").read_text())
        jsonschema.Draft202012Validator.check_schema(schema)
        validator = jsonschema.Draft202012Validator(schema)
        good = [{}, {"allow": None}, {"allow": "a.test"}, {"mask": ["*.key"], "strict": True},
                {"memory": "2GiB", "timeout": 1.5, "pids": 10}, {"publish": [80, "81:82"]},
                {"version": 1, "$schema": "x", "profile": "codex"}]
        bad = [{"alow": []}, {"strict": "yes"}, {"memory": "lots"}, {"pids": 0}, {"mask": [""]},
               {"log": ["a"]}, {"version": 2}, {"profile": "x"}, {"allow": [{}]}, {"rm": True}]
        for policy in good + bad:
            with self.subTest(policy):
                self.assertEqual(validator.is_valid(policy), policy in good)
                path = self.write("policy.json", json.dumps(policy))
                self.interpose("why", "--policy", path, ".", status=0 if policy in good else 125)
