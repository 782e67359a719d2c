// SPDX-License-Identifier: GPL-2.0
/* Unmodified resctrl reads back exactly the traffic that was declared to the RDT model. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "proof.h"

#ifdef __x86_64__

#define RESCTRL		"/sys/fs/resctrl"
#define KIB		1024L
#define MIB		(1024 * KIB)
#define GIB		(1024 * MIB)
#define L3_SIZE		(16 * MIB)
#define HOLD_MS		1000
#define CLASSES		4
#define AMD_TRACKED	64

#define QM_EVTSEL	0xc8d
#define QM_CTR		0xc8e
#define PQR_ASSOC	0xc8f
#define L3_MASK(class)	(0xc90 + (class))
#define QM_EVENT_TOTAL	2
#define QM_EVENT_LOCAL	3
#define QM_UNAVAILABLE	(1ULL << 62)

#define TOTAL		"mbm_total_bytes"
#define LOCAL		"mbm_local_bytes"
#define OCCUPANCY	"llc_occupancy"

/* Limbo is checked once a second. */
static void wait_for_limbo(void)
{
	sleep_ns(1100 * MS);
}

/* Leaves no groups, empty caches, every RMID free, and the MSRs to the caller. */
static void resctrl_unmount(void)
{
	umount(RESCTRL);
	model_rdt_hold_occupancy(0);
	model_rdt_hold_occupancy(HOLD_MS);
	wait_for_limbo();
}

static void resctrl_mount(void)
{
	resctrl_unmount();
	SYS(mount("resctrl", RESCTRL, "resctrl", 0, NULL));
}

static char *group_path(const char *group)
{
	return format(RESCTRL "/mon_groups/%s", group);
}

static void group_enter_new(const char *group)
{
	SYS(mkdir(group_path(group), 0755));
	file_write(format("%s/tasks", group_path(group)), "0");
}

static char *group_text(const char *group, int domain, const char *event)
{
	return file_read(format("%s/mon_data/mon_L3_%02d/%s", group_path(group), domain, event));
}

static long group_bytes(const char *group, int domain, const char *event)
{
	char *text = group_text(group, domain, event), *end;
	long bytes = strtol(text, &end, 10);

	CHECK_STR(end, "");
	return bytes;
}

/* Makes groups until the RMIDs run out, and returns how many. */
static int fill_with_groups(void)
{
	int groups = 0;

	while (!mkdir(group_path(format("filler%d", groups)), 0755))
		groups++;
	return groups;
}

static void select_counter(uint64_t rmid, int event)
{
	SYS(msr_try_write(QM_EVTSEL, rmid << 32 | event));
}

/* What the counter holds, or -1 for Unavailable. */
static long counter_read(uint32_t rmid, int event)
{
	uint64_t value;

	select_counter(rmid, event);
	value = msr_read(QM_CTR);
	return value & QM_UNAVAILABLE ? -1 : value;
}

/* Takes up the Unavailable that comes once when tracking starts. */
static bool is_tracked(uint32_t rmid)
{
	counter_read(rmid, QM_EVENT_TOTAL);
	return counter_read(rmid, QM_EVENT_TOTAL) != -1;
}

static void carry(uint32_t rmid)
{
	SYS(msr_try_write(PQR_ASSOC, rmid));
}

/* Carries @count RMIDs in turn, and then RMID 0. */
static void carry_each(uint32_t first, int count)
{
	for (int i = 0; i < count; i++)
		carry(first + i);
	carry(0);
}

PROOF(resctrl_detects_the_monitors, "rdt")
{
	resctrl_mount();
	CHECK_EQ(atoi(file_read(RESCTRL "/info/L3_MON/num_rmids")), profile()->rmids);
	CHECK_STR(file_read(RESCTRL "/info/L3_MON/mon_features"), OCCUPANCY "\n" TOTAL "\n" LOCAL);
	CHECK_EQ(atoi(run_shell("ls " RESCTRL "/mon_data | wc -l", NULL)), profile()->l3_domains);
	CHECK_EQ(fill_with_groups(), profile()->rmids - 1);
	CHECK_EQ(errno, ENOSPC);
}

