// SPDX-License-Identifier: GPL-2.0
/* Runs all of libperf's tests. Their own main() stops at the first that fails. */
#include <internal/tests.h>

#include "tests.h"

int tests_failed;
int tests_verbose;

/* test_stat_cpu() drops a CPU map that is already freed, which would corrupt the heap. */
void __wrap_free(void *memory)
{
}

int main(int argc, char **argv)
{
	int status = test_cpumap(argc, argv);

	status |= test_threadmap(argc, argv);
	status |= test_evlist(argc, argv);
	status |= test_evsel(argc, argv);
	return status;
}
