import os
import re
import signal
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

from lab import BUILD, OPENSM, PATIENCE, ROOT, run, unpack_opensm


def drill(*words, **options):
    return run(BUILD / "smctl", "drill", *words, **options)


def play(scenario, *flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "my.drill").write_bytes(scenario)
        return drill(*flags, "my.drill", cwd=folder, env={**os.environ, "TMPDIR": folder})


class Shipped(unittest.TestCase):
    def passes(self, name):
        environment = dict(os.environ)
        if re.search("^opensm", drill("--print", name).stdout, re.M):
            environment.update(unpack_opensm(), PATH=f"{OPENSM}/usr/sbin:{environment['PATH']}")
        with tempfile.TemporaryDirectory() as folder:
            done = drill("--keep", name, env={**environment, "TMPDIR": folder})
            logs = "".join(f"\n== {log.name}\n{log.read_text(errors='replace')}"
                           for log in sorted(Path(folder).glob("*/sm?.log")))
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr + logs)
        self.assertNotRegex(logs, "Sanitizer|runtime error")


for path in (ROOT / "deploy/drills").glob("*.drill"):
    setattr(Shipped, "test_" + path.stem.replace("-", "_"),
            lambda self, name=path.stem: self.passes(name))


class Scenarios(unittest.TestCase):
    def test_the_list_gives_each_drill_whole_sentences(self):
        rows = drill().stdout.splitlines()[1:]
        self.assertEqual(len(rows), len(list((ROOT / "deploy/drills").glob("*.drill"))))
        self.assertEqual([row for row in rows if not row.endswith(".")], [])

    def test_a_broken_promise_fails_the_drill(self):
        for scenario, message in [
                (b"start all\nsettle sm1\nkill sm1\nsettle\nno-election", "5: there has been an"),
                (b"start sm1\nsettle\ncut leaf2\nsettle\nsame-tables", "5: the forwarding tables"),
                (b"start sm1\nsettle\nkill sm1\nstart sm1 --lmc=2\nsettle", "LIDs moved"),
                (b"start sm1\ncrash-at sm1 in-snapshot\nstop sm1\ncrashed sm1", "did not reach"),
                (b"start sm1\ncrash-at sm1 in-sweeps", "they are: in-sweep in-snapshot"),
                (b'console Unlink "laef1"[3]', "laef1"),
                (b'console Unlink leaf1[3]', "ibsim says: # unlink: bad parameter"),
                (b'console Unlnik "leaf1"[3]', "unknown - skipped"),
                (b"start sm1 --lmc=9\nsettle", "sm1 has ended by itself")]:
            with self.subTest(message):
                done = play(scenario)
                self.assertEqual(done.returncode, 1)
                self.assertIn(message, done.stderr)

    def test_a_mistake_is_found_before_anything_starts(self):
        done = play(b"start all\n\nkil sm1\n")
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn("my.drill:3: no step is called 'kil'; did you mean 'kill'?", done.stderr)

    def test_the_console_takes_the_names_of_the_other_steps(self):
        done = play(b'start sm1\nsettle\n'
                    b'console PerformanceSet "host2"[1] PortCounters.SymbolErrorCounter=4321\n'
                    b'run host2 perfquery\n')
        self.assertRegex(done.stdout, r"SymbolErrorCounter:\.+4321")

    def test_a_port_guid_may_be_followed_by_punctuation(self):
        done = play(b"write p.conf a=0x21 : @host1=full, @host2, @host3;\n"
                    b"start sm1 --partitions=p.conf\nsettle\nshow sm1 partition show a\n")
        self.assertEqual(re.findall(r"(node\d+)\[1\] +(full|limited)", done.stdout),
                         [("node02", "full"), ("node06", "limited"), ("node10", "limited")])

    def test_a_file_as_windows_saves_it(self):
        done = play(b"\xef\xbb\xbfStart\tSM1  # alone\r\n\r\n  settle sm1", "--member", "node07")
        self.assertIn("sm1 is node07", done.stdout)
        self.assertIn("every promise was kept", done.stdout)

    def test_a_saved_fabric_whose_ports_have_their_nodes_guids(self):
        hosts = [f"0x{0xb83fd20300a00000 + n:x}" for n in range(4)]
        switch = 'switchguid=0x90(90)\nSwitch 4 "S-90"\t# "leaf" base port 0 lid 9 lmc 0\n'
        for port, guid in enumerate(hosts, 1):
            switch += f'[{port}]\t"H-{port}"[1]({guid[2:]})\t# "n{port}" lid {port} 4xNDR\n'
        text = switch + "".join(
            f'\ncaguid={guid}\nCa 1 "H-{port}"\t# "n{port}"\n'
            f'[1]({guid[2:]})\t"S-90"[{port}]\t# lid {port} lmc 0 "leaf" lid 9 4xNDR\n'
            for port, guid in enumerate(hosts, 1))
        with tempfile.NamedTemporaryFile("w") as saved:
            saved.write(text)
            saved.flush()
            done = drill("--topology", saved.name, "--member", hosts[2], "kill-master")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertIn("sm1 is n3", done.stdout)

    def test_the_probe_refuses_to_run_outside_ibsim(self):
        self.assertIn("only under ibsim", run(BUILD / "smctl", "drill-probe").stderr)

    def test_a_lab_that_stays_takes_steps_and_cleans_up_on_ctrl_c(self):
        with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
                [BUILD / "smctl", "drill", "--stay", "kill-master"], text=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                env={**os.environ, "TMPDIR": folder}) as smctl:
            watchdog = threading.Timer(2 * PATIENCE, smctl.kill)
            watchdog.start()
            self.addCleanup(watchdog.cancel)
            smctl.stdin.write("run host2 sminfo\n")
            smctl.stdin.flush()
            self.assertTrue(any("SMINFO_MASTER" in line for line in smctl.stdout))
            smctl.send_signal(signal.SIGINT)
            self.assertEqual(smctl.wait(PATIENCE), 0)
            self.assertEqual(os.listdir(folder), [])
