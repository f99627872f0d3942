"""What has no counterpart in OpenSM: plans, a standby's first sync, and a cluster at rest."""
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from managers import CountingLab, Manager, fat_tree, labs

IDLE_SECONDS = 70  # one whole period of the audit


def plan(radix):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net").write_text(fat_tree(3, radix))
        began = time.monotonic()
        smctl = subprocess.Popen([labs.BUILD / "smctl", "plan", "--json", "--topology", "net"],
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

    labs.wait_for("the status", ask)
    return f"slowest status {max(delays) * 1000:.0f} ms"


def has_standby(status):
    return any(sm["in_sync"] and sm["state"] == "standby" for sm in status["members"])


def cluster(lab):
    master = Manager(lab, "smd", "h0", 10)
    labs.wait_for("the socket", lambda: master.member.smctl("status").returncode == 0)
    print("bringup:", slowest_status_until(master.member, lambda status: status["converged"]))
    standby = Manager(lab, "smd", "h7", 5)
    slowest = slowest_status_until(master.member, has_standby)
    print(f"new standby: in sync after {time.monotonic() - standby.started:.2f} s, {slowest}")
    standby.member.wait(master.member.name, standbys=1)
    before = master.cpu(), standby.cpu()
    time.sleep(IDLE_SECONDS)
    for role, manager, cpu in zip(("master", "standby"), (master, standby), before):
        print(f"idle {role}: {(manager.cpu() - cpu) / IDLE_SECONDS:.1%} of a core")


plan(36)
plan(54)
lab = CountingLab(fat_tree(3, 36))
try:
    cluster(lab)
finally:
    lab.close()
