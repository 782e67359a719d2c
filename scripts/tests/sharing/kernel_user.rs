// SPDX-License-Identifier: GPL-2.0

/// Uses the PMU as other parts of the kernel do, for `kernel_user.c`.
mod kernel_user {
    use crate::bindings::{
        perf_event, perf_event_attr, perf_event_create_kernel_counter, perf_event_read_value,
        perf_event_release_kernel,
    };
    use core::ptr::null_mut;
    use kernel::{
        error::{from_err_ptr, to_result},
        ffi::{c_int, c_void},
        prelude::*,
        sync::atomic::{Atomic, Relaxed},
    };

    extern "C" {
        fn cpu_pm_enter() -> c_int;
        fn cpu_pm_exit() -> c_int;
        fn smp_call_function_single(
            cpu: c_int,
            function: unsafe extern "C" fn(*mut c_void),
            data: *mut c_void,
            wait: c_int,
        ) -> c_int;
    }

    static COUNTER: Atomic<usize> = Atomic::new(0);

    /// # Safety
    ///
    /// Interrupts must be off.
    unsafe extern "C" fn power_cycle(_: *mut c_void) {
        // SAFETY: The caller's duty.
        unsafe {
            if cpu_pm_enter() == 0 {
                cpu_pm_exit();
            }
        }
    }

    /// A pinned counter of the calling task's user mode, of the library's kind 0.
    fn create(period: u64) -> Result {
        const RAW: u64 = 4;
        const PINNED: u64 = 1 << 2;
        const EXCLUDE_KERNEL_AND_HV: u64 = 3 << 5;
        const SIZE: usize = size_of::<perf_event_attr>();

        let mut attr = [0u64; SIZE / size_of::<u64>()];
        attr[..3].copy_from_slice(&[RAW | (SIZE as u64) << 32, 0x100, period]);
        attr[5] = PINNED | EXCLUDE_KERNEL_AND_HV;
        let (attr, task) = (attr.as_mut_ptr().cast(), current!().as_ptr().cast());
        // SAFETY: The words are laid out as a `perf_event_attr`, and the task is running.
        let event = unsafe { perf_event_create_kernel_counter(attr, -1, task, None, null_mut()) };
        COUNTER.store(from_err_ptr(event)? as usize, Relaxed);
        Ok(())
    }

    fn release() -> Result {
        let event = COUNTER.xchg(0, Relaxed) as *mut perf_event;
        if event.is_null() {
            return Err(ENOENT);
        }
        let (mut enabled, mut running) = (0, 0);
        // SAFETY: `create` made the event, and we have taken the only pointer to it.
        unsafe {
            let count = perf_event_read_value(event, &mut enabled, &mut running);
            pr_info!("kernel counter: {count} {enabled} {running}\n");
            to_result(perf_event_release_kernel(event))
        }
    }

    pub(super) fn obey(command: &[u8]) -> Result {
        match command {
            // SAFETY: The function is called with interrupts off.
            b"power" => {
                to_result(unsafe { smp_call_function_single(0, power_cycle, null_mut(), 1) })
            }
            b"count" => create(0),
            b"sample" => create(100_000),
            b"release" => release(),
            _ => super::failure::inject(command),
        }
    }
}
