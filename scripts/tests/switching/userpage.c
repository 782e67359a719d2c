// SPDX-License-Identifier: GPL-2.0
/* User pages, and counters read from user space, across cgroup switches. */
#include <sched.h>

#include "pair.h"
#include "resumed.h"

#ifdef __aarch64__
/* Only the events of a task can be read from user space here. */
#define CGROUP_USER_READS	false
#define USER_ACCESS		0x2

static uint64_t read_counter(int index)
{
	uint64_t value;

	/* A jump into a table of reads, two instructions each. */
	asm volatile("adr %0, 1f\n add %0, %0, %1, lsl #3\n br %0\n"
		     "1: .irp n, 0, 1, 2, 3, 4, 5\n mrs %0, pmevcntr\\n\\()_el0\n b 2f\n .endr\n2:"
		     : "=&r"(value) : "r"((uint64_t)index % 6));
	return value;
}
#else
#define CGROUP_USER_READS	true
#define USER_ACCESS		0

static uint64_t read_counter(int index)
{
	return __builtin_ia32_rdpmc(index);
}
#endif

/* The protocol that linux/perf_event.h gives. The event must be on a counter. */
static uint64_t count_from_user_space(struct perf_event_mmap_page *page)
{
	uint32_t sequence;
	uint64_t count;

	do {
		int unused_bits = 64 - page->pmc_width;

		sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		CHECK(page->cap_user_rdpmc && page->index);
		count = read_counter(page->index - 1) << unused_bits;
		count = page->offset + ((int64_t)count >> unused_bits);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
	} while (__atomic_load_n(&page->lock, __ATOMIC_ACQUIRE) != sequence);
	return count;
}

static void check_user_read(int fd, struct ring *ring)
{
	uint64_t before = event_count(fd), direct = count_from_user_space(ring->page);

	CHECK_RANGE(direct, before, event_count(fd));
}

/* The case takes the first worker's place, and looks at the pages between its turns. */
TEST(user_pages_follow_the_counter, .proof = "cgroup_switches_fast")
{
	struct perf_event_attr readable = user_instructions();
	struct pair pair = pair_start();
	struct ring task_ring, rings[2];
	int task, fds[2], unmapped[2];

	file_try_write("/proc/sys/kernel/perf_user_access", "1");
	readable.config1 = USER_ACCESS;
	task = event_open(readable, SELF, -1);
	task_ring = ring_map(task, 0);
	for (int i = 0; i < 2; i++) {
		fds[i] = count_on(pair.cgroup[i]);
		rings[i] = ring_map(fds[i], 0);
		unmapped[i] = count_on(pair.cgroup[1]);
	}
	cgroup_join(cgroup_make("top/a"), 0);
	worker_post(&pair.workers[1], SLICE, 100 * ROUNDS);

	for (int round = 0; round < ROUNDS; round++) {
		struct perf_event_mmap_page *other = rings[1].page;
		uint32_t sequence;
		struct reading shown, told;

		spin(SLICE);
		sched_yield();
		check_user_read(task, &task_ring);
		if (CGROUP_USER_READS)
			check_user_read(fds[0], &rings[0]);

		/* The event that gave up its counter shows its final count, and no counter. */
		do {
			sequence = __atomic_load_n(&other->lock, __ATOMIC_ACQUIRE);
			shown.value = other->offset;
			shown.running = other->time_running;
			told = event_read(fds[1]);
		} while (__atomic_load_n(&other->lock, __ATOMIC_ACQUIRE) != sequence);
		CHECK_EQ(other->index, 0);
		CHECK_EQ(shown.value, told.value);
		CHECK_NEAR(shown.running, told.running, 10 * US);
	}
	CHECK_GE(event_count(fds[1]), JOB / 2);
	/* Like events without a page may share. The worker must not run between the reads. */
	run_realtime();
	for (int i = 0; i < 2; i++)
		CHECK_EQ(event_count(unmapped[i]), event_count(fds[1]));
	if (test_mode == FAIR)
		CHECK_GT(module_stat("groups_shared"), 0);
	else
		check_resumed(ROUNDS);
	file_try_write("/proc/sys/kernel/perf_user_access", "0");
}
