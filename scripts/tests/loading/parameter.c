// SPDX-License-Identifier: GPL-2.0
/* The module parameter cgroup_events. */
#include "test.h"

#define LISTED "instructions:u"

TEST(list_is_counted_from_the_load, .tag = "exact", .modes = MANUAL)
{
	static const char *const params[] = {
		"cgroup_events=Instructions:U,cycles", "cgroup_events=\"instructions:u cycles\"",
	};
	char *home = cgroup_make("home");
	struct worker worker = worker_start(home, 0);

	for (int i = 0; i < ARRAY_SIZE(params); i++) {
		module_load(params[i]);
		CHECK_STR(module_get("cgroup_events"), "instructions:u,cycles");
		worker_spin(&worker, MS);
		CHECK_EQ(total_of(home, LISTED).value, worker_cost(MS, 1));
		module_prove("cgroup_charges");
		module_unload();
	}
	module_load("cgroup_events=");
	CHECK_STR(module_get("cgroup_events"), "");
}

TEST(bad_list_fails_the_load, .tag = "exact", .modes = MANUAL)
{
	char *absent = event_try(hw_event(PERF_COUNT_HW_REF_CPU_CYCLES), SELF, -1) < 0 ?
		       "ref-cycles" : "stalled-cycles-backend";
	char *lists[][2] = {
		{ "cycles,nonsense", "nonsense" },
		{ format("cycles,%s", absent), absent },
		{ kind_names(0, MAX_LISTED + 1, ""), kind_names(MAX_LISTED, 1, "") },
	};

	for (int i = 0; i < ARRAY_SIZE(lists); i++) {
		context("%s", lists[i][0]);
		new_log();
		CHECK_ERRNO(module_try_load(format("cgroup_events=%s", lists[i][0])), EINVAL);
		CHECK_HAS(new_log(), format("\"%s\"", lists[i][1]));
		CHECK(!module_is_loaded());
		CHECK_ERRNO(access(totals_path(CGROUP_ROOT), F_OK), ENOENT);
	}
	module_load("cgroup_events=" LISTED);
	spin_for(2 * tick_ns());
	module_prove("cgroup_charges");
}
