// SPDX-License-Identifier: GPL-2.0
/* Where the x86 PMU is strict, so that a driver's mistake shows. */
#include <fcntl.h>
#include <sched.h>

#include "proof.h"

#ifdef __x86_64__

#define INTEL_PERFCTR0		0xc1
#define INTEL_DEBUGCTL		0x1d9
#define INTEL_FIXED_CTR0	0x309
#define INTEL_GLOBAL_STATUS	0x38e
#define INTEL_GLOBAL_CTRL	0x38f
#define INTEL_GLOBAL_OVF_CTRL	0x390
#define AMD_GLOBAL_STATUS	0xc0000300
#define AMD_GLOBAL_STATUS_CLR	0xc0000302
#define AMD_PAIR_EVENT		0x03
#define FREEZE_LBRS_ON_PMI	(1ULL << 11)
#define STATUS_LBRS_FROZEN	(1ULL << 58)

static int msr_open(void)
{
	return SYS(open(format("/dev/cpu/%d/msr", sched_getcpu()), O_RDWR));
}

uint64_t msr_read(uint32_t msr)
{
	uint64_t value;

	SYS(pread(msr_open(), &value, sizeof(value), msr));
	return value;
}

long msr_try_write(uint32_t msr, uint64_t value)
{
	return pwrite(msr_open(), &value, sizeof(value), msr);
}

PROOF(reserved_bits_fault, "intel-global")
{
	CHECK_ERRNO(msr_try_write(INTEL_GLOBAL_CTRL, 1 << 20), EIO);
	CHECK_ERRNO(msr_try_write(INTEL_FIXED_CTR0, 1ULL << 48), EIO);
	CHECK_ERRNO(msr_try_write(INTEL_GLOBAL_STATUS, 0), EIO);
}

PROOF(legacy_counter_writes_are_sign_extended, "intel-global")
{
	SYS(msr_try_write(INTEL_PERFCTR0, 0x1280000000));
	CHECK_EQ(msr_read(INTEL_PERFCTR0), 0xffff80000000);
}

/* With no event open the driver ignores the NMI, and so leaves LVTPC as it finds it. */
static long delivered_of_two(void)
{
	uint64_t before;

	close(event_open(instructions(), SELF, -1));
	before = model_pmu_interrupts();
	inject_spurious_interrupt(0);
	inject_spurious_interrupt(0);
	return model_pmu_interrupts() - before;
}

PROOF(intel_masks_lvtpc_on_delivery, "intel-global")
{
	CHECK_EQ(delivered_of_two(), 1);
}

PROOF(amd_leaves_lvtpc_unmasked, "amd")
{
	CHECK_EQ(delivered_of_two(), 2);
}

static void check_bit_sticks(uint32_t status, uint32_t clear, uint64_t bit)
{
	model_pmu_stick_status(2);
	inject_spurious_interrupt(bit);
	for (int clears = 0; clears <= 2; clears++) {
		CHECK_EQ(msr_read(status), bit);
		SYS(msr_try_write(clear, bit));
	}
	CHECK_EQ(msr_read(status), 0);
}

PROOF(a_foreign_intel_status_bit_sticks, "intel-global")
{
	check_bit_sticks(INTEL_GLOBAL_STATUS, INTEL_GLOBAL_OVF_CTRL, 1ULL << 55);
}

/* The status that an overflow leaves for the driver, whose interrupt is held back meanwhile. */
static uint64_t status_after_overflow(void)
{
	struct sampler sampler = sampler_open(user_instructions(), PERIOD);
	uint64_t status;

	/* After a switch the counter overflows anew, which leaves the late interrupt no cause. */
	run_realtime();
	model_pmu_delay_interrupt(MS);
	event_enable(sampler.fd);
	spin(PERIOD);
	status = msr_read(INTEL_GLOBAL_STATUS);
	spin_for(2 * MS);
	event_disable(sampler.fd);
	CHECK(status);
	return status;
}

PROOF(an_overflow_freezes_lbrs_on_request, "intel-v4")
{
	CHECK(!(status_after_overflow() & STATUS_LBRS_FROZEN));
	SYS(msr_try_write(INTEL_DEBUGCTL, FREEZE_LBRS_ON_PMI));
	CHECK(status_after_overflow() & STATUS_LBRS_FROZEN);
	SYS(msr_try_write(INTEL_DEBUGCTL, 0));
}

PROOF(an_amd_status_bit_sticks, "amd-global")
{
	check_bit_sticks(AMD_GLOBAL_STATUS, AMD_GLOBAL_STATUS_CLR, 1 << 2);
}

PROOF(merged_pairs_sample, "amd")
{
	struct perf_event_attr attr = user_instructions();
	struct sampler sampler;

	attr.type = PERF_TYPE_RAW;
	attr.config = AMD_PAIR_EVENT;
	sampler = sampler_open(attr, PERIOD);
	count_loop(30 * PERIOD + PERIOD / 2);
	check_exact_samples(&sampler);
}

#endif
