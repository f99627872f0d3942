"""Disables each mechanism of catalogue.py in turn, and shows that its test fails.

A mutant is one object, compiled from an edited copy of one file. It is linked ahead of the
product's archives, and so takes the place of the real one. tests/mutants.mk sets COMPILE, LINK,
ARCHIVES and LDLIBS.
"""

import argparse
import collections
import concurrent.futures
import functools
import os
import pathlib
import re
import shlex
import subprocess
import sys
import tempfile

from catalogue import MUTANTS
from mutant import ROOT, Broken

LONGEST_TEST_S = 600


def words(variable):
    return shlex.split(os.environ[variable])


def build(command):
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode:
        raise Broken(f"it cannot be built:\n{result.stderr}")


def run_test(objects, test, source=None):
    """Returns the cases that failed. A crash or a hang is no test's verdict, and raises Broken."""
    program, case = test.split(maxsplit=1)
    with tempfile.TemporaryDirectory(dir=objects) as scratch:
        parts = [objects / f"tests/unit/{program}.o", objects / "tests/mutants/only.o"]
        if source:
            pathlib.Path(scratch, "mutant.c").write_text(source)
            parts.append(f"{scratch}/mutant.o")
            build([*words("COMPILE"), "-w", "-c", "-o", parts[-1], f"{scratch}/mutant.c"])
        build([*words("LINK"), "-o", f"{scratch}/test", *parts, *words("ARCHIVES"),
               *words("LDLIBS")])
        try:
            result = subprocess.run(
                f"{scratch}/test", cwd=ROOT, capture_output=True, text=True, errors="replace",
                env={**os.environ, "SMD_TEST_CASE": case, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
                timeout=LONGEST_TEST_S)
        except subprocess.TimeoutExpired:
            raise Broken("its test hangs") from None
    verdicts = re.findall(r"^(ok|not ok) \d+ - (\w+)", result.stdout, re.M)
    if result.returncode < 0 or not verdicts or "failed with exception" in result.stdout:
        raise Broken(f"its test gives no verdict:\n{result.stdout}{result.stderr}")
    return [name for verdict, name in verdicts if verdict != "ok"]


@functools.cache
def passes_unmutated(objects, test):
    return not run_test(objects, test)


def judge(objects, mutant):
    try:
        mutant.check()
        if not passes_unmutated(objects, mutant.test):
            raise Broken(f"{mutant.test} fails even without it")
        failed = run_test(objects, mutant.test, mutant.source())
        return "killed" if failed else "SURVIVED", mutant.test
    except Broken as reason:
        return "BROKEN", reason


def check_all():
    faults = []
    for mutant in MUTANTS:
        try:
            mutant.check()
        except Broken as reason:
            faults.append(f'tests/mutants/catalogue.py: "{mutant.mechanism}": {reason}')
    return "\n".join(faults) or None


def judge_all(objects, only):
    chosen = [mutant for mutant in MUTANTS
              if (mutant.promise == int(only) if only.isdigit() else only in mutant.mechanism)]
    counts = collections.Counter()
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = pool.map(functools.partial(judge, objects), chosen)
        for mutant, (verdict, detail) in zip(chosen, verdicts):
            counts[verdict] += 1
            print(f"{verdict:8} promise {mutant.promise}: {mutant.mechanism}\n{'':8} {detail}",
                  flush=True)
    print(f"{len(chosen)} mutants: {counts['killed']} killed, {counts['SURVIVED']} survived, "
          f"{counts['BROKEN']} broken")
    return not chosen or counts["killed"] < len(chosen)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--check", action="store_true", help="only see that every mutant applies")
    mode.add_argument("--objects", type=pathlib.Path, help="the build's folder of objects")
    parser.add_argument("--only", default="", help="a promise's number, or words of a mechanism")
    options = parser.parse_args()
    return check_all() if options.check else judge_all(options.objects.resolve(), options.only)


if __name__ == "__main__":
    sys.exit(main())
