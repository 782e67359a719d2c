// SPDX-License-Identifier: GPL-2.0
/* Which group holds counters when, as user space sees it in time_running. */
#include "bench.h"

#define INTERVAL_MS	4
#define SLOTS_PER_MS	2

static const struct {
	const char *name;
	int size;
	bool pinned;
} groups[] = {
	{ "pinned event", 1, true },
	{ "group of 6 (cannot fit)", 6 },
	{ "group of 3", 3 },
	{ "group of 3", 3 },
	{ "group of 2", 2 },
	{ "single event", 1 },
	{ "single event", 1 },
	{ "single event", 1 },
};

/* Prints a line for each group: its size, a 1 for each slot that it ran in, and its name. */
SCENARIO(timeline, "MILLISECONDS")
{
	int fds[ARRAY_SIZE(groups)], slots = arg[0] * SLOTS_PER_MS;
	struct reading last[ARRAY_SIZE(groups)] = {};
	char *ran[ARRAY_SIZE(groups)];
	uint64_t start;

	set_mux_interval(INTERVAL_MS);
	for (int g = 0, kind = 0; g < ARRAY_SIZE(groups); g++) {
		struct perf_event_attr attr = counting(kind);

		attr.pinned = groups[g].pinned;
		fds[g] = group_open(attr, on_cpu(0), groups[g].size);
		kind += groups[g].size;
		ran[g] = calloc(slots + 1, 1);
	}
	start = now_ns();
	for (int g = 0; g < ARRAY_SIZE(groups); g++)
		event_delta(fds[g], &last[g]);
	for (int slot = 0; slot < slots; slot++) {
		spin_for(start + (slot + 1) * MS / SLOTS_PER_MS - now_ns());
		for (int g = 0; g < ARRAY_SIZE(groups); g++)
			ran[g][slot] = share_of(event_delta(fds[g], &last[g])) > 0.5 ? '1' : '0';
	}
	for (int g = 0; g < ARRAY_SIZE(groups); g++)
		printf("group %d %s %s\n", groups[g].size, ran[g], groups[g].name);
}
