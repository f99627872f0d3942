"""Puts smd and OpenSM through the same work on a fat tree, and prints a Markdown row for each.

    compare.py [LEVELSxRADIX ...] [smd] [opensm-tuned] [opensm]
"""
import re
import signal
import sys
import time

from lab import BUILD, Lab, Member, wait_for
from nets import whole_fat_tree

OPENSM_SETTINGS = {
    "opensm-tuned": "max_wire_smps 32\nsminfo_polling_timeout 100\npolling_retry_number 2\n",
    "opensm": ""}
PAIR = ("h0", "h7")
QUERIES = 100_000


def start(lab, kind, node, priority):
    if kind == "smd":
        return lab.start(node, "--routing-engine=ftree", priority=priority, peers=PAIR)
    return lab.start_opensm(node, "-R", "ftree", "-p", priority, settings=OPENSM_SETTINGS[kind])


def finish(manager, since):
    """Returns the counts once it has written since that time, and has gone idle."""
    def is_idle():
        before, cpu = manager.counts().written_at, manager.cpu_seconds()
        time.sleep(1)
        return since < before == manager.counts().written_at and manager.cpu_seconds() - cpu < 0.1

    wait_for("the SM to finish", is_idle)
    return manager.counts()


def kill(lab, master, standby):
    """Returns the time of death. ibsim never times out a poll that a dying master was handed, and
    OpenSM would wait for that for ever, so its standby is held meanwhile."""
    if not isinstance(standby, Member):
        standby.process.send_signal(signal.SIGSTOP)
        lab.sm_state("h0")
        master.kill()
    killed = time.monotonic_ns()
    master.process.kill()
    standby.process.send_signal(signal.SIGCONT)
    return killed


def seconds(since, until):
    return f"{(until - since) / 1e9:.2f} s"


def measure(levels, radix, kind):
    lab = Lab(whole_fat_tree(levels, radix), counts_smps=True)
    try:
        master = start(lab, kind, "h0", 10)
        up = finish(master, 0)
        row = [f"{seconds(master.started_at, up.written_at)}, {up.smps:,} SMPs, "
               f"{master.memory_kib('VmHWM') // 1024} MiB"]

        cpu = master.cpu_seconds()
        lid = re.search(r"sm lid (\d+)", lab.run("h0", "sminfo").stdout)[1]
        rate = lab.run("h5", BUILD / "bench/ask_paths", lid, radix ** 2 // 2, QUERIES).stdout
        storm = f"{int(rate):,}/s, {(master.cpu_seconds() - cpu) / QUERIES * 1e6:.0f} µs"

        cut = time.monotonic_ns()
        lab.console(f'Unlink "leaf{radix + 1 if levels == 3 else 3}"[{radix}]')
        repaired = finish(master, cut)
        row.append(f"{seconds(cut, repaired.lft_written_at)}, "
                   f"{repaired.lft_writes - up.lft_writes:,} blocks")

        standby = start(lab, kind, "h7", 5)
        wait_for("the standby", lambda: lab.sm_state("h7") == "STANDBY")
        master.wait(standbys=1) if kind == "smd" else finish(master, 0)
        finish(standby, -1)
        killed = kill(lab, master, standby)
        taken = finish(standby, killed)
        return [*row, f"{seconds(killed, taken.written_at)}, {taken.lft_writes:,} blocks", storm]
    finally:
        lab.close()


print("| Hosts | SM | Bringup | Reroute | Failover | Paths, CPU each |\n" + "|---" * 6 + "|")
for size in [word for word in sys.argv[1:] if word[0].isdigit()] or ["2x36", "3x20", "3x36"]:
    levels, radix = map(int, size.split("x"))
    for kind in [word for word in sys.argv[1:] if word[0].isalpha()] or ["smd", *OPENSM_SETTINGS]:
        cells = [f"{radix * (radix // 2) ** (levels - 1):,}", kind, *measure(levels, radix, kind)]
        print("| " + " | ".join(cells) + " |", flush=True)
