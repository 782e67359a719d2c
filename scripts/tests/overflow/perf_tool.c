// SPDX-License-Identifier: GPL-2.0
/* The real perf record and perf report. */
#include "sampler.h"

#define DATA "/tmp/overflow.data"

static long number_from(const char *command)
{
	return atol(run_shell(command, NULL));
}

TEST(perf_record_samples_the_hot_function, .tag = "exact", IN_RUST)
{
	long count = number_from("perf stat -x, -e instructions:u hot-loop");
	long handled = module_stat(HANDLED), samples = 0, hot = 0;
	char *report;

	forbid_throttling();
	run_shell(format("perf record -q -B --no-bpf-event -o %s -e instructions:u -c %ld hot-loop",
			 DATA, PERIOD), NULL);
	handled = module_stat(HANDLED) - handled;
	report = run_shell("perf report -q --stdio -F sample,sym -i " DATA, NULL);
	SYS(unlink(DATA));

	context("the report is:\n%s", report);
	for (char *line = strtok(report, "\n"); line; line = strtok(NULL, "\n")) {
		samples += atol(line);
		if (strstr(line, "hot_function"))
			hot += atol(line);
	}
	CHECK_GT(count, 100 * PERIOD);
	CHECK_NEAR(samples, count / PERIOD, 1);
	CHECK_EQ(handled, samples);
	CHECK_EQ(module_stat("overflows_declined"), 0);
	CHECK_GE(hot, samples - 1);
}
