"""The page's views and its sign-in. The tests share one cluster and one browser."""
import os
import unittest
from datetime import datetime, timedelta, timezone

import nets
from browser import ENTER, TAB, Browser
from lab import Lab, wait_for
from web import ADMIN, HOSTILE, READER, serve, set_counter

KOLKATA = timezone(timedelta(hours=5, minutes=30))

# Requests for one command fail. With `arrives` only the answer is lost.
BREAK = """
    const [command, arrives] = arguments, real = window.realFetch ||= fetch;
    window.fetch = async (url, options) => {
      if (!url.endsWith(`/api/${command}`)) return real(url, options);
      if (arrives) await real(url, options);
      throw new TypeError("lost");
    };"""
RECORD_NOTICES = """
    window.notices = [];
    new MutationObserver(changes => notices.push(
      ...changes.flatMap(({addedNodes}) => [...addedNodes]).map(node => node.textContent)))
      .observe(document.getElementById("notice"), {childList: true});"""


class Views(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(nets.fat_tree())
        cls.addClassCleanup(cls.lab.close)
        cls.config = cls.lab.folder / "smd.conf"
        cls.config.write_text("")
        cls.master, cls.standby = serve(cls.lab, "h0", "h7", flags=[
            "--config", cls.config, "--counter-interval-ms", 200, "--history-interval-ms", 500])
        cls.browser = Browser(cls.lab)
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])

    def open(self, address="", user=None):
        self.browser.open(self.master.web.url + "/icon.svg")
        self.browser.evaluate("sessionStorage.clear()")
        self.browser.emulate(1400, 900)
        self.browser.open(f"{self.master.web.url}/#{address}")
        self.browser.sees("#source", "h0")
        if user:
            self.browser.sign_in(user)
            self.browser.sees("#caller", user[0])
        return self.browser

    def assert_accessible(self, name):
        """With SMD_PICTURES it also saves pictures, in that folder."""
        for width, scheme in (390, "dark"), (1400, "light"):
            self.browser.emulate(width, 900, scheme)
            if folder := os.environ.get("SMD_PICTURES"):
                self.browser.screenshot(f"{folder}/{name}-{width}.png")
            self.assertEqual(self.browser.barriers(), [])
            self.assertLessEqual(
                self.browser.evaluate("return document.documentElement.scrollWidth"), width)

    def rows(self, within="#content"):
        return self.browser.text(f"{within} tbody tr").splitlines()

    def test_only_what_the_role_allows_is_offered(self):
        offers = [".hand-over", "#engine-form", "[data-view=audit]"]
        browser = self.open()
        browser.sign_in((ADMIN[0], "mistyped"))
        browser.sees("#login[open]", "password is wrong")
        self.assert_accessible("sign-in")
        self.master.must("annotate", "it still updates")
        browser.sees("#events", "it still updates")
        browser.sign_in(READER)
        browser.sees("#caller", "viewer, reader")
        self.assertEqual([offer for offer in offers if browser.has(offer)], [])
        token = browser.evaluate("return sessionStorage.session")
        browser.click("#sign-out")
        wait_for("the session to end", lambda: self.master.web.get(
            "/api/whoami", Authorization=f"Bearer {token}").json()["name"] is None)
        browser.sees("#caller", "Sign in")
        browser = self.open(user=ADMIN)
        browser.send("/refresh")
        browser.sees("#caller", "admin, administrator")
        wait_for("the offers", lambda: all(map(browser.has, offers)))
        self.assert_accessible("map")

    def test_health_that_cannot_be_read_is_unknown(self):
        browser = self.open()
        wait_for("a verdict", lambda: browser.text("#verdict") not in ("Connecting", "Checking"))
        browser.evaluate(BREAK, "health", False)
        self.master.must("annotate", "news")
        browser.sees("#verdict", "Health unknown")
        browser.sees("#doubt", "The health could not be read")
        self.assert_accessible("doubt")
        browser.evaluate("window.fetch = realFetch")
        self.master.must("annotate", "more news")
        wait_for("the doubt to go", lambda: not browser.has("#doubt"))
        self.assertNotIn("unknown", browser.text("#verdict"))

    def test_a_handover_whose_answer_is_lost_is_unknown_and_then_looked_up(self):
        browser = self.open(user=ADMIN)
        browser.click(".hand-over")
        browser.sees("#confirm[open]", "Make h7 the master?")
        browser.click("#confirm .cancel")
        self.assertEqual(self.master.status()["master"], "h0")
        browser.evaluate(BREAK, "handover", True)
        browser.evaluate(RECORD_NOTICES)
        browser.click(".hand-over")
        browser.click("#agree")
        browser.sees("#notice.ok", "h7 is master")
        notices = " ".join(browser.evaluate("return notices"))
        self.assertIn("the outcome is unknown", notices)
        self.assertNotIn("failed", notices)
        self.standby.wait(standbys=1)
        browser.evaluate("window.fetch = realFetch")
        browser.click("#election button")
        browser.click("#agree")
        self.master.wait(standbys=1)

    def test_an_engine_that_declines_is_a_warning(self):
        browser = self.open(user=ADMIN)
        for chain, tone, words in [("torus-2QoS", "warning", "Declined: torus-2QoS"),
                                   ("updn", "ok", "updn routes the fabric"),
                                   ("auto", "ok", "auto routes the fabric")]:
            browser.act("#chain", "clear")
            browser.type("#chain", chain + ENTER)
            browser.click("#agree")
            browser.sees(f"#notice.{tone}", words)

    def test_every_event_can_be_reached_and_each_step_has_an_address(self):
        for number in range(420):
            self.master.web.post("/api/annotate", {"text": f"bulk {number};"}).json()
        self.master.must("annotate", HOSTILE)
        browser = self.open()
        browser.click("[data-view=events]")
        browser.sees("#content", "<img src=x")
        browser.type("[name=text]", "bulk" + ENTER)
        browser.sees("#content tbody tr:first-child", "bulk 419;")
        for newest in 219, 19:
            browser.click("#older")
            browser.sees("#content tbody tr:first-child", f"bulk {newest};")
        self.assertIn("bulk 0;", self.rows()[-1])
        self.assertFalse(browser.has("#older"))
        self.assert_accessible("events")
        pasted = browser.evaluate("return location.hash.slice(1)")
        browser.send("/back")
        browser.sees("#content tbody tr:first-child", "bulk 219;")
        self.open(pasted).sees("#content tbody tr:first-child", "bulk 19;")

        first = self.master.web.get("/api/events?text=bulk%200;").json()["events"][0]
        then = datetime.fromtimestamp(first["time_ms"] // 1000, KOLKATA)
        browser.choose("#zone", "Asia/Calcutta")
        browser.sees("#content tbody tr:last-child", f"{then:%F %T}")
        browser.choose("[name=until]", f"{then - timedelta(seconds=1):%FT%T}")
        browser.sees("#content", "Nothing matches")
        self.assertIn(f"until={int(then.timestamp()) - 1}000",
                      browser.evaluate("return location.hash"))
        self.open("view=events&zone=Nowhere").choose("[name=kind]", "election")
        wait_for("only elections", lambda: self.rows() and all(
            "election" in row for row in self.rows()))

    def test_the_audit_trail_is_filtered_and_needs_a_role(self):
        self.master.web.post("/api/sweep").json()
        self.assertEqual(self.master.web.post("/api/reroute", user=READER).status, 403)
        browser = self.open("view=audit")
        browser.sees("#content", "Sign in as an operator")
        browser.sign_in(ADMIN)
        browser.sees("#content", "sweep")
        browser.choose("[name=result]", "refused")
        browser.type("[name=person]", "viewer" + ENTER)
        wait_for("one entry", lambda: len(self.rows()) == 1 and "reroute" in self.rows()[0])
        self.assert_accessible("audit")

    def test_a_job_leads_to_its_diagnosis_and_that_to_charts(self):
        def points():
            return self.master.json("history", "h2[1]")["points"]

        self.master.must("job", "start", "train", "h[2-5]")
        self.addCleanup(self.master.must, "job", "end", "train")
        wait_for("a reading", lambda: any(point["sent"] is not None for point in points()))
        for counter, value in [("PortXmitData", 500000000), ("PortXmitWait", 2000000000),
                               ("SymbolErrorCounter", 5000)]:
            set_counter(self.lab, "h2[1]", counter, value)
        wait_for("the errors", lambda: any(point["errors"] for point in points()))
        browser = self.open("view=jobs")
        browser.sees("#content", "trainrunning4")
        self.assert_accessible("jobs")
        browser.click("#content a")
        browser.sees("#content .pill", "may have slowed")
        self.assertEqual(browser.text(".hosts a").split(), ["h2", "h3", "h4", "h5"])
        self.assert_accessible("job")
        browser.click("#content td a[href*='port=1'][href*='view=port']")
        browser.sees("#content h3", "h2[1]")
        self.open("view=port&node=h2&port=1").sees("#content table", "errors: 5,000")
        self.assertRegex(browser.text(".peak"),
                         r"peak [\d.]+ Gb/s\npeak [\d.]+ [MG] ticks/s\npeak 5,000")
        self.assert_accessible("port")

    def test_a_drain_shows_its_effect_first(self):
        def offer(target):
            browser.evaluate("""return import("/drains.js").then(({drainButton}) =>
                drainButton(arguments[0]).click())""", target)

        browser = self.open("view=maintenance", ADMIN)
        offer("leaf1")
        browser.sees("#confirm[open]", "This cuts off")
        self.assertIn("h2, h3", browser.text("#confirm"))
        browser.click("#confirm .cancel")
        offer("spine0")
        browser.sees("#confirm[open]", "Every host still reaches every other")
        self.assert_accessible("drain")
        self.assertEqual(self.master.web.get("/api/drains").json()["drains"], [])
        browser.type("#reason", "a loud fan" + ENTER)
        browser.sees("#notice.ok", "spine0 is drained")
        browser.sees("#drains", "a loud fanadmin")

        plan = self.master.must("cables", "plan").replace("h2", "swap").replace("h4", "h2")
        self.master.web.post("/api/cables-keep", {"csv": plan.replace("swap", "h4")}).json()
        self.addCleanup(self.master.must, "cables", "drop")
        self.config.write_text('hoq_life = 9; cluster = "other";')
        self.addCleanup(self.config.write_text, "")
        browser.sees("#cables", "14 of 16")
        self.assertEqual(len(self.rows("#cables")), 2)
        browser.sees("#settings tbody", "h0hoq_lifecluster")
        self.assert_accessible("maintenance")
        browser.click(".undrain")
        browser.click("#agree")
        browser.sees("#drains", "Nothing is drained")

    def test_the_keyboard_reaches_a_view_and_focus_survives_a_refresh(self):
        def tab_to(words):
            def step():
                browser.press(TAB)
                return browser.evaluate("return document.activeElement.textContent") == words
            wait_for(f"focus on {words}", step)

        self.master.must("job", "start", "first", "h[0-1]")
        self.addCleanup(self.master.must, "job", "end", "first")
        browser = self.open()
        tab_to("Jobs")
        browser.press(ENTER)
        browser.sees("#content", "first")
        tab_to("first")
        self.master.must("job", "start", "second", "h[6-7]")
        self.addCleanup(self.master.must, "job", "end", "second")
        browser.sees("#content tbody tr:first-child", "second")
        browser.press(ENTER)
        browser.sees("#content h3", "first")
