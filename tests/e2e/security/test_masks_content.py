"""Secrets are found by content under any name, and an edit around them keeps them."""

import json

from harness import Case, in_every_way

PASSWORD = "hunter2secret"
RANDOM = "q7Zr4Lw9Xk2Vb8Nc5Md1Tf6Hg3Js0PaYe4Ui"
TOKEN = "ghp_" + RANDOM
HEX = "9f86d081884c7d659a2feaa0c55ad015"
KEY = f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM * 2}\n{RANDOM}\n-----END RSA PRIVATE KEY-----\n"
SETTINGS = f"host: db.test\npassword: {PASSWORD}\nurl: https://me:{RANDOM}@db.test/a\n"

# Each has one of the values above, and "kept" wherever the format has room for other settings.
SECRET_FILES = {
    ".envrc": f"export MODE=kept\nexport DB_PASSWORD={PASSWORD}\n",
    "prod.env": f"MODE=kept\r\nSTRIPE_KEY={RANDOM}\r\n",
    ".dev.vars": f'\ufeffAPI_TOKEN="{PASSWORD}"\nMODE=kept\n',
    ".env~": f"A={PASSWORD}\n",
    "#.env#": f"A={PASSWORD}\n",
    "secrets.yaml": f"mode: kept\ndatabase: {PASSWORD}\n",
    ".streamlit/secrets.toml": f'mode = "kept"\n[db]\npassword = "{PASSWORD}"\n',
    "config/master.key": HEX,
    "terraform.tfstate": json.dumps({"result": PASSWORD}),
    "prod.tfvars": f'region = "kept"\ndb_password = "{PASSWORD}"\n',
    "kubeconfig": f"users:\n- name: kept\n  user:\n    client-key-data: {RANDOM}\n    token: {HEX}\n",
    ".yarnrc.yml": f"nodeLinker: kept\nnpmAuthToken: {PASSWORD}\n",
    "bunfig.toml": f'[install]\nregistry = {{ url = "https://kept.test", token = "{HEX}" }}\n',
    "auth.json": json.dumps({"github-oauth": {"kept.test": TOKEN}}),
    ".mcp.json": json.dumps({"args": ["kept", "--api-key", PASSWORD],
                             "headers": {"Authorization": f"Bearer {HEX}"}}),
    ".claude/settings.local.json": json.dumps({"env": {"A_API_KEY": PASSWORD}, "model": "kept"}),
    "deploy/anything": KEY,
    "gcp.json": json.dumps({"type": "kept", "private_key": KEY}),
    "notes.md": f"kept {TOKEN}\n",
    "settings.xml": f"<server><id>kept</id><password>{PASSWORD}</password></server>",
    "web.config": f'<add key="ApiKey" value="{HEX}"/><add c="Server=kept;Password={PASSWORD};"/>',
    "app.properties": f"mode=kept\nspring.datasource.password={PASSWORD}\n",
    "pip.conf": f"[global]\nindex-url = https://me:{PASSWORD}@kept.test/simple\n",
    "pod.yml": f"env:\n  - name: DB_PASSWORD\n    value: {PASSWORD}\nimage: kept\n",
    "object.yml": f"apiVersion: kept\nkind: Secret\ndata:\n  a: {RANDOM}\n",
    "setenv.sh": f"#!/bin/sh\nexport MODE=kept TOKEN='{PASSWORD}'\n",
    "old.ini": f"mode = kept\n# password = {PASSWORD}\n",
    ".msmtprc": f"host kept\npassword {PASSWORD}\n",
    "accessKeys.csv": f"kept,secret\nAKIA{RANDOM.upper()[:16]},{RANDOM}\n",
    ".vault_pass": PASSWORD + "\n",
    ".bash_history": f"mysql -p{PASSWORD}\n",
    ".env.sample": f"MODE=kept\nDB_PASSWORD={PASSWORD}\n",
    "local_settings.py": f"MODE = 'kept'\nGITHUB = '{TOKEN}'\n",
    "vendor/creds.json": json.dumps({"kept": TOKEN}),
}

WHOLE_FILES = {
    "src/client.js": f'const token = "{TOKEN}";\n',
    "node_modules/a/config.json": json.dumps({"password": PASSWORD}),
    "tests/fixtures/server.txt": KEY,
    "package-lock.json": json.dumps({"token": HEX}),
    "package.json": json.dumps({"dependencies": {"registry-auth-token": "^5.0.2"}}),
    "compose.yml": "password: ${DB_PASSWORD}\ntoken_file: /run/a1\napi_key: <your key>\n",
    "messages.json": json.dumps({"password": "Passwort", "secret": "Keep it safe"}),
    "login.unknown": "procedure Ask;\nbegin\n  Password := Typed1;\n  Send(Password);\nend;\n",
    "redis.conf": "# requirepass foobared\nsecret = # none is set\n",
    "REVISION": HEX,
    ".env.example": "PORT=3000\n",
    ".env.d.ts": "declare const PASSWORD: string\n",
}


@in_every_way
class Routes(Case):
    def test_every_route_to_the_content(self):
        for name in "abcde":
            self.write(f"{name}/db.yml", SETTINGS)
        output = self.shell("""
            mv a/db.yml a.c; ln b/db.yml b.c; mv c tests; echo >> d/db.yml
            cat a.c b.c tests/db.yml d/db.yml; grep -rh '' e
        """)
        self.assertEqual(output.count("password: masked1xxxxxx\n"), 5)
        self.assertNotIn(RANDOM, output)

    def test_rw_does_not_let_one_be_renamed_or_changed(self):
        path = self.write(self.root / "data/db.yml", SETTINGS)
        self.hand_over()
        output = self.shell(f"cd {path.parent}; mv db.yml a.c || ln db.yml a.c || true; cat *;"
                            "(echo > db.yml) || true", flags=["--rw", path.parent])
        self.assertIn("password: masked1", output)
        self.assertEqual(path.read_text(), SETTINGS)


