"""What config.json asks for. The classes that end in Runc check the tests themselves."""

import json
import os
import shutil
import stat
import unittest

from oci import oci_machine
from filter_probe import Probe, install_marking_filter
from harness import SOURCE, snapshot, wait_until
from network_mocks import Web
from oci.oci_case import OciCase, bind, tmpfs


def setUpModule():
    oci_machine.enter()


class Files(OciCase):
    def test_owners_modes_and_special_files_reach_the_host(self):
        self.run_script("""set -e; mkdir /d; cd /d; echo x > program; chown 5:6 program
            chmod 4750 program; ln -s program link; chown -h 7:7 link; mkfifo -m 640 fifo
            chown 8 fifo; chmod 600 fifo; touch closed; chmod 0 closed; chown 65534 closed
            test $(stat -c %u closed) = 65534; su app -c 'touch ~/own'""")
        found = {path.name: (stat.filemode(status.st_mode), status.st_uid, status.st_gid)
                 for path in [*(self.rootfs / "d").iterdir(), self.rootfs / "home/app/own"]
                 if (status := path.lstat())}
        self.assertEqual(found, {
            "program": ("-rwsr-x---", 5, 6), "link": ("lrwxrwxrwx", 7, 7), "fifo": ("prw-------", 8, 0),
            "closed": ("----------", 65534, 0), "own": ("-rw-r--r--", 1000, 1000)})

    def test_permissions_hold_between_users(self):
        self.write("rootfs/etc/shadow", "secret", 0o640)
        self.process["user"] = {"uid": 1000, "gid": 1000, "additionalGids": [44], "umask": 0o27}
        output = self.run_script("""id -G; cat /etc/shadow || echo unread; touch /x || echo unwritten
            cd; touch own; stat -c '%a %u' own; chown 0 own || echo kept""")
        self.assertEqual(output.split("\n"), ["1000 44", "unread", "unwritten", "640 1000", "kept", ""])

    def test_volumes_are_written_through_unless_they_are_read_only(self):
        volume = self.write("volume/program", "#!/bin/sh\necho ran", 0o755).parent
        self.config["mounts"] += [bind(volume, "/a/rw"), bind("volume", "/ro", "ro", "noexec"),
                                  bind(self.write("hosts", "one file\n"), "/etc/hosts")]
        self.config["root"]["readonly"] = True
        output = self.run_script("""echo new > /a/rw/new; cat /ro/new; /a/rw/program
            /ro/program || echo noexec; touch /ro/x || touch /x || echo ro; echo more >> /etc/hosts""")
        self.assertEqual(output.split(), ["new", "ran", "noexec", "ro"])
        self.assertEqual((self.workspace / "hosts").read_text(), "one file\nmore\n")

    def test_a_tmpfs_has_its_size_and_may_start_as_a_copy(self):
        self.config["mounts"] += [tmpfs("/small", "size=64k", "mode=700"), tmpfs("/home", "tmpcopyup")]
        output = self.run_script("""stat -c %a /small; head -c 99999 /dev/zero > /small/x || echo full
            stat -c %u /home/app; touch /home/new""")
        self.assertEqual(output.split(), ["700", "full", "1000"])
        self.assertFalse((self.rootfs / "home/new").exists())

    def test_masked_and_read_only_paths(self):
        self.write("rootfs/root/key", "secret")
        self.config["linux"].update(
            maskedPaths=["/root", "/etc/group", "/proc/meminfo", "/proc/none", "/none"],
            readonlyPaths=["/home", "/proc/sys", "/none"])
        output = self.run_script("""ls /root; cat /etc/group /proc/meminfo; ls /home
            touch /home/x || echo ro; test -e /none || test -e /proc/none || echo absent""")
        self.assertEqual(output.split(), ["app", "ro", "absent"])

    def test_a_device_can_be_masked(self):
        self.config["linux"]["maskedPaths"] = ["/dev/zero", "/dev/none"]
        self.assertEqual(self.run_script("head -c 3 /dev/zero; test ! -e /dev/none"), "")

    def test_a_read_only_path_keeps_noexec(self):
        self.write("volume/sub/script", "#!/bin/sh\necho ran").chmod(0o755)
        self.config["mounts"] += [bind("volume", "/closed", "noexec"), bind("volume", "/open")]
        self.config["linux"]["readonlyPaths"] = ["/closed/sub", "/open/sub"]
        output = self.run_script("/closed/sub/script; echo $?; /open/sub/script")
        self.assertEqual(output.split(), ["126", "ran"])

    def test_a_tmpfs_says_that_it_is_one(self):
        self.config["mounts"] += [tmpfs("/small", "noexec")]
        output = self.run_script("stat -f -c %T /small; grep /small /proc/mounts")
        self.assertRegex(output, r"\Atmpfs\ntmpfs /small tmpfs rw,\S*noexec")

    def test_a_target_may_be_a_link_within_the_root(self):
        (self.rootfs / "link").symlink_to("/home")
        self.config["mounts"].append(bind(self.write("volume/a").parent, "/link/volume"))
        self.assertEqual(self.run_script("ls /home/volume /link/volume | grep -c a"), "2\n")

    def test_the_process_is_as_described(self):
        self.config["hostname"] = "box"
        self.process.update(cwd="/made/here", rlimits=[
            {"type": "RLIMIT_NOFILE", "soft": 77, "hard": 88},
            {"type": "RLIMIT_CPU", "soft": 2**64 - 1, "hard": 2**64 - 1}])
        self.process["capabilities"] = dict.fromkeys(("bounding", "effective", "permitted"), ["CAP_KILL"])
        output = self.run_script("""hostname; pwd; echo $HOME; ulimit -n; ulimit -Hn; ulimit -t
            awk '/CapEff|CapBnd|NoNewPrivs/ {print substr($2, length($2) - 1)}' /proc/self/status
            chown 1 /bin/busybox || hostname other || ls /home/app/x || echo incapable""")
        self.assertEqual(output.split(), ["box", "/made/here", "/root", "77", "88", "unlimited", "20",
                                          "20", "1", "incapable"])


