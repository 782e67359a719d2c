// SPDX-License-Identifier: GPL-2.0
/* PMU register accesses, which real and virtual hardware charge most for. */
#include "model.h"
#include "sampler.h"

#define SAMPLES		50
#define NEIGHBOURS	3

struct accesses {
	long reads;
	long writes;
};

/* What one sample costs with @siblings in its group, and @neighbours in a group of their own. */
static struct accesses per_interrupt(int siblings, int neighbours)
{
	struct sampler sampler = sampler_on_self(user_instructions(), PERIOD);
	int fds[siblings + neighbours + 1];
	uint64_t reads, writes;

	for (int i = 0; i < siblings; i++)
		fds[i] = event_open(user_instructions(), SELF, sampler.fd);
	for (int i = 0; i < neighbours; i++)
		fds[siblings + i] = event_open(user_instructions(), SELF, i ? fds[siblings] : -1);
	event_enable(sampler.fd);
	reads = model_pmu_reads();
	writes = model_pmu_writes();
	spin(SAMPLES * PERIOD + PERIOD / 2);
	reads = model_pmu_reads() - reads;
	writes = model_pmu_writes() - writes;
	event_disable(sampler.fd);

	sampler_check_complete(&sampler, 0);
	events_close(fds, siblings + neighbours);
	sampler_close(&sampler);
	return (struct accesses){ .reads = reads / SAMPLES, .writes = writes / SAMPLES };
}

static long accesses_per_interrupt(int neighbours)
{
	struct accesses cost = per_interrupt(0, neighbours);

	return cost.reads + cost.writes;
}

TEST(no_more_register_accesses_than_c, .tag = "exact", .modes = MANUAL)
{
	long alone, crowded, saved = guest_is("amd-v2") ? NEIGHBOURS : 0;

	run_realtime();
	alone = accesses_per_interrupt(0);
	crowded = accesses_per_interrupt(NEIGHBOURS);
	module_load("");
	CHECK_LE(accesses_per_interrupt(0), alone);
	CHECK_LE(accesses_per_interrupt(NEIGHBOURS), crowded - saved);
	CHECK_EQ(module_stat(HANDLED), 2 * SAMPLES);
}

/* With no status register, one read is the only way to learn that a counter has not overflowed. */
TEST(only_the_group_that_overflowed_is_stopped, .tag = "legacy", IN_RUST)
{
	const int members = 2, others = 2;
	struct accesses single, group, crowded;

	run_realtime();
	single = per_interrupt(0, 0);
	group = per_interrupt(members - 1, 0);
	crowded = per_interrupt(members - 1, others);
	note("a sample of a group of %d: %ld reads, %ld writes", members, group.reads, group.writes);

	CHECK_EQ(group.writes, single.writes + 2 * members);
	CHECK_EQ(crowded.writes, group.writes);
	CHECK_EQ(crowded.reads, group.reads + others);
}
