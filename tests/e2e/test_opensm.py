"""From OpenSM to smd, and back."""
import grp
import re
import signal
import tempfile
import unittest
from pathlib import Path

import nets
from lab import BUILD, OPENSM, LabTest, run, unpack_opensm, wait_for
from test_policy import PolicyTest, guid, tenants

PARTITIONS = tenants("""\
  blue = 0x8030 , ipoib, mtu=3, defmember=full :   # out of order, so that its MLID is too
      mgid=ff12::77,sl=1
      ALL_CAS, {h5}=limi
      {h6}=both ;
  unseen=0x40, ipoib : {h2} ;
  nameless, ipoib : ALL_SWITCHES, SELF=full ;
  Default=0x7fff : mgid=ff12:401b::1
      ALL_ROUTERS ;
  blue=0x30 : {h7} ;
""")
NODES = [f"h{n}" for n in range(8)] + ["leaf0", "spine0"]


class Moving(PolicyTest):
    def start_opensm(self, node, *flags):
        opensm = self.lab.start_opensm(node, *flags)
        self.wait_for_opensm(node)
        return opensm

    def wait_for_opensm(self, node):
        wait_for("OpenSM's SA", lambda: self.lab.sm_state(node) == "MASTER"
                 and not self.lab.view().faults(node) and self.groups())

    def groups(self):
        """ibsim cuts a table short, so each MLID is asked for by itself."""
        return {mgid: mlid for mlid in range(0xc000, 0xc008) for mgid in re.findall(
            r"MGID\.+(\S+)", self.lab.run("h2", "saquery", "MCMR", "--mlid", mlid).stdout)}

    def snapshot(self):
        self.lids = view = self.lab.view()
        return {"lids": view.lids, "tables": view.tables,
                "keys": {node: self.keys(node) for node in NODES}}

    def test_an_observer_writes_nothing_and_foretells_the_takeover(self):
        self.write("parts", tenants())
        self.write("other", tenants("blue=0x22 : {h5} ;"))
        self.start_opensm("h1", "-P", "parts")
        before = self.snapshot()
        smd = self.lab.start("h0", "--observe", "--partitions", "other", "--keep-found-routes",
                             priority=15)
        wait_for("the observer", lambda: "routes verify" in smd.log())
        seen = smd.json("observe")
        self.assertEqual((seen["master"], seen["lids_moved"], seen["routes_moved"]),
                         ("h1[1]", 0, 0))
        self.assertIn("h5[1]: P_Key index 1 goes from 0x0000 to 0x0022", seen["changes"])
        self.assertIn({"what": "P_Key table", "sets": 6, "nodes": 5}, seen["writes"])
        self.assertIn("h5", smd.must("nodes"))
        self.assertIn("Master:    h1[1]\nFabric:    3 switches, 8 adapter ports, as last read\n",
                      smd.must("status"))
        self.assertEqual(smd.status()["sweep"]["writes"], 0)
        self.assertNotIn("IsSM", self.query("portinfo", "h0", 1))
        self.assertEqual(self.lab.sm_state("h1"), "MASTER")
        self.assertEqual(self.snapshot(), before)

    def test_there_and_back_moves_nothing(self):
        self.write("parts", PARTITIONS.replace("ALL, SELF=full", f"ALL, {guid('h0')}=full, "
                                               f"{guid('h1')}=full").replace("SELF", guid("h0")))
        self.write("opensm.conf", f"partition_config_file {self.lab.folder}/parts\nsm_priority 5\n")
        opensm = self.start_opensm("h1", "-P", "parts", "-R", "updn")
        before, groups = self.snapshot(), self.groups()
        self.assertEqual(len(groups), 5)
        run(BUILD / "smd", "--import-opensm", "opensm.conf", "--output", "new", check=True,
            cwd=self.lab.folder, env={"OSM_CACHE_DIR": str(self.lab.folder / "opensm-h1")})
        smd = self.lab.start("h0", "--config", "new/smd.conf", priority=5).wait()
        self.assertEqual(self.snapshot(), before)
        self.assertEqual(self.groups(), groups)
        self.assertNotIn("link down", smd.log())

        opensm.stop()
        smd.must("partition", "create", "job", "h[3-4]", "--ipoib")
        before = self.snapshot()
        home = self.lab.folder / "opensm-h1"
        smd.must("export-opensm", self.lab.folder / "back")
        for name, target in (("opensm.conf", "conf"), ("guid2lid", "guid2lid")):
            (home / target).write_bytes((self.lab.folder / "back" / name).read_bytes())
        smd.stop()
        self.start_opensm("h1")
        self.assertEqual(self.snapshot(), before)
        self.assertNotIn("PARSE", (home / "log").read_text() + (home / "output").read_text())

    def stand_by_beside_priority_15(self):
        """OpenSM has the lower GUID, and so wins the tie."""
        opensm = self.lab.start_opensm("h1", settings="sm_priority 15\n")
        self.wait_for_opensm("h1")
        before = self.snapshot()
        smd = self.lab.start("h3", "--keep-found-routes", priority=15)
        wait_for("a standby", lambda: self.lab.sm_state("h3") == "STANDBY")
        return opensm, smd, before

    def test_an_opensm_with_priority_15_hands_over_once_that_is_lowered(self):
        opensm, smd, before = self.stand_by_beside_priority_15()
        self.write("opensm-h1/conf", "sm_priority 1\n")
        opensm.process.send_signal(signal.SIGHUP)
        smd.wait()
        wait_for("OpenSM to stand by", lambda: self.lab.sm_state("h1") == "STANDBY")
        self.assertEqual(self.snapshot(), before)

    def test_an_opensm_with_priority_15_is_replaced_once_it_stops(self):
        opensm, smd, before = self.stand_by_beside_priority_15()
        opensm.stop()
        smd.wait()
        self.assertEqual(self.snapshot(), before)


