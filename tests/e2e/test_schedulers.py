import os
import re
import socket
from pathlib import Path

import nets
from lab import ROOT, run, unpack, wait_for
from web import ADMIN, WebTest, with_description

PKEYS, REMOVE = "/ufmRest/resources/pkeys", "/ufmRest/actions/remove_guids_from_pkey"
H2, H3, ABSENT = "0000000000100005", "0000000000100007", "0002c903000e0b72"
SLURM = ROOT / "build/slurm"


def held(lab, node):
    """The keys in a host's table, but for the default."""
    text = lab.run(node, "smpquery", "-D", "pkeys", "0").stdout
    assert "pkeys capacity" in text, text
    return set(re.findall(r"0x\w{4}", text)) - {"0x0000", "0xffff", "0x7fff"}


class Ufm(WebTest):
    def calls_of_ib_kubernetes(self, lab, web, pkey):
        body = {"pkey": f"0x{pkey:04X}", "guids": [H2, ABSENT]}
        self.assertEqual(web.get("/ufmRest/app/ufm_version", user=ADMIN).status, 200)
        for _ in range(2):
            web.post(PKEYS, {**body, "index0": True, "ip_over_ib": True,
                             "membership": "full"}).json()
            self.assertEqual(held(lab, "h2"), {hex(0x8000 | pkey)})

        def listed():
            partition = web.get(PKEYS + "/?guids_data=true", user=ADMIN).json().get(hex(pkey), {})
            return [member["guid"] for member in partition.get("guids", [])]
        wait_for("the list", lambda: listed() == [H2, ABSENT])
        for _ in range(2):
            web.post(REMOVE, body).json()
            self.assertEqual(held(lab, "h2"), set())
        wait_for("an empty list", lambda: listed() == [])

    def test_ib_kubernetes_before_and_after_a_failover(self):
        lab = self.open_lab()
        master, second, third = self.serve(lab, "h0", "h5", "h7")
        self.calls_of_ib_kubernetes(lab, third.web, 0x1a)
        third.web.post(PKEYS, {"pkey": "0x44", "guids": [H3], "membership": "limited"}).json()
        master.kill()
        second.wait(standbys=1)
        self.assertEqual(held(lab, "h3"), {"0x0044"})
        self.calls_of_ib_kubernetes(lab, third.web, 0x1b)
        self.assertIn("admin over HTTP", second.must("events"))

    def test_the_other_routes(self):
        lab = self.open_lab()
        web = self.serve(lab, "h0")[0].web
        web.post(PKEYS + "/add", {"pkey": "0x12", "mtu_limit": 2, "rate_limit": 2.5}).json()
        web.post(PKEYS + "/", {"pkey": "12", "guids": [H2]}).json()
        web.ask("PUT", PKEYS, {"pkey": "0x12", "guids": [H3, ABSENT]}, ADMIN).json()
        self.assertEqual((held(lab, "h2"), held(lab, "h3")), (set(), {"0x8012"}))
        web.ask("DELETE", f"{PKEYS}/0x12/guids/{H2},{ABSENT}", user=ADMIN).json()
        self.assertEqual(web.get(PKEYS + "/0x12?guids_data=true").json(), {
            "partition": "pkey_0012", "ip_over_ib": True,
            "guids": [{"guid": H3, "membership": "full", "index0": False}]})
        for body in [{"guids": [H2]}, {"pkey": "0x8000", "guids": []}, {"pkey": "0x12"},
                     {"pkey": "0x12", "guids": ["ALL"]}, {"pkey": "0x10000", "guids": [H2]},
                     {"pkey": "0x12", "guids": [H2], "membership": "most"}]:
            self.assertEqual(web.post(PKEYS, body).status, 400, body)
        for _ in range(2):
            web.ask("DELETE", PKEYS + "/0x12", user=ADMIN).json()
        self.assertEqual((held(lab, "h3"), web.get(PKEYS + "/0x12").status), (set(), 404))


