# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# What the scripts that take a user's kernel tree share.

# Each has a folder in patches/. The others' hold only what differs from the first's.
served='7.3 6.18'

fail() {
	printf 'rust_perf: error: %s.\n  Fix: %s.\n' "$1" "$2" >&2
	exit 1
}

# Prints the version of the source tree $1, or nothing.
version_of() {
	sed -n 's/^\(VERSION\|PATCHLEVEL\) = //p' "$1/Makefile" 2>/dev/null | paste -sd.
}

# Prints the series of version $1, and fails if that is not served.
series_of() {
	for it in $served; do
		case $1 in
		"$it" | "$it"[!0-9]*) echo "$it" && return ;;
		esac
	done
	false
}

served_in_words() {
	echo "$served" | sed 's/ /.y or /g; s/$/.y/'
}

# Prints the patches that the series file in folder $1 names.
patches_in() {
	sed 's/ *#.*//; /^$/d' "$1/series"
}
