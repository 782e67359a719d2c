/* SPDX-License-Identifier: GPL-2.0 */
/* Sampling events, and what their ring buffers held. */
#ifndef SAMPLER_H
#define SAMPLER_H

#include "test.h"

#define PERIOD		100000L
#define HANDLED		"overflows_handled"
/* Overflow handling is the same under every policy. */
#define IN_RUST		.modes = STOCK, .proof = HANDLED
#define IN_C_AND_RUST	.modes = UNLOADED | STOCK, .proof = HANDLED

struct sample {
	struct perf_event_header header;
	uint64_t ip;
	uint64_t period;
	struct reading reading;
};

struct sampler {
	int fd;
	struct ring ring;
	long period;
	/* Totals of the records consumed so far */
	long samples;
	long lost;
	long throttles;
	uint64_t last_period;
};

/* Opens @attr with a sample every @period events. A leader starts disabled. */
struct sampler sampler_open(struct perf_event_attr attr, long period, struct target target,
			    int leader);
/* A disabled leader on the calling task. */
struct sampler sampler_on_self(struct perf_event_attr attr, long period);
void sampler_close(struct sampler *sampler);
/* Consumes one record and adds it to the totals. */
struct perf_event_header *sampler_next(struct sampler *sampler);
void sampler_drain(struct sampler *sampler);
/* Enables the event's group for @instructions of user code. */
void sampler_run(struct sampler *sampler, long instructions);
/* Requires samples plus reported losses to be count / period, within @tolerance. */
void sampler_check_complete(struct sampler *sampler, int tolerance);

/* Sets the rate above which events are throttled, and keeps the kernel from lowering it. */
void limit_sample_rate(long per_second);
void forbid_throttling(void);
/* How often the kernel has logged an NMI that no handler claimed. */
int unknown_nmis(void);
/* Whether the guest's name in suite.toml starts with @prefix. */
bool guest_is(const char *prefix);

/* x86: the MSRs of CPU 0. */
uint64_t msr_read(uint32_t msr);
void msr_write(uint32_t msr, uint64_t value);

#endif /* SAMPLER_H */
