"""What hosts notice of a fault, and of its repair."""
import signal

import faults
import managers
import rdma_cm
from rig import FreshRigTest


class FaultTest(FreshRigTest):
    @classmethod
    def prepare(cls):
        cls.stage = faults.Stage(cls.rig, cls.kind)
        cls.pair = cls.stage.pair

    def survive(self, fault):
        """h2 and h6 hear of a new SM only through ClientReregister, and a route needs its SA."""
        self.stage.boot_during(fault)
        self.assertTrue(self.stage.latecomer.reaches(self.hosts[1].address()))
        for source, target in (2, 5), (6, 1):
            self.assertTrue(rdma_cm.resolve(self.hosts[source], self.hosts[target].address()))


class Smd(FaultTest):
    kind = managers.Smd

    def tearDown(self):
        self.assertEqual(self.rig.tell("misuse"), "")

    def assert_none_lost_when_h0_leads_again(self):
        self.pair.restore()
        self.assertEqual(self.stage.count_lost_pings(), 0)

    def test_a_kill_loses_no_packet(self):
        self.survive(faults.kill_master)
        self.assert_none_lost_when_h0_leads_again()

    def test_a_freeze_loses_no_packet(self):
        self.survive(faults.freeze_master)
        self.pair.signal_master(signal.SIGCONT)
        self.assert_none_lost_when_h0_leads_again()

    def test_a_handover_loses_no_packet(self):
        self.survive(faults.hand_over)
        self.pair.smctl("handover", "--auto")
        self.assert_none_lost_when_h0_leads_again()

    def test_pulling_the_masters_cable_loses_no_packet(self):
        self.survive(faults.unplug_master)
        self.rig.tell("plug h0 1")
        self.assert_none_lost_when_h0_leads_again()

    def test_a_cut_uplink_loses_packets_until_a_master_routes_around_it(self):
        # With the master frozen there must be a loss, which shows that the pings can see one.
        def cut_unseen(pair):
            successor = faults.freeze_master(pair)
            faults.cut_uplink(pair)
            return successor

        self.survive(cut_unseen)
        self.assertGreater(self.stage.count_lost_pings(), 0)

    def test_traffic_returns_after_each_kind_of_switch_reboots(self):
        faults.reboot_spine(self.pair)
        self.stage.wait_for_replies(20)
        self.survive(faults.reboot_leaf)
        self.stage.wait_for_replies(20)


class OpenSm(FaultTest):
    kind = managers.OpenSm

    def test_hosts_survive_a_kill(self):
        self.survive(faults.kill_master)
        self.stage.wait_for_replies(20)
