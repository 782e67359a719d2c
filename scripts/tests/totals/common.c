// SPDX-License-Identifier: GPL-2.0
/* What the cases of this suite have in common. */
#include "totals.h"

struct tenant tenant_start(const char *name, int cpu)
{
	struct tenant tenant = { worker_start(NULL, cpu), cgroup_make("%s", name) };

	cgroup_join(tenant.path, tenant.worker.pid);
	return tenant;
}

void tenant_run(struct tenant *tenant)
{
	workers_take_turns(&tenant->worker, 1, SLICE, ROUNDS);
}

void tenant_remove(struct tenant *tenant)
{
	cgroup_join(CGROUP_ROOT, tenant->worker.pid);
	worker_stop(&tenant->worker);
	SYS(rmdir(tenant->path));
}

struct reading total_delta(const char *cgroup, const char *name, struct reading *last)
{
	struct reading before = *last;

	*last = total_of(cgroup, name);
	check_total_follows(before, *last);
	return (struct reading){
		.value = last->value - before.value,
		.enabled = last->enabled - before.enabled,
		.running = last->running - before.running,
	};
}

void check_exact_at(struct site site, const char *cgroup, uint64_t value)
{
	struct totals totals = totals_read(cgroup);

	if (!totals.count)
		fail_at(site, "%s is empty", totals_path(cgroup));
	for (int i = 0; i < totals.count; i++) {
		struct reading got = totals.of[i];

		/* No instruction takes less than a nanosecond. */
		if (got.value != value || got.running != got.enabled || got.enabled < value)
			fail_at(site, "%s of %s counted %lu for %lu, and ran %lu of %lu ns",
				totals.names[i], cgroup, got.value, value, got.running, got.enabled);
	}
}

int listed_counters(const char *part)
{
	char *table = file_read(MODULE_DEBUGFS "/events"), *row;
	int count = 0;

	while ((row = strsep(&table, "\n")))
		count += strstr(row, " cgroup_events ") && strstr(row, part);
	return count;
}

void pin_all_counters(int *fds)
{
	events_open(fds, general_counters(), pinned(of_kind(user_instructions(), 0)), on_cpu(0));
}

long interrupts_of(int cpu, const char *name)
{
	char *table = file_read("/proc/interrupts"), *row;
	long total = 0;

	CHECK_HAS(table, name);
	while ((row = strsep(&table, "\n"))) {
		if (!strstr(row, name))
			continue;
		row = strchr(row, ':') + 1;
		for (int column = 0; column < cpu; column++)
			strtol(row, &row, 10);
		total += atol(row);
	}
	return total;
}
