// SPDX-License-Identifier: GPL-2.0
/* Running rust-perf, and reading what it prints. */
#include <limits.h>
#include <stdarg.h>

#include "command.h"

static char *run(int expected, const char *fmt, va_list args)
{
	char *arguments, *output;
	int status;

	SYS(vasprintf(&arguments, fmt, args));
	output = run_shell(format("rust-perf %s", arguments), &status);
	context("\"rust-perf %s\" printed:\n%s", arguments, output);
	CHECK_EQ(status, expected);
	return output;
}

char *rust_perf(const char *fmt, ...)
{
	va_list args;
	char *output;

	va_start(args, fmt);
	output = run(0, fmt, args);
	va_end(args);
	return output;
}

char *rust_perf_fails(const char *fmt, ...)
{
	va_list args;
	char *output;

	va_start(args, fmt);
	output = run(1, fmt, args);
	va_end(args);
	return output;
}

char *why(pid_t pid)
{
	return format("why --time 60ms %d", pid);
}

int occurrences(const char *text, const char *part)
{
	int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

double number_after(const char *text, const char *key)
{
	const char *start;
	double number;
	char *end;

	CHECK_HAS(text, key);
	start = strstr(text, key) + strlen(key);
	number = strtod(start, &end);
	CHECK(end != start);
	return number;
}

char *own_name(void)
{
	return format("%s (pid %d)", file_read("/proc/self/comm"), getpid());
}

struct worker busy_worker(const char *cgroup, int cpu)
{
	struct worker worker = worker_start(cgroup, cpu);

	worker_post(&worker, MS, LONG_MAX);
	return worker;
}
