// SPDX-License-Identifier: GPL-2.0
/* Several CPUs: migration and hotplug. The cases themselves stay on CPU 0. */
#include <sched.h>

#include "pair.h"

#define CPUS 4

static void move_worker(struct worker *worker, int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	SYS(sched_setaffinity(worker->pid, sizeof(set), &set));
}

TEST(each_cpu_counts_its_part_of_a_migrating_task, .tag = "smp", .proof = "cgroup_cache_hits")
{
	char *home = cgroup_make("home");
	struct worker worker = worker_start(home, 0);
	int anywhere = count_on(on_task(worker.pid, -1)), task[CPUS], cgroup[CPUS];

	for (int cpu = 0; cpu < CPUS; cpu++) {
		task[cpu] = count_on(on_task(worker.pid, cpu));
		cgroup[cpu] = count_on(in_cgroup(home, cpu));
	}
	for (int step = 0; step < 3 * CPUS; step++) {
		move_worker(&worker, step % CPUS);
		worker_spin(&worker, (step % CPUS + 1) * MS);
	}
	for (int cpu = 0; cpu < CPUS; cpu++) {
		CHECK_EQ(event_count(task[cpu]), 3 * worker_cost((cpu + 1) * MS, 1));
		CHECK_EQ(event_count(cgroup[cpu]), event_count(task[cpu]));
	}
	CHECK_EQ(event_count(anywhere), events_total(task, CPUS));
}

/* The events of the other CPUs neither take counters here nor lose their turn there. */
TEST(each_cpu_rotates_its_own_events, .tag = "smp", .proof = "rotations")
{
	struct worker worker = worker_start(NULL, 0);
	int fds[CPUS][12];

	set_mux_interval(1);
	for (int i = 0; i < 12; i++) {
		struct perf_event_attr attr = unlike(user_instructions());

		for (int cpu = 0; cpu < CPUS; cpu++)
			fds[cpu][i] = event_open(attr, on_task(worker.pid, cpu), -1);
	}
	for (int cpu = 0; cpu < CPUS; cpu++) {
		move_worker(&worker, cpu);
		worker_spin(&worker, 48 * MS);
	}
	for (int cpu = 0; cpu < CPUS; cpu++) {
		context("CPU %d", cpu);
		CHECK_EQ(events_total(fds[cpu], 12), general_counters() * worker_cost(48 * MS, 1));
		for (int i = 0; i < 12; i++)
			CHECK_NEAR(event_count(fds[cpu][i]), general_counters() * 4 * MS, 6 * MS);
	}
}

TEST(unplugging_ends_cpu_events_and_spares_task_events, .tag = "smp")
{
	char *home = cgroup_make("home");
	struct worker worker = worker_start(home, 0);
	long job = worker_cost(MS, 1);

	for (int cpu = 1; cpu < CPUS; cpu++) {
		struct target cgroup = in_cgroup(home, cpu);
		int task = count_on(on_task(worker.pid, cpu));
		int old = group_open(unlike(user_instructions()), cgroup, 2), new;

		context("CPU %d", cpu);
		move_worker(&worker, cpu);
		worker_spin(&worker, MS);
		cpu_set_online(cpu, false);
		CHECK_ERRNO(event_try(instructions(), on_cpu(cpu), -1), ENODEV);
		worker_spin(&worker, MS);
		cpu_set_online(cpu, true);

		new = count_on(cgroup);
		move_worker(&worker, cpu);
		worker_spin(&worker, MS);
		CHECK_EQ(event_count(old), job);
		close(old);
		worker_spin(&worker, MS);
		CHECK_EQ(event_count(new), 2 * job);
		CHECK_EQ(event_count(task), 3 * job);
	}
}

TEST(busy_multiplexing_cpus_go_and_come_back, .tag = "smp", .proof = "rotations")
{
	struct worker worker = worker_start(cgroup_make("home"), 1);
	int fds[12], cpu_wide[12];

	set_mux_interval(1);
	events_open(fds, 12, unlike(user_instructions()), on_task(worker.pid, -1));
	for (int cpu = 1; cpu < CPUS; cpu++) {
		move_worker(&worker, cpu);
		worker_post(&worker, SLICE, ROUNDS);
		sleep_ns(2 * MS);
		cpu_set_online(cpu, false);
		worker_wait(&worker);
	}
	CHECK_EQ(rotated_total(fds, 12), general_counters() * (CPUS - 1) * JOB);

	for (int cpu = 1; cpu < CPUS; cpu++) {
		cpu_set_online(cpu, true);
		events_open(cpu_wide, 12, unlike(instructions()), on_cpu(cpu));
		sleep_ns(60 * MS);
		for (int i = 0; i < 12; i++)
			CHECK_NEAR(share_of(event_read(cpu_wide[i])),
				   general_counters() / 12.0, 0.15);
		cpu_set_online(cpu, false);
	}
}

TEST(cpu_that_was_offline_at_load_is_scheduled, .tag = "smp", .modes = MANUAL)
{
	char *home = cgroup_make("home");
	struct worker worker;
	int fd;

	cpu_set_online(2, false);
	module_load("");
	cpu_set_online(2, true);
	worker = worker_start(home, 2);
	fd = count_on(in_cgroup(home, 2));
	worker_spin(&worker, MS);
	CHECK_EQ(event_count(fd), worker_cost(MS, 1));
	module_prove("cgroup_cache_hits");
	cpu_set_online(2, false);
	module_unload();
}