PROOF(traffic_goes_to_its_group, "rdt")
{
	resctrl_mount();
	group_enter_new("a");
	run_shell("mem-traffic 640000 64", NULL);
	group_enter_new("b");
	run_shell("mem-traffic 0 1280 && mem-traffic 6400 0", NULL);

	CHECK_EQ(group_bytes("a", 0, LOCAL), 640000);
	CHECK_EQ(group_bytes("a", 0, TOTAL), 640064);
	CHECK_EQ(group_bytes("b", 0, LOCAL), 6400);
	CHECK_EQ(group_bytes("b", 0, TOTAL), 7680);
}

PROOF(traffic_goes_to_its_domain, "rdt")
{
	bool shared = profile()->l3_domains == 1;

	resctrl_mount();
	group_enter_new("a");
	model_rdt_traffic(MIB, 0);
	pin_to_cpu(1);
	model_rdt_traffic(2 * MIB, 0);
	CHECK_EQ(group_bytes("a", 0, TOTAL), shared ? 3 * MIB : MIB);
	CHECK_EQ(group_bytes("a", !shared, TOTAL), shared ? 3 * MIB : 2 * MIB);
}

PROOF(parts_of_a_unit_add_up, "rdt")
{
	int scale = profile()->rdt_scale;

	resctrl_mount();
	group_enter_new("a");
	for (int calls = 1; calls <= 64; calls++) {
		model_rdt_traffic(7, 0);
		CHECK_EQ(group_bytes("a", 0, LOCAL), calls * 7 / scale * scale);
	}
}

PROOF(late_traffic_goes_to_the_named_rmid, "rdt")
{
	uint32_t rmid;

	resctrl_mount();
	CHECK_EQ(model_rdt_rmid(), 0);
	group_enter_new("a");
	rmid = model_rdt_rmid();
	group_enter_new("b");
	CHECK(model_rdt_late_traffic(rmid, KIB, KIB));
	CHECK(!model_rdt_late_traffic(profile()->rmids, KIB, KIB));
	CHECK_EQ(group_bytes("a", 0, TOTAL), 2 * KIB);
	CHECK_EQ(group_bytes("b", 0, TOTAL), 0);
}

/* This counter wraps at 1 GiB. */
PROOF(a_narrow_counter_wraps, "rdt-narrow")
{
	resctrl_mount();
	group_enter_new("a");
	model_rdt_traffic(GIB + KIB, 0);
	CHECK_EQ(group_bytes("a", 0, TOTAL), KIB);

	context("mem-traffic keeps to a pace that resctrl can follow");
	group_enter_new("b");
	run_shell(format("mem-traffic %ld %ld", 2 * GIB, GIB + KIB), NULL);
	CHECK_EQ(group_bytes("b", 0, LOCAL), 2 * GIB);
	CHECK_EQ(group_bytes("b", 0, TOTAL), 3 * GIB + KIB);
}

/* No case touches RMID 0 in the second domain. */
PROOF(counters_begin_at_their_start_value, "rdt-narrow")
{
	resctrl_mount();
	pin_to_cpu(1);
	CHECK_EQ(counter_read(0, QM_EVENT_TOTAL), 0xfffff0);
}

PROOF(occupancy_holds_and_drains, "rdt")
{
	resctrl_mount();
	group_enter_new("a");
	model_rdt_traffic(3 * MIB, MIB);
	sleep_ns(HOLD_MS * MS * 9 / 10);
	CHECK_EQ(group_bytes("a", 0, OCCUPANCY), 4 * MIB);
	sleep_ns(HOLD_MS * MS * 6 / 10);
	CHECK_NEAR(group_bytes("a", 0, OCCUPANCY), 2 * MIB, MIB / 10);
	sleep_ns(HOLD_MS * MS * 6 / 10);
	CHECK_EQ(group_bytes("a", 0, OCCUPANCY), 0);
	model_rdt_traffic(2 * L3_SIZE, 0);
	CHECK_EQ(group_bytes("a", 0, OCCUPANCY), L3_SIZE);
}

