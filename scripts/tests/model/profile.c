// SPDX-License-Identifier: GPL-2.0
/* The kernel recognises each profile as the hardware that it stands for. */
#include "proof.h"

static const struct profile profiles[] = {
	{ "pmuv3", "PMU driver, 7 (0,8000003f) counters", 6, 6, 32 },
	{ "pmuv3p5", "PMU driver, 7 (0,8000003f) counters", 6, 6, 32 },
	{ "intel-late", "Skylake events, full-width counters, Intel PMU", 6, 5, 48, 8, 1, 1 },
	{ "intel-mid", "Gracemont events, full-width counters, Intel PMU", 6, 5, 48, 5, 2, 64 },
	{ "intel-early", "generic architected perfmon, Intel PMU", 6, 5, 48 },
	{ "intel-v1", "generic architected perfmon v1, core PMU", 4, 4, 40 },
	{ "intel-lbr", "Skylake events, 32-deep LBR, full-width counters", 6, 5, 48 },
	{ "amd-legacy", "... version:                   0", 6, 6, 48, 4, 1, 1 },
	{ "amd-v2", "... version:                   2", 6, 6, 48, 16, 2, 64 },
};

const struct profile *profile(void)
{
	for (int i = 0; i < ARRAY_SIZE(profiles); i++)
		if (!strcmp(profiles[i].guest, test_guest))
			return &profiles[i];
	FAIL("no profile for the guest \"%s\"", test_guest);
}

PROOF(driver_detects_the_pmu, "exact")
{
	CHECK_HAS(run_shell("dmesg | grep -E 'PMU|\\.\\.\\. version'", NULL), profile()->banner);
	CHECK_EQ(pmu_counters(), profile()->counters);
}
