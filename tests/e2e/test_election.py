from lab import LabTest, wait_for


class Election(LabTest):
    def test_priority_then_lowest_guid(self):
        for environment in ({}, {"SIM_SET_ISSM": "1"}):
            with self.subTest(environment):
                lab = self.open_lab()
                nodes = {"h1": 3, "h6": 7, "h4": 7}
                members = [lab.start(node, priority=priority, peers=nodes, **environment)
                           for node, priority in nodes.items()]
                members[2].wait(standbys=2)
                self.assertEqual([lab.sm_state(node) for node in nodes],
                                 ["STANDBY", "STANDBY", "MASTER"])
                self.assert_whole(lab, "h4")

    def test_members_without_a_stream_still_elect(self):
        lab = self.open_lab()
        lab.start("h0", priority=1).wait()
        lab.start("h5", priority=9).wait()
        self.assertEqual(lab.sm_state("h0"), "STANDBY")
        self.assert_whole(lab, "h5")

    def test_a_second_sm_on_one_port_is_refused(self):
        lab = self.open_lab()
        first = lab.start("h0").wait()
        second = lab.start("h0", "--state-dir", "elsewhere")
        self.assertEqual(second.process.wait(), 1)
        self.assertIn("another subnet manager is running on this port", second.log())
        self.assertEqual(first.status()["master"], "h0")

    def test_retire_says_whether_it_forgot_a_member(self):
        master, standby = self.open_lab().cluster("h0", "h7")
        standby.stop()
        wait_for("its absence", lambda: master.row("h7")["state"] == "unreachable")
        self.assertEqual([master.must("retire", "h7", "--missing-ok") for _ in range(2)],
                         ["That member is forgotten.\n", "No change.\n"])

    def test_takeover_keeps_lids_and_tables(self):
        lab = self.open_lab()
        master, standby = lab.cluster("h0", "h7")
        before, written = lab.view(), standby.status()["sweep"]["writes"]
        master.kill()
        standby.wait()
        after = self.assert_whole(lab, "h7", "h1")
        self.assertEqual((after.lids, after.tables), (before.lids, before.tables))
        self.assertEqual(standby.status()["sweep"]["writes"] - written, len(before.lids))
        self.assertIn("h0 died", standby.status()["election"]["reason"])

    def test_handover_goes_against_the_priorities_and_back(self):
        lab = self.open_lab()
        first, second, third = lab.cluster("h0", "h3", "h7")
        self.assertEqual(second.must("handover", "--to", "h7"), "h7 is master.\n")
        third.wait(standbys=2)
        self.assert_whole(lab, "h7")
        self.assertEqual(first.status()["choice"], {"name": "h7", "by": "operator"})
        self.assertEqual(second.must("handover", "--auto"), "h0 is master.\n")
        wait_for("the old master to stand by", lambda: lab.sm_state("h7") == "STANDBY")
