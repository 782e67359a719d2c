// SPDX-License-Identifier: GPL-2.0
/* What it costs the machine when a tool reads four events of every container once. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "bench.h"

#define EVENTS		"instructions:u,instructions:k,cycles:u,cycles:k"
#define NR_EVENTS	4
#define OUTPUT		"/tmp/readings"
#define INTERVAL	(4 * SECOND)
#define READINGS	3
#define PATIENCE	(600 * SECOND)

enum level { KERNEL, USER, LEVELS };

struct tool {
	const char *mode;
	int cgroups;
	char **paths;
};

/* As cat would: each file is opened anew, and its text written out. */
static void __noreturn copy_totals(const struct tool *tool)
{
	FILE *output = fopen(OUTPUT, "w");
	char *files[tool->cgroups], text[4096];

	CHECK(output);
	for (int i = 0; i < tool->cgroups; i++)
		files[i] = totals_path(tool->paths[i]);
	for (uint64_t due = now_ns() + INTERVAL;; due += INTERVAL) {
		sleep_ns(due - now_ns());
		for (int i = 0; i < tool->cgroups; i++) {
			int fd = SYS(open(files[i], O_RDONLY));

			fwrite(text, 1, SYS(read(fd, text, sizeof(text))), output);
			close(fd);
		}
		SYS(fflush(output));
	}
}

static void run_tool(void *arg)
{
	const struct tool *tool = arg;
	bool has_bpf = !strcmp(tool->mode, "bpf");
	char *list = "";

	if (!strcmp(tool->mode, "rust"))
		copy_totals(tool);
	for (int i = 0; i < tool->cgroups; i++)
		list = format("%s%s%s", list, i ? "," : "", tool->paths[i] + strlen(CGROUP_ROOT "/"));
	SYS(execlp(has_bpf ? "perf-bpf" : "perf", "perf", "stat", "-a", "-x,", "-e", EVENTS,
		   "-I", format("%ld", INTERVAL / MS), "-o", OUTPUT, "--for-each-cgroup", list,
		   has_bpf ? "--bpf-counters" : NULL, NULL));
}

/* The output's lines for an event. @zeros of them have no count, or 0. */
static int lines_written(int *zeros)
{
	char *text = file_read(OUTPUT), *rest = text, *line;
	int lines = 0;

	*zeros = 0;
	while ((line = strsep(&rest, "\n"))) {
		char *count = strchr(line, ',') ?: strchr(line, ' ');

		/* The tool may be in the middle of the last line. */
		if (!count || (!strstr(line, "instructions:") && !strstr(line, "cycles:")))
			continue;
		lines++;
		*zeros += !atol(count + 1);
	}
	free(text);
	return lines;
}

/* Returns well between two readings: perf's come a little later each time. */
static void await_reading(pid_t pid, int lines)
{
	uint64_t start = now_ns();
	int zeros;

	while (lines_written(&zeros) < lines) {
		CHECK_EQ(waitpid(pid, NULL, WNOHANG), 0);
		CHECK_LT(now_ns() - start, PATIENCE);
		sleep_ns(INTERVAL / 8);
	}
	sleep_ns(INTERVAL / 2);
}

/* The instructions of all CPUs while the caller sleeps for READINGS intervals, for each. */
static void count_intervals(double *counts)
{
	int cpus = cpu_count(), fds[LEVELS][cpus];

	for (int level = 0; level < LEVELS; level++) {
		struct perf_event_attr attr = pinned(counting(0));

		attr.exclude_user = level == KERNEL;
		attr.exclude_kernel = level == USER;
		for (int cpu = 0; cpu < cpus; cpu++)
			fds[level][cpu] = event_open(attr, on_cpu(cpu), -1);
	}
	for (int level = 0; level < LEVELS; level++)
		counts[level] = -(double)events_total(fds[level], cpus);
	sleep_ns(READINGS * INTERVAL);
	for (int level = 0; level < LEVELS; level++)
		counts[level] = (counts[level] + events_total(fds[level], cpus)) / READINGS;
	for (int level = 0; level < LEVELS; level++)
		events_close(fds[level], cpus);
}

SCENARIO(reading, "CGROUPS")
{
	char *paths[arg[0]];
	struct tool tool = { getenv("MODE") ?: "c", arg[0], paths };
	int each = NR_EVENTS * arg[0], before, zeros;
	double idle[LEVELS], busy[LEVELS];
	pid_t pid;

	CHECK(arg[0]);
	for (int i = 0; i < arg[0]; i++)
		paths[i] = container(i);
	sleep_ns(INTERVAL);
	count_intervals(idle);
	if (module_is_loaded())
		list_events(EVENTS);
	close(SYS(creat(OUTPUT, 0644)));
	pid = spawn(run_tool, &tool);
	await_reading(pid, each);

	/* The first container works, so that there is something to see. BPF needs a switch. */
	cgroup_join(paths[0], 0);
	spin(MS);
	sleep_ns(MS);
	cgroup_join(CGROUP_ROOT, 0);
	await_reading(pid, lines_written(&zeros) + each);
	before = lines_written(&zeros);
	CHECK_GE(before - zeros, NR_EVENTS);
	count_intervals(busy);
	CHECK_EQ(lines_written(&zeros) - before, READINGS * each);

	figure("kernel instructions", busy[KERNEL] - idle[KERNEL]);
	/* That perf is built without optimisation. */
	if (strcmp(tool.mode, "bpf"))
		figure("user instructions", busy[USER] - idle[USER]);
	figure("open descriptors", atoi(run_shell(format("ls /proc/%d/fd | wc -l", pid), NULL)));
	SYS(kill(pid, SIGKILL));
	SYS(waitpid(pid, NULL, 0));
}
