// SPDX-License-Identifier: GPL-2.0
/* The counters pause while the system sleeps. Only the debug kernel can. */
#include "totals.h"

TEST(counting_goes_on_after_a_suspend, LISTED, .tag = "sleep")
{
	struct tenant before = tenant_start("before", 0), after;
	struct reading last = total_of(CGROUP_ROOT, USER), gain;

	tenant_run(&before);
	/* The freezer would restart its system call. */
	cgroup_join(CGROUP_ROOT, before.worker.pid);
	file_write("/sys/module/suspend/parameters/pm_test_delay", "0");
	file_write("/sys/power/pm_test", "platform");
	file_write("/sys/power/state", "freeze");
	file_write("/sys/power/pm_test", "none");

	after = tenant_start("after", 0);
	tenant_run(&after);
	CHECK_EXACT(before.path, JOB);
	CHECK_EXACT(after.path, JOB);
	gain = total_delta(CGROUP_ROOT, USER, &last);
	CHECK_LT(gain.running, gain.enabled);
}
