import json
import socket
import ssl
import subprocess
import tempfile
import unittest
from pathlib import Path

from lab import BUILD, PATIENCE, LabTest, run, wait_for

PAIR = ("h0", "h7")


def new_key():
    return run(BUILD / "smctl", "keygen").stdout.strip()


class Stream(LabTest):
    def refused(self, *flags):
        lab = self.open_lab()
        (lab.folder / "other-key").write_text(new_key())
        master = lab.start("h0", priority=5, peers=PAIR).wait()
        lab.start("h7", *flags, peers=PAIR)
        wait_for("a refusal", lambda: "refused the stream from 127.0.0.1" in master.log())
        wait_for("the stranger", lambda: len(master.status()["members"]) == 2)
        self.assertFalse(master.status()["members"][1]["in_sync"])
        return master.log()

    def test_a_wrong_key(self):
        self.assertIn("it has another key", self.refused("--key-file", "other-key"))

    def test_another_cluster(self):
        self.assertIn("it belongs to cluster 'storage', not 'smd'",
                      self.refused("--cluster", "storage"))

    def test_an_oversized_frame(self):
        lab = self.open_lab()
        master = lab.start("h0", peers=PAIR).wait()
        key = (lab.folder / "key").read_text().strip()
        identity = run("openssl", "dgst", "-sha256", "-r", self.raw(lab, key)).stdout[:16].upper()
        subprocess.run(["openssl", "s_client", "-quiet", "-connect", lab.address("h0"), "-psk", key,
                        "-psk_identity", identity], input=b"\xff\xff\xff\xff",
                       capture_output=True, timeout=PATIENCE)
        wait_for("a refusal", lambda: "a frame over the limit" in master.log())

    def raw(self, lab, key):
        (lab.folder / "raw").write_bytes(bytes.fromhex(key))
        return lab.folder / "raw"

    def test_tls_without_the_key_gets_nothing(self):
        lab = self.open_lab()
        lab.start("h0", peers=PAIR).wait()
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with socket.create_connection(lab.address("h0").split(":")) as plain:
            self.assertRaises(OSError, context.wrap_socket, plain)

    def test_the_key_is_changed_member_by_member(self):
        lab = self.open_lab()
        first, second = lab.cluster(*PAIR)
        old, new = (lab.folder / "key").read_text().strip(), new_key()
        for member, keys in [(second, [new, old]), (first, [new, old]), (second, [new])]:
            member.stop()
            (lab.folder / "keys").write_text("\ufeff# keys\r\n" + "\r\n".join(keys).lower())
            again = lab.start(member.name, "--key-file", "keys", "--sticky", peers=PAIR)
            wait_for("sync", lambda: again.smctl("wait", "--standbys", 1).returncode == 0)
            self.assertNotIn("no current mirror", first.log() + second.log())
            first, second = (again, second) if member is first else (first, again)


class Notify(LabTest):
    def test_scripts_run_in_order_and_a_slow_one_is_killed(self):
        lab = self.open_lab()
        script = lab.folder / "notify"
        script.write_text('#!/bin/sh\necho "$1 $2: $3" >>calls\n[ "$1" != master ] || sleep 600\n')
        script.chmod(0o755)
        member = lab.start("h0", "--notify", script, "--notify-timeout-ms", 2000).wait()
        member.must("maintenance", "on", "--force")
        self.assertEqual(member.stop(), 0)
        self.assertEqual((lab.folder / "calls").read_text().splitlines(),
                         ["master h0: the fabric had no master",
                          "not-active h0: it is in maintenance", "stopped h0: it is stopping"])
        self.assertIn("master ran for more than 2000 ms, and was killed", member.log())


class Restore(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def restore(self, backup, *flags):
        (self.folder / "backup").write_text(backup if isinstance(backup, str)
                                            else json.dumps(backup))
        return run(BUILD / "smctl", "restore", "backup", "--state-dir", "state", *flags,
                   cwd=self.folder)

    def test_a_bad_backup_changes_nothing(self):
        for backup, message in [('{"smd_backup": 1,\n"records": {', "backup:2:"),
                                ({"smd_backup": 2, "records": {}}, "from a later smd"),
                                ({"smd_backup": 1, "records": {"a": "0g"}}, "record a is damaged"),
                                ([], "not a backup")]:
            self.assertIn(message, self.restore(backup).stderr)
        self.assertFalse((self.folder / "state").exists())

    def test_a_store_that_holds_something_needs_force(self):
        backup = {"smd_backup": 1, "records": {"lid/0000000000000001": "0805"}}
        self.assertEqual(self.restore(backup).returncode, 0)
        self.assertIn("--force", self.restore(backup).stderr)
        self.assertEqual(self.restore(backup, "--force").returncode, 0)
