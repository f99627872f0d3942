"""Brings up fat trees of three levels, adds a standby, and kills the master. It prints what each
costs, and then the same for each MiB of forwarding tables. It fails if a failover writes a
table, or a member needs more than MOST_MIB.

    largest.py [RADIX ...]
"""
import sys
import time

from lab import Lab, wait_for
from nets import whole_fat_tree

PAIR = ("h0", "h7")
LIDS_IN_A_BLOCK = 64
MIB = 1 << 20
MOST_MIB = 1024
COSTS = {"Bringup": "{:.2f} s", "smd's CPU": "{:.2f} s", "SMPs": "{:,.0f}", "Failover": "{:.3f} s",
         "Master's peak": "{:.1f} MiB", "Standby's peak": "{:.1f} MiB"}


class QuietLab(Lab):
    """ibsim warns about each cable, in a log that is read again and again while it loads."""

    def simulator_command(self):
        return ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *super().simulator_command()]


def switches_first(net):
    """ibsim searches all nodes in order for each end of a cable, and most ends are on switches."""
    return "\n\n".join(sorted(net.split("\n\n"), key=lambda node: not node.startswith("Switch")))


def start(lab, node, priority):
    member = lab.start(node, "--routing-engine=ftree", priority=priority, peers=PAIR)
    wait_for("the socket", lambda: member.smctl("status").returncode == 0)
    return member


def is_at_rest(member):
    cpu = member.cpu_seconds()
    time.sleep(1)
    return member.cpu_seconds() - cpu < 0.1


def measure(lab):
    """Returns the costs, in the order of COSTS, and the blocks that the failover wrote."""
    master = start(lab, "h0", 10).wait()
    up, cpu = master.counts(), master.cpu_seconds()
    standby = start(lab, "h7", 5)
    master.wait(standbys=1)
    standby.wait(master.name, standbys=1)
    wait_for("the standby to rest", lambda: is_at_rest(standby))
    master_kib = master.memory_kib("VmHWM")
    killed = time.monotonic_ns()
    master.process.kill()
    taken = standby.wait().counts()
    return [(up.written_at - master.started_at) / 1e9, cpu, up.smps,
            (taken.written_at - killed) / 1e9, master_kib / 1024,
            standby.memory_kib("VmHWM") / 1024], taken.table_writes


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*names):
    print_row(*names)
    print("|---" * len(names) + "|")


def show(costs):
    return [form.format(cost) for form, cost in zip(COSTS.values(), costs)]


print_head("Hosts", "Tables", *COSTS, "Blocks at failover")
shares = []
for radix in map(int, sys.argv[1:] or (20, 36, 54)):
    hosts, switches = radix ** 3 // 4, 5 * radix ** 2 // 4
    tables = switches * ((hosts + switches) // LIDS_IN_A_BLOCK + 1) * LIDS_IN_A_BLOCK / MIB
    lab = QuietLab(switches_first(whole_fat_tree(3, radix)), counts_smps=True)
    try:
        costs, blocks = measure(lab)
    finally:
        lab.close()
    print_row(f"{hosts:,}", f"{tables:.1f} MiB", *show(costs), blocks)
    assert not blocks, "the failover wrote tables"
    assert max(costs[-2:]) < MOST_MIB, "a member needed too much memory"
    shares.append([f"{hosts:,}", *show(cost / tables for cost in costs)])
print("\nFor each MiB of tables:\n")
print_head("Hosts", *COSTS)
for row in shares:
    print_row(*row)
