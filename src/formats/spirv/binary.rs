//! The physical layout: byte order, the header, and the framing of instructions and strings.

use crate::ir::grammar::{Role, Row};
use crate::ir::{Raw, spv};
use crate::support::error::Error;

pub const MAGIC: u32 = spv::MAGIC_NUMBER;
pub const HEADER_WORDS: usize = 5;
/// SPIR-V's own limit on the header's bound.
pub const MAX_BOUND: u32 = 4_194_303;
const NEWEST_VERSION: u32 = 0x0001_0600;

pub fn malformed(word: usize, cause: impl Into<String>) -> Error {
    Error::Spirv { word, cause: cause.into() }
}

pub fn unsupported(reason: impl Into<String>) -> Error {
    Error::Unsupported { reason: reason.into() }
}

/// The words of a file in either byte order.
pub fn words_of(bytes: &[u8]) -> Result<Vec<u32>, Error> {
    let (chunks, rest) = bytes.as_chunks::<4>();
    let words: Vec<u32> = match chunks.first() {
        Some(&first) if u32::from_be_bytes(first) == MAGIC => {
            chunks.iter().map(|&word| u32::from_be_bytes(word)).collect()
        }
        _ => chunks.iter().map(|&word| u32::from_le_bytes(word)).collect(),
    };
    if !rest.is_empty() && words.first().is_none_or(|&first| first == MAGIC) {
        return Err(malformed(words.len(), format!("the file ends inside a word, after {} bytes", bytes.len())));
    }
    Ok(words)
}

pub struct Header {
    pub version: u32,
    pub generator: u32,
    pub bound: u32,
}

pub fn header(words: &[u32]) -> Result<Header, Error> {
    match *words {
        [] => Err(malformed(0, "the file is empty")),
        [first, ..] if first != MAGIC => Err(malformed(
            0,
            format!("not SPIR-V: it starts with {first:#010x} instead of the magic number {MAGIC:#010x}"),
        )),
        [_, version, generator, bound, _, ..] => {
            if version & 0xffff_00ff != 0x0001_0000 {
                Err(malformed(1, format!("{version:#010x} is not a SPIR-V version")))
            } else if bound > MAX_BOUND {
                Err(malformed(3, format!("the id bound {bound} is past the limit of {MAX_BOUND}")))
            } else if version > NEWEST_VERSION {
                Err(unsupported(format!("SPIR-V 1.{} is newer than 1.6", version >> 8 & 0xff)))
            } else {
                Ok(Header { version, generator, bound })
            }
        }
        _ => Err(malformed(words.len(), "the file ends inside the header")),
    }
}

/// One instruction, and a cursor over the operands that have not been taken yet.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// `Nop` if rspirv does not know the instruction.
    pub opcode: spv::Op,
    /// Its grammar, if that is newer than rspirv's.
    pub newer: Option<&'static Row>,
    /// The offset of its first word.
    pub at: usize,
    pub rest: &'a [u32],
}

impl Instruction<'_> {
    /// The same instruction without operands.
    pub fn head(&self) -> Raw {
        Raw { newer: self.newer, ..Raw::new(self.opcode, []) }
    }

    pub fn number(&self) -> u32 {
        self.head().number()
    }

    pub fn role(&self) -> Option<Role> {
        self.head().role()
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        malformed(self.at, format!("Op{}: {cause}", self.head().name()))
    }

    pub fn word(&mut self) -> Result<u32, Error> {
        self.rest.split_off_first().copied().ok_or_else(|| self.error("an operand is missing"))
    }

    pub fn string(&mut self) -> Result<String, Error> {
        let mut bytes = Vec::with_capacity(4 * self.rest.len());
        while let Some(word) = self.rest.split_off_first() {
            for byte in word.to_le_bytes() {
                if byte == 0 {
                    return Ok(String::from_utf8(bytes).unwrap_or_else(|error| patch_utf8(error.as_bytes())));
                }
                bytes.push(byte);
            }
        }
        Err(self.error("a string has no terminating zero"))
    }

    pub fn finish(&self) -> Result<(), Error> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.error("there are too many operands")) }
    }
}

/// Embedded source text is not always UTF-8. A byte stands in for each bad one, so the instruction cannot grow.
fn patch_utf8(bytes: &[u8]) -> String {
    bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '?'))).collect()
}

/// The instructions after the header. An opcode newer than the grammar is reported only if the framing is sound.
pub fn instructions(words: &[u32]) -> Result<Vec<Instruction<'_>>, Error> {
    let mut list = Vec::with_capacity(words.len() / 4);
    let (mut at, mut unknown) = (HEADER_WORDS, None);
    while let Some(&first) = words.get(at) {
        let (number, length) = (first & 0xffff, (first >> 16) as usize);
        if length == 0 {
            return Err(malformed(at, "an instruction has a length of 0"));
        }
        let Some(rest) = words.get(at + 1..at + length) else {
            return Err(malformed(at, format!("an instruction of {length} words runs past the end of the file")));
        };
        match Raw::numbered(number) {
            Some(raw) if raw.role() == Some(Role::Undefined) => {
                list.push(Instruction { opcode: spv::Op::Undef, newer: None, at, rest })
            }
            Some(Raw { opcode, newer, .. }) => list.push(Instruction { opcode, newer, at, rest }),
            None => unknown = unknown.or(Some((number, at))),
        }
        at += length;
    }
    match unknown {
        Some((number, at)) => {
            Err(unsupported(format!("opcode {number} at word {at} is newer than this build's grammar")))
        }
        None => Ok(list),
    }
}

/// Appends a string with its terminating zero and padding.
pub fn push_string(words: &mut Vec<u32>, text: &str) {
    let (chunks, rest) = text.as_bytes().as_chunks::<4>();
    words.extend(chunks.iter().map(|&chunk| u32::from_le_bytes(chunk)));
    words.push(rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
}
