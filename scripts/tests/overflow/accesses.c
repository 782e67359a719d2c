// SPDX-License-Identifier: GPL-2.0
/* PMU register accesses, which real and virtual hardware charge most for. */
#include "model.h"
#include "sampler.h"

#define SAMPLES		50
#define NEIGHBOURS	3

static long accesses_per_interrupt(int neighbours)
{
	struct sampler sampler = sampler_on_self(user_instructions(), PERIOD);
	int fds[NEIGHBOURS];
	uint64_t accesses;

	events_open(fds, neighbours, user_instructions(), SELF);
	event_enable(sampler.fd);
	accesses = -(model_pmu_reads() + model_pmu_writes());
	spin(SAMPLES * PERIOD + PERIOD / 2);
	accesses += model_pmu_reads() + model_pmu_writes();
	event_disable(sampler.fd);

	sampler_check_complete(&sampler, 0);
	events_close(fds, neighbours);
	sampler_close(&sampler);
	return accesses / SAMPLES;
}

TEST(no_more_register_accesses_than_c, .tag = "status", .modes = MANUAL)
{
	long alone, crowded;

	run_realtime();
	alone = accesses_per_interrupt(0);
	crowded = accesses_per_interrupt(NEIGHBOURS);
	module_load("");
	CHECK_LE(accesses_per_interrupt(0), alone);
	CHECK_LE(accesses_per_interrupt(NEIGHBOURS), crowded - (guest_is("amd") ? NEIGHBOURS : 0));
	CHECK_EQ(module_stat(HANDLED), 2 * SAMPLES);
}
