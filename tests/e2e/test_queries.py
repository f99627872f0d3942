import json
import re
import subprocess

import nets
from lab import BUILD, LabTest, run, wait_for
from web import HOSTILE, with_description


def problems(member):
    health = json.loads(member.smctl("health", "--json").stdout)
    return sorted((found["kind"], found["text"]) for found in health["problems"])


def at_rate(net, rate, **exceptions):
    """Every link at that rate, but for those of the hosts that are given their own."""
    lines, node = [], None
    for line in net.splitlines():
        name = line.partition('"')[2].partition('"')[0]
        if line.startswith("["):
            line += f'\t# "x" lid 0 {exceptions.get(node) or exceptions.get(name) or rate}'
        else:
            node = name
        lines.append(line)
    return "\n".join(lines) + "\n"


class Queries(LabTest):
    def test_a_standby_lists_nodes_and_links_by_any_name(self):
        lab = self.open_lab()
        _, standby = lab.cluster("h0", "h7")
        view = lab.view()
        nodes = standby.json("nodes")["nodes"]
        self.assertEqual({(node["name"], end["port"]): end["lid"]
                          for node in nodes for end in node["addresses"]}, view.lids)
        ends = [[(link[side]["name"], link[side]["port"]) for side in "ab"]
                for link in standby.json("links")["links"]]
        self.assertEqual(dict(ends + [pair[::-1] for pair in ends]), view.cables)
        self.assertEqual(len(ends) * 2, len(view.cables))
        self.assertEqual(len(standby.json("nodes", "LEAF", "--type", "switch")["nodes"]), 4)

        guid = standby.json("node", "h5")["addresses"][0]["guid"]
        colons = ":".join(re.findall("..", guid[2:]))
        for name in ["H5", " h5[1]\r", view.lid("h5"), hex(view.lid("h5")), guid, guid[2:], colons,
                     f"80:00:02:08:fe:80:00:00:00:00:00:00:{colons}",
                     "fe80::" + ":".join(re.findall("....", guid[2:]))]:
            self.assertEqual(standby.json("node", name)["name"], "h5", name)
        self.assertIn("did you mean 'leaf1'?", standby.smctl("node", "laef1").stderr)
        self.assertIn("has no port 9", standby.smctl("node", "leaf1[9]").stderr)
        self.assertIn("must be any, adapter", standby.smctl("nodes", "--type", "x").stderr)

    def test_a_long_list_comes_whole(self):
        lab = self.open_lab(nets.fat_tree(leaves=46, spines=44, hosts_each=1))
        links = lab.start("h0").wait().json("links")["links"]
        self.assertEqual(len({json.dumps(link) for link in links}), len(links))
        self.assertEqual(len(links), 46 * 45)

    def test_why_gives_the_hops_or_the_link_that_is_down(self):
        lab = self.open_lab()
        master, standby = lab.cluster("h0", "h1")
        hops = standby.json("why", "h2", "h7")["hops"]
        self.assertEqual([(hop["from"]["name"], hop["from"]["port"]) for hop in hops],
                         lab.view().route(("h2", 1), ("h7", 1)))
        lab.console('Unlink "leaf2"[2]', 'Unlink "spine0"[4]', 'Unlink "spine1"[4]')
        wait_for("the losses", lambda: len(standby.json("nodes")["nodes"]) == 10)
        master.kill()
        standby.wait()
        for target, reason in [("h5", "No: the link from h5[1] to leaf2[2] has been down"),
                               ("h7", "together with leaf3"), ("leaf3", "to spine")]:
            done = standby.smctl("why", "h2", target)
            self.assertEqual(done.returncode, 1)
            self.assertIn(reason, done.stdout)
        self.assertIn("no node is called 'nobody'", standby.smctl("why", "h2", "nobody").stderr)

    def test_why_explains_partitions(self):
        lab = self.open_lab()
        (lab.folder / "partitions").write_text(
            "Default=0x7fff: ALL=limited, SELF=full;\n"
            "a=0x12: 0x100003=full, 0x100005=limited, 0x100007=limited;\n")
        master = lab.start("h0", "--partitions", "partitions").wait()
        for words, cause in [("h1 h2", "reachable"), ("h2 h3", "both-limited"),
                             ("h1 h4", "no-partition"), ("h0 h1 --pkey 0x8012", "no-partition")]:
            answer = json.loads(master.smctl("why", "--json", *words.split()).stdout)
            self.assertEqual((answer["cause"], answer["reachable"]), (cause, cause == "reachable"))
        self.assertIn("both limited members of partition 0x0012",
                      master.smctl("why", "h2", "h3").stdout)

    def test_health_finds_narrow_and_slow_links(self):
        lab = self.open_lab(at_rate(nets.fat_tree(), "4xQDR", h3="1xQDR", h5="4xSDR"))
        self.assertEqual(problems(lab.start("h0").wait()), [
            ("narrow", "h3[1], cabled to leaf1[2], runs at 1x, although both ends support 4x"),
            ("slow", "h5[1], cabled to leaf2[2], runs at SDR, although both ends support QDR")])

    def test_health_exits_as_a_monitor_expects(self):
        lab = self.open_lab()
        master, standby = lab.cluster("h0", "h7")
        self.assertEqual(master.must("health"), "OK: nothing needs attention\n")
        lab.console('Unlink "leaf1"[3]')
        wait_for("the lost cable", lambda: master.smctl("health").returncode == 1)
        self.assertIn("leaf1[3], cabled to spine0[2], has been down", problems(master)[0][1])
        standby.must("forget-cables")
        master.must("health")

        standby.kill()
        self.assertEqual(standby.smctl("health").returncode, 3)
        wait_for("the lost member", lambda: "h7 is unreachable" in master.smctl("health").stdout)
        lab.start("h4", "--cluster", "another", priority=15)
        wait_for("a foreign master", lambda: master.smctl("health").returncode == 2)
        self.assertIn("foreign-sm", dict(problems(master)))

    def test_a_flapping_link_is_reported(self):
        lab = self.open_lab()
        master = lab.start("h0").wait()
        for _ in range(3):
            for verb, links in ("Unlink", 15), ("ReLink", 16):
                lab.console(f'{verb} "leaf2"[1]')
                wait_for(verb, lambda: master.status()["subnet"]["links"] == links)
        self.assertIn("flapping", dict(problems(master)))
        self.assertEqual(master.must("events", "--kind", "health").count("is flapping"), 1)

    def test_events_are_followed_through_a_failover(self):
        lab = self.open_lab()
        master, standby = lab.cluster("h0", "h7")
        for words in ("events", "--follow"), ("status", "--watch", "--json"):
            lab.spawn([BUILD / "smctl", "--socket", standby.socket, *words],
                      lab.folder / words[0], stdin=subprocess.DEVNULL)
        output = lab.folder / "events"
        standby.must("annotate", "about to pull the plug")
        wait_for("the note", lambda: "about to pull" in output.read_text())
        master.kill()
        wait_for("the election", lambda: "h7 is master: h0 died" in output.read_text())
        wait_for("the status", lambda: '"master":"h7"' in (lab.folder / "status").read_text())
        self.assertEqual(output.read_text().count("h0 is master"), 1)
        self.assertIn("about to pull", standby.must("events", "--since", "10 min"))
        self.assertEqual(standby.must("events", "--since", "2999-01-01"), "")
        self.assertEqual(standby.smctl("events", "--since", "soon").returncode, 2)
        self.assertEqual(standby.must("log-level", "DEBUG"), "debug\n")
        self.assertEqual(standby.json("log-level"), {"level": "debug", "changed": False})

    def test_topology_is_compared_with_a_saved_one(self):
        lab = self.open_lab()
        master = lab.start("h0").wait()
        saved = lab.folder / "saved"
        saved.write_text(lab.run("h1", "ibnetdiscover").stdout, newline="\r\n")
        self.assertEqual(master.must("topology", "--diff", saved), "The cabling is the same.\n")
        lab.console('Unlink "leaf2"[1]', 'Unlink "leaf3"[1]', 'Link "leaf2"[1] "h6"[1]')
        wait_for("the move", lambda: "leaf2" in master.smctl("links", "h6").stdout)
        done = master.smctl("topology", "--diff", saved, "--json")
        self.assertEqual(done.returncode, 1)
        self.assertEqual([tuple(each.values()) for each in json.loads(done.stdout)["changes"]], [
            ("node missing", "h4 (0x0000000000100008)"),
            ("link moved", "leaf2[1] was cabled to h4[1], and now is to h6[1]"),
            ("link moved", "h6[1] was cabled to leaf3[1], and now is to leaf2[1]")])

    def test_a_name_map_names_switches_everywhere(self):
        lab = self.open_lab()
        (lab.folder / "names").write_bytes(b'\xef\xbb\xbf# racks\r\n0x200001 "rack 7"\r\n')
        _, standby = lab.cluster("h0", "h7", flags=["--node-name-map", "names"])
        self.assertEqual(standby.json("node", "rack 7")["description"], "leaf1")
        self.assertIn("SwitchName=rack_7 Nodes=h2,h3", standby.must("topology", "--format=slurm"))
        lab.console('Unlink "leaf1"[3]')
        wait_for("the event", lambda: "link down: rack 7[3]" in standby.must("events"))

    def test_a_bundle_loads_and_holds_no_key(self):
        lab = self.open_lab()
        keys = {"--sm-key": "5ec7e7a1", "--m-key": "5ec7e7b2", "--sa-key": "5ec7e7c3"}
        master = lab.start("h0", *(f"{flag}=0x{key}" for flag, key in keys.items()),
                           peers=["h0"]).wait()
        bundle = lab.folder / "bundle"
        master.must("support-bundle", bundle)
        text = bundle.read_text()
        self.assertIn("h0 is master", text)
        self.assertNotIn('"error":', text)
        for key in [*keys.values(), *(str(int(key, 16)) for key in keys.values()),
                    (lab.folder / "key").read_text().strip()]:
            self.assertNotIn(key, text)
        self.assertIn("File exists", master.smctl("support-bundle", bundle).stderr)
        master.must("topology", "--diff", bundle)
        for words in ["plan"], ["drill", "kill-master"]:
            done = run(BUILD / "smctl", *words, "--topology", bundle)
            self.assertEqual(done.returncode, 0, done.stderr)

    def test_a_description_cannot_steer_the_terminal_or_the_log(self):
        lab = self.open_lab(with_description(nets.fat_tree(), "h3", HOSTILE))
        master = lab.start("h0").wait()
        shown = HOSTILE.replace("\x1b", "?")
        lid = next(node for node in master.json("nodes")["nodes"]
                   if node["name"] == shown)["addresses"][0]["lid"]
        texts = [master.must(*words) for words in [
            ["nodes"], ["links"], ["node", lid], ["why", "h0", lid], ["topology"],
            ["support-bundle", "-"]]]
        lab.console('Unlink "leaf1"[2]')
        wait_for("the loss", lambda: "link down" in master.log())
        for text in [*texts, master.log(), master.must("events"), master.must("health")]:
            self.assertIn(shown, text)
            self.assertNotIn("\x1b", text)
