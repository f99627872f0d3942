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
