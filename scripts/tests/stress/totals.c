// SPDX-License-Identifier: GPL-2.0
/* Operations on the setting cgroup_events and on perf_event.stat. */
#include <fcntl.h>
#include <sys/stat.h>

#include "stress.h"

/* Every list but the empty one has it, so only that and an unload restart its totals. */
#define LASTING "instructions"
#define BANDWIDTH "rust_rdt/"

char *random_list(struct arena *arena, struct rng *rng)
{
	static const char *const modifiers[] = { "", "", ":u", ":k" };
	int count = 1 + rng_below(rng, rng_percent(rng, 10) ? MAX_LISTED : 3);
	int place = rng_below(rng, count);
	char list[MAX_LISTED * 32], *end = list;

	for (int i = 0; i < count; i++) {
		const char *modifier = modifiers[rng_below(rng, ARRAY_SIZE(modifiers))];
		int kind = rng_below(rng, count > 3 ? EVENT_KINDS : COMMON_KINDS);

		if (i == place)
			end += sprintf(end, LASTING ",");
		else if (arena->has_rdt && rng_percent(rng, 40))
			end += sprintf(end, BANDWIDTH "%s_bytes/,", kind % 2 ? "local" : "total");
		else if (!arena->emulated || rng_percent(rng, 25))
			end += sprintf(end, "cycles%s,", modifier);
		else
			end += sprintf(end, "r%llx%s,", of_kind(instructions(), kind).config, modifier);
	}
	return strdup(list);
}

bool lacks_an_rmid(const char *list, int error)
{
	return error == ENOSPC && strstr(list, BANDWIDTH);
}

static bool module_has_stayed(struct arena *arena, long stay)
{
	return stay % 2 && stay == load(arena->stay);
}

/* Other users do the same at the same time, while the module may come or go. */
void op_list(struct user *user, struct event *unused)
{
	struct arena *arena = user->arena;
	int choice = rng_below(&user->rng, 10), expected = 0, error;
	bool is_empty = choice < 3, is_bad = choice == 3;
	char *list = random_list(arena, &user->rng);
	char *text = format("%s%s\n", is_empty ? "" : list, is_bad ? "nonsense" : "");
	long stay = load(arena->stay);

	if (user->index == USERS - 1)
		expected = EACCES;
	else if (is_bad)
		expected = EINVAL;
	__atomic_fetch_add(&arena->emptyings_begun, is_empty, __ATOMIC_SEQ_CST);
	error = file_try_write(MODULE_SYSFS "/cgroup_events", text) ? errno : 0;
	__atomic_fetch_add(&arena->emptyings_ended, is_empty, __ATOMIC_SEQ_CST);
	if (!expected && lacks_an_rmid(text, error))
		expected = error;
	if (module_has_stayed(arena, stay) || (error != ENOENT && error != ENODEV))
		CHECK_EQ(error, expected);
	if (!error)
		tally(arena, is_empty ? LISTS_EMPTIED : LISTS_SET);
	free(text);
	free(list);
}

/* Returns 0 or the errno. @lasting is all zeros if the list is empty. */
static int read_lasting(struct arena *arena, const char *cgroup, struct reading *lasting)
{
	char *path = totals_path(cgroup);
	int fd = open(path, O_RDONLY | O_CLOEXEC), error, found = 0;
	struct totals totals = {};

	error = fd < 0 || totals_try_read(fd, &totals) ? errno : 0;
	close(fd);
	free(path);
	*lasting = (struct reading){};
	for (int i = 0; i < totals.count; i++) {
		CHECK_LE(totals.of[i].running, totals.of[i].enabled);
		if (!strcmp(totals.names[i], LASTING) && ++found)
			*lasting = totals.of[i];
		if (strstr(totals.names[i], BANDWIDTH) && totals.of[i].enabled)
			tally(arena, BANDWIDTH_TOTALS);
	}
	CHECK_EQ(found, totals.count > 0);
	return error;
}

/* Reads a cgroup that nobody removes meanwhile, and compares the total with @last. */
static void follow(struct user *user, const char *cgroup, struct last_total *last)
{
	struct arena *arena = user->arena;
	struct last_total now = {
		.stay = load(arena->stay),
		.emptyings = __atomic_load_n(&arena->emptyings_ended, __ATOMIC_SEQ_CST),
	};
	int error = read_lasting(arena, cgroup, &now.total);

	if (!module_has_stayed(arena, now.stay)) {
		CHECK(!error || error == ENOENT || error == ENODEV || error == EACCES);
		return;
	}
	if (user->index == USERS - 1 && error == EACCES)
		return;
	CHECK_EQ(error, 0);
	if (last->stay == now.stay &&
	    last->emptyings == __atomic_load_n(&arena->emptyings_begun, __ATOMIC_SEQ_CST)) {
		check_total_follows(last->total, now.total);
		if (now.total.value > last->total.value)
			tally(arena, TOTALS_GREW);
	}
	*last = now;
}

void op_totals(struct user *user, struct event *unused)
{
	int cgroup = rng_below(&user->rng, CGROUPS), error;
	struct reading total;

	for (int i = 0; i < LASTING_CGROUPS; i++)
		follow(user, cgroup_path(i), &user->totals[i]);
	error = read_lasting(user->arena, cgroup_path(cgroup), &total);
	CHECK(!error || error == ENOENT || error == ENODEV || error == EACCES);
}

/* The whole life of a cgroup, whose parent others may remove until it is made. */
void op_visit(struct user *user, struct event *unused)
{
	const char *parent = cgroup_path(1 + rng_below(&user->rng, CGROUPS - 1));
	char *path = format("%s/visit-%d", parent, user->index);
	char *procs = format("%s/cgroup.procs", path);
	struct last_total last = {};

	if (!mkdir(path, 0755)) {
		tally(user->arena, CGROUPS_MADE);
		follow(user, path, &last);
		file_write(procs, "0");
		op_work(user, NULL);
		file_write(CGROUP_TESTS "/cgroup.procs", "0");
		follow(user, path, &last);
		SYS(rmdir(path));
		tally(user->arena, CGROUPS_REMOVED);
		if (last.total.value)
			tally(user->arena, CHARGED_AND_REMOVED);
	}
	free(procs);
	free(path);
}
