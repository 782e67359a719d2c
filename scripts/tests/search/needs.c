// SPDX-License-Identifier: GPL-2.0
/* Events with constraints, and what fits, as the driver itself says. */
#include "search.h"

#define ARM_LONG_EVENT		1	/* in config1 */
#define AMD_PAIR_EVENT		0x03
#define INTEL_PREC_DIST		0x01c0
#define INTEL_MEM_LOAD		0x01d1

/* No PMU here has room for 1 << NEED_BITS events with one need. */
#define NEED_BITS		3

/* The byte of a demand that no need has. */
#define OWN_CYCLES		NEEDS

enum answer { UNKNOWN, FITS, REFUSED };

enum need constrained_need(struct rng *rng)
{
	if (!strcmp(test_guest, "arm"))
		return rng_percent(rng, 50) ? CYCLES : PAIR;
	if (!strcmp(test_guest, "intel"))
		return CYCLES + rng_below(rng, FIRST_FOUR - CYCLES + 1);
	CHECK_STR(test_guest, "amd");
	return PAIR;
}

static struct perf_event_attr raw_event(uint64_t config)
{
	struct perf_event_attr attr = hw_event(config);

	attr.type = PERF_TYPE_RAW;
	return attr;
}

static struct perf_event_attr pair_event(int kind)
{
#ifdef __aarch64__
	struct perf_event_attr attr = of_kind(instructions(), kind);

	attr.config1 = ARM_LONG_EVENT;
	return attr;
#else
	return raw_event(AMD_PAIR_EVENT);
#endif
}

struct perf_event_attr event_with_need(enum need need, int kind)
{
	switch (need) {
	case CYCLES:
		return hw_event(PERF_COUNT_HW_CPU_CYCLES);
	case INSTRUCTIONS:
		return instructions();
	case REFERENCE:
		return hw_event(PERF_COUNT_HW_REF_CPU_CYCLES);
	case SECOND_ONLY:
		return raw_event(INTEL_PREC_DIST);
	case FIRST_FOUR:
		return raw_event(INTEL_MEM_LOAD);
	case PAIR:
		return pair_event(kind);
	default:
		return of_kind(instructions(), kind);
	}
}

/* A group with a pair shares nothing. Its other members are general, or for cycles. */
uint64_t demand_to_share(uint64_t demand)
{
	if (DEMAND_FOR(demand, PAIR))
		demand += DEMAND_FOR(demand, CYCLES) * (DEMAND(OWN_CYCLES) - DEMAND(CYCLES));
	return demand;
}

/* General events that compete at one time are all unlike. */
uint64_t demand_shared(uint64_t demand)
{
	for (int need = CYCLES; need < PAIR; need++)
		if (DEMAND_FOR(demand, need))
			demand -= (DEMAND_FOR(demand, need) - 1) * DEMAND(need);
	return demand - DEMAND_FOR(demand, OWN_CYCLES) * (DEMAND(OWN_CYCLES) - DEMAND(CYCLES));
}

/* The driver checks each new member of a group. The group's task never runs. */
static bool driver_takes(uint64_t demand)
{
	static struct worker sleeper;
	int fds[NEEDS << NEED_BITS], count = 0;
	bool taken = true;

	if (!sleeper.pid)
		sleeper = worker_start(NULL, 0);
	for (int need = 0; need < NEEDS; need++) {
		for (int i = 0; taken && i < DEMAND_FOR(demand, need); i++) {
			fds[count] = event_try(event_with_need(need, count), on_task(sleeper.pid, -1),
					       count ? fds[0] : -1);
			taken = fds[count] >= 0;
			CHECK(taken || (count && errno == EINVAL));
			count += taken;
		}
	}
	events_close(fds, count);
	return taken;
}

bool demand_fits(uint64_t demand)
{
	static uint8_t answers[1 << NEED_BITS * NEEDS];
	int index = 0;

	for (int need = 0; need < NEEDS; need++) {
		if (DEMAND_FOR(demand, need) >> NEED_BITS)
			return false;
		index = index << NEED_BITS | DEMAND_FOR(demand, need);
	}
	if (answers[index] == UNKNOWN)
		answers[index] = driver_takes(demand) ? FITS : REFUSED;
	return answers[index] == FITS;
}
