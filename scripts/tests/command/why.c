// SPDX-License-Identifier: GPL-2.0
/* rust-perf why. Each case sets up a cause, and the tool that it asks about is the case itself. */
#include "command.h"

#define MAX_RATE	"/proc/sys/kernel/perf_event_max_sample_rate"

static char *ask(pid_t pid)
{
	return rust_perf("%s", why(pid));
}

static void check_cause(pid_t pid, const char *cause)
{
	CHECK_HAS(rust_perf("%s --json", why(pid)), format("\"cause\":\"%s\"", cause));
}

static void fill_pmu(struct perf_event_attr attr, int cpu)
{
	int fds[general_counters()];

	events_open(fds, ARRAY_SIZE(fds), unlike(attr), on_cpu(cpu));
}

TEST(why_has_nothing_against_events_that_count, .modes = FAIR)
{
	struct worker worker = busy_worker(NULL, 0);

	CHECK_STR(ask(getpid()),
		  format("Process %d has no perf events, and none watches it.", getpid()));
	for (int cpu = 0; cpu < 2; cpu++) {
		event_open(instructions(), on_cpu(cpu), -1);
		event_open(user_instructions(), on_task(worker.pid, cpu), -1);
	}
	CHECK_STR(ask(getpid()), "Counting all the time: instructions and instructions:u.");
	CHECK_STR(ask(worker.pid), "Counting all the time: instructions:u.");
}

TEST(why_merges_the_copies_that_take_turns, .modes = LOADED, .proof = "rotations")
{
	int kinds = general_counters() + 2, fds[kinds];
	char *text;

	for (int cpu = 0; cpu < 2; cpu++)
		events_open(fds, kinds, of_kind(instructions(), 0), on_cpu(cpu));
	sleep_ns(100 * MS);
	text = ask(getpid());
	CHECK_EQ(occurrences(text, "\n") + 1, kinds);
	CHECK_EQ(occurrences(text, " on CPUs 0-1 has counted "), kinds);
	CHECK_EQ(occurrences(text, "because it takes turns"), kinds);
	CHECK_NEAR(number_after(text, "has counted "), 100.0 * (kinds - 2) / kinds, 10);
}

TEST(why_names_the_owner_of_pinned_events, .modes = FAIR)
{
	struct worker worker = busy_worker(NULL, 0);
	int holder = event_open(pinned(unlike(instructions())), on_cpu(0), -1);
	char *text;

	group_open(unlike(user_instructions()), on_task(worker.pid, -1), general_counters());
	text = ask(worker.pid);
	CHECK_EQ(occurrences(text, "has not counted, because pinned events"), general_counters());
	CHECK_HAS(text, format("in the way: %s with r", own_name()));
	CHECK_HAS(text, ":D; to help, split the group, or close or unpin those events.");
	check_cause(worker.pid, "behind-pinned-events");

	close(holder);
	sleep_ns(20 * MS);
	CHECK_HAS(ask(worker.pid), "had to wait for a counter earlier");
}

TEST(why_offers_task_share, .modes = FAIR)
{
	struct worker worker = busy_worker(NULL, 0);

	fill_pmu(instructions(), 0);
	event_open(unlike(user_instructions()), on_task(worker.pid, -1), -1);
	CHECK_HAS(ask(worker.pid), "to help, raise /sys/kernel/rust_perf/task_share");
	check_cause(worker.pid, "behind-cpu-events");
}

TEST(why_explains_the_listed_events, .modes = FAIR, .params = "cgroup_events=instructions:u")
{
	CHECK_HAS(ask(1), "Counting all the time: instructions:u.\nProcess 1 has no perf events.");
	module_set("cgroup_events", "\n");
	event_open(exclusive(pinned(unlike(instructions()))), on_cpu(1), -1);
	module_set("cgroup_events", "instructions:u");
	CHECK_HAS(ask(1), "instructions:u of cgroup_events on CPU 1 has not counted");
	CHECK_HAS(ask(1), format("in the way: %s with r", own_name()));
}

