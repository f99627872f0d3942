"""Partitions, QoS and the policy's versions, as smpquery and saquery show them."""
import re
import signal

import nets
from lab import LabTest, run, wait_for, BUILD

TENANTS = """\
Default=0x7fff, ipoib : ALL, SELF=full ;
storage=0x10 : {h1}=full, {h2}, {h3} ;
red=0x21, indx0 : {h2}=full, {h4}=full ;
"""


def guid(host):
    """ibsim numbers its hosts in the order of the file."""
    return f"0x{0x100001 + 2 * int(host[1:]):016x}"


def tenants(more=""):
    return (TENANTS + more).format(**{f"h{n}": guid(f"h{n}") for n in range(8)})


class PolicyTest(LabTest):
    def setUp(self):
        self.lab = self.open_lab(nets.fat_tree(leaves=2, spines=1, hosts_each=4))
        self.lids = None

    def write(self, name, text):
        (self.lab.folder / name).write_text(text)

    def lid(self, node):
        self.lids = self.lids or self.lab.view()
        return self.lids.lid(node)

    def query(self, what, node, *port):
        return self.lab.run("h0", "smpquery", what, self.lid(node), *port).stdout

    def keys(self, node, *port):
        """The P_Key table, less the empty slots at its end."""
        keys = [int(key, 16) for key in re.findall(r"0x\w{4}", self.query("pkeys", node, *port))]
        while keys and not keys[-1]:
            keys.pop()
        return keys

    def path(self, source, target, *flags):
        text = self.lab.run(source, "saquery", "-p", "--slid", self.lid(source),
                            "--dlid", self.lid(target), *flags).stdout
        return {name: int(value, 16) for name, value in re.findall(r"(\w+)\.+(0x\w+)$", text, re.M)}

    def refused(self, member, *words):
        done = member.smctl(*words)
        self.assertEqual(done.returncode, 1, done.stdout)
        return done.stderr


