"""Secrets read as empty by every route, and the host's copy is never touched."""

import json

from harness import Case, in_every_way, snapshot

SECRET = "hunter2"
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n-----END OPENSSH PRIVATE KEY-----\n"


@in_every_way
class Routes(Case):
    def test_links_renames_descriptors_and_mappings(self):
        self.write("deep/.env", SECRET)
        (self.workspace / "host-link").symlink_to("deep/.env")
        output = self.shell("""
            test -f deep/.env; cat deep/.env host-link; stat -c %s deep/.env
            exec 3< deep/.env; cat /proc/self/fd/3
            ln -s deep/.env soft; ln deep/.env hard; cp deep/.env copy; cat soft hard copy
            python3 -c 'import mmap; print(mmap.mmap(3, 0, prot=mmap.PROT_READ)[:])' || true
            mv deep moved; mv moved/.env plain; echo added >> plain; cat plain
        """)
        self.assertEqual(output, "0\nadded\n")
        self.assertEqual(self.shell("cat plain"), "added\n")

    def test_apply_never_replaces_or_deletes_one(self):
        paths = [self.write(f"{name}/.env", SECRET) for name in ("written", "removed", "renamed")]
        self.shell("echo new > written/.env; rm -r removed; mv renamed other")
        self.interpose("apply", status=None)
        self.assertEqual([path.read_text() for path in paths], [SECRET] * 3)

    def test_rw_does_not_let_one_be_changed(self):
        data = self.write(self.root / "data/sub/.env", SECRET).parents[1]
        self.hand_over()
        before = snapshot(data)
        result = self.sandbox("sh", "-c", f"cd {data}; cat sub/.env; echo x > sub/.env;"
                              "mv sub/.env x; ln sub/.env y; rm -rf sub; cat x y",
                              flags=["--rw", data], status=1)
        self.assertEqual(result.stdout, "")
        self.assertEqual(snapshot(data), before)


class Defaults(Case):
    def test_at_any_depth(self):
        for folder in (".", "a/b"):
            for name in (".env", ".env.local", ".netrc", ".git-credentials", ".pypirc", "id_rsa",
                         ".aws/credentials", ".kube/config", ".ssh/anything"):
                self.write(f"{folder}/{name}", SECRET)
            self.write(f"{folder}/server.pem", KEY)
            self.write(f"{folder}/service-account.json", json.dumps({"private_key": KEY}))
        self.write("certificate.pem", f"-----BEGIN CERTIFICATE-----\n{SECRET}\n")
        self.assertEqual(self.shell(f"grep -rl {SECRET} ."), "./certificate.pem\n")

    def test_settings_keep_all_but_their_credentials(self):
        self.write(".npmrc", f"save-exact=true\n//registry.test/:_authToken={SECRET}\n")
        self.git("init", "-q")
        self.git("remote", "add", "origin", f"https://me:{SECRET}@git.test/a.git")
        self.git("config", "http.extraheader", f"Authorization: {SECRET}")
        self.assertEqual(self.shell("cat .npmrc; git remote get-url origin"),
                         "save-exact=true\nhttps://git.test/a.git\n")
        self.assertNotIn(SECRET, self.shell("cat .git/config"))

    def test_a_tracked_file_is_shown_and_git_stash_works(self):
        self.write(self.home / ".gitconfig", "[user]\nname = T\nemail = t@example.com\n")
        self.write(".env.example", "NAME=\n")
        self.commit_all()
        self.write(".env", SECRET)
        self.assertEqual(self.shell("echo more >> .env.example; git stash -qu; cat .env.example;"
                                    "git stash pop -q; cat .env .env.example"),
                         "NAME=\nNAME=\nmore\n")

    def test_adding_a_masked_file_to_git_does_not_unmask_it(self):
        self.commit_all()
        self.write(".env", SECRET)
        self.shell("git add -f .env")
        self.interpose("apply", "--allow-risky", ".env", status=None)
        self.assertEqual(self.git("ls-files"), ".env\n")
        self.assertEqual(self.shell("cat .env", flags=["--name", "next"]), "")

    def test_what_the_guest_writes_is_not_masked(self):
        self.shell("echo own > .env")
        self.assertEqual(self.shell("cat .env"), "own\n")


class Options(Case):
    def test_mask_wins_over_unmask(self):
        for name in (".env", "a/.env", "a/rows.db", "private/deep/file"):
            self.write(name, name + "\n")
        flags = ["--unmask", ".env", "--mask", "a/.env", "--mask", "*.db", "--mask", "private/"]
        self.assertEqual(self.shell("cat .env a/.env a/rows.db private/deep/file", flags=flags),
                         ".env\n")

    def test_a_read_is_named_in_the_summary_and_the_log(self):
        self.write(".env", SECRET)
        result = self.sandbox("cat", ".env", flags=["--log", self.root / "log"])
        self.assertIn("interpose why .env", result.stderr)
        event = json.loads((self.root / "log").read_text())
        self.assertEqual((event["event"], event["path"]),
                         ("masked-read", str(self.workspace / ".env")))