@unittest.skipUnless(shutil.which("runc"), "needs runc")
class FilesRunc(Files):
    runtime = "runc"


class Walls(OciCase):
    def test_a_target_that_leads_out_of_the_root_is_refused(self):
        self.config["mounts"] = [bind(self.write("volume/a").parent, "/link/new")]
        self.save("true")
        for text in (self.home, "../../home"):
            (self.rootfs / "link").unlink(missing_ok=True)
            (self.rootfs / "link").symlink_to(text)
            before = snapshot(self.rootfs), snapshot(self.home)
            self.assertIn("outside the container's root", self.error("create", "one"))
            self.assertEqual((snapshot(self.rootfs), snapshot(self.home)), before)

    def test_what_is_ignored_is_logged_and_not_shown_to_the_container(self):
        self.config["linux"].update(seccomp={"defaultAction": "SCMP_ACT_ERRNO"}, sysctl={"a.b": "1"},
                                    resources={"memory": {"limit": 0, "swappiness": 0}})
        self.save("true")
        self.assertEqual(self.oci("run", "one").stderr, "")
        lines = self.log.read_text().splitlines()
        self.assertEqual([json.loads(line)["msg"].split(":")[0] for line in lines],
                         ["ignoring linux.seccomp", "ignoring linux.sysctl"])

    def test_the_sentrys_filter_is_the_printed_one(self):
        self.save("echo ready; read x")
        running = self.spawn(self.words("run", "one"), stdin=-1, preexec_fn=install_marking_filter)
        running.stdout.readline()
        probe = Probe(json.loads(self.oci("ps", "--format=json", "one").stdout)[1])
        self.addCleanup(probe.close)
        rows = json.loads(self.interpose("surface", "--oci", "--json").stdout)["rows"]
        own = [row for row in rows if row["process"] == "sentry"]
        self.assertEqual(probe.disagreements(own, "trapped"), [])

    def test_descriptors_that_the_engine_leaks_are_closed(self):
        with open(self.log, "w") as leaked:
            self.assertEqual(self.run_script("ls /proc/1/fd; true", pass_fds=[leaked.fileno()]).split(),
                             ["0", "1", "2"])

    def test_the_memory_limit_kills_the_process_and_can_be_raised(self):
        if not oci_machine.has_controller("memory"):
            self.skipTest("needs the memory controller")
        self.config["linux"]["resources"] = {"memory": {"limit": 100 << 20, "swap": 100 << 20}}
        self.start_script("true")
        hog = "exec", "one", "dd", "if=/dev/zero", "of=/dev/null", "bs=150M", "count=1"
        self.assertIn(" 102400 kB", self.oci("exec", "one", "head", "-1", "/proc/meminfo").stdout)
        self.oci(*hog, status=137)
        self.oci("update", "--resources", "-", "one",
                 input=json.dumps({"memory": {"limit": 400 << 20, "swap": 400 << 20}}))
        self.oci(*hog)
        wait_until(lambda: self.oci("update", "--memory", "100m", "--memory-swap", "100m", "one",
                                    status=None).returncode == 0, "the memory is free again")
        self.oci(*hog, status=137)

    def test_update_takes_cpus_as_a_flag(self):
        if not oci_machine.has_controller("cpuset"):
            self.skipTest("needs the cpuset controller")
        pid, _ = self.start_script("true")
        cpu = max(os.sched_getaffinity(0))
        self.oci("update", "--cpuset-cpus", str(cpu), "one")
        self.assertEqual(os.sched_getaffinity(pid), {cpu})

    def test_the_limit_on_processes_counts_the_guests(self):
        if not oci_machine.has_controller("pids"):
            self.skipTest("needs the pids controller")
        self.config["linux"]["resources"] = {"pids": {"limit": 5}}
        output = self.run_script("for i in 2 3 4 5 6; do sleep 9 & echo $i; done", status=None)
        self.assertEqual(output.split(), ["2", "3", "4", "5"])


