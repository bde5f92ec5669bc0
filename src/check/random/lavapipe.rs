//! The interpreter against a real driver, on random shaders.
//!
//! The folder and the interpreter share `eval`, so a misreading of SPIR-V there would pass every other test.
//! `benches/interpreter-agreement` runs more of these.

use super::RandomModules;
use super::dice::Dice;
use crate::ir::{Decls, Module, Scalar, Type, spv};
use crate::semantics::interp::{Buffer, dispatch};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestCaseResult, TestError, TestRunner};
use std::cell::Cell;
use std::path::Path;
use std::process::Command;

/// The bindings of a random shader. The first is a uniform buffer.
const BINDINGS: u32 = 4;

/// One scalar in a buffer.
#[derive(Clone, Copy, Debug)]
struct Lane {
    binding: usize,
    offset: u32,
    scalar: Scalar,
}

impl Lane {
    fn read(self, word: impl Fn(usize) -> Option<u32>) -> Option<u64> {
        let first = self.offset as usize / 4;
        let high = if self.scalar.bits == 64 { word(first + 1)? } else { 0 };
        Some((u64::from(high) << 32 | u64::from(word(first)?)) >> (self.offset % 4 * 8) & self.scalar.mask())
    }

    fn write(self, words: &mut Vec<u32>, bits: u64) {
        let (first, shifted) = (self.offset as usize / 4, (bits & self.scalar.mask()) << (self.offset % 4 * 8));
        words.resize(words.len().max(first + 8), 0);
        words[first] |= shifted as u32;
        words[first + 1] |= (shifted >> 32) as u32;
    }
}

/// Adds the lanes of a `ty` that starts at `start`.
fn add_lanes(decls: &Decls, ty: Type, start: Lane, matrix_stride: u32, lanes: &mut Vec<Lane>) {
    use spv::Decoration::{ArrayStride, MatrixStride, Offset};
    let (notes, shape) = (decls.type_notes(ty), decls.shape(ty));
    lanes.extend(shape.filter(|shape| shape.is_scalar()).map(|shape| Lane { scalar: shape.scalar, ..start }));
    let stride = match shape {
        Some(shape) if shape.is_matrix() => matrix_stride,
        Some(shape) => u32::from(shape.scalar.bits / 8),
        None => notes.literal(None, ArrayStride).unwrap_or(0),
    };
    for index in 0..decls.part_count(ty).unwrap_or(0) as u32 {
        let offset = start.offset + notes.literal(Some(index), Offset).unwrap_or(index * stride);
        let (part, matrix_stride) =
            (decls.part_type(ty, index.into()).unwrap(), notes.literal(Some(index), MatrixStride));
        add_lanes(decls, part, Lane { offset, ..start }, matrix_stride.unwrap_or(0), lanes);
    }
}

fn lanes_of(Module { decls, .. }: &Module) -> Vec<Lane> {
    let (mut lanes, mut seen) = (Vec::new(), Vec::new());
    for global in decls.globals() {
        let binding = decls.global_notes(global).literal(None, spv::Decoration::Binding);
        if let Some(binding) = binding.filter(|binding| !seen.contains(binding)) {
            seen.push(binding);
            let start = Lane { binding: binding as usize, offset: 0, scalar: Scalar::I32 };
            add_lanes(decls, decls.pointer(decls.global_type(global)).unwrap().1, start, 0, &mut lanes);
        }
    }
    lanes
}

/// Floats of modest size, and integers of any.
fn filled(lanes: &[Lane]) -> Vec<Buffer> {
    let mut buffers: Vec<Buffer> = (0..BINDINGS).map(|binding| Buffer { binding, words: vec![0] }).collect();
    for lane in lanes {
        let mut dice = Dice::new(u64::from(lane.offset) << 8 | lane.binding as u64).keyed(lanes.len() as u64);
        let (small, any) = (u64::from(dice.below(8)), dice.next());
        let bits = match lane.scalar.is_float() {
            true => lane.scalar.encode(f64::from(dice.below(48)) / 8.0 - 2.9375),
            false => dice.pick(&[small, small, !small, any, any, lane.scalar.sign_bit()]),
        };
        lane.write(&mut buffers[lane.binding].words, bits);
    }
    buffers
}