PROOF(a_dirty_rmid_waits_in_limbo, "rdt")
{
	resctrl_mount();
	model_rdt_hold_occupancy(1000 * HOLD_MS);
	group_enter_new("dirty");
	model_rdt_traffic(L3_SIZE, 0);
	fill_with_groups();
	SYS(rmdir(group_path("dirty")));
	wait_for_limbo();
	CHECK_ERRNO(mkdir(group_path("next"), 0755), EBUSY);

	model_rdt_hold_occupancy(0);
	wait_for_limbo();
	SYS(mkdir(group_path("next"), 0755));
}

static void check_failed_read(enum model_rdt_fault fault, const char *text, long bytes_after)
{
	model_rdt_fail_reads(fault, 1);
	CHECK_STR(group_text("a", 0, TOTAL), text);
	model_rdt_traffic(KIB, 0);
	CHECK_EQ(group_bytes("a", 0, TOTAL), bytes_after);
}

PROOF(reads_fail_on_request, "rdt")
{
	resctrl_mount();
	group_enter_new("a");
	model_rdt_traffic(MIB, 0);
	check_failed_read(MODEL_RDT_ERROR, "Error", MIB + KIB);
	check_failed_read(MODEL_RDT_RESET, "Unavailable", MIB + 2 * KIB);

	/* resctrl takes any Unavailable for a reset, and so counts what the counter holds again. */
	check_failed_read(MODEL_RDT_UNAVAILABLE, "Unavailable", MIB + 4 * KIB);

	model_rdt_fail_reads(MODEL_RDT_ERROR, 5);
	CHECK_EQ(model_rdt_fail_reads(MODEL_RDT_ERROR, 0), 5);
	CHECK_EQ(group_bytes("a", 0, TOTAL), MIB + 4 * KIB);
}

PROOF(counters_are_zeroed_unannounced, "rdt")
{
	resctrl_mount();
	group_enter_new("a");
	model_rdt_traffic(MIB, 0);
	model_rdt_zero_counters();
	CHECK_EQ(counter_read(model_rdt_rmid(), QM_EVENT_TOTAL), 0);
}

PROOF(an_rmid_out_of_range_is_refused, "rdt")
{
	uint64_t rmid = profile()->rmids;

	resctrl_mount();
	CHECK_ERRNO(msr_try_write(PQR_ASSOC, rmid), EIO);
	select_counter(rmid, QM_EVENT_TOTAL);
	CHECK_EQ(msr_read(QM_CTR) >> 62, 2);
}

PROOF(msr_accesses_are_counted, "rdt")
{
	uint64_t reads, counter_reads, writes;

	resctrl_mount();
	SYS(mkdir(group_path("a"), 0755));
	reads = model_rdt_reads();
	counter_reads = model_rdt_counter_reads();
	writes = model_rdt_writes();
	group_bytes("a", 0, TOTAL);
	CHECK_EQ(model_rdt_reads() - reads, 1);
	CHECK_EQ(model_rdt_writes() - writes, 1);
	CHECK_EQ(model_rdt_counter_reads() - counter_reads, 1);

	context("other registers are no counter, and masks are not counted at all");
	msr_read(PQR_ASSOC);
	msr_read(QM_EVTSEL);
	SYS(msr_try_write(L3_MASK(0), msr_read(L3_MASK(0))));
	CHECK_EQ(model_rdt_reads() - reads, 3);
	CHECK_EQ(model_rdt_writes() - writes, 1);
	CHECK_EQ(model_rdt_counter_reads() - counter_reads, 1);
}

PROOF(a_domain_has_one_event_selector, "rdt")
{
	bool shared = profile()->l3_domains == 1;
	long total, local;

	resctrl_unmount();
	model_rdt_late_traffic(1, 0, MIB);
	total = counter_read(1, QM_EVENT_TOTAL);
	local = counter_read(1, QM_EVENT_LOCAL);
	CHECK(total != local);
	pin_to_cpu(1);
	select_counter(1, QM_EVENT_TOTAL);
	pin_to_cpu(0);
	CHECK_EQ(msr_read(QM_CTR), shared ? total : local);
}

PROOF(resctrl_detects_the_classes, "rdt")
{
	resctrl_mount();
	CHECK_EQ(atoi(file_read(RESCTRL "/info/L3/num_closids")), CLASSES);
	CHECK_STR(file_read(RESCTRL "/info/L3/cbm_mask"), "ffff");
	for (int class = 1; class < CLASSES; class++)
		SYS(mkdir(format(RESCTRL "/class%d", class), 0755));
	CHECK_ERRNO(mkdir(RESCTRL "/further", 0755), ENOSPC);
}

