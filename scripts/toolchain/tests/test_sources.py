# SPDX-License-Identifier: GPL-2.0
"""Against a mirror in a folder, whose Linux is a Makefile alone."""

import unittest
from unittest import mock

from toolchain import cache, root, served, source_index, sources
from toolchain.host import SetupError

PUBLISH = r"""
for version; do
    release=${version%%-*}
    mkdir -p linux/debian/source
    echo "$release" | awk -F. '{ print "VERSION = " $1 "\nPATCHLEVEL = " $2 "\nSUBLEVEL = " $3 }' \
        >linux/Makefile
    [ -e "linux_$release.orig.tar.xz" ] || tar -cJf "linux_$release.orig.tar.xz" linux/Makefile
    echo '3.0 (quilt)' >linux/debian/source/format
    printf 'Source: linux\nMaintainer: t <t@localhost>\n\nPackage: linux\nArchitecture: all\n' \
        >linux/debian/control
    printf 'linux (%s) trixie; urgency=low\n\n  * T.\n\n -- t <t@localhost>  %s\n' \
        "$version" "$(date -R)" >linux/debian/changelog
    dpkg-source -b linux
    rm -r linux
done
dpkg-scansources . >Sources
"""


class Mirror(unittest.TestCase):
    def mirror(self, *versions):
        root.install("dpkg-dev")
        top = self.enterContext(cache.scratch())
        (top / "mirror").mkdir()
        root.output(["sh", "-ec", PUBLISH, "sh", *versions], top / "mirror")
        for owner, name, value in (
            (source_index, "ENTRY", f"deb-src [trusted=yes] copy:{top}/mirror ./\n"),
            (source_index, "LISTS", top / "index"),
            (sources, "FOLDER", top / "sources"),
            (sources, "_given", lambda: None),
        ):
            self.enterContext(mock.patch.object(owner, name, value))
        self.say = self.enterContext(mock.patch.object(sources, "say"))
        for remembered in (sources.choose, source_index._versions):
            remembered.cache_clear()
            self.addCleanup(remembered.cache_clear)

    def test_the_release_that_the_patches_were_written_on(self):
        written_on = served.written_on("7.3")
        self.mirror(f"{written_on}-1~bpo13+1", "7.3.99-1~bpo13+1", "7.4.1-1~bpo13+1")
        self.assertEqual(sources.release_of(sources.linux()), written_on)
        self.say.assert_not_called()

    def test_without_7_3_the_long_term_series(self):
        self.mirror("6.18.9-1~bpo13+1", "6.18.100-1~bpo13+1", "7.30.1-1~bpo13+1")
        self.assertEqual(sources.release_of(sources.linux()), "6.18.100")
        self.assertIn("no longer has Linux 7.3: using 6.18", self.say.call_args.args[0])
        with self.assertRaisesRegex(SetupError, "has no Linux 7.3.y. Set KSRC"):
            sources.linux("7.3")

    def test_without_either(self):
        self.mirror("7.4.1-1~bpo13+1")
        with self.assertRaisesRegex(SetupError, "has no Linux 7.3.y or 6.18.y. Set KSRC"):
            sources.linux()
