import nets
from lab import wait_for
from namespaces import HOSTS, SpreadLab, SpreadTest


class SeparateHosts(SpreadTest):
    def test_the_stream_is_cut_while_the_fabric_stays_up(self):
        lab = SpreadLab(nets.fat_tree())
        self.addCleanup(lab.close)
        master, standby, _ = [lab.start_host(node) for node in HOSTS]
        master.wait(standbys=2)
        election = master.status()["election"]
        self.firewall("h0", """table inet cut {
            chain in { type filter hook input priority 0; iifname "stream" drop; }
            chain out { type filter hook output priority 0; oifname "stream" drop; }
        }""")
        wait_for("the standby to fall behind", lambda: (master.row("h3")["lag_ms"] or 0) > 3000)
        self.assertEqual((master.row("h3")["state"], master.row("h3")["in_sync"]),
                         ("standby", False))
        lab.console('Unlink "leaf2"[3]')
        wait_for("the repair", lambda: master.status()["subnet"]["links"] == 15)
        self.firewall("h0", "delete table inet cut")
        master.wait(standbys=2)
        self.assertEqual(master.status()["election"], election)
        before = self.assert_whole(lab, "h0")
        master.kill()
        standby.wait(standbys=1)
        self.assertEqual(self.assert_whole(lab, "h3").tables, before.tables)
