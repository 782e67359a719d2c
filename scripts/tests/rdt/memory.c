// SPDX-License-Identifier: GPL-2.0
/* Memory goes by the RMIDs in use, and not by the 4,096 that the CPU advertises. */
#include "rdt.h"

/* 128 bytes for each of those. The module's files and per-CPU data take less. */
#define LIMIT	(512 * KIB)

/* Modules' code and data. The kernel takes room for code in steps of 2 MiB. */
static long bytes_for_modules(void)
{
	const char *sum = "/execmem_alloc/ { n += $2 - 4096 } END { print n + 0 }";

	return atol(run_shell(format("awk '%s' /proc/vmallocinfo", sum), NULL));
}

static long bytes_in_use(void)
{
	char *meminfo;

	sleep_ns(SECOND);
	meminfo = file_read("/proc/meminfo");
	return KIB * (atol(text_field(meminfo, "SUnreclaim")) + atol(text_field(meminfo, "Percpu")) +
		      atol(text_field(meminfo, "VmallocUsed"))) - bytes_for_modules();
}

TEST(unused_rmids_take_no_memory, .tag = "amd-many", .modes = MANUAL)
{
	long unloaded, loaded, by_load, by_event;
	int fd;

	start_afresh();
	unloaded = bytes_in_use();
	module_load("");
	loaded = bytes_in_use();
	by_load = loaded - unloaded;

	fd = event_open(rdt_event(TOTAL), SELF, -1);
	model_rdt_traffic(100, 0);
	by_event = bytes_in_use() - loaded;
	note("the load took %ld KiB beside its code, the first event %ld KiB",
	     by_load / KIB, by_event / KIB);
	CHECK_LT(by_load, LIMIT);
	CHECK_LT(by_event, LIMIT);
	CHECK_EXACT(event_read(fd), 100);
	module_prove("rmids_assigned");
}
