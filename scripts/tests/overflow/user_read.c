// SPDX-License-Identifier: GPL-2.0
/* A task reads its own sampling counter without a system call, across reloads. */
#include "sampler.h"

#define STEP		(PERIOD / 3 * 2)

#ifdef __aarch64__

#define ARM64_RDPMC	2	/* in config1 */
#define CYCLE_COUNTER	31

static void allow_user_reads(bool allow)
{
	file_write("/proc/sys/kernel/perf_user_access", allow ? "1" : "0");
}

static uint64_t read_counter(uint32_t index)
{
	uint64_t value;

	if (index == CYCLE_COUNTER) {
		asm volatile("mrs %0, pmccntr_el0" : "=r"(value));
	} else {
		CHECK_EQ(index, 0);
		asm volatile("mrs %0, pmevcntr0_el0" : "=r"(value));
	}
	return value;
}

#else

#define ARM64_RDPMC	0

static void allow_user_reads(bool allow)
{
}

static uint64_t read_counter(uint32_t index)
{
	return __builtin_ia32_rdpmc(index);
}

#endif

static uint64_t read_in_user_space(const struct perf_event_mmap_page *page)
{
	uint32_t sequence;
	int64_t count;

	do {
		int unused_bits;

		sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		CHECK(page->cap_user_rdpmc && page->index);
		unused_bits = 64 - page->pmc_width;
		count = (int64_t)(read_counter(page->index - 1) << unused_bits) >> unused_bits;
		count += page->offset;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
	} while (__atomic_load_n(&page->lock, __ATOMIC_ACQUIRE) != sequence);
	return count;
}

static struct sampler start_readable(uint64_t config)
{
	struct perf_event_attr attr = hw_event(config);
	struct sampler sampler;

	attr.exclude_kernel = 1;
	attr.config1 = ARM64_RDPMC;
	sampler = sampler_on_self(attr, PERIOD);
	event_enable(sampler.fd);
	return sampler;
}

static void check_reads(struct sampler *sampler)
{
	uint64_t last = read_in_user_space(sampler->ring.page), now;

	for (int step = 0; step < 30; step++, last = now) {
		spin(STEP);
		now = read_in_user_space(sampler->ring.page);
		CHECK_RANGE(now - last, STEP, STEP + 1000);
	}
	event_disable(sampler->fd);
	CHECK_RANGE(event_read(sampler->fd).value - last, 0, 1000);
	sampler_check_complete(sampler, 0);
	sampler_close(sampler);
}

TEST(user_space_reads, .tag = "exact", IN_RUST)
{
	for (int config = PERF_COUNT_HW_CPU_CYCLES; config <= PERF_COUNT_HW_INSTRUCTIONS; config++) {
		struct sampler sampler;

		allow_user_reads(true);
		sampler = start_readable(config);
		check_reads(&sampler);
		allow_user_reads(false);
	}
}

/* The overflow that makes the user page offer the counter must also grant access to it. */
TEST(user_space_reads_allowed_late, .tag = "arm64", IN_C_AND_RUST)
{
	struct sampler sampler;

	run_realtime();
	allow_user_reads(false);
	sampler = start_readable(PERF_COUNT_HW_INSTRUCTIONS);
	allow_user_reads(true);
	spin(PERIOD);
	check_reads(&sampler);
	allow_user_reads(false);
}
