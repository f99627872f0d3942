"""measure.py [RUNS]: prints the table of lost packets in docs/failover.md."""
import statistics
import sys
import time

import faults
import managers
from rig import Rig

RUNS = int(sys.argv[1]) if sys.argv[1:] else 3
KINDS = (managers.Smd, managers.OpenSm)
FAULTS = {"The master is killed": faults.kill_master,
          "The master freezes": faults.freeze_master,
          "The master hands over": faults.hand_over,
          "The master loses its cable": faults.unplug_master,
          "An uplink is cut": faults.cut_uplink,
          "A spine reboots": faults.reboot_spine,
          "A leaf reboots": faults.reboot_leaf}


def run_once(kind, fault, run):
    """Returns the pings lost, and the seconds to an address."""
    with Rig() as rig, rig.explaining():
        stage = faults.Stage(rig, kind)
        # Each run strikes at another point between two pings.
        time.sleep(faults.PING_SECONDS * run / RUNS)
        seconds = stage.boot_during(fault)
        return stage.count_lost_pings(), seconds


def summarise(kind, fault):
    lost, seconds = zip(*(run_once(kind, fault, run) for run in range(RUNS)))
    least, most = min(lost), max(lost)
    return f"{least} to {most}" if least < most else most, f"{statistics.median(seconds):.1f}"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


print_row("Fault", *(f"{figure}, {kind.title}" for figure in ("Pings lost", "Seconds to an address")
                     for kind in KINDS))
print("|---" * (1 + 2 * len(KINDS)) + "|")
for title, fault in FAULTS.items():
    lost, seconds = zip(*(summarise(kind, fault) for kind in KINDS))
    print_row(title, *lost, *seconds)
