# SPDX-License-Identifier: GPL-2.0
# Makes each overflow handler leave the counters running.
s/control\.0 & !PMCR_ENABLE/control.0/
/GLOBAL_CONTROL\.write(0);/d
s/running\.write(members, ENABLE)/running.write(members, 0)/
