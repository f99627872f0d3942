"""What the release has stored opens whole."""
import shutil

from lab import run
from release import CURRENT, RELEASE, Site, memberships


def remembered(member):
    routing = member.json("routing")
    return {"partitions": memberships(member),
            "warnings": member.status()["warnings"],
            "groups": member.json("groups")["groups"],
            "routing": [routing[name] for name in ("engine", "hold", "drained")],
            "notes": [event["text"] for event in member.json("events")["events"]
                      if "before the upgrade" in event["text"]]}


def history(member):
    return {(version["id"], version["summary"])
            for version in member.json("policy", "history")["versions"]}


class StoredState(Site):
    def setUp(self):
        self.open_site()
        released = self.start(RELEASE, "h0").wait()
        self.use(released)
        self.remembered, self.history = remembered(released), history(released)
        self.assertEqual(len(self.remembered["notes"]), 1)
        self.before, self.old_folder = self.fabric(), self.lab.folder
        released.must("backup", self.old_folder / "backup")
        released.stop()

    def assert_remembers(self, member):
        self.assertEqual(remembered(member), self.remembered)
        self.assertLessEqual(self.history, history(member))

    def assert_configures_a_cold_fabric_as_before(self):
        self.write("guid2lid", "")
        self.assert_remembers(self.start(CURRENT, "h0").wait())
        after = self.fabric()
        self.assertEqual(after["lids"], self.before["lids"])
        self.assertEqual({host: sorted(keys) for host, keys in after["keys"].items()},
                         {host: sorted(keys) for host, keys in self.before["keys"].items()})

    def test_a_lone_member_is_upgraded_in_place(self):
        """A lone member has no mirror, so any restart writes the QoS tables, which are not read."""
        restarted = self.start(RELEASE, "h0").wait()
        restarted.stop()
        for _ in ("migrating", "migrated"):
            member = self.start(CURRENT, "h0").wait()
            self.assert_remembers(member)
            self.assertEqual(self.fabric(), self.before)
            self.assertEqual(member.counts().lft_writes, 0)
            self.assertLessEqual(member.counts().table_writes, restarted.counts().table_writes)
            member.stop()

    def test_the_store_configures_a_cold_fabric(self):
        self.open_site()
        shutil.copytree(self.old_folder / "h0", self.lab.folder / "h0")
        self.assert_configures_a_cold_fabric_as_before()

    def test_a_backup_configures_a_cold_fabric(self):
        self.open_site()
        run(CURRENT / "smctl", "restore", self.old_folder / "backup", "--state-dir", "h0",
            cwd=self.lab.folder, check=True)
        self.assert_configures_a_cold_fabric_as_before()

    def test_a_backup_after_the_migration_holds_the_partitions(self):
        member = self.start(CURRENT, "h0").wait()
        member.must("partition", "delete", "job1")
        member.must("partition", "create", "after", "h6")
        partitions = memberships(member)
        member.must("backup", self.old_folder / "migrated")
        member.stop()
        self.open_site()
        run(CURRENT / "smctl", "restore", self.old_folder / "migrated", "--state-dir", "h0",
            cwd=self.lab.folder, check=True)
        self.assertEqual(memberships(self.start(CURRENT, "h0").wait()), partitions)
        self.assertIn("0x8302", self.fabric()["keys"]["h4"])

    def test_a_partition_of_the_release_can_be_deleted_and_outlives_a_rollback(self):
        member = self.start(CURRENT, "h0").wait()
        member.must("partition", "delete", "job1")
        member.must("policy", "rollback", 1)
        keys = self.fabric()["keys"]
        self.assertNotIn("0x8301", keys["h1"])
        self.assertIn("0x8302", keys["h4"])
