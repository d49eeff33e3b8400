"""CMake on a machine that has only what ./interpose installs, and so no Check."""

from pathlib import Path

from harness import SOURCE, Case


class WithoutCheck(Case):
    def setUp(self):
        super().setUp()
        self.use("cmake")
        self.environment["PKG_CONFIG_LIBDIR"] = str(self.home)
        folders = self.native("pkg-config", "--variable", "pc_path", "pkg-config").stdout.strip()
        files = {path.name: path for folder in reversed(folders.split(":"))
                 for path in Path(folder).glob("*.pc") if path.name != "check.pc"}
        for name, path in files.items():
            (self.home / name).symlink_to(path)

    def configure(self, *flags, **options):
        return self.native("cmake", "-S", SOURCE, "-B", "b", *flags, **options)

    def test_the_tests_are_left_out_until_check_is_there(self):
        tests = self.workspace / "b/tests/CTestTestfile.cmake"
        self.assertRegex(self.configure().stdout, "Building without the tests: they need Check")
        self.assertTrue((self.workspace / "b/Makefile").exists())
        self.assertFalse(tests.exists())
        del self.environment["PKG_CONFIG_LIBDIR"]
        self.assertNotIn("without the tests", self.configure().stdout)
        self.assertTrue(tests.exists())

    def test_asking_for_the_tests_is_an_error(self):
        errors = self.configure("-DINTERPOSE_TESTS=ON", status=1).stderr
        self.assertRegex(" ".join(errors.split()), "the tests need Check.* tests/run installs")
