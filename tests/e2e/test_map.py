"""The page's map and its panels, in one browser."""
import time
import unittest

import nets
from browser import ENTER, Browser
from lab import Lab, wait_for
from web import ADMIN, serve, set_counter, with_description

RIGHT, DOWN = "\ue014", "\ue015"
# Runs a script with the page's `map`, and `node(label)` for one of its nodes.
IN_MAP = """return import("./explore.js").then(({map}) => {
    const node = label => map.fabric.nodes.find(each => map.fabric.label(each) === label);
    %s});"""
# The colours within `reach` pixels of a node's side, clear of its name, or of a cable's middle.
COLOURS = """
    const [labels, names, reach] = arguments, ends = labels.map(node);
    if (!ends.every(Boolean) || map.frame) return ["undrawn"];
    const [a, b] = ends, style = getComputedStyle(map.canvas);
    const {x, y} = map.onScreen(b ? {x: (a.x + b.x) / 2, y: (a.y + b.y) / 2}
                                  : {x: a.x, y: a.y - a.h / 2 + 3 / map.camera.scale});
    const {data} = map.canvas.getContext("2d")
      .getImageData(Math.round(x) - reach, Math.round(y) - reach, 2 * reach + 1, 2 * reach + 1);
    return names.filter(name => {
      const wanted = style.getPropertyValue(`--${name}`).match(/\\w\\w/g).map(n => parseInt(n, 16));
      return data.some((_, at) => at % 4 === 0 && data[at + 3] > 200
        && wanted.every((value, index) => Math.abs(data[at + index] - value) < 10));
    });"""
MARKS = ["accent", "warning", "critical", "congested", "drained", "miscabled"]


def small_net():
    """h8 has two ports. As on a ConnectX, the GUID of the first is the node's too."""
    hosts = [(f"h{n}", f"leaf{n // 2}") for n in range(8)] + [("h8", "leaf0"), ("h8", "leaf1")]
    net = nets.from_cables(hosts + [(f"leaf{leaf}", f"spine{spine}")
                                    for leaf in range(4) for spine in range(2)])
    net = net.replace('Hca 2 "h8"\n[1]', 'caguid=0x500000\nHca 2 "h8"\n[1](500000)')
    return with_description(with_description(net, "h1", "stage1"), "h5", "stage10")


def rail_net(pods=2, rails=4, leaves=4, hosts_each=26):
    """Each leaf has two cables to each of its rail's two spines."""
    cables, names = [], {}
    for pod in range(pods):
        for rail in range(rails):
            for leaf in range(leaves):
                switch = f"leaf{pod}-{rail}-{leaf}"
                for host in range(hosts_each):
                    number = (pod * leaves + leaf) * hosts_each + host
                    names[f"h{len(names)}"] = f"gpu{number:03} mlx5_{rail}"
                    cables.append((f"h{len(names) - 1}", switch))
                cables += [(switch, f"spine{pod}-{rail}-{up % 2}") for up in range(4)]
            cables += [(f"spine{pod}-{rail}-{up}", f"core{up}") for up in range(2)]
    net = nets.from_cables(cables)
    for node, name in names.items():
        net = net.replace(f'Hca 1 "{node}"\n', f'Hca 1 "{node}" # "{name}"\n')
    return net


class MapTest(unittest.TestCase):
    @classmethod
    def start(cls, net, *flags):
        cls.lab = Lab(net)
        cls.addClassCleanup(cls.lab.close)
        cls.master, = serve(cls.lab, "h0", flags=flags)
        cls.browser = Browser(cls.lab)
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])

    def open(self, address=""):
        """Only the first test loads the page."""
        self.browser.open(f"{self.master.web.url}/#{address}")
        wait_for("the map to be current", lambda: self.in_map(
            "map.fit(); return Boolean(map.drawn) && map.fabric.version === arguments[0]",
            self.master.web.get("/api/map").json()["version"]))

    def in_map(self, script, *arguments):
        return self.browser.evaluate(IN_MAP % script, *arguments)

    def until(self, what, script, *arguments):
        return wait_for(what, lambda: self.in_map(script, *arguments))

    def marked(self, place, *colours, among=MARKS, reach=None):
        """Waits for just those colours on a node, or on the cable "A B"."""
        labels = place.split()
        reach = reach if reach is not None else 5 if labels[1:] else 0
        wait_for(f"{place} to be {colours}",
                 lambda: set(self.in_map(COLOURS, labels, among, reach)) == set(colours))

    def search(self, text):
        self.browser.act("#search", "clear")
        self.browser.type("#search", text + ENTER)

    def refreshed(self):
        """Waits until the page has read the fabric again."""
        self.browser.evaluate("performance.clearResourceTimings()")
        self.master.must("annotate", "refresh")
        wait_for("a refresh", lambda: self.browser.evaluate(
            "return performance.getEntriesByType('resource')"
            ".filter(entry => entry.name.endsWith('/partition-list')).length > 1"))

    def unplug(self, target):
        self.lab.console(f"Unlink {target}")
        self.addCleanup(self.replug, target)

    def replug(self, target):
        self.lab.console(f"ReLink {target}")
        wait_for("every cable", lambda: not self.master.web.get("/api/map").json()["lost"])
        self.master.wait()


