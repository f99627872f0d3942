"""Flags, files, commands, JSON and metrics that were written against the release still work."""
import json
import re
import tempfile
import unittest
from pathlib import Path

from lab import run, wait_for
from release import CURRENT, RELEASE, RELEASE_SOURCE, Site
from web import ADMIN, Client

COMMANDS = """\
status; health; nodes; nodes h --type adapter; node h1; node leaf1[1]; links; links leaf1 --problems
why h1 h2 --pkey 0x301; why h1 h5; topology --format slurm; metrics --ports all; log-level
events --since 1h --kind policy; groups; groups 0xc000; groups --port h1; path h1 h2; sa stats
sa top; routing; plan --engine minhop --without spine1; verify; sweep; reroute --force
undrain leaf2[3]; drain spine1; undrain spine1; routing resume; port release leaf2[3]
policy show; policy history; policy diff; policy engine ftree --dry-run; policy engine ftree
policy rollback --dry-run; policy confirm; reload --dry-run; reload; partition list
partition show job1; partition create job4 h5 --limited --index0 --ipoib --mtu 4096 --sl 1
partition add job4 h6 --membership both; partition remove job4 h6; partition delete job4
partition delete job4 --missing-ok; annotate hello; forget-cables; maintenance off; handover --auto
wait --master h0; node nobody; retire nobody; forget 0x99; replace 0x99 h1; partition delete job4"""
ROUTES = """\
/healthz /master /api/status /api/health /api/nodes /api/links /api/node?node=h1 /api/events
/api/why?from=h1&to=h2 /api/topology?format=dot /api/map /api/holders?pkey=0x301 /api/sites
/api/http-url /api/path?from=h1&to=h2 /api/groups /api/sa-stats /api/partition-list?members=true
/api/partition-show?pkey=job1 /api/policy-show /api/policy-history /api/policy-diff /api/routing
/api/plan /api/backup /api/sweep /api/nothing /ufmRest/app/ufm_version /ufmRest/resources/pkeys
/ufmRest/resources/pkeys?guids_data=true /ufmRest/resources/pkeys/0x301?guids_data=true"""


def shape(value, path=""):
    """Each field's path and type. A null says only that the field is there."""
    if isinstance(value, dict):
        return {f"{path} object"}.union(*(shape(inner, f"{path}.{name}")
                                          for name, inner in value.items()))
    if isinstance(value, list):
        return {f"{path} array"}.union(*(shape(inner, f"{path}[]") for inner in value))
    kind = {bool: "boolean", str: "string", int: "number", float: "number"}.get(type(value))
    return {path, f"{path} {kind}"} if kind else {path}


def answer(status, text):
    return {f"status {status}"} | (shape(json.loads(text)) if text[:1] in ("{", "[") else set())


def series(metrics):
    """Each metric's type, and its labels."""
    return set(re.findall(r"^# TYPE .*", metrics, re.M)) | {
        f"{name} {label}" for name, labels in re.findall(r"^(\w+){(.*)}", metrics, re.M)
        for label in re.findall(r'(\w+)="', labels)}


def defaults(build):
    return dict(re.findall(r"^#(\w+) = (.*);$", run(build / "smd", "--print-config").stdout, re.M))


class Answers(Site):
    def collect(self, daemon, smctl):
        self.open_site()
        self.write("users", ":".join(ADMIN))
        web = Client(self.lab.address("http"))
        member = self.start(daemon, "h0", "--http", web.address, "--http-users", "users").wait()
        self.use(member)
        wait_for("counters", lambda: member.status()["counters"]["rounds"] > 2)
        answers = {"/metrics": series(web.get("/metrics?ports=all").text)}
        for route in ROUTES.split():
            reply = web.get(route, user=ADMIN)
            answers[route] = answer(reply.status, reply.text)
        for number, line in enumerate(re.split(r"; |\n", COMMANDS)):
            done = run(smctl / "smctl", "--socket", member.socket, *line.split(), "--json")
            answers[f"{number}: {line}"] = answer(done.returncode, done.stdout)
        return answers

    def test_every_status_field_and_metric_is_still_there(self):
        released = self.collect(RELEASE, RELEASE)
        # The release fails when a link is in no quarantine. A change can now be repeated.
        released[next(asked for asked in released if "port release" in asked)].remove("status 1")
        for daemon, smctl in [(CURRENT, CURRENT), (CURRENT, RELEASE), (RELEASE, CURRENT)]:
            with self.subTest(daemon=daemon, smctl=smctl):
                now = self.collect(daemon, smctl)
                self.assertEqual({asked: sorted(fields - now[asked])
                                  for asked, fields in released.items() if fields - now[asked]}, {})


class FlagsAndFiles(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_valid(self, *flags):
        done = run(CURRENT / "smd", "--check", *flags, cwd=self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_every_setting_keeps_its_default(self):
        released = defaults(RELEASE)
        self.assertEqual(len(released), 98)
        self.assertEqual(released.items() - defaults(CURRENT).items(), set())

    def test_every_default_is_taken_in_a_file_and_as_a_flag(self):
        released = {name: value for name, value in defaults(RELEASE).items()
                    if value not in ("[]", '""')}
        (self.folder / "smd.conf").write_text("".join(f"{name} = {value};\n"
                                                      for name, value in released.items()))
        self.assert_valid("--config", "smd.conf")
        self.assert_valid(*(f"""--{name.replace("_", "-")}={value.strip('"')}"""
                            for name, value in released.items()))

    def test_what_the_release_imported_from_opensm_means_the_same(self):
        (self.folder / "opensm.conf").write_text(
            "lmc 2\nm_key 0x5ec2e7\nqos TRUE\nqos_ca_sl2vl 0,1\nrouting_engine ftree,updn\n")
        run(RELEASE / "smd", "--import-opensm", "opensm.conf", cwd=self.folder, check=True,
            env={"OSM_CACHE_DIR": str(self.folder)})
        self.assert_valid("--config", "smd.conf")
        released, current = (
            re.findall(r"^\w+ = .*", run(build / "smd", "--config", "smd.conf", "--print-config",
                                         cwd=self.folder).stdout, re.M)
            for build in (RELEASE, CURRENT))
        self.assertIn("lmc = 2;", released)
        self.assertCountEqual(current, released)

    def test_every_option_of_smd_and_of_each_command_is_still_offered(self):
        def offered(build):
            commands = re.findall(r"^  ([a-z-]+(?: [a-z]+\b(?!\|))?)(.*(?:\n    \[.*)*)",
                                  run(build / "smctl", "--help").stdout.split("Examples")[0], re.M)
            return {(command, option) for command, usage in
                    [*commands, ("smd", run(build / "smd", "--help").stdout)]
                    for option in ["", *re.findall(r"--[a-z0-9-]+", usage)]}

        self.assertIn(("partition create", "--index0"), offered(RELEASE))
        self.assertEqual(offered(RELEASE) - offered(CURRENT), set())

    def test_the_drills_of_the_release_still_pass(self):
        for name in ("demo", "kill-in-sweep", "kill-in-snapshot", "policy-outlives-master"):
            with self.subTest(name):
                done = run(CURRENT / "smctl", "drill",
                           RELEASE_SOURCE / f"deploy/drills/{name}.drill")
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
