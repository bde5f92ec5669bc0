//! WGSL in, by way of naga and SPIR-V.

mod depth;
mod layout;
mod overrides;
mod shifts;

pub use overrides::Given;

use crate::formats::spirv;
use crate::ir::Module;
use crate::support::error::Error;
use depth::{ELSE_DEPTH, MAX_DEPTH};
use naga::back::pipeline_constants::process_overrides;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationError, ValidationFlags, Validator};
use naga::{Span, WithSpan};
use std::fmt::Write;

const MAX_BYTES: usize = 2 << 20;
/// naga gets a stack of its own, large enough for an unoptimized build of it. That is address space: pages that are
/// not touched cost nothing.
const BASE_STACK: usize = 32 << 20;
const STACK_PER_LEVEL: usize = 12 << 10;
/// For chains of declarations that name each other, which only the length of the source bounds.
const STACK_PER_BYTE: usize = 128;

/// A module with all the entry points of `source`. With `point_size`, vertex shaders write a `PointSize` of 1.
pub fn read(source: &str, overrides: &[(String, Given)], point_size: bool) -> Result<Module, Error> {
    let mut module = spirv::read(&with_enough_stack(source, || translate(source, overrides, point_size))?)?;
    layout::remove_from_workgroup_memory(&mut module);
    shifts::mask_amounts(&mut module);
    Ok(module)
}

/// Runs `work` on a thread whose stack is deep enough for naga to read `source`.
fn with_enough_stack<T: Send>(source: &str, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    if source.len() > MAX_BYTES {
        return Err(unsupported(format!("the source is past the limit of {} MiB for WGSL", MAX_BYTES >> 20)));
    }
    let depth = depth::measure(source).map_err(|offset| {
        let cause =
            format!("this chain is past the limit of {MAX_DEPTH} operators or {} `else`", MAX_DEPTH / ELSE_DEPTH);
        Error::text(None, source, offset..offset + 1, cause)
    })?;
    let stack = BASE_STACK + STACK_PER_LEVEL * depth + STACK_PER_BYTE * source.len();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(stack);
        let thread = thread.spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| unsupported(format!("no thread could be started to read WGSL: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(Error::Internal { cause: "naga panicked".into() }))
    })
}

fn translate(source: &str, overrides: &[(String, Given)], point_size: bool) -> Result<Vec<u32>, Error> {
    let mut module = naga::front::wgsl::parse_str(source).map_err(|error| {
        let span = error.labels().next().map(|(span, _)| span);
        located(source, span, error.notes().fold(error.message().to_owned(), |cause, note| cause + "; " + note))
    })?;
    if module.entry_points.is_empty() {
        return Err(unsupported("there is no entry point: no function is @vertex, @fragment or @compute".into()));
    }
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let mut validate = |module: &naga::Module| validator.validate(module).map_err(|error| invalid(source, &error));
    let mut info = validate(&module)?;
    if !module.overrides.is_empty() {
        let applied = process_overrides(&module, &info, None, &overrides::constants(&module, overrides)?);
        let mut applied = applied.map_err(|error| overrides::explain(source, &module, error))?.0.into_owned();
        overrides::restore_resources(&module, &mut applied);
        (info, module) = (validate(&applied)?, applied);
    }
    let write = |version| spv::write_vec(&module, &info, &options(version, point_size), None);
    let words = match write((1, 3)) {
        Err(spv::Error::SpirvVersionTooLow(major, minor)) => write((major, minor)),
        other => other,
    };
    words.map_err(|error| unsupported(format!("naga cannot write this as SPIR-V: {}", causes(&error))))
}

/// Every access is kept in bounds, since nothing says that the device will be robust. The clip space is left as it is.
fn options(lang_version: (u8, u8), point_size: bool) -> spv::Options<'static> {
    let mut flags = spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS | spv::WriterFlags::CLAMP_FRAG_DEPTH;
    flags.set(spv::WriterFlags::FORCE_POINT_SIZE, point_size);
    let restrict = BoundsCheckPolicy::Restrict;
    spv::Options {
        lang_version,
        flags,
        force_loop_bounding: false,
        bounds_check_policies: BoundsCheckPolicies {
            index: restrict,
            buffer: restrict,
            // Restricting unsigned coordinates makes naga write a constant of the wrong type.
            image_load: BoundsCheckPolicy::ReadZeroSkipWrite,
            ..Default::default()
        },
        ..Default::default()
    }
}

/// The spans run from the function inwards, so the last is the most exact.
fn invalid(source: &str, error: &WithSpan<ValidationError>) -> Error {
    let span = error.spans().map(|&(span, _)| span).filter(Span::is_defined).last();
    located(source, span, causes(error.as_inner()))
}

fn causes(error: &dyn std::error::Error) -> String {
    let (mut text, mut next) = (error.to_string(), error.source());
    while let Some(cause) = next {
        let _ = write!(text, ": {cause}");
        next = cause.source();
    }
    text
}

fn located(source: &str, span: Option<Span>, cause: String) -> Error {
    match span.and_then(Span::to_range) {
        Some(range) => Error::text(None, source, range, cause),
        None => unsupported(cause),
    }
}

fn unsupported(reason: String) -> Error {
    Error::Unsupported { reason }
}
