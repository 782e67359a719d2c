// SPDX-License-Identifier: GPL-2.0
/* The memory that the module adds to an event and to a cgroup. */
#include "pair.h"

#define OBJECTS 3000
/* A cgroup's record, its node, its file and the file's name each have a cache. */
#define CACHES 4
/* One object more can take this much of a cache. */
#define LARGEST_SLAB (32 * 1024)
/* The kernfs node of perf_event.stat, its name, and what the slabs round up. */
#define STAT_FILE 224

static long reserved(const char *name)
{
	return atol(text_field(file_read(MODULE_DEBUGFS "/sizes"), name));
}

static long kernel_bytes(void)
{
	static const char *const kinds[] = { "Slab", "Percpu", "VmallocUsed" };
	long kibibytes = 0;
	char *meminfo;

	/* Lets deferred frees finish, and the per-CPU statistics be folded. */
	sleep_ns(3 * SECOND);
	/* An empty slab that a cache keeps is as large as what is to be measured. */
	run_shell("for cache in /sys/kernel/slab/*; do echo 1 >$cache/shrink; done", NULL);
	sleep_ns(3 * SECOND);
	meminfo = file_read("/proc/meminfo");
	for (int i = 0; i < ARRAY_SIZE(kinds); i++)
		kibibytes += atol(text_field(meminfo, kinds[i]));
	return kibibytes * 1024;
}

/* Each cgroup gets one event, and a task passes through some of them. */
static void populate(struct worker *worker, int batch)
{
	for (int i = 0; i < OBJECTS; i++) {
		char *path = cgroup_make("%d/%d", batch, i);

		count_on(in_cgroup(path, 0));
		if (i % 100 == 0) {
			cgroup_join(path, worker->pid);
			worker_spin(worker, 2);
		}
	}
}

TEST(memory_is_only_the_reserved_words_and_a_file, .modes = MANUAL)
{
	struct worker worker = worker_start(NULL, 0);
	long empty, start, under_c, under_rust, taking_over, totals;

	/* What the boot and earlier cases have left goes first. */
	kernel_bytes();
	kernel_bytes();
	/* The first load also grows caches of the module loader. */
	module_load("");
	/* The words of the hooks, and what shared counters need. */
	CHECK_RANGE(reserved("event_bytes"), 1, 128 + 64);
	CHECK_RANGE(reserved("cgroup_bytes_per_cpu"), 1, 64 + 40);
	totals = reserved("totals_bytes_per_cgroup") + STAT_FILE;
	empty = kernel_bytes();
	module_unload();
	empty -= kernel_bytes();

	populate(&worker, 0);
	start = kernel_bytes();
	populate(&worker, 1);
	under_c = kernel_bytes() - start;

	module_load("");
	worker_spin(&worker, 2);
	taking_over = kernel_bytes() - start - under_c;
	populate(&worker, 2);
	under_rust = kernel_bytes() - start - under_c - taking_over;
	module_prove("cgroup_cache_hits");

	note("bytes for a cgroup with one event: %ld under C, %ld under Rust",
	     under_c / OBJECTS, under_rust / OBJECTS);
	note("bytes to load: %ld without events, %ld with them", empty, taking_over);
	CHECK_LE(taking_over - empty, (16 + totals) * 2 * OBJECTS + CACHES * LARGEST_SLAB);
	CHECK_LE(under_rust, under_c * 1.02 + totals * OBJECTS);
}
