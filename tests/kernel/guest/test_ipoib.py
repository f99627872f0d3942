"""What hosts do on a fabric in good health. OpenSM is the control: a test that fails under both
managers shows a fault of the rig."""
import contextlib
import re
import socket
import struct

import dhcp
import managers
import rdma_cm
from hosts import wait_for
from rig import RigTest

BLUE, RED, JUMBO = 0x10, 0x20, 0x30
PARTITIONS = """
Default=0x7fff, ipoib : ALL=full ;
blue=0x10, ipoib : {1}=full, {2}=limited, {5}=limited, {6}=full ;
red=0x20, ipoib : {3}=full, {7}=full ;
jumbo=0x30, ipoib, mtu=5 : ALL_CAS=full ;
"""


def heard(udp):
    messages = []
    with contextlib.suppress(TimeoutError):
        while True:
            messages.append(udp.recv(100))
    return messages


class Cases:
    @classmethod
    def prepare(cls):
        cls.rig.boot(*range(8))
        cls.pair = cls.kind(cls.rig, PARTITIONS.format(*(host.guid for host in cls.hosts)))
        cls.rig.wait_until_joined()

    def add_child(self, number, pkey, network=None, joins=True):
        host = self.hosts[number]
        name = host.add_child(pkey, network)
        self.addCleanup(host.ip, f"link delete {name}")
        if joins:
            host.wait_until_joined(name)
        return host

    def test_every_host_pings_over_ipv4(self):
        for host in self.hosts:
            for step in (1, 4):
                other = self.hosts[(host.number + step) % 8]
                self.assertTrue(host.reaches(other.address()), f"{host.name} to {other.name}")

    def test_ping_over_ipv6(self):
        for first, second in (1, 2), (2, 5), (7, 0):
            self.assertTrue(self.hosts[first].reaches(self.hosts[second].address(version=6)))

    def assert_each_hears_once(self, listeners, sender, destination):
        """The first packets may leave before the group's tree reaches every listener."""
        def all_hear():
            sender.sendto(b"early", destination)
            return all([heard(udp) for udp in listeners])

        wait_for("the listeners to hear", all_hear)
        for number in range(5):
            sender.sendto(b"%d" % number, destination)
        for udp in listeners:
            self.assertEqual(heard(udp), [b"0", b"1", b"2", b"3", b"4"])

    def open(self, number, port=0):
        return self.enterContext(self.hosts[number].udp_socket(port))

    def test_a_broadcast_reaches_each_host_once(self):
        self.assert_each_hears_once([self.open(number, 5000) for number in range(1, 8)],
                                    self.open(0), ("255.255.255.255", 5000))

    def test_multicast_from_a_host_that_only_sends(self):
        listeners = [self.open(number, 5000) for number in (2, 5, 6)]
        for number, udp in zip((2, 5, 6), listeners):
            request = struct.pack("4s4s", socket.inet_aton("239.1.2.3"),
                                  socket.inet_aton(self.hosts[number].address()))
            udp.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
        self.assert_each_hears_once(listeners, self.open(1), ("239.1.2.3", 5000))

    def test_full_members_talk_on_child_interfaces(self):
        first, second = self.add_child(1, BLUE), self.add_child(6, BLUE)
        self.assertTrue(first.reaches(second.address(BLUE)))
        self.assertTrue(second.reaches(first.address(BLUE, version=6)))

    def test_limited_members_reach_a_full_one_and_not_each_other(self):
        full, first, second = (self.add_child(number, BLUE) for number in (1, 2, 5))
        self.assertTrue(first.reaches(full.address(BLUE)))
        self.assertTrue(second.reaches(full.address(BLUE)))
        self.assertFalse(first.reaches(second.address(BLUE)))
        # With no need of ARP, it is SA that must refuse.
        first.ip(f"neighbour replace {second.address(BLUE)} dev ib0.8010 "
                 f"lladdr {second.interface('ib0.8010', 'address')}")
        self.assertIsNone(rdma_cm.resolve(first, second.address(BLUE)))

    def test_no_traffic_crosses_partitions(self):
        blue = self.add_child(1, BLUE)
        red, other_red = (self.add_child(number, RED, network=BLUE) for number in (3, 7))
        outsider = self.add_child(4, BLUE, joins=False)
        self.assertTrue(red.reaches(other_red.address(BLUE)))
        self.assertFalse(red.reaches(blue.address(BLUE)))
        self.assertFalse(blue.reaches(red.address(BLUE)))
        self.assertFalse(outsider.reaches(blue.address(BLUE)))
        self.assertFalse(outsider.has_joined("ib0.8010"))

    def test_a_group_of_4096_bytes_takes_only_adapters_that_can(self):
        # The model gives the odd hosts an MTU of 2048.
        small = self.add_child(1, JUMBO, joins=False)
        first, second = self.add_child(2, JUMBO), self.add_child(6, JUMBO)
        self.assertTrue(first.reaches(second.address(JUMBO), "-Mdo", "-s4064"))
        self.assertFalse(first.reaches(small.address(JUMBO)))
        self.assertFalse(small.has_joined("ib0.8030"))

    def test_dnsmasq_gives_a_lease(self):
        server = dhcp.Server(self.rig, self.hosts[1])
        address = dhcp.get_lease(self.hosts[7])
        wait_for("the lease's record", lambda: f" {address} " in server.leases.read_text())
        self.hosts[7].ip(f"address add {address}/24 dev ib0")
        self.assertTrue(self.hosts[2].reaches(address))

    def test_rdma_cm_resolves_an_address_and_a_route(self):
        source = self.hosts[2]
        for number, version, mtu in (6, 4, 4096), (5, 4, 2048), (6, 6, 4096):
            self.assertEqual(
                rdma_cm.resolve(source, self.hosts[number].address(version=version)),
                rdma_cm.Route(self.hosts[number].lid, source.lid, 0xffff, 0, mtu))

    def test_rdma_cm_resolves_a_route_in_a_partition(self):
        first, second = self.add_child(1, BLUE), self.add_child(6, BLUE)
        self.assertEqual(rdma_cm.resolve(first, second.address(BLUE)),
                         rdma_cm.Route(second.lid, first.lid, 0x8010, 0, 2048))

    def test_the_diagnostics_see_the_whole_fabric(self):
        # Twelve NodeRecords take several RMPP segments.
        host, lids = self.hosts[2], {other.name: str(other.lid) for other in self.hosts}
        records = re.findall(r"\blid\.+(\d+).*?NodeDescription\.+(\w+)", host.must("saquery"), re.S)
        self.assertEqual(len(records), 12)
        self.assertEqual({name: lid for lid, name in records if name in lids}, lids)
        self.assertEqual(dict(re.findall(r'# "(h\d)" lid (\d+)', host.must("ibnetdiscover"))), lids)
        self.rig.tell("forgive")  # ibnetdiscover does not declare extended speeds
        self.assertRegex(host.must("sminfo"), f"sm lid {lids['h0']} .* SMINFO_MASTER")


class Smd(Cases, RigTest):
    kind = managers.Smd

    def tearDown(self):
        self.assertEqual(self.rig.tell("misuse"), "")


class OpenSm(Cases, RigTest):
    kind = managers.OpenSm
