# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# What the scripts that take a user's kernel tree share.

series=7.3

# Prints the version of the source or build tree $1, or nothing.
version_of() {
	cat "$1/include/config/kernel.release" 2>/dev/null ||
		sed -n 's/^\(VERSION\|PATCHLEVEL\) = //p' "$1/Makefile" 2>/dev/null | paste -sd.
}

is_served() {
	case $1 in
	"$series" | "$series"[!0-9]*) true ;;
	*) false ;;
	esac
}
