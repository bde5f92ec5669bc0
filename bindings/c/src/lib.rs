//! The C library. `cbindgen` makes `include/eggshade.h` from this file, so its comments are for C programmers.
//!
//! Each function is unsafe in the same way: a pointer must be null, or lead to as much as its documentation says.
#![allow(clippy::missing_safety_doc)]

mod boundary;

use boundary::{c_string, copy_out, flags_of, guard, put, slice};
use optimizer::Status;
use optimizer::cli::{self, Opt};
use optimizer::hoist::Evaluator;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

/// What `eggshade_check` returns if it found no difference, or with `--prove` a proof.
pub const EGGSHADE_SAME: c_int = 0;
/// It found an input on which the shaders differ.
pub const EGGSHADE_DIFFERENT: c_int = 1;
/// Any function's flags or input were refused.
pub const EGGSHADE_ERROR: c_int = 2;
/// It could not decide.
pub const EGGSHADE_UNDECIDED: c_int = 3;

/// A set of flags, with the rule files and the target that they name.
pub struct Optimizer(Opt);

/// What `eggshade_run` made of one shader. The pointers that it gives out live as long as it does.
pub struct Outcome {
    output: cli::Output,
    report: CString,
    warning: Option<CString>,
    evaluator: Option<Vec<u32>>,
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn eggshade_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes an optimizer from the flags of `eggshade opt`, one word in each string, as in {"--float", "strict"}.
/// Returns NULL on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_optimizer_new(
    flags: *const *const c_char,
    count: usize,
    error: *mut *mut c_char,
) -> *mut Optimizer {
    let make = || Ok(Box::into_raw(Box::new(Optimizer(Opt::new(unsafe { flags_of(flags, count) }?)?))));
    unsafe { guard(error, make) }.unwrap_or(null_mut())
}

/// The likely mistakes in its rule files and target file, or NULL if there are none. Release it with `eggshade_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_optimizer_warnings(optimizer: *const Optimizer) -> *mut c_char {
    let warnings = || Ok(unsafe { optimizer.as_ref() }.map(|optimizer| optimizer.0.warnings()).unwrap_or_default());
    let warnings = unsafe { guard(null_mut(), warnings) }.filter(|warnings| !warnings.is_empty());
    warnings.map_or(null_mut(), |warnings| boundary::message(&warnings.join("\n")))
}

/// Releases an optimizer. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_optimizer_free(optimizer: *mut Optimizer) {
    drop((!optimizer.is_null()).then(|| unsafe { Box::from_raw(optimizer) }));
}

/// Optimizes SPIR-V. Release `*out` with `eggshade_free`; on failure it is NULL.
///
/// A module that eggshade does not support is copied unchanged. That returns 0 too, with the reason in `*error`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_optimize(
    optimizer: *const Optimizer,
    words: *const u32,
    count: usize,
    out: *mut *mut u32,
    out_count: *mut usize,
    error: *mut *mut c_char,
) -> c_int {
    unsafe { (put(out, null_mut()), put(out_count, 0)) };
    let optimize = || {
        let optimizer = unsafe { optimizer.as_ref() }.filter(|_| !out.is_null() && !out_count.is_null());
        let optimizer = optimizer.ok_or("`optimizer`, `out` and `out_count` must not be NULL")?;
        let input: Vec<u8> = unsafe { slice(words, count) }?.iter().flat_map(|word| word.to_le_bytes()).collect();
        let output = optimizer.0.run(&input)?;
        let words =
            optimizer::spirv_words(&output.bytes).map_err(|_| "only `eggshade_run` gives other forms than SPIR-V")?;
        unsafe { (put(out, copy_out(&words)), put(out_count, words.len())) };
        if let Some(reason) = output.warning().filter(|_| output.report.status == Status::Unchanged && !error.is_null())
        {
            unsafe { put(error, boundary::message(&reason)) };
        }
        Ok(0)
    };
    unsafe { guard(error, optimize) }.unwrap_or(EGGSHADE_ERROR)
}

/// Optimizes a shader in any form that the command reads, and keeps the report and the evaluator too.
/// Returns NULL on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_run(
    optimizer: *const Optimizer,
    input: *const c_void,
    size: usize,
    error: *mut *mut c_char,
) -> *mut Outcome {
    let run = || {
        let optimizer = unsafe { optimizer.as_ref() }.ok_or("`optimizer` must not be NULL")?;
        let output = optimizer.0.run(unsafe { slice(input.cast(), size) }?)?;
        let evaluator =
            output.report.evaluator.as_ref().map(|evaluator| evaluator.to_module().to_spirv()).transpose()?;
        let (report, warning) = (c_string(&output.report_json()), output.warning().as_deref().map(c_string));
        Ok(Box::into_raw(Box::new(Outcome { output, report, warning, evaluator })))
    };
    unsafe { guard(error, run) }.unwrap_or(null_mut())
}

