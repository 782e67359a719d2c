// SPDX-License-Identifier: GPL-2.0
/* The members of a sampled group count the same, kernel mode included. */
#include "sampler.h"

#define MEMBERS	3
#define SAMPLES	200

/* The difference between the highest and the lowest count of a group whose leader samples. */
static long skew(void)
{
	struct sampler leader = sampler_on_self(instructions(), PERIOD);
	uint64_t least = UINT64_MAX, most = 0;
	int fds[MEMBERS] = { leader.fd };

	for (int i = 1; i < MEMBERS; i++)
		fds[i] = event_open(instructions(), SELF, leader.fd);
	sampler_run(&leader, SAMPLES * PERIOD);
	sampler_check_complete(&leader, 1);

	for (int i = 0; i < MEMBERS; i++) {
		uint64_t count = event_read(fds[i]).value;

		least = count < least ? count : least;
		most = count > most ? count : most;
	}
	events_close(fds + 1, MEMBERS - 1);
	sampler_close(&leader);
	return most - least;
}

/* Whether the module does as well as C, and better where C does not stop the counters. */
static bool module_avoids_skew(void)
{
	bool c_stops = !guest_is("intel-v1") && !guest_is("amd-legacy");
	long c, rust;

	run_realtime();
	c = skew();
	module_load("");
	rust = skew();
	CHECK_GE(module_stat(HANDLED), SAMPLES);
	note("after %d samples the members differ by %ld under C, and by %ld under Rust",
	     SAMPLES, c, rust);
	return c_stops ? rust <= c : rust < c && rust < SAMPLES;
}

TEST(group_has_no_skew, .tag = "exact", .modes = MANUAL)
{
	CHECK(module_avoids_skew());
}

/* Equal periods of user code bring both groups into one NMI. */
TEST(groups_that_overflow_together_are_both_served, .tag = "legacy", IN_RUST)
{
	struct sampler leaders[2];
	int siblings[2];

	run_realtime();
	for (int i = 0; i < 2; i++)
		leaders[i] = sampler_on_self(user_instructions(), PERIOD);
	for (int i = 0; i < 2; i++)
		siblings[i] = event_open(user_instructions(), SELF, leaders[i].fd);
	events_enable_all();
	spin(SAMPLES * PERIOD + PERIOD / 2);
	events_disable_all();

	for (int i = 0; i < 2; i++) {
		sampler_check_complete(&leaders[i], 0);
		CHECK_EQ(event_count(siblings[i]), event_count(leaders[i].fd));
	}
	CHECK_EQ(module_stat(HANDLED), 2 * SAMPLES);
}

/* The runner puts the mutant there: the module with no-stop.sed applied. */
TEST(group_skews_without_the_stop, .tag = "exact", .modes = MANUAL)
{
	SYS(setenv("RUST_PERF_KO", "/usr/local/bin/rust_perf.ko", 1));
	CHECK(!module_avoids_skew());
}
