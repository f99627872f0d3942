"""OpenSM's own test of Subnet Administration, against smd, and against OpenSM as the control."""
import managers
from rig import RigTest


class Cases:
    @classmethod
    def prepare(cls):
        cls.rig.boot(0, 2, 4)
        cls.kind(cls.rig)
        cls.rig.wait_until_joined()

    def osmtest(self, *flows):
        for flow in flows:
            host = self.hosts[2]
            status, output = host.run("osmtest", "-f", flow, "-g", host.guid, cwd=self.rig.folder)
            self.assertTrue(status == 0 and output.rstrip().endswith("PASS"), output[-6000:])

    def test_inventory_is_made_and_validated(self):
        self.osmtest("c", "v")

    def test_services(self):
        self.osmtest("s")

    def test_event_forwarding(self):
        self.osmtest("e")

    def test_multicast(self):
        self.osmtest("m")

    def test_all_flows(self):
        self.osmtest("c", "a")


class Smd(Cases, RigTest):
    kind = managers.Smd


class OpenSm(Cases, RigTest):
    kind = managers.OpenSm
