// SPDX-License-Identifier: GPL-2.0
/* Ill-timed overflow NMIs. Without the patch that it names, each case makes the kernel warn. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "model.h"
#include "test.h"

#define PERIOD		1000
#define STEPS		600
#define SAMPLE_RATE	"/proc/sys/kernel/perf_event_max_sample_rate"

static struct perf_event_attr sampling(void)
{
	struct perf_event_attr attr = unlike(user_instructions());

	attr.sample_period = PERIOD;
	return attr;
}

/* Returns how long it took from before the last overflow until the event was disabled. */
static long run_out_and_disable(int fd, long delay)
{
	uint64_t period = PERIOD, start, took;

	SYS(ioctl(fd, PERF_EVENT_IOC_PERIOD, &period));
	model_pmu_delay_interrupt(delay);
	SYS(ioctl(fd, PERF_EVENT_IOC_REFRESH, 1));
	start = now_ns();
	spin(PERIOD);
	event_disable(fd);
	took = now_ns() - start;
	spin(delay & ~1L);
	return took;
}

/* "perf/x86: Expect an NMI to stop the event that is being stopped" */
TEST(late_nmi_stops_an_event_that_is_being_stopped, .tag = "nmi", .proof = "overflows_handled")
{
	long steps = 0, length = 0, served = 0;

	/* An NMI is taken for the PMU's only while there are events. */
	event_open(disabled(instructions()), SELF, -1);

	/* The NMI moves through the ioctl, whose length a first run with a very late one gives. */
	for (long delay = MS; steps <= STEPS; delay = 1 + length * steps++ / STEPS) {
		int fd = event_open(disabled(sampling()), SELF, -1);
		uint64_t interrupts = model_pmu_interrupts();
		struct ring ring = ring_map(fd, 1);
		long took;

		context("delay %ld", delay);
		if (delay == MS)
			expect_warning(UNKNOWN_NMI);
		took = run_out_and_disable(fd, delay);
		length = length ?: took;
		CHECK_EQ(model_pmu_interrupts() - interrupts, 1);
		served += ring_count(&ring, PERF_RECORD_SAMPLE);
		ring_unmap(&ring);
		close(fd);
	}
	/* Some came before the event was stopped, and some after. */
	CHECK_RANGE(served, 1, STEPS - 1);
}

/* "perf/x86/amd: Expect overflows of counters that have been stopped" */
TEST(throttle_stops_a_sibling_that_has_overflowed, .tag = "nmi", .proof = "overflows_handled")
{
	char *usual_rate = file_read(SAMPLE_RATE);
	int leader = event_open(disabled(sampling()), SELF, -1);
	struct ring ring = ring_map(leader, 1);

	event_open(sampling(), SELF, leader);
	file_write(SAMPLE_RATE, "1");
	event_enable(leader);
	spin(2 * PERIOD);
	event_disable(leader);
	file_write(SAMPLE_RATE, usual_rate);
	CHECK_GE(ring_count(&ring, PERF_RECORD_THROTTLE), 1);
}

static long sigtraps;

static void on_sigtrap(int signal)
{
	__atomic_fetch_add(&sigtraps, 1, __ATOMIC_RELAXED);
}

static void *take_turns(void *unused)
{
	for (int i = 0; i < 2000; i++)
		sched_yield();
	return NULL;
}

/* "perf: Send the SIGTRAP of an NMI that follows a swap of contexts" */
TEST(sigtrap_overflows_in_a_switch_between_clones, .tag = "nmi", .proof = "overflows_handled")
{
	struct perf_event_attr attr = inherited(instructions());
	pthread_t thread;

	/* A prime, so that the overflows fall all over the switch. */
	attr.sample_period = 20011;
	attr.sigtrap = 1;
	attr.remove_on_exec = 1;
	signal(SIGTRAP, on_sigtrap);
	run_realtime();
	event_open(attr, SELF, -1);
	CHECK_EQ(pthread_create(&thread, NULL, take_turns, NULL), 0);
	take_turns(NULL);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK_GE(sigtraps, 100);
}
