// SPDX-License-Identifier: GPL-2.0
/* STREAM's triad, a = b + s * c, on threads that meet after each pass. */
#include <pthread.h>

#include "bench.h"

#define SCALAR 3.0

static pthread_barrier_t pass_done;
static long elements, passes;

static void *run_thread(void *cpu)
{
	double *a = calloc(3 * elements, sizeof(*a)), *b = a + elements, *c = b + elements;

	pin_to_cpu((long)cpu);
	for (long i = 0; i < elements; i++)
		b[i] = c[i] = i;
	for (long pass = 0; pass < passes; pass++) {
		for (long i = 0; i < elements; i++)
			a[i] = b[i] + SCALAR * c[i];
		pthread_barrier_wait(&pass_done);
	}
	CHECK_EQ(a[elements - 1], (1 + SCALAR) * (elements - 1));
	return NULL;
}

SCENARIO(triad, "THREADS ELEMENTS PASSES")
{
	pthread_t threads[arg[0] ?: 1];
	uint64_t start = now_ns();

	CHECK(arg[0] && arg[1] && arg[2]);
	elements = arg[1];
	passes = arg[2];
	pthread_barrier_init(&pass_done, NULL, arg[0]);
	section_begin();
	for (long i = 0; i < arg[0]; i++)
		CHECK(!pthread_create(&threads[i], NULL, run_thread, (void *)(i % cpu_count())));
	for (int i = 0; i < arg[0]; i++)
		pthread_join(threads[i], NULL);
	section_end();
	figure("instructions per pass", (double)(now_ns() - start) / passes);
}
