"""endurance.py MINUTES: link changes, joins, reloads and failovers, over and over, on three
members. Two of them live throughout, and their memory must stay flat."""
import itertools
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import nets
from lab import Lab, wait_for
from test_sa import join

NODES = ("h0", "h3", "h7")
FLAGS = ("--partitions", "partitions.conf", "--audit-mib=4")
GROWTH_ALLOWED = 1.10
ANCESTORS_KEPT = 1024
EVENTS_KEPT = 10000


def write_partitions(lab, number):
    (lab.folder / "partitions.conf").write_text(
        f"Default=0x7fff, ipoib: ALL=full;\njob={1 + number % 5}, ipoib: ALL_CAS=full;\n")


def change_link(lab, master, verb, cable, links):
    lab.console(f"{verb} {cable}")
    wait_for(f"{links} links", lambda: master.status()["subnet"]["links"] == links)


def one_round(lab, members, number):
    first, second, third = members
    for cable in (f'"leaf{number % 4}"[{3 + number // 4 % 2}]', '"h5"[1]'):
        change_link(lab, first, "Unlink", cable, 15)
        change_link(lab, first, "ReLink", cable, 16)
    write_partitions(lab, number)
    second.must("reload")
    first.wait(standbys=2)
    assert join(lab, f"h{(1, 2, 4, 5, 6)[number % 5]}")[0] == 0
    second.must("handover", "--to", third.name)
    if number % 3 == 0:
        third.process.send_signal(signal.SIGSTOP)
        first.wait()
        third.process.send_signal(signal.SIGCONT)
        first.wait(standbys=2)
    first.must("handover", "--auto")
    first.wait(standbys=2)
    first.kill()
    second.wait()
    members[0] = lab.start(first.name, *FLAGS, priority=10, peers=NODES)
    # This ends the holding back that so many deaths would earn it.
    wait_for("the restart", lambda: members[0].smctl("maintenance", "off").returncode == 0)
    members[0].wait(standbys=2)
    faults = lab.view("h1").faults(first.name)
    assert not faults, (faults, members[0].log()[-2000:])


def fill_histories(lab, master):
    """The events, the audit trail and the policy's history grow until they are full, which is no
    leak."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: master.must("annotate", f"note {number}"), range(EVENTS_KEPT)))
    for number in range(2 * ANCESTORS_KEPT):
        write_partitions(lab, number)
        master.must("reload")


def main(seconds):
    # Freed memory that ASan holds back would look like growth.
    os.environ["ASAN_OPTIONS"] += ":quarantine_size_mb=4"
    lab = Lab(nets.fat_tree())
    try:
        write_partitions(lab, 0)
        members = lab.cluster(*NODES, flags=FLAGS)
        fill_histories(lab, members[0])
        start, samples = time.monotonic(), []
        for number in itertools.count(1):
            one_round(lab, members, number)
            if time.monotonic() - start < seconds * (len(samples) + 1) / 4:
                continue
            samples.append([member.memory_kib() for member in members[1:]])
            print(f"{number} rounds; resident KiB: {samples[-1]}", flush=True)
            if len(samples) == 4:
                break
        for halfway, end in zip(samples[1], samples[3]):
            assert end <= halfway * GROWTH_ALLOWED, "memory is growing"
    finally:
        lab.close()


main(float(sys.argv[1]) * 60)
