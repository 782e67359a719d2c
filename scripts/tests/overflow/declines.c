// SPDX-License-Identifier: GPL-2.0
/* What Rust does not implement goes to C, and is counted by reason. */
#include "model.h"
#include "sampler.h"

#define DECLINED	"overflows_declined"
#define SAMPLES		20
#define STATUS_PT	(1ULL << 55)
#define STATUS_IGNORED	(0xfULL << 58 | 1ULL << 63)
#define DEBUGCTL	0x1d9
#define FREEZE_LBRS	(1ULL << 11)

static void sample(struct perf_event_attr attr)
{
	struct sampler sampler = sampler_on_self(attr, PERIOD);

	sampler_run(&sampler, SAMPLES * PERIOD + PERIOD / 2);
	sampler_check_complete(&sampler, 0);
	sampler_close(&sampler);
}

/* Requires that C took every sample of @attr for @reason, and that Rust then takes over again. */
static void check_declined(struct perf_event_attr attr, const char *reason)
{
	sample(attr);
	CHECK_EQ(module_stat(HANDLED), 0);
	CHECK_EQ(module_stat(DECLINED), SAMPLES);
	CHECK_EQ(module_stat(reason), SAMPLES);

	sample(user_instructions());
	CHECK_EQ(module_stat(HANDLED), SAMPLES);
	CHECK_EQ(module_stat(DECLINED), SAMPLES);
}

TEST(branch_sampling_goes_to_c, .tag = "lbr", IN_RUST)
{
	struct perf_event_attr attr = user_instructions();

	attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	check_declined(attr, DECLINED "_branches");
}

TEST(foreign_status_goes_to_c, .tag = "intel", IN_RUST)
{
	struct sampler sampler = sampler_on_self(user_instructions(), PERIOD);
	int unknown = unknown_nmis();

	event_enable(sampler.fd);
	inject_spurious_interrupt(STATUS_PT);
	spin(SAMPLES * PERIOD);
	event_disable(sampler.fd);

	sampler_check_complete(&sampler, 0);
	CHECK_EQ(module_stat(DECLINED), 1);
	CHECK_EQ(module_stat(DECLINED "_status"), 1);
	CHECK_EQ(unknown_nmis(), unknown);
}

/* With architectural LBRs, the driver leaves DEBUGCTL like this after the last branch event. */
TEST(frozen_lbrs_stay_in_rust, .tag = "lbr", IN_RUST)
{
	int unknown = unknown_nmis();

	msr_write(DEBUGCTL, FREEZE_LBRS);
	sample(user_instructions());
	CHECK_EQ(msr_read(DEBUGCTL), FREEZE_LBRS);
	msr_write(DEBUGCTL, 0);

	CHECK_EQ(module_stat(DECLINED), 0);
	CHECK_EQ(module_stat(HANDLED), SAMPLES);
	CHECK_EQ(unknown_nmis(), unknown);
}

/* These bits are no cause, so an NMI that brings nothing else is somebody else's. */
TEST(status_that_c_ignores_stays_in_rust, .tag = "intel", IN_C_AND_RUST)
{
	struct sampler sampler = sampler_on_self(user_instructions(), PERIOD);
	int unknown = unknown_nmis();

	event_enable(sampler.fd);
	inject_spurious_interrupt(STATUS_IGNORED);
	spin(SAMPLES * PERIOD);
	event_disable(sampler.fd);

	sampler_check_complete(&sampler, 0);
	CHECK_EQ(unknown_nmis() - unknown, 1);
	if (test_mode & LOADED)
		CHECK_EQ(module_stat(DECLINED), 0);
}
