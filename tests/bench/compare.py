"""Puts smd and OpenSM through the same work on a fat tree, and prints a Markdown row for each.

    compare.py [LEVELSxRADIX ...] [smd] [opensm-tuned] [opensm]
"""
import re
import signal
import sys
import time

from managers import OPENSM_SETTINGS, CountingLab, Manager, fat_tree, labs

QUERIES = 100_000


def kill(lab, master, standby):
    """Returns the time of death. ibsim never times out a poll that a dying master was handed, and
    OpenSM would wait for that for ever, so its standby is held meanwhile."""
    if not standby.member:
        standby.process.send_signal(signal.SIGSTOP)
        lab.sm_state("h0")
        master.process.kill()
        master.process.wait()
    killed = time.monotonic()
    master.process.kill()
    standby.process.send_signal(signal.SIGCONT)
    return killed


def measure(levels, radix, kind):
    lab = CountingLab(fat_tree(levels, radix))
    try:
        master = Manager(lab, kind, "h0", 10)
        smps, lft, written, _ = master.finish(0)
        row = [f"{written - master.started:.2f} s, {smps:,} SMPs, {master.mebibytes()} MiB"]

        cpu, lid = master.cpu(), re.search(r"sm lid (\d+)", lab.run("h0", "sminfo").stdout)[1]
        rate = lab.run("h5", labs.BUILD / "bench/ask_paths", lid, radix ** 2 // 2, QUERIES).stdout
        storm = f"{int(rate):,}/s, {(master.cpu() - cpu) / QUERIES * 1e6:.0f} µs"

        cut = time.monotonic()
        lab.console(f'Unlink "leaf{radix + 1 if levels == 3 else 3}"[{radix}]')
        _, repaired, _, lft_written = master.finish(cut)
        row.append(f"{lft_written - cut:.2f} s, {repaired - lft:,} blocks")

        standby = Manager(lab, kind, "h7", 5)
        labs.wait_for("the standby", lambda: lab.sm_state("h7") == "STANDBY")
        master.member.wait(standbys=1) if master.member else master.finish(0)
        killed = kill(lab, master, standby)
        _, lft, written, _ = standby.finish(killed)
        return [*row, f"{written - killed:.2f} s, {lft:,} blocks", storm]
    finally:
        lab.close()


print("| Hosts | SM | Bringup | Reroute | Failover | Paths, CPU each |\n" + "|---" * 6 + "|")
for size in [word for word in sys.argv[1:] if word[0].isdigit()] or ["2x36", "3x20", "3x36"]:
    levels, radix = map(int, size.split("x"))
    for kind in [word for word in sys.argv[1:] if word[0].isalpha()] or ["smd", *OPENSM_SETTINGS]:
        cells = [f"{radix * (radix // 2) ** (levels - 1):,}", kind, *measure(levels, radix, kind)]
        print("| " + " | ".join(cells) + " |", flush=True)
