// SPDX-License-Identifier: GPL-2.0
/* Overflows interrupt: none is missed, and under --icount none is late. */
#include "proof.h"

#define SPIN_BYTES	512

struct sampler sampler_open(struct perf_event_attr attr, long period)
{
	struct sampler sampler = { .period = period };

	attr.sample_period = period;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_READ;
	sampler.fd = event_open(disabled(attr), SELF, -1);
	sampler.ring = ring_map(sampler.fd, 32);
	return sampler;
}

struct sample *sampler_next(struct sampler *sampler)
{
	struct perf_event_header *record = ring_next(&sampler->ring);

	if (record)
		CHECK_EQ(record->type, PERF_RECORD_SAMPLE);
	return (struct sample *)record;
}

void check_exact_samples(struct sampler *sampler)
{
	struct sample *sample;
	long samples = 0, hidden = 0;

	while ((sample = sampler_next(sampler))) {
		CHECK_EQ(sample->reading.value, ++samples * sampler->period);
		/* A tick on the same instruction comes first, and perf hides kernel addresses. */
		if (sample->ip)
			CHECK_RANGE(sample->ip - (uintptr_t)spin, 0, SPIN_BYTES);
		else
			hidden++;
	}
	CHECK_LE(hidden, 2);
	CHECK_GT(samples, 0);
	CHECK_EQ(samples, event_count(sampler->fd) / sampler->period);
}

PROOF(a_sample_ends_each_period, "exact")
{
	struct sampler sampler = sampler_open(user_instructions(), PERIOD);
	uint64_t interrupts = model_pmu_interrupts();

	count_loop(200 * PERIOD + PERIOD / 2);
	check_exact_samples(&sampler);
	CHECK_EQ(model_pmu_interrupts() - interrupts, 200);
}

/* The periods are multiples of one number, so some overflows coincide. */
PROOF(every_counter_samples, "exact")
{
	struct sampler samplers[profile()->counters];
	struct worker neighbour = worker_start(NULL, 1);

	worker_post(&neighbour, SECOND, 1);
	for (int i = 0; i < ARRAY_SIZE(samplers); i++)
		samplers[i] = sampler_open(user_instructions(), (i + 1) * PERIOD);
	count_loop(60 * PERIOD + PERIOD / 2);
	for (int i = 0; i < ARRAY_SIZE(samplers); i++)
		check_exact_samples(&samplers[i]);
}

PROOF(every_general_counter_samples_a_kind, "exact")
{
	struct sampler samplers[profile()->general_counters];

	for (int i = 0; i < ARRAY_SIZE(samplers); i++)
		samplers[i] = sampler_open(unlike(user_instructions()), (i + 1) * PERIOD);
	count_loop(60 * PERIOD + PERIOD / 2);
	for (int i = 0; i < ARRAY_SIZE(samplers); i++)
		check_exact_samples(&samplers[i]);
}

PROOF(kernel_mode_is_sampled, "exact")
{
	struct sampler sampler = sampler_open(instructions(), PERIOD);
	long samples = 0, in_kernel = 0;
	struct sample *sample;

	run_realtime();
	event_enable(sampler.fd);
	for (int i = 0; i < 20000; i++)
		getppid();
	event_disable(sampler.fd);

	while ((sample = sampler_next(&sampler))) {
		samples++;
		in_kernel += sample->header.misc == PERF_RECORD_MISC_KERNEL;
	}
	CHECK_NEAR(samples, event_count(sampler.fd) / PERIOD, 1);
	CHECK_GT(in_kernel, samples / 2);
}

static void sample_in_parallel(void *cpu)
{
	struct sampler sampler = sampler_open(user_instructions(), 2 * MS);
	uint64_t deadline = now_ns() + 60 * SECOND, last = 0;
	struct reading total;
	long samples = 0;

	pin_to_cpu((long)cpu);
	event_enable(sampler.fd);
	while (samples < 100) {
		struct perf_event_header *record = ring_next(&sampler.ring);

		CHECK_LT(now_ns(), deadline);
		/* Exception returns, for the overflow timer to race with. */
		getppid();
		spin(2000);
		if (record && record->type == PERF_RECORD_SAMPLE) {
			uint64_t value = ((struct sample *)record)->reading.value;

			CHECK_GT(value, last);
			CHECK_GE(value, ++samples * sampler.period);
			last = value;
		}
	}
	event_disable(sampler.fd);
	total = event_read(sampler.fd);
	CHECK_RANGE(total.value, last, total.running * 1.05);
}

/* Without --icount the host decides how late an interrupt is, but it is never early. */
PROOF(parallel_cpus_keep_sampling, "parallel")
{
	pid_t children[cpu_count()];

	for (long cpu = 0; cpu < ARRAY_SIZE(children); cpu++)
		children[cpu] = spawn(sample_in_parallel, (void *)cpu);
	for (int cpu = 0; cpu < ARRAY_SIZE(children); cpu++)
		join(children[cpu]);
}
