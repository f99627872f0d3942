"""Puts smd and OpenSM through the same work on a fat tree, and prints a Markdown row for each.

    compare.py [LEVELSxRADIX ...] [smd] [opensm-tuned] [opensm]
"""
import os
import re
import struct
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "e2e"))
import lab as labs  # noqa: E402
import nets  # noqa: E402

labs.PATIENCE = 1200
OPENSM_SETTINGS = {
    "opensm-tuned": "max_wire_smps 32\nsminfo_polling_timeout 100\npolling_retry_number 2\n",
    "opensm": ""}
PAIR = ("h0", "h7")
QUERIES = 100_000


def fat_tree(levels, radix):
    half = radix // 2
    if levels == 2:
        return nets.fat_tree(radix, half, half)
    leaves = range(radix * half)
    return nets.from_cables(
        [(f"h{n}", f"leaf{n // half}") for n in range(len(leaves) * half)]
        + [(f"leaf{n}", f"spine{n // half * half + up}") for n in leaves for up in range(half)]
        + [(f"spine{n}", f"core{n % half * half + up}") for n in leaves for up in range(half)])


class CountingLab(labs.Lab):
    simulator_flags = ("-N", 20000, "-S", 2000, "-P", 100000, "-L", 49152)
    counting = False

    def environment(self, node, **more):
        environment = super().environment(node, **more)
        if self.counting:
            (self.folder / f"{node}.counts").write_bytes(bytes(32))
            environment["SMP_COUNTS"] = str(self.folder / f"{node}.counts")
            environment["LD_PRELOAD"] += f":{labs.BUILD}/bench/count_smps.so"
        return environment


class Manager:
    def __init__(self, lab, kind, node, priority):
        self.counts_path, self.member = lab.folder / f"{node}.counts", None
        if kind != "smd":
            labs.run(labs.ROOT / "tests/unpack-opensm", labs.OPENSM, check=True)
            (lab.folder / f"opensm-{node}").mkdir()
            (lab.folder / f"opensm-{node}/conf").write_text(OPENSM_SETTINGS[kind])
        lab.counting, self.started = True, time.monotonic()
        if kind == "smd":
            self.member = lab.start(node, "--routing-engine=ftree", priority=priority, peers=PAIR)
        self.process = (self.member.process if self.member
                        else lab.start_opensm(node, "-R", "ftree", "-p", priority))
        lab.counting = False

    def counts(self):
        smps, lft, written, lft_written = struct.unpack("4Q", self.counts_path.read_bytes())
        return smps, lft, written / 1e9, lft_written / 1e9

    def cpu(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024

    def finish(self, since):
        """Returns the counts once it has written since that time, and has gone idle."""
        def is_idle():
            before, cpu = self.counts()[2], self.cpu()
            time.sleep(1)
            return since < before == self.counts()[2] and self.cpu() - cpu < 0.1

        labs.wait_for("the SM to finish", is_idle)
        return self.counts()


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
        killed = time.monotonic()
        master.process.kill()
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
