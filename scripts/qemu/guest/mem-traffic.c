// SPDX-License-Identifier: GPL-2.0
/* Declare an exact amount of memory traffic to QEMU's RDT model. */
#include <cpuid.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model.h"

/*
 * Hardware wraps a counter at most once a second, and drivers poll at a rate
 * that relies on it. Go at half that speed, in steps.
 */
#define STEPS_PER_WRAP	16
#define STEP_US		125000

/* The most bytes that one step may declare. */
static uint64_t step_bytes(void)
{
	unsigned int width_offset, scale, vendor, unused;
	uint64_t bytes;

	__cpuid(0, unused, vendor, unused, unused);
	__cpuid_count(0xf, 1, width_offset, scale, unused, unused);
	if (!width_offset && vendor == signature_AMD_ebx)
		width_offset = 20;
	if (__builtin_mul_overflow((1ULL << (24 + width_offset)) / STEPS_PER_WRAP, scale, &bytes))
		return UINT64_MAX;
	return bytes;
}

/* Take what @room allows out of @bytes. */
static uint64_t take(uint64_t *bytes, uint64_t room)
{
	uint64_t taken = *bytes < room ? *bytes : room;

	*bytes -= taken;
	return taken;
}

static void declare(uint64_t local, uint64_t remote)
{
	uint64_t step = step_bytes();

	for (;;) {
		uint64_t local_now = take(&local, step);

		model_rdt_traffic(local_now, take(&remote, step - local_now));
		if (!local && !remote)
			return;
		usleep(STEP_US);
	}
}

static bool parse_bytes(const char *text, uint64_t *bytes)
{
	char *end;

	errno = 0;
	*bytes = strtoull(text, &end, 10);
	if (isdigit((unsigned char)*text) && !*end && !errno)
		return true;

	fprintf(stderr, "mem-traffic: '%s' is not a decimal number of bytes below 2^64\n", text);
	return false;
}

int main(int argc, char **argv)
{
	uint64_t local, remote;

	if (argc != 3) {
		fputs("usage: mem-traffic LOCAL_BYTES REMOTE_BYTES\n", stderr);
		return 2;
	}
	if (!parse_bytes(argv[1], &local) || !parse_bytes(argv[2], &remote))
		return 2;
	if (!model_has_rdt()) {
		fputs("mem-traffic: no RDT model: boot with --arch x86_64 --rmids N\n", stderr);
		return 1;
	}
	declare(local, remote);
	return 0;
}
