// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that watches one section of a guest's run, on a single thread
 * (-icount). It adds no guest instruction, and sees code that runs with
 * interrupts off as well as any other.
 *
 *   from=ADDRESS  starts the section, or starts it afresh; may be repeated
 *   to=ADDRESS    ends it; may be repeated
 *   out=FILE      gets "section LONGEST" at each end, LONGEST being the most
 *                 instructions in a row that ran with interrupts off
 *   blocks=on     follows that line with one for each translation block that
 *                 ran: how often, then the address of each instruction
 */
#include <glib.h>
#include <inttypes.h>
#include <qemu-plugin.h>
#include <stdio.h>
#include <string.h>

#define PSTATE_I	0x80
#define EFLAGS_IF	0x200

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

struct block {
	uint64_t section;	/* the one that @runs belongs to */
	uint64_t runs;
	size_t length;
	uint64_t addresses[];
};

struct cpu {
	uint64_t watching;
	uint64_t masked_for;
	struct qemu_plugin_register *flags;
};

static struct qemu_plugin_scoreboard *cpus;
static GHashTable *starts, *ends;
static GPtrArray *blocks;
static GByteArray *flags;
static FILE *out;
static bool is_x86, print_blocks, watching;
static uint64_t section, longest;

static void set_watching(bool on)
{
	watching = on;
	for (int i = 0; i < qemu_plugin_num_vcpus(); i++) {
		struct cpu *cpu = qemu_plugin_scoreboard_find(cpus, i);

		cpu->watching = on;
		cpu->masked_for = 0;
	}
}

static void start(unsigned int index, void *unused)
{
	section++;
	longest = 0;
	set_watching(true);
}

static void end(unsigned int index, void *unused)
{
	if (!watching)
		return;
	set_watching(false);
	fprintf(out, "section %" PRIu64 "\n", longest);
	for (guint i = 0; print_blocks && i < blocks->len; i++) {
		struct block *block = blocks->pdata[i];

		if (block->section != section)
			continue;
		fprintf(out, "%" PRIu64, block->runs);
		for (size_t n = 0; n < block->length; n++)
			fprintf(out, " %" PRIx64, block->addresses[n]);
		fputc('\n', out);
	}
	fflush(out);
}

static bool interrupts_off(struct cpu *cpu)
{
	uint32_t value;

	g_byte_array_set_size(flags, 0);
	qemu_plugin_read_register(cpu->flags, flags);
	memcpy(&value, flags->data, sizeof(value));
	return is_x86 ? !(value & EFLAGS_IF) : value & PSTATE_I;
}

static void run(unsigned int index, void *data)
{
	struct cpu *cpu = qemu_plugin_scoreboard_find(cpus, index);
	struct block *block = data;

	block->runs = block->section == section ? block->runs + 1 : 1;
	block->section = section;
	/* User code never has interrupts off, and this saves reading a register. */
	if ((int64_t)block->addresses[0] < 0 && interrupts_off(cpu))
		cpu->masked_for += block->length;
	else
		cpu->masked_for = 0;
	longest = MAX(longest, cpu->masked_for);
}

static void translate(qemu_plugin_id_t id, struct qemu_plugin_tb *tb)
{
	qemu_plugin_u64 on = qemu_plugin_scoreboard_u64_in_struct(cpus, struct cpu, watching);
	size_t length = qemu_plugin_tb_n_insns(tb);
	struct block *block = g_malloc0(sizeof(*block) + length * sizeof(uint64_t));

	block->length = length;
	for (size_t n = 0; n < length; n++)
		block->addresses[n] = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, n));
	g_ptr_array_add(blocks, block);

	if (g_hash_table_contains(starts, block->addresses))
		qemu_plugin_register_vcpu_tb_exec_cb(tb, start, QEMU_PLUGIN_CB_NO_REGS, NULL);
	else if (g_hash_table_contains(ends, block->addresses))
		qemu_plugin_register_vcpu_tb_exec_cb(tb, end, QEMU_PLUGIN_CB_NO_REGS, NULL);
	qemu_plugin_register_vcpu_tb_exec_cond_cb(tb, run, QEMU_PLUGIN_CB_R_REGS,
						  QEMU_PLUGIN_COND_NE, on, 0, block);
}

static void add_cpu(qemu_plugin_id_t id, unsigned int index)
{
	struct cpu *cpu = qemu_plugin_scoreboard_find(cpus, index);
	GArray *registers = qemu_plugin_get_registers();

	for (guint i = 0; i < registers->len; i++) {
		qemu_plugin_reg_descriptor *it = (qemu_plugin_reg_descriptor *)registers->data + i;

		if (!strcmp(it->name, is_x86 ? "eflags" : "cpsr"))
			cpu->flags = it->handle;
	}
	g_array_free(registers, TRUE);
}

static void add_address(GHashTable *set, const char *text)
{
	uint64_t address = g_ascii_strtoull(text, NULL, 16);

	g_hash_table_add(set, g_memdup2(&address, sizeof(address)));
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	is_x86 = !strcmp(info->target_name, "x86_64");
	cpus = qemu_plugin_scoreboard_new(sizeof(struct cpu));
	starts = g_hash_table_new(g_int64_hash, g_int64_equal);
	ends = g_hash_table_new(g_int64_hash, g_int64_equal);
	blocks = g_ptr_array_new();
	flags = g_byte_array_new();
	for (int i = 0; i < argc; i++) {
		const char *value = strchr(argv[i], '=') + 1;

		if (g_str_has_prefix(argv[i], "from="))
			add_address(starts, value);
		else if (g_str_has_prefix(argv[i], "to="))
			add_address(ends, value);
		else if (g_str_has_prefix(argv[i], "out="))
			out = fopen(value, "w");
		else if (!strcmp(argv[i], "blocks=on"))
			print_blocks = true;
		else
			return -1;
	}
	qemu_plugin_register_vcpu_init_cb(id, add_cpu);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return out ? 0 : -1;
}
