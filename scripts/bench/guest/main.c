// SPDX-License-Identifier: GPL-2.0
/* Finds a scenario by name and runs it. */
#include <sys/resource.h>

#include "bench.h"

#define MAX_ARGUMENTS	8
#define MAX_FILES	250000

static struct scenario *scenarios;

void scenario_register(struct scenario *scenario)
{
	scenario->next = scenarios;
	scenarios = scenario;
}

static int count_words(const char *text)
{
	int words = !!*text;

	while (*text)
		words += *text++ == ' ';
	return words;
}

static bool parse(const struct scenario *scenario, int count, char **words, long *arg)
{
	if (count != count_words(scenario->usage) || count > MAX_ARGUMENTS)
		return false;
	for (int i = 0; i < count; i++) {
		char *end;

		arg[i] = strtol(words[i], &end, 0);
		if (*end || end == words[i] || arg[i] < 0)
			return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	struct rlimit files = { MAX_FILES, MAX_FILES };
	long arg[MAX_ARGUMENTS];

	for (struct scenario *it = scenarios; it && argc > 1; it = it->next) {
		if (strcmp(it->name, argv[1]) || !parse(it, argc - 2, argv + 2, arg))
			continue;
		SYS(setrlimit(RLIMIT_NOFILE, &files));
		pin_to_cpu(0);
		/* The kernel frees the events of an earlier run in the background. */
		sleep_ns(2 * SECOND);
		it->run(arg);
		return EXIT_SUCCESS;
	}
	fputs("Usage, with whole numbers:\n", stderr);
	for (struct scenario *it = scenarios; it; it = it->next)
		fprintf(stderr, "  bench %s %s\n", it->name, it->usage);
	return 2;
}
