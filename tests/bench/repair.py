"""The time from a loss to the last LFT write, on a fat tree of three levels: [RADIX].
Each row but the last is the median of several losses, and gives the stages of that one repair."""
import itertools
import re
import statistics
import sys
import time
from collections import Counter, namedtuple

from lab import BUILD, Lab, wait_for
from nets import whole_fat_tree

PAIR = ("h0", "h7")
FLAGS = ["--routing-engine=ftree", "--log-level=debug"]
TRIES = 5
WRITING = "writing forwarding tables"
COLUMNS = {"Survey": "discovering", "Routing": "routing", "Writing": WRITING}

Repair = namedtuple("Repair", "ms blocks stages")


def wait_until_idle(*members):
    def is_idle():
        cpu = sum(member.cpu_seconds() for member in members)
        time.sleep(0.3)
        return sum(member.cpu_seconds() for member in members) - cpu < 0.03

    wait_for("the members to be idle", is_idle)


def stages_until_written(log):
    """Milliseconds by stage, from the start of the sweep that routed until its last LFT write."""
    start = log.rindex("sweep: discovering", 0, log.index("routing followed"))
    stages = Counter()
    for stage, ms in re.findall(r"sweep: (.*) took (\d+) ms", log[start:]):
        stages[stage] += int(ms)
        if stage == WRITING:
            break
    return stages


def lose(lab, master, target):
    before, logged = master.counts(), len(master.log())
    lost_at = time.monotonic_ns()
    lab.type(f"Unlink {target}")
    wait_for("a write", lambda: master.counts().lft_written_at > lost_at)
    wait_for("the sweep's end", lambda: "swept" in master.log()[logged:].partition("followed")[2])
    after = master.counts()
    return Repair((after.lft_written_at - lost_at) / 1e6, after.lft_writes - before.lft_writes,
                  stages_until_written(master.log()[logged:]))


def wire_rate(lab):
    return statistics.median(
        int(lab.run("h5", BUILD / "bench/ask_blocks", 20_000).stdout) for _ in range(TRIES))


def show(name, repairs, rate):
    repair = sorted(repairs, key=lambda each: each.ms)[len(repairs) // 2]
    wire = repair.blocks / rate * 1000
    named = [repair.stages[stage] for stage in COLUMNS.values()]
    cells = [name, f"{repair.ms:.0f} ms", f"{repair.blocks:,}", f"{wire:.0f} ms",
             f"{repair.ms / wire:.1f}",
             *(f"{ms:.0f} ms" for ms in [*named, max(repair.ms - sum(named), 0)])]
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def measure(lab, radix):
    half = radix // 2
    pods = itertools.cycle(range(1, radix))
    leaves = itertools.count()
    master = lab.start(PAIR[0], *FLAGS, priority=10, peers=PAIR)
    wait_for("the first sweep", lambda: "swept" in master.log())

    def uplink():
        return f'"leaf{next(pods) * half + next(leaves) % half}"[{radix}]'

    def spine(nth):
        return f'"spine{next(pods) * half + nth % (half - 1)}"'

    def at_rest(target):
        wait_until_idle(*lab.members)
        return lose(lab, master, target)

    wait_until_idle(master)
    rate = wire_rate(lab)
    print(f"{radix ** 3 // 4:,} hosts; the wire carries {rate:,} SMPs a second.\n")
    heads = ["Loss", "Repair", "Blocks", "Wire time", "Ratio", *COLUMNS, "Other"]
    print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
    show("A leaf's uplink", [at_rest(uplink()) for _ in range(TRIES)], rate)
    show("A leaf's uplink, as the last repair ends",
         [(at_rest(uplink()), lose(lab, master, uplink()))[1] for _ in range(3)], rate)
    show("A spine", [at_rest(spine(n)) for n in range(TRIES)], rate)

    standby = lab.start(PAIR[1], *FLAGS, priority=5, peers=PAIR)
    master.wait(standbys=1)
    show("A leaf's uplink, with a standby", [at_rest(uplink()) for _ in range(3)], rate)
    wait_until_idle(master, standby)
    master.kill()
    wait_for("the takeover", lambda: "swept" in standby.log())
    show("A leaf's uplink, as a takeover ends", [lose(lab, standby, uplink())], rate)


if __name__ == "__main__":
    ports = int(sys.argv[1]) if sys.argv[1:] else 36
    simulated = Lab(whole_fat_tree(3, ports), counts_smps=True)
    try:
        measure(simulated, ports)
    finally:
        simulated.close()
