"""The cluster's settings, on running members."""
import re
import unittest

from lab import BUILD, ROOT, LabTest, run, wait_for
from web import Client


class Manual(unittest.TestCase):
    def test_it_names_the_settings_that_are_a_members_own(self):
        printed = run(BUILD / "smd", "--simulated", "--print-config").stdout
        manual = (ROOT / "docs/settings.md").read_text()
        for row, applies in ("At `smctl reload`", "`smctl reload`"), ("At a restart", "a restart"):
            names = re.findall(rf"This member's; a change applies at {applies}\.\n#(\w+)", printed)
            listed = re.search(rf"^\| {row} \|(.*)", manual, re.MULTILINE)[1]
            self.assertEqual(re.findall(r"`(\w+)`", listed), names)


class Cluster(LabTest):
    def test_users_follow_a_reload_and_outlive_the_member_that_has_the_file(self):
        lab, nodes = self.open_lab(), ["h0", "h7"]
        (lab.folder / "users").write_text("admin:old\n")
        master = lab.start("h0", "--http", lab.address("http-h0"), "--http-users", "users",
                           priority=10, peers=nodes)
        standby = lab.start("h7", "--http", lab.address("http-h7"), peers=nodes)
        master.wait(standbys=1)
        (lab.folder / "users").write_text("admin:new\n")
        master.must("reload")
        master.kill()
        standby.wait("h7")
        web = Client(lab.address("http-h7"))
        self.assertEqual([web.post("/api/annotate", {"text": "x"}, ("admin", password)).status
                          for password in ("old", "new")], [401, 200])

    def test_an_edit_is_named_and_then_applies_or_waits_for_a_restart(self):
        lab = self.open_lab()
        config, script = lab.folder / "smd.conf", lab.folder / "hook"
        script.write_text(f'#!/bin/sh\necho "$1" >>{lab.folder}/states\n')
        script.chmod(0o755)
        config.write_text("")
        master = lab.start("h0", "--config", config).wait()
        config.write_text(f'hoq_life = 9; log_level = "debug"; notify = ["{script}"];'
                          'cluster = "other";')
        wait_for("the edit to show", lambda: master.status()["settings"]["members"] == [
            {"name": "h0", "differing": ["hoq_life", "log_level", "notify"],
             "needs_restart": ["cluster"]}])
        self.assertEqual(master.json("reload")["changes"], ["~ hoq_life = 9, not 18"])
        self.assertEqual(master.status()["warnings"], ["h0 must restart to apply cluster"])
        self.assertIn("debug", master.must("log-level"))
        config.write_text(config.read_text().replace("hoq_life = 9", "hoq_life = 8"))
        self.assertEqual(master.json("reload")["changes"], ["~ hoq_life = 8, not 9"])
        master.stop()
        states = lab.folder / "states"
        wait_for("the script", lambda: states.exists() and "stopped" in states.read_text())
