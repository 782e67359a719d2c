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

#define QM_EVTSEL	0xc8d
#define QM_CTR		0xc8e
#define PQR_ASSOC	0xc8f
#define QM_EVENT_TOTAL	2

#define TOTAL		"mbm_total_bytes"
#define LOCAL		"mbm_local_bytes"
#define OCCUPANCY	"llc_occupancy"

/* Limbo is checked once a second. */
static void wait_for_limbo(void)
{
	sleep_ns(1100 * MS);
}

/* Starts with no groups, empty caches and every RMID free. */
static void resctrl_mount(void)
{
	umount(RESCTRL);
	model_rdt_hold_occupancy(0);
	model_rdt_hold_occupancy(HOLD_MS);
	wait_for_limbo();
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
	SYS(msr_try_write(QM_EVTSEL, QM_EVENT_TOTAL));
	CHECK_EQ(msr_read(QM_CTR), 0xfffff0);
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
	SYS(msr_try_write(QM_EVTSEL, (uint64_t)model_rdt_rmid() << 32 | QM_EVENT_TOTAL));
	CHECK_EQ(msr_read(QM_CTR), 0);
}

PROOF(an_rmid_out_of_range_is_refused, "rdt")
{
	uint64_t rmid = profile()->rmids;

	resctrl_mount();
	CHECK_ERRNO(msr_try_write(PQR_ASSOC, rmid), EIO);
	SYS(msr_try_write(QM_EVTSEL, rmid << 32 | QM_EVENT_TOTAL));
	CHECK_EQ(msr_read(QM_CTR) >> 62, 2);
}

PROOF(msr_accesses_are_counted, "rdt")
{
	uint64_t reads, writes;

	resctrl_mount();
	SYS(mkdir(group_path("a"), 0755));
	reads = model_rdt_reads();
	writes = model_rdt_writes();
	group_bytes("a", 0, TOTAL);
	CHECK_EQ(model_rdt_reads() - reads, 1);
	CHECK_EQ(model_rdt_writes() - writes, 1);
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
