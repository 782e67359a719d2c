// SPDX-License-Identifier: GPL-2.0
/* Making one chosen slab allocation fail. */
#include <fcntl.h>

#include "test.h"

#define FAILSLAB "/sys/kernel/debug/failslab"

int allocation_fail(pid_t pid, int nth)
{
	int trigger = SYS(open(format("/proc/%d/fail-nth", pid), O_RDWR | O_CLOEXEC));

	file_write(FAILSLAB "/ignore-gfp-wait", "N");
	file_write(FAILSLAB "/verbose", "0");
	SYS(dprintf(trigger, "%d", nth));
	return trigger;
}

bool allocation_has_failed(int trigger)
{
	char left[16] = "";

	SYS(pread(trigger, left, sizeof(left) - 1, 0));
	SYS(write(trigger, "0", 1));
	close(trigger);
	return !atoi(left);
}
