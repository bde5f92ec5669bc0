//! WGSL in, by way of naga and SPIR-V.

mod depth;

use crate::support::error::Error;
use depth::{ELSE_DEPTH, MAX_DEPTH};
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, spv};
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

/// SPIR-V for all the entry points of `source`. `overrides` are by id or by name; others than it has are passed over.
pub fn compile(source: &str, overrides: &[(&str, f64)]) -> Result<Vec<u32>, Error> {
    let source = source.trim_start_matches('\u{feff}');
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
        let thread = thread.spawn_scoped(scope, || translate(source, overrides));
        let thread =
            thread.map_err(|error| unsupported(format!("no thread could be started to read WGSL: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(Error::Internal { cause: "naga panicked".into() }))
    })
}

fn translate(source: &str, overrides: &[(&str, f64)]) -> Result<Vec<u32>, Error> {
    let module = naga::front::wgsl::parse_str(source).map_err(|error| {
        let span = error.labels().next().map(|(span, _)| span);
        located(source, span, error.notes().fold(error.message().to_owned(), |cause, note| cause + "; " + note))
    })?;
    if module.entry_points.is_empty() {
        return Err(unsupported("there is no entry point: no function is @vertex, @fragment or @compute".into()));
    }
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let info = validator.validate(&module).map_err(|error| invalid(source, &error))?;
    let (module, info) = process_overrides(&module, &info, None, &constants(&module, overrides))
        .map_err(|error| bad_override(source, &module, error))?;
    let write = |version| spv::write_vec(&module, &info, &options(version), None);
    let words = match write((1, 3)) {
        Err(spv::Error::SpirvVersionTooLow(major, minor)) => write((major, minor)),
        other => other,
    };
    words.map_err(|error| unsupported(format!("naga cannot write this as SPIR-V: {}", causes(&error))))
}

/// Every access is kept in bounds, since nothing says that the device will be robust. The clip space is left as it is.
fn options(lang_version: (u8, u8)) -> spv::Options<'static> {
    let restrict = BoundsCheckPolicy::Restrict;
    spv::Options {
        lang_version,
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS | spv::WriterFlags::CLAMP_FRAG_DEPTH,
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

/// What an override is known by: its id, or else its name.
fn key(declared: &naga::Override) -> String {
    declared.id.map(|id| id.to_string()).or_else(|| declared.name.clone()).unwrap_or_default()
}

fn constants(module: &naga::Module, overrides: &[(&str, f64)]) -> PipelineConstants {
    let value = |key: String| overrides.iter().rfind(|(given, _)| *given == key).map(|&(_, value)| (key, value));
    module.overrides.iter().filter_map(|(_, declared)| value(key(declared))).collect()
}

fn bad_override(source: &str, module: &naga::Module, error: PipelineConstantError) -> Error {
    match error {
        PipelineConstantError::MissingValue(missing) => {
            let found = module.overrides.iter().find(|(_, declared)| key(declared) == missing);
            let span = found.map(|(handle, _)| module.overrides.get_span(handle));
            located(source, span, "this override has no value: give it a default, or set one by its @id".into())
        }
        PipelineConstantError::ValidationError(error) => invalid(source, &error),
        other => Error::Option { cause: format!("an override cannot take its value: {}", causes(&other)) },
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
