// SPDX-License-Identifier: GPL-2.0
/* Once the counters run, a switch writes no register of the PMU. */
#include "model.h"
#include "sharing.h"

#define ROUNDS	20

/* Each worker runs between two spells of the idle task, or else they take turns. */
static void run(struct worker *workers, int count)
{
	for (int i = 0; count == 1 && i < ROUNDS; i++)
		worker_spin(workers, WORK);
	if (count > 1)
		workers_take_turns(workers, count, WORK, ROUNDS);
}

/* @fd counts the first worker. */
static void check_no_writes(struct worker *workers, int count, int fd)
{
	struct reading last;
	uint64_t writes;

	run(workers, count);
	last = event_read(fd);
	writes = model_pmu_writes();
	run(workers, count);
	writes = model_pmu_writes() - writes;
	if (test_mode == UNLOADED)
		CHECK_GE(writes, ROUNDS);
	else
		CHECK_EQ(writes, 0);
	CHECK_EQ(event_delta(fd, &last).value,
		 count == 1 ? ROUNDS * JOB : worker_cost(WORK, ROUNDS));
}

TEST(no_writes_to_and_from_idle, .modes = UNLOADED | FAIR, .proof = "groups_handed_over")
{
	struct tenant tenant = tenant_start("home", 0);

	check_no_writes(&tenant.worker, 1, group_open(user_kind(0), tenant.cgroup, 4));
}

TEST(no_writes_between_unlike_cgroups, .modes = UNLOADED | FAIR, .proof = "groups_handed_over")
{
	struct tenant a = tenant_start("a", 0), b = tenant_start("b", 0);

	group_open(user_kind(2), b.cgroup, 3);
	check_no_writes((struct worker []){ a.worker, b.worker }, 2,
			group_open(user_kind(0), a.cgroup, 2));
}

TEST(no_writes_between_mixed_groups, SHARED_OR_NOT)
{
	struct tenant a = tenant_start("a", 0), b = tenant_start("b", 0);
	struct perf_event_attr faults = sw_event(PERF_COUNT_SW_PAGE_FAULTS);
	int fd = group_open(user_kind(0), a.cgroup, 2);

	event_open(faults, a.cgroup, fd);
	event_open(user_kind(0), b.cgroup, event_open(faults, b.cgroup, -1));
	check_no_writes((struct worker []){ a.worker, b.worker }, 2, fd);
}

TEST(no_writes_for_a_task, SHARED_OR_NOT)
{
	struct worker worker = worker_start(NULL, 0);
	int fds[4];

	events_open(fds, ARRAY_SIZE(fds), user_kind(0), on_task(worker.pid, -1));
	check_no_writes(&worker, 1, fds[0]);
}
