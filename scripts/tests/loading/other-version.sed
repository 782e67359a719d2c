# SPDX-License-Identifier: GPL-2.0
# A module that was written for other scheduling hooks.
s/const VERSION: u32 = [0-9]*;/const VERSION: u32 = 1000;/
