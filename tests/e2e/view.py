"""The fabric as the stock infiniband-diags tools show it. Nothing here asks an SM."""
import re

END = r"(\w\w) +(\d+) +(\d+) +0x[0-9a-f]+"
CABLE = re.compile(rf"^{END} .* - {END} \( '(.*)' - '(.*)' \)", re.M)
TABLE = re.compile(r"^Unicast lids .* \((.*)\):\n((?:[ 0].*\n)*)", re.M)


class FabricView:
    def __init__(self, tool):
        self.tool = tool
        self.lids = {}  # by (node, port), where a switch's port is 0
        self.cables = {}
        for kind, lid, port, _, _, far_port, name, far in CABLE.findall(
                tool("ibnetdiscover", "-p")):
            self.lids[name, 0 if kind == "SW" else int(port)] = int(lid)
            self.cables[name, int(port)] = far, int(far_port)
        self.tables = {
            name: {int(lid, 16): int(port) for lid, port in re.findall(r"0x(\w+) (\d+)", rows)}
            for name, rows in TABLE.findall(tool("dump_fts", "-n"))}

    def lid(self, node):
        return self.lids.get((node, 0)) or self.lids[node, 1]

    def port_info(self, end):
        text = self.tool("smpquery", "portinfo", self.lids[end], end[1])
        return dict(re.findall(r"^(\w+):\.+(.*)$", text, re.M))

    def route(self, source, target, offset=0):
        """The (node, port) exits from one end port to another; None if it does not arrive."""
        exits, at = [], source
        while at != target and len(exits) < 64:
            if at[0] in self.tables:
                at = at[0], self.tables[at[0]].get(self.lids[target] + offset)
            if at == target or at not in self.cables or (exits and at[0] not in self.tables):
                break
            exits.append(at)
            at = self.cables[at]
        return exits if at == target else None

    def faults(self, master):
        if not self.lids:
            return ["ibnetdiscover shows nothing"]
        lids = list(self.lids.values())
        faults = [f"{end} has LID {lid}" for end, lid in self.lids.items()
                  if not lid or lids.count(lid) > 1]
        faults += [line for line in self.tool("iblinkinfo").splitlines()
                   if re.search(r"(Initialize|Armed)/", line)]
        faults += [f"no route from {a} to {b}" for a in self.lids for b in self.lids
                   if (a[1] or b[1]) and self.route(a, b) is None]
        return faults or [f"{end} has another SM" for end in self.lids
                          if self.port_info(end).get("SMLid") != str(self.lid(master))]
