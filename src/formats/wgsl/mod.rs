//! WGSL in, by way of naga and SPIR-V, and WGSL out.

mod depth;
mod initializers;
mod kept;
mod layout;
mod overrides;
mod shifts;
mod write;

pub use overrides::Given;
pub use write::write;

use crate::formats::spirv;
use crate::ir::Module;
use crate::support::error::Error;
use depth::{ELSE_DEPTH, MAX_DEPTH};
use kept::Kept;
use naga::back::pipeline_constants::process_overrides;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationError, ValidationFlags, Validator};
use naga::{Span, WithSpan};
use std::borrow::Cow;
use std::fmt::Write;

const MAX_BYTES: usize = 2 << 20;
/// naga gets a stack of its own, large enough for an unoptimized build of it. That is address space: pages that are
/// not touched cost nothing.
const BASE_STACK: usize = 32 << 20;
const STACK_PER_LEVEL: usize = 12 << 10;
/// For chains of declarations that name each other, which only the length of the source bounds.
const STACK_PER_BYTE: usize = 128;

#[derive(Clone, Debug)]
pub struct Settings {
    pub overrides: Vec<(String, Given)>,
    /// Whether vertex shaders write a `PointSize` of 1. By default they do, unless the module is for WGSL output.
    pub point_size: Option<bool>,
    pub is_for_wgsl: bool,
    /// With a name, the module has source lines.
    pub file: Option<String>,
}

/// A module with all the entry points of `source`.
pub fn read(source: &str, settings: &Settings) -> Result<Module, Error> {
    let (words, kept) = with_enough_stack(source, || translate(source, settings))?;
    let mut module = spirv::read(&words)?;
    match kept {
        Some(kept) => {
            kept.restore(&mut module);
            kept::restore_text(&mut module, source);
        }
        None => layout::remove_from_workgroup_memory(&mut module),
    }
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

fn parse(source: &str) -> Result<naga::Module, Error> {
    naga::front::wgsl::parse_str(source).map_err(|error| {
        let span = error.labels().next().map(|(span, _)| span);
        located(source, span, error.notes().fold(error.message().to_owned(), |cause, note| cause + "; " + note))
    })
}

fn validate(source: &str, module: &naga::Module) -> Result<naga::valid::ModuleInfo, Error> {
    Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(module)
        .map_err(|error| invalid(source, &error))
}

fn translate(original: &str, settings: &Settings) -> Result<(Vec<u32>, Option<Kept>), Error> {
    let mut module = parse(original)?;
    if module.entry_points.is_empty() {
        return Err(unsupported("there is no entry point: no function is @vertex, @fragment or @compute".into()));
    }
    let is_external =
        |ty: &naga::Type| matches!(ty.inner, naga::TypeInner::Image { class: naga::ImageClass::External, .. });
    if let Some((_, variable)) =
        module.global_variables.iter().find(|(_, variable)| is_external(&module.types[variable.ty]))
    {
        let name = variable.name.as_deref().unwrap_or_default();
        return Err(unsupported(format!("`{name}` is a texture_external, which eggshade cannot read")));
    }
    let mut info = validate(original, &module)?;
    let constants = overrides::constants(&module, &settings.overrides)?;
    let (mut source, mut kept) = (Cow::Borrowed(original), None);
    if settings.is_for_wgsl {
        source = Cow::Owned(kept::with_markers(original, &module, &constants));
        module = parse(&source)?;
        let taken = kept.insert(Kept::take_from(&source, &mut module, &constants)?);
        info = validate(&source, &module)?;
        taken.note_bindings(&module, &info);
    }
    if !module.overrides.is_empty() {
        let applied = process_overrides(&module, &info, None, &constants);
        let mut applied = applied.map_err(|error| overrides::explain(&source, &module, error))?.0.into_owned();
        overrides::restore_resources(&module, &mut applied);
        (info, module) = (validate(&source, &applied)?, applied);
    }
    // naga would ask for 16-bit inputs and outputs whenever there is an `f16`.
    let use_storage_input_output_16 = has_half_varyings(&module);
    let options = |version| spv::Options { use_storage_input_output_16, ..options(version, &source, settings) };
    let write = |version| spv::write_vec(&module, &info, &options(version), None);
    let words = match write((1, 3)) {
        Err(spv::Error::SpirvVersionTooLow(major, minor)) => write((major, minor)),
        other => other,
    };
    Ok((words.map_err(|error| unsupported(format!("naga cannot write this as SPIR-V: {}", causes(&error))))?, kept))
}

fn has_half_varyings(module: &naga::Module) -> bool {
    let is_half = |ty| module.types[ty].inner.scalar() == Some(naga::Scalar::F16);
    let functions = || module.entry_points.iter().map(|entry| &entry.function);
    let arguments = functions().flat_map(|function| &function.arguments).map(|argument| argument.ty);
    let mut varyings = arguments.chain(functions().filter_map(|function| Some(function.result.as_ref()?.ty)));
    // A mesh shader's outputs are in a variable.
    module.entry_points.iter().any(|entry| entry.mesh_info.is_some())
        || varyings.any(|ty| match &module.types[ty].inner {
            naga::TypeInner::Struct { members, .. } => members.iter().any(|member| is_half(member.ty)),
            _ => is_half(ty),
        })
}

/// For SPIR-V, every access is kept in bounds, since nothing says that the device will be robust. The clip space is left
/// as it is.
fn options<'a>(lang_version: (u8, u8), source_code: &'a str, settings: &'a Settings) -> spv::Options<'a> {
    let debug_info = settings.file.as_deref().map(|file_name| spv::DebugInfo {
        source_code,
        file_name,
        language: spv::SourceLanguage::WGSL,
    });
    let flags = spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS;
    let mut options =
        spv::Options { lang_version, flags, debug_info, force_loop_bounding: false, ..Default::default() };
    options.flags.set(spv::WriterFlags::FORCE_POINT_SIZE, settings.point_size.unwrap_or(!settings.is_for_wgsl));
    if settings.is_for_wgsl {
        options.zero_initialize_workgroup_memory = spv::ZeroInitializeWorkgroupMemoryMode::Native;
        // With 8-bit integers, naga would unpack bytes into them.
        let all = (0..=u16::MAX.into()).filter_map(spv::Capability::from_u32);
        options.capabilities = Some(all.filter(|&capability| capability != spv::Capability::Int8).collect());
        return options;
    }
    options.flags |= spv::WriterFlags::CLAMP_FRAG_DEPTH;
    options.bounds_check_policies = BoundsCheckPolicies {
        index: BoundsCheckPolicy::Restrict,
        buffer: BoundsCheckPolicy::Restrict,
        // Restricting unsigned coordinates makes naga write a constant of the wrong type.
        image_load: BoundsCheckPolicy::ReadZeroSkipWrite,
        ..Default::default()
    };
    options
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
