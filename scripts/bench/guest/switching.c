// SPDX-License-Identifier: GPL-2.0
/* The cgroups and the turns that the scenarios of a cgroup switch have in common. */
#include "bench.h"

void make_containers(int count)
{
	for (int i = 0; i < count; i++)
		container((i + count / 2) % count);
}

char *nested(int number, int depth)
{
	char *name = format("pods/pod/%d", number);

	while (depth--)
		name = format("%s/n", name);
	return cgroup_make("%s", name);
}

struct cost start_switching(const char *partner)
{
	partner_start(partner);
	cgroup_join(container(0), 0);
	set_mux_interval(4);
	return baseline(yield_rounds, SWITCH_ROUNDS);
}

void switch_figures(struct cost idle)
{
	cost_figures(cost_per(measure(yield_rounds, SWITCH_ROUNDS), idle, 2 * SWITCH_ROUNDS));
}
