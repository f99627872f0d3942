import nets
from lab import LabTest, wait_for


class Bringup(LabTest):
    def test_fat_tree(self):
        lab = self.open_lab()
        lab.start("h0").wait()
        view = self.assert_whole(lab, "h0")
        self.assertEqual(len(view.lids), 14)
        self.assertIn("0xffff", lab.run("h0", "smpquery", "pkeys", view.lid("h7")).stdout)

    def test_from_a_switch(self):
        lab = self.open_lab(nets.ring(5))
        lab.start("s2").wait()
        self.assert_whole(lab, "s2")

    def test_two_hosts_back_to_back(self):
        lab = self.open_lab(nets.from_cables([("h0", "h1")]))
        lab.start("h0").wait()
        self.assertEqual(len(self.assert_whole(lab, "h0").lids), 2)

    def test_routers_and_adapters_with_two_ports(self):
        lab = self.open_lab(nets.from_cables(
            [("h0", "s0"), ("s0", "s1"), ("h0", "s1"), ("h1", "s0"), ("h1", "s1"), ("r0", "s1")]))
        lab.start("h0").wait()
        self.assertEqual(len(self.assert_whole(lab, "h0").lids), 7)

    def test_lmc_routes_every_lid(self):
        lab = self.open_lab()
        lab.start("h0", "--lmc", 2).wait()
        view = self.assert_whole(lab, "h0")
        self.assertEqual(view.port_info(("h5", 1))["LMC"], "2")
        for offset in range(4):
            self.assertIsNotNone(view.route(("h0", 1), ("h5", 1), offset))

    def test_once_leaves_a_configured_fabric(self):
        lab = self.open_lab()
        self.assertEqual(lab.start("h0", "--once").process.wait(), 0)
        self.assert_whole(lab, "h0")

    def test_sa_gives_a_path(self):
        lab = self.open_lab()
        lab.start("h0").wait()
        view = lab.view()
        answer = lab.run("h3", "smpquery", "-G", "nodedesc", "0x10000f").stdout
        self.assertIn("h7", answer)
        self.assertIn("Class version............2", lab.run("h3", "saquery", "-c").stdout)
        self.assertEqual(view.faults("h0"), [])


class Changes(LabTest):
    def test_a_lost_cable_is_routed_around(self):
        lab = self.open_lab()
        master = lab.start("h0", "--sweep-interval-ms", 3600000).wait()
        before = lab.view()
        lab.console('Unlink "leaf2"[3]')
        wait_for("the repair", lambda: master.status()["subnet"]["links"] == 15)
        master.wait()
        self.assertEqual(self.assert_whole(lab, "h0").lids, before.lids)

    def test_a_host_gets_its_lid_back_from_disk(self):
        lab = self.open_lab()
        lab.console('Unlink "h1"[1]')
        first = lab.start("h0").wait()
        lab.console('ReLink "h1"[1]')
        wait_for("h1", lambda: first.status()["subnet"]["adapter_ports"] == 8)
        first.wait()
        before = lab.view()
        self.assertEqual(first.stop(), 0)
        lab.console('Clear "h1"', 'Clear "h2"', 'ReLink "h1"[1]', 'ReLink "h2"[1]')
        lab.start("h0").wait()
        self.assertEqual(self.assert_whole(lab, "h0").lids, before.lids)

    def test_another_smd_adopts_the_lids(self):
        lab = self.open_lab()
        lab.console('Baselid "h3"[1] 777')
        first = lab.start("h0").wait()
        before = lab.view()
        first.kill()
        lab.start("h5").wait()
        self.assertEqual(self.assert_whole(lab, "h5").lids, before.lids)
        self.assertEqual(before.lid("h3"), 777)
