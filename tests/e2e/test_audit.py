import base64
import hmac
import json
import os
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from lab import ROOT, wait_for
from web import READER, WebTest

KEY = b"twenty bytes of key."


class Audit(WebTest):
    def test_the_socket_http_and_ufm_are_recorded_alike(self):
        master, standby = self.serve(self.open_lab(), "h0", "h7")
        standby.must("routing", "hold")
        standby.web.post("/api/annotate", {"text": "a\x1b[2J\nb"}).json()
        body = {"pkey": "0x12", "guids": ["0000000000100007"]}
        standby.web.post("/ufmRest/resources/pkeys", body).json()
        self.assertEqual(standby.web.post("/api/drain", {"target": "spine0"}, READER).status, 403)
        self.assertEqual(standby.web.post("/api/sweep", user=("admin", "hunter2")).status, 401)
        wait_for("the refusals", lambda: len(master.json("audit")["entries"]) == 5)
        entries = master.json("audit")["entries"]
        self.assertEqual(
            [(each["command"], each["front"], each["address"], each["result"]) for each in entries],
            [("routing-hold", "socket", "h7", "ok"), ("annotate", "http", "127.0.0.1", "ok"),
             ("partition-add", "http", "127.0.0.1", "ok"),
             ("drain", "http", "127.0.0.1", "refused"), ("sweep", "http", "127.0.0.1", "refused")])
        self.assertIn("h3", entries[2]["touched"])
        text = master.must("audit")
        self.assertEqual(len(text.splitlines()), 5)
        self.assertNotRegex(text, "hunter2|\x1b")
        self.assertIn("viewer from 127.0.0.1: drain target=spine0 (", text)
        page = master.smctl("audit", "--limit", 3, "--since", "1h")
        self.assertEqual(master.must("audit", *page.stderr.split()[-2:]) + page.stdout, text)
        self.assertEqual(master.web.post("/api/audit", user=READER).status, 403)

    def test_filters_that_can_match_nothing_are_refused(self):
        master = self.open_lab().start("h0").wait()
        self.assertEqual(master.smctl("events", "--since", "1h", "--until", "2h").returncode, 2)
        bogus = master.smctl("events", "--kind", "bogus")
        self.assertNotEqual(bogus.returncode, 0)
        sources = "".join(path.read_text() for path in (ROOT / "smd").rglob("*.c"))
        written = set(re.findall(r'events_add\([^";]*"(\w+)"', sources))
        self.assertEqual(set(bogus.stderr.strip().partition("kinds are ")[2].split(", ")), written)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.status
        self.server.posts.append((status, self.headers, body))
        if status is None:
            self.rfile.read()
            return
        self.send_response(status)
        self.end_headers()

    def log_message(self, *words):
        pass


class Webhooks(WebTest):
    def receiver(self, status):
        """With the status None it never answers."""
        server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
        server.status, server.posts = status, []
        server.url = f"http://127.0.0.1:{server.server_port}/private-path"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def taken(self, server, kind):
        messages = {headers["webhook-id"]: json.loads(body)
                    for status, headers, body in list(server.posts) if status == 204}
        return [each["data"] for each in messages.values() if each["type"] == kind]

    def test_messages_are_signed_and_tried_again_by_the_next_master(self):
        self.enterContext(mock.patch.dict(os.environ, no_proxy="127.0.0.1"))
        lab = self.open_lab()
        mute, good, failing = self.receiver(None), self.receiver(204), self.receiver(500)
        (lab.folder / "hooks").write_text(
            f"\ufeff# who\r\n{mute.url} {KEY.hex()}\r\n\r\n"
            f" {good.url}\twhsec_{base64.b64encode(KEY).decode()} # chat\r\n"
            f"{failing.url} {KEY.hex()}")
        master, standby = lab.cluster("h0", "h7", flags=["--webhooks", "hooks"])
        wait_for("good health", lambda: "ok" in
                 [each["health"] for each in self.taken(good, "health.changed")])
        wait_for("the warning", lambda: "webhook 3 fails, and smd keeps trying: it answered 500"
                 in standby.must("events", "--kind", "webhook"))
        master.kill()
        failing.status = 204
        for server, key in (good, KEY), (failing, KEY.hex().encode()):
            wait_for("the news", lambda: "warning" in [
                each["health"] for each in self.taken(server, "health.changed")
                if each["master"] == "h7"])
            self.assertEqual([(each["previous"], each["master"])
                              for each in self.taken(server, "master.changed")][-1], ("h0", "h7"))
            for _, headers, body in server.posts:
                signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
                signature = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
                self.assertEqual(headers["webhook-signature"], f"v1,{signature}")
                self.assertAlmostEqual(int(headers["webhook-timestamp"]), time.time(), delta=3600)
        for kind in "master.changed", "health.changed":
            self.assertEqual(self.taken(failing, kind), self.taken(good, kind))
        self.assertIn("h0", self.taken(good, "health.changed")[-1]["problems"][0]["text"])
        told = standby.log() + standby.must("events") + standby.must("policy", "show")
        self.assertNotRegex(told, f"private-path|{KEY.hex()}")
        self.assertEqual(standby.stop(), 0)

    def test_a_bad_file_is_refused_without_quoting_it(self):
        lab = self.open_lab()
        (lab.folder / "hooks").write_text("")
        master = lab.start("h0", "--webhooks", "hooks").wait()
        for line, words in [("ftp://127.0.0.1/ hunter2hunter2hunter2", "expected an http"),
                            ("http://127.0.0.1:1/hunter2", "a space and a secret"),
                            ("http://127.0.0.1:1/ hunter2", "a secret is 16"),
                            ("http://127.0.0.1:1/ whsec_hunter2!hunter2!hunter2!", "base64")]:
            (lab.folder / "hooks").write_text(f"# who\n{line}\n")
            complaint = master.smctl("reload").stderr
            self.assertRegex(complaint, f"line 2.*{words}")
            self.assertNotIn("hunter2", complaint)
