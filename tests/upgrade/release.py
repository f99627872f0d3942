"""The last release, and a site that has used it for a while."""
import os
import re

from lab import BUILD, ROOT, LabTest, wait_for
from test_policy import guid, tenants
from test_sa import broadcast_exits, join

RELEASE_SOURCE = (ROOT / os.environ["SMD_RELEASE"]).resolve()
RELEASE, CURRENT = RELEASE_SOURCE / "build", BUILD
HOSTS = [f"h{n}" for n in range(8)]
SETTINGS = """\
partitions = "partitions.conf";
node_name_map = "names";
guid2lid = "guid2lid";
lmc = 1;
hoq_life = 17;
qos = true;
sm_key = "{sm_key}";
counter_interval_ms = 200;
"""


class Site(LabTest):
    def open_site(self):
        """Its LIDs are none that smd would choose, so only a store or the ports can give them."""
        self.lab = self.open_lab(counts_smps=True)
        members = ", ".join(f"{guid(host)}=full" for host in ("h0", "h3", "h7"))
        self.write("partitions.conf", tenants().replace("SELF=full", members))
        self.write("names", '0x0000000000200000 "rack-1"\n')
        self.write("guid2lid", "".join(f"{guid(host)} {900 - 10 * n:#06x} {901 - 10 * n:#06x}\n\n"
                                       for n, host in enumerate(HOSTS)))
        self.write_settings()

    def write(self, name, text):
        (self.lab.folder / name).write_text(text)

    def write_settings(self, sm_key="0x51", more=""):
        self.write("smd.conf", SETTINGS.format(sm_key=sm_key) + more)

    def start(self, build, node, *flags, **options):
        return self.lab.start(node, "--config", "smd.conf", *flags, build=build, **options)

    def use(self, master):
        """Leaves some of each thing that the release stores."""
        master.must("partition", "create", "job1", "h[1-2]", "--pkey", "0x301", "--ipoib")
        master.must("partition", "create", "job2", "h4", "h5", "--pkey", "0x302")
        master.must("partition", "create", "job3", "h6", "--pkey", "0x303")
        master.must("partition", "add", "storage", "h6", "--limited")
        master.must("partition", "delete", "job3")
        master.must("policy", "engine", "updn")
        master.must("drain", "leaf2[3]")
        master.must("routing", "hold")
        master.must("annotate", "before the upgrade")
        for host in ("h1", "h4"):
            self.assertEqual(join(self.lab, host)[0], 0)
        wait_for("the multicast tree", lambda: len(broadcast_exits(self.lab)) == 3)

    def fabric(self):
        """What the stock tools read from the devices."""
        view = self.lab.view("h2")
        keys = {host: re.findall(r"0x(?!0000)\w{4}", self.lab.run(
            "h2", "smpquery", "pkeys", view.lid(host)).stdout) for host in HOSTS}
        return {"lids": view.lids, "tables": view.tables, "keys": keys,
                "multicast": broadcast_exits(self.lab)}


def memberships(member):
    return {partition["name"]: member.json("partition", "show", partition["name"])["members"]
            for partition in member.json("partition", "list")["partitions"]}
