"""What partition commands cost beside a small partition file, and beside one of 3.75 MB."""
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import BUILD, Lab
from nets import whole_fat_tree

PAIR = ("h0", "h7")
ONE_BY_ONE, TOGETHER = 50, 120


def partition_file(partitions):
    def members(pkey):
        return ", ".join(f"{0x2c90300000000 + pkey * 1000 + n:#018x}=full" for n in range(115))

    return "Default=0x7fff : ALL, SELF=full ;\n" + "".join(
        f"p{pkey}={pkey:#x} : {members(pkey)} ;\n" for pkey in range(0x1000, 0x1000 + partitions))


def loop_seconds(member):
    """Workers are left out, since they read the file every 2 s whatever the commands do."""
    return int(Path(f"/proc/{member.process.pid}/schedstat").read_text().split()[0]) / 1e9


def measure(lab, partitions, build):
    path = lab.folder / "partitions.conf"
    path.write_text(partition_file(partitions))
    master, standby = (lab.start(node, "--partitions", path, priority=10 - rank, peers=PAIR,
                                 build=build) for rank, node in enumerate(PAIR))
    master.wait("h0", standbys=1)

    def create(number):
        began = time.monotonic()
        done = master.smctl("partition", "create", f"job{number}", f"h{number % 64}")
        return time.monotonic() - began, done.returncode == 0

    terms, cpu = standby.log().count("h7 is master"), loop_seconds(master)
    alone = statistics.median(create(number)[0] for number in range(ONE_BY_ONE))
    cpu = (loop_seconds(master) - cpu) / ONE_BY_ONE
    began = time.monotonic()
    with ThreadPoolExecutor(TOGETHER) as clients:
        answers = list(clients.map(create, range(ONE_BY_ONE, ONE_BY_ONE + TOGETHER)))
    print(f"{partitions:,} partitions in {path.stat().st_size / 1e6:.2f} MB: "
          f"one create {alone * 1000:.0f} ms, {cpu * 1000:.1f} ms of the master's loop; "
          f"{sum(good for _, good in answers)} of {TOGETHER} at once in "
          f"{time.monotonic() - began:.2f} s; "
          f"failovers {standby.log().count('h7 is master') - terms}", flush=True)


for size in (1, 1300):
    fabric = Lab(whole_fat_tree(2, 12))
    try:
        measure(fabric, size, Path(sys.argv[1]) if sys.argv[1:] else BUILD)
    finally:
        fabric.close()
