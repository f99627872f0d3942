"""A cluster is upgraded member by member, so the two releases must work together."""
import shutil

from lab import wait_for
from release import CURRENT, RELEASE, Site, memberships

PRIORITIES = {"h0": 10, "h3": 9, "h7": 8}


class MixedCluster(Site):
    def setUp(self):
        self.open_site()
        self.members = {}
        for node in PRIORITIES:
            self.start_member(RELEASE, node)
        self.use(self.settle("h0"))

    def start_member(self, build, node):
        self.members[node] = self.start(build, node, priority=PRIORITIES[node], peers=PRIORITIES)

    def settle(self, master):
        """Each running member, and not the master alone, must say that it is in sync."""
        running = [member for member in self.members.values() if member.process.poll() is None]
        for member in running:
            member.wait(master, standbys=len(running) - 1)
        return self.members[master]

    def table_writes(self):
        return sum(member.counts().table_writes for member in self.lab.members)

    def assert_undisturbed_by(self, action, before, after):
        """`before` and `after` are the masters."""
        partitions = memberships(self.settle(before))
        fabric, writes = self.fabric(), self.table_writes()
        action()
        self.assertEqual(memberships(self.settle(after)), partitions)
        self.assertEqual(self.table_writes(), writes)
        self.assertEqual(self.fabric(), fabric)
        self.assertEqual([node for node, member in self.members.items()
                          if member.process.poll() is None
                          and self.lab.sm_state(node) == "MASTER"], [after])

    def replace(self, node, build, master):
        def restart():
            self.assertEqual(self.members[node].stop(), 0)
            self.start_member(build, node)

        self.assert_undisturbed_by(restart, master, master)

    def test_adaptive_routing_waits_for_the_last_member(self):
        self.replace("h3", CURRENT, "h0")
        self.members["h0"].stop()
        self.start_member(CURRENT, "h0")
        master = self.settle("h0")
        self.assertIn("must wait until every member is upgraded",
                      master.smctl("policy", "engine", "ar_dfp").stderr)
        master.must("routing", "resume")
        master.must("policy", "engine", "ar_updn")

        def adaptive():
            return master.json("routing")["adaptive"]
        self.assertIn("every member is upgraded", wait_for("the engine", adaptive)["problem"])
        self.members["h7"].stop()
        self.start_member(CURRENT, "h7")
        self.settle("h0").must("sweep")
        self.assertIsNone(adaptive()["problem"])

    def test_member_by_member_with_the_master_last(self):
        for number, node in enumerate(["h7", "h3", "h0"]):
            self.replace(node, CURRENT, "h0")
            self.members[node].must("partition", "create", f"after-{node}", f"h{4 + number}")
        self.assert_undisturbed_by(self.members["h0"].kill, "h0", "h3")
        self.assertLessEqual({"job1", "job2", "after-h7", "after-h3", "after-h0"},
                             memberships(self.members["h3"]).keys())
        self.assertEqual(self.members["h3"].status()["policy"]["forked"], False)

    def test_failover_each_way_keeps_what_the_other_release_changed(self):
        self.replace("h3", CURRENT, "h0")
        self.members["h3"].must("partition", "create", "under-old", "h5", "--pkey", "0x311")
        self.assert_undisturbed_by(self.members["h0"].kill, "h0", "h3")

        self.members["h7"].must("partition", "create", "under-new", "h6", "--pkey", "0x312")
        self.members["h7"].must("partition", "delete", "job1")
        self.assert_undisturbed_by(self.members["h3"].kill, "h3", "h7")

        self.members["h7"].must("partition", "delete", "job2")
        self.assert_undisturbed_by(lambda: self.start_member(CURRENT, "h3"), "h7", "h3")
        keys = {key for held in self.fabric()["keys"].values() for key in held}
        self.assertEqual(keys & {"0x8301", "0x8302", "0x8311", "0x8312"}, {"0x8311", "0x8312"})

    def test_a_new_setting_and_a_new_sm_key_leave_one_master(self):
        self.replace("h0", CURRENT, "h0")
        self.write_settings(sm_key="0x52", more="use_mfttop = false;\n")
        self.members["h0"].must("reload")
        wait_for("the old key to be dropped", lambda: "stop accepting the old keys"
                 in self.members["h3"].must("policy", "history"))
        self.assert_undisturbed_by(self.members["h0"].kill, "h0", "h3")
        self.assert_undisturbed_by(lambda: self.start_member(CURRENT, "h0"), "h3", "h0")

    def test_a_standby_with_another_lmc_follows_a_master_of_the_release(self):
        self.assertEqual(self.members["h3"].stop(), 0)
        self.members["h3"] = self.start(CURRENT, "h3", "--lmc", 2, priority=9, peers=PRIORITIES)
        self.assert_undisturbed_by(self.members["h0"].kill, "h0", "h3")
        self.assertIn("h3's files differ from the policy in force, in lmc",
                      self.members["h3"].must("status"))

    def test_a_master_of_the_release_keeps_settings_that_it_cannot_read(self):
        self.replace("h0", CURRENT, "h0")
        self.write_settings(more="flap_limit = 9;\n")
        self.members["h0"].must("reload")
        self.write_settings(more="ipoib_rate = 7;\n")
        self.assert_undisturbed_by(self.members["h0"].kill, "h0", "h3")
        self.members["h3"].must("reload")
        self.replace("h7", CURRENT, "h3")
        self.write_settings(more="ipoib_rate = 7;\nmax_vls = 14;\nflap_limit = 8;\n")
        warnings = self.members["h7"].json("reload")["warnings"]
        self.assertIn("earlier release takes flap_limit from its own file", " ".join(warnings))
        self.assert_undisturbed_by(self.members["h3"].kill, "h3", "h7")
        self.assertLessEqual({"flap_limit = 9;", "ipoib_rate = 7;", "max_vls = 14;"},
                             set(self.members["h7"].json("policy", "show")["settings"]))

    def test_a_member_of_the_release_joins_an_upgraded_cluster(self):
        for node in ("h7", "h3", "h0"):
            self.replace(node, CURRENT, "h0")
        self.members["h0"].must("partition", "create", "after", "h5")
        self.replace("h3", RELEASE, "h0")
        self.assert_undisturbed_by(self.members["h0"].kill, "h0", "h3")

    def released_store_of_another_cluster(self):
        ours = self.lab
        self.open_site()
        stranger = self.start(RELEASE, "h7").wait()
        stranger.must("partition", "create", "theirs", "h5", "--pkey", "0x377")
        self.assertEqual(stranger.stop(), 0)
        theirs, self.lab = self.lab, ours
        return theirs.folder / "h7/smd.db"

    def test_another_clusters_store_is_set_aside_under_a_master_of_either_release(self):
        store = self.released_store_of_another_cluster()

        def restart_on_that_store():
            self.assertEqual(self.members["h7"].stop(), 0)
            shutil.copy(store, self.lab.folder / "h7")
            self.start_member(CURRENT, "h7")
            wait_for("the store to be set aside", aside.exists)

        aside = self.lab.folder / "h7/smd.db.foreign"
        self.assert_undisturbed_by(restart_on_that_store, "h0", "h0")
        aside.unlink()
        self.replace("h0", CURRENT, "h0")
        self.assert_undisturbed_by(restart_on_that_store, "h0", "h0")
        self.assertEqual(self.members["h0"].status()["policy"]["forked"], False)

    def test_a_job_outlasts_a_master_of_the_release(self):
        self.replace("h0", CURRENT, "h0")
        job = self.members["h0"].json("job", "start", "7", "h[1-2]", "h6", "--partition")
        key = f"{int(job['pkey'], 16) | 0x8000:#06x}"
        self.assert_undisturbed_by(self.members["h0"].kill, "h0", "h3")
        self.assertIn(key, self.fabric()["keys"]["h6"])
        self.start_member(CURRENT, "h0")
        self.assertEqual(self.settle("h0").json("job", "show", "7")["pkey"], job["pkey"])
        self.members["h0"].must("job", "end", "7")
        self.assertNotIn("job-7", memberships(self.settle("h0")))
        self.assertNotIn(key, self.fabric()["keys"]["h6"])

    def job_keys(self):
        return {key for held in self.fabric()["keys"].values() for key in held
                if key.startswith("0x83")}

    def test_jobs_leave_the_history_alone_while_the_release_is_a_member(self):
        self.replace("h0", CURRENT, "h0")
        master = self.members["h0"]
        for _ in range(33):
            master.must("partition", "create", "brief", "h5", "--pkey", "0x311")
            master.must("partition", "delete", "brief")
        master.must("policy", "rollback", 1)
        self.assertEqual(self.job_keys(), {"0x8301", "0x8302"})
        self.assert_undisturbed_by(master.kill, "h0", "h3")

    def test_a_rollback_by_the_release_is_not_undone_by_a_newer_master(self):
        self.replace("h0", CURRENT, "h0")
        self.members["h0"].must("partition", "create", "late", "h5", "--pkey", "0x311")
        self.assert_undisturbed_by(self.members["h0"].kill, "h0", "h3")
        self.members["h3"].must("policy", "rollback", 2)
        self.assertEqual(self.job_keys(), {"0x8301"})
        self.assert_undisturbed_by(lambda: self.start_member(CURRENT, "h0"), "h3", "h0")

    def test_a_stale_master_of_the_release_learns_what_an_upgraded_cluster_changed(self):
        for node in ("h7", "h3", "h0"):
            self.replace(node, CURRENT, "h0")
        self.members["h0"].must("partition", "delete", "job1")
        self.members["h0"].must("partition", "create", "after", "h5", "--pkey", "0x311")
        partitions = memberships(self.members["h0"])
        for node in ("h7", "h3", "h0"):
            self.members[node].kill()
        self.start_member(RELEASE, "h0")
        self.settle("h0")
        self.start_member(CURRENT, "h3")
        wait_for("the partitions", lambda: memberships(self.settle("h0")) == partitions)
        self.assertEqual(self.job_keys(), {"0x8302", "0x8311"})
