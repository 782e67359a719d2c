/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The test interface of our QEMU's PMU and RDT models, for guest user space.
 * Documentation/emulation.rst describes it.
 *
 * Each call is one unprivileged instruction. It acts on the CPU that runs it
 * unless its comment says "machine", so pin the caller first.
 */
#ifndef RUST_PERF_QEMU_MODEL_H
#define RUST_PERF_QEMU_MODEL_H

#include <stdbool.h>
#include <stdint.h>

#define MODEL_PMU_READS		0
#define MODEL_PMU_WRITES	1
#define MODEL_PMU_INTERRUPTS	2
#define MODEL_PMU_STICK		3
#define MODEL_PMU_DELAY		4
#define MODEL_PMU_SPURIOUS	5

#if defined(__x86_64__)

#define MODEL_LEAF		0x4f000000

static inline uint64_t model_call(uint32_t function, uint64_t rcx, uint64_t rdx, uint64_t rbx)
{
	uint64_t result = MODEL_LEAF + function;

	asm volatile("cpuid" : "+a"(result), "+c"(rcx), "+d"(rdx), "+b"(rbx) : : "memory");
	return result;
}

#define model_read(function)		model_call(function, 0, 0, 0)
#define model_write(function, value)	model_call(function, value, 0, 0)

#elif defined(__aarch64__)

#define MODEL_REGISTER(function)	"s3_3_c9_c15_" #function

#define model_read(function) ({							\
	uint64_t value_;							\
	asm volatile("mrs %0, " MODEL_REGISTER(function) : "=r"(value_) : : "memory"); \
	value_;									\
})

#define model_write(function, value) ({						\
	asm volatile("msr " MODEL_REGISTER(function) ", %0" : : "r"(value) : "memory"); \
})

#endif

/* PMU registers read so far, at any privilege level. */
static inline uint64_t model_pmu_reads(void)
{
	return model_read(MODEL_PMU_READS);
}

/* PMU registers written so far. On x86 the APIC's LVTPC is one of them. */
static inline uint64_t model_pmu_writes(void)
{
	return model_read(MODEL_PMU_WRITES);
}

/* PMU interrupts raised so far. */
static inline uint64_t model_pmu_interrupts(void)
{
	return model_read(MODEL_PMU_INTERRUPTS);
}

/*
 * The next status bit to be set, by an overflow or by a spurious interrupt,
 * survives @clears attempts to clear it. 0 cancels.
 */
static inline void model_pmu_stick_status(uint64_t clears)
{
	model_write(MODEL_PMU_STICK, clears);
}

/* The next overflow interrupt arrives @ns late. 0 cancels. */
static inline void model_pmu_delay_interrupt(uint64_t ns)
{
	model_write(MODEL_PMU_DELAY, ns);
}

/* Set @status, which may be 0, in the overflow status and interrupt now. */
static inline void model_pmu_spurious_interrupt(uint64_t status)
{
	model_write(MODEL_PMU_SPURIOUS, status);
}

#if defined(__x86_64__)

#define MODEL_RDT_SIGNATURE	0x10
#define MODEL_RDT_READS		0x11
#define MODEL_RDT_WRITES	0x12
#define MODEL_RDT_RMID		0x13
#define MODEL_RDT_TRAFFIC	0x14
#define MODEL_RDT_FAIL		0x15
#define MODEL_RDT_HOLD		0x16
#define MODEL_RDT_LATE_TRAFFIC	0x17
#define MODEL_RDT_ZERO		0x18
#define MODEL_RDT_CLASS		0x19
#define MODEL_RDT_EVICTIONS	0x1a
#define MODEL_RDT_COUNTER_READS	0x1b

#define MODEL_RDT_MAGIC		0x54445251	/* "QRDT" */

enum model_rdt_fault {
	MODEL_RDT_UNAVAILABLE = 1,	/* the counter carries on unseen */
	MODEL_RDT_ERROR = 2,		/* likewise */
	MODEL_RDT_RESET = 3,		/* Unavailable, and it restarts from 0, as on AMD */
};

static inline bool model_has_rdt(void)
{
	return model_read(MODEL_RDT_SIGNATURE) == MODEL_RDT_MAGIC;
}

/* Reads so far of PQR_ASSOC, QM_EVTSEL and QM_CTR. */
static inline uint64_t model_rdt_reads(void)
{
	return model_read(MODEL_RDT_READS);
}

/* Writes so far of the same. */
static inline uint64_t model_rdt_writes(void)
{
	return model_read(MODEL_RDT_WRITES);
}

/* Reads so far of QM_CTR alone. */
static inline uint64_t model_rdt_counter_reads(void)
{
	return model_read(MODEL_RDT_COUNTER_READS);
}

/* The RMID that this CPU carries. */
static inline uint32_t model_rdt_rmid(void)
{
	return model_read(MODEL_RDT_RMID);
}

/* The class of service that this CPU carries. */
static inline uint32_t model_rdt_class(void)
{
	return model_read(MODEL_RDT_CLASS);
}

/* How often so far this CPU's L3 domain has stopped tracking an RMID, to track another. */
static inline uint64_t model_rdt_evictions(void)
{
	return model_read(MODEL_RDT_EVICTIONS);
}

/* Charge traffic to this CPU's RMID in this CPU's L3 domain. */
static inline void model_rdt_traffic(uint64_t local_bytes, uint64_t remote_bytes)
{
	model_call(MODEL_RDT_TRAFFIC, local_bytes, remote_bytes, 0);
}

/* The same for any RMID, like a write-back that outlasts its task. False if there is none such. */
static inline bool model_rdt_late_traffic(uint32_t rmid, uint64_t local_bytes,
					  uint64_t remote_bytes)
{
	return model_call(MODEL_RDT_LATE_TRAFFIC, local_bytes, remote_bytes, rmid);
}

/* Zero every bandwidth counter of this CPU's L3 domain, with no Unavailable to tell of it. */
static inline void model_rdt_zero_counters(void)
{
	model_write(MODEL_RDT_ZERO, 0);
}

/*
 * Machine: the next @reads reads of QM_CTR fail, with junk in the data bits.
 * 0 cancels. Returns how many failures of the previous request were still due.
 */
static inline uint64_t model_rdt_fail_reads(enum model_rdt_fault fault, uint64_t reads)
{
	return model_call(MODEL_RDT_FAIL, fault, reads, 0);
}

/*
 * Machine: occupancy stands still for @ms after an RMID's last traffic, then
 * falls to zero over another @ms. 0 empties every cache. The default is 1000.
 */
static inline void model_rdt_hold_occupancy(uint32_t ms)
{
	model_write(MODEL_RDT_HOLD, ms);
}

#endif /* __x86_64__ */

#endif /* RUST_PERF_QEMU_MODEL_H */
