/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What differs between the kernels that we serve, in the terms of the newest.
 * Kbuild looks for each HAVE_ feature, since stable kernels backport.
 */
#ifndef RUST_PERF_COMPAT_H
#define RUST_PERF_COMPAT_H

#include <linux/hardirq.h>
#include <linux/syscore_ops.h>

#ifndef inc_perf_irq_stat
#define inc_perf_irq_stat()	inc_irq_stat(apic_perf_irqs)
#endif

#ifdef HAVE_STRUCT_SYSCORE
#define SYSCORE_PARAMETER	void *data
#define DEFINE_SYSCORE(name, ...) \
	struct syscore name = { .ops = &(const struct syscore_ops){ __VA_ARGS__ } }
#else
#define SYSCORE_PARAMETER	void
#define DEFINE_SYSCORE(name, ...) struct syscore_ops name = { __VA_ARGS__ }
#define register_syscore	register_syscore_ops
#define unregister_syscore	unregister_syscore_ops
#endif

#endif /* RUST_PERF_COMPAT_H */
