# SPDX-License-Identifier: GPL-2.0
"""The edits of the arm64 machine's device tree. The model suite boots the result."""

import re
import unittest

from toolchain import device_tree

SOURCE = """/ {
\ttimer { interrupts = <1 13 4 1 14 4>; };
\tpcie {
\t\tinterrupt-map-mask = <0x1800 0 0 7>;
\t\tinterrupt-map = <0 0 0 1 9 0 0 0 3 4 0 0 0 2 9 0 0 0 4 4>;
\t};
\tcpus { cpu-map { }; };
};"""


class Pmus(unittest.TestCase):
    def setUp(self):
        self.tree = device_tree.with_pmus(SOURCE, ["big", "little"], 4)

    def test_every_other_interrupt_is_for_all_cpus(self):
        self.assertIn("interrupts = <1 13 4 0 1 14 4 0>;", self.tree)
        self.assertIn("map = <0 0 0 1 9 0 0 0 3 4 0 0 0 0 2 9 0 0 0 4 4 0>;", self.tree)
        self.assertIn("mask = <0x1800 0 0 7>;", self.tree)

    def test_each_pmu_has_its_half_and_cpu_0s_comes_last(self):
        partitions = {
            label: re.findall(r"cpu@(\d+)", cpus)
            for label, cpus in re.findall(r"(\w+): .* affinity = <(.*)>", self.tree)
        }
        pmus = re.findall(r'"arm,(\w+)-pmu"; interrupts = <1 7 4 &(\w+)>', self.tree)
        self.assertEqual(
            [(core, partitions[label]) for core, label in pmus],
            [("little", ["2", "3"]), ("big", ["0", "1"])],
        )


class OfflineCpus(unittest.TestCase):
    def test_the_seventeenth_starts_a_cluster(self):
        tree = device_tree.with_offline_cpus(SOURCE, 15, 18)
        self.assertEqual(re.findall(r"reg = <(\d+)>", tree), ["15", "256", "257"])
        self.assertIn("/delete-node/ cpu-map;", tree)
