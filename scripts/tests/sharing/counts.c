// SPDX-License-Identifier: GPL-2.0
/* Where the core writes a subscriber's count, and where a counter wraps. */
#include <sched.h>

#include "model.h"
#include "sharing.h"

TEST(reset_disturbs_nobody_else, SHARED)
{
	struct tenant tenant = tenant_start("home", 0);
	int parked[2], of_task[2], own[2];
	uint64_t before;

	copies_open(parked, 2, user_kind(0), tenant.cgroup);
	copies_open(of_task, 2, user_kind(0), tenant.task);
	copies_open(own, 2, user_kind(0), SELF);
	worker_spin(&tenant.worker, WORK);
	event_reset(parked[0]);
	event_reset(of_task[0]);
	CHECK_EXACT(parked[0], 0);
	worker_spin(&tenant.worker, WORK);
	CHECK_EXACT(parked[0], JOB);
	CHECK_EXACT(of_task[0], JOB);
	CHECK_EXACT(parked[1], 2 * JOB);
	CHECK_EXACT(of_task[1], 2 * JOB);

	before = event_count(own[1]);
	spin(WORK);
	event_reset(own[0]);
	CHECK_LT(event_count(own[0]), 200);
	CHECK_GT(event_count(own[1]), before + WORK);
}

#define CHILDREN	3
#define ROUNDS		20

static void take_turns(void *slice)
{
	for (int i = 0; i < ROUNDS; i++) {
		spin((long)slice);
		sched_yield();
	}
}

/* The children's contexts are clones, so each switch between two swaps their counts. */
TEST(inherit_stat_gives_each_child_its_own_count, SHARED_OR_NOT)
{
	struct perf_event_attr attr = inherited(user_kind(0));
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		struct reading reading;
	} *record;
	long overhead = 0, records = 0;
	pid_t children[CHILDREN];
	struct ring ring;

	attr.inherit_stat = 1;
	event_open(user_kind(0), on_cpu(0), -1);
	event_open(attr, on_task(0, 0), -1);
	ring = ring_map(event_open(attr, on_task(0, 0), -1), 1);
	run_realtime();
	for (int i = 0; i < CHILDREN; i++)
		children[i] = spawn(take_turns, (void *)((i + 1) * WORK));
	for (int i = 0; i < CHILDREN; i++)
		join(children[i]);

	while ((record = (void *)ring_next(&ring))) {
		for (int i = 0; i < CHILDREN; i++) {
			long beyond = record->reading.value - ROUNDS * (i + 1) * WORK;

			if (record->header.type != PERF_RECORD_READ || record->pid != children[i])
				continue;
			overhead = overhead ?: beyond;
			CHECK_RANGE(beyond, 1, WORK / 10);
			CHECK_EQ(beyond, overhead);
			records++;
		}
	}
	/* A child that exits with its parent's context writes no record. */
	CHECK_GE(records, CHILDREN - 1);
}

TEST(narrow_counters_wrap_in_every_state, SHARED, .tag = "narrow")
{
	struct tenant busy = tenant_start("busy", 0), asleep = tenant_start("asleep", 0);
	const long long_work = (1L << 32) + 100 * MS;
	int subscribers[] = {
		event_open(user_kind(0), busy.cgroup, -1), event_open(user_kind(0), busy.task, -1),
	};
	int parked_beside = event_open(user_kind(0), asleep.cgroup, -1);
	int parked_alone = event_open(user_kind(1), asleep.cgroup, -1);
	int warm = event_open(user_kind(2), asleep.task, -1);
	uint64_t interrupts = model_pmu_interrupts();

	worker_spin(&asleep.worker, WORK);
	worker_spin(&busy.worker, long_work);
	CHECK_GE(model_pmu_interrupts() - interrupts, 2);
	worker_spin(&asleep.worker, WORK);

	CHECK_EQ(module_stat("counters_started"), 3);
	CHECK_ALL_EXACT(subscribers, worker_cost(long_work, 1));
	CHECK_EXACT(parked_beside, 2 * JOB);
	CHECK_EXACT(parked_alone, 2 * JOB);
	CHECK_EXACT(warm, 2 * JOB);
}
