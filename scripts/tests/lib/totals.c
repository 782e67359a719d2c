// SPDX-License-Identifier: GPL-2.0
/* The events that the module counts for every cgroup, and their totals. */
#include <fcntl.h>

#include "test.h"

void list_events(const char *list)
{
	/* A write of no bytes does not reach the module. */
	char *line = format("%s\n", list);

	module_set("cgroup_events", line);
	free(line);
}

char *kind_names(int first, int count, const char *modifier)
{
	char *list = "";

	for (int i = 0; i < count; i++)
		list = format("%s%sr%llx%s", list, i ? "," : "",
			      of_kind(instructions(), first + i).config, modifier);
	return list;
}

char *totals_path(const char *cgroup)
{
	return format("%s/perf_event.stat", cgroup);
}

/* Returns the next line. Printing the fields again must give the same bytes. */
static const char *parse_line(const char *line, char *name, struct reading *got)
{
	char again[128];
	int length;

	if (sscanf(line, "%31s %lu %lu %lu", name, &got->value, &got->enabled, &got->running) != 4)
		FAIL("perf_event.stat lacks a field in:\n%s", line);
	length = sprintf(again, "%s %lu %lu %lu\n", name, got->value, got->enabled, got->running);
	if (strncmp(line, again, length))
		FAIL("perf_event.stat is malformed at:\n%s", line);
	return line + length;
}

int totals_try_read(int fd, struct totals *totals)
{
	char text[4096];
	ssize_t length = pread(fd, text, sizeof(text) - 1, 0);

	if (length < 0)
		return -1;
	text[length] = '\0';
	totals->count = 0;
	for (const char *line = text; line < text + length; totals->count++) {
		CHECK_LT(totals->count, MAX_LISTED);
		line = parse_line(line, totals->names[totals->count], &totals->of[totals->count]);
	}
	return 0;
}

struct totals totals_read(const char *cgroup)
{
	char *path = totals_path(cgroup);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct totals totals;

	if (fd < 0 || totals_try_read(fd, &totals))
		FAIL("%s: %m", path);
	close(fd);
	free(path);
	return totals;
}

struct reading total_of(const char *cgroup, const char *name)
{
	struct totals totals = totals_read(cgroup);

	for (int i = 0; i < totals.count; i++)
		if (!strcmp(totals.names[i], name))
			return totals.of[i];
	FAIL("%s has no line for %s", totals_path(cgroup), name);
}

void check_total_follows(struct reading before, struct reading after)
{
	CHECK_GE(after.value, before.value);
	CHECK_GE(after.enabled, before.enabled);
	CHECK_GE(after.running, before.running);
	CHECK_LE(after.running, after.enabled);
}
