"""Headless Chromium, through chromedriver."""
import base64
import os
import shutil
import signal
from pathlib import Path

from lab import wait_for
from web import Client

ENTER = "\ue007"


class Browser:
    def __init__(self, lab, *flags):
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
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": [
                "--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--window-size=1500,1000", *flags]}}})["sessionId"]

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
