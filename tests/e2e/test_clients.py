"""No client can cause an election, or keep another from its answer. The timers are the defaults."""
import select
import socket

from crowd import Crowd, all_at_once, epochs
from lab import wait_for
from web import WebTest

REQUEST_LIMIT = 512


class Clients(WebTest):
    def connect(self, member, count):
        host, port = member.web.address.split(":")
        connections = [socket.create_connection((host, port)) for _ in range(count)]
        for connection in connections:
            self.addCleanup(connection.close)
        return connections

    def test_a_crowd_on_every_route(self):
        members = self.serve(self.open_lab(), "h0", "h7")
        before, crowd = epochs(members), Crowd(members)
        crowd.run(clients=150, seconds=2)
        self.assertEqual(crowd.faults, {})
        self.assertEqual(epochs(members), before)
        self.assertTrue(crowd.notes and (crowd.created or crowd.deleted))
        self.assertEqual([crowd.lost_changes(member) for member in members], [[], []])
        self.assertRegex(members[0].web.get("/metrics").text,
                         r"\nsmd_loop_longest_turn_seconds \d*\.\d*[1-9]")

    def test_many_read_a_full_history_at_once(self):
        members = self.serve(self.open_lab(), "h0", "h7")
        address, before = members[0].web.address, epochs(members)
        for _ in range(20):
            all_at_once(address, [("POST", "/api/annotate", {"text": "x"})] * 100)
        self.assertGreaterEqual(len(members[0].web.get("/api/events").json()["events"]), 2000)
        self.assertEqual(all_at_once(address, [("GET", "/api/events")] * 16), [200] * 16)
        self.assertEqual(epochs(members), before)

    def test_many_make_a_partition_at_once_beside_a_large_file(self):
        lab = self.open_lab()
        (lab.folder / "partitions").write_text("Default=0x7fff: ALL=full;\n" + "".join(
            f"p{key}={key}: {', '.join(hex(key << 32 | n) for n in range(16))};\n"
            for key in range(1, 1301)))
        members = self.serve(lab, "h0", "h7", flags=["--partitions", "partitions"])
        before, names = epochs(members), {f"job{n}" for n in range(120)}
        self.assertEqual(all_at_once(members[0].web.address, [
            ("POST", "/api/partition-create", {"name": name}) for name in names]), [200] * 120)
        self.assertEqual(epochs(members), before)
        listed = members[1].web.get("/api/partition-list").json()["partitions"]
        self.assertLessEqual(names, {partition["name"] for partition in listed})

    def test_metrics_need_not_wait_for_idle_connections_to_time_out(self):
        master = self.serve(self.open_lab(), "h0")[0]
        idle = self.connect(master, 257)
        self.assertEqual(master.web.get("/metrics").status, 200)
        self.assertEqual(select.select(idle, [], [], 0)[0], [])
        idle += self.connect(master, 450)
        self.assertEqual(master.web.get("/metrics").status, 200)
        self.assertEqual(select.select(idle[-400:], [], [], 0)[0], [])

    def test_past_the_limit_a_request_is_refused_and_a_probe_is_not(self):
        master = self.serve(self.open_lab(), "h0")[0]
        for connection in self.connect(master, REQUEST_LIMIT):
            connection.sendall(b"POST /api/why HTTP/1.0\r\nContent-Length: 2\r\n\r\n")
        wait_for("a refusal", lambda: master.web.get("/api/status").status == 503)
        self.assertEqual(master.web.get("/api/status").headers["Retry-After"], "1")
        self.assertEqual([master.web.get(path).status for path in ("/healthz", "/metrics")],
                         [200, 200])
