import re
import tempfile
import unittest
from pathlib import Path

from lab import BUILD, run


class Settings(unittest.TestCase):
    def check(self, content, *flags):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "smd.conf").write_bytes(content)
            return run(BUILD / "smd", "--config", "smd.conf", *(flags or ["--check"]), cwd=folder)

    def test_a_wrong_name_gets_file_line_and_nearest(self):
        done = self.check(b"lmc = 1;\nprioriy = 3;\n")
        self.assertEqual(done.returncode, 1)
        self.assertIn("smd.conf:2: no setting is called 'prioriy'; did you mean 'priority'?",
                      done.stderr)

    def test_wrong_values(self):
        for content, message in [
                (b"priority = 16;", "smd.conf:1: priority: '16' is not a whole number from 0"),
                (b"priority = 4294967297;", "'4294967297' is not a whole number"),
                (b'routing_engine = "minhp";', "did you mean 'minhop'?"),
                (b'listen = "sm1";', "not HOST:PORT"),
                (b'listen = "localhost:7470";', "without a key"),
                (b"lmc = 1;\nLMC = 2;", "smd.conf:2: lmc is set twice"),
                ("\nlmc\u00a0= 1;".encode(), "smd.conf:2: a character that is not ASCII"),
                (b"\n\npriority 5", "smd.conf:3: syntax error"),
                ("priority = 5;".encode("utf-16"), "UTF-16"),
                (b"#" * 2_000_000, "larger than the limit")]:
            with self.subTest(message):
                done = self.check(content)
                self.assertEqual(done.returncode, 1)
                self.assertIn(message, done.stderr)

    def test_conf_d_is_read_after_the_file_in_the_order_of_its_names(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in {
                "smd.conf": 'lmc = 1; priority = 1; hoq_life = 9; notify = ["/bin/false"];',
                "conf.d/20-b.conf": "\ufeffPriority = 3;\r\n",
                "conf.d/10-a.conf": 'priority = 2; lmc = 2; notify = ["/bin/true"];',
                "conf.d/30.conf~": "?", "conf.d/.#30.conf": "?", "conf.d/30.conf.dpkg-old": "?",
                "ib0.conf": "", "ib0.conf.d/a.conf": "priority = 7;"}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)

        def read(name):
            done = run(BUILD / "smd", "--config", name, "--print-config", cwd=folder)
            return set(re.findall(r"^(?:lmc|priority|hoq_life|notify) = .*", done.stdout, re.M)
                       or done.stderr.splitlines())

        added = {"lmc = 2;", "priority = 3;", 'notify = ["/bin/true"];'}
        self.assertEqual(read("smd.conf"), added | {"hoq_life = 9;"})
        self.assertEqual(read("ib0.conf"), {"priority = 7;"})
        (folder / "smd.conf").unlink()
        self.assertEqual(read("smd.conf"), added)
        self.assertIn("cannot read ib1.conf", read("ib1.conf").pop())
        (folder / "conf.d/15.conf").write_text("\nlmc = 99;")
        self.assertIn("conf.d/15.conf:2: lmc", read("smd.conf").pop())

    def test_a_file_as_windows_saves_it(self):
        done = self.check(b"\xef\xbb\xbf# sm1\r\nPriority = 5\r\nguid = 0x0002c903000e0b72 # x",
                          "--print-config")
        self.assertIn("\npriority = 5;\n", done.stdout)
        self.assertIn('\nguid = "0x0002c903000e0b72";\n', done.stdout)

    def test_a_number_in_a_comment_or_a_text_is_no_value(self):
        for content in (b"/* lmc = 1 before May */ lmc = 2;", b"lmc = /* 1 */ 2;",
                        b'log_file = "lmc = 1"; lmc = 2;', b"lmc =\n2; # lmc = 1"):
            self.assertIn("\nlmc = 2;\n", self.check(content, "--print-config").stdout)

    def test_a_comment_ends_at_a_bare_carriage_return(self):
        self.assertIn("\npriority = 5;\n",
                      self.check(b"# sm1\rpriority = 5;\r", "--print-config").stdout)

    def test_flags_win_and_the_printed_file_reads_back(self):
        printed = self.check(b'priority = 5; peers = ["a:1", "b:2"];', "--print-config",
                             "--priority", "9", "--peer", "[::1]:3").stdout
        self.assertIn("\npriority = 9;\n", printed)
        self.assertIn('\npeer = ["[::1]:3"];\n', printed)
        self.assertEqual(self.check(printed.encode(), "--print-config").stdout, printed)


class Usage(unittest.TestCase):
    def test_wrong_usage_exits_with_2(self):
        for command, message in [(["smd", "--priorty", "1"], "'--priority'"),
                                 (["smd", "--priority", "high"], "not a whole number"),
                                 (["smctl", "stats"], "did you mean 'status'?"),
                                 (["smctl", "maintenance", "maybe"], "on or off")]:
            done = run(BUILD / command[0], *command[1:])
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, done.stderr)

    def test_simulated_refuses_to_run_outside_ibsim(self):
        done = run(BUILD / "smd", "--simulated")
        self.assertEqual(done.returncode, 1)
        self.assertIn("no simulated adapter", done.stderr)

    def test_smctl_without_a_daemon(self):
        with tempfile.TemporaryDirectory() as folder:
            done = run(BUILD / "smctl", "--socket", f"{folder}/control", "status")
        self.assertEqual(done.returncode, 1)
        self.assertIn("Is it running?", done.stderr)
