// SPDX-License-Identifier: GPL-2.0
/* Each case fails, with the module unloaded, on a kernel without the patch that it names. */
#include <linux/hw_breakpoint.h>

#include "pair.h"

#define WAITING 12

static void check_all_get_a_turn(const int *fds)
{
	struct reading last[WAITING];

	for (int i = 0; i < WAITING; i++)
		last[i] = event_read(fds[i]);
	spin_for(3 * WAITING * MS);
	for (int i = 0; i < WAITING; i++) {
		context("event %d", i);
		CHECK_GT(event_delta(fds[i], &last[i]).value, 0);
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
	spin(MS);
	CHECK_GE(event_count(sibling), MS);
}

/* "perf: Resume rotation after a fork that fails" */
TEST(rotation_outlives_a_failed_fork, .proof = "rotations")
{
	struct perf_event_attr watch = inherited(disabled(sw_event(0)));
	int fds[WAITING];

	/* Only root may watch the kernel's memory, so a user's child cannot inherit this. */
	watch.type = PERF_TYPE_BREAKPOINT;
	watch.bp_type = HW_BREAKPOINT_W;
	watch.bp_addr = 0xffff800000001000;
	watch.bp_len = HW_BREAKPOINT_LEN_8;
	set_mux_interval(1);
	event_open(watch, SELF, -1);
	events_open(fds, WAITING, instructions(), SELF);
	become_user(1000);
	CHECK_ERRNO(fork(), EPERM);
	check_all_get_a_turn(fds);
}

/* "perf: Cancel multiplexing timers that outlive their CPU or PMU" */
TEST(rotation_outlives_a_quick_replug, .proof = "rotations")
{
	int fds[WAITING];

	set_mux_interval(1000);
	events_open(fds, WAITING, instructions(), on_cpu(1));
	cpu_set_online(1, false);
	cpu_set_online(1, true);
	events_close(fds, WAITING);

	pin_to_cpu(1);
	set_mux_interval(1);
	events_open(fds, WAITING, instructions(), on_cpu(1));
	check_all_get_a_turn(fds);
}
