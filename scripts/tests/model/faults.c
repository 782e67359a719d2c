// SPDX-License-Identifier: GPL-2.0
/* Each injected PMU fault reaches the driver, once. */
#include "proof.h"

/* PMU interrupts that the kernel has taken on CPU 0. */
static long interrupts_taken(void)
{
	return atol(run_shell("awk '/^ *NMI:|arm-pmu/ { print $2 }' /proc/interrupts", NULL));
}

PROOF(an_interrupt_comes_late, "exact")
{
	struct sampler sampler = sampler_open(user_instructions(), 10 * PERIOD);

	/* The delay is in the machine's time, which the other CPU also moves. */
	cpu_set_online(1, false);
	model_pmu_delay_interrupt(PERIOD);
	count_loop(25 * PERIOD);
	/* A timer interrupt may take a part of it. */
	CHECK_RANGE(sampler_next(&sampler)->reading.value, 10.5 * PERIOD, 11 * PERIOD);
	CHECK_EQ(sampler_next(&sampler)->reading.value, 20 * PERIOD);
	CHECK(!sampler_next(&sampler));
}

PROOF(an_interrupt_has_no_cause, "exact")
{
	struct sampler sampler = sampler_open(user_instructions(), PERIOD);
	long before = interrupts_taken();

	inject_spurious_interrupt(0);
	CHECK_EQ(interrupts_taken() - before, 1);
	count_loop(5 * PERIOD + PERIOD / 2);
	check_exact_samples(&sampler);
}

/* The register writes that one overflow takes when its bit survives @clears. */
static long writes_with_stuck_bit(long clears)
{
	struct sampler sampler = sampler_open(user_instructions(), PERIOD);
	long writes = model_pmu_writes();

	model_pmu_stick_status(clears);
	count_loop(PERIOD + PERIOD / 2);
	writes = model_pmu_writes() - writes;
	check_exact_samples(&sampler);
	ring_unmap(&sampler.ring);
	close(sampler.fd);
	return writes;
}

/* These drivers go round once more each time that they find the bit set. */
PROOF(a_status_bit_sticks, "retries")
{
	long once, round;

	run_realtime();
	once = writes_with_stuck_bit(1);
	round = writes_with_stuck_bit(2) - once;
	CHECK_GT(round, 0);
	CHECK_EQ(writes_with_stuck_bit(11), once + 10 * round);
}
