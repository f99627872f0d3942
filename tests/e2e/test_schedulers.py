import json
import re
import shlex
import shutil

import nets
from lab import ROOT, run, wait_for
from slurm import Slurm
from web import ADMIN, WebTest, add_user, with_description

PKEYS, REMOVE = "/ufmRest/resources/pkeys", "/ufmRest/actions/remove_guids_from_pkey"
H2, H3, ABSENT = "0000000000100005", "0000000000100007", "0002c903000e0b72"
HOOK, DAY_MS = ROOT / "deploy/slurm/smd-job", 86400000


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


def running(member):
    return {job["name"]: job for job in member.json("job", "list")["jobs"]}


def hosts_of(member, job):
    return [host["name"] for host in member.json("job", "show", job)["hosts"]]


def full(pkey):
    return hex(0x8000 | int(pkey, 16))


class Hooks:
    """The hooks' settings, as the last release had them and with more lines. The stand-in for
    `logger` keeps the test out of the system log."""

    def __init__(self, lab, members, user=None):
        self.lab, self.urls = lab, " ".join(member.web.url for member in members)
        self.config, self.programs = lab.folder / "hook.conf", lab.folder / "programs"
        self.programs.mkdir()
        self.user = user or add_user(members[0], "slurm", "scheduler")
        self.stand_in("logger", f'printf "%s\\n" "$*" >>{lab.folder}/syslog')
        self.configure()

    def stand_in(self, name, script):
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def configure(self, more=""):
        self.config.write_text(f"SMD_URLS='{self.urls}'\nSMD_USER='{':'.join(self.user)}'\n"
                               f"SMD_CA_FILE=\n{more}\nPATH={self.programs}:$PATH\n")

    def without_slurm(self):
        self.stand_in("scontrol", 'echo "scontrol $*"')
        self.stand_in("squeue", "exit 1")
        return self

    def run(self, half, nodes="h[2-3],h5", job="77", script=HOOK):
        return run(script, env={"SMD_HOOK_CONFIG": self.config, "SLURM_JOB_ID": job,
                                "SLURM_JOB_NODELIST": nodes,
                                "SLURM_SCRIPT_CONTEXT": f"{half}_slurmctld"})


