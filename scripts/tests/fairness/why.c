// SPDX-License-Identifier: GPL-2.0
/* What fdinfo, root's tables and the tracepoints tell, and to whom. */
#include <fcntl.h>

#include "lineup.h"
#include "status.h"

TEST(status_of_events_that_want_no_counter, .modes = LOADED)
{
	struct pair pair = pair_start();
	int running = count_unlike(SELF);
	int leader = event_open(disabled(unlike(instructions())), SELF, -1);

	check_status(running, "counting");
	check_status(event_open(unlike(instructions()), SELF, running), "counting");
	check_status(leader, "disabled");
	check_status(event_open(unlike(instructions()), SELF, leader), "disabled");
	check_status(count_unlike(pair.task[0]), "task-not-running");
	check_status(count_unlike(pair.cgroup[0]), "cgroup-not-running");
}

TEST(status_of_a_group_that_waits_its_turn, .modes = LOADED)
{
	int fds[2], waiting;

	set_mux_interval(1000);
	for (int i = 0; i < 2; i++)
		fds[i] = group_open(unlike(instructions()), on_cpu(0), COUNTERS);
	sleep_ns(10 * MS);
	waiting = event_is_running(fds[0]);
	check_status(fds[!waiting], "counting");
	check_status(fds[waiting], "waiting-its-turn");
}

TEST(status_behind_pinned_events, .modes = LOADED)
{
	int flexible = count_unlike(on_cpu(0));

	occupy_counters(COUNTERS);
	sleep_ns(20 * MS);
	check_status(flexible, "behind-pinned-events");
	check_status(event_open(pinned(unlike(instructions())), on_cpu(0), -1), "in-error");
}

TEST(status_of_a_group_that_one_pinned_event_keeps_out, .modes = LOADED)
{
	int big;

	occupy_counters(1);
	big = group_open(unlike(instructions()), on_cpu(0), COUNTERS);
	sleep_ns(20 * MS);
	check_status(big, "behind-pinned-events");
}

TEST(status_behind_cpu_events, .modes = LOADED)
{
	int task = count_unlike(SELF);

	group_open(unlike(instructions()), on_cpu(0), COUNTERS);
	spin(20 * MS);
	check_status(task, "behind-cpu-events");
}

TEST(status_names_no_obstacle_that_was_never_met_or_has_gone, .tag = "big-little", .modes = LOADED)
{
	struct worker worker = worker_start(NULL, 0);
	int here = count_unlike(on_task(worker.pid, 0)), there = count_on(on_task(worker.pid, 1));
	int fds[COUNTERS];

	events_open(fds, COUNTERS, unlike(instructions()), on_cpu(0));
	worker_spin(&worker, 20 * MS);
	check_status(here, "behind-cpu-events");
	check_status(there, "task-not-running");

	events_close(fds, COUNTERS);
	worker_spin(&worker, 20 * MS);
	check_status(here, "task-not-running");
}

TEST(status_beside_an_exclusive_group, .modes = LOADED)
{
	int shut_out = count_unlike(on_cpu(0));

	event_open(pinned(exclusive(unlike(instructions()))), on_cpu(0), -1);
	sleep_ns(20 * MS);
	check_status(shut_out, "exclusive-conflict");
}

/* Three groups take turns, so each waits for two intervals at a time. */
TEST(share_and_longest_wait_are_true, .modes = LOADED, .proof = "rotations")
{
	struct lineup *lineup = lineup_start(4);
	int always = event_open(pinned(unlike(instructions())), lineup->pair.task[0], -1);

	lineup_add(lineup, TASK, COUNTERS - 1, 3);
	lineup_run(lineup, 600);
	/* Time in which the task sleeps is no wait. */
	sleep_ns(SECOND);
	lineup_run(lineup, 400);
	for (int i = 0; i < 3; i++) {
		int fd = lineup->fds[i];

		CHECK_NEAR(fd_figure(fd, "share"), 100 * share_of(event_read(fd)), 0.11);
		CHECK_RANGE(fd_figure(fd, "longest_wait_us"), 7500, 2 * 3 * 4000);
	}
	CHECK_EQ(fd_figure(always, "share"), 100);
	CHECK_EQ(fd_figure(always, "longest_wait_us"), 0);
}

TEST(wait_that_has_not_ended_is_shown, .modes = LOADED)
{
	int fd;

	occupy_counters(COUNTERS);
	fd = count_unlike(on_cpu(0));
	sleep_ns(100 * MS);
	CHECK_EQ(fd_figure(fd, "share"), 0);
	CHECK_NEAR(fd_figure(fd, "longest_wait_us"), 100000, 5000);
}

TEST(wait_of_hours_is_shown, .modes = LOADED, .timeout = 6000)
{
	int fds[COUNTERS], fd;

	set_mux_interval(20000);
	events_open(fds, COUNTERS, pinned(unlike(instructions())), on_cpu(0));
	fd = count_unlike(on_cpu(0));
	sleep_ns(5000 * SECOND);
	CHECK_NEAR(fd_figure(fd, "longest_wait_us"), 5000e6, 1e6);
	events_close(fds, COUNTERS);
	event_disable(fd);
	event_enable(fd);
	check_status(fd, "counting");
	CHECK_NEAR(fd_figure(fd, "longest_wait_us"), 5000e6, 1e6);
}

