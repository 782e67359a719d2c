// SPDX-License-Identifier: GPL-2.0
/* rust-perf status */
#include "command.h"

TEST(status_shows_the_settings, .modes = STOCK, .params = "task_share=25")
{
	CHECK_HAS(rust_perf("status"), ": no counter in use");
	module_set("cgroup_events", LIST);
	CHECK_HAS(rust_perf("status"),
		  "state          attached\n"
		  "policy         stock\n"
		  "rotation       on\n"
		  "sharing        on\n"
		  "task_share     25\n"
		  "cgroup_events  " LIST "\n");
	CHECK_HAS(rust_perf("status --json"),
		  "\"settings\":{\"cgroup_events\":[\"instructions:u\",\"cycles:u\"],");
}

TEST(status_shows_who_shares_a_counter, .modes = FAIR, .proof = "groups_shared")
{
	char *text;

	module_set("cgroup_events", "instructions:u");
	event_open(user_instructions(), on_cpu(1), -1);
	text = rust_perf("status");
	CHECK_HAS(text, " on CPU 0: 1 counter in use\n"
			"  counts  instructions:u for cgroup_events\n");
	CHECK_HAS(text, format(" on CPU 1: 1 counter in use\n"
			       "  counts  instructions:u for cgroup_events and %s", own_name()));
	CHECK_HAS(rust_perf("status --json"), format("\"kind\":\"process\",\"pid\":%d}", getpid()));
}

TEST(status_shows_who_waits, .modes = FAIR)
{
	int counters = general_counters(), fds[counters + 2];
	char *text;

	events_open(fds, counters + 2, unlike(instructions()), on_cpu(1));
	text = rust_perf("status");
	CHECK_HAS(text, format(" on CPU 1: %d counters in use\n", counters));
	CHECK_EQ(occurrences(text, "\n  counts  r"), counters);
	CHECK_EQ(occurrences(text, "\n  waits   r"), 2);
}
