// SPDX-License-Identifier: GPL-2.0
/* A program for "perf record", which spends nearly all its time in one function. */

#define ROUNDS 300000

static void __attribute__((__noinline__)) hot_function(void)
{
	for (int round = 0; round < ROUNDS; round++)
		asm volatile(".rept 62\n nop\n .endr");
}

int main(void)
{
	hot_function();
	return 0;
}