/// The bytes that the command would write. Text has no terminating zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_result_output(result: *const Outcome, size: *mut usize) -> *const c_void {
    let bytes = unsafe { result.as_ref() }.map(|result| &result.output.bytes);
    unsafe { put(size, bytes.map_or(0, Vec::len)) };
    bytes.map_or(null(), |bytes| bytes.as_ptr().cast())
}

/// The JSON object of `--report`. Its member "hoisted" has the block's place, size and sources.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_result_report(result: *const Outcome) -> *const c_char {
    unsafe { result.as_ref() }.map_or(null(), |result| result.report.as_ptr())
}

/// What the command would warn of, such as a module that comes back unchanged, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_result_warning(result: *const Outcome) -> *const c_char {
    unsafe { result.as_ref() }.and_then(|result| result.warning.as_ref()).map_or(null(), |warning| warning.as_ptr())
}

/// The compute shader that fills the hoisted block, or NULL if nothing was hoisted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_result_evaluator(result: *const Outcome, count: *mut usize) -> *const u32 {
    let words = unsafe { result.as_ref() }.and_then(|result| result.evaluator.as_ref());
    unsafe { put(count, words.map_or(0, Vec::len)) };
    words.map_or(null(), |words| words.as_ptr())
}

unsafe fn evaluator<'a>(result: *const Outcome) -> Option<&'a Evaluator> {
    unsafe { result.as_ref() }?.output.report.evaluator.as_ref()
}

/// The size of the hoisted block in bytes, or 0 if nothing was hoisted. It also stores the block's set and binding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_result_block(result: *const Outcome, set: *mut u32, binding: *mut u32) -> usize {
    let Some(evaluator) = (unsafe { evaluator(result) }) else { return 0 };
    unsafe { (put(set, evaluator.set()), put(binding, evaluator.binding())) };
    evaluator.size()
}

/// Fills the hoisted block on the CPU. `sources` and `sizes` give the bytes of each source that the report lists, in
/// its order. `block` must have room for `eggshade_result_block` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_result_evaluate(
    result: *const Outcome,
    sources: *const *const c_void,
    sizes: *const usize,
    count: usize,
    block: *mut c_void,
    error: *mut *mut c_char,
) -> c_int {
    let evaluate = || {
        let evaluator =
            unsafe { evaluator(result) }.filter(|_| !block.is_null()).ok_or("there is no hoisted block to fill")?;
        let sources = unsafe { slice(sources, count)?.iter().zip(slice(sizes, count)?) };
        let sources =
            sources.map(|(&source, &size)| unsafe { slice(source.cast(), size) }).collect::<Result<Vec<_>, _>>()?;
        let bytes = evaluator.evaluate(&sources)?;
        unsafe { block.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(0)
    };
    unsafe { guard(error, evaluate) }.unwrap_or(EGGSHADE_ERROR)
}

/// Releases a result. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_result_free(result: *mut Outcome) {
    drop((!result.is_null()).then(|| unsafe { Box::from_raw(result) }));
}

/// Tests or proves that `second` may stand in for `first`, with the flags of `eggshade check`. Returns one of the
/// constants above. `*message` always gets the verdict or the error in words; release it with `eggshade_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_check(
    flags: *const *const c_char,
    count: usize,
    first: *const c_void,
    first_size: usize,
    second: *const c_void,
    second_size: usize,
    message: *mut *mut c_char,
) -> c_int {
    let check = || {
        let (first, second) = unsafe { (slice(first.cast(), first_size)?, slice(second.cast(), second_size)?) };
        let checked = cli::check(unsafe { flags_of(flags, count) }?, first, second)?;
        if !message.is_null() {
            unsafe { put(message, boundary::message(&checked.message)) };
        }
        Ok(match checked.verdict {
            "same" | "proved" => EGGSHADE_SAME,
            "different" => EGGSHADE_DIFFERENT,
            _ => EGGSHADE_UNDECIDED,
        })
    };
    unsafe { guard(message, check) }.unwrap_or(EGGSHADE_ERROR)
}

/// Releases the output of `eggshade_optimize`, or a message. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_free(memory: *mut c_void) {
    unsafe { libc::free(memory) }
}
