import re
import struct
import sys
from pathlib import Path

import nets
from lab import LabTest, wait_for

BROADCAST = "ff12:401b:ffff::ffff:ffff"


def ask(lab, node, method, attribute, mask, record):
    """The status and the record of the reply."""
    info = lab.run(node, "smpquery", "-D", "portinfo", "0").stdout
    done = lab.run(node, sys.executable, "-B", Path(__file__).with_name("sa_host.py"),
                   re.search(r"SMLid:\.+(\d+)", info)[1], method, attribute, mask, record.hex())
    printed = re.search(r"^([0-9a-f]{4}) ([0-9a-f]+)$", done.stdout, re.M)
    assert printed, done.stderr
    status, reply = printed.groups()
    return int(status, 16), bytes.fromhex(reply)


def join(lab, node):
    guid = int(lab.run(node, "ibstat", "-p").stdout, 16)
    record = struct.pack(">QQQQ8xH6xB", 0xff12401bffff0000, 0xffffffff, 0xfe80 << 48, guid,
                         0xffff, 1)
    return ask(lab, node, 2, 0x38, 0x10083, record)


def broadcast_exits(lab):
    """By switch, the ports that it sends MLID 0xc000 to."""
    tables = re.findall(r"\((.*)\):\n +Ports: (.*)\n.*\n0xc000( .*)",
                        lab.run("h1", "dump_fts", "-M").stdout)
    return {name: [(place - 6) // 2 for place, mark in enumerate(row) if mark == "x"]
            for name, _, row in tables}


class Administration(LabTest):
    def test_members_and_trees_outlive_the_master(self):
        lab = self.open_lab()
        master, standby = lab.cluster("h0", "h7")
        for node in ("h2", "h3", "h4"):
            status, record = join(lab, node)
            self.assertEqual((status, record[36:38].hex()), (0, "c000"))
        wait_for("the tree", lambda: len(broadcast_exits(lab)) == 3)
        master.wait(standbys=1)
        before = broadcast_exits(lab)
        self.assertEqual((before["leaf1"][:2], before["leaf2"][:1]), ([1, 2], [1]))
        master.kill()
        standby.wait()
        members = standby.json("groups", BROADCAST)["groups"][0]["members"]
        self.assertEqual([member["port"] for member in members], ["h2[1]", "h3[1]", "h4[1]"])
        self.assertEqual(join(lab, "h3")[0], 0)
        self.assertEqual(broadcast_exits(lab), before)

    def test_the_operator_sees_groups_paths_and_refusals(self):
        net = nets.fat_tree().replace('"h5"[1]', '"h5"[1] w=1')
        lab = self.open_lab(net.replace('[1] "leaf2"[2]', '[1] "leaf2"[2] w=1'))
        master, standby = lab.cluster("h0", "h7")
        self.assertIn("No host has asked", master.must("sa", "top"))
        self.assertEqual([join(lab, node)[0] for node in ("h5", "h5", "h2")], [0x200, 0x200, 0])
        refusal = f"refused h5[1]'s join of {BROADCAST}: link is 2.5 Gb/s, group needs 10"
        self.assertEqual(master.log().count(refusal), 1)
        shown = standby.must("groups")
        self.assertRegex(shown, rf"0xc000 +{BROADCAST} +0xffff +2048 +10 +0 +1 +IPoIB broadcast")
        self.assertIn(refusal, shown)
        self.assertRegex(master.must("groups", "c000"), r"h2\[1\] +0x\w+ +full")
        self.assertEqual(master.json("groups", "--port", "h5")["groups"], [])
        self.assertIn("neither an MGID", master.smctl("groups", "42").stderr)
        self.assertIn("there is no group", master.smctl("groups", "0xc001").stderr)

        self.assertIn("2.5 Gb/s, MTU 2048, SL 0, P_Key 0xffff", standby.must("path", "h1", "h5"))
        hops = master.json("path", "h1", "h5")["there"]["hops"]
        self.assertEqual([hop["from"] for hop in hops],
                         ["%s[%d]" % exit for exit in lab.view().route(("h1", 1), ("h5", 1))])
        other = master.smctl("path", "h1", "h5", "--pkey", "0x8001")
        self.assertEqual(other.returncode, 1)
        self.assertIn("both must hold P_Key 0x0001", other.stdout)
        self.assertRegex(master.must("sa", "stats"), r"refused +2\n")
        self.assertRegex(master.must("sa", "top"), r"REQUESTS.*\nh5\[1\] +\d+ +2 ")

    def test_an_alias_that_the_port_refuses_is_withdrawn(self):
        lab = self.open_lab()
        master = lab.start("h0").wait()
        record = struct.pack(">H14xQ", lab.view().lid("h3"), 0x1405000000abcd)
        self.assertEqual(ask(lab, "h3", 2, 0x30, 0x23, record)[0], 0)
        wait_for("the refusal", lambda: "h3[1] refuses block 0 of its GUID table" in master.log())
        master.wait()
        self.assertEqual(master.json("sa", "stats")["registered"]["aliases"], 0)
