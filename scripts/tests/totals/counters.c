// SPDX-License-Identifier: GPL-2.0
/* Listed events share counters with like events, and take turns with unlike ones. */
#include "totals.h"

#define LONG_ROUNDS	(20 * ROUNDS)
#define LONG_JOB	worker_cost(SLICE, LONG_ROUNDS)

TEST(each_cpu_has_one_event_for_each_name, CHARGED, .tag = "smp")
{
	list_events("instructions,cycles:u");
	for (int i = 0; i < 10; i++) {
		struct tenant tenant = tenant_start(format("%d", i), i % 2);

		worker_spin(&tenant.worker, 2);
	}
	CHECK_EQ(listed_counters(""), 4);
	CHECK_EQ(listed_counters(" 0 cpu 0:0x1 "), 1);
	CHECK_EQ(listed_counters(" 1 cpu 0:0x1 "), 1);
	CHECK_EQ(listed_counters(" counting "), 4);
}

TEST(full_list_shares_with_like_events, .modes = FAIR, .proof = "groups_shared")
{
	struct tenant tenant = tenant_start("home", 0);
	struct target targets[] = { in_cgroup(tenant.path, 0), on_task(tenant.worker.pid, -1) };
	struct perf_event_attr first = of_kind(user_instructions(), 0);
	int count = general_counters(), machine[count], fds[2][count];

	list_events(kind_names(0, count, ":u"));
	events_open(machine, count, first, on_cpu(0));
	for (int i = 0; i < 2; i++)
		events_open(fds[i], count, first, targets[i]);
	tenant_run(&tenant);

	CHECK_EXACT(tenant.path, JOB);
	for (int i = 0; i < count; i++) {
		CHECK_EQ(event_count(fds[0][i]), JOB);
		CHECK_EQ(event_count(fds[1][i]), JOB);
		CHECK_EQ(share_of(event_read(machine[i])), 1);
	}
	module_prove("cgroup_charges");
}

/* Each event has had about @share of LONG_JOB. Returns the sum of the counts. */
static uint64_t check_turns(const char *cgroup, double share)
{
	struct totals totals = totals_read(cgroup);
	uint64_t sum = 0;

	for (int i = 0; i < totals.count; i++) {
		context("%s", totals.names[i]);
		CHECK_EQ(totals.of[i].enabled, totals.of[0].enabled);
		CHECK_NEAR(share_of(totals.of[i]), share, 0.15);
		CHECK_NEAR(totals.of[i].value / share_of(totals.of[i]), LONG_JOB, LONG_JOB / 20);
		sum += totals.of[i].value;
	}
	return sum;
}

TEST(kinds_that_do_not_fit_take_turns, .modes = LOADED, .proof = "rotations")
{
	struct tenant tenant = tenant_start("home", 0);

	set_mux_interval(1);
	list_events(kind_names(0, 2 * general_counters(), ":u"));
	workers_take_turns(&tenant.worker, 1, SLICE, LONG_ROUNDS);
	CHECK_EQ(check_turns(tenant.path, 0.5), general_counters() * LONG_JOB);
	module_prove("cgroup_charges");
}

TEST(list_takes_turns_with_unlike_cpu_events, CHARGED)
{
	struct tenant tenant = tenant_start("home", 0);
	int count = general_counters(), fds[count];

	set_mux_interval(1);
	list_events(kind_names(0, count, ":u"));
	events_open(fds, count, of_kind(user_instructions(), count), on_cpu(0));
	workers_take_turns(&tenant.worker, 1, SLICE, LONG_ROUNDS);
	CHECK_GT(check_turns(tenant.path, 0.5), 0);
	for (int i = 0; i < count; i++)
		CHECK_NEAR(share_of(event_read(fds[i])), 0.5, 0.15);
}

TEST(time_behind_pinned_events_is_not_running, CHARGED)
{
	struct tenant tenant = tenant_start("home", 0);
	int count = general_counters(), fds[count];
	char *name = kind_names(count, 1, ":u");
	struct reading last = {}, gain;

	list_events(name);
	pin_all_counters(fds);
	tenant_run(&tenant);
	gain = total_delta(tenant.path, name, &last);
	CHECK_GT(gain.enabled, JOB);
	CHECK_EQ(gain.running, 0);
	CHECK_EQ(gain.value, 0);

	close(fds[0]);
	tenant_run(&tenant);
	gain = total_delta(tenant.path, name, &last);
	CHECK_EQ(gain.running, gain.enabled);
	CHECK_EQ(gain.value, JOB);
}
