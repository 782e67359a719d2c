# SPDX-License-Identifier: GPL-2.0
"""Host tests of the runner: nothing but a clean pass may count as one."""

import re
import tempfile
import unittest
from pathlib import Path

from tests.runner import ktap, suite


class Verdicts(unittest.TestCase):
    def test_each_kind_of_output(self) -> None:
        for output, status, expected in [
            ("KTAP version 1\n1..2\nok 1 a\n# note\nok 2 b", 0, [True, True]),
            ("ok 1 - a\n1..1", 0, [True]),
            ("1..2\nnot ok 1 a\nok 2 b", 1, [False, True]),
            ("1..1\nok 1 a # SKIP no PMU", 0, [False]),
            ("1..0 # SKIP no PMU", 0, [False]),
            ("1..0", 0, [False]),
            ("", 0, [False]),
            ("ok 1 a", 0, [True, False]),
            ("1..2\nok 1 a", 0, [True, False]),
            ("1..2\nok 1 a\nok 1 a", 0, [True, True, False]),
            ("1..1\nok 1 a", 139, [True, False]),
            ("1..1\nnot ok 1 a\nWARNING: CPU: 0", 1, [False, False]),
        ]:
            with self.subTest(output):
                self.assertEqual([r.passed for r in ktap.parse(output, status)], expected)

    def test_a_filter_may_leave_a_guest_no_cases(self) -> None:
        self.assertEqual(ktap.parse("1..0", 0, may_be_empty=True), [])

    def test_diagnostics_belong_to_the_next_result(self) -> None:
        results = ktap.parse("1..2\nok 1 a\n# why\nnot ok 2 b", 1)
        self.assertEqual([r.log for r in results], [[], ["# why"]])


class Declarations(unittest.TestCase):
    def load(self, text: str) -> list[suite.Guest]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "demo").mkdir()
            Path(folder, "demo/suite.toml").write_text(text)
            return suite.discover(Path(folder))

    def test_a_guest_boots_on_both_architectures(self) -> None:
        guests = self.load('[[guest]]\nname = "g"')
        self.assertEqual([str(g) for g in guests], ["demo/g/arm64", "demo/g/x86_64"])

    def test_every_tag_has_a_guest(self) -> None:
        """A case with a tag that no guest lists would never run, and nothing would say so."""
        tagged = re.compile(r'(?:\.tag = |#define TAG\s+|^(?:PROOF|\w+_TEST)\(\w+, )"(.+?)"', re.M)
        guests = suite.discover()
        for folder in {guest.folder for guest in guests}:
            listed = {tag for guest in guests if guest.folder == folder for tag in guest.tags}
            used = set(tagged.findall("".join(file.read_text() for file in folder.glob("*.[ch]"))))
            with self.subTest(folder.name):
                self.assertEqual(used - listed, set())

    def test_mistakes_are_named(self) -> None:
        for text, message in [
            ("", "expected"),
            ("[[guest]", "suite.toml"),
            ("[[guest]]", "needs a name"),
            ('[[guest]]\nname = "g"\ncpu = 2', "unknown key 'cpu'"),
            ('[[guest]]\nname = "g"\ncpus = "2"', "must be of type int"),
            ('[[guest]]\nname = "g"\nflags = [2]', "list of strings"),
            ('[[guest]]\nname = "g"\narch = ["riscv"]', "arm64, x86_64"),
            ('[[guest]]\nname = "g"\n[[guest]]\nname = "g"', "same name"),
        ]:
            with self.subTest(text), self.assertRaisesRegex(suite.SuiteError, message):
                self.load(text)
