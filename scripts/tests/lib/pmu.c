// SPDX-License-Identifier: GPL-2.0
/* The PMUs of the CPUs: one for each kind of core. */
#include <glob.h>

#include "test.h"

#define PMU_FOLDERS	"/sys/bus/event_source/devices/{cpu,cpu_core,cpu_atom,armv[89]*}"
#define MAX_COUNTERS	64
#define MAX_PMUS	8

struct pmu {
	char *folder;
	uint32_t type;
	char *cpus;		/* such as "0-3,8", or NULL for all */
	int general_counters;	/* 0 until it is measured */
};

#define for_each_pmu(pmu)	for (struct pmu *pmu = all_pmus(); pmu->folder; pmu++)

static struct pmu *all_pmus(void)
{
	static struct pmu pmus[MAX_PMUS + 1];
	glob_t found;

	if (pmus->folder || glob(PMU_FOLDERS, GLOB_BRACE, NULL, &found))
		return pmus;
	CHECK_LE(found.gl_pathc, MAX_PMUS);
	for (int i = 0; i < found.gl_pathc; i++) {
		char *cpus = format("%s/cpus", found.gl_pathv[i]);

		pmus[i].folder = strdup(found.gl_pathv[i]);
		pmus[i].type = atoi(file_read(format("%s/type", pmus[i].folder)));
		pmus[i].cpus = access(cpus, F_OK) ? NULL : file_read(cpus);
	}
	globfree(&found);
	return pmus;
}

static bool list_has(char *list, int cpu)
{
	do {
		long first = strtol(list, &list, 10);
		long last = *list == '-' ? strtol(list + 1, &list, 10) : first;

		if (first <= cpu && cpu <= last)
			return true;
	} while (*list++ == ',');
	return false;
}

static struct pmu *find_pmu(int cpu)
{
	for_each_pmu(pmu) {
		if (!pmu->cpus || list_has(pmu->cpus, cpu))
			return pmu;
	}
	return NULL;
}

static struct pmu *pmu_of(int cpu)
{
	struct pmu *pmu = find_pmu(cpu);

	if (!pmu)
		FAIL("CPU %d has no hardware PMU", cpu);
	return pmu;
}

bool is_raw(struct perf_event_attr attr)
{
	if (attr.type < PERF_TYPE_MAX)
		return attr.type == PERF_TYPE_RAW;
	for_each_pmu(pmu) {
		if (pmu->type == attr.type)
			return true;
	}
	return false;
}

static struct perf_event_attr for_pmu(struct perf_event_attr attr, const struct pmu *pmu)
{
	if (is_raw(attr)) {
		attr.type = pmu->type;
	} else {
		CHECK_EQ(attr.type, PERF_TYPE_HARDWARE);
		attr.config &= PERF_HW_EVENT_MASK;
		attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	}
	return attr;
}

struct perf_event_attr for_pmu_of(struct perf_event_attr attr, int cpu)
{
	return for_pmu(attr, pmu_of(cpu));
}

/* The driver refuses a group that could never fit. */
static int largest_group(struct perf_event_attr attr)
{
	int fds[MAX_COUNTERS], count = 0;

	while (count < MAX_COUNTERS) {
		fds[count] = event_try(attr, SELF, count ? fds[0] : -1);
		if (fds[count] < 0)
			break;
		count++;
	}
	events_close(fds, count);
	return count;
}

int pmu_counters(void)
{
	static int count;

	if (!count)
		count = largest_group(user_instructions());
	return count;
}

int general_counters_on(int cpu)
{
	struct pmu *own = pmu_of(cpu);

	if (!own->general_counters) {
		struct perf_event_attr attr = of_kind(user_instructions(), 0);

		for_each_pmu(pmu)
			pmu->general_counters = largest_group(for_pmu(attr, pmu));
	}
	return own->general_counters;
}

int general_counters(void)
{
	return general_counters_on(0);
}

char *pmu_file_of(const char *name, int cpu)
{
	struct pmu *pmu = find_pmu(cpu);

	return pmu ? format("%s/%s", pmu->folder, name) : NULL;
}

char *pmu_file(const char *name)
{
	return pmu_file_of(name, 0);
}

void set_mux_interval(int ms)
{
	long longest_changed = 0;

	if (!all_pmus()->folder)
		FAIL("this machine has no hardware PMU");
	for_each_pmu(pmu) {
		char *path = format("%s/perf_event_mux_interval_ms", pmu->folder);
		long old = atol(file_read(path));

		file_write(path, format("%d", ms));
		if (old != ms && old > longest_changed)
			longest_changed = old;
	}
	/* A timer that is already set keeps its time, which a policy may have put off. */
	if (longest_changed)
		sleep_ns(longest_changed * MS * 3 / 2);
}
