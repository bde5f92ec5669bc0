//! Modules that are valid, but that front ends rarely emit.

use super::binary::MAGIC;
use super::{read, write};
use crate::ir::Module;
use crate::ir::spv::Op::{self, *};
use crate::ir::spv::{self};
use crate::support::error::Error;

type Line<'a> = (Op, &'a [u32]);

const MAIN: u32 = 1;
const VOID: u32 = 2;
const SIGNATURE: u32 = 3;
const UINT: u32 = 4;
const LABEL: u32 = 5;

/// A compute shader of one block. Ids from 10 on are free.
fn assemble(annotations: &[Line], declarations: &[Line], body: &[Line]) -> Vec<u32> {
    let head: [Line; 3] = [(Capability, &[1]), (MemoryModel, &[0, 1]), (EntryPoint, &[5, MAIN, u32::from(b'm')])];
    let types: [Line; 3] = [(TypeVoid, &[VOID]), (TypeFunction, &[SIGNATURE, VOID]), (TypeInt, &[UINT, 32, 0])];
    let opening: [Line; 2] = [(Function, &[VOID, MAIN, 0, SIGNATURE]), (Label, &[LABEL])];
    let closing: [Line; 2] = [(Return, &[]), (FunctionEnd, &[])];
    let mut words = vec![MAGIC, 0x0001_0000, 0, 100, 0];
    for &(opcode, operands) in [&head, annotations, &types, declarations, &opening, body, &closing].concat().iter() {
        words.push((operands.len() as u32 + 1) << 16 | opcode as u32);
        words.extend(operands);
    }
    words
}

fn reason_for_declining(words: &[u32]) -> std::string::String {
    match read(words) {
        Err(Error::Unsupported { reason }) => reason,
        other => panic!("the module was not declined: {other:?}"),
    }
}

#[test]
fn recursion_is_declined() {
    let words = assemble(&[], &[], &[(FunctionCall, &[VOID, 10, MAIN])]);
    assert_eq!(reason_for_declining(&words), "a function is recursive");
}

#[test]
fn extra_operands_are_declined_in_an_extension_and_refused_in_the_core() {
    let words = assemble(&[], &[], &[(BeginInvocationInterlockEXT, &[UINT])]);
    assert!(reason_for_declining(&words).contains("more operands"));
    assert!(matches!(read(&assemble(&[], &[], &[(EmitVertex, &[UINT])])), Err(Error::Spirv { .. })));
}

#[test]
fn a_decoration_that_groups_repeat_is_written_once() {
    let set = spv::Decoration::DescriptorSet as u32;
    let annotations: [Line; 4] =
        [(Decorate, &[10, set, 3]), (DecorationGroup, &[10]), (GroupDecorate, &[10, 12]), (Decorate, &[12, set, 3])];
    let words = assemble(&annotations, &[(TypePointer, &[11, 0, UINT]), (Variable, &[11, 12, 0])], &[]);
    let text = read(&write(read(&words).unwrap()).unwrap()).unwrap().to_text();
    assert_eq!(text.matches("DescriptorSet(3)").count(), 1, "{text}");
}

#[test]
fn the_operands_of_a_mask_follow_its_bits() {
    // `Aligned` has the lower bit and a literal; `MakePointerVisible` has an id.
    let load = "OpLoad @shared, 50, 64, u32 2";
    let source = format!("var @shared: *Workgroup u32\nentry GLCompute @f\nfn @f() {{\n%x: u32 = {load}\nreturn\n}}");
    let text = read(&write(Module::from_text(&source).unwrap()).unwrap()).unwrap().to_text();
    assert!(text.contains(load), "{text}");
}

#[test]
fn a_line_that_names_a_dead_function_is_declined() {
    let mut words = assemble(&[], &[], &[(Op::Line, &[10, 1, 1])]);
    let dead: [Line; 4] = [(Function, &[VOID, 10, 0, SIGNATURE]), (Label, &[11]), (Return, &[]), (FunctionEnd, &[])];
    for (opcode, operands) in dead {
        words.push((operands.len() as u32 + 1) << 16 | opcode as u32);
        words.extend(operands);
    }
    assert!(matches!(write(read(&words).unwrap()), Err(Error::Unsupported { reason }) if reason.contains("never run")));
}

#[test]
fn debug_information_cannot_name_a_later_type() {
    let name = [*b"NonS", *b"eman", *b"tic.", *b"X\0\0\0"].map(u32::from_le_bytes);
    let import = [&[10], &name[..]].concat();
    let (naming, declaring): (Line, Line) = ((ExtInst, &[VOID, 11, 10, 1, 12]), (TypeStruct, &[12, UINT]));
    assert!(read(&assemble(&[(ExtInstImport, &import)], &[declaring, naming], &[])).is_ok());
    let error = read(&assemble(&[(ExtInstImport, &import)], &[naming, declaring], &[])).unwrap_err();
    assert!(error.to_string().contains("a type that is declared after it"), "{error}");
}
