//! Carries slices, strings and failures between C and Rust.

use std::alloc::{Layout, handle_alloc_error};
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// Stores a value where a caller wants it, unless the pointer is null.
pub unsafe fn put<T>(to: *mut T, value: T) {
    if !to.is_null() {
        unsafe { to.write(value) }
    }
}

pub unsafe fn slice<'a, T>(start: *const T, count: usize) -> Fallible<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() || !start.is_aligned() => Err("a pointer is NULL or misaligned".into()),
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

pub unsafe fn flags_of<'a>(flags: *const *const c_char, count: usize) -> Fallible<Vec<&'a str>> {
    let text = |&flag: &*const c_char| match flag.is_null() {
        true => Err("a flag is NULL".into()),
        false => unsafe { CStr::from_ptr(flag) }.to_str().map_err(|_| "a flag is not UTF-8".into()),
    };
    unsafe { slice(flags, count) }?.iter().map(text).collect()
}

/// A copy that `eggshade_free` releases.
pub fn copy_out<T: Copy>(values: &[T]) -> *mut T {
    let copy: *mut T = unsafe { libc::malloc(size_of_val(values).max(1)) }.cast();
    if copy.is_null() {
        handle_alloc_error(Layout::for_value(values));
    }
    unsafe { copy.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
    copy
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

pub fn message(text: &str) -> *mut c_char {
    copy_out(c_string(text).as_bytes_with_nul()).cast()
}

/// Runs `work`, and stores its failure or its panic as a message in `error`.
pub unsafe fn guard<T>(error: *mut *mut c_char, work: impl FnOnce() -> Fallible<T>) -> Option<T> {
    unsafe { put(error, std::ptr::null_mut()) };
    let result =
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("internal error, please report it".into()));
    if let Err(failure) = &result
        && !error.is_null()
    {
        unsafe { put(error, message(&failure.to_string())) };
    }
    result.ok()
}
