# SPDX-License-Identifier: GPL-2.0
"""Options that describe no machine are refused before anything is built."""

import unittest

from qemu.models import ModelError, cores, qemu_arguments


def arguments(arch="x86_64", cpus=1, pmu=None, rmids=None, options=(), patched=True):
    return qemu_arguments(arch, cpus, pmu, rmids, list(options), patched)


class Arguments(unittest.TestCase):
    def test_the_distributions_qemu_gets_none_of_our_properties(self):
        self.assertEqual(arguments("arm64", patched=False), ["-cpu", "cortex-a57", "-smp", "1"])
        self.assertEqual(arguments(patched=False), ["-cpu", "qemu64", "-smp", "1"])

    def test_a_setting_replaces_the_profiles(self):
        properties = arguments(options=["counters=2", "cpu-model=0x3d"])[1].split(",")
        self.assertEqual([p for p in properties if "counters" in p], ["x-pmu-counters=2"])
        self.assertEqual([p for p in properties if "model" in p], ["model=61"])

    def test_domains_are_sockets(self):
        _, cpu, _, topology = arguments(cpus=4, options=["l3-domains=2"])
        self.assertEqual(topology, "4,sockets=2")
        self.assertNotIn("sockets", cpu)

    def test_each_vendor_takes_its_most_rmids(self):
        self.assertIn("x-rdt-rmids=1024", arguments(rmids="1024")[1])
        self.assertIn("x-rdt-rmids=4096", arguments(pmu="amd-v2", rmids="4096")[1])

    def test_little_cores_are_a_second_cluster(self):
        self.assertEqual(
            arguments("arm64", cpus=4, pmu="big-little")[2:],
            ["-smp", "4,clusters=2", "-machine", "x-little-pmu-counters=4"],
        )
        self.assertEqual(cores("arm64", "big-little"), ["cortex-a57", "cortex-a53"])
        self.assertEqual(cores("arm64", None), [])

    def test_each_refusal_names_the_fix(self):
        for fix, given in [
            ("choose from intel-late", {"pmu": "pmuv3"}),
            ("choose from pmuv3", {"arch": "arm64", "pmu": "amd-v2"}),
            ("add --arch x86_64", {"arch": "arm64", "rmids": "8"}),
            ("from 1 to 4096", {"rmids": "0"}),
            ("from 1 to 4096", {"pmu": "amd-v2", "rmids": "4097"}),
            ("use an AMD profile", {"rmids": "1025"}),
            ("from 1 to 4096", {"rmids": "8", "options": ["rdt-tracked=0"]}),
            ("from 0 to 16", {"rmids": "8", "options": ["rdt-classes=17"]}),
            ("not 'many'", {"rmids": "many"}),
            ("choose from counters", {"options": ["colour=1"]}),
            ("from 1 to 8", {"options": ["counters"]}),
            ("add --rmids", {"options": ["rdt-scale=64"]}),
            ("change --cpus", {"cpus": 3, "options": ["l3-domains=2"]}),
            ("25 or more", {"pmu": "amd-v2", "rmids": "8", "options": ["rdt-width=24"]}),
            ("it has 6", {"pmu": "amd-legacy", "options": ["counters=4"]}),
            ("drop --stock-qemu", {"rmids": "8", "patched": False}),
            ("an even number, not 1", {"arch": "arm64", "pmu": "big-little"}),
            ("one kind of core", {"arch": "arm64", "pmu": "big-little", "patched": False}),
        ]:
            with self.subTest(given), self.assertRaisesRegex(ModelError, fix):
                arguments(**given)
