"""Runs the end-to-end tests that are named, or all of those in this folder or in SMD_TESTS.
SMD_WORKERS of them run at once, each in a process of its own."""
import io
import itertools
import os
import sys
import unittest
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def split(suite):
    """Each test alone, except that those which share their class's fixture stay together."""
    for kind, tests in itertools.groupby(flatten(suite), type):
        if kind.setUpClass.__func__ is unittest.TestCase.setUpClass.__func__:
            yield from tests
        else:
            yield unittest.TestSuite(tests)


def run(tests, stream):
    """Returns how many passed, failed and were skipped."""
    result = unittest.TextTestRunner(stream=stream, verbosity=2).run(tests)
    failed = len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses)
    skipped = len(result.skipped)
    return max(result.testsRun - failed - skipped, 0), failed, skipped


def run_part(index):
    text = io.StringIO()
    return run(parts[index], text), text.getvalue()


def run_parts(workers):
    """The failures are printed last, where they are looked for."""
    counts, failures = [(0, 0, 0)], []
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        for done in as_completed(pool.submit(run_part, index) for index in range(len(parts))):
            (passed, failed, skipped), text = done.result()
            counts.append((passed, failed, skipped))
            lines, _, summary = text.rpartition("\n" + "-" * 70 + "\n")
            if failed:
                failures.append(text)
            else:
                print(lines.rstrip(), f"({summary.split()[4]})", flush=True)
    print(*failures, sep="", end="")
    return map(sum, zip(*counts))


folder = os.environ.get("SMD_TESTS", str(Path(__file__).parent))
workers = int(os.environ.get("SMD_WORKERS", 1))
loader = unittest.TestLoader()
suite = loader.loadTestsFromNames(sys.argv[1:]) if sys.argv[1:] else loader.discover(folder)
parts = list(split(suite))
passed, failed, skipped = run_parts(workers) if workers > 1 else run(suite, sys.stdout)
print(f"{passed} passed, {failed} failed, {skipped} skipped")
sys.exit(0 if passed + skipped and not failed else 1)
