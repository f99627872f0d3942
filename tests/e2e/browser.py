"""Headless Chromium, through chromedriver."""
import base64
import os
import shlex
import signal
from pathlib import Path

from lab import ROOT, wait_for
from web import Client

ENTER, TAB = "\ue007", "\ue004"
FLAGS = ["--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1500,1000",
         "--remote-debugging-pipe", "--no-first-run", "--no-proxy-server", "--disable-quic",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
if os.geteuid() == 0:
    FLAGS.append("--no-sandbox")  # as root, Chromium starts only without its sandbox


class Browser:
    def __init__(self, lab, *flags, prefix=()):
        """Chromium runs under the command `prefix`. Its home is the lab's folder."""
        chromium = lab.folder / "chromium"
        chromium.write_text(f'#!/bin/sh\nexec {shlex.join([*prefix, "chromium"])} "$@"\n')
        chromium.chmod(0o755)
        self.driver = Client(lab.address("chromedriver"))
        log = lab.folder / "chromedriver.log"
        self.process = lab.spawn(
            ["chromedriver", "--port=" + self.driver.address.partition(":")[2]], log,
            env={**os.environ, "TMPDIR": str(lab.folder), "HOME": str(lab.folder)},
            start_new_session=True)
        wait_for("chromedriver", lambda: "started successfully" in log.read_text())
        self.session = "/session"
        self.session += "/" + self.send("", capabilities={"alwaysMatch": {
            "goog:loggingPrefs": {"browser": "ALL"},
            "goog:chromeOptions": {"binary": str(chromium), "args": [*FLAGS, *flags]},
        }})["sessionId"]

    def close(self):
        try:
            self.driver.ask("DELETE", self.session)
        finally:
            os.killpg(self.process.pid, signal.SIGKILL)

    def send(self, path, **body):
        return self.driver.post(self.session + path, body, user=None).json()["value"]

    def open(self, url):
        self.send("/url", url=url)

    def evaluate(self, script, *arguments):
        return self.send("/execute/sync", script=script, args=arguments)

    def text(self, selector):
        return self.evaluate("return [...document.querySelectorAll(arguments[0])]"
                             ".map(found => found.textContent).join('\\n')", selector)

    def sees(self, selector, words):
        wait_for(f"{words!r} in {selector}", lambda: words in self.text(selector))

    def act(self, selector, action, **body):
        """Tries again if the element is not there yet, or the page has just replaced it."""
        def attempt():
            found = self.send("/elements", using="css selector", value=selector)
            return found and self.driver.post(
                f"{self.session}/element/{[*found[0].values()][0]}/{action}", body,
                user=None).status == 200
        wait_for(f"{selector} to take a {action}", attempt)

    def click(self, selector):
        self.act(selector, "click")

    def type(self, selector, text):
        self.act(selector, "value", text=text)

    def has(self, selector):
        """Whether such an element is on show."""
        return self.evaluate("return [...document.querySelectorAll(arguments[0])]"
                             ".some(found => found.checkVisibility())", selector)

    def choose(self, selector, value):
        """Sets a field for which the browser has a picker of its own."""
        wait_for(f"{selector} to take {value}", lambda: self.evaluate("""
            const field = document.querySelector(arguments[0]);
            if (!field) return false;
            field.value = arguments[1];
            return field.value && field.dispatchEvent(new Event("change"));""", selector, value))

    def press(self, key):
        self.send("/actions", actions=[{"type": "key", "id": "keyboard", "actions": [
            {"type": kind, "value": key} for kind in ("keyDown", "keyUp")]}])

    def sign_in(self, user):
        if not self.has("#login[open]"):
            self.click("#open-login")
        self.act("#user", "clear")
        self.type("#user", user[0])
        self.type("#password", user[1] + ENTER)

    def devtools(self, command, **parameters):
        return self.send("/goog/cdp/execute", cmd=command, params=parameters)

    def emulate(self, width, height, scheme="light"):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height,
                      deviceScaleFactor=1, mobile=False)
        self.devtools("Emulation.setEmulatedMedia",
                      features=[{"name": "prefers-color-scheme", "value": scheme}])

    def barriers(self):
        """What axe-core finds serious or critical in the page as it is."""
        if not self.evaluate("return Boolean(window.axe)"):
            self.evaluate((ROOT / "build/axe-core/axe.min.js").read_text())
        return self.evaluate("""
            return axe.run({resultTypes: ["violations"]}).then(({violations}) => violations
              .filter(({impact}) => ["serious", "critical"].includes(impact))
              .map(({id, nodes}) => `${id}: ${nodes[0].target}: ${nodes[0].failureSummary}`));""")

    def pixels(self, colour):
        """How many of the map's pixels have the colour of that CSS variable."""
        return self.evaluate("""
            const map = document.getElementById("map");
            const hex = getComputedStyle(map).getPropertyValue(arguments[0]).trim().slice(1);
            const wanted = hex.match(/../g).map(pair => parseInt(pair, 16));
            const data = map.getContext("2d").getImageData(0, 0, map.width, map.height).data;
            let count = 0;
            for (let at = 0; at < data.length; at += 4)
              count += wanted.every((value, index) => Math.abs(data[at + index] - value) < 8);
            return count;""", colour)

    def complaints(self):
        """What the page has logged, but for requests that failed."""
        return [entry["message"] for entry in self.send("/se/log", type="browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]

    def screenshot(self, path):
        reply = self.driver.get(self.session + "/screenshot").json()
        Path(path).write_bytes(base64.b64decode(reply["value"]))
