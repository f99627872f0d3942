"""Congestion control's settings, routers and SHARP's file, against OpenSM and ibsim."""
import os
import tempfile
import unittest
from pathlib import Path

import nets
from lab import BUILD, OPENSM, ROOT, LabTest, run, unpack_opensm, wait_for

CONGESTION = """\
congestion_control TRUE
cc_sw_cong_setting_control_map 0x1f
cc_sw_cong_setting_victim_mask 0x1fe
cc_sw_cong_setting_credit_mask 0x8
cc_sw_cong_setting_threshold 0x0f
cc_sw_cong_setting_packet_size 8
cc_sw_cong_setting_credit_starvation_threshold 0x03
cc_sw_cong_setting_credit_starvation_return_delay 1:5
cc_sw_cong_setting_marking_rate 300
cc_ca_cong_setting_port_control 0x0001
cc_ca_cong_setting_control_map 0x0003
cc_ca_cong_setting_ccti_timer 0 150
cc_ca_cong_setting_ccti_timer 1 400
cc_ca_cong_setting_ccti_increase 1 2
cc_ca_cong_setting_trigger_threshold 1 3
cc_ca_cong_setting_ccti_min 1 4
cc_cct 0:0,1:100,2:200
"""

# As ibnetdiscover prints a fabric of NVIDIA's, with an aggregation node on port 3.
NVIDIA = """\
vendid=0x2c9
devid=0xd2f0
Switch 3 "leaf"
[1] "h0"[1] # "h0" lid 2 4xFDR10
[2] "h1"[1] # "h1" lid 3 4xEDR
[3] "tree"[1] # "tree" lid 4 4xEDR

devid=0x101b
Ca 1 "h0"
[1] "leaf"[1] # lid 2 lmc 0 "leaf" lid 1 4xFDR10

Ca 1 "h1"
[1] "leaf"[2] # lid 3 lmc 0 "leaf" lid 1 4xEDR

vendid=0x2c9
devid=0xcf09
Ca 1 "tree"
[1] "leaf"[3] # lid 4 lmc 0 "leaf" lid 1 4xEDR
"""


def lines(path):
    return sorted(path.read_text().splitlines()) if path.exists() else []


class Vendor(LabTest):
    def as_opensm_reads(self, conf):
        path = conf.with_suffix(".read")
        run(OPENSM / "usr/sbin/opensm", "-F", conf, "-c", path, env=unpack_opensm(), check=True)
        return [line for line in lines(path) if line.startswith(("cc_", "congestion"))]

    def test_congestion_control_and_prefix_routes_go_there_and_back(self):
        lab = self.open_lab(nets.from_cables([("h0", "leaf"), ("h1", "leaf"), ("r0", "leaf")]))
        (lab.folder / "opensm.conf").write_text(CONGESTION)
        (lab.folder / "prefix-routes.conf").write_bytes(b"\xef\xbb\xbfFEC0000000000002\t*\r\n")
        run(BUILD / "smd", "--import-opensm", "opensm.conf", "--output", "new", check=True,
            cwd=lab.folder, env={"OSM_CACHE_DIR": str(lab.folder)})
        smd = lab.start("h0", "--config", "new/smd.conf").wait()
        self.assert_whole(lab, "h0")
        path = lab.run("h1", "saquery", "-p", "--sgid-to-dgid", "fe80::10:3-fec0:0:0:2::77").stdout
        router = smd.json("node", "r0")["addresses"][0]["lid"]
        self.assertRegex(path, rf"dlid\.+{router}\n")
        self.assertRegex(path, r"hop_flow_raw\.+0xFF\n")
        # ibsim's adapters have no congestion control table.
        self.assertIn("2 of 3 ports", smd.smctl("health").stdout)

        smd.must("export-opensm", lab.folder / "back")
        self.assertEqual(self.as_opensm_reads(lab.folder / "back/opensm.conf"),
                         self.as_opensm_reads(lab.folder / "opensm.conf"))
        self.assertEqual(lines(lab.folder / "back/prefix-routes.conf"), ["0xfec0000000000002 *"])

    def test_subnet_lst_is_what_opensm_writes(self):
        lab = self.open_lab(NVIDIA)
        theirs, ours = lab.folder / "opensm-h0/opensm-subnet.lst", lab.folder / "subnet.lst"
        opensm = lab.start_opensm("h0")
        wait_for("OpenSM's list", lambda: sum("LOG=ACT" in line for line in lines(theirs)) == 6)
        opensm.stop()
        smd = lab.start("h0", "--subnet-lst", ours).wait()
        smd.must("sweep")
        wait_for("FDR10", lambda: sum("FDR10" in line for line in lines(ours)) == 2)
        # OpenSM asks only the models that it knows whether they run FDR10.
        self.assertEqual(*([line.replace("FDR10", "10") for line in lines(path)]
                           for path in (ours, theirs)))
        self.assertIn("4x FDR10", smd.must("links"))
        self.assertIn("port 1 runs FDR10", smd.must("probe"))
        self.assertIn("2 adapter ports", smd.must("status"))
        self.assertIn("1 aggregation node", smd.must("status"))
        self.assertRegex(smd.must("nodes", "--type", "aggregator"), r"\ntree +aggregator [^\n]*\n$")

    def test_sharp_am_follows_the_master_and_each_member_has_the_list(self):
        lab = self.open_lab()
        (lab.folder / "systemctl").write_text('#!/bin/sh\necho "$2" >"$SIM_HOST.service"\n')
        (lab.folder / "systemctl").chmod(0o755)
        first, second = (
            lab.start(name, "--subnet-lst", f"{name}.lst", "--notify",
                      ROOT / "deploy/sharp/smd-sharp-am", priority=priority, peers=("h0", "h2"),
                      PATH=f"{lab.folder}:{os.environ['PATH']}")
            for name, priority in (("h0", 10), ("h2", 5)))

        def services():
            return [lines(lab.folder / f"{name}.service") for name in ("h0", "h2")]

        first.wait(standbys=1)
        wait_for("sharp_am on h0", lambda: services() == [["start"], ["stop"]])
        wait_for("the standby's list", lambda: len(lines(lab.folder / "h2.lst")) == 32)
        second.must("handover", "--to", "h2")
        wait_for("sharp_am on h2", lambda: services() == [["stop"], ["start"]])
        lab.console('Unlink "h7"')
        wait_for("the loss", lambda: len(lines(lab.folder / "h0.lst")) == 30)
        self.assertRegex((lab.folder / "h0.lst").read_text(), r"CA-SM [^{]*\{h2\}")


class Drill(unittest.TestCase):
    def test_a_router_may_be_on_any_link(self):
        net = nets.from_cables([(f"h{n}", "leaf") for n in range(4)]
                               + [("r0", "leaf"), ("r1", "leaf")])
        for port, link in ((5, "1xEDR"), (6, "12xQDR")):
            for end in (f'"r{port - 5}"[1]', f'"leaf"[{port}]'):
                net = net.replace(end, f"{end} # {link}")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "net").write_text(net)
            Path(folder, "my.drill").write_text("start sm1\nsettle\n")
            done = run(BUILD / "smctl", "drill", "--topology", "net", "my.drill", cwd=folder,
                       env={**os.environ, "TMPDIR": folder})
        self.assertEqual(done.returncode, 0, done.stderr)