class Partitions(PolicyTest):
    def start(self, text=None):
        self.write("parts", text or tenants())
        return self.lab.start("h0", "--partitions", "parts").wait()

    def test_hosts_and_their_switch_ports_get_the_keys(self):
        self.start()
        self.assertEqual([self.keys(f"h{n}") for n in range(6)],
                         [[0xffff], [0x7fff, 0x8010], [0x8021, 0x10, 0x7fff], [0x7fff, 0x10],
                          [0x8021, 0x7fff], [0x7fff]])
        self.assertEqual(self.keys("leaf0", 3), [0x8021, 0x10, 0x7fff])
        self.assertEqual(self.keys("spine0"), [0x7fff])
        self.assertEqual(self.path("h3", "h1")["pkey"] & 0x7fff, 0x10)
        self.assertEqual(self.path("h2", "h4")["pkey"], 0x8021)
        self.assertEqual(self.path("h3", "h2"), {})

    def test_a_reload_is_whole_or_nothing_and_moves_no_key(self):
        smd = self.start()
        self.write("parts", tenants("blue=0x22 : {h3}=full ;\ngreen=0x23, mtu=5 rate=7 : ALL ;"))
        self.assertIn("parts:5:17: '5 rate=7' is not an MTU code", self.refused(smd, "reload"))
        self.assertIn("h0's files differ", smd.must("status"))
        self.write("parts", tenants("blue=0x22 : {h3}=full ;").replace(f", {guid('h3')} ;", ";"))
        self.assertIn(f"+ 0x0022: {guid('h3')}=full", smd.must("reload", "--dry-run"))
        self.assertEqual(self.keys("h3"), [0x7fff, 0x10])
        writes = smd.status()["sweep"]["writes"]
        smd.process.send_signal(signal.SIGHUP)
        wait_for("the reload", lambda: "reloaded" in smd.log())
        self.assertEqual(self.keys("h3"), [0x7fff, 0, 0x8022])
        self.assertEqual(smd.status()["sweep"]["writes"] - writes, 2)
        self.assertEqual(smd.status()["policy"]["differing"], [])
        self.assertIn("- partition 0x0022 blue", smd.must("policy", "rollback"))
        self.assertEqual(self.keys("h3"), [0x7fff, 0x10])
        self.assertEqual(len(smd.json("policy", "history")["versions"]), 3)
        self.assertIn("+ partition 0x0022 blue", smd.must("policy", "diff", "1", "2"))

    def test_a_file_as_windows_saves_it_and_one_past_the_limit(self):
        smd = self.start()
        (self.lab.folder / "parts").write_bytes(
            tenants().replace(" ", "\t").strip().replace("\n", "\r\n").encode("utf-8-sig"))
        self.assertEqual(smd.json("reload")["changes"], ["~ the partition file parts"])
        self.write("parts", tenants() + "#" * (4 << 20))
        self.assertIn("larger than the limit of 4096 KiB", self.refused(smd, "reload"))

    def test_a_scheduler_gives_a_job_its_key(self):
        smd = self.start()
        smd.must("partition", "create", "job", "h[5-6]", "--pkey", "0x40", "--ipoib")
        self.assertEqual(self.keys("h6"), [0x7fff, 0x8040])
        self.assertFalse(smd.json("partition", "add", "job", "h5,h6")["changed"])
        added = smd.json("partition", "add", "0x40", "h7", "0002c90300001111", "--limited")
        self.assertEqual(added["absent"], ["0x0002c90300001111"])
        self.assertIn("no node is called 'h8'",
                      self.refused(smd, "partition", "add", "job", "h[1-8]"))
        self.write("parts", tenants("blue=0x22 : {h3}=full ;"))
        smd.must("reload")
        smd.must("partition", "remove", "job", "h5")
        self.assertEqual([self.keys(host)[1:] for host in ("h1", "h5", "h6", "h7")],
                         [[0x8010], [], [0x8040], [0x40]])
        self.assertIn("h7[1]", smd.must("partition", "show", "job"))
        self.assertIn("edit it", self.refused(smd, "partition", "remove", "storage", "h1"))
        self.assertIn("edit it", self.refused(smd, "partition", "delete", "storage"))
        smd.must("partition", "delete", "job")
        self.assertRegex(smd.must("partition", "delete", "job", "--missing-ok"), "^No change")
        self.assertEqual(self.keys("h6"), [0x7fff])
        self.assertNotIn("job", smd.must("partition", "list"))

    def test_a_full_table_refuses_the_command(self):
        smd = self.start(tenants("".join(f"{key} : {{h7}} ;" for key in range(0x100, 0x13f))))
        self.assertIn("table of h7[1] is full",
                      self.refused(smd, "partition", "create", "x", "h[6-7]"))
        self.assertEqual(self.keys("h6"), [0x7fff])
        self.write("parts", tenants("".join(f"{key} : {{h7}} ;" for key in range(0x100, 0x140))))
        smd.must("reload")
        self.assertIn("h7[1] is full, and lacks 0x013f", smd.must("status"))

    def test_without_a_policy_keys_that_are_found_stay(self):
        self.start().stop()
        smd = self.lab.start("h0", "--without-store").wait()
        self.assertIn("isolates nothing", smd.smctl("partition", "create", "job", "h3").stderr)
        self.assertEqual(self.keys("h3"), [0x7fff, 0x10, 0x8100])
        smd.must("partition", "delete", "job")
        self.assertEqual(self.keys("h3"), [0x7fff, 0x10])

    def test_restarts_with_bad_old_and_edited_files(self):
        self.write("parts", "Default=0x7fff : ALL=ful1 ;")
        smd = self.lab.start("h0", "--partitions", "parts")
        self.assertEqual(smd.process.wait(), 1)
        self.assertIn("parts:1:22: 'ful1' is not full", smd.log())
        self.assertEqual(run(BUILD / "smd", "--check", "--simulated", "--partitions", "parts",
                             cwd=self.lab.folder).returncode, 1)
        smd = self.start()
        self.write("parts", tenants("blue=0x22 : {h5} ;"))
        smd.must("reload")
        for text, keys, warning in [("broken", [0x22], "files are bad"),
                                    (tenants(), [0x22], "files differ"),
                                    (tenants("blue=0x22 : {h5}=full ;"), [0x8022], "")]:
            smd.stop()
            smd = self.start(text)
            self.assertEqual(self.keys("h5")[1:], keys)
            self.assertIn(warning, smd.must("status"))

    def test_a_new_adapter_takes_the_place_of_an_old_one(self):
        smd = self.start()
        smd.must("partition", "create", "job", "h3")
        lid = self.lid("h3")
        self.assertIn("still on the fabric", self.refused(smd, "replace", "h3", "h7"))
        self.lab.console('Unlink "h3"', 'Unlink "h6"')
        wait_for("the loss", lambda: smd.status()["subnet"]["adapter_ports"] == 6)
        smd.must("replace", lid, "h7")
        self.lids = None
        self.assertEqual(self.lid("h7"), lid)
        self.assertEqual(self.keys("h7"), [0x7fff, 0x10, 0x8100])
        smd.must("reload")
        self.assertEqual(self.keys("h7"), [0x7fff, 0x10, 0x8100])
        self.assertIn("is free", smd.must("forget", guid("h6")))
        self.assertIn("no LID and no membership", self.refused(smd, "forget", guid("h6")))


