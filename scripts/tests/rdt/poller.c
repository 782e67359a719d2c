// SPDX-License-Identifier: GPL-2.0
/* The poller runs in the domains that have owned RMIDs, and disturbs no other. */
#include "rdt.h"

#define TAG "nine-rmids"

#define POLLS		80
#define PERIOD		(250 * MS)
/* The second domain is this CPU and the next. */
#define FAR_CPU		2

static uint64_t register_accesses(void)
{
	return model_rdt_reads() + model_rdt_writes();
}

static uint64_t sum_over_domain(int first_cpu, uint64_t (*figure)(void))
{
	uint64_t sum = 0;

	for (int cpu = first_cpu; cpu < first_cpu + 2; cpu++) {
		pin_to_cpu(cpu);
		sum += figure();
	}
	pin_to_cpu(0);
	return sum;
}

/* Timer interrupts and cross-calls. */
static long far_interrupts(void)
{
	static const char *const kinds[] = { "LOC:", "CAL:" };
	char *table = file_read("/proc/interrupts");
	long sum = 0;

	for (int i = 0; i < ARRAY_SIZE(kinds); i++) {
		char *column;

		CHECK_HAS(table, kinds[i]);
		column = strstr(table, kinds[i]) + strlen(kinds[i]);
		for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
			long count = strtol(column, &column, 10);

			sum += cpu >= FAR_CPU ? count : 0;
		}
	}
	return sum;
}

static long far_interrupts_while_asleep(void)
{
	long before = far_interrupts();

	sleep_ns(POLLS * PERIOD);
	return far_interrupts() - before;
}

RDT_TEST(an_unused_domain_is_left_alone, TAG)
{
	uint64_t near_reads, far_accesses;
	long usual, interrupts;
	int fd;

	start_afresh();
	usual = far_interrupts_while_asleep();
	fd = event_open(rdt_event(TOTAL), on_cpu(0), -1);
	model_rdt_traffic(100, 0);
	near_reads = sum_over_domain(0, model_rdt_counter_reads);
	far_accesses = sum_over_domain(FAR_CPU, register_accesses);
	interrupts = far_interrupts_while_asleep();
	note("%ld interrupts in the unused domain, and %ld with no event", interrupts, usual);

	CHECK_EQ(sum_over_domain(FAR_CPU, register_accesses), far_accesses);
	CHECK_LE(interrupts, usual + POLLS / 2);
	/* One RMID is owned, and it has three counters. */
	CHECK_RANGE(sum_over_domain(0, model_rdt_counter_reads) - near_reads,
		    POLLS * 9 / 10, 3 * (POLLS + 2));
	CHECK_EXACT(event_read(fd), 100);
}

RDT_TEST(the_poller_outlives_its_cpu, TAG)
{
	int fd;

	start_afresh();
	fd = event_open(rdt_event(TOTAL), SELF, -1);
	for (int leaves = FAR_CPU; leaves < MAX_CPUS; leaves++) {
		int stays = leaves ^ 1;
		uint64_t reads;

		context("CPU %d is offline", leaves);
		pin_to_cpu(stays);
		model_rdt_traffic(100, 0);
		cpu_set_online(leaves, false);
		reads = model_rdt_counter_reads();
		pin_to_cpu(0);
		sleep_ns(4 * ONE_POLL);
		pin_to_cpu(stays);
		CHECK_GE(model_rdt_counter_reads() - reads, 4);
		cpu_set_online(leaves, true);
	}
	CHECK_EXACT(event_read(fd), 200);
}
