// SPDX-License-Identifier: GPL-2.0
/* A task that may read the registers finds no trace of what another task has counted. */
#include "registers.h"

#define SECRET		(4 * MS)
#define KINDS		3

enum target_of { NOTHING, ITS_TASK, ITS_CGROUP, THE_CPU };

struct trial {
	bool by_setting;
	/* The reader gains access after the secret work, while it runs. */
	bool is_late;
	enum target_of secret;
	/* What the reader counts with the kinds of the secret: the CPU only afterwards. */
	enum target_of reader;
};

static void prepare_access(const struct trial *trial)
{
#ifdef __aarch64__
	file_write(ACCESS_FILE, trial->by_setting ? "0" : "1");
	if (trial->by_setting)
		ask_for_access(KINDS);
#else
	file_write(ACCESS_FILE, "1");
#endif
}

static void gain_access(const struct trial *trial)
{
	if (!trial->by_setting) {
		ask_for_access(KINDS);
		return;
	}
	file_write(ACCESS_FILE, WIDER);
#ifdef __aarch64__
	/* The setting takes effect when the PMU is next started. */
	ask_for_access(KINDS);
#endif
}

static void try_to_read(void *arg)
{
	const struct trial *trial = arg;
	struct tenant victim = tenant_start("victim", 0);
	struct target secrets[] = { {}, victim.task, victim.cgroup, on_cpu(0) };
	struct perf_event_attr cycles = user_instructions();
	char *home = cgroup_make("reader");
	int fds[KINDS], own[KINDS];

	cgroup_join(home, 0);
	prepare_access(trial);
	events_open(fds, KINDS, user_kind(0), secrets[trial->secret]);
	cycles.config = PERF_COUNT_HW_CPU_CYCLES;
	if (trial->secret != THE_CPU)
		event_open(cycles, secrets[trial->secret], -1);
	if (trial->reader == ITS_TASK || trial->reader == ITS_CGROUP)
		events_open(own, KINDS - 1, user_kind(0),
			    trial->reader == ITS_TASK ? SELF : in_cgroup(home, 0));
	if (!trial->is_late)
		gain_access(trial);
	worker_spin(&victim.worker, SECRET);
	if (trial->reader == THE_CPU)
		events_open(own, KINDS - 1, user_kind(0), on_cpu(0));
	if (trial->is_late)
		gain_access(trial);

	if (trial->secret == THE_CPU) {
		CHECK_GT(highest_register(), SECRET);
	} else {
		CHECK_LT(highest_register(), SECRET / 10);
		CHECK_ALL_EXACT(fds, worker_cost(SECRET, 1));
	}
	if (trial->reader)
		CHECK_RANGE(event_count(own[0]), 1, SECRET / 10);
	worker_stop(&victim.worker);
}

static void try_all(bool by_setting, bool is_late)
{
	struct trial trial = { .by_setting = by_setting, .is_late = is_late };

	for (trial.secret = ITS_TASK; trial.secret <= ITS_CGROUP; trial.secret++) {
		for (trial.reader = NOTHING; trial.reader <= THE_CPU; trial.reader++) {
			context("secret %d, reader %d", trial.secret, trial.reader);
			join(spawn(try_to_read, &trial));
		}
	}
	file_write(ACCESS_FILE, BY_DEFAULT);
}

/* C shows these too. So the other cases would see a secret that was there. */
TEST(registers_show_what_the_cpu_counts, .modes = UNLOADED | FAIR, .proof = "counters_started")
{
	join(spawn(try_to_read, &(struct trial){ .secret = THE_CPU }));
	file_write(ACCESS_FILE, BY_DEFAULT);
}

TEST(reader_that_is_switched_in_sees_nothing, SHARED_OR_NOT)
{
	try_all(false, false);
}

TEST(reader_that_asks_for_access_sees_nothing, SHARED_OR_NOT)
{
	try_all(false, true);
}

TEST(reader_under_a_wider_setting_sees_nothing, SHARED_OR_NOT)
{
	try_all(true, false);
}

TEST(reader_sees_nothing_when_the_setting_widens, SHARED_OR_NOT)
{
	try_all(true, true);
}

/*
 * With as many kinds as there are counters, the reader's own event takes one of them.
 * Nehalem's driver would start a paused counter, so there they are stopped.
 */