TEST(why_sees_an_error_and_a_disabled_event, .modes = FAIR)
{
	char *text;

	fill_pmu(pinned(instructions()), 1);
	event_open(pinned(unlike(instructions())), on_cpu(1), -1);
	event_open(disabled(sw_event(PERF_COUNT_SW_PAGE_FAULTS)), on_cpu(0), -1);
	text = ask(getpid());
	CHECK_HAS(text, ":D on CPU 1 has not counted, because it is pinned and did not fit; in the");
	CHECK_HAS(text, "\npage-faults on CPU 0 was not seen to count, because it or its group's");
}

TEST(why_sees_throttling, .modes = FAIR)
{
	struct perf_event_attr attr = user_instructions();
	struct worker worker = busy_worker(NULL, 0);
	char *rate = file_read(MAX_RATE), *text;
	int status;

	attr.sample_period = 20 * US;
	file_write(MAX_RATE, "5000");
	event_open(attr, on_task(worker.pid, -1), -1);
	text = run_shell(format("rust-perf %s", why(worker.pid)), &status);
	file_write(MAX_RATE, rate);
	CHECK_EQ(status, 0);
	CHECK_HAS(text, "because the kernel throttles it");
}

TEST(why_sees_an_unplugged_cpu, .modes = FAIR)
{
	for (int cpu = 0; cpu < 2; cpu++)
		event_open(instructions(), on_cpu(cpu), -1);
	cpu_set_online(1, false);
	CHECK_HAS(ask(getpid()), "instructions on CPU 1 ");
	check_cause(getpid(), "cpu-unplugged");
}

TEST(why_sees_a_lack_of_rmids, .modes = FAIR, .tag = "rmids", .proof = "rmids_refused")
{
	struct perf_event_attr total_bytes = hw_event(2);

	total_bytes.type = atoi(file_read("/sys/bus/event_source/devices/rust_rdt/type"));
	/* There is one RMID to give out. */
	for (int cpu = 0; cpu < 2; cpu++)
		event_open(total_bytes, on_cpu(cpu), -1);
	CHECK_HAS(ask(getpid()), "rust_rdt/total_bytes/ on CPU");
	check_cause(getpid(), "waiting-for-rmid");
}

TEST(why_runs_perf_stat, .modes = FAIR)
{
	char *text;
	int status;

	event_open(exclusive(pinned(instructions())), on_cpu(1), -1);
	text = rust_perf("why -- perf stat -C 1 -e cycles,page-faults sleep 0.1");
	CHECK_HAS(text, "<not counted>");
	CHECK_HAS(text, "\ncycles on CPU 1 has not counted, because ");
	CHECK_HAS(text, format("in the way: %s with instructions:De", own_name()));
	CHECK_HAS(text, "\nCounting all the time: page-faults.");

	text = run_shell("rust-perf why --json -- sh -c 'echo noise; exit 7' 2>/dev/null", &status);
	CHECK_EQ(status, 7);
	CHECK(text == strstr(text, "{\"counting\":[],\"events\":[],\"notes\":[\"The command was"));
}

static void ask_as_user(void *unused)
{
	struct worker worker;
	char *text;

	/* Root's events came with the fork. */
	closefrom(STDERR_FILENO + 1);
	become_user(USER);
	worker = busy_worker(NULL, 0);
	event_open(unlike(user_instructions()), on_task(worker.pid, -1), -1);
	for (int i = 0; i < 2; i++) {
		text = ask(i ? getpid() : worker.pid);
		CHECK_HAS(text, format("(pid %d) has not counted, because pinned events", worker.pid));
		CHECK_HAS(text, "\nOnly root can see the events of other users");
		CHECK_EQ(occurrences(text, "pid "), 1);
		CHECK(!strstr(text, ":D"));
	}
	CHECK_HAS(rust_perf("%s --json", why(getpid())), "\"in_the_way\":[]");
	CHECK_HAS(rust_perf_fails("%s", why(getppid())), "You may not inspect process");
	CHECK(!strstr(rust_perf("status"), "pid "));
}

TEST(why_shows_a_user_only_their_own, .modes = FAIR)
{
	fill_pmu(pinned(instructions()), 0);
	join(spawn(ask_as_user, NULL));
}
