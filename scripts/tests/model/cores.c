// SPDX-License-Identifier: GPL-2.0
/* Two kinds of core, each with a PMU that counts and interrupts only there. */
#include "cores.h"
#include "proof.h"

static const struct {
	const char *name;
	const char *cpus;
	int counters;
} pmus[CORES] = {
	[BIG] = { "armv8_cortex_a57", "0-1", 6 },
	[LITTLE] = { "armv8_cortex_a53", "2-3", 4 },
};

PROOF(driver_detects_both_pmus, "big-little")
{
	CHECK_EQ(cpu_count(), CPUS);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		enum core core = core_of(cpu);

		context("CPU %d", cpu);
		CHECK_HAS(pmu_file_of("cpus", cpu), pmus[core].name);
		CHECK_STR(file_read(pmu_file_of("cpus", cpu)), pmus[core].cpus);
		CHECK_EQ(general_counters_on(cpu), pmus[core].counters);
		CHECK_ERRNO(event_try(on_core(instructions(), !core), on_cpu(cpu), -1), ENOENT);
	}
}

PROOF(every_counter_counts_only_on_its_kind_of_core, "big-little")
{
	struct worker worker = worker_start(NULL, 0);
	struct target task = on_task(worker.pid, -1);
	int unnamed, fds[CORES][6];
	long work[CORES] = {};

	for_each_core(core)
		events_open(fds[core], counters_of(core),
			    unlike(on_core(user_instructions(), core)), task);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		worker_move(&worker, cpu);
		worker_spin(&worker, (cpu + 1) * MS);
		work[core_of(cpu)] += worker_cost((cpu + 1) * MS, 1);
	}
	for_each_core(core) {
		for (int i = 0; i < counters_of(core); i++)
			CHECK_EQ(event_count(fds[core][i]), work[core]);
		events_close(fds[core], counters_of(core));
	}

	context("an event that names no PMU");
	unnamed = event_open(user_instructions(), task, -1);
	worker_spin(&worker, MS);
	CHECK_EQ(event_count(unnamed), 0);
	worker_move(&worker, 0);
	worker_spin(&worker, MS);
	CHECK_EQ(event_count(unnamed), worker_cost(MS, 1));
}

PROOF(each_cpu_interrupts_its_own_pmu, "big-little")
{
	for (int cpu = 0; cpu < CPUS; cpu++) {
		struct sampler own = sampler_open(for_pmu_of(user_instructions(), cpu), PERIOD);
		struct sampler other =
			sampler_open(on_core(user_instructions(), !core_of(cpu)), PERIOD);
		uint64_t interrupts;

		context("CPU %d", cpu);
		pin_to_cpu(cpu);
		interrupts = model_pmu_interrupts();
		count_loop(20 * PERIOD + PERIOD / 2);
		check_exact_samples(&own);
		CHECK_EQ(model_pmu_interrupts() - interrupts, 20);
		CHECK_EQ(event_count(other.fd), 0);
		/* A mapping keeps an event open. */
		ring_unmap(&own.ring);
		ring_unmap(&other.ring);
		close(own.fd);
		close(other.fd);
	}
}

PROOF(interval_is_set_on_both_pmus, "big-little")
{
	set_mux_interval(7);
	for_each_core(core)
		CHECK_STR(file_read(pmu_file_of("perf_event_mux_interval_ms", first_cpu(core))), "7");
}
