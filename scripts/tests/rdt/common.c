// SPDX-License-Identifier: GPL-2.0
/* Events, workloads and checks that several guests use. */
#include <sched.h>

#include "rdt.h"

/* A round of a load has a system call, which takes longer than this. */
#define SHORTEST_ROUND	(US / 2)

struct perf_event_attr rdt_event(uint64_t config)
{
	struct perf_event_attr attr = hw_event(config);

	attr.type = atoi(file_read(RDT_SYSFS "/type"));
	return attr;
}

static struct spread spread_over(int cpus, enum rdt_event event, const char *cgroup)
{
	struct spread spread = { .count = cpus };

	CHECK_LE(spread.count, MAX_CPUS);
	for (int cpu = 0; cpu < spread.count; cpu++)
		spread.fds[cpu] = event_open(rdt_event(event),
					     cgroup ? in_cgroup(cgroup, cpu) : on_cpu(cpu), -1);
	return spread;
}

struct spread spread_open(enum rdt_event event, const char *cgroup)
{
	return spread_over(cpu_count(), event, cgroup);
}

struct reading spread_read(const struct spread *spread)
{
	struct reading sum = {};

	for (int cpu = 0; cpu < spread->count; cpu++) {
		struct reading reading = event_read(spread->fds[cpu]);

		sum.value += reading.value;
		sum.enabled += reading.enabled;
		sum.running += reading.running;
	}
	return sum;
}

void spread_close(const struct spread *spread)
{
	events_close(spread->fds, spread->count);
}

struct tenant *tenants_watch(int count, int cpus)
{
	struct tenant *tenants = calloc(count, sizeof(*tenants));

	for (int i = 0; i < count; i++) {
		tenants[i].cgroup = cgroup_make("tenant%d", i);
		tenants[i].total = spread_over(cpus, TOTAL, tenants[i].cgroup);
	}
	return tenants;
}

uint32_t visit(const char *cgroup, int cpu, long bytes)
{
	uint32_t rmid;

	pin_to_cpu(cpu);
	cgroup_join(cgroup, 0);
	rmid = model_rdt_rmid();
	model_rdt_traffic(bytes, 0);
	cgroup_join(CGROUP_ROOT, 0);
	pin_to_cpu(0);
	return rmid;
}

void empty_caches(void)
{
	model_rdt_hold_occupancy(0);
	model_rdt_hold_occupancy(600000);
}

void start_afresh(void)
{
	empty_caches();
	sleep_ns(LIMBO_WAIT);
}

void check_exact_at(struct site site, struct reading reading, uint64_t bytes)
{
	check_near_at(site, "bytes", reading.value, bytes, 0);
	check_above_at(site, "time_enabled > 0", reading.enabled, 0);
	check_near_at(site, "time_running", reading.running, reading.enabled, 0);
}

/* Closing its writing end starts the loads. */
static int gate[2];

static void run_load(void *argument)
{
	const struct load *load = argument;
	int cpus = cpu_count();
	char nothing;

	close(gate[1]);
	pin_to_cpu(load->cpu);
	if (load->cgroup)
		cgroup_join(load->cgroup, 0);
	CHECK_EQ(read(gate[0], &nothing, 1), 0);

	for (int round = 1; round <= load->rounds; round++) {
		model_rdt_traffic(load->local, load->remote);
		if (load->hops)
			pin_to_cpu((load->cpu + round) % cpus);
		sched_yield();
	}
}

void run_loads(const struct load *loads, int count)
{
	pid_t *pids = calloc(count, sizeof(*pids));

	SYS(pipe(gate));
	for (int i = 0; i < count; i++)
		pids[i] = spawn(run_load, (void *)&loads[i]);
	close(gate[0]);
	close(gate[1]);
	for (int i = 0; i < count; i++)
		join(pids[i]);
	free(pids);
}

uint64_t load_bytes(const struct load *load, enum rdt_event event)
{
	return load->rounds * (load->local + (event == LOCAL ? 0 : load->remote));
}

void check_cgroups_taking_turns(int cgroups)
{
	struct spread *totals = calloc(cgroups, sizeof(*totals));
	struct load *loads = calloc(cgroups, sizeof(*loads));

	for (int i = 0; i < cgroups; i++) {
		loads[i] = (struct load){
			.cgroup = cgroup_make("turn%d", i),
			.cpu = i % cpu_count(),
			.hops = true,
			.rounds = 6,
			.local = 64 * (1000 + i),
			.remote = 64 * i,
		};
		totals[i] = spread_open(TOTAL, loads[i].cgroup);
	}
	run_loads(loads, cgroups);
	for (int i = 0; i < cgroups; i++) {
		context("cgroup %d", i);
		CHECK_EXACT(spread_read(&totals[i]), load_bytes(&loads[i], TOTAL));
	}
	CHECK_GE(module_stat("rmids_recycled"), cgroups - USABLE_OF_NINE);
}

#define FAMILY_ROUNDS	20

static void be_child(void *argument)
{
	int cpu = (long)argument, cpus = cpu_count();
	struct load grandchild = {
		.cpu = cpu % cpus, .hops = true, .rounds = FAMILY_ROUNDS, .local = 4 * KIB,
	};

	pin_to_cpu(cpu % cpus);
	for (int round = 0; round < FAMILY_ROUNDS; round++) {
		model_rdt_traffic(0, KIB);
		sched_yield();
	}
	run_loads(&grandchild, 1);
}

void check_loss_is_reported(struct reading reading, uint64_t bytes, uint64_t most_in_a_round)
{
	CHECK_LE(reading.value, bytes);
	CHECK_LE(reading.running, reading.enabled);
	CHECK_LE(bytes - reading.value,
		 (reading.enabled - reading.running) / SHORTEST_ROUND * most_in_a_round);
}

/* Closes @fd. */
static int is_exact_or_says_so(int fd, uint64_t bytes)
{
	struct reading reading = event_read(fd);

	close(fd);
	if (reading.running == reading.enabled) {
		CHECK_EXACT(reading, bytes);
		return true;
	}
	note("%lu of %lu bytes in %.1f%% of the time", reading.value, bytes, 100 * share_of(reading));
	CHECK_GE(reading.value, bytes / 10);
	check_loss_is_reported(reading, bytes, 4 * KIB);
	return false;
}

bool family_is_exact(int children)
{
	int total = event_open(inherited(rdt_event(TOTAL)), SELF, -1);
	int local = event_open(inherited(rdt_event(LOCAL)), SELF, -1);
	pid_t *pids = calloc(children, sizeof(*pids));

	for (long i = 0; i < children; i++)
		pids[i] = spawn(be_child, (void *)i);
	model_rdt_traffic(0, 64);
	for (int i = 0; i < children; i++)
		join(pids[i]);

	return is_exact_or_says_so(total, children * FAMILY_ROUNDS * 5 * KIB + 64) &
	       is_exact_or_says_so(local, children * FAMILY_ROUNDS * 4 * KIB);
}
