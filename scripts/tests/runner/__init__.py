# SPDX-License-Identifier: GPL-2.0
"""Finds the guest test suites, builds them, boots their guests and adds up the results."""