class Slurm(WebTest):
    def test_a_job_gets_a_partition_although_a_member_is_down(self):
        lab = self.open_lab()
        master, standby = self.serve(lab, "h0", "h7")
        (lab.folder / "hook.conf").write_text(
            f"SMD_URLS='{master.web.url} {standby.web.url}' SMD_USER='{':'.join(ADMIN)}'")
        (lab.folder / "scontrol").write_text('#!/bin/sh\necho "scontrol $*"')
        (lab.folder / "scontrol").chmod(0o755)

        def hook(half, nodes="h[2-3],h5"):
            return run(ROOT / "deploy/slurm/smd-job-partition", env={
                "SMD_HOOK_CONFIG": lab.folder / "hook.conf", "PATH": lab.folder,
                "SLURM_JOB_ID": "77", "SLURM_JOB_NODELIST": nodes,
                "SLURM_SCRIPT_CONTEXT": f"{half}_slurmctld"})
        done = hook("prolog")
        self.assertEqual(done.stdout, "scontrol update JobId=77 AdminComment=pkey=0x0100\n", done)
        self.assertEqual([held(lab, f"h{n}") for n in (2, 3, 4, 5)],
                         [{"0x8100"}, {"0x8100"}, set(), {"0x8100"}])
        master.kill()
        standby.wait()
        self.assertEqual(hook("epilog").returncode, 0)
        self.assertEqual(held(lab, "h2"), set())
        for nodes in "nobody", 'h2", "ALL':
            self.assertEqual(hook("prolog", nodes).returncode, 1)

    def test_slurmctld_accepts_the_topology(self):
        own = socket.gethostbyname(socket.gethostname())
        if not own.startswith("127."):
            self.skipTest("slurmctld would listen, with no authentication, beyond loopback")
        environment = unpack(SLURM, "slurmctld", "slurm-client", "slurm-wlm-basic-plugins")
        net = nets.fat_tree()
        for node, description in [("h1", "gpu1 mlx5_0"), ("h2", "gpu1 mlx5_1"),
                                  ("h3", "x[1-9],y Nodes=z"), ("leaf2", "MF0;rack 2:MQM8700/U1")]:
            net = with_description(net, node, description)
        lab = self.open_lab(net)
        (lab.folder / "topology.conf").write_text(
            lab.start("h0").wait().must("topology", "--format", "slurm"))
        plugins = next(SLURM.glob("usr/lib/*/slurm-wlm"))
        port, unused = (lab.address(name).partition(":")[2] for name in ("slurmctld", "slurmd"))
        (lab.folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost=localhost({own})
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            SlurmctldPort={port}
            SlurmdPort={unused}
            SlurmUser={os.getuid()}
            AuthType=auth/none
            CredType=cred/none
            PluginDir={plugins}
            StateSaveLocation={lab.folder}
            SlurmctldPidFile={lab.folder}/pid
            TopologyPlugin=topology/tree
            PartitionName=all Nodes=ALL
            """ + "".join(f"NodeName={node} NodeAddr=127.0.0.1 State=DOWN\n"
                          for node in "h0 gpu1 h4 h5 h6 h7".split()))
        environment["SLURM_CONF"] = str(lab.folder / "slurm.conf")
        environment["LD_LIBRARY_PATH"] += f":{plugins}"
        log = lab.folder / "slurm.log"
        daemon = lab.spawn([SLURM / "usr/sbin/slurmctld-wlm", "-D"], log, env=environment)

        def show_topology():
            self.assertIsNone(daemon.poll(), log.read_text())
            return run(SLURM / "usr/bin/scontrol", "show", "topology", env=environment).stdout
        shown = wait_for("slurmctld", show_topology)
        self.assertNotIn(f" 00000000:{int(port):04X} ", Path("/proc/net/tcp").read_text())
        self.assertEqual(re.findall(r"SwitchName=(\S+) Level=(\d).* Nodes=(\S+)", shown), [
            ("leaf0", "0", "gpu1,h0"), ("rack_2", "0", "h4,h5"), ("leaf3", "0", "h6,h7"),
            ("spine0", "1", "gpu1,h[0,4-7]")])
        self.assertNotRegex(log.read_text(), "(?i)error.*(switch|topology)")
