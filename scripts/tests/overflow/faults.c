// SPDX-License-Identifier: GPL-2.0
/* A PMU that misbehaves costs no count, and sampling goes on afterwards. */
#include "model.h"
#include "sampler.h"

#define STUCK		"overflow_status_stuck"
#define FOR_GOOD	1000000000
#define RUN		(10 * PERIOD)

static struct sampler start_sampling(void)
{
	struct sampler sampler = sampler_on_self(user_instructions(), PERIOD);

	run_realtime();
	event_enable(sampler.fd);
	spin(RUN + PERIOD / 2);
	return sampler;
}

/* Requires that @sampler has counted what a counter beside it has, and is sampling. */
static void check_recovered(struct sampler *sampler, int witness, uint64_t lead)
{
	long before;

	sampler_drain(sampler);
	before = sampler->samples;
	spin(RUN);
	event_disable(sampler->fd);
	sampler_check_complete(sampler, 0);
	CHECK_GE(sampler->samples - before, RUN / PERIOD);
	CHECK_NEAR(event_read(sampler->fd).value - lead, event_read(witness).value, 1000);
}

static void survive(void (*fault)(struct sampler *))
{
	struct sampler sampler = start_sampling();
	int witness = event_open(user_instructions(), SELF, sampler.fd);
	uint64_t lead = event_read(sampler.fd).value;

	fault(&sampler);
	check_recovered(&sampler, witness, lead);
}

static void stick_briefly(struct sampler *sampler)
{
	model_pmu_stick_status(5);
	spin(RUN);
}

static void stick_for_good(struct sampler *sampler)
{
	model_pmu_stick_status(FOR_GOOD);
	spin(RUN);
	model_pmu_stick_status(0);
	if (guest_is("pmuv3")) {
		/* The counter's interrupt stays masked until the event is next started. */
		event_disable(sampler->fd);
		event_enable(sampler->fd);
	}
}

static void delay(struct sampler *sampler)
{
	uint64_t interrupts = model_pmu_interrupts();

	for (int i = 0; i < 5; i++) {
		model_pmu_delay_interrupt(PERIOD / 4);
		spin(2 * PERIOD);
	}
	CHECK_GE(model_pmu_interrupts() - interrupts, 10);
}

static void interrupt_for_nothing(struct sampler *sampler)
{
	inject_spurious_interrupt(0);
	spin(RUN);
}

/* Of these counters, some are idle and some have an event whose period is not over. */
static void flag_without_overflow(struct sampler *sampler)
{
	inject_spurious_interrupt(0xf);
	spin(RUN);
}

TEST(status_sticks_briefly, .tag = "status", IN_RUST)
{
	int unknown = unknown_nmis();

	survive(stick_briefly);
	CHECK_EQ(module_stat(STUCK), 0);
	CHECK_EQ(unknown_nmis(), unknown);
}

TEST(status_sticks_for_good, .tag = "status", IN_RUST)
{
	survive(stick_for_good);
	/* AMD reads its status once an NMI, so there is no loop to break. */
	if (!guest_is("amd"))
		CHECK_GT(module_stat(STUCK), 0);
}

TEST(status_without_overflow, .tag = "status", IN_RUST)
{
	survive(flag_without_overflow);
	CHECK_EQ(module_stat(STUCK), 0);
}

TEST(late_interrupt, .tag = "exact", IN_RUST)
{
	int unknown = unknown_nmis();

	survive(delay);
	CHECK_EQ(unknown_nmis(), unknown);
}

/* Only on Intel is an NMI without a cause somebody else's. AMD's may be its own, come late. */
TEST(spurious_interrupt, .tag = "exact", IN_C_AND_RUST)
{
	int unknown = unknown_nmis();

	survive(interrupt_for_nothing);
	CHECK_EQ(unknown_nmis() - unknown, guest_is("intel"));
}

TEST(nmi_window_is_shared_with_c, .tag = "amd", .modes = MANUAL)
{
	struct sampler sampler;
	int unknown = unknown_nmis();

	/* Lets the window of any earlier case close. */
	sleep_ns(200 * MS);
	module_load("");
	sampler = start_sampling();
	event_disable(sampler.fd);
	module_prove(HANDLED);
	module_unload();
	inject_spurious_interrupt(0);
	spin(PERIOD);
	CHECK_EQ(unknown_nmis(), unknown);

	module_load("");
	sleep_ns(200 * MS);
	inject_spurious_interrupt(0);
	spin(PERIOD);
	CHECK_EQ(unknown_nmis(), unknown + 1);
}
