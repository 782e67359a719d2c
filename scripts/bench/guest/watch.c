// SPDX-License-Identifier: GPL-2.0
/* The events that several scenarios open. */
#include "bench.h"

char *container(int number)
{
	return cgroup_make("pods/pod/%d", number);
}

int watch_containers(int cgroups, int events)
{
	int fd = -1;

	/* The running ones go last, or C would reschedule them at each open. */
	for (int number = cgroups - 1; number >= 0; number--) {
		struct target target = in_cgroup(container(number), 0);
		int fds[events];

		events_open(fds, events, counting(0), target);
		close(target.pid);
		fd = fds[0];
	}
	return fd;
}

int watch_self(int cpus, int events, struct perf_event_attr attr)
{
	int fds[events];

	for (int cpu = cpus - 1; cpu >= 0; cpu--)
		events_open(fds, events, attr, on_task(0, cpu));
	return fds[0];
}