class RealSlurm(WebTest):
    def open_site(self, *sms, nodes=("h1", "h2", "h3", "h4")):
        self.lab = self.open_lab()
        members = self.serve(self.lab, *sms)
        self.hooks = Hooks(self.lab, members)
        # Slurm gives a prolog no environment, and the settings are not in /etc here.
        self.hooks.stand_in("hook", f'SMD_HOOK_CONFIG={self.hooks.config} exec {HOOK} "$@"')
        self.slurm = Slurm(self.lab, nodes, "".join(
            f"{half}Slurmctld={self.hooks.programs}/hook\n" for half in ("Prolog", "Epilog")))
        self.addCleanup(self.slurm.cancel_all)
        self.configure()
        return members

    def configure(self, more=""):
        self.hooks.configure(more + "".join(f"\nexport {name}={shlex.quote(value)}"
                                            for name, value in self.slurm.environment.items()))

    def submit(self, *words, parts=1):
        job = self.slurm.must("sbatch", "--parsable", "--wrap", "sleep 600", *words).strip()
        self.await_running(job, parts)
        return job

    def await_running(self, job, parts):
        """Returns once that many tasks or parts have passed their prologs."""
        self.slurm.wait(f"job {job}", lambda: self.slurm.must(
            "squeue", "-hr", "-j", job, "-o", "%T").split().count("RUNNING") == parts)

    def key(self, job):
        comment = self.slurm.field(job, "AdminComment")
        self.assertRegex(comment, r"^pkey=0x\w{4}$")
        return full(comment[5:])

    def test_plain_array_and_heterogeneous_jobs_across_a_failover(self):
        master, standby = self.open_site("h0", "h7")
        self.configure("SMD_STORAGE=h6")
        plain = self.submit("-w", "h[1-2]", "-t", "2-12", "-J", '"], "x": $(touch pwned)')
        # The last task to start has the array's own ID, so its prolog must come last.
        array = self.submit("-w", "h[2-3]", "-a", "1-3%2", parts=2)
        self.slurm.must("scontrol", "update", f"JobId={array}", "ArrayTaskThrottle=3")
        self.await_running(array, 3)
        master.kill()
        parted = self.submit("-w", "h4", ":", "-w", "h1,h3", parts=2)

        tasks = {self.key(f"{array}_{task}") for task in (1, 2, 3)}
        self.assertEqual(len(tasks), 3)
        first, last = self.key(plain), self.key(f"{parted}+0")
        self.assertEqual(self.key(f"{parted}+1"), last)
        self.assertEqual([held(self.lab, f"h{n}") for n in range(1, 7)], [
            {first, last}, {first, *tasks}, {last, *tasks}, {last}, set(), {first, last, *tasks}])
        jobs = running(standby)
        self.assertEqual((len(jobs), hosts_of(standby, parted)), (5, ["h4", "h1", "h3"]))
        self.assertEqual([(jobs[job]["expires_ms"] - jobs[job]["started_ms"]) // (DAY_MS // 2)
                          for job in (plain, array)], [19, 730])

        ended = self.key(f"{array}_3")
        self.slurm.must("scancel", f"{parted}+1", f"{array}_3")
        self.slurm.wait("the epilogs",
                        lambda: len(self.slurm.must("squeue", "-h").splitlines()) == 4)
        self.assertEqual(held(self.lab, "h3"), {last, *tasks} - {ended})
        self.slurm.cancel_all()
        self.assertEqual((running(standby), held(self.lab, "h6")), ({}, set()))

    def test_nodes_that_are_off_the_fabric_do_not_fail_a_job(self):
        master, = self.open_site("h0", nodes=("h1", "h3", "ethernet1"))
        self.lab.console('Unlink "h3"[1]')
        wait_for("the loss", lambda: master.smctl("node", "h3").returncode)
        key = self.key(self.submit("-N3"))
        self.assertEqual(held(self.lab, "h1"), {key})
        self.lab.console('ReLink "h3"[1]')
        wait_for("the key", lambda: held(self.lab, "h3") == {key})

    def test_jobs_on_one_node_take_no_keys(self):
        master, = self.open_site("h0", nodes=("h1",))
        self.submit("-a", "1-33", parts=33)
        self.assertEqual((len(running(master)), held(self.lab, "h1")), (33, set()))

    def test_the_site_chooses_whether_a_failure_stops_the_job(self):
        self.open_site("h0", nodes=("h1", "h2"))
        for settings, nodes, runs in [("", 2, False), ("", 1, True),
                                      ("SMD_ON_FAILURE=continue", 2, True),
                                      ("SMD_PARTITION=no", 2, True)]:
            self.configure(f"SMD_USER=slurm:wrong\n{settings}")
            job = self.slurm.must("sbatch", "--parsable", "--no-requeue", "-N", nodes,
                                  "--wrap", "echo ran").strip()
            self.slurm.wait("its end", lambda: not self.slurm.must("squeue", "-h"))
            self.assertEqual((self.lab.folder / f"slurm-{job}.out").exists(), runs, settings)
            if not runs:
                self.assertRegex(self.slurm.field(job, "AdminComment"), "^smd: .* refused")

    def test_reconcile_ends_only_this_clusters_forgotten_jobs(self):
        master, = self.open_site("h0")
        self.configure("SMD_PREFIX=a.")

        def reconcile(*grace):
            return run(self.hooks.programs / "hook", "reconcile", *grace,
                       env={"SQUEUE_USERS": "nobody"})
        for name in "a.900", "b.900":
            master.must("job", "start", name, "h[5-6]", "--partition")
        self.assertEqual(reconcile().stdout, "")
        self.assertEqual(reconcile(0).stdout, "ended a.900\n")
        self.submit("-N2", "-a", "1-2", parts=2)
        self.submit("-w", "h1", ":", "-w", "h2", parts=2)
        self.slurm.must("scontrol", "suspend", "1_1")
        kept = set(running(master))
        master.must("job", "start", "a.901", "h[5-6]")
        self.assertEqual(reconcile(0).stdout, "ended a.901\n")
        self.hooks.stand_in("squeue", "exit 1")
        self.assertEqual(reconcile(0).returncode, 1)
        self.assertEqual((set(running(master)), len(kept)), (kept, 4))

    def test_slurmctld_accepts_the_tree(self):
        net = nets.fat_tree()
        for node, description in [("h1", "gpu1 mlx5_0"), ("h2", "gpu1 mlx5_1"),
                                  ("h3", "x[1-9],y Nodes=z"), ("leaf2", "MF0;rack 2:MQM8700/U1")]:
            net = with_description(net, node, description)
        lab = self.open_lab(net)
        master = lab.start("h0").wait()
        lab.console('Unlink "leaf3"')
        wait_for("the loss", lambda: master.smctl("node", "h7").returncode)
        (lab.folder / "topology.conf").write_text(master.must("topology", "--format", "slurm"))
        slurm = Slurm(lab, settings="TopologyPlugin=topology/tree\n" + "".join(
            f"NodeName={node} NodeAddr=127.0.0.1 State=DOWN\n"
            for node in "h0 gpu1 h4 h5 h6 h7".split()))
        shown = slurm.must("scontrol", "show", "topology")
        self.assertEqual(re.findall(r"SwitchName=(\S+) Level=(\d).* Nodes=(\S+)", shown), [
            ("leaf0", "0", "gpu1,h0"), ("rack_2", "0", "h4,h5"), ("leaf3", "0", "h6,h7"),
            ("spine0", "1", "gpu1,h[0,4-7]")])
        self.assertNotRegex(slurm.log(), "(?i)error.*(switch|topology)")


