// SPDX-License-Identifier: GPL-2.0

//! Walking the core's lists.

use crate::bindings::list_head;
use core::{iter, ptr::NonNull};

/// The objects on the list `head`, each of which has its `list_head` at `offset`. The one that was
/// yielded last may be taken off the list.
///
/// # Safety
///
/// The list must be of that kind. While the iterator is in use its objects must stay valid, and
/// each must be on this list or point to itself.
#[inline(always)]
pub(super) unsafe fn entries<T>(
    head: *mut list_head,
    offset: usize,
) -> impl Iterator<Item = NonNull<T>> {
    // SAFETY: The caller passes a valid list.
    let mut next = unsafe { (*head).next };
    iter::from_fn(move || {
        let entry = next;
        // SAFETY: `entry` was on the list and is not its head, so it lies within a valid `T`.
        (entry != head).then(|| unsafe {
            next = (*entry).next;
            NonNull::new_unchecked(entry.byte_sub(offset).cast())
        })
    })
}
