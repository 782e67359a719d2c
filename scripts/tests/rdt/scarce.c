// SPDX-License-Identifier: GPL-2.0
/* Four CPUs and two usable RMIDs. */
#include "rdt.h"

#define TAG "scarce"

#define CPUS		4
#define STEP		(10 * US)

struct steady {
	_Atomic bool stop;
	_Atomic uint64_t declared[CPUS];
};

static struct steady *steady;

/* By the clock: emulated CPUs take turns, so their instructions come at no steady rate. */
static void run_steadily(void *argument)
{
	long cpu = (long)argument;
	uint64_t last;

	pin_to_cpu(cpu);
	cgroup_join(cgroup_make("steady%ld", cpu), 0);
	last = now_ns() / US;
	while (!steady->stop) {
		uint64_t now = now_ns() / US, bytes = (now - last) * (cpu + 1);

		model_rdt_traffic(bytes, 0);
		steady->declared[cpu] += bytes;
		last = now;
		spin(STEP);
	}
}

/* Those turns last until the next timer, and a CPU declares nothing between two of its own. */
static void shorten_emulator_turns(void)
{
	struct perf_event_attr timer = sw_event(PERF_COUNT_SW_CPU_CLOCK);

	timer.sample_period = 317 * US;
	for (int cpu = 0; cpu < CPUS; cpu++)
		event_open(timer, on_cpu(cpu), -1);
}

/* @fds has the event of each CPU's load. */
static void check_scaled_totals(const int *fds)
{
	pid_t pids[CPUS];

	shorten_emulator_turns();
	steady = shared_alloc(sizeof(*steady));
	for (long cpu = 0; cpu < CPUS; cpu++)
		pids[cpu] = spawn(run_steadily, (void *)cpu);
	sleep_ns(SECOND);
	steady->stop = true;
	for (int cpu = 0; cpu < CPUS; cpu++)
		join(pids[cpu]);

	for (int cpu = 0; cpu < CPUS; cpu++) {
		struct reading reading = event_read(fds[cpu]);
		double scaled = reading.value / share_of(reading);

		note("CPU %d: running %.1f%%, scaled total %.1f%% of the traffic", cpu,
		     100 * share_of(reading), 100 * scaled / steady->declared[cpu]);
		CHECK_RANGE(share_of(reading), 0.35, 0.65);
		CHECK_NEAR(scaled, steady->declared[cpu], 0.05 * steady->declared[cpu]);
	}
}

TEST(four_cgroups_take_turns, .tag = TAG, .modes = LOADED, .proof = "rmids_recalled")
{
	int fds[CPUS];

	for (int cpu = 0; cpu < CPUS; cpu++)
		fds[cpu] = event_open(rdt_event(TOTAL),
				      in_cgroup(cgroup_make("steady%d", cpu), cpu), -1);
	check_scaled_totals(fds);
}

TEST(four_cpus_take_turns, .tag = TAG, .modes = FAIR, .proof = "rmids_recalled")
{
	check_scaled_totals(spread_open(TOTAL, NULL).fds);
}

/* A CPU that arrives while the others are in mid-switch finds nobody to share with, and waits. */
RDT_TEST(a_busy_family_is_exact_or_says_so, TAG)
{
	for (int i = 0; i < 5; i++)
		family_is_exact(8);
}

RDT_TEST(one_cgroup_shares_an_rmid, TAG)
{
	struct load loads[CPUS];
	struct spread total;

	for (int cpu = 0; cpu < CPUS; cpu++)
		loads[cpu] = (struct load){ cgroup_make("wide"), cpu, false, 2000, 101, 0 };
	total = spread_open(TOTAL, loads[0].cgroup);
	run_loads(loads, CPUS);
	CHECK_EXACT(spread_read(&total), CPUS * load_bytes(loads, TOTAL));
}

RDT_TEST(pinned_events_keep_their_rmids, TAG)
{
	int fds[3];

	for (int cpu = 0; cpu < 3; cpu++)
		fds[cpu] = event_open(pinned(rdt_event(TOTAL)), on_cpu(cpu), -1);
	event_open(rdt_event(TOTAL), on_cpu(3), -1);
	model_rdt_traffic(100, 0);
	sleep_ns(100 * MS);
	CHECK_EXACT(event_read(fds[0]), 100);
	CHECK_EXACT(event_read(fds[1]), 0);
	CHECK(event_in_error(fds[2]));
}

static char *status_of(int fd)
{
	return text_field(file_read(format("/proc/self/fdinfo/%d", fd)), "rust_perf.status");
}

TEST(fewer_targets_end_the_wait_for_an_rmid, .tag = TAG, .modes = LOADED, .proof = "rmids_assigned")
{
	int holder = event_open(pinned(rdt_event(TOTAL)), on_cpu(1), -1), fd;
	struct reading last;

	event_open(pinned(rdt_event(TOTAL)), on_cpu(2), -1);
	fd = event_open(rdt_event(TOTAL), on_cpu(0), -1);
	sleep_ns(100 * MS);
	CHECK_STR(status_of(fd), "waiting-for-rmid");
	CHECK_EQ(event_read(fd).running, 0);

	SYS(close(holder));
	sleep_ns(POLL_WAIT);
	CHECK_STR(status_of(fd), "counting");
	last = event_read(fd);
	model_rdt_traffic(100, 0);
	CHECK_EXACT(event_delta(fd, &last), 100);
}
