"""The map in Chromium, and what twenty open pages cost the master: [HOSTS]."""
import sys
import threading
import time
from collections import Counter
from statistics import median

from browser import Browser
from lab import Lab, wait_for
from nets import whole_fat_tree
from web import serve

PAGES, WATCHED_S, FIRST_DRAW_MS, FRAME_MS = 20, 10, 2000, 1000 / 30
LEVELS = {648: 2, 11664: 3}
NOTE_REQUESTS = """
    const send = window.fetch;
    window.requests = [];
    window.fetch = (url, options) => {
      requests.push([performance.now() / 1000, new URL(url, location).pathname, options.body]);
      return send(url, options);
    };"""
# Moves the map in each of 90 frames. Gives the times between them.
PAN = """return import("./explore.js").then(async ({map}) => {
    map.fit();
    if (arguments[0]) map.lookAt({x: map.layout.w / 2, y: map.layout.h / 2}, arguments[0]);
    const times = [];
    for (let frame = 0; frame <= 90; frame++) {
      map.pan(frame < 45 ? 4 : -4, 0);
      times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, frame) => time - times[frame]);
});"""


def page_cpu_ms(browser):
    metrics = browser.devtools("Performance.getMetrics")["metrics"]
    return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")


def watch_page(browser, url):
    """Returns what was too slow, and the requests that the page makes once it is open."""
    browser.devtools("Page.addScriptToEvaluateOnNewDocument", source=NOTE_REQUESTS)
    browser.open(f"{url}/healthz")
    browser.devtools("Performance.enable")
    browser.open(url)
    drawn = wait_for("the map", lambda: browser.evaluate(
        "return performance.getEntriesByName('map drawn')[0]?.startTime"))
    print(f"  first drawn after {drawn:.0f} ms, and {page_cpu_ms(browser):.0f} ms of its thread")
    faults = ["the first drawing is slow"] * (drawn > FIRST_DRAW_MS)
    for view, scale in ("the whole", 0), ("groups just open", 1.1), ("names legible", 2.6):
        before, frames = page_cpu_ms(browser), sorted(browser.evaluate(PAN, scale))
        print(f"  panning, {view}: a frame in {median(frames):.0f} ms, 95% in",
              f"{frames[len(frames) * 95 // 100]:.0f} ms;",
              f"{(page_cpu_ms(browser) - before) / len(frames):.1f} ms of its thread each")
        faults += [f"panning is slow with {view}"] * (median(frames) > FRAME_MS + 1)
    start = browser.evaluate("requests.length = 0; return performance.now() / 1000")
    time.sleep(WATCHED_S)
    return faults, [(at - start, *rest) for at, *rest in browser.evaluate("return requests")]


def replay(master, requests, delay, stop, statuses):
    """Twenty browsers would take the CPU from the master, so their requests stand in for them."""
    start, version = time.monotonic() + delay, master.web.get("/api/map").json()["version"]
    while True:
        for at, path, body in requests:
            if stop.wait(max(start + at - time.monotonic(), 0)):
                return
            is_map = path == "/api/map"
            reply = master.web.post(path, {"have": version} if is_map else body, user=None)
            statuses[reply.status] += 1
            if is_map and reply.status == 200:
                version = reply.json()["version"]
        start += WATCHED_S


def repair_ms(lab, master, port):
    """From pulling a cable to the last write of a forwarding table."""
    start = time.monotonic_ns()
    lab.console(f"Unlink {port}")
    wait_for("the repair", lambda: master.counts().lft_written_at > start)
    master.wait()
    return (master.counts().lft_written_at - start) / 1e6


def watch_master(lab, master, label, leaves):
    start, cpu, waits = time.monotonic(), master.cpu_seconds(), []
    while time.monotonic() < start + WATCHED_S:
        asked = time.monotonic()
        master.web.get("/healthz")
        waits.append(1000 * (time.monotonic() - asked))
        time.sleep(0.05)
    share = (master.cpu_seconds() - cpu) / (time.monotonic() - start)
    repairs = [repair_ms(lab, master, f'"leaf{leaf}"[19]') for leaf in leaves]
    print(f"  {label}: {share:.0%} of a core; answers in {median(waits):.1f} ms, at worst",
          f"{max(waits):.0f}; repairs a link in {median(repairs):.0f} ms", flush=True)
    return median(repairs)


def measure(lab):
    """Returns the faults."""
    # The counters are read once, at full speed: at the usual rate that takes minutes.
    master, = serve(lab, "h0", flags=["--routing-engine=ftree", "--counter-query-rate=100000",
                                      "--counter-interval-ms=3600000"])
    wait_for("the counters", lambda: master.status()["counters"]["rounds"])
    browser = Browser(lab)
    try:
        faults, requests = watch_page(browser, master.web.url)
    finally:
        browser.close()
    alone = watch_master(lab, master, "master without pages", (1, 2, 3))
    stop, statuses = threading.Event(), Counter()
    pages = [threading.Thread(target=replay, args=(master, requests, page / 4, stop, statuses))
             for page in range(PAGES)]
    for page in pages:
        page.start()
    try:
        watched = watch_master(lab, master, f"master with {PAGES} pages", (4, 5, 6))
    finally:
        stop.set()
        for page in pages:
            page.join()
    print("  answers to the pages:", dict(statuses))
    return faults + ["the pages slow a repair"] * (watched > 1.5 * alone + 50)


hosts = int(sys.argv[1]) if sys.argv[1:] else 11664
print(f"{hosts:,} hosts", flush=True)
fabric = Lab(whole_fat_tree(LEVELS[hosts], 36), counts_smps=True)
try:
    found = measure(fabric)
finally:
    fabric.close()
print(*(f"  {line}" for line in found or ["all within bounds"]), sep="\n")
sys.exit(bool(found))