PROOF(a_control_group_has_a_class_and_a_mask, "rdt")
{
	resctrl_mount();
	CHECK_EQ(model_rdt_class(), 0);
	SYS(mkdir(RESCTRL "/part", 0755));
	file_write(RESCTRL "/part/schemata", "L3:0=0f0\n");
	file_write(RESCTRL "/part/tasks", "0");
	CHECK_EQ(model_rdt_class(), 1);
	CHECK_RANGE(model_rdt_rmid(), 1, profile()->rmids - 1);
	CHECK_EQ(msr_read(PQR_ASSOC), 1ULL << 32 | model_rdt_rmid());
	CHECK_EQ(msr_read(L3_MASK(0)), 0xffff);
	CHECK_EQ(msr_read(L3_MASK(1)), 0xf0);

	model_rdt_traffic(MIB, 0);
	CHECK_EQ(atol(file_read(RESCTRL "/part/mon_data/mon_L3_00/" TOTAL)), MIB);

	pin_to_cpu(1);
	CHECK_EQ(msr_read(L3_MASK(1)), profile()->l3_domains == 1 ? 0xf0 : 0xffff);
}

/* The model takes the masks that resctrl says the vendor takes. */
PROOF(a_bad_class_or_mask_is_refused, "rdt")
{
	bool sparse, empty;

	resctrl_mount();
	sparse = atoi(file_read(RESCTRL "/info/L3/sparse_masks"));
	empty = !atoi(file_read(RESCTRL "/info/L3/min_cbm_bits"));
	CHECK_ERRNO(msr_try_write(PQR_ASSOC, (uint64_t)CLASSES << 32), EIO);
	CHECK_ERRNO(msr_try_write(L3_MASK(CLASSES), 1), EIO);
	CHECK_ERRNO(msr_try_write(L3_MASK(1), 0x10000), EIO);
	CHECK_EQ(msr_try_write(L3_MASK(1), 0x101) > 0, sparse);
	CHECK_EQ(msr_try_write(L3_MASK(1), 0) > 0, empty);
	SYS(msr_try_write(L3_MASK(1), 0xffff));
}

PROOF(classes_can_be_left_out, "rdt-least")
{
	resctrl_mount();
	CHECK_ERRNO(access(RESCTRL "/info/L3", F_OK), ENOENT);
	CHECK_ERRNO(msr_try_write(PQR_ASSOC, 1ULL << 32), EIO);
	CHECK_ERRNO(msr_try_write(L3_MASK(0), 1), EIO);
}

PROOF(intel_tracks_every_rmid, "rdt-intel-most")
{
	resctrl_mount();
	CHECK_STR(file_read(RESCTRL "/info/L3_MON/num_rmids"), "1024");
	group_enter_new("a");
	model_rdt_traffic(MIB, 0);
	for (int i = 0; i < AMD_TRACKED; i++)
		group_enter_new(format("other%d", i));
	CHECK_EQ(group_bytes("a", 0, TOTAL), MIB);
	CHECK_EQ(model_rdt_evictions(), 0);
}

/* CPU 1 carries RMID 0 throughout, which leaves room for one group less. */
PROOF(amd_tracks_only_some_groups, "rdt-tracking")
{
	resctrl_mount();
	CHECK_STR(file_read(RESCTRL "/info/L3_MON/num_rmids"), "4096");
	group_enter_new("a");
	model_rdt_traffic(MIB, 0);
	CHECK_STR(group_text("a", 0, TOTAL), "Unavailable");
	for (int i = 2; i < AMD_TRACKED; i++)
		group_enter_new(format("other%d", i));
	CHECK_EQ(group_bytes("a", 0, TOTAL), MIB);

	context("one group too many");
	group_enter_new("last");
	CHECK_STR(group_text("a", 0, TOTAL), "Unavailable");
	CHECK_STR(group_text("a", 0, TOTAL), "Unavailable");
	CHECK_EQ(group_bytes("a", 0, OCCUPANCY), MIB);

	context("resctrl carries on from a restarted counter");
	file_write(format("%s/tasks", group_path("a")), "0");
	model_rdt_traffic(KIB, 0);
	CHECK_STR(group_text("a", 0, TOTAL), "Unavailable");
	CHECK_EQ(group_bytes("a", 0, TOTAL), MIB + KIB);
}

