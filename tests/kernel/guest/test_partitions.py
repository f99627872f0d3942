"""Partitions that change while hosts run."""
import managers
from rig import RigTest


class Smd(RigTest):
    @classmethod
    def prepare(cls):
        cls.rig.boot(0, 1, 4, 6)
        cls.pair = managers.Smd(cls.rig)
        cls.rig.wait_until_joined()

    def grant(self, pkey, *hosts):
        members = ", ".join(f"{host.guid}=full" for host in hosts)
        self.pair.partitions.write_text(f"{managers.ONE_PARTITION}p={pkey}, ipoib : {members} ;\n")
        self.pair.smctl("reload")

    def test_a_host_that_gains_a_partition_joins_at_the_first_try(self):
        # The interface is there first, so the kernel joins as soon as it sees the key.
        first, second = self.hosts[1], self.hosts[6]
        name = first.add_child(0x10)
        second.add_child(0x10)
        self.grant(0x10, first)
        first.wait_until_joined(name)
        self.assertFalse(second.has_joined(name))
        self.grant(0x10, first, second)
        second.wait_until_joined(name)
        self.assertTrue(first.reaches(second.address(0x10)))
        self.assertNotRegex(self.rig.kernel_log(), f"{name}: .*join failed")
