"""One mechanism, the edit that disables it, and the test that must notice."""

import dataclasses
import pathlib
import re

ROOT = pathlib.Path(__file__).resolve().parents[2]


class Broken(Exception):
    """The mutant shows nothing, because it cannot be applied, built or run."""


@dataclasses.dataclass
class Mutant:
    promise: int
    mechanism: str
    place: str  # "FILE FUNCTION"
    old: str  # occurs once in that function, whatever its spacing; "" is the start of its body
    new: str
    test: str  # "PROGRAM CASE", of tests/unit

    @property
    def path(self):
        return self.place.split()[0]

    def source(self):
        """The file's text with the edit made. The file itself is left alone."""
        path, function = self.place.split()
        if not (ROOT / path).is_file():
            raise Broken(f"there is no {path}")
        text = (ROOT / path).read_text()
        body = re.search(rf"^\w[^\n(]*\b{function}\([^;{{]*\)\n{{\n(.*?)^}}", text, re.M | re.S)
        if not body:
            raise Broken(f"{path} has no function {function}")
        pattern = r"\s+".join(map(re.escape, self.old.split())) or r"\A"
        edited, count = re.subn(pattern, lambda _: self.new, body[1])
        if count != 1:
            raise Broken(f"{function} in {path} has `{self.old}` {count} times, and not once")
        return text[:body.start(1)] + edited + text[body.end(1):]

    def check(self):
        """Raises Broken unless the edit applies and the test exists."""
        program, case = self.test.split(maxsplit=1)
        tests = ROOT / "tests/unit" / f"{program}.c"
        self.source()
        if not tests.is_file() or case.split()[-1] not in tests.read_text():
            raise Broken(f"tests/unit/{program}.c has no case {case}")
