/* SPDX-License-Identifier: GPL-2.0 */
/* What the proofs of the models share. */
#ifndef PROOF_H
#define PROOF_H

#include "model.h"
#include "test.h"

/* A case that runs on the kernel's own drivers, in the guests that list @where. */
#define PROOF(id, where)	TEST(id, .tag = where, .modes = UNLOADED)

#define PERIOD	100000L

struct profile {
	const char *guest;
	const char *banner;	/* in the kernel's log */
	int counters;		/* that can count instructions */
	int general_counters;
	int width;
	int rmids;
	int l3_domains;
	int rdt_scale;
};

/* The hardware that suite.toml gave this guest. */
const struct profile *profile(void);

/* An event of the calling task that records its own count with each sample. */
struct sampler {
	int fd;
	long period;
	struct ring ring;
};

struct sample {
	struct perf_event_header header;
	uint64_t ip;
	struct reading reading;
};

/* Opens it disabled. */
struct sampler sampler_open(struct perf_event_attr attr, long period);
/* NULL when there is none left. */
struct sample *sampler_next(struct sampler *sampler);
/* Enables all the caller's events for @count instructions, plus a constant. */
void count_loop(long count);
/* Consumes the samples, which must come on the very event that ends each period. */
void check_exact_samples(struct sampler *sampler);

/* x86: the MSRs of the caller's CPU. */
uint64_t msr_read(uint32_t msr);
long msr_try_write(uint32_t msr, uint64_t value);

#endif /* PROOF_H */