class Cluster(PolicyTest):
    def test_any_member_reloads_for_all(self):
        self.write("h0.parts", tenants())
        self.write("h1.parts", tenants())
        first, second = (self.lab.start(node, "--partitions", f"{node}.parts", priority=priority,
                                        peers=("h0", "h1"))
                         for node, priority in (("h0", 2), ("h1", 1)))
        first.wait(standbys=1)
        self.write("h1.parts", tenants("blue=0x22 : {h5} ;"))
        wait_for("the flag", lambda: first.status()["policy"]["differing"] == ["h1"])
        second.must("reload")
        self.assertEqual(self.keys("h5"), [0x7fff, 0x22])
        wait_for("the flag", lambda: first.status()["policy"]["differing"] == ["h0"])
        second.must("policy", "engine", "minhop")
        first.must("reload")
        self.assertEqual(first.status()["subnet"]["engine"], "minhop")


class Qos(PolicyTest):
    def test_tables_by_port_type_and_paths_by_rule(self):
        self.write("qos", f"""
            port-groups
                port-group
                    name: Slow
                    port-name: h5/P1
                end-port-group
            end-port-groups
            qos-levels
                qos-level
                    name: Crawl
                    sl: 3
                    mtu-limit: 2
                    rate-limit: 2
                end-qos-level
            end-qos-levels
            qos-match-rules
                qos-match-rule
                    destination: Slow
                    qos-level-name: Crawl
                end-qos-match-rule
            end-qos-match-rules
            qos-ulps
                default : 1
                any, target-port-guid {guid("h6")} : 2
            end-qos-ulps""")
        smd = self.lab.start("h0", "--qos-policy", "qos", "--max-vls", "4", "--qos-vlarb-low",
                             "0:10,5:20", "--qos-swe-sl2vl", "3,2,15,5").wait()
        slow = self.path("h1", "h5")
        self.assertEqual((slow["sl"], slow["mtu"], slow["rate"]), (3, 0x82, 0x82))
        self.assertEqual([self.path("h1", host)["sl"] for host in ("h6", "h7")], [2, 1])
        self.assertRegex(self.query("portinfo", "h3", 1), r"OperVLs:\.+VL0-3")
        self.assertIn("in  5, out  1: | 3| 2|15| 1| 0|", self.query("sl2vl", "leaf0", 1))
        self.assertIn("| 0| 1| 2| 3| 0| 1|", self.query("sl2vl", "h3", 1))
        self.assertRegex(self.query("vlarb", "leaf0", 1), r"0x0 \|0x1 .*\nWEIGHT: \|0xA \|0x14")
        self.assertIn("does not fit torus-2QoS",
                      self.refused(smd, "policy", "engine", "torus-2QoS"))
        smd.must("partition", "create", "first")
        writes = smd.status()["sweep"]["writes"]
        smd.must("partition", "create", "second")
        self.assertEqual(smd.status()["sweep"]["writes"], writes)

    def test_each_level_gets_its_own_set_of_an_engines_vls(self):
        self.lab = self.open_lab(nets.ring(6))
        self.write("qos", "qos-ulps\n default : 8\nend-qos-ulps")
        smd = self.lab.start("h0", "--qos-policy", "qos", "--routing-engine", "torus-2QoS").wait()
        self.assertEqual(smd.status()["subnet"]["engine"], "torus-2QoS")
        levels = {self.path(f"h{n}", f"h{(n + 2) % 6}")["sl"] for n in range(6)}
        self.assertEqual(levels, {8, 9})
        row = re.search(r"in  2, out  3: (.*)", self.query("sl2vl", "s1", 3))[1]
        lanes = [int(lane) for lane in re.findall(r"\d+", row)]
        self.assertEqual(len({lanes[sl] for sl in (0, 1, 8, 9)}), 4)
        self.write("qos", "qos-ulps\n default : 1\nend-qos-ulps")
        self.assertIn("use multiples of 8, not SL 1", self.refused(smd, "reload"))
