// SPDX-License-Identifier: GPL-2.0
/* A machine without RDT. */
#include <sys/klog.h>

#include "rdt.h"

#define SYSLOG_READ_CLEAR	4
#define LOG_SIZE		(256 * KIB)

char *take_log(void)
{
	char *log = calloc(1, LOG_SIZE);

	SYS(klogctl(SYSLOG_READ_CLEAR, log, LOG_SIZE - 1));
	return log;
}

TEST(loads_without_the_pmu, .tag = "no-rdt", .modes = MANUAL)
{
	char *log, *line;

	take_log();
	module_load("");
	log = take_log();
	CHECK_HAS(log, "no rust_rdt PMU");
	line = strstr(log, "no rust_rdt PMU");
	CHECK(!strstr(line + 1, "no rust_rdt PMU"));
	CHECK_ERRNO(access(RDT_SYSFS, F_OK), ENOENT);

	close(event_open(instructions(), SELF, -1));
	module_prove("sched_ins");
	CHECK_EQ(module_stat("rmids_recycled"), 0);
}