class Scripts(WebTest):
    def setUp(self):
        self.lab = self.open_lab()
        self.master, = self.serve(self.lab, "h0")
        self.hooks = Hooks(self.lab, [self.master]).without_slurm()

    def test_the_released_name_and_settings_still_give_a_partition(self):
        copy = shutil.copy(ROOT / "deploy/slurm/smd-job-partition", self.lab.folder)
        done = self.hooks.run("prolog", script=copy)
        self.assertEqual(done.stdout, "scontrol update JobId=77 AdminComment=pkey=0x0100\n", done)
        self.assertEqual([held(self.lab, f"h{n}") for n in (2, 3, 4, 5)],
                         [{"0x8100"}, {"0x8100"}, set(), {"0x8100"}])
        self.assertEqual(self.hooks.run("epilog", script=copy).returncode, 0)
        self.assertEqual(held(self.lab, "h2"), set())

    def test_a_requeued_job_loses_the_key_of_its_last_run(self):
        self.hooks.run("prolog")
        self.hooks.stand_in("squeue", "echo 77 10:00 h4 pkey=0x0100")
        self.assertEqual(self.hooks.run("prolog", "h4").stdout,
                         "scontrol update JobId=77 AdminComment=\n")
        self.assertEqual((hosts_of(self.master, "77"), held(self.lab, "h2")), (["h4"], set()))

    def test_a_job_that_goes_on_without_its_partition_has_its_routes(self):
        self.hooks.configure("SMD_ON_FAILURE=continue SMD_STORAGE='oss[2-1]'")
        done = self.hooks.run("prolog")
        self.assertEqual(done.returncode, 0)
        self.assertIn("is not a range", done.stdout)
        self.assertIsNone(running(self.master)["77"]["pkey"])

    def test_a_members_reason_is_not_lost_to_one_that_is_down(self):
        self.master.must("maintenance", "on", "--force")
        self.hooks.urls += f" http://{self.lab.address('nobody')}"
        self.hooks.configure("SMD_WAIT_S=0")
        refusal = self.master.web.post("/api/job-start", {"name": "1", "hosts": ["h1"]})
        self.assertEqual(refusal.status, 503)
        done = self.hooks.run("prolog")
        self.assertEqual(done.returncode, 1)
        reason = json.loads(refusal.text)["error"]
        self.assertIn(reason, done.stderr)
        self.assertIn(reason, (self.lab.folder / "syslog").read_text())
        self.master.kill()
        self.assertIn("no member answered job-start: curl", self.hooks.run("prolog").stderr)

    def test_names_stay_text(self):
        for nodes, job in [('h2", "ALL', "77"), ("h2,$(id)", "77"), ("h2,h3\nurl=x", "77"),
                           ("h2,h3", '7"')]:
            self.assertEqual(self.hooks.run("prolog", nodes, job).returncode, 1, nodes)
        self.assertEqual(running(self.master), {})
        self.assertEqual(self.hooks.run("prolog", "h2,ALL").returncode, 0)
        self.assertEqual(held(self.lab, "h3"), set())

    def test_a_wrong_setting_is_named(self):
        for setting in "SMD_PARTITION", "SMD_ON_FAILURE", "SMD_STORAGE", "SMD_PREFIX", "SMD_WAIT_S":
            self.hooks.configure(f"{setting}='a\"b'")
            self.assertIn(setting, self.hooks.run("prolog").stderr)

    def test_lsf_from_its_documented_variables(self):
        keys = self.lab.folder / "keys"

        def lsf(half, index, hosts):
            return run(ROOT / "deploy/lsf/smd-lsf-job", half, self.hooks.config, keys, env={
                "LSB_JOBID": "41", "LSB_JOBINDEX": index, "LSB_MCPU_HOSTS": hosts,
                "SMD_HOOK_CONFIG": "/nowhere", "PATH": "/nowhere",
                "http_proxy": f"http://{self.lab.address('nobody')}"}).returncode
        self.assertEqual([lsf("pre", "0", "h5 1 h2.example.org 16 h5 15 "), lsf("pre", "2", "h3 4"),
                          lsf("pre", "3", 'h2 1 h3","ALL 1'), lsf("pre", "../x", "h2 1")],
                         [0, 0, 1, 1])
        self.assertEqual({job: hosts_of(self.master, job) for job in running(self.master)},
                         {"41": ["h5", "h2"], "41_2": ["h3"]})
        self.assertEqual(held(self.lab, "h2"), {full((keys / "41").read_text())})
        self.assertEqual(lsf("post", "0", ""), 0)
        self.assertEqual((list(running(self.master)), list(keys.iterdir())), (["41_2"], []))
