"""What has no counterpart in OpenSM: plans, a standby's first sync, and a cluster at rest."""
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from lab import BUILD, Lab, wait_for
from nets import whole_fat_tree

PAIR = ("h0", "h7")
IDLE_SECONDS = 70  # one whole period of the audit


def plan(radix):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net").write_text(whole_fat_tree(3, radix))
        began = time.monotonic()
        smctl = subprocess.Popen([BUILD / "smctl", "plan", "--json", "--topology", "net"],
                                 cwd=folder, stdout=subprocess.PIPE)
        hosts = json.load(smctl.stdout)["hosts"]
        peak = os.wait4(smctl.pid, 0)[2].ru_maxrss // 1024
        print(f"plan, {hosts:,} hosts: {time.monotonic() - began:.2f} s, {peak} MiB", flush=True)


def slowest_status_until(member, condition):
    delays = []

    def ask():
        began = time.monotonic()
        status = member.status()
        delays.append(time.monotonic() - began)
        return condition(status)

    wait_for("the status", ask)
    return f"slowest status {max(delays) * 1000:.0f} ms"


def has_standby(status):
    return any(sm["in_sync"] and sm["state"] == "standby" for sm in status["members"])


def cluster(lab):
    master = lab.start("h0", "--routing-engine=ftree", priority=10, peers=PAIR)
    wait_for("the socket", lambda: master.smctl("status").returncode == 0)
    print("bringup:", slowest_status_until(master, lambda status: status["converged"]))
    standby = lab.start("h7", "--routing-engine=ftree", priority=5, peers=PAIR)
    slowest = slowest_status_until(master, has_standby)
    took = (time.monotonic_ns() - standby.started_at) / 1e9
    print(f"new standby: in sync after {took:.2f} s, {slowest}")
    standby.wait(master.name, standbys=1)
    before = master.cpu_seconds(), standby.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    for role, manager, cpu in zip(("master", "standby"), (master, standby), before):
        print(f"idle {role}: {(manager.cpu_seconds() - cpu) / IDLE_SECONDS:.1%} of a core")


plan(36)
plan(54)
lab = Lab(whole_fat_tree(3, 36))
try:
    cluster(lab)
finally:
    lab.close()
