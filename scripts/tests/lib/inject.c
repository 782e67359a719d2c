// SPDX-License-Identifier: GPL-2.0
/* Faults that the kernel rightly complains of. */
#include "model.h"
#include "test.h"

void expect_warning(const char *function)
{
	char *line = format("expecting a warning at %s\n", function);

	file_write("/dev/kmsg", line);
	free(line);
}

void inject_spurious_interrupt(uint64_t status)
{
	expect_warning(UNKNOWN_NMI);
	model_pmu_spurious_interrupt(status);
}
