import nets
from browser import ENTER, Browser
from lab import wait_for
from web import HOSTILE, WebTest, set_counter, with_description


class Page(WebTest):
    def open_page(self, net=None):
        self.lab = self.open_lab(net)
        self.members = self.serve(self.lab, "h0", "h7")
        wait_for("the standby's address", lambda: self.members[0].row("h7")["url"])
        browser = Browser(self.lab)
        self.addCleanup(browser.close)
        self.addCleanup(lambda: self.assertEqual(browser.complaints(), []))
        browser.open(self.members[0].web.url)
        browser.sees("#verdict", "Healthy")
        return browser

    def test_it_shows_a_link_failure_and_outlives_the_master_that_served_it(self):
        browser = self.open_page()
        browser.sees("#members .master", "h0")
        wait_for("the map", lambda: browser.pixels("--switch"))
        self.assertEqual(browser.pixels("--critical"), 0)

        self.lab.console('Unlink "leaf1"[3]')
        browser.sees("#events", "link down: leaf1[3] - spine0[2]")
        browser.sees("#problems", "leaf1[3], cabled to spine0[2], has been down")
        wait_for("red on the map", lambda: browser.pixels("--critical"))

        self.members[0].kill()
        browser.sees("#members .master", "h7")
        browser.sees("#members .unreachable", "h0")
        browser.sees("#events", "h7 is master: h0 died")
        self.lab.console('ReLink "leaf1"[3]')
        wait_for("the red to go", lambda: not browser.pixels("--critical"))
        wait_for("the move", lambda: browser.evaluate("return origin") == self.members[1].web.url)

    def test_an_operator_searches_and_traces(self):
        browser = self.open_page(with_description(nets.fat_tree(), "h3", HOSTILE))
        master = self.members[0]
        wait_for("a reading", lambda: master.status()["counters"]["rounds"])
        set_counter(self.lab, "h3[1]", "SymbolErrorCounter", 4321)
        browser.type("#search", "onerror\ue015" + ENTER)
        browser.sees("#node", "symbol errors4,321")
        browser.type("#from", "h0")
        browser.type("#to", "0x100007" + ENTER)
        for selector in "#node h3", "#problems", "#events", "#path ol":
            browser.sees(selector, HOSTILE.replace("\x1b", "?"))
        self.assertEqual(browser.evaluate("return document.images.length"), 1)

        master.web.post("/api/partition-create", {"name": "blue", "members": ["h4"]}).json()
        browser.sees("#partitions", "blue")
        lit = browser.pixels("--accent")
        browser.click("#partitions li:last-child button")
        wait_for("its member to light up", lambda: browser.pixels("--accent") > lit)
