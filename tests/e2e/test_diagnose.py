import re

import nets
from lab import wait_for
from web import HOSTILE, WebTest, set_counter, with_description

QUICK = ["--counter-interval-ms", 200, "--history-interval-ms", 500]


def ends(cause):
    return {f"{cause[end]['name']}[{cause[end]['port']}]" for end in "ab"}


def trunks(member, source, target):
    hops = member.json("why", source, target)["hops"][1:-1]
    return [[f"{hop[end]['name']}[{hop[end]['port']}]" for end in ("from", "to")] for hop in hops]


def errors(member, port):
    return sum(point["errors"] for point in member.json("history", port)["points"])


class Diagnose(WebTest):
    def start(self, net=None):
        self.lab = self.open_lab(net)
        members = self.serve(self.lab, "h0", "h7", flags=QUICK)
        wait_for("a reading", lambda: members[0].status()["counters"]["rounds"] > 1)
        return members

    def test_a_bad_cable_under_one_of_several_jobs_is_named_first_after_a_failover(self):
        master, standby = self.start()
        for name, hosts in ("train", "h2,h4"), ("local", "h[0-1]"), ("apart", "h6,h7"):
            master.must("job", "start", name, hosts)
        cable, other = trunks(master, "h2", "h4")
        set_counter(self.lab, other[1], "SymbolErrorCounter", 2)
        set_counter(self.lab, "h2[1]", "PortXmitWait", 2000000000)
        set_counter(self.lab, cable[1], "SymbolErrorCounter", 5000)
        # A round that is under way may have passed some of these ports, and not the others.
        wait_for("the errors", lambda: errors(standby, cable[1]) == 5000)
        wait_for("the few errors", lambda: errors(standby, other[1]) == 2)
        wait_for("the waits", lambda: any(
            point["congested"] for point in standby.json("history", "h2[1]")["points"]))
        master.kill()
        standby.wait()
        standby.must("drain", cable[0])
        standby.must("job", "end", "train")

        causes = standby.json("diagnose", "train")["causes"]
        self.assertEqual((ends(causes[0]), causes[0]["kind"]), (set(cable), "errors"))
        self.assertCountEqual([cause["kind"] for cause in causes[1:]], ["congested", "errors"])
        self.assertEqual(errors(standby, cable[1]), 5000)
        text = standby.must("diagnose", "train")
        self.assertRegex(text, r" 1\. .* counted 5000 physical errors\.\n")
        self.assertRegex(text, r"Events in that time:(.*\n)*.* election ")
        self.assertIn(re.search(r"`smctl drain '(.*)'`", text)[1], cable)
        for job in "local", "apart":
            self.assertEqual(standby.json("diagnose", job)["causes"], [])
        over_http = standby.web.get("/api/diagnose?of=train").json()
        self.assertEqual(ends(over_http["causes"][0]), set(cable))
        by_hosts = standby.json("diagnose", "h[2,4]", "--since", "5 min ago", "--until", "now")
        self.assertEqual(ends(by_hosts["causes"][0]), set(cable))

    def test_mistakes_are_named(self):
        master, _ = self.start()
        for words, message in [
                (["diagnose", "3"], "no job of the last week is called '3'"),
                (["diagnose", "h[1-9]"], "h8"),
                (["diagnose", "h1", "--since", "noonish"], "--since takes an age"),
                (["diagnose", "h1", "--since", "1h", "--until", "2h"], "before 'since'"),
                (["history", "leaf1"], "name a port"),
                (["history", "nobody"], "nobody")]:
            done = master.smctl(*words)
            self.assertNotEqual(done.returncode, 0)
            self.assertIn(message, done.stderr)

    def test_metrics_name_hosts_peers_and_jobs(self):
        master, _ = self.start(with_description(nets.fat_tree(), "h3", HOSTILE))
        master.must("job", "start", "train", "h2,h4")
        set_counter(self.lab, "h2[1]", "SymbolErrorCounter", 500)
        wait_for("the errors", lambda: 'hour{job_name="train"} 0' not in master.must("metrics"))
        text = master.must("metrics")
        self.assertIn('node="h2",host="h2",peer="leaf1",peer_port="1"} 500', text)
        self.assertIn('node="leaf1",host="h2",peer="h2",peer_port="1"}', text)
        self.assertIn('smd_job_ports_up{job_name="train"} 2', text)
        self.assertIn('smd_job_ports_with_problems{job_name="train"} 1', text)
        self.lab.console('Unlink "h4"[1]')
        wait_for("the loss", lambda: 'ports_up{job_name="train"} 1' in master.must("metrics"))
        self.assertIn('node="leaf2",host="h4",peer="h4",peer_port="1"}', master.must("metrics"))
        master.must("job", "end", "train")
        self.assertNotIn("job_name", master.must("metrics"))
