// SPDX-License-Identifier: GPL-2.0
/* Each case fails, with the module unloaded, on a kernel without the patch that it names. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "pair.h"

#define WAITING 12

static void check_all_get_a_turn(const int *fds, void (*wait)(long), int interval_ms)
{
	struct reading last[WAITING];

	for (int i = 0; i < WAITING; i++)
		last[i] = event_read(fds[i]);
	wait(3 * WAITING * interval_ms * MS);
	for (int i = 0; i < WAITING; i++) {
		context("event %d", i);
		CHECK_GT(event_delta(fds[i], &last[i]).running, 0);
	}
}

/* "perf: Detach the siblings of a leader that was unplugged" */
TEST(sibling_outlives_an_unplugged_leader)
{
	int leader = event_open(instructions(), on_cpu(1), -1), sibling;

	cpu_set_online(1, false);
	cpu_set_online(1, true);
	sibling = event_open(instructions(), on_cpu(1), leader);
	close(leader);

	/* A promoted sibling waits for the next rescheduling. */
	pin_to_cpu(1);
	event_disable(sibling);
	event_enable(sibling);
	spin_for(10 * MS);
	CHECK_GE(event_count(sibling), MS);
}

/* "perf: Resume rotation after a fork that fails" */
TEST(rotation_outlives_a_failed_fork, .proof = "rotations")
{
	struct perf_event_attr probe = inherited(disabled(sw_event(0)));
	char path[] = "/proc/self/exe";
	int fds[WAITING];

	probe.type = atoi(file_read("/sys/bus/event_source/devices/uprobe/type"));
	probe.uprobe_path = (uintptr_t)path;
	set_mux_interval(1);
	event_open(probe, SELF, -1);
	events_open(fds, WAITING, unlike(instructions()), SELF);

	/* Inheriting the probe looks its file up again. */
	strcpy(path, "/no/such/file");
	CHECK_ERRNO(fork(), ENOENT);
	check_all_get_a_turn(fds, spin_for, 1);
}

/* "perf: Cancel multiplexing timers that outlive their CPU or PMU" */
TEST(rotation_outlives_a_quick_replug, .proof = "rotations")
{
	int fds[WAITING];

	set_mux_interval(200);
	events_open(fds, WAITING, unlike(instructions()), on_cpu(1));
	cpu_set_online(1, false);
	cpu_set_online(1, true);
	events_close(fds, WAITING);

	events_open(fds, WAITING, unlike(instructions()), on_cpu(1));
	check_all_get_a_turn(fds, sleep_ns, 200);
}

/* "perf: Start a software sibling that joins a running group" */
TEST(sibling_of_another_software_pmu_counts_at_once)
{
	struct perf_event_attr faults = sw_event(PERF_COUNT_SW_PAGE_FAULTS);
	int leader = event_open(sw_event(PERF_COUNT_SW_CPU_CLOCK), on_cpu(0), -1);
	int opened = event_open(faults, on_cpu(0), leader), enabled;

	touch_pages(10);
	CHECK_GE(event_count(opened), 10);
	enabled = event_open(disabled(faults), on_cpu(0), leader);
	event_enable(enabled);
	touch_pages(10);
	CHECK_GE(event_count(enabled), 10);
}

/* "perf: Start a CPU's context with its first event" */
TEST(cpu_event_counts_beside_an_idle_cgroup)
{
	int fd;

	run_realtime();
	count_on(in_cgroup(cgroup_make("idle"), 0));
	fd = event_open(disabled(user_instructions()), on_cpu(0), -1);
	event_enable(fd);
	spin(MS);
	CHECK_GE(event_count(fd), MS);
}

/* "cgroup: Enable implicit controllers below the root from the start" */
TEST(cgroup_has_events_before_any_controller_is_enabled)
{
	char *path = cgroup_make("first");
	int fd;

	/* On a real machine, the init system has enabled some. */
	if (*test_guest)
		CHECK_STR(file_read(CGROUP_ROOT "/cgroup.subtree_control"), "");
	fd = count_on(in_cgroup(path, 0));
	cgroup_join(path, 0);
	spin(MS);
	CHECK_GE(event_count(fd), MS);
}

static void exec_when_told(void *go)
{
	pin_to_cpu(1);
	while (!__atomic_load_n((bool *)go, __ATOMIC_RELAXED))
		;
	SYS(execl("/bin/true", "true", NULL));
}

/* "perf: Fix races between remove_on_exec and an event's owner" */
TEST(owner_enables_its_events_during_an_exec, .tag = "racing", .modes = UNLOADED | FAIR)
{
	struct perf_event_attr attr = sw_event(PERF_COUNT_SW_PAGE_FAULTS);
	bool *go = shared_alloc(sizeof(*go));

	attr.remove_on_exec = 1;
	for (int round = 0; round < 20; round++) {
		int fds[CROWD], status;
		pid_t child;

		*go = false;
		child = spawn(exec_when_told, go);
		events_open(fds, CROWD, attr, on_task(child, -1));
		__atomic_store_n(go, true, __ATOMIC_RELAXED);
		while (!SYS(waitpid(child, &status, WNOHANG)))
			SYS(prctl(PR_TASK_PERF_EVENTS_ENABLE));
		CHECK_EQ(status, 0);
		events_close(fds, CROWD);
	}
}
