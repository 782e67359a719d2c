// SPDX-License-Identifier: GPL-2.0
/* A read disturbs no CPU, is recent, and never gives less than the one before. */
#include <signal.h>
#include <sys/wait.h>

#include "totals.h"

#define READS		50
#define LIVES		100
/* From a tick's being due to its charge. */
#define TICK_LATENCY	(100 * US)

static long cross_calls(void)
{
	return interrupts_of(1, "Function call") + interrupts_of(1, "IRQ work") +
	       interrupts_of(1, "Rescheduling");
}

TEST(read_interrupts_no_cpu, LISTED, .tag = "smp")
{
	struct tenant tenant = tenant_start("home", 1);
	int fd = event_open(user_instructions(), in_cgroup(tenant.path, 1), -1);
	struct reading last = {};
	long before;

	worker_post(&tenant.worker, 100 * SECOND, 1);
	sleep_ns(2 * tick_ns());
	total_delta(tenant.path, USER, &last);
	before = cross_calls();
	for (int i = 0; i < READS; i++) {
		total_of(i % 2 ? tenant.path : CGROUP_ROOT, USER);
		sleep_ns(200 * US);
	}
	/* The rest of the kernel sends one or two in this time. */
	CHECK_LE(cross_calls() - before, READS / 10);
	CHECK_GT(total_delta(tenant.path, USER, &last).value, 0);

	/* The control: reads of an event do show there, though one interrupt may serve two. */
	before = cross_calls();
	for (int i = 0; i < READS; i++) {
		event_read(fd);
		sleep_ns(200 * US);
	}
	CHECK_GE(cross_calls(), before + READS / 2);
}

/* @fd is an event of the cgroup, whose task never leaves its CPU. */
static void check_reads_are_recent(const char *cgroup, int fd, void (*wait)(long))
{
	for (int i = 0; i < READS; i++) {
		struct reading before, total;

		wait(tick_ns() / 7);
		before = event_read(fd);
		total = total_of(cgroup, USER);
		CHECK_RANGE(total.value, (double)before.value - tick_ns() - TICK_LATENCY,
			    event_count(fd));
		CHECK_GE(total.enabled + tick_ns() + TICK_LATENCY, before.enabled);
		CHECK_EQ(total.running, total.enabled);
	}
	CHECK_GT(event_count(fd), 3 * tick_ns());
}

TEST(own_total_is_at_most_a_tick_old, LISTED)
{
	char *home = cgroup_make("top/home"), *top = cgroup_make("top");
	int fd = event_open(user_instructions(), in_cgroup(top, 0), -1);

	run_realtime();
	cgroup_join(home, 0);
	check_reads_are_recent(top, fd, spin_for);
}

TEST(total_of_another_cpu_is_at_most_a_tick_old, LISTED, .tag = "smp")
{
	struct tenant tenant = tenant_start("home", 1);
	int fd = event_open(user_instructions(), in_cgroup(tenant.path, 1), -1);

	worker_post(&tenant.worker, 100 * SECOND, 1);
	check_reads_are_recent(tenant.path, fd, sleep_ns);
}

static void live_in_new_cgroups(void *unused)
{
	pin_to_cpu(1);
	for (int i = 0; i < LIVES; i++) {
		char *leaf = cgroup_make("top/%d/leaf", i), *middle = cgroup_make("top/%d", i);

		cgroup_join(leaf, 0);
		spin(SLICE);
		sleep_ns(100 * US);
		cgroup_join(CGROUP_ROOT, 0);
		SYS(rmdir(leaf));
		SYS(rmdir(middle));
	}
}

TEST(no_figure_falls_while_cgroups_come_and_go, LISTED, .tag = "smp", .timeout = 600)
{
	char *paths[2] = { CGROUP_ROOT, cgroup_make("top") };
	struct reading last[2] = {};
	siginfo_t ended = {};
	int rises = 0;
	pid_t child;

	set_mux_interval(1);
	list_events(format("%s,%s", USER, kind_names(0, general_counters() + 1, "")));
	child = spawn(live_in_new_cgroups, NULL);
	while (!SYS(waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT)) && !ended.si_pid) {
		total_delta(paths[0], USER, &last[0]);
		rises += total_delta(paths[1], USER, &last[1]).enabled > 0;
		sleep_ns(50 * US);
	}
	join(child);
	CHECK_GT(rises, 1);
	CHECK_GT(last[1].value, 0);
}