class AdministratorsMasks(OciCase):
    def test_they_follow_the_hosts_files_to_wherever_they_are_bound(self):
        data = self.root / "data"
        for name in ("a.db", "deep/b.db", "keys/c", "x/vault/d", "x/vault/e/f", "abs/g", "plain"):
            self.write(data / name, f"{name}\n")
        self.write(self.rootfs / "image.db", "image\n")
        (self.root / "link").symlink_to(data)
        policy = self.write("/etc/interpose/policy.json", json.dumps(
            {"mask": ["*.db", "keys", "x/vault", f"{self.root}/link/abs"]}))
        self.addCleanup(policy.unlink)
        self.config["mounts"] += [
            bind(data, "/m/all"), bind(self.root / "link", "/m/link", "ro"), bind(data / "a.db", "/m/file"),
            bind(data / "keys", "/m/k"), bind(data / "x", "/m/y"), bind(data / "x/vault/e", "/m/e"),
            bind(data / "abs", "/m/z"), bind(data / "abs/g", "/m/g"), bind(data / "plain", "/m/p")]
        output = self.run_script("""cd /m/all; mv keys moved; mv x/vault x/open; ln a.db hard; echo lost >a.db
            cat /image.db $(find /m -type f)""")
        self.assertEqual(output.split(), ["image", "plain", "plain", "plain"])
        self.assertEqual((data / "a.db").read_text(), "a.db\n")