TEST(time_on_another_cpu_is_no_wait, .tag = "big-little", .modes = LOADED)
{
	int fd = count_on(on_task(0, 0));

	for (int i = 0; i < 5; i++) {
		pin_to_cpu(i % 2);
		spin(10 * MS);
		check_status(fd, i % 2 ? "task-not-running" : "counting");
		CHECK_EQ(fd_figure(fd, "longest_wait_us"), 0);
	}
}

TEST(time_on_another_kind_of_core_is_no_wait, .tag = "big-little", .modes = LOADED)
{
	int fd = count_on(SELF);

	pin_to_cpu(cpu_count() - 1);
	spin(10 * MS);
	check_status(fd, "task-not-running");
	CHECK_EQ(fd_figure(fd, "longest_wait_us"), 0);
}

TEST(fdinfo_says_what_the_event_is, .modes = LOADED)
{
	int leader = event_open(pinned(user_instructions()), on_task(0, 0), -1);
	char *text = fd_text(event_open(instructions(), on_task(0, 0), leader));

	CHECK_STR(text_field(fd_text(leader), "rust_perf.modifiers"), "uD");
	CHECK_STR(text_field(text, "rust_perf.modifiers"), "-");
	CHECK_STR(text_field(text, "rust_perf.event"), "0:0x1");
	CHECK_STR(text_field(text, "rust_perf.cpu"), "0");
	CHECK_STR(text_field(text, "rust_perf.target"), format("task:%d", getpid()));
	CHECK_STR(text_field(text, "rust_perf.group"), format("%lu", event_id(leader)));
	CHECK_HAS(file_read(EVENTS_TABLE), format(" uD %d -", getpid()));
}

TEST(fdinfo_has_no_more_without_the_module, .modes = MANUAL)
{
	int fd = count_unlike(SELF);
	char *plain = fd_text(fd);

	CHECK(!strstr(plain, "rust_perf"));
	module_load("");
	sleep_ns(MS);
	check_status(fd, "counting");
	module_prove("sched_ins");
	module_unload();
	CHECK_STR(fd_text(fd), plain);
}

static void look_as_user(void *roots_event)
{
	char *own;

	become_user(1000);
	own = fd_text(count_unlike(SELF));
	CHECK_STR(text_field(own, "rust_perf.status"), "behind-pinned-events");
	CHECK(!strstr(own, "secret"));
	check_no_address(own);
	check_no_address(module_get("stats"));

	CHECK_ERRNO(open(format("/proc/%d/fdinfo/%d", getppid(), *(int *)roots_event), O_RDONLY),
		    EACCES);
	CHECK_ERRNO(open(EVENTS_TABLE, O_RDONLY), EACCES);
	CHECK_ERRNO(open(COUNTERS_TABLE, O_RDONLY), EACCES);
}

TEST(user_learns_only_about_own_events, .modes = LOADED)
{
	char *home = cgroup_make("secret");
	int fd;

	cgroup_join(home, 0);
	fd = group_open(pinned(unlike(instructions())), in_cgroup(home, 0), COUNTERS);
	join(spawn(look_as_user, &fd));
	/* The files protect themselves, also where debugfs is open to all. */
	CHECK_STR(run_shell("find " MODULE_DEBUGFS " -type f -perm /066", NULL), "");
}

static char *trace_of(const char *tracepoints, const char *command)
{
	run_shell(format("perf record -o /tmp/trace -qaB --synth=no --no-bpf-event -e '%s:%s' sh -c '%s'",
			 "rust_perf", tracepoints, command), NULL);
	return run_shell("perf script -i /tmp/trace -F event,trace", NULL);
}

TEST(perf_record_sees_each_tracepoint, .modes = FAIR, .proof = "rotations")
{
	static const char *const names[] = { "sched_in", "rotate", "cgroup_switch" };
	struct lineup *lineup = lineup_start(1);
	char *trace;

	lineup_add_to_both(lineup, 1, 8);
	lineup_add(lineup, TASK, 1, 1);
	for (int i = 0; i < 2; i++)
		worker_post(&lineup->pair.workers[i], 2 * MS, 100000);
	trace = trace_of("*", "sleep 0.03");
	for (int i = 0; i < ARRAY_SIZE(names); i++)
		CHECK_HAS(trace, format("rust_perf:rust_perf_%s: ", names[i]));
	CHECK(!strstr(trace, "FAILED TO PARSE"));
	check_no_address(trace);
}

TEST(perf_record_sees_a_fallback, .modes = MANUAL)
{
	module_load("");
	event_open(inherited(unlike(instructions())), SELF, -1);
	sleep_ns(MS);
	module_prove("sched_ins");
	CHECK_HAS(trace_of("rust_perf_fallback", "echo sched_in > " MODULE_DEBUGFS "/fail; sleep 0.2"),
		  "reason=injected error");
}
