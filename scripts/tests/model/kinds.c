// SPDX-License-Identifier: GPL-2.0
/* Each kind of the library is an event of its own that counts instructions. */
#include "proof.h"

static __attribute__((__noinline__)) uint64_t count_with(struct perf_event_attr attr)
{
	int fd = event_open(disabled(attr), SELF, -1);
	uint64_t count;

	count_loop(1000);
	count = event_count(fd);
	close(fd);
	return count;
}

PROOF(every_kind_counts_instructions, "exact")
{
	struct perf_event_attr attr = of_kind(user_instructions(), 0);
	uint64_t expected = count_with(user_instructions()), configs[EVENT_KINDS];

	CHECK_GT(expected, 1000);
	for (int kind = 0; kind < EVENT_KINDS; kind++, attr = next_kind(attr)) {
		context("kind %d, config %#llx", kind, attr.config);
		CHECK_EQ(count_with(attr), expected);
		configs[kind] = attr.config;
		for (int earlier = 0; earlier < kind; earlier++)
			CHECK(configs[earlier] != attr.config);
	}
}

/* The driver refuses a member for which no counter is left. */
PROOF(kinds_take_only_general_counters, "exact")
{
	int counters = profile()->general_counters;
	int leader = group_open(unlike(instructions()), SELF, counters);

	CHECK_EQ(general_counters(), counters);
	for (int kind = 0; kind < EVENT_KINDS; kind++) {
		context("kind %d", kind);
		CHECK_ERRNO(event_try(of_kind(instructions(), kind), SELF, leader), EINVAL);
	}
}

#ifdef __aarch64__
PROOF(only_the_documented_range_counts, "exact")
{
	struct perf_event_attr attr = of_kind(user_instructions(), 0);
	uint64_t expected = count_with(user_instructions());

	for (attr.config = 0xff; attr.config <= 0x400; attr.config++) {
		context("config %#llx", attr.config);
		CHECK_EQ(count_with(attr), attr.config == 0xff || attr.config == 0x400 ? 0 : expected);
	}
}
#endif
