/* SPDX-License-Identifier: GPL-2.0 */
/* Whether groups got their counters at a cgroup switch without the driver's add. */
#ifndef RESUMED_H
#define RESUMED_H

#include "test.h"

/* That guest runs the stock policy with the module of handover.sed. */
static inline bool hands_over(void)
{
	return !strcmp(test_guest, "handover");
}

/* Shared counters resume groups, and so does a hand-over. The stock policy has neither. */
static inline bool resumes(void)
{
	return test_mode == FAIR || hands_over();
}

static inline void check_resumed(long least)
{
	if (resumes())
		CHECK_GE(module_stat("groups_handed_over"), least);
	else if (test_mode == STOCK)
		CHECK_EQ(module_stat("groups_handed_over") + module_stat("groups_shared"), 0);
}

#endif /* RESUMED_H */
