// SPDX-License-Identifier: GPL-2.0
/* A machine without RDT. */
#include "rdt.h"

TEST(loads_without_the_pmu, .tag = "no-rdt", .modes = MANUAL)
{
	char *log, *line;

	new_log();
	module_load("");
	log = new_log();
	CHECK_HAS(log, "no rust_rdt PMU");
	line = strstr(log, "no rust_rdt PMU");
	CHECK(!strstr(line + 1, "no rust_rdt PMU"));
	CHECK_ERRNO(access(RDT_SYSFS, F_OK), ENOENT);

	close(event_open(instructions(), SELF, -1));
	module_prove("sched_ins");
	CHECK_EQ(module_stat("rmids_recycled"), 0);
}

TEST(bandwidth_cannot_be_listed, .tag = "no-rdt", .modes = FAIR, .proof = "cgroup_reads")
{
	static const char *const names[] = { "rust_rdt/total_bytes/", "rust_rdt/local_bytes/" };

	list_events("instructions");
	for (int i = 0; i < ARRAY_SIZE(names); i++) {
		new_log();
		CHECK_ERRNO(module_try_set("cgroup_events", format("cycles,%s", names[i])), EINVAL);
		CHECK_HAS(new_log(), names[i]);
		CHECK_STR(module_get("cgroup_events"), "instructions");
		CHECK_EQ(totals_read(CGROUP_ROOT).count, 1);
	}
}
