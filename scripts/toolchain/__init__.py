# SPDX-License-Identifier: GPL-2.0
"""Builds and caches all that a test guest needs, and boots it."""
