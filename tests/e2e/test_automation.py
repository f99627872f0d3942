"""What scripts rely on: changes that can be repeated, errors in JSON, and OpenAPI."""
import json
import re
import tempfile
from pathlib import Path

from crowd import command_table
from lab import BUILD, LabTest, run, wait_for
from web import ADMIN, WebTest

OPENAPI_SCHEMA = "/usr/share/openapi-specification/schemas/v3.0/schema.json"
AGAIN, ONCE, NEVER = [True, True], [True, False], [False, False]


def smctl(*words):
    return run(BUILD / "smctl", *words)


class Repeats(WebTest):
    def twice(self, command, expected=ONCE, via=None, **arguments):
        self.tried.add(command)
        with self.subTest(command, **arguments):
            answers = [(via or self.standby).web.post(f"/api/{command}", arguments).json()
                       for _ in range(2)]
            self.assertEqual([answer.get("changed") for answer in answers], expected)

    def change_partitions_and_jobs(self):
        self.twice("partition-create", name="blue", members=["h1"], ipoib=True, mtu=2048, sl=1)
        self.twice("partition-add", pkey="blue", members=["h2", "h3"])
        self.twice("partition-add", pkey="blue", members=["h2", "h3"], replace=True)
        self.twice("partition-remove", pkey="blue", members=["h2"])
        self.twice("partition-qos", pkey="blue", sl=2)
        self.twice("partition-delete", pkey="blue", missing_ok=True)
        self.twice("cloud-network", id="net", pkey="0x51")
        self.twice("cloud-port", id="port", network="net", guid="0x00ee000000000001")
        self.twice("cloud-port-delete", id="port")
        self.twice("cloud-network-delete", id="net")
        for name in "j1", "j2":
            self.twice("job-start", name=name, hosts=["h1", "h3"], partition=True)
        self.twice("job-end", name="j1")
        self.twice("job-reconcile", none=True, grace=0)

    def change_policy(self):
        before = str(self.master.json("policy", "show")["version"])
        self.twice("routing-engine", chain="updn")
        self.twice("policy-rollback", version=before)
        self.twice("policy-confirm", NEVER)
        self.config.write_text("hoq_life = 9;")
        self.twice("reload")
        self.tried.add("policy-apply")  # which is how a standby reloads

    def change_routes(self):
        self.twice("routing-hold", on=True)
        self.twice("drain", target="spine1")
        self.twice("undrain", target="spine1")
        self.twice("routing-hold", on=False)
        self.twice("reroute")
        self.twice("sweep", NEVER)
        self.twice("verify", NEVER)
        self.twice("port", action="disable", target="leaf1[3]")
        self.twice("port", action="enable", target="leaf1[3]")
        self.twice("port", NEVER, action="release", target="leaf1[3]")

    def change_cable_plan(self):
        self.twice("cables-keep", csv=self.master.must("cables", "plan"))
        self.twice("cables-drop")

    def change_users(self):
        self.twice("user-set", name="ann", role="reader")
        self.twice("token-create", user="ann", name="script")
        self.twice("token-revoke", user="ann", name="script")
        self.twice("user-delete", name="ann")
        self.twice("sign-in", AGAIN)
        self.twice("sign-out", NEVER)  # a password is no session

    def change_adapters(self):
        ports = [self.lab.run(name, "smpquery", "-D", "portinfo", "0") for name in ("h4", "h5")]
        lids = [re.search(r"^Lid:\.*(\d+)", port.stdout, re.M)[1] for port in ports]
        self.lab.console('Unlink "h4"', 'Unlink "h5"', 'Unlink "leaf0"[3]')
        wait_for("the loss", lambda: self.master.status()["subnet"]["adapter_ports"] == 6)
        self.twice("replace", old=lids[0], new="h6", missing_ok=True)
        self.twice("forget", old=lids[1], missing_ok=True)
        self.twice("forget-cables")

    def change_members(self):
        self.twice("annotate", AGAIN, text="a note")
        self.twice("log-level", level="debug")
        self.twice("handover", to="h7")
        self.twice("handover", auto=True)
        self.master.wait(standbys=1)
        self.twice("maintenance", on=True)
        self.twice("maintenance", on=False)
        self.standby.stop()
        wait_for("its absence", lambda: self.master.row("h7")["state"] == "unreachable")
        self.twice("retire", via=self.master, name="h7", missing_ok=True)

    def test_every_change_can_be_repeated_and_says_whether_it_changed_anything(self):
        self.lab, self.tried = self.open_lab(), set()
        self.config = self.lab.folder / "smd.conf"
        self.config.write_text("")
        self.master, self.standby = self.serve(self.lab, "h0", "h7",
                                               flags=["--config", self.config])
        self.change_partitions_and_jobs()
        self.change_policy()
        self.change_routes()
        self.change_cable_plan()
        self.change_users()
        self.change_adapters()
        self.change_members()
        self.assertEqual({name for name, row in command_table().items() if row["changes"]},
                         self.tried)

    def test_keygen_keeps_a_key_and_refuses_any_other_file(self):
        key = Path(self.enterContext(tempfile.TemporaryDirectory()), "key")
        self.assertTrue(json.loads(smctl("keygen", key, "--json").stdout)["changed"])
        made = key.read_text()
        again = smctl("keygen", key, "--json")
        self.assertEqual((again.returncode, json.loads(again.stdout)["changed"], key.read_text()),
                         (0, False, made))
        key.write_text("notes")
        self.assertEqual((smctl("keygen", key).returncode, key.read_text()), (1, "notes"))
        self.assertRegex(json.loads(smctl("keygen", "--json").stdout)["key"], "^[0-9A-F]{64}$")


