"""The quality of routes, from the tables that smd and OpenSM install on ibsim.

    routes.py            whole fat trees, and the VLs that dfsssp needs on tori
    routes.py FILE...    fabrics that ibnetdiscover has saved
"""
import json
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from lab import BUILD, Lab, run, wait_for
from nets import torus, whole_fat_tree

PAIRINGS = 200
OPENSM_ENGINES = ("ftree,updn,minhop", "dfsssp")
END = r"(\w\w) +(\d+) +(\d+) +(0x[0-9a-f]+)"
CABLE = re.compile(rf"^{END} .* - {END} \( '(.*)' - ", re.M)
TABLE = re.compile(r"^Unicast lids .* guid (0x[0-9a-f]+) .*\n((?:[ 0].*\n)*)", re.M)


class Routes:
    """Nodes go by their GUIDs, since real ones often share a description."""

    def __init__(self, lab, node):
        self.beyond, hosts = {}, []
        for kind, lid, port, guid, _, _, _, far, name in CABLE.findall(
                lab.run(node, "ibnetdiscover", "-p").stdout):
            self.beyond[guid, int(port)] = far
            if kind == "CA" and "Aggregation Node" not in name:
                hosts.append((guid, int(lid), far))
        self.hosts = sorted(hosts)
        self.tables = {
            guid: {int(lid, 16): int(port) for lid, port in re.findall(r"0x(\w+) (\d+)", rows)}
            for guid, rows in TABLE.findall(lab.run(node, "dump_fts", "-n").stdout)}

    def exits(self, switch, target):
        """The ports by which a packet leaves each switch, from this one on."""
        guid, lid, _ = target
        exits = []
        while switch != guid:
            if len(exits) > len(self.tables):
                sys.exit(f"the route to LID {lid} goes in a circle")
            exits.append((switch, self.tables[switch][lid]))
            switch = self.beyond[exits[-1]]
        return exits

    def bandwidth(self):
        dice, shares = random.Random(1), []
        for _ in range(PAIRINGS):
            partners = dice.sample(self.hosts, len(self.hosts))
            flows = [self.exits(source[2], target)
                     for source, target in zip(self.hosts, partners) if source != target]
            load = Counter(link for flow in flows for link in flow)
            shares += [1 / max(load[link] for link in flow) for flow in flows]
        return sum(shares) / len(shares)

    def most_pairs(self):
        """On one link between switches, in one direction."""
        load = Counter()
        for leaf, hosts in Counter(host[2] for host in self.hosts).items():
            for target in self.hosts:
                for link in self.exits(leaf, target)[:-1]:
                    load[link] += hosts
        return max(load.values())


def installed(net, opensm_engine=None):
    node = re.search(r'^(?:Ca|Hca)\s+\d+ "(.*?)".*\n\[1\]', net, re.M)[1]
    lab = Lab(net)
    try:
        if opensm_engine:
            opensm = lab.start_opensm(node, "-R", opensm_engine, settings="force_log_flush TRUE\n")
            log = opensm.log_path.with_name("log")
            wait_for("OpenSM", lambda: log.exists() and "SUBNET UP" in log.read_text())
        else:
            lab.start(node).wait()
        return Routes(lab, node)
    finally:
        lab.close()


def compare(path):
    net = re.sub(r"\b(\d+x)[NX]DR\b", r"\1HDR", path.read_text())  # ibsim knows nothing faster
    routes = installed(net)
    best, engine = max((installed(net, engine).bandwidth(), engine) for engine in OPENSM_ENGINES)
    print(f"| {path.name} | {len(routes.tables)} | {routes.bandwidth():.3f} | "
          f"{best:.3f}, by `{engine}` |", flush=True)


def plan_torus(*sides):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net").write_text(torus(*sides))
        plan = json.loads(run(BUILD / "smctl", "plan", "--json", "--engine", "dfsssp", "--topology",
                              "net", cwd=folder, check=True).stdout)
    outcome = f"needs {plan['vls']} VLs" if plan["engine"] == "dfsssp" else "declines"
    print(f"torus {'x'.join(map(str, sides))}: dfsssp {outcome}", flush=True)


if sys.argv[1:]:
    print("| Fabric | Switches | smd `auto`, on 1 VL | OpenSM's best |\n|---|---|---|---|")
    for word in sys.argv[1:]:
        compare(Path(word))
else:
    for levels, radix in (2, 36), (3, 20):
        tree = installed(whole_fat_tree(levels, radix))
        print(f"{len(tree.hosts):,} hosts on {levels} levels: {tree.most_pairs():,} pairs on the "
              "busiest link", flush=True)
    for shape in (12, 12), (6, 6, 6), (8, 8, 8):
        plan_torus(*shape)
