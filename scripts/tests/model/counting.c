// SPDX-License-Identifier: GPL-2.0
/* Loops of known length are counted exactly. */
#include <sys/mman.h>

#include "proof.h"

#define MOST_COUNTERS	8

void count_loop(long count)
{
	events_enable_all();
	spin(count);
	events_disable_all();
}

/* Every counter at once. The longer loops span several timer interrupts. */
static void check_loops(struct perf_event_attr attr, int counters)
{
	static const long lengths[] = { 0, 2, 1000, 1234568, 20 * MS };
	uint64_t overhead = 0;
	int fds[MOST_COUNTERS];

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		events_open(fds, counters, disabled(attr), SELF);
		count_loop(lengths[i]);
		if (!lengths[i])
			overhead = event_count(fds[0]);
		for (int j = 0; j < counters; j++)
			CHECK_EQ(event_count(fds[j]), overhead + lengths[i]);
		events_close(fds, counters);
	}
	CHECK_RANGE(overhead, 1, 200);
}

PROOF(every_counter_counts_a_loop, "exact")
{
	check_loops(user_instructions(), profile()->counters);
	check_loops(unlike(user_instructions()), profile()->general_counters);
}

PROOF(a_cycle_is_an_instruction, "exact")
{
	struct perf_event_attr cycles = user_instructions();

	/* On arm64 cycles are the machine's clock, which the other CPU also moves. */
	cpu_set_online(1, false);
	cycles.config = PERF_COUNT_HW_CPU_CYCLES;
	check_loops(cycles, profile()->counters);
}

PROOF(another_cpu_is_not_counted, "exact")
{
	struct worker neighbour = worker_start(NULL, 1);

	worker_post(&neighbour, SECOND, 1);
	check_loops(user_instructions(), 1);
}

PROOF(counters_work_after_hotplug, "exact")
{
	cpu_set_online(1, false);
	cpu_set_online(1, true);
	pin_to_cpu(1);
	check_loops(user_instructions(), profile()->counters);
}

static __attribute__((__noinline__)) uint64_t count_stores(char *memory, long pages)
{
	int fd = event_open(disabled(user_instructions()), SELF, -1);
	uint64_t count;

	events_enable_all();
	for (long i = 0; i < pages; i++)
		__atomic_store_n(memory + i * 4096, 1, __ATOMIC_RELAXED);
	events_disable_all();
	count = event_count(fd);
	close(fd);
	return count;
}

PROOF(a_faulting_instruction_counts_once, "exact")
{
	char *memory = mmap(NULL, 100 * 4096, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t faulting;

	CHECK(memory != MAP_FAILED);
	faulting = count_stores(memory, 100);
	CHECK_EQ(faulting, count_stores(memory, 100));
}

static void check_user_and_kernel(struct perf_event_attr user_only,
				  struct perf_event_attr kernel_only)
{
	int all, user, kernel;

	kernel_only.exclude_user = 1;
	all = event_open(disabled(instructions()), SELF, -1);
	user = event_open(user_only, SELF, all);
	kernel = event_open(kernel_only, SELF, all);
	event_enable(all);
	spin(5 * MS);
	touch_pages(500);
	event_disable(all);

	CHECK_GT(event_count(kernel), 500 * 100);
	CHECK_GT(event_count(user), 5 * MS);
	/* With no global control, the counters start and stop one after another. */
	CHECK_NEAR(event_count(user) + event_count(kernel), event_count(all), 1000);
	events_close((int[]){ kernel, user, all }, 3);
}

PROOF(user_and_kernel_add_up, "exact")
{
	run_realtime();
	check_user_and_kernel(user_instructions(), instructions());
	check_user_and_kernel(unlike(user_instructions()), unlike(instructions()));
}

/* Raw readings of the counter that the user page calls @index, around a loop. */
static __attribute__((__noinline__)) uint32_t read_around_loop(uint32_t index, long count)
{
	uint64_t before, after;

#ifdef __aarch64__
	CHECK_EQ(index, 1);
	asm volatile("mrs %0, pmevcntr0_el0" : "=r"(before));
	spin(count);
	asm volatile("mrs %0, pmevcntr0_el0" : "=r"(after));
#else
	before = __builtin_ia32_rdpmc(index - 1);
	spin(count);
	after = __builtin_ia32_rdpmc(index - 1);
#endif
	return after - before;
}

PROOF(user_space_reads_a_counter, "exact")
{
	struct perf_event_attr attr = user_instructions();
	struct ring ring;

#ifdef __aarch64__
	file_write("/proc/sys/kernel/perf_user_access", "1");
	attr.config1 = 2;
#endif
	ring = ring_map(event_open(attr, SELF, -1), 0);
	sleep_ns(MS);
	CHECK(ring.page->cap_user_rdpmc);
	CHECK_EQ(ring.page->pmc_width, profile()->width);
	CHECK_EQ(read_around_loop(ring.page->index, 5000) - read_around_loop(ring.page->index, 0),
		 5000);
}

PROOF(register_accesses_are_counted, "exact")
{
	int fd = event_open(user_instructions(), SELF, -1);
	uint64_t reads, writes;

	run_realtime();
	reads = model_pmu_reads();
	writes = model_pmu_writes();
	for (int i = 0; i < 10; i++)
		event_count(fd);
	CHECK_EQ(model_pmu_reads() - reads, 10);
	CHECK_EQ(model_pmu_writes() - writes, 0);

	event_disable(fd);
	CHECK_RANGE(model_pmu_writes() - writes, 1, 20);
}