class FoundRoutes(LabTest):
    def observe(self, lab):
        wait_for("OpenSM", lambda: lab.sm_state("h1") == "MASTER" and not lab.view().faults("h1"))
        observer = lab.start("h0", "--observe", "--keep-found-routes")
        wait_for("the observer", lambda: "observed" in observer.log())
        seen = observer.json("observe")
        observer.stop()
        return seen

    def take_over(self, net, engine):
        lab = self.open_lab(net)
        lab.start_opensm("h1", "-R", engine)
        seen = self.observe(lab)
        before = lab.view()
        smd = lab.start("h0", "--keep-found-routes", priority=5).wait()
        return seen, before, smd, self.assert_whole(lab, "h0")

    def test_a_loop_through_routes_of_switches_moves_no_route_between_hosts(self):
        """Each spine lacks a leaf, which it reaches by going down and then up again."""
        hosts = [f"h{n}" for n in range(16)]
        seen, before, smd, after = self.take_over(nets.from_cables(
            [(host, f"leaf{n % 8}") for n, host in enumerate(hosts)]
            + [(f"leaf{leaf}", f"spine{spine}")
               for leaf in range(8) for spine in range(4) if leaf != 7 - spine]), "updn")
        self.assertIn("credit loop", seen["routes_fault"])
        self.assertEqual(seen["engine"], "keep")
        self.assertEqual((seen["host_routes_loop"], seen["host_routes_moved"]), (False, 0))
        self.assertEqual(smd.status()["subnet"]["engine"], "keep")
        self.assertNotEqual(after.tables, before.tables)
        self.assertEqual([(a, b) for a in hosts for b in hosts
                          if a != b and after.route(a, b) != before.route(a, b)], [])

    def test_holes_are_not_taken_for_moves(self):
        """With spines as roots, OpenSM gives them no route to one another."""
        lab = self.open_lab()
        (lab.folder / "roots").write_text("0x200004\n0x200005\n")
        lab.start_opensm("h1", "-R", "updn", "-a", "roots")
        seen = self.observe(lab)
        self.assertEqual((seen["routes_moved"], seen["holes_filled"], seen["host_routes_moved"]),
                         (2, 2, 0))

    def test_routes_between_hosts_that_hold_a_loop_are_not_kept(self):
        seen, _, smd, _ = self.take_over(nets.ring(6), "minhop")
        self.assertTrue(seen["host_routes_loop"])
        self.assertGreater(seen["host_routes_moved"], 0)
        self.assertIn("keep: credit loop", smd.status()["subnet"]["declined"])


