"""Plays the drills of docs/failover.md, and prints the median time that each fault takes.

    faults.py [RUNS] [DRILL...]
"""
import os
import re
import statistics
import sys

from lab import BUILD, OPENSM, run, unpack_opensm

# The step that is timed, and how many like it come before it.
FAULTS = {
    "kill-master": ("kill sm1", 0),
    "freeze-master": ("freeze sm1", 0),
    "unplug-master": ("unplug sm1", 0),
    "kill-in-sweep": ("cut leaf3", 0),
    "kill-in-handover": ("begin sm1 handover --to sm2", 0),
    "kill-in-snapshot": ("start sm2", 0),
    "kill-successor": ("kill sm2", 0),
    "split-and-merge": ("heal", 0),
    "network-fails": ("kill sm1", 0),
    "restart-all": ("start sm3", 0),
    "corrupt-store": ("start sm1", 0),
    "disk-full": ("heal", 0),
    "lose-every-store": ("start sm1", 1),
    "switch-reboots": ("reboot leaf3", 0),
    "crash-loop": ("kill sm1", 2),
    "opensm-lower": ("ctl sm1 maintenance off", 0),
    "opensm-higher": ("kill sm3", 0)}


def seconds(drill):
    environment = dict(os.environ)
    if drill.startswith("opensm"):
        environment.update(unpack_opensm(), PATH=f"{OPENSM}/usr/sbin:{environment['PATH']}")
    done = run(BUILD / "smctl", "drill", drill, env=environment)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    step, earlier = FAULTS[drill]
    afterwards = re.split(rf"^ *[\d.]+  {step}$", done.stdout, flags=re.M)[earlier + 1]
    return float(re.search(r"is master after ([\d.]+) s", afterwards)[1])


runs = next((int(word) for word in sys.argv[1:] if word.isdigit()), 5)
drills = [word for word in sys.argv[1:] if not word.isdigit()] or FAULTS
if not runs or set(drills) - set(FAULTS):
    sys.exit(f"usage: faults.py [RUNS] [{'|'.join(FAULTS)}]...")
print("| Drill | Seconds |\n|---|---|")
for name in drills:
    print(f"| `{name}` | {statistics.median(seconds(name) for _ in range(runs)):.2f} |", flush=True)
