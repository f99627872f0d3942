import os
import shutil
import signal
import socket
import tempfile
import unittest
from pathlib import Path

from lab import BUILD, PATIENCE, ROOT, LabTest, run, wait_for


def make(*words):
    done = run("make", "-C", ROOT, f"BUILD={BUILD.relative_to(ROOT)}", *words)
    assert done.returncode == 0, done.stdout + done.stderr


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.root = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        make("deb")
        run("dpkg-deb", "-x", next(BUILD.glob("smd_*.deb")), cls.root, check=True)

    def test_a_drill_needs_nothing_of_the_checkout(self):
        done = run(self.root / "usr/bin/smctl", "drill", "kill-master", cwd="/")
        self.assertIn("every promise was kept", done.stdout, done.stderr)

    def test_the_package_starts_nothing(self):
        script = run("dpkg-deb", "-I", next(BUILD.glob("smd_*.deb")), "postinst").stdout
        self.assertIn("useradd", script)
        self.assertNotRegex(script, r"systemctl (start|enable|restart|preset)")

    def test_the_first_boot_of_an_image_enables_nothing(self):
        run("systemctl", "--root", self.root, "preset-all", check=True)
        state = run("systemctl", "--root", self.root, "is-enabled", "smd.service")
        self.assertEqual(state.stdout.strip(), "disabled")

    def test_the_units_verify(self):
        for name in ("smd.service", "smd@.service"):
            unit = self.root / name.replace("@", "@ib0")
            text = (self.root / "usr/lib/systemd/system" / name).read_text()
            unit.write_text(text.replace("=/usr/", f"={self.root}/usr/"))
            done = run("systemd-analyze", "verify", "--man=no", unit)
            self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))

    def test_the_example_is_valid(self):
        shutil.copy(self.root / "usr/share/doc/smd/smd.conf.example", self.root / "etc/smd")
        run(BUILD / "smctl", "keygen", self.root / "etc/smd/key")
        done = run(BUILD / "smd", "--check", "--config", self.root / "etc/smd/smd.conf.example")
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_the_man_pages_hold_the_reference(self):
        for page, word in [("man8/smd.8", "simulated"), ("man1/smctl.1", "handover"),
                           ("man5/smd.conf.5", "takeover_ms = 1000")]:
            self.assertIn(word, (self.root / "usr/share/man" / page).read_text())

    def test_completion(self):
        for line, offered in [("smctl hando", "handover"), ("smctl handover --a", "--auto"),
                              ("smctl maintenance of", "off"), ("smd --takeo", "--takeover-ms"),
                              ("smctl drill freeze", "freeze-master")]:
            words = line.split()
            done = run("bash", "-c",
                       f". usr/share/bash-completion/completions/{words[0]}; COMP_WORDS=({line});"
                       f"COMP_CWORD={len(words) - 1}; _{words[0]} {BUILD / words[0]} {words[-1]};"
                       'echo "${COMPREPLY[*]}"', cwd=self.root)
            self.assertEqual(done.stdout.strip(), offered)


class ServiceUser(unittest.TestCase):
    """Root prepares /etc/smd, and the service reads it. /etc is a folder of this test's own."""
    ID = 64123

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self.etc = self.folder / "etc/smd"
        self.etc.mkdir(parents=True)
        (self.folder / "etc/group").write_text(f"smd:x:{self.ID}:\n")
        shutil.copy(BUILD / "smd", self.folder)  # the checkout may be closed to other users
        if self.run_as(self.ID, "true").returncode:
            self.skipTest("a mount namespace and another user cannot be had here")

    def run_as(self, user, *command):
        return run("unshare", "--mount", "sh", "-c", 'mount --bind etc /etc && exec "$@"', "sh",
                   "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *command,
                   cwd=self.folder, env={"PATH": os.environ["PATH"]})

    def test_it_reads_the_secrets_that_root_makes_and_others_do_not(self):
        (self.folder / "opensm.conf").write_text("m_key 0x5ec2e7\n")
        self.run_as(0, "./smd", "--import-opensm", "opensm.conf", "--output", "/etc/smd")
        self.run_as(0, BUILD / "smctl", "keygen", "/etc/smd/key")
        done = self.run_as(self.ID, "./smd", "--check", "--key-file", "/etc/smd/key")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        for name in ("smd.conf", "key"):
            status = (self.etc / name).stat()
            self.assertEqual((status.st_gid, status.st_mode & 0o777), (self.ID, 0o640))

    def test_a_closed_folder_is_not_taken_for_an_empty_one(self):
        self.assertEqual(self.run_as(self.ID, "./smd", "--check").returncode, 0)
        (self.etc / "conf.d").mkdir(0o700)
        done = self.run_as(self.ID, "./smd", "--check")
        self.assertIn("cannot read /etc/smd/conf.d: Permission denied", done.stderr)
        self.etc.chmod(0o700)
        done = self.run_as(self.ID, "./smd", "--check")
        self.assertIn("cannot read /etc/smd/smd.conf: Permission denied", done.stderr)


class Supervised(LabTest):
    def test_systemd_hears_of_readiness_state_and_life(self):
        lab = self.open_lab()
        listener = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        listener.bind(str(lab.folder / "systemd"))
        listener.settimeout(PATIENCE)
        lab.start("h0", NOTIFY_SOCKET=listener.getsockname(), WATCHDOG_USEC="400000")
        self.assertEqual(listener.recv(512), b"READY=1")
        awaited = {b"WATCHDOG=1", b"STATUS=master: the fabric had no master"}
        while awaited:
            awaited.discard(listener.recv(512))
        listener.close()

    def test_the_log_file_is_reopened_after_rotation(self):
        lab = self.open_lab()
        member = lab.start("h0", "--log-file", "detail.log").wait()
        os.rename(lab.folder / "detail.log", lab.folder / "detail.log.1")
        member.process.send_signal(signal.SIGUSR1)
        wait_for("a new file", (lab.folder / "detail.log").exists)
        member.stop()
        self.assertIn("is master", (lab.folder / "detail.log.1").read_text())
        self.assertIn("stopping", (lab.folder / "detail.log").read_text())
