"""Jobs through smctl and HTTP, checked with the stock tools."""
from nets import fat_tree
from web import WebTest, with_description


class Jobs(WebTest):
    def test_a_job_from_its_start_to_its_end(self):
        net = fat_tree()
        for node, name in {"h1": "a mlx5_0", "h2": "a mlx5_1", "h4": "b mlx5_0",
                           "h6": "b mlx5_1"}.items():
            net = with_description(net, node, name)
        lab = self.open_lab(net)
        master, standby = self.serve(lab, "h0", "h7")
        lid = master.json("node", "b")["adapters"][1]["addresses"][0]["lid"]

        self.assertIn("no host is called 'c'", standby.smctl("job", "start", "7", "b,a,c").stderr)
        self.assertIn("Job 7 runs on 2 hosts. P_Key 0x0100.",
                      standby.must("job", "start", "7", "b", "a", "--partition"))
        self.assertIn("0x8100", lab.run("h0", "smpquery", "pkeys", lid).stdout)
        self.assertRegex(standby.must("job", "show", "7"), r"0 +b +2 of 2.*\n +1 +a +2 of 2")
        self.assertRegex(standby.must("job", "list"), r"7 +running +2 +2 +0x0100")
        self.assertIn("On another rail: Yes: a mlx5_1 reaches b mlx5_1",
                      master.must("why", "a", "b", "--pkey", "job-7"))

        self.assertTrue(standby.web.post("/api/job-end", {"name": "7"}).json()["changed"])
        self.assertNotIn("0x8100", lab.run("h0", "smpquery", "pkeys", lid).stdout)
        self.assertEqual(master.web.get("/api/job-show?name=7").json()["state"], "ended")
        self.assertNotRegex(master.must("events"), "job|partition")
