// SPDX-License-Identifier: GPL-2.0

//! Every way in which parameters, sysfs and debugfs call Rust.

use crate::{bindings, policy::settings::Key};
use core::{fmt, slice};
use kernel::{error::to_result, prelude::*, seq_file::SeqFile, seq_print};

#[derive(Clone, Copy)]
pub(crate) enum File {
    State,
    Stats,
    Setting(Key),
    CgroupEvents,
    Events,
    Counters,
    Sizes,
    Fail,
}

impl File {
    fn from_raw(file: u32) -> Result<Self> {
        Ok(match file {
            bindings::RUST_PERF_FILE_STATE => Self::State,
            bindings::RUST_PERF_FILE_STATS => Self::Stats,
            bindings::RUST_PERF_FILE_ROTATION => Self::Setting(Key::Rotation),
            bindings::RUST_PERF_FILE_POLICY => Self::Setting(Key::Policy),
            bindings::RUST_PERF_FILE_TASK_SHARE => Self::Setting(Key::TaskShare),
            bindings::RUST_PERF_FILE_CHECK => Self::Setting(Key::Check),
            bindings::RUST_PERF_FILE_SHARING => Self::Setting(Key::Sharing),
            bindings::RUST_PERF_FILE_CGROUP_EVENTS => Self::CgroupEvents,
            bindings::RUST_PERF_FILE_EVENTS => Self::Events,
            bindings::RUST_PERF_FILE_COUNTERS => Self::Counters,
            bindings::RUST_PERF_FILE_SIZES => Self::Sizes,
            bindings::RUST_PERF_FILE_FAIL => Self::Fail,
            _ => return Err(ENOENT),
        })
    }
}

/// The contents of the files. Parameters are stored before the module is initialised.
pub(crate) trait Files {
    fn show(file: File, out: &mut Text<'_>) -> Result;
    fn store(file: File, text: &[u8]) -> Result;
    /// Called in an interrupt, where it is safe to print, after a fallback to C.
    fn report();
}

/// A file that is being read. Writing neither sleeps nor fails: the reader starts over with a
/// larger buffer if this one fills.
pub(crate) struct Text<'a>(&'a SeqFile);

impl Text<'_> {
    /// # Safety
    ///
    /// `file` must be valid, and nobody else may use it while the value exists.
    pub(crate) unsafe fn new(file: *mut bindings::seq_file) -> Self {
        // SAFETY: The caller's duty.
        Self(unsafe { SeqFile::from_raw(file.cast()) })
    }
}

impl fmt::Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        seq_print!(self.0, "{}", text);
        Ok(())
    }
}

/// While this exists, so do the files in sysfs and debugfs.
pub(crate) struct Registration(());

impl Registration {
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: We are in process context, and `drop` removes the files.
        to_result(unsafe { bindings::rust_perf_files_create() }).map(Self)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: `new` created them.
        unsafe { bindings::rust_perf_files_remove() }
    }
}

/// # Safety
///
/// As for [`Text::new`].
pub(crate) unsafe fn show<T: Files>(file: u32, m: *mut bindings::seq_file) -> c_int {
    // SAFETY: The caller's duty.
    let mut out = unsafe { Text::new(m) };
    File::from_raw(file)
        .and_then(|file| T::show(file, &mut out))
        .map_or_else(Error::to_errno, |()| 0)
}

/// # Safety
///
/// `text` must point to `length` bytes that do not change during the call.
pub(crate) unsafe fn store<T: Files>(file: u32, text: *const c_char, length: usize) -> c_int {
    // SAFETY: The caller's duty.
    let text = unsafe { slice::from_raw_parts(text, length) };
    File::from_raw(file)
        .and_then(|file| T::store(file, text))
        .map_or_else(Error::to_errno, |()| 0)
}

/// Makes `$files` the [`Files`] that the shims call. They do so by name, because parameters are
/// parsed before any Rust could hand them a table.
macro_rules! export_files {
    ($files:ty) => {
        const _: () = {
            use kernel::ffi::{c_char, c_int};
            use $crate::{bindings::seq_file, sys::files};

            /// # Safety
            ///
            /// As for [`files::show`].
            #[no_mangle]
            unsafe extern "C" fn rust_perf_file_show(file: u32, m: *mut seq_file) -> c_int {
                // SAFETY: The shims pass the file that they are filling.
                unsafe { files::show::<$files>(file, m) }
            }

            /// # Safety
            ///
            /// As for [`files::store`].
            #[no_mangle]
            unsafe extern "C" fn rust_perf_file_store(f: u32, s: *const c_char, n: usize) -> c_int {
                // SAFETY: The shims pass a kernel buffer of their own, and its length.
                unsafe { files::store::<$files>(f, s, n) }
            }

            #[no_mangle]
            extern "C" fn rust_perf_report() {
                <$files as files::Files>::report();
            }
        };
    };
}
pub(crate) use export_files;
