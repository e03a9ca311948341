//! The process's allocator.

use libmimalloc_sys::{mi_option_set, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay` in mimalloc.h, for which the bindings have no constant.
const PURGE_DELAY: mi_option_t = 15;
/// With the default of a second, what a burst has freed can outweigh all that is in use.
const PURGE_DELAY_MS: std::ffi::c_long = 50;

/// Call it before any thread is started.
#[allow(unsafe_code)]
pub fn return_freed_memory_soon() {
    // SAFETY: it stores a number, and no other thread exists to read it meanwhile.
    unsafe { mi_option_set(PURGE_DELAY, PURGE_DELAY_MS) }
}