class Partitions(LabTest):
    def setUp(self):
        self.master = self.open_lab().start("h0").wait()

    def members(self):
        return {member["name"].partition("[")[0]: member["membership"]
                for member in self.master.json("partition", "show", "blue")["members"]}

    def test_members_are_replaced(self):
        self.master.must("partition", "create", "blue", "h[1-3]")
        self.master.must("partition", "replace", "blue", "h[3-4]", "--limited")
        self.assertEqual(self.members(), {"h3": "limited", "h4": "limited"})
        for words in [], ["h1", "--none"]:
            done = self.master.smctl("partition", "replace", "blue", *words)
            self.assertEqual(done.returncode, 2)
        self.master.must("partition", "replace", "blue", "--none")
        self.assertEqual(self.members(), {})

    def test_making_it_again_with_other_attributes_applies_them_or_is_refused(self):
        create = ["partition", "create", "blue", "h1"]
        self.assertIn("no effect", self.master.json(*create, "--mtu", 2048)["warnings"][0])
        first = ["--ipoib", "--mtu", 2048, "--rate-gbps", 40, "--sl", 0]
        self.assertTrue(self.master.json(*create, *first)["changed"])
        for option, value in ("--mtu", 4096), ("--rate-gbps", 100), ("--sl", 3):
            done = self.master.smctl(*create, "h2", option, value)
            self.assertEqual(done.returncode, 1, done.stdout)
            self.assertIn("exists with another", done.stderr)
        self.assertFalse(self.master.json(*create, *first)["changed"])
        self.assertTrue(self.master.json(*create, "--limited")["changed"])
        self.assertEqual(self.members(), {"h1": "limited"})


class Errors(LabTest):
    def test_with_json_they_are_json(self):
        master = self.open_lab().start("h0").wait()
        for words, status, text in [
                ("node nobody --json", 1, "nobody"), ("--json node", 2, "too few"),
                ("nodes --typo --json", 2, "--typo"), ("--typo --json nodes", 2, "--typo"),
                ("nods --json", 2, "did you mean"), ("partition --json", 2, "partition"),
                ("--json", 2, "name a command"), ("restore /dev/null --json", 1, "/dev/null"),
                ("wait --master h7 --timeout 0 --json", 1, "gave up"),
                (f"status --json --socket {master.socket}-not", 1, "cannot reach"),
                (f"health --json --socket {master.socket}-not", 3, "cannot reach")]:
            with self.subTest(words):
                done = master.smctl(*words.split())
                self.assertEqual(done.returncode, status)
                self.assertIn(text, json.loads(done.stdout)["error"])
        self.assertEqual(master.smctl("node", "nobody").stdout, "")


class OpenApi(WebTest):
    def test_the_schema_of_the_openapi_initiative_accepts_it(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "openapi.json")
        text = smctl("openapi").stdout
        for content, status in (text, 0), (text.replace('"integer"', '"whole"'), 1):
            path.write_text(content)
            done = run("/usr/bin/python3", "-m", "jsonschema", "-i", path, OPENAPI_SCHEMA)
            self.assertEqual(done.returncode, status, done.stderr[:2000])

    def test_it_is_served_and_agrees_with_the_server(self):
        web = self.serve(self.open_lab(), "h0")[0].web
        described = web.get("/api/openapi").json()
        self.assertEqual(described, json.loads(smctl("openapi").stdout))
        served = {f"/api/{name}" for name, row in command_table().items() if not row["socket_only"]}
        self.assertEqual(set(described["paths"]), served)
        for path, methods in described["paths"].items():
            self.assertEqual("get" in methods, web.get(path, user=ADMIN).status != 405, path)
            schema = methods["post"]["requestBody"]["content"]["application/json"]["schema"]
            given = {name: schema["properties"][name] for name in schema.get("required", [])}
            given = {name: {"boolean": False, "string": kind.get("enum", ["x"])[0]}[kind["type"]]
                     for name, kind in given.items()}
            for name, kind in schema["properties"].items():
                wrong = "text" if kind["type"] in ("array", "object") else []
                self.assertIn(f"'{name}' must be", web.post(path, {**given, name: wrong}).text)
