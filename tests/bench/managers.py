"""A fat tree on ibsim, and subnet managers on it whose SMPs and CPU time are counted."""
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
            labs.unpack_opensm()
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
