import json
import tempfile
import time
from pathlib import Path

from lab import BUILD, LabTest, run


class Cables(LabTest):
    def test_a_plan_is_written_checked_and_kept_through_a_standby(self):
        # Under ThreadSanitizer, merely to copy the answer about so many cables takes a second.
        master, standby = self.open_lab().cluster("h0", "h7", flags=["--takeover-ms=10000"])
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        good, bad, large, saved = (folder / name for name in ("good", "bad", "large", "saved"))
        plan = standby.must("cables", "plan")
        good.write_text(plan)
        bad.write_text(plan.replace("leaf0,3,spine0,1", "leaf0,3,spine0,2")
                       .replace("leaf1,3,spine0,2", "leaf1,3,spine0,1"))
        saved.write_text(standby.must("topology"))
        self.assertIn("0 wrong, 0 missing, 0 extra", standby.must("cables", "check", str(good)))
        for done in (standby.smctl("cables", "check", str(bad), "--json"),
                     run(BUILD / "smctl", "cables", "check", bad, "--topology", saved, "--json")):
            self.assertEqual(done.returncode, 1)
            self.assertEqual([len(json.loads(done.stdout)[verdict])
                              for verdict in ("wrong", "missing", "extra")], [2, 0, 0])

        large.write_text("".join(f"future-leaf-{n},1,future-spine-{n},1\n" for n in range(35000)))
        self.assertTrue(standby.json("cables", "keep", str(good), str(large))["changed"])
        master.kill()
        kept = standby.wait().must("cables", "plan", "--kept")
        self.assertEqual(kept, plan + large.read_text())

    def test_an_expiry_looks_forwards(self):
        master = self.open_lab().start("h0").wait()
        an_hour_ago = time.strftime("%H:%M", time.localtime(time.time() - 3600))
        for text, hours in ("2h", 2), (an_hour_ago, 23):
            master.must("drain", "spine0", "--expires", text)
            expires = master.json("drains")["drains"][0]["expires_ms"] / 1000
            self.assertAlmostEqual((expires - time.time()) / 3600, hours, delta=1.1)
        master.must("drain", "spine0", "--expires", "never", "--reason", "a new fan")
        self.assertRegex(master.must("audit"),
                         r'(?s)expires="\d{4}-\d\d-\d\d [\d:]{8}".*expires="never"')
        self.assertRegex(master.must("drains"), r"spine0 +drained .* never .* a new fan")
        self.assertIn("passed", master.smctl("drain", "spine0", "--expires", "2001-01-01").stderr)
