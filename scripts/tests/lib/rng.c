// SPDX-License-Identifier: GPL-2.0
/* SplitMix64, which gives good sequences from seeds as plain as 1, 2 and 3. */
#include "test.h"

uint64_t rng_next(struct rng *rng)
{
	uint64_t bits;

	rng->state += 0x9e3779b97f4a7c15;
	bits = rng->state;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

int rng_below(struct rng *rng, int limit)
{
	return rng_next(rng) % limit;
}

bool rng_percent(struct rng *rng, int percent)
{
	return rng_below(rng, 100) < percent;
}
