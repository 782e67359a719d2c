# SPDX-License-Identifier: GPL-2.0
# A module that uses the core's hand-over, as older ones do, before each cgroup switch.
s/pub(super) fn as_ptr(/pub(crate) fn as_ptr(/
/^        let way = cgroup_switch::switch(/{
	h
	i if hand_over(&sched_ctx, arriving.clone()) { continue; }
}
${
	x
	/./r handover.rs
	x
}
