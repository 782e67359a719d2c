// SPDX-License-Identifier: GPL-2.0
/* The user page of mapped events, also of those that a short walk never reaches. */
#include "pair.h"

/* The page is written at each switch-in, whether or not the event gets a counter. */
static void check_page_follows(int fd, struct ring *ring)
{
	for (int i = 0; i < 5; i++) {
		uint64_t on_page;

		spin(2 * MS);
		sleep_ns(10 * US);
		on_page = ring->page->time_enabled;
		CHECK_NEAR(on_page, event_read(fd).enabled, 200 * US);
		CHECK_EQ(ring->page->time_running, 0);
		CHECK_EQ(ring->page->index, 0);
	}
}

/* A group of two behind a crowd, on a PMU with no free counter. */
static void check_waiting_group(struct target target)
{
	struct ring leader_page, sibling_page;
	int fds[CROWD], leader, sibling;

	set_mux_interval(1000);
	occupy_counters(general_counters());
	events_open(fds, CROWD, unlike(instructions()), target);
	leader = event_open(unlike(instructions()), target, -1);
	sibling = event_open(unlike(instructions()), target, leader);
	sleep_ns(MS);

	leader_page = ring_map(leader, 0);
	check_page_follows(leader, &leader_page);
	sibling_page = ring_map(sibling, 0);
	check_page_follows(sibling, &sibling_page);

	context("mapped a second time");
	ring_unmap(&leader_page);
	sleep_ns(MS);
	leader_page = ring_map(leader, 1);
	check_page_follows(leader, &leader_page);

	context("promoted to leader");
	ring_unmap(&leader_page);
	close(leader);
	check_page_follows(sibling, &sibling_page);
}

TEST(waiting_task_event_keeps_its_page_current)
{
	check_waiting_group(SELF);
}

TEST(waiting_cgroup_event_keeps_its_page_current, .proof = "cgroup_cache_hits")
{
	char *home = cgroup_make("home");

	cgroup_join(home, 0);
	check_waiting_group(in_cgroup(home, 0));
}

/* With no switch to write the page, the timer does. A reader may have no clock to add to it. */
static void check_page_follows_timer(struct target target)
{
	int fds[CROWD], waits = 0;
	struct ring ring;

	set_mux_interval(1);
	run_realtime();
	events_open(fds, CROWD, unlike(instructions()), target);
	ring = ring_map(fds[0], 0);
	for (int i = 0; i < 2 * CROWD; i++) {
		struct perf_event_mmap_page page;
		struct reading later;

		spin_for(MS);
		do {
			page = *ring.page;
			later = event_read(fds[0]);
		} while (page.lock != __atomic_load_n(&ring.page->lock, __ATOMIC_ACQUIRE));
		if (!page.index) {
			waits++;
			CHECK_RANGE(later.enabled - page.time_enabled, 0, 1500 * US);
			CHECK_LE(page.time_running, later.running);
		}
	}
	CHECK_GT(waits, CROWD);
}

TEST(timer_keeps_the_page_of_a_cpu_event_current, .proof = "rotations")
{
	check_page_follows_timer(on_cpu(0));
}

TEST(timer_keeps_a_page_current_behind_pinned_events)
{
	occupy_counters(general_counters());
	check_page_follows_timer(SELF);
}

TEST(redirected_samples_arrive_while_multiplexing, .proof = "rotations")
{
	struct perf_event_attr attr = unlike(user_instructions());
	struct pair pair = pair_start();
	long expected = 0;
	struct ring ring;
	int fds[9];

	attr.sample_period = 500000;
	events_open(fds, ARRAY_SIZE(fds), attr, on_task(pair.workers[0].pid, 0));
	ring = ring_map(fds[0], 8);
	for (int i = 1; i < ARRAY_SIZE(fds); i++)
		SYS(ioctl(fds[i], PERF_EVENT_IOC_SET_OUTPUT, fds[0]));
	pair_run(&pair);
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		CHECK_GT(event_count(fds[i]), attr.sample_period);
		expected += event_count(fds[i]) / attr.sample_period;
	}
	CHECK_EQ(events_total(fds, ARRAY_SIZE(fds)), general_counters() * JOB);
	CHECK_EQ(ring_count(&ring, PERF_RECORD_SAMPLE), expected);
}