class Network(OciCase):
    def setUp(self):
        super().setUp()
        self.web = Web(self, 80)
        self.config["root"]["readonly"] = True
        self.config["annotations"]["interpose.add-host"] = "a.mock.test:127.0.0.1,b.mock.test:127.0.0.1"

    def reached(self, rules):
        self.config["annotations"]["interpose.allow"] = rules
        return self.run_script("""for url in a.mock.test/x a.mock.test/y b.mock.test/x localhost/x; do
            wget -qO /dev/null http://$url && echo $url; done; true""").split()

    def test_only_what_the_annotation_names_is_reached(self):
        self.assertEqual((self.reached(""), self.web.connections), ([], 0))
        self.assertIn("--allow a.mock.test", self.log.read_text())
        self.assertEqual(self.reached("a.mock.test"), ["a.mock.test/x", "a.mock.test/y"])
        self.assertEqual(self.reached("GET,HEAD a.mock.test/y,localhost"), ["a.mock.test/y", "localhost/x"])

    def test_the_administrators_policy_is_a_ceiling(self):
        policy = {"allow": ["*.mock.test"], "deny": ["b.mock.test"],
                  "add-host": self.config["annotations"]["interpose.add-host"].split(",")}
        self.addCleanup(self.write("/etc/interpose/policy.json", json.dumps(policy)).unlink)
        self.save()
        self.assertIn("that address goes beyond", self.error("create", "one"))
        del self.config["annotations"]["interpose.add-host"]
        self.assertEqual(self.reached(""), [])
        self.assertEqual(self.reached("*.mock.test"), ["a.mock.test/x", "a.mock.test/y"])
        self.config["annotations"]["interpose.allow"] = "localhost"
        self.save()
        self.assertIn("administrator's policy", self.error("create", "one"))

    def test_a_port_is_published(self):
        self.config["annotations"]["interpose.publish"] = "8080:3000"
        self.start_script("httpd -p 3000 -h /etc")
        self.assertIn("app:x:1000", self.native("curl", "-s", "localhost:8080/group").stdout)


class DebianRoot(OciCase):
    """The root is this machine's own, under an overlay in memory."""

    def setUp(self):
        super().setUp()
        layers = self.root / "layers"
        layers.mkdir()
        self.mount("tmpfs", layers, "mode=755")
        for name in ("upper", "work"):
            (layers / name).mkdir()
        self.mount("overlay", self.rootfs, f"lowerdir=/,upperdir={layers}/upper,workdir={layers}/work")

    def mount(self, kind, target, options):
        if self.native("mount", "-t", kind, "-o", options, kind, target, status=None).returncode != 0:
            self.skipTest(f"cannot mount a {kind}")
        self.addCleanup(self.native, "umount", target)

    def test_npm_test(self):
        shutil.copytree(SOURCE / "tests/demo", self.rootfs / "project")
        self.assertRegex(self.run_script("cd /project; npm test"), r"pass [1-9]")

    def test_dpkg_installs_owners_links_and_scripts(self):
        if not (self.rootfs / "var/lib/dpkg/status").exists():
            self.skipTest("needs Debian")
        self.write("rootfs/made/DEBIAN/control", "Package: made-up\nVersion: 1\nArchitecture: all\n"
                   "Maintainer: Test <test@example.com>\nDescription: For a test\n")
        self.write("rootfs/made/DEBIAN/postinst", "#!/bin/sh\nuseradd --system made-up\n", 0o755)
        self.write("rootfs/made/opt/made-up/tool", "#!/bin/sh\n")
        self.run_script("""set -e; cd /made/opt/made-up; chown 0:42 tool; chmod 2755 tool; ln tool hard
            ln -s tool soft; dpkg-deb -Znone --build /made /made.deb; dpkg -i /made.deb; id made-up""")
        status = (self.rootfs / "opt/made-up/soft").stat()
        self.assertEqual((stat.filemode(status.st_mode), status.st_gid, status.st_nlink),
                         ("-rwxr-sr-x", 42, 2))


class Rootless(OciCase):
    def test_an_ordinary_user_runs_the_spec_that_is_written_for_them(self):
        self.become_ordinary_user()
        self.assertEqual(self.run_script("id -u; stat -c %u /bin; touch /tmp/x"), "0\n0\n")