/* Each case from here on has RMIDs that no other has used. */
PROOF(tracking_starts_from_zero_at_a_write, "rdt-tracking")
{
	const uint32_t rmid = 4095;

	resctrl_unmount();
	for (int round = 0; round < 2; round++) {
		context("round %d", round);
		CHECK(model_rdt_late_traffic(rmid, MIB, MIB));
		CHECK(!is_tracked(rmid));
		carry(rmid);
		model_rdt_traffic(KIB, KIB);
		CHECK_EQ(counter_read(rmid, QM_EVENT_TOTAL), -1);
		CHECK_EQ(counter_read(rmid, QM_EVENT_TOTAL), 2 * KIB);
		CHECK_EQ(counter_read(rmid, QM_EVENT_LOCAL), -1);
		CHECK_EQ(counter_read(rmid, QM_EVENT_LOCAL), KIB);

		/* While it is tracked, late traffic counts and a write restarts nothing. */
		carry(0);
		model_rdt_late_traffic(rmid, KIB, 0);
		carry(rmid);
		CHECK_EQ(counter_read(rmid, QM_EVENT_LOCAL), 2 * KIB);
		carry_each(1000, AMD_TRACKED);
	}
}

PROOF(the_least_recently_carried_rmid_is_evicted, "rdt-tracking")
{
	const uint32_t first = 2000;
	uint64_t evictions;

	resctrl_unmount();
	carry_each(first, AMD_TRACKED - 1);
	evictions = model_rdt_evictions();
	pin_to_cpu(1);
	carry(first);
	pin_to_cpu(0);
	carry(first + 1);
	CHECK(is_tracked(first + 2));
	CHECK_EQ(model_rdt_evictions(), evictions);

	context("a write is a use, and a read is not");
	carry(first + AMD_TRACKED);
	CHECK_EQ(model_rdt_evictions(), evictions + 1);
	CHECK(is_tracked(first + 1));
	CHECK(!is_tracked(first + 2));
	CHECK(is_tracked(first + 3));

	context("RMID 0 goes like any other, and the one that CPU 1 carries stays");
	for (int i = 1; i < AMD_TRACKED; i++)
		carry(first + AMD_TRACKED + i);
	CHECK(!is_tracked(0));
	CHECK(is_tracked(first));
	carry(0);
	pin_to_cpu(1);
	carry(0);
}

PROOF(each_domain_tracks_its_own_rmids, "rdt-tracking")
{
	const uint32_t rmid = 3000;
	uint64_t evictions;

	resctrl_unmount();
	pin_to_cpu(2);
	carry_each(rmid, 1);
	evictions = model_rdt_evictions();
	pin_to_cpu(0);
	CHECK(!is_tracked(rmid));
	carry_each(rmid + 1, AMD_TRACKED);
	pin_to_cpu(3);
	CHECK(is_tracked(rmid));
	CHECK_EQ(model_rdt_evictions(), evictions);
}

/* This guest tracks one RMID, and has two CPUs. */
PROOF(a_carried_rmid_is_tracked_beyond_the_limit, "rdt-least")
{
	resctrl_unmount();
	carry(1);
	CHECK(is_tracked(0));
	CHECK(is_tracked(1));
	carry_each(2, 1);
	CHECK(!is_tracked(1));
}

static void check_mem_traffic_refuses(const char *arguments, const char *message)
{
	int status;

	CHECK_HAS(run_shell(format("mem-traffic %s", arguments), &status), message);
	CHECK(status);
}

PROOF(mem_traffic_explains_a_refusal, "no-rdt")
{
	check_mem_traffic_refuses("1 2", "--rmids N");
	check_mem_traffic_refuses("1", "usage");
	check_mem_traffic_refuses("-1 0", "'-1'");
	check_mem_traffic_refuses("0 4K", "'4K'");
	check_mem_traffic_refuses("18446744073709551616 0", "below 2^64");
}

#endif
