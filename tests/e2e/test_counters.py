from lab import LabTest, wait_for
from web import set_counter


def total(member, port, name):
    counters = member.json("node", port)["ports"][0]["counters"]
    return counters and counters[name]


def kinds(member, port):
    return member.json("node", port)["ports"][0]["problems"]


class Counters(LabTest):
    def start(self, *flags):
        self.lab = self.open_lab()
        members = self.lab.cluster("h0", "h7", flags=["--counter-interval-ms", 200, *flags])
        wait_for("a first reading", lambda: total(members[1], "spine1[4]", "time_ms"))
        return members

    def count(self, member, value, expected):
        set_counter(self.lab, "leaf1[3]", "SymbolErrorCounter", value)
        wait_for(f"a total of {expected}",
                 lambda: total(member, "leaf1[3]", "symbol_errors") == expected)

    def test_totals_outlast_resets_saturation_and_a_failover(self):
        master, standby = self.start()
        self.count(standby, 50, 50)
        self.assertEqual(kinds(standby, "leaf1[3]"), [])
        self.count(standby, 20, 70)
        self.count(standby, 65535, 65585)
        lid = self.lab.view().lid("leaf1")
        self.assertRegex(self.lab.run("h1", "perfquery", lid, 3).stdout, r"SymbolErrorCounter:\.+0")
        self.assertIn("errors", kinds(standby, "spine0[2]"))
        master.kill()
        standby.wait()
        self.count(standby, 5, 65590)
        self.assertEqual(standby.must("events").count("physical errors in the last hour"), 1)
        set_counter(self.lab, "leaf1[3]", "PortXmitData", 1 << 40)
        wait_for("64 bits", lambda: total(standby, "leaf1[3]", "transmit_bytes") >= 4 << 40)

    def test_a_full_counter_is_reported_when_it_may_not_be_cleared(self):
        master, _ = self.start("--counter-reset=false")
        self.count(master, 65535, 65535)
        self.assertIn("has stopped counting symbol_errors", master.smctl("health").stdout)
        self.assertEqual(master.status()["counters"]["resets"], 0)

    def test_a_climbing_error_rate_is_flagged_below_the_limit(self):
        master, _ = self.start("--link-error-limit", 1000000)
        for value in 5, 105, 2105, 42105:
            self.assertEqual(kinds(master, "leaf1[3]"), [])
            self.count(master, value, value)
        self.assertEqual(kinds(master, "leaf1[3]"), ["climbing"])
        self.assertIn("leaf1[3], cabled to spine0[2], has a climbing", master.must("events"))

    def test_congestion_and_discards_are_listed(self):
        _, standby = self.start()
        self.assertEqual(standby.must("links", "--congested"), "No links.\n")
        set_counter(self.lab, "leaf3[1]", "PortXmitDiscards", 5000)
        waits = iter(range(5000000, 2000000000, 5000000))

        def congested():
            set_counter(self.lab, "leaf2[4]", "PortXmitWait", next(waits))
            return standby.json("links", "--congested")["links"]
        self.assertEqual([(link["a"]["name"], link["b"]["name"])
                          for link in wait_for("congestion", congested)], [("leaf2", "spine1")])
        wait_for("discards", lambda: kinds(standby, "h6") == ["discards"])
