"""Everyday programs give inside what they give outside."""

from harness import Case, in_every_way, snapshot


@in_every_way
class Programs(Case):
    def agree(self, *command, **options):
        self.hand_over()
        before = snapshot(self.workspace)
        inside = self.sandbox(*command, **options).stdout
        self.assertEqual(snapshot(self.workspace), before)
        self.assertEqual(inside, self.native(*command, **options).stdout)
        return inside

    def test_bash_pipelines(self):
        output = self.agree("bash", "-euc", """
            seq 20000 | grep 7 | sort -r | tee list | gzip | zcat | sha256sum
            diff <(head -2 list) <(tail -2 list) || echo "differ $?"
            yes | head -1; echo "${PIPESTATUS[@]}"
            mkfifo fifo; echo through > fifo & cat fifo; wait
            mkdir -p a/b; touch a/b/{1..3}; tar c a | tar t | sort | xargs
            awk '{ total += $1 } END { print total }' < list
            cat <<< here; trap 'echo trapped' USR1; kill -USR1 $$
        """)
        self.assertIn("141 0\nthrough\n", output)

    def test_git_commit(self):
        self.write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        self.write("old", "text\n")
        self.commit_all()
        output = self.agree("sh", "-ec", """
            export GIT_AUTHOR_DATE='@1 +0000' GIT_COMMITTER_DATE='@1 +0000'
            git status --short; git checkout -qb topic; git mv old new; echo more > second
            git add .; git commit -qm Change; git gc -q; git fsck; git log -1 --stat
        """)
        self.assertIn("Author: Test <test@example.com>", output)

    def test_make_with_gcc(self):
        for number in range(4):
            self.write(f"part{number}.c", f"int part{number}(void) {{ return {number}; }}\n")
        self.write("main.c", "#include <stdio.h>\nint part3(void);\n"
                             'int main(void) { printf("%d\\n", part3()); }\n')
        self.write("Makefile", "main: $(patsubst %.c,%.o,$(wildcard *.c))\n")
        self.assertEqual(self.agree("sh", "-ec", "make -sj2 CC=gcc; ./main; make -q"), "3\n")

    def test_python(self):
        self.write("script.py", """if __name__ == "__main__":
            import asyncio, concurrent.futures, multiprocessing, sqlite3, subprocess

            async def child():
                process = await asyncio.create_subprocess_exec("echo", "hi", stdout=subprocess.PIPE)
                return await process.communicate()

            with multiprocessing.Pool(2) as pool:
                print(pool.map(abs, range(-3, 0)))
            with concurrent.futures.ThreadPoolExecutor(4) as threads:
                print(sum(threads.map(len, ["ab"] * 100)))
            with sqlite3.connect("data.db") as data:
                data.execute("create table t as select 42")
                print(data.execute("select * from t").fetchall(), asyncio.run(child()))
        """)
        self.assertEqual(self.agree("python3", "script.py"),
                         "[3, 2, 1]\n200\n[(42,)] (b'hi\\n', None)\n")
