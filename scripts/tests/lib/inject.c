// SPDX-License-Identifier: GPL-2.0
/* Faults of the emulated hardware that the kernel rightly complains of. */
#include "model.h"
#include "test.h"

void inject_spurious_interrupt(uint64_t status)
{
	/* For each such line, scripts/vm excuses one NMI of unknown reason. */
	file_write("/dev/kmsg", "injecting a spurious interrupt\n");
	model_pmu_spurious_interrupt(status);
}