class Import(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def smd(self, *flags):
        return run(BUILD / "smd", *flags, cwd=self.folder, env={"OSM_CACHE_DIR": str(self.folder)})

    def bring(self, conf, *flags):
        (self.folder / "opensm.conf").write_bytes(conf)
        return self.smd("--import-opensm", "opensm.conf", "--output", "new", *flags)

    def written(self):
        return sorted(re.findall(r"^\w.*", (self.folder / "new/smd.conf").read_text(), re.M))

    def test_what_changes_behaviour_is_printed_and_the_rest_is_counted(self):
        done = self.bring(b"log_flags 0x03\nmaster_sm_priority 14\nsm_sl 0x00\nsmp_threads 4\n"
                          b"key_mgr_seed 0x5ec2e7\nshield_mode 3\nhm_sw_noisy_action isolate\n")
        self.assertEqual(re.findall(r"^Differs: (.*?):", done.stdout, re.M),
                         ["master_sm_priority 14", "hm_sw_noisy_action isolate"])
        self.assertIn("5 other settings have no counterpart", done.stdout)
        self.assertNotIn("log_flags", done.stdout)
        conf = (self.folder / "new/smd.conf").read_text()
        self.assertIn("#   log_flags\n", conf)
        self.assertNotIn("5ec2e7", conf + done.stdout)

    def test_a_priority_that_cannot_be_outranked_is_pointed_out(self):
        done = self.bring(b"sm_priority 0xF")
        self.assertIn("sm_priority 0xF: no priority outranks", done.stdout)

    def test_a_loss_is_found_however_its_number_is_written(self):
        self.assertIn("--accept-loss sharp", self.bring(b"sharp_enabled 0x02").stderr)

    def test_settings_and_files_come_over(self):
        (self.folder / "partitions.conf").write_text(tenants())
        (self.folder / "roots").write_text("0x200000\n")
        (self.folder / "guid2lid").write_text("0x0000000000100001 0x0004 0x0007\n\n")
        done = self.bring(b"\xef\xbb\xbfmax_op_vls 3\r\nLMC\t2 # four\r\n"
                          b"m_key 0x5ec2e7\r\nqos TRUE\r\n"
                          b"qos_ca_sl2vl 0,1\r\nqos_high_limit -1\r\nrouting_engine ftree, updn\r\n"
                          b"root_guid_file /elsewhere/roots\r\nscatter_ports 8\r\nsm_priorty 3")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("Differs: scatter_ports 8", done.stdout)
        self.assertIn("opensm.conf:10:1: sm_priorty is unknown", done.stdout)
        self.assertNotIn("5ec2e7", done.stdout)
        self.assertEqual(self.written(), [
            'guid2lid = "guid2lid";', "keep_found_routes = true;", "lmc = 2;",
            'm_key = "0x00000000005ec2e7";', "max_vls = 4;", 'partitions = "partitions.conf";',
            "qos = true;", 'qos_ca_sl2vl = "0,1";', 'root_guid_file = "root_guid.conf";',
            'routing_engine = "ftree,updn";'])
        status = (self.folder / "new/smd.conf").stat()
        shared = ("smd", status.st_gid) in [(each.gr_name, each.gr_gid) for each in grp.getgrall()]
        self.assertEqual(status.st_mode & 0o777, 0o640 if shared else 0o600)
        self.assertEqual(self.smd("--check", "--config", "new/smd.conf").returncode, 0)
        self.assertIn("exists already", self.bring(b"").stderr)

    def test_what_odd_devices_need_comes_over(self):
        done = self.bring(b"use_mfttop FALSE\nuse_optimized_slvl TRUE\nforce_link_width 2\n"
                          b"force_link_speed 0\nforce_link_speed_ext 30\n"
                          b"long_transaction_timeout 900\n")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(self.written(), [
            "force_link_speed = 0;", "force_link_speed_ext = 30;", "force_link_width = 2;",
            "keep_found_routes = true;", "smp_long_timeout_ms = 900;", "use_mfttop = false;",
            "use_optimized_slvl = true;"])

    def test_each_loss_must_be_accepted_by_name(self):
        conf = b"routing_engine ar_dor\nsharp_enabled 2\nvirt_enabled 1\n"
        done = self.bring(conf, "--accept-loss", "sharp")
        self.assertIn("--accept-loss adaptive-routing,sharp", done.stderr)
        self.assertFalse((self.folder / "new").exists())
        self.assertEqual(self.bring(conf, "--accept-loss", "sharp,adaptive-routing").returncode, 0)
        self.assertIn('routing_engine = "dor";', (self.folder / "new/smd.conf").read_text())

    def test_adaptive_routing_comes_over(self):
        done = self.bring(b"routing_engine ar_updn,dfp2\nar_sl_mask 0xFFFE\nar_mode 3\n"
                          b"ar_transport_mask 0x0002\n")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("does not keep OpenSM's", done.stdout)
        self.assertLessEqual({'routing_engine = "ar_updn,ar_dfp";', "adaptive_sl_mask = 65534;",
                              "adaptive_transport_mask = 2;"},
                             set((self.folder / "new/smd.conf").read_text().splitlines()))

    def test_adaptive_routing_that_was_switched_off_stays_off(self):
        self.assertEqual(self.bring(b"routing_engine ar_ftree\nar_mode 0\n").returncode, 0)
        self.assertIn('routing_engine = "ftree";', (self.folder / "new/smd.conf").read_text())

    def test_virtual_ports_are_on_unless_opensm_had_them_off(self):
        usual = b"virt_max_ports_in_process 512\nenable_virt_rec_ext FALSE\n"
        written = self.folder / "new/smd.conf"
        for conf, is_on in (usual, True), (b"virt_enabled 0x2\n", True), \
                (b"virt_enabled 1\n" + usual, False):
            done = self.bring(conf)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertNotIn("no counterpart", done.stdout)
            self.assertEqual("virtual_ports = true;" in written.read_text(), is_on)
            written.unlink()
        self.assertIn("cannot import virt_enabled", self.bring(b"virt_enabled on\n").stderr)

    def test_a_bad_value_or_partition_file_stops_it(self):
        self.assertIn("opensm.conf:2:1: cannot import lmc", self.bring(b"\nlmc 9").stderr)
        (self.folder / "partitions.conf").write_text("a=1, mtu=5 rate=7 : ALL ;")
        self.assertIn("partitions.conf:1:10:", self.bring(b"").stderr)
        self.assertFalse((self.folder / "new").exists())

    def test_every_setting_of_opensm_is_known(self):
        run(OPENSM / "usr/sbin/opensm", "-F", "/dev/null", "-c", self.folder / "template",
            env=unpack_opensm())
        done = self.bring((self.folder / "template").read_bytes())
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("unknown", done.stdout)
        self.assertNotIn("Differs", done.stdout)
