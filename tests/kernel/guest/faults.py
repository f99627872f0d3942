"""Faults, staged while hosts ping each other and another host boots. Each is a function that
returns the host that must lead afterwards. The tests and the measurement share them."""
import re
import signal
import time

import dhcp
from hosts import wait_for

PING_SECONDS = 0.05
# Between them, these cross both spines.
PINGS = ((1, 5), (2, 6))
DHCP_SERVER, LATECOMER = 2, 7


def kill_master(pair):
    pair.signal_master(signal.SIGKILL)
    return pair.hosts[1]


def freeze_master(pair):
    pair.signal_master(signal.SIGSTOP)
    return pair.hosts[1]


def hand_over(pair):
    pair.begin_handover()
    return pair.hosts[1]


def unplug_master(pair):
    pair.rig.tell("unplug h0 1")
    return pair.hosts[1]


def cut_uplink(pair):
    pair.rig.tell("unplug spine0 2")
    return pair.hosts[0]


def reboot_spine(pair):
    pair.rig.tell("reboot spine0")
    return pair.hosts[0]


def reboot_leaf(pair):
    pair.rig.tell("reboot leaf1")
    return pair.hosts[0]


class Ping:
    def __init__(self, rig, source, target):
        self.log = rig.folder / f"ping-{source.name}"
        rig.start(source, self.log.name, "ping", "-n", "-i", PING_SECONDS, target.address())

    def answered(self):
        return {*map(int, re.findall(r"bytes from .* icmp_seq=(\d+) ", self.log.read_text()))}

    def count_lost(self):
        """Counts from the first reply to the latest."""
        answered = self.answered()
        return max(answered) - min(answered) + 1 - len(answered)


class Stage:
    """Hosts at work under a pair of managers, and one host that is switched off."""

    def __init__(self, rig, kind):
        self.rig, self.latecomer = rig, rig.hosts[LATECOMER]
        rig.tell(f"unplug {self.latecomer.name} 1")
        rig.boot(0, 1, 2, 4, 5, 6)
        self.pair = kind(rig)
        rig.wait_until_joined()
        dhcp.Server(rig, rig.hosts[DHCP_SERVER])
        self.pings = [Ping(rig, rig.hosts[source], rig.hosts[target]) for source, target in PINGS]
        self.wait_for_replies(5)

    def wait_for_replies(self, count):
        wanted = {ping: len(ping.answered()) + count for ping in self.pings}
        wait_for("replies to the pings",
                 lambda: all(len(ping.answered()) >= wanted[ping] for ping in self.pings))

    def count_lost_pings(self):
        """Lets them run for a second more, so that a loss at the end is counted too."""
        self.wait_for_replies(20)
        return sum(ping.count_lost() for ping in self.pings)

    def boot_during(self, fault):
        """Returns the seconds from the fault until the host that boots has its address."""
        start = time.monotonic()
        master = fault(self.pair)
        self.rig.tell(f"plug {self.latecomer.name} 1")
        self.latecomer.boot()
        address = dhcp.get_lease(self.latecomer)
        seconds = time.monotonic() - start
        self.latecomer.ip(f"address add {address}/24 dev ib0")
        self.pair.wait_for_master(master)
        return seconds
