import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import nets
from lab import BUILD, PATIENCE, ROOT, die_with_parent, run, unpack, wait_for
from web import HOSTILE, Client, WebTest, set_counter, with_description

PROMETHEUS = ROOT / "build/prometheus"
SHIPPED = ROOT / "deploy/prometheus"


def environment():
    return unpack(PROMETHEUS, "prometheus")


def promtool(*words, **options):
    done = run(PROMETHEUS / "usr/bin/promtool", *words, env=environment(), **options)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus(WebTest):
    def test_metrics_are_clean_and_are_those_that_the_shipped_files_use(self):
        lab = self.open_lab(with_description(nets.fat_tree(), "h3", HOSTILE))
        master, standby = self.serve(lab, "h0", "h7")
        master.must("job", "start", "train", "h1,h2")
        wait_for("a reading", lambda: master.status()["counters"]["rounds"])
        set_counter(lab, "h3[1]", "SymbolErrorCounter", 500)
        label = json.dumps(HOSTILE.replace("\x1b", "?"))
        line = f'port_symbol_errors_total{{guid="0x0000000000100006",port="1",node={label},'
        wait_for("the errors", lambda: line in standby.web.get("/metrics?ports=problems").text)
        for member in standby, master:
            text = member.web.get("/metrics").text
            promtool("check", "metrics", input=text)
            self.assertEqual(text.count("\nsmd_port_transmit_bytes_total{"), 32)
        self.assertNotIn("\nsmd_port_", master.must("metrics", "--ports", "none"))
        promtool("check", "config", SHIPPED / "prometheus.yml")
        used = re.findall(r"smd_\w+", "".join(path.read_text() for path in SHIPPED.iterdir()))
        self.assertEqual(set(used) - set(re.findall(r"# TYPE (\w+)", text)), set())

    def start_drill(self):
        """The lab of `make demo`, and its members' addresses."""
        folder = self.enterContext(tempfile.TemporaryDirectory())
        drill = self.enterContext(subprocess.Popen(
            [BUILD / "smctl", "drill", "--stay", "kill-master"], text=True, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": folder},
            preexec_fn=die_with_parent))
        self.addCleanup(drill.wait, PATIENCE)
        self.addCleanup(drill.send_signal, signal.SIGINT)
        pages = (re.search(r"page of .* http://([\d.:]+)", line) for line in drill.stdout)
        addresses = (page[1] for page in pages if page)
        return drill, [next(addresses) for _ in range(3)], Path(folder)

    def test_no_standby_in_sync_fires_in_a_drill(self):
        drill, addresses, folder = self.start_drill()
        rules = (SHIPPED / "alerts.yml").read_text()
        (folder / "alerts.yml").write_text(rules.replace("for: 30s", "for: 1s"))
        (folder / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["alerts.yml"],
            "scrape_configs": [{"job_name": "smd", "static_configs": [{"targets": addresses}]}]}))
        lab = self.open_lab()
        server, log = Client(lab.address("prometheus")), lab.folder / "prometheus.log"
        lab.spawn([PROMETHEUS / "usr/bin/prometheus", "--config.file", folder / "prometheus.yml",
                   "--web.listen-address", server.address, "--storage.tsdb.path", "data"],
                  log, env=environment())
        wait_for("Prometheus", lambda: "ready to receive web requests" in log.read_text())

        def query(text):
            reply = server.get("/api/v1/query?" + urlencode({"query": text}))
            return reply.json()["data"]["result"]

        def firing():
            return [alert["metric"]["alertname"] for alert in query('ALERTS{alertstate="firing"}')]
        wait_for("three scrapes", lambda: len(query("smd_standbys_in_sync == 2")) == 3)
        wait_for("no alert", lambda: firing() == [])
        for panel in json.loads((SHIPPED / "grafana-dashboard.json").read_text())["panels"]:
            for target in panel["targets"]:
                text = target["expr"].replace("$job", "smd").replace("$__rate_interval", "1m")
                self.assertTrue(query(text) or panel["type"] != "stat", panel["title"])

        print("kill sm2\nkill sm3", file=drill.stdin, flush=True)
        wait_for("the alert", lambda: firing() == ["SmdNoStandbyInSync"])
        print("start sm2", file=drill.stdin, flush=True)
        wait_for("the alert to end", lambda: firing() == [])
