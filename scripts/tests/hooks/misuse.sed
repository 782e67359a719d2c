# SPDX-License-Identifier: GPL-2.0
# A module that makes one wrong call, chosen by task_share, before it puts a group on.
/bindings::perf_hook_group_\(sched_in\|subscribe\)(/{
	h
	i misuse::make_wrong_call(self, group);
}
# And that declines a walk which it has done, if task_share is 99.
/^    epc.trace_sched_in(class);$/a if settings().task_share() == 99 { return false; }
${
	x
	/./r misuse.rs
	x
}
