import json
import tempfile
import unittest
from pathlib import Path

import nets
from lab import BUILD, LabTest, run, wait_for


class Plan(unittest.TestCase):
    def plan(self, text, *flags):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "fabric"
            path.write_bytes(text.encode())
            return run(BUILD / "smctl", "plan", "--topology", path, *flags)

    def report(self, text, *flags):
        done = self.plan(text, "--json", *flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        return {**json.loads(done.stdout), "seconds": None}

    def test_a_whole_tree(self):
        report = self.report(nets.fat_tree(), "--engine", "ftree")
        self.assertEqual((report["engine"], report["hosts"], report["switches"]), ("ftree", 8, 6))
        self.assertEqual((report["lost_host_pairs"], report["credit_loop"]), (0, None))
        self.assertEqual(report["busiest_links"][0]["pairs"], 6)
        self.assertEqual(report["blocks_changed"], 6)

    def test_a_file_as_people_save_it(self):
        saved = "\ufeff[root@sm1 ~]# ibnetdiscover\n" + nets.fat_tree() + "[root@sm1 ~]# \n"
        self.assertEqual(self.report(saved.replace("\n", "\r\n")), self.report(nets.fat_tree()))

    def test_without_a_link_nothing_is_lost(self):
        report = self.report(nets.fat_tree(), "--without", "leaf2[3]")
        self.assertEqual(report["lost_host_pairs"], 0)
        self.assertEqual(report["busiest_links"][0]["pairs"], 12)
        self.assertGreater(report["blocks_changed"], 0)

    def test_without_a_leaf_its_hosts_are_named(self):
        report = self.report(nets.fat_tree(), "--without", "leaf1")
        self.assertEqual(report["lost_host_pairs"], 8 * 7 - 6 * 5)
        self.assertEqual(sorted(report["cut_off_names"]), ["h2", "h3", "leaf1"])
        self.assertEqual(report["blocks_changed"], 0)

    def test_a_loop_is_named(self):
        self.assertIn("Declined     minhop: credit loop through s",
                      self.plan(nets.ring(6), "--engine", "minhop").stdout)
        allowed = self.report(nets.ring(6), "--engine", "minhop", "--allow-credit-loops")
        self.assertEqual(allowed["engine"], "minhop")
        self.assertEqual(allowed["credit_loop"].count("["), 6)

    def test_mistakes_are_explained(self):
        for text, flags, message in [
                (nets.ring(3).replace('"s1"[2]', '"s1"[9]'), [], "line 7: s1 has no port 9"),
                (nets.ring(3), ["--without", "s7"], "no node is called 's7'"),
                (nets.ring(3), ["--engine", "torus"], "did you mean 'torus-2QoS'")]:
            done = self.plan(text, *flags)
            self.assertEqual(done.returncode, 1)
            self.assertIn(message, done.stderr)


class Steering(LabTest):
    def test_a_drain_survives_failover(self):
        lab = self.open_lab()
        master, standby = lab.cluster("h0", "h7")
        whole = lab.view().tables
        self.assertIn("safe to unplug", standby.must("drain", "leaf2[3]"))
        master.kill()
        standby.wait().must("reroute")
        self.assertNotIn(3, self.assert_whole(lab, "h7").tables["leaf2"].values())
        self.assertIn("would not reach", standby.smctl("drain", "h3").stderr)
        standby.must("undrain", "spine0[3]")
        standby.must("reroute")
        self.assertEqual(lab.view().tables, whole)

    def test_a_live_plan_foretells_the_repair(self):
        lab = self.open_lab()
        master = lab.start("h0").wait()
        before = lab.view().tables
        plan = master.json("plan", "--without", "leaf2[3]")
        self.assertEqual(lab.view().tables, before)
        lab.console('Unlink "leaf2"[3]')
        wait_for("the repair", lambda: master.status()["subnet"]["links"] == 15)
        master.wait()
        after = lab.view().tables
        self.assertEqual(sum(after[name] != before[name] for name in before),
                         plan["switches_changed"])
        self.assertEqual(master.json("verify")["busiest_links"], plan["busiest_links"])
        self.assertEqual(master.json("sweep")["nodes"], 14)

    def test_a_port_is_disabled_and_enabled(self):
        lab = self.open_lab()
        master = lab.start("h0").wait()
        lid = lab.view().lid("leaf2")
        master.must("port", "disable", "leaf2[3]")
        self.assertIn("Disabled", lab.run("h0", "smpquery", "portinfo", lid, 3).stdout)
        self.assertIn("own link", master.smctl("port", "disable", "h0").stderr)
        master.must("port", "enable", "leaf2[3]")
        self.assertNotIn("Disabled", lab.run("h0", "smpquery", "portinfo", lid, 3).stdout)

    def test_file_loads_what_dump_fts_prints(self):
        lab = self.open_lab()
        first = lab.start("h0").wait()
        first.must("drain", "leaf2[3]")
        drained = lab.view().tables
        (lab.folder / "tables").write_text(lab.run("h0", "dump_fts").stdout)
        first.must("undrain", "leaf2[3]")
        first.must("reroute")
        balanced, balanced_dump = lab.view().tables, lab.run("h0", "dump_fts").stdout
        self.assertNotEqual(balanced, drained)
        first.stop()
        second = lab.start("h1", "--routing-engine", "file", "--lfts-file", "tables").wait()
        self.assertEqual(second.status()["routing"]["engine"], "file")
        self.assertEqual(lab.view().tables, drained)
        (lab.folder / "tables").write_text(balanced_dump)
        second.must("reroute")
        self.assertEqual(lab.view().tables, balanced)

    def test_opensm_tables_are_kept_on_request(self):
        lab = self.open_lab(nets.fat_tree(6, 3, 3))
        lab.start_opensm("h0", "--once").process.wait()
        found = lab.view().tables
        master = lab.start("h1", "--keep-found-routes").wait()
        self.assertEqual(master.status()["routing"]["engine"], "keep")
        self.assertEqual(lab.view().tables, found)

    def test_a_torus_is_routed_on_vls(self):
        lab = self.open_lab(nets.torus(5, 5))
        master = lab.start("h0", "--routing-engine", "ar_ftree,ftree,torus-2QoS").wait()
        routing = master.status()["routing"]
        self.assertEqual((routing["engine"], routing["vls"]), ("torus-2QoS", 4))
        self.assertRegex(routing["declined"], "ar_ftree: not a tree.*; ftree: not a tree")
        self.assertIsNone(master.json("verify")["credit_loop"])
