# SPDX-License-Identifier: GPL-2.0
"""Packaging, and its test."""
