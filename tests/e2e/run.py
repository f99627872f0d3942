"""Runs the end-to-end tests that are named, or all of those in this folder or in SMD_TESTS."""
import os
import sys
import unittest
from pathlib import Path

folder = os.environ.get("SMD_TESTS", str(Path(__file__).parent))
loader = unittest.TestLoader()
suite = loader.loadTestsFromNames(sys.argv[1:]) if sys.argv[1:] else loader.discover(folder)
result = unittest.TextTestRunner(stream=sys.stdout, verbosity=2).run(suite)
failed = len(result.failures) + len(result.errors)
skipped = len(result.skipped)
print(f"{max(result.testsRun - failed - skipped, 0)} passed, {failed} failed, {skipped} skipped")
sys.exit(0 if result.wasSuccessful() and result.testsRun else 1)
