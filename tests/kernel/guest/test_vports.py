"""Virtual functions, whose kernels ask SA with a GRH."""
import base64
import json
import shutil
import signal
import socket

import managers
from hosts import Host, wait_for
from rig import RigTest

CREDENTIAL = "kubernetes:a-password-for-tests"


class VirtualPorts(managers.Smd):
    def prepare(self):
        super().prepare()
        users = self.rig.folder / "users"
        users.write_text(CREDENTIAL + "\n")
        users.chmod(0o640)
        shutil.chown(users, "smd", "smd")
        self.flags = "--virtual-ports", "--http", "127.0.0.1:9683", "--http-users", users

    def post(self, host, path, body):
        """Returns the status line."""
        text, token = json.dumps(body), base64.b64encode(CREDENTIAL.encode()).decode()
        with host.entered(), socket.socket() as client:
            client.connect(("127.0.0.1", 9683))
            client.sendall(f"POST {path} HTTP/1.0\r\nHost: localhost\r\n"
                           f"Authorization: Basic {token}\r\n"
                           f"Content-Type: application/json\r\nContent-Length: {len(text)}\r\n"
                           f"\r\n{text}".encode())
            return client.makefile().readline()


class Smd(RigTest):
    @classmethod
    def start_function(cls, command):
        """Functions are the hosts from 8 on, and host N has the GUID 0x0200000000001000 + N."""
        cls.rig.tell(command)
        cls.hosts.append(Host(len(cls.hosts)))
        return cls.hosts[-1]

    @classmethod
    def prepare(cls):
        cls.start_function("function h1 1")
        cls.start_function("function-on-shared-lid h5 2")
        cls.rig.boot(0, 4, 5, 8, 9)
        cls.pair = VirtualPorts(cls.rig)
        cls.rig.wait_until_joined()

    def test_a_pod_starts_in_the_partition_that_ib_kubernetes_asked_for(self):
        server = self.hosts[5]
        self.assertIn(" 200 ", self.pair.post(self.hosts[4], "/ufmRest/resources/pkeys", {
            "pkey": "0x0005", "guids": ["020000000000100a", server.guid[2:]], "index0": True,
            "ip_over_ib": True, "membership": "full"}))
        pod = self.start_function("function h5 7")
        pod.boot()
        pod.wait_until_joined()
        self.assertEqual(pod.interface("ib0", "pkey"), "0x8005")

    def test_ipoib_comes_up_and_finds_the_next_master(self):
        physical, own_lid, shared_lid = self.hosts[5], self.hosts[8], self.hosts[9]
        self.assertEqual(shared_lid.lid, physical.lid)
        self.assertRegex(self.pair.smctl("vports", "h5"),
                         rf"vport 2 +{shared_lid.guid} +active +shared {physical.lid} +0xffff")
        self.assertTrue(own_lid.reaches(shared_lid.address()))
        self.assertTrue(physical.reaches(own_lid.address()))

        self.pair.signal_master(signal.SIGKILL)
        self.pair.wait_for_master(self.hosts[4])
        # These two have never spoken, so each needs a path from the new master.
        wait_for("a new path", lambda: shared_lid.reaches(self.hosts[4].address()))
        self.assertEqual(self.rig.tell("misuse"), "")
