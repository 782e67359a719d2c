# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings. "make lint" builds the pages."""

project = "rust_perf"
author = "The rust_perf maintainers"
highlight_language = "none"
html_show_copyright = False
