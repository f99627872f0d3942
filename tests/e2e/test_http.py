import ssl
from concurrent.futures import ThreadPoolExecutor

from crowd import command_table
from lab import BUILD, ROOT, run, wait_for
from web import ADMIN, READER, Client, WebTest


class Http(WebTest):
    def test_there_is_none_unless_asked(self):
        master = self.open_lab().start("h0").wait()
        self.assertEqual(master.row("h0")["url"], None)
        self.assertNotIn("serving the page", master.log())

    def test_a_standby_reads_and_passes_changes_on(self):
        master, standby = self.serve(self.open_lab(), "h0", "h7")
        self.assertEqual(standby.web.get("/api/nodes").json()["nodes"],
                         master.json("nodes")["nodes"])
        self.assertTrue(standby.web.get("/api/why?from=h1&to=5").json()["reachable"])
        for member, statuses in (master, [200, 200]), (standby, [200, 503]):
            self.assertEqual([member.web.get(path).status for path in ("/healthz", "/master")],
                             statuses)
        self.assertEqual(standby.web.post("/api/handover", {"to": "h7"}).json(),
                         {"master": "h7", "changed": True})
        self.assertEqual([each.web.get("/master").status for each in (master, standby)], [503, 200])
        wait_for("the record", lambda: "admin over HTTP from 127.0.0.1: ran handover"
                 in master.must("events"))

    def test_changes_need_a_credential(self):
        web = self.serve(self.open_lab(), "h0")[0].web
        for path in "/api/annotate", "/ufmRest/resources/pkeys":
            for user, status in [(None, 401), (("admin", "wrong"), 401), (("admin", ""), 401),
                                 (("viewer", ADMIN[1]), 401), (READER, 403)]:
                self.assertEqual(web.post(path, {"text": "no"}, user).status, status)
        self.assertIn("Basic", web.post("/api/annotate", user=None).headers["WWW-Authenticate"])
        self.assertEqual(web.get("/api/annotate?text=no", user=ADMIN).status, 405)
        self.assertEqual(web.post("/api/backup").status, 400)
        self.assertEqual(web.get("/api/events?kind=operator").json()["events"], [])

    def test_each_route_follows_its_row_of_the_table(self):
        web = self.serve(self.open_lab(), "h0")[0].web
        for name, row in command_table().items():
            path = f"/api/{name}"
            if row["socket_only"]:
                self.assertIn("only through the control socket", web.post(path).text)
            elif row["changes"]:
                self.assertEqual(web.get(path, user=ADMIN).status, 405, name)
                self.assertEqual(web.post(path, user=None, Host="sm.invalid").status, 401, name)
                self.assertIn("takes no 'typo'", web.post(path, {"typo": 1}).text)
            else:
                self.assertIn(web.get(path, user=ADMIN).status, (200, 400, 404), name)
        self.assertEqual(web.get("/api/events?text=true").json()["events"], [])

    def test_other_sites_get_nothing_through_a_browser(self):
        master, standby = self.serve(self.open_lab(), "h0", "h7")
        web = master.web
        for origin in "http://elsewhere.invalid", "null", "http://127.0.0.1:1":
            self.assertEqual(web.post("/api/annotate", {"text": "no"}, Origin=origin).status, 403)
        self.assertEqual(web.get("/api/status", Host="elsewhere.invalid").status, 401)
        self.assertEqual(web.get("/metrics", Host="elsewhere.invalid", user=READER).status, 200)
        self.assertEqual(web.get("/api/status", Host="localhost").status, 200)
        wait_for("the standby's address", lambda: master.row("h7")["url"] == standby.web.url)
        reply = web.get("/api/status", Origin=standby.web.url)
        self.assertEqual(reply.headers["Access-Control-Allow-Origin"], standby.web.url)

    def test_bad_requests_are_refused_and_harm_nothing(self):
        web = self.serve(self.open_lab(), "h0")[0].web
        for path, body, status in [
                ("/api/nothing", None, 404), ("/nothing", None, 404), ("/metrics", None, 405),
                ("/api/why", "{", 400), ("/api/why", "[]", 400), ("/api/why", "[" * 9999, 400),
                ("/api/why", {"from": [], "to": 1.5}, 400), ("/api/node", {"node": "x" * 999}, 404),
                ("/api/events", {"after": "x"}, 400), ("/api/links", {"from": "x"}, 400),
                ("/api/topology?format=%ff", None, 400), ("/%ff%0a", None, 404)]:
            reply = web.post(path, body)
            self.assertEqual(reply.status, status, (path, reply))
            self.assertIn('{"error":', reply.text)
        self.assertEqual(web.post("/api/why", Content_Length=str(2 << 20)).status, 413)
        self.assertEqual(web.get("/healthz").status, 200)

    def test_a_change_is_refused_unless_all_of_its_request_is_understood(self):
        web = self.serve(self.open_lab(), "h0")[0].web
        for name in ("a", "b", "c"):
            self.assertEqual(web.post("/api/partition-create", {"name": name}).status, 200)
        web.post("/api/routing-engine", {"chain": "updn"}).json()
        policy = web.get("/api/policy-show").text
        for command, body, cause in [
                ("partition-delete", {"pkey": "a", "dry_run": "true"}, "must be true or false"),
                ("partition-delete", {"pkey": "a", "dryrun": True}, "takes no 'dryrun'"),
                ("drain", {"target": "spine0", "dry_run": True}, "takes no 'dry_run'"),
                ("policy-rollback", {"version": [1]}, "must be text")]:
            reply = web.post(f"/api/{command}", body)
            self.assertEqual(reply.status, 400, reply)
            self.assertIn(cause, reply.text)
        self.assertEqual(web.get("/api/policy-show").text, policy)
        self.assertIn('"version":1,', web.get("/api/policy-show?version=1").text)

    def test_it_stops_cleanly_under_load(self):
        master = self.serve(self.open_lab(), "h0")[0]
        answered = []

        def hammer():
            while True:
                answered.append(master.web.get("/metrics").status)
        with ThreadPoolExecutor(8) as pool:
            for _ in range(8):
                pool.submit(hammer)
            try:
                wait_for("some answers", lambda: answered.count(200) > 100)
            finally:
                self.assertEqual(master.stop(), 0)

    def test_tls(self):
        lab = self.open_lab()
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "tls.key",
            "-out", "tls.pem", "-subj", "/CN=smd", "-addext", "subjectAltName=IP:127.0.0.1",
            cwd=lab.folder, check=True)
        plain = self.serve(lab, "h0", flags=["--http-certificate=tls.pem", "--http-key=tls.key"])
        web = Client(plain[0].web.address, ssl.create_default_context(cafile=lab.folder/"tls.pem"))
        self.assertEqual(web.get("/api/status").json()["members"][0]["url"],
                         f"https://{web.address}")
        self.assertRaises(OSError, plain[0].web.get, "/healthz")

    def test_settings_that_cannot_work_are_refused(self):
        lab = self.open_lab()
        (lab.folder / "bad").write_text("# users\nadmin hunter2\n")
        for flags, message in [
                ("--http 127.0.0.1:9683 --http-users bad", "bad, line 2: expected NAME:PASSWORD"),
                ("--http 127.0.0.1:9683 --http-key bad", "give both"),
                ("--http-url sm1/page", "with no path"), ("--node-name-map bad", "not a GUID")]:
            done = run(BUILD / "smd", "--check", *flags.split(), cwd=lab.folder)
            self.assertNotEqual(done.returncode, 0, flags)
            self.assertIn(message, done.stderr)
            self.assertNotIn("hunter2", done.stderr)

    def test_the_reference_has_every_command(self):
        commands = command_table()
        self.assertGreater(len(commands), 30)
        reference = (ROOT / "docs/api.md").read_text()
        self.assertEqual([name for name in commands if f"| `{name}` |" not in reference], [])
