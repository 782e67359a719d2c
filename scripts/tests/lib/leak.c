// SPDX-License-Identifier: GPL-2.0
/* Asking kmemleak. */
#include "test.h"

#define KMEMLEAK "/sys/kernel/debug/kmemleak"

/* It reports only objects that are five seconds old and that two scans found unchanged. */
void check_no_leak(void)
{
	for (int scan = 0; scan < 3; scan++) {
		sleep_ns(2 * SECOND);
		file_write(KMEMLEAK, "scan");
	}
	CHECK_STR(file_read(KMEMLEAK), "");
}
