"""Compilers, runtimes and a browser do real work inside. Those that are not installed are skipped."""

import json
import os
import zlib
from pathlib import Path

from harness import Case
from workloads.test_projects import PROJECTS, setUpModule  # noqa: F401 (unittest calls it)


class ToolCase(Case):
    def work(self, script, **options):
        """The output of a script that used nothing which the sandbox lacks."""
        result = self.sandbox("sh", "-ec", script, **options)
        self.assertNotRegex(result.stderr, "interpose: (not supported|limit|denied)")
        return result.stdout


class Toolchains(ToolCase):
    def test_cargo(self):
        self.use("cargo")
        self.environment["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
        self.write("Cargo.toml", '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"\n')
        self.write("build.rs", 'fn main() { println!("cargo:rustc-env=WORD=total"); }')
        self.write("src/main.rs", """fn main() {
            let parts: Vec<_> = (1..5).map(|n| std::thread::spawn(move || n * n)).collect();
            println!("{} {}", env!("WORD"), parts.into_iter().map(|p| p.join().unwrap()).sum::<i32>());
        }""")
        self.assertEqual(self.work("cargo build --offline; target/debug/sum"), "total 30\n")

    def test_go(self):
        self.use("go")
        self.write("go.mod", "module example\n\ngo 1.18\n")
        self.write("example_test.go", """package example
            import ("os/exec"; "runtime"; "testing"; "time")
            func TestPreemption(t *testing.T) {
                go func() { for {} }()
                time.Sleep(200 * time.Millisecond)
                runtime.GC()
            }
            func TestFault(t *testing.T) {
                defer func() { if recover() == nil { t.Fail() } }()
                var nowhere *int
                t.Log(*nowhere)
            }
            func TestChild(t *testing.T) {
                if out, _ := exec.Command("echo", "hi").Output(); string(out) != "hi\\n" { t.Fail() }
            }""")
        output = self.work("export GOPROXY=off GOTOOLCHAIN=local; go test -v -cpuprofile profile; "
                           "go tool pprof -top profile")
        self.assertEqual(output.count("--- PASS"), 3)
        self.assertRegex(output, r"% +example.TestPreemption.func1")

    def test_java(self):
        self.use("javac", "java")
        self.write("Main.java", """import java.nio.file.*;
            public class Main { public static void main(String[] arguments) throws Exception {
                System.out.println(java.util.stream.LongStream.range(0, 1000000).parallel().sum());
                try { deep(0); } catch (StackOverflowError error) { System.out.println("overflow"); }
                WatchService watch = FileSystems.getDefault().newWatchService();
                Path.of(".").register(watch, StandardWatchEventKinds.ENTRY_CREATE);
                new ProcessBuilder("touch", "made").start().waitFor();
                System.out.println(watch.take().pollEvents().get(0).context());
            }
            static int deep(int n) { return deep(n + 1) + 1; } }""")
        self.assertEqual(self.work("javac Main.java; java Main"), "499999500000\noverflow\nmade\n")

    def test_a_static_musl_program(self):
        self.use("musl-gcc")
        self.write("main.c", """#include <pthread.h>
            #include <stdio.h>
            #include <stdlib.h>
            #include <unistd.h>
            static void *idle(void *unused) { pause(); return unused; }
            int main(void) {
                pthread_t thread;
                void *result;
                pthread_create(&thread, NULL, idle, NULL);
                pthread_cancel(thread);
                pthread_join(thread, &result);
                printf("%d %d\\n", result == PTHREAD_CANCELED, WEXITSTATUS(system("exit 3")));
            }""")
        self.assertEqual(self.work("musl-gcc -static main.c; ./a.out"), "1 3\n")

    def test_a_venv_with_multiprocessing_and_asyncio(self):
        self.write("main.py", """if True:
            import asyncio, concurrent.futures, multiprocessing, sys
            def in_venv():
                return sys.prefix.endswith("venv")
            async def main(way):
                context = multiprocessing.get_context(way)
                with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
                    print(way, await asyncio.get_running_loop().run_in_executor(pool, in_venv))
            if __name__ == "__main__":
                for way in multiprocessing.get_all_start_methods():
                    asyncio.run(main(way))
        """)
        output = self.work("python3 -m venv --without-pip venv; venv/bin/python main.py | sort")
        self.assertEqual(output, "fork True\nforkserver True\nspawn True\n")

    def write_package(self):
        self.write("part/package.json", '{"name": "part", "version": "1.0.0"}')
        self.write("part/index.js", "module.exports = 42")
        self.write("package.json", json.dumps({
            "dependencies": {"part": "file:part"}, "scripts": {"start": "node index.js"}}))
        self.write("index.js", "console.log(require('part'))")

    def test_pnpm(self):
        self.use("node", "pnpm")
        self.write_package()
        self.write(".npmrc", "update-notifier=false\n")
        self.assertRegex(self.work("pnpm install --offline; pnpm start"), r"\n42\n\Z")

    def test_bun(self):
        self.use("bun")
        self.write_package()
        self.write("serve.test.js", """import {test, expect} from "bun:test"
            test("serves", async () => {
                const server = Bun.serve({port: 0, hostname: "127.0.0.1", fetch: () =>
                    new Response(Bun.spawn(["echo", "hi"]).stdout)})
                expect(await (await fetch(server.url)).text()).toBe("hi\\n")
                server.stop()
            })""")
        output = self.work("export DO_NOT_TRACK=1; bun install; bun test 2>&1; bun index.js")
        self.assertRegex(output, r" 1 pass\n 0 fail\n[\s\S]*\n42\n\Z")


class Web(ToolCase):
    def test_vite_reloads_on_a_host_edit(self):
        self.use("node")
        self.write("index.html", '<script type="module" src="/main.js"></script>')
        source = self.write("main.js", "console.log('first')")
        self.write("serve.mjs", f"""
            import {{createServer}} from "{PROJECTS}/node_modules/vite/dist/node/index.js"
            const server = await createServer({{logLevel: "silent", server: {{host: "127.0.0.1"}}}})
            await server.listen()
            const show = async () => (await fetch(server.resolvedUrls.local[0] + "main.js")).text()
            await show()
            server.ws.send = async message => {{
                console.log(message.type, (await show()).split("\\n")[0])
                process.exit()
            }}
            while (!Object.values(server.watcher.getWatched()).flat().includes("main.js"))
                await new Promise(resolve => setTimeout(resolve, 10))
            console.log("ready")""")
        process = self.start_shell("exec node serve.mjs", flags=["--ro", PROJECTS])
        source.write_text("console.log('second')")
        self.assertEqual(process.communicate(timeout=60)[0], "full-reload console.log('second')\n")

    def test_chromium_takes_a_screenshot(self):
        self.use("chromium")
        self.write("page.html", "<body style='margin: 0'><script>"
                                "document.body.style.background = 'rgb(10, 20, ' + 5 * 6 + ')'</script>")
        picture = self.sandbox("sh", "-ec", """
            chromium --headless --no-sandbox --disable-background-networking --window-size=64,64 \
                --host-resolver-rules='MAP * ~NOTFOUND' --screenshot=page.png page.html >&2
            cat page.png""", text=False).stdout
        self.assertEqual(first_pixel(picture), bytes([10, 20, 30]))


def first_pixel(png):
    """Every PNG filter leaves the first pixel as it is."""
    return zlib.decompressobj().decompress(png[png.index(b"IDAT") + 4:], 4)[1:]
