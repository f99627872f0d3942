"""State folders that are not what they should be, with the real process and its files."""
import re
import shutil

import nets
from lab import LabTest, wait_for


class Stores(LabTest):
    def keys(self, lab, host):
        table = lab.run("h0", "smpquery", "pkeys", lab.view().lid(host)).stdout
        return set(re.findall(r"0x(?!0000)\w{4}", table))

    def store_of_another_cluster(self, net):
        lab = self.open_lab(net)
        member = lab.start("h3").wait()
        member.must("partition", "create", "theirs", "h5", "--pkey", "0x77")
        self.assertEqual(member.stop(), 0)
        return lab.folder / "h3"

    def test_a_standby_on_another_clusters_folder_changes_nothing(self):
        folder = self.store_of_another_cluster(nets.fat_tree())
        lab = self.open_lab()
        master, standby = lab.cluster("h0", "h3")
        master.must("partition", "create", "job", "h1", "--pkey", "0x55")
        self.assertEqual(standby.stop(), 0)
        shutil.copy(folder / "smd.db", lab.folder / "h3")

        stranger = lab.start("h3", "--http", lab.address("http"), priority=15, peers=("h0", "h3"))
        master.wait("h3", standbys=1)
        self.assertIn("0x8055", self.keys(lab, "h1"))
        self.assertNotIn("0x8077", self.keys(lab, "h5"))
        self.assertNotIn("theirs", stranger.must("partition", "list"))
        self.assertIn(b"theirs", (lab.folder / "h3/smd.db.foreign").read_bytes())
        wait_for("the warning", lambda: "smd.db.foreign" in master.smctl("health").stdout)

    def test_a_lone_member_on_another_fabrics_folder_starts_without_it(self):
        folder = self.store_of_another_cluster(nets.fat_tree())
        guids = iter(range(0x7000000, 0x8000000, 0x100))
        lab = self.open_lab(re.sub(
            r"^(Switch|Hca|Ca)\b", flags=re.M, string=nets.fat_tree(), repl=lambda kind:
            f"{'switch' if kind[1] == 'Switch' else 'ca'}guid={next(guids):#x}\n{kind[1]}"))
        (lab.folder / "h3").mkdir()
        shutil.copy(folder / "smd.db", lab.folder / "h3")

        member = lab.start("h3")
        wait_for("the restart", (lab.folder / "h3/smd.db.foreign").exists)
        member.wait()
        self.assert_whole(lab, "h3")
        self.assertIn("the ports of another fabric", member.must("status"))
        self.assertNotIn("theirs", member.must("partition", "list"))