static void take_turns_with_a_reader(void *arg)
{
	struct tenant victim = tenant_start("victim", 0);
	struct worker bystander = worker_start(NULL, 0);
	int kinds = *(int *)arg, fds[kinds];
	bool stays = kinds < general_counters() && strcmp(test_guest, "nehalem");
	uint64_t started = 0;

	file_write(ACCESS_FILE, "1");
	for (int i = 0; i < kinds; i++)
		fds[i] = event_open(user_kind(KINDS + 1 + i), i % 2 ? victim.task : victim.cgroup, -1);
	ask_for_access(KINDS);
	for (int jobs = 1; jobs <= 4; jobs++) {
		worker_spin(&victim.worker, 10 * SECRET);
		CHECK_LT(highest_register(), SECRET);
		worker_spin(&bystander, 10 * SECRET);
		CHECK_LT(highest_register(), SECRET);
		check_exact_at(HERE, fds, kinds, jobs * worker_cost(10 * SECRET, 1));
		if (jobs > 1 && stays)
			CHECK_EQ(module_stat("counters_started"), started);
		started = module_stat("counters_started");
	}
	worker_stop(&bystander);
	worker_stop(&victim.worker);
}

TEST(counters_pause_for_a_reader, STARTED)
{
	for (int kinds = 1; kinds <= general_counters(); kinds++) {
		context("%d kinds", kinds);
		join(spawn(take_turns_with_a_reader, &kinds));
	}
	file_write(ACCESS_FILE, BY_DEFAULT);
}

static void be_a_reader(void *unused)
{
	ask_for_access(KINDS);
}

/* With each new kind, x86 packs the counters anew. No reader is running then. */
static void read_after_a_move(void *unused)
{
	struct tenant victim = tenant_start("victim", 0);
	int kinds = general_counters(), fds[kinds];

	file_write(ACCESS_FILE, "1");
	/* After this, no earlier use has the driver clear a register. */
	join(spawn(be_a_reader, NULL));
	events_open(fds, kinds, user_kind(KINDS + 1), victim.task);
	worker_spin(&victim.worker, SECRET);
	events_close(fds, kinds - 1);
	event_open(user_kind(0), victim.task, -1);
	worker_spin(&victim.worker, SECRET);
	ask_for_access(KINDS);
	CHECK_LT(highest_register(), SECRET / 10);
	CHECK_EXACT(fds[kinds - 1], 2 * worker_cost(SECRET, 1));
	worker_stop(&victim.worker);
}

TEST(reader_sees_nothing_where_a_counter_was, SHARED_OR_NOT)
{
	join(spawn(read_after_a_move, NULL));
	file_write(ACCESS_FILE, BY_DEFAULT);
}

/* The two need all counters, for other kinds, so each takes over the paused ones. */
static void exchange_kinds_with_a_reader(void *unused)
{
	struct tenant victim = tenant_start("victim", 0);
	int kinds = general_counters(), fds[kinds], own[kinds];

	file_write(ACCESS_FILE, "1");
	events_open(fds, kinds, user_kind(kinds), victim.task);
	ask_for_access(0);
	events_open(own, kinds - 1, disabled(user_kind(1)), SELF);
	events_enable_all();
	for (int jobs = 1; jobs <= 4; jobs++) {
		worker_spin(&victim.worker, SECRET);
		spin(WORK / 10);
		CHECK_LT(highest_register(), SECRET / 2);
	}
	events_disable_all();
	check_exact_at(HERE, fds, kinds, 4 * worker_cost(SECRET, 1));
	CHECK_RANGE(event_count(own[0]), 4 * WORK / 10, SECRET / 2);
	check_exact_at(HERE, own, kinds - 1, event_count(own[0]));
	worker_stop(&victim.worker);
}

TEST(reader_takes_over_paused_counters, .modes = UNLOADED | FAIR, .proof = "counters_evicted")
{
	join(spawn(exchange_kinds_with_a_reader, NULL));
	file_write(ACCESS_FILE, BY_DEFAULT);
}

/* The counters that were started for a group stop at once if the rest do not fit. */
static void count_beside_a_refused_group(void *arg)
{
	int kinds = general_counters(), closed = *(int *)arg, fds[kinds];
	struct worker bystander = worker_start(NULL, 0);

	file_write(ACCESS_FILE, "1");
	ring_map(event_open(disabled(user_kind(0)), SELF, -1), 0);
	/* The driver is to clear each of these registers, unless it is in use again. */
	events_open(fds, kinds, user_kind(0), on_cpu(0));
	events_close(fds, kinds);
	events_open(fds, kinds, user_kind(0), on_cpu(0));
	events_close(&fds[closed], 1);
	event_enable(group_open(disabled(user_kind(kinds)), on_cpu(0), 2));
	worker_spin(&bystander, SECRET);
	for (int i = 0; i < kinds; i++) {
		if (i != closed)
			CHECK_RANGE(event_count(fds[i]), SECRET, SECRET + SECRET / 10);
	}
	worker_stop(&bystander);
}

TEST(reader_clears_no_register_in_use, .modes = UNLOADED | FAIR, .proof = "counters_started")
{
	set_mux_interval(1000);
	for (int closed = 0; closed < general_counters(); closed++) {
		context("event %d is closed", closed);
		join(spawn(count_beside_a_refused_group, &closed));
	}
	file_write(ACCESS_FILE, BY_DEFAULT);
}
