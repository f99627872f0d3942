"""Has SPIN search every state of cluster.pml, within the bounds that docs/proof.md explains."""

import argparse
import dataclasses
import itertools
import os
import pathlib
import re
import subprocess
import sys

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TABLE = (ROOT / "election/transitions.def").read_text().splitlines()
MODEL = "".join(path.read_text() for path in HERE.glob("*.pml"))
EVERY_KIND = "kill freeze split network unplug maintenance loss"
TRAIL = "cluster.pml.trail"


def constant(name):
    """The model's number for a kind of fault, or for a mechanism."""
    return int(re.search(rf"^#define {name.upper().replace(' ', '_')} (\d+)", MODEL, re.M)[1])


@dataclasses.dataclass
class Search:
    faults: int
    kinds: str
    any_step: bool = False
    without: str = ""  # a mechanism that the model then lacks
    breaks: int = 0  # the promise that must then have a counterexample

    def __str__(self):
        return (f"{self.faults} of {self.kinds.replace(' ', '/')}, "
                f"{'at any step' if self.any_step else 'between ticks'}"
                f"{', without ' + self.without if self.without else ''}")

    def environment(self):
        return {**os.environ, "FAULTS": str(self.faults), "ANY_STEP": str(int(self.any_step)),
                "KINDS": str(sum(1 << constant(kind) for kind in self.kinds.split())),
                "REMOVED": str(constant(self.without) if self.without else 0),
                "ONLY_PROMISE": str(self.breaks)}


SEARCHES = [
    Search(1, "freeze", True, "the fence", 2),
    Search(2, "kill network", False, "the distrust", 4),
    Search(2, "kill freeze", True, "the claim", 2),
    Search(2, "kill split", False, "the confirmation", 2),
    Search(3, "kill freeze", False, "the asking of the silent", 2),
    Search(3, "kill freeze", False, "the firmness of a claim", 1),
    Search(1, EVERY_KIND, True),
    Search(2, EVERY_KIND),
    Search(2, "kill split", True),
    Search(2, "kill loss", True),
    Search(2, "kill freeze", True),
    Search(2, "kill network", True),
    Search(3, "kill network"),
]
DEEP_SEARCHES = [Search(3, "kill freeze")]


def build(folder, megabytes):
    """The model includes transitions.def and timers.h, so it is made afresh for each run."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["spin", "-a", "-o2", f"-E-I{ROOT}", HERE / "cluster.pml"], cwd=folder,
                   check=True)
    subprocess.run(["gcc", "-O2", "-w", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", "-DNOBOUNDCHECK",
                    f"-DMEMLIM={megabytes}", "-o", "pan", "pan.c"], cwd=folder, check=True)


def pan(folder, search, *flags):
    return subprocess.run(["./pan", "-n", *flags], cwd=folder, env=search.environment(),
                          stdout=subprocess.PIPE, text=True).stdout


def row(line):
    return " ".join(TABLE[int(line) - 1].removeprefix("TRANSITION").split())


def counterexample(folder, search):
    replay = pan(folder, search, "-r", TRAIL, "-S").partition("pan:1:")[0]
    replay = re.sub(r"^reached .*\n|^. takes in its events\n", "", replay, flags=re.M)
    replay = re.sub(r"transitions.def:(\d+)", lambda found: row(found[1]), replay)
    runs = ((line, len(list(same))) for line, same in itertools.groupby(replay.splitlines()))
    return "".join(f"{line}{f' (x{count})' if count > 1 else ''}\n" for line, count in runs)


def is_complete(output):
    return ("Full statespace search" in output and "errors: 0" in output and
            not re.search("not completed|depth too small|MEMLIM|out of memory", output))


def run(folder, search, reached):
    """Returns whether the search ends as it must, and adds the rows that it used to `reached`."""
    output = pan(folder, search, "-m100000", "-w24")
    broken = re.search(r"assertion violated promise_(\d)", output)
    states = re.search(r"(\S+) states, stored", output)
    if broken:
        path = folder / f"without {search.without or 'nothing'}.txt".replace(" ", "-")
        path.write_text(f"{counterexample(folder, search)}promise {broken[1]} breaks here\n")
        outcome = f"promise {broken[1]} breaks, as {os.path.relpath(path)} shows"
    elif is_complete(output):
        outcome = f"the promises hold in all {float(states[1]):,.0f} states"
    else:
        outcome = f"the search is incomplete\n{output}"
    if not search.without:
        reached.update(map(int, re.findall(r"reached transitions.def:(\d+)", output)))
    good = bool(broken) if search.without else is_complete(output)
    print(f"{'ok' if good else 'FAILED':6} {search}: {outcome}", flush=True)
    return good


def report_rows(reached):
    rows = [number for number, line in enumerate(TABLE, 1) if line.startswith("TRANSITION(")]
    print(f"The searches used {len(reached)} of the table's {len(rows)} rows. They never used:")
    for number in sorted(set(rows) - reached):
        print(f"    {row(number)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, help="for the verifier and its findings")
    parser.add_argument("--deep", action="store_true", help="run the searches that need 8 GiB")
    options = parser.parse_args()
    reached = set()

    build(options.folder, 8192 if options.deep else 4096)
    results = [run(options.folder, search, reached)
               for search in (DEEP_SEARCHES if options.deep else SEARCHES)]
    if not options.deep:
        report_rows(reached)
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