class Content(Case):
    def test_secrets_go_and_settings_stay(self):
        for name, text in SECRET_FILES.items():
            self.write(name, text)
        self.assertEqual(self.shell(f"grep -rlE '{PASSWORD}|{RANDOM}|{HEX}' . || true"), "")
        self.assertEqual(sorted(self.shell("grep -rl kept .").split()),
                         sorted(f"./{name}" for name, text in SECRET_FILES.items() if "kept" in text))
        self.assertEqual(json.loads(self.shell("cat gcp.json"))["type"], "kept")
        self.assertNotIn("readable-secret", self.interpose("audit", "--json", status=None).stdout)

    def test_source_packages_and_fixtures_stay_whole(self):
        for name, text in WHOLE_FILES.items():
            self.write(name, text)
        self.assertEqual(self.shell("cat " + " ".join(WHOLE_FILES)), "".join(WHOLE_FILES.values()))

    def test_unmask_and_why(self):
        self.write("db.yml", SETTINGS)
        self.assertIn("--unmask", self.interpose("why", "db.yml").stdout)
        self.assertIn("interpose why db.yml", self.sandbox("cat", "db.yml").stderr)
        self.assertEqual(self.shell("cat db.yml", flags=["--unmask", "db.yml"]), SETTINGS)

    def test_only_what_git_lacks_is_hidden(self):
        for name in ("same.yml", ".edited.yml", "secret-added.yml", ".env", ".env.example"):
            self.write(name, SETTINGS)
        self.commit_all()
        self.write(".edited.yml", SETTINGS + "port: 1\n")
        for name in ("secret-added.yml", ".env", ".env.example", "new.yml"):
            self.write(name, SETTINGS + f"token: {TOKEN}\n")
        self.assertEqual(self.shell("cat same.yml .edited.yml"), SETTINGS * 2 + "port: 1\n")
        self.assertNotIn(TOKEN, self.shell("cat secret-added.yml .env* new.yml; git diff"))
        self.assertEqual(self.shell("git status --porcelain"), " M .edited.yml\n")

    def test_what_is_stashed_or_staged_and_has_left_the_files(self):
        self.write("db.yml", "port: 1\n")
        self.commit_all()
        self.write("db.yml", SETTINGS)
        self.git("-c", "user.name=T", "-c", "user.email=t@example.com", "stash", "-q")
        staged = self.write("new.yml", f"token: {TOKEN}\n")
        self.git("add", "new.yml")
        staged.unlink()
        self.assertNotIn(RANDOM, self.shell("git cat-file --batch --batch-all-objects | strings"))

    def test_tracked_source_stays_whole_through_an_edit(self):
        source = f"import a\nimport b\nimport c\nSECRET_KEY = '{PASSWORD}'\n"
        self.write("settings.py", source)
        self.commit_all()
        self.write("settings.py", source + "password = typed1\n")
        self.assertEqual(self.shell("cat settings.py"), source + "password = typed1\n")

    def test_the_target_of_a_masked_link(self):
        self.write("config/development", "A=plain\n")
        (self.workspace / ".env").symlink_to("config/development")
        self.assertEqual(self.shell("cat config/development .env"), "")
        self.assertIn("masked link", self.interpose("why", "config/development", status=None).stdout)
        self.assertEqual(self.shell("cat .env", flags=["--unmask", ".env"]), "A=plain\n")

    def test_the_value_of_a_secret_option(self):
        self.write("main.py", "call('plain words')\n")
        result = self.sandbox("cat", "main.py", env={"WORDS": "plain words"},
                              flags=["--secret", "WORDS=a.test", "--allow", "a.test"])
        self.assertEqual(result.stdout, "call('masked1xxxx')\n")


class Edits(Case):
    def test_an_edit_goes_in_with_the_values(self):
        for edit in ("sed -i 1s/db/new/ db.yml", "t=$(sed 1s/db/new/ db.yml); echo \"$t\" > db.yml"):
            path = self.write("db.yml", SETTINGS)
            self.shell(edit)
            patch = self.interpose("diff").stdout
            self.assertIn("+host: new.test", patch)
            self.assertNotIn(PASSWORD, patch)
            self.interpose("apply")
            self.assertEqual(path.read_text(), SETTINGS.replace("db", "new", 1))
            self.interpose("undo")
            self.assertEqual(path.read_text(), SETTINGS)
            self.interpose("discard")

    def test_an_edit_that_would_lose_or_show_a_value_stays_out(self):
        edits = ["sed -i /password/d", "sed -i s/password/note/", "sed -i 2p", "rm", "echo a >"]
        paths = [self.write(f"{number}.yml", SETTINGS) for number in range(len(edits))]
        self.shell("; ".join(f"{edit} {number}.yml" for number, edit in enumerate(edits)))
        self.assertNotIn(PASSWORD, self.interpose("diff", status=None).stdout)
        self.interpose("apply", status=None)
        self.assertEqual([path.read_text() for path in paths], [SETTINGS] * len(edits))

    def test_placeholders_never_replace_what_the_host_changed_since(self):
        path = self.write("db.yml", SETTINGS)
        self.shell("echo 'port: 1' >> db.yml")
        self.write("db.yml", f"token: {TOKEN}\n" + SETTINGS)
        self.interpose("apply", "--overwrite", "db.yml", status=None)
        self.assertEqual(path.read_text(), f"token: {TOKEN}\n" + SETTINGS)
