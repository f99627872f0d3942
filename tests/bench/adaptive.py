"""Plans and verifies adaptive routes for 11,664 hosts, and for any topology files named."""
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import BUILD
from nets import whole_fat_tree

RUNS = 5


def cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def plan(path: Path, engine: str) -> None:
    command = [BUILD / "smctl", "plan", "--json", "--engine", engine, "--topology", path]
    cpu_before = cpu_seconds()
    reports = [json.loads(subprocess.check_output(command)) for _ in range(RUNS)]
    report, adaptive = reports[0], reports[0]["adaptive"]
    if adaptive["problem"]:
        sys.exit(f"{path.name}: {adaptive['problem']}")
    print(f"{path.name}, {report['engine']}, {report['hosts']:,} hosts: "
          f"{statistics.median(each['seconds'] for each in reports):.2f} s, "
          f"{(cpu_seconds() - cpu_before) / RUNS:.2f} s of CPU; "
          f"{adaptive['groups']:,} groups; bandwidth {adaptive['bandwidth']:.3f}, "
          f"static {adaptive['static_bandwidth']:.3f}", flush=True)


with tempfile.TemporaryDirectory() as folder:
    tree = Path(folder, "tree")
    tree.write_text(whole_fat_tree(3, 36))
    for topology in [tree, *map(Path, sys.argv[1:])]:
        plan(topology, "ar_ftree,ar_updn")
        plan(topology, "ar_updn")