class SmallFabric(MapTest):
    @classmethod
    def setUpClass(cls):
        cls.start(small_net(), "--counter-interval-ms", 200, "--history-interval-ms", 500,
                  "--link-flap-limit", 100)
        wait_for("a reading", lambda: cls.master.status()["counters"]["rounds"] > 1)

    def lids(self, node):
        return [end["lid"] for end in self.master.json("node", node)["addresses"]]

    def test_search_finds_what_was_typed_and_nothing_like_it(self):
        browser, (lost_lid,) = self.browser, self.lids("stage1")
        self.open()
        self.search(str(self.lids("h8")[1]))
        browser.sees("#node", "port 2")
        self.assertEqual(browser.text("#node h3"), "h8")
        self.unplug('"h1"')
        self.until("it to go", "return node('stage1').isGone")
        for text in "stage1", str(lost_lid):
            browser.click("#node [aria-label=Close]")
            self.search(text)
            browser.sees("#node", "down since")
            self.assertEqual(browser.text("#node h3"), "stage1")
        self.search("tage10")
        browser.sees("#notice", "no node is called 'tage10'")
        browser.type("#search", DOWN + ENTER)
        browser.sees("#node h3", "stage10")

    def test_an_open_port_stays_with_the_focus_and_gives_its_own_path(self):
        browser = self.browser
        self.open("node=h8")
        browser.sees("#node h3", "h8")
        browser.type(".faceplate button:nth-child(2)", ENTER)
        browser.sees("#node", "leaf1[3]")
        self.unplug('"h8"[1]')
        browser.sees(".faceplate .critical", "1")
        self.refreshed()
        self.assertEqual(browser.text(".faceplate [aria-pressed=true]:focus"), "2")
        self.replug('"h8"[1]')
        self.search("0x0000000000500000")
        browser.sees("#node", "leaf0[3]")
        browser.click(".faceplate button:nth-child(2)")
        browser.sees("#node", "leaf1[3]")
        browser.click("#node .faceplate + .row button")
        browser.type("#to", "leaf3[1]" + ENTER)
        browser.sees("#path li:first-child", "h8[2]")
        browser.sees("#path li:last-child", "h6[1]")
        browser.send("/back")
        wait_for("the path to go", lambda: not browser.text("#path"))

    def test_a_partition_is_exactly_its_ports_and_hides_no_trouble(self):
        second = self.master.json("node", "h8")["addresses"][1]["guid"]
        self.master.web.post("/api/partition-create", {
            "name": "blue", "pkey": "0x12", "members": [second, "h4"]}).json()
        set_counter(self.lab, "h4[1]", "SymbolErrorCounter", 5000)
        self.open()
        self.marked("h4", "warning")
        self.browser.click("#partitions li:last-child button")
        self.browser.sees("#holders", "2 ports")
        self.assertEqual(self.browser.text("#holders .link").split(), ["h4", "h8[2]"])
        for port in "h4", "h8[2]":
            self.marked(port, "accent")
        for port in "h0", "h8[1]":
            self.marked(port)
        self.marked("h4", "accent", "warning", reach=5)

    def test_a_path_and_a_job_leave_a_bad_link_visible(self):
        self.master.must("job", "start", "train", "h2,h6")
        self.addCleanup(self.master.must, "job", "end", "train")
        self.master.wait()
        spine = self.master.json("why", "h2", "h6")["hops"][2]["from"]
        set_counter(self.lab, f"{spine['name']}[{spine['port']}]", "SymbolErrorCounter", 5000)
        for address in "from=h2&to=h6", "job=train":
            self.open(address)
            self.marked(f"leaf3 {spine['name']}", "accent", "warning")
        self.browser.sees("#map-job", "2 hosts")
        self.marked("h2", "accent")
        self.marked("h3")
        self.marked("leaf0 spine0")
        self.assertEqual(self.master.web.get("/api/map?job=none").status, 404)

    def test_a_dead_switch_stays_and_the_history_shows_it_as_it_was(self):
        self.open()
        where = "return [node('leaf2').x, node('leaf2').y]"
        place, before = self.in_map(where), round(time.time() * 1000)
        wait_for("a later sample", lambda: self.master.web.get(
            "/api/history-map").json()["from_ms"] > before)
        self.unplug('"leaf2"')
        self.marked("leaf2", "critical", reach=5)
        self.assertEqual(self.in_map(where), place)
        self.assertEqual(self.in_map(
            "return map.fabric.nodes.filter(n => n.isSwitch && map.scene.tones.has(n))"
            ".map(n => n.name)"), ["leaf2"])
        self.browser.click("#time-open")
        self.browser.sees("#time-note", "as it was")
        self.marked("leaf2", "critical", reach=5)
        self.browser.evaluate("""const slider = document.getElementById("time-slider");
            slider.value = arguments[0];
            slider.dispatchEvent(new Event("input"));""", before)
        self.marked("leaf2", "switch", among=["switch", "critical"], reach=5)
        self.browser.open(f"{self.master.web.url}/#at=1000")
        self.browser.sees("#time-note", "nothing from that time")
        self.assertEqual(self.in_map("return map.fabric.nodes.length"), 0)

    def test_load_and_congestion_come_from_the_counters(self):
        self.open()
        loads, start = [f"load-{step}" for step in range(1, 5)], time.monotonic()
        words_a_second = self.master.json("links", "h7")["links"][0]["mbps"] * 10**6 / 32

        def shows(labels, colours):
            passed = time.monotonic() - start
            set_counter(self.lab, "h7[1]", "PortXmitData", int(passed * words_a_second * 0.9))
            set_counter(self.lab, "leaf0[4]", "PortXmitWait", int(passed * 5e7))
            return set(self.in_map(COLOURS, labels, colours, 3)) & set(colours)
        wait_for("load", lambda: shows(["h7"], loads))
        wait_for("congestion", lambda: shows(["leaf0", "spine0"], ["congested"]))
        self.marked("h3", among=loads)

    def test_a_link_is_drained_from_its_port_and_then_marked(self):
        self.open("node=leaf0&port=4")
        self.browser.sign_in(ADMIN)
        self.addCleanup(self.master.must, "undrain", "leaf0[4]")
        self.browser.click("#node .drain")
        self.browser.sees("#confirm[open]", "Drain leaf0[4]?")
        self.browser.click("#agree")
        self.marked("leaf0 spine0", "drained", among=["drained"])

    def test_cables_that_differ_from_the_plan_are_marked(self):
        self.open()
        plan = self.master.must("cables", "plan")
        ports = {"h2": "h3", "h3": "h2"}
        (self.lab.folder / "plan").write_text(plan)
        self.master.must("cables", "keep", self.lab.folder / "plan")
        self.addCleanup(self.master.must, "cables", "drop")
        self.addCleanup(self.recable, {host: host for host in ports})
        self.recable(ports)
        self.until("the marks", "return ['h2', 'h3'].every(host =>"
                   "map.scene.tones.get(node(host)) === 'miscabled')")
        self.marked("h2", "miscabled")
        self.marked("h6")

    def recable(self, hosts):
        """Puts each host where the other belongs, on leaf1."""
        self.lab.console(*(f'Unlink "{host}"' for host in hosts), *(
            f'Link "{host}"[1] "leaf1"[{int(other[1:]) - 1}]' for host, other in hosts.items()))
        self.master.must("sweep")
        self.master.wait()

    def test_the_keyboard_reaches_every_node_and_adapters_have_one_count(self):
        self.open()
        subnet, seen = self.master.status()["subnet"], set()
        self.assertIn(f" {subnet['adapter_ports']} adapter ports",
                      self.in_map("return [...map.scene.summaries.values()][0].caption"))
        for _ in range(subnet["switches"] + subnet["adapter_ports"]):
            self.browser.type("#map", RIGHT)
            seen.add(last := self.browser.text("#tip b"))
        self.assertEqual(len(seen), subnet["switches"] + subnet["adapter_ports"])
        self.refreshed()
        self.browser.type("#map:focus", ENTER)
        self.browser.sees("#node h3", last.partition("[")[0])

    def test_fingers_pinch_and_swipe(self):
        def drag(*fingers):
            self.browser.send("/actions", actions=[{
                "type": "pointer", "id": f"finger{n}", "parameters": {"pointerType": "touch"},
                "actions": [{"type": "pointerMove", "x": start, "y": 300},
                            {"type": "pointerDown", "button": 0},
                            {"type": "pointerMove", "x": end, "y": 300},
                            {"type": "pointerUp", "button": 0}]}
                for n, (start, end) in enumerate(fingers)])
            return self.in_map("return map.camera")
        self.open()
        before = self.in_map("return map.camera")
        pinched = drag((600, 550), (700, 750))
        self.assertAlmostEqual(pinched["scale"] / before["scale"], 2, 1)
        self.assertAlmostEqual(drag((600, 500))["x"], pinched["x"] - 100, 0)

    def test_the_legend_covers_no_button_at_any_width(self):
        self.open()
        self.addCleanup(self.browser.emulate, 1500, 900)
        for width in 360, 700, 1060, 1100, 1500:
            self.browser.emulate(width, 900)
            self.assertEqual(self.browser.evaluate("""
                const box = id => document.getElementById(id).getBoundingClientRect();
                const legend = box("legend"), zoom = box("zoom");
                return [legend.right <= zoom.left || legend.top >= zoom.bottom,
                        zoom.right <= box("stage").right, legend.width > 0];"""), [True] * 3, width)

    def test_colours_meet_wcag_aa_in_both_schemes(self):
        def luminance(name):
            digits = self.browser.evaluate(
                "return getComputedStyle(document.body).getPropertyValue(arguments[0])",
                f"--{name}").strip()[1:]
            parts = bytes.fromhex(digits if digits[3:] else "".join(2 * each for each in digits))
            return 0.05 + sum(
                weight * (part / 3294.6 if part < 11 else ((part / 255 + 0.055) / 1.055) ** 2.4)
                for weight, part in zip((0.2126, 0.7152, 0.0722), parts))
        self.open()
        fills = [*MARKS, "switch", "quiet", "load-1", "load-2", "load-3", "load-4"]
        pairs = [(fill, "card", 4.5) for fill in fills] + [
            ("host", "card", 3), ("cable", "card", 3), ("host", "text", 4.5),
            ("dimmed", "text", 4.5), ("pod", "text", 4.5)]
        for scheme in "dark", "light":
            self.browser.emulate(1500, 900, scheme)
            for a, b, least in pairs:
                low, high = sorted(map(luminance, (a, b)))
                with self.subTest(scheme=scheme, colours=(a, b)):
                    self.assertGreaterEqual(high / low, least)


class RailFabric(MapTest):
    @classmethod
    def setUpClass(cls):
        cls.start(rail_net())

    def test_it_is_grouped_by_pod_and_rail_and_a_group_opens(self):
        self.open()
        rails = [f"rail mlx5_{rail}" for rail in range(4)]
        self.assertEqual(self.in_map(
            "return map.scene.trunks.map(({pod, cables}) =>"
            "[pod.title, pod.cards.map(card => card.title), cables])"),
            [["gpu000 – gpu103", rails, 8], ["gpu104 – gpu207", rails, 8]])
        self.browser.emulate(400, 800)
        self.until("the groups to close", "return !map.isOpen")
        self.browser.type("#map", RIGHT)
        self.browser.sees("#tip", "6 switches · 104 adapter ports · 16 cables (×2)")
        self.browser.type("#map", ENTER)
        self.until("the group to open", "return map.isOpen")
        self.search("gpu150")
        self.browser.sees("#node .ports", "gpu150 mlx5_3")
