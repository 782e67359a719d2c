// SPDX-License-Identifier: GPL-2.0
/* The records that Rust writes are those that C writes. */
#include "sampler.h"

#define SAMPLES_PER_TICK	10
#define HZ			250

/* Runs @scenario under C and then under Rust, and compares what it prints. */
static void compare_with_c(void (*scenario)(FILE *))
{
	char *texts[2];
	size_t size;

	for (int rust = 0; rust < 2; rust++) {
		FILE *out = open_memstream(&texts[rust], &size);

		if (rust)
			module_load("");
		context("under %s", rust ? "Rust" : "C");
		scenario(out);
		fclose(out);
	}
	CHECK_STR(texts[1], texts[0]);
	module_prove(HANDLED);
	CHECK_EQ(module_stat("overflows_declined"), 0);
}

static void print_samples(FILE *out, struct sampler *sampler)
{
	struct sample *sample;

	while ((sample = (void *)sampler_next(sampler))) {
		CHECK_EQ(sample->header.type, PERF_RECORD_SAMPLE);
		fprintf(out, "ip %lx period %lu count %lu\n",
			sample->ip, sample->period, sample->reading.value);
	}
	fprintf(out, "total %lu\n", event_read(sampler->fd).value);
}

/* Three counters overflow together, and every other time a fourth joins them. */
static void several_at_once(FILE *out)
{
	static const long periods[] = { PERIOD, PERIOD, 2 * PERIOD, PERIOD };
	struct sampler group[ARRAY_SIZE(periods)];
	int unknown = unknown_nmis();

	group[0] = sampler_on_self(user_instructions(), periods[0]);
	for (int i = 1; i < ARRAY_SIZE(group); i++)
		group[i] = sampler_open(user_instructions(), periods[i], SELF, group[0].fd);
	sampler_run(&group[0], 20 * PERIOD + PERIOD / 2);
	for (int i = ARRAY_SIZE(group); i--;) {
		print_samples(out, &group[i]);
		CHECK_EQ(group[i].samples, 20 * PERIOD / periods[i]);
		sampler_close(&group[i]);
	}
	CHECK_EQ(unknown_nmis(), unknown);
}

TEST(several_counters_at_once, .tag = "exact", .modes = MANUAL)
{
	compare_with_c(several_at_once);
}

static void refresh(FILE *out)
{
	struct sampler sampler = sampler_on_self(user_instructions(), PERIOD);
	long expected = 0;

	for (int limit = 1; limit <= 3; limit++) {
		SYS(ioctl(sampler.fd, PERF_EVENT_IOC_REFRESH, limit));
		spin(10 * PERIOD);
		print_samples(out, &sampler);
		expected += limit;
		CHECK_EQ(sampler.samples, expected);
		CHECK_NEAR(event_read(sampler.fd).value, expected * PERIOD, expected);
	}
	sampler_close(&sampler);
}

TEST(one_shot_refresh, .tag = "exact", .modes = MANUAL)
{
	compare_with_c(refresh);
}

static void throttling(FILE *out)
{
	struct sampler leader = sampler_on_self(user_instructions(), PERIOD / 10);
	int sibling = event_open(user_instructions(), SELF, leader.fd);
	struct perf_event_header *record;
	uint64_t count;

	limit_sample_rate(SAMPLES_PER_TICK * HZ);
	sampler_run(&leader, 8 * SECOND / HZ);

	/* What comes before the first throttle depends on where in a tick the run began. */
	while ((record = sampler_next(&leader)))
		if (leader.throttles && leader.throttles <= 5)
			fprintf(out, "type %u\n", record->type);
	CHECK_GT(leader.throttles, 5);

	/* The whole group stood still while it was throttled. */
	count = event_read(leader.fd).value;
	CHECK_EQ(count / leader.period, leader.samples);
	CHECK_LE(leader.samples, (leader.throttles + 2) * SAMPLES_PER_TICK);
	CHECK_EQ(event_read(sibling).value, count);
	SYS(close(sibling));
	sampler_close(&leader);
}

TEST(throttled_group, .tag = "exact", .modes = MANUAL)
{
	compare_with_c(throttling);
}

/* The sibling's overflow is pending each time that the leader's sample stops the group. */
TEST(sibling_samples_on_after_throttling, .tag = "exact", IN_RUST)
{
	struct sampler leader = sampler_on_self(user_instructions(), PERIOD / 10);
	struct sampler sibling = sampler_open(user_instructions(), PERIOD / 10, SELF, leader.fd);

	limit_sample_rate(SAMPLES_PER_TICK * HZ);
	sampler_run(&leader, 8 * SECOND / HZ);
	sampler_drain(&leader);
	sampler_drain(&sibling);
	CHECK_GT(leader.throttles, 5);
	CHECK_NEAR(sibling.samples, leader.samples, leader.throttles);
	CHECK_EQ(event_read(sibling.fd).value, event_read(leader.fd).value);
}

static struct sampler sample_at_frequency(struct perf_event_attr attr)
{
	struct sampler sampler;

	attr.freq = 1;
	sampler = sampler_on_self(attr, 4000);
	sampler_run(&sampler, 100 * MS);
	sampler_drain(&sampler);
	note("%ld samples, the last of period %lu", sampler.samples, sampler.last_period);
	CHECK_EQ(sampler.lost + sampler.throttles, 0);
	CHECK_NEAR(sampler.last_period, SECOND / 4000, SECOND / 4000 / 10);
	return sampler;
}

/* The periods follow the clock, so the two runs cannot agree record by record. */
TEST(frequency_mode, .tag = "exact", .modes = MANUAL)
{
	struct sampler c = sample_at_frequency(user_instructions()), rust;

	sampler_close(&c);
	module_load("");
	rust = sample_at_frequency(user_instructions());
	CHECK_NEAR(rust.samples, c.samples, c.samples / 10);
	CHECK_NEAR(event_read(rust.fd).value, 100 * MS, 1000);
	CHECK_EQ(module_stat(HANDLED), rust.samples);
}

/* The core asks for a fresh period by zeroing what is left: that is no overflow. */
static void change_period(FILE *out)
{
	struct sampler sampler = sampler_on_self(user_instructions(), PERIOD);

	event_enable(sampler.fd);
	for (uint64_t period = PERIOD; period < PERIOD + 10; period++) {
		SYS(ioctl(sampler.fd, PERF_EVENT_IOC_PERIOD, &period));
		spin(PERIOD + PERIOD / 2);
	}
	event_disable(sampler.fd);
	print_samples(out, &sampler);
	CHECK_EQ(sampler.samples, 10);
	sampler_close(&sampler);
}

TEST(period_change, .tag = "exact", .modes = MANUAL)
{
	compare_with_c(change_period);
}