fn on_lavapipe(folder: &Path, module: &Module, buffers: &[Buffer]) -> Result<Vec<Vec<u32>>, TestCaseError> {
    let bytes: Vec<u8> = module.to_spirv()?.iter().flat_map(|word| word.to_le_bytes()).collect();
    std::fs::write(folder.join("shader.spv"), bytes)?;
    let mut command = Command::new(folder.join("dispatch"));
    command.env("MESA_SHADER_CACHE_DISABLE", "true").env("NODEVICE_SELECT", "1").arg(folder.join("shader.spv"));
    for Buffer { binding, words } in buffers {
        command
            .arg(if *binding == 0 { "uniform" } else { "storage" })
            .args(words.iter().map(|word| format!("{word:x}")));
    }
    let output = command.output()?;
    proptest::prop_assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout)?;
    let mut words = printed.lines().map(|word| u32::from_str_radix(word, 16).unwrap());
    Ok(buffers.iter().map(|buffer| words.by_ref().take(buffer.words.len()).collect()).collect())
}

/// Vulkan lets `sin` and its kin be off by 2⁻¹¹, and a half has only 11 bits to begin with.
fn is_close(scalar: Scalar, ours: u64, theirs: u64) -> bool {
    let (ours, theirs) = (scalar.decode(ours), scalar.decode(theirs));
    let tolerance = if scalar.bits == 16 { 2e-2 } else { 1e-3 };
    (ours - theirs).abs() <= tolerance * ours.abs().max(1.0)
}

/// How many results of the shaders compared in which way.
#[derive(Debug, Default)]
struct Tally {
    identical: Cell<u32>,
    close: Cell<u32>,
    left_to_the_driver: Cell<u32>,
}

fn compare(folder: &Path, module: &Module, tally: &Tally) -> TestCaseResult {
    let lanes = lanes_of(module);
    let buffers = filled(&lanes);
    let (interpreted, run) = (dispatch(module, &buffers, &[])?, on_lavapipe(folder, module, &buffers)?);
    for &lane in &lanes {
        let given = lane.read(|index| Some(buffers[lane.binding].words[index]));
        let theirs = lane.read(|index| Some(run[lane.binding][index])).unwrap();
        let count = match lane.read(|index| interpreted[lane.binding][index]) {
            None => &tally.left_to_the_driver,
            ours if ours == Some(theirs) && ours == given => continue,
            Some(ours) if ours == theirs => &tally.identical,
            Some(ours) if lane.scalar.is_float() && is_close(lane.scalar, ours, theirs) => &tally.close,
            Some(ours) => {
                let inputs = &buffers[0].words;
                return Err(TestCaseError::fail(format!("{lane:?} is {ours:#x}, not {theirs:#x}, given {inputs:x?}")));
            }
        };
        count.set(count.get() + 1);
    }
    Ok(())
}

#[test]
fn the_interpreter_agrees_with_lavapipe() {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/shaderbench/traps/dispatch.c");
    let compiled = Command::new("cc").args([source, "-lvulkan", "-o"]).arg(folder.path().join("dispatch")).status();
    assert!(compiled.is_ok_and(|status| status.success()), "install gcc, libvulkan-dev and mesa-vulkan-drivers");
    let setting = |name, default: u32| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let (cases, rng_seed) = (setting("EGGSHADE_CASES", 12), RngSeed::Fixed(setting("EGGSHADE_SEED", 0).into()));
    let config = Config { cases, rng_seed, max_shrink_iters: 60, failure_persistence: None, ..Config::default() };
    let tally = Tally::default();
    match TestRunner::new(config)
        .run(&RandomModules::new().portable(), |module| compare(folder.path(), &module, &tally))
    {
        Err(TestError::Fail(why, module)) => panic!("{why}{module:?}"),
        other => other.unwrap(),
    }
    let [identical, close, open] = [tally.identical, tally.close, tally.left_to_the_driver].map(Cell::into_inner);
    println!(
        "{cases} shaders wrote {identical} identical values, {close} close floats, and {open} that a driver may choose"
    );
    assert!(identical > cases && identical > 4 * (close + open));
}
