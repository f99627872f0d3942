"""500 clients on every route, against a pair with default timers: [HOSTS [SECONDS]]."""
import sys
from collections import Counter

from crowd import Crowd, epochs
from lab import Lab
from nets import whole_fat_tree
from web import serve

CLIENTS = 500
EDITS = ("create", "delete", "add", "remove", "qos")
LEVELS = {648: 2, 11664: 3}


def report(crowd, members):
    answers = sum(crowd.statuses.values(), Counter())
    print("  answers:", ", ".join(f"{count:,} x {code}" for code, count in sorted(answers.items())))
    edits = sum(statuses[200] for route, statuses in crowd.statuses.items()
                if route.removeprefix("/api/partition-") in EDITS)
    print(f"  edits of partitions: {edits:,}")
    print(f"  changes checked: {len(crowd.created | crowd.deleted):,} partitions,",
          f"{len(crowd.added | crowd.removed):,} members")
    for role, member in zip(("master", "standby"), members):
        loop = member.status()["loop"]
        print(f"  {role}'s longest turn: {loop['longest_recent_turn_us'] / 1000:.0f} ms in the last"
              f" minute; since it started, {loop['longest_turn_us'] / 1000:.0f} ms, and",
              f"{loop['longest_turn_cpu_us'] / 1000:.0f} ms of CPU;",
              f"peak {member.memory_kib('VmHWM') // 1024} MiB")


def measure(lab, seconds):
    """Returns the faults."""
    members = serve(lab, "h0", "h7", flags=["--routing-engine=ftree"])
    before, crowd = epochs(members), Crowd(members)
    crowd.run(CLIENTS, seconds)
    faults = [f"{count} x {fault}" for fault, count in crowd.faults.items()]
    faults += [f"{route} was always refused" for route, statuses in crowd.statuses.items()
               if set(statuses) == {503}]
    report(crowd, members)
    if epochs(members) != before:
        return [*faults, "there was an election", members[1].status()["election"]["reason"]]
    members[0].wait(standbys=1)
    return faults + [f"{member.name} lost {change}" for member in members
                     for change in crowd.lost_changes(member)]


failed = False
for hosts in map(int, sys.argv[1:2] or LEVELS):
    print(f"{hosts:,} hosts, {CLIENTS} clients", flush=True)
    lab = Lab(whole_fat_tree(LEVELS[hosts], 36))
    try:
        faults = measure(lab, int(sys.argv[2]) if sys.argv[2:] else 60)
    finally:
        lab.close()
    print(*(f"  {line}" for line in faults or ["no election, and no change lost"]), sep="\n")
    failed |= bool(faults)
sys.exit(failed)
