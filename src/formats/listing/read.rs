//! Reading a listing: its header, interface and resources here, its kernels in [`read_kernel`](super::read_kernel).

use super::read_kernel::KernelReader;
use super::{VERSION, prefix};
use crate::backend::{Interface, Intr, Listing, Res, Resource};
use crate::formats::read_text;
use crate::ir::{Func, Global, Module};
use crate::support::error::Error;
use crate::support::hash::HashMap;
use crate::target::Target;
use cranelift_entity::PrimaryMap;

/// What is wrong, and the part of the text that it is about.
pub(super) struct Fault<'a>(pub &'a str, pub String);

pub(super) type Parsed<'a, T> = Result<T, Fault<'a>>;

/// What is left of one line.
#[derive(Clone, Copy)]
pub(super) struct Line<'a>(&'a str);

impl<'a> Line<'a> {
    /// The next word or mark, or nothing at the end. A sign after the `e` of a number belongs to it.
    pub fn peek(&self) -> &'a str {
        let is_number = self.0.starts_with(|first: char| first.is_ascii_digit()) && !self.0.starts_with("0x");
        let continues = |&(at, letter): &(usize, char)| {
            letter.is_ascii_alphanumeric()
                || "_.".contains(letter)
                || at == 0 && letter == '%'
                || is_number && letter == '-' && self.0[..at].ends_with('e')
        };
        let length = self.0.char_indices().take_while(continues).count();
        &self.0[..if length == 0 { self.0.ceil_char_boundary(1) } else { length }]
    }

    pub fn next(&mut self) -> &'a str {
        let word = self.peek();
        self.0 = self.0[word.len()..].trim_start();
        word
    }

    pub fn eat(&mut self, word: &str) -> bool {
        let is_next = self.peek() == word;
        if is_next {
            self.next();
        }
        is_next
    }

    pub fn expect(&mut self, word: &str) -> Parsed<'a, ()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// The next word, as `parse` reads it.
    pub fn take<T>(&mut self, what: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Parsed<'a, T> {
        let value = parse(self.peek()).ok_or_else(|| self.expected(what))?;
        self.next();
        Ok(value)
    }

    pub fn expected(&self, what: &str) -> Fault<'a> {
        let found = if self.0.is_empty() { "the end of the line".into() } else { format!("`{}`", self.peek()) };
        Fault(self.peek(), format!("expected {what}, found {found}"))
    }

    pub fn rest(&self) -> &'a str {
        self.0
    }

    pub fn finish(&self) -> Parsed<'a, ()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }
}

/// The interface, with the names by which kernels refer to it.
pub(super) struct Scope<'a> {
    pub target: Target,
    pub interface: Interface,
    pub resources: HashMap<&'a str, Res>,
    pub functions: HashMap<String, Func>,
    pub intrinsics: HashMap<Func, Intr>,
}

pub fn read(text: &str, target: Option<&Target>) -> Result<Listing, Error> {
    let offset = |part: &str| part.as_ptr() as usize - text.as_ptr() as usize;
    let locate = |Fault(part, cause)| Error::text(None, text, offset(part)..offset(part) + part.len(), cause);
    let all: Vec<&str> = text.lines().collect();
    let find = |word: &str, from: usize| {
        let found = (from..all.len()).find(|&at| all[at].trim() == word);
        found.ok_or_else(|| locate(Fault(&text[text.len()..], format!("the listing has no line `{word}`"))))
    };
    let start = find("interface", 0)?;
    let end = find("end", start)?;
    let target = header(&statements(&all[..=start]), target).map_err(locate)?;
    // Blank lines stand for the header, so that the IR's reader counts lines as the file does.
    let module = read_text(&("\n".repeat(start + 1) + &all[start + 1..end].join("\n")))?;
    body(module, target, &statements(&all[end + 1..])).map_err(locate)
}

fn statements<'a>(lines: &[&'a str]) -> Vec<Line<'a>> {
    let lines = lines.iter().map(|line| line.split(';').next().unwrap_or(line).trim());
    lines.filter(|line| !line.is_empty()).map(Line).collect()
}

/// `lines` end with `interface`.
fn header<'a>(lines: &[Line<'a>], given: Option<&Target>) -> Parsed<'a, Target> {
    let mut line = lines[0];
    line.expect("lir")?;
    line.take(&format!("version {VERSION}"), |version| (version == VERSION).then_some(()))?;
    line.finish()?;
    line = lines[1];
    line.expect("target")?;
    let name = line.rest();
    { lines[2] }.expect("interface")?;
    let target = given.cloned().or_else(|| Target::named(name).ok()).filter(|target| target.description().is_some());
    match target {
        Some(target) if target.name() == name => Ok(target),
        Some(target) => Err(Fault(name, format!("the listing is for `{name}`, not for `{}`", target.name()))),
        None => Err(Fault(name, format!("`{name}` is not a built-in GPU; give its target file"))),
    }
}

fn body<'a>(module: Module, target: Target, lines: &[Line<'a>]) -> Parsed<'a, Listing> {
    let functions = module.functions.iter().filter_map(|(func, function)| Some((function.notes.name.clone()?, func)));
    let named = |global| Some((module.decls.global_notes(global).name.clone()?, global));
    let (functions, globals): (_, HashMap<_, _>) =
        (functions.collect(), module.decls.globals().filter_map(named).collect());
    let interface = Interface { module, resources: PrimaryMap::new(), intrinsics: PrimaryMap::new() };
    let mut scope =
        Scope { target, interface, resources: HashMap::default(), functions, intrinsics: HashMap::default() };
    let mut kernels = Vec::new();
    for section in lines.chunk_by(|_, next| next.peek() != "kernel") {
        if section[0].peek() == "kernel" {
            kernels.push(KernelReader::read(&mut scope, section, &kernels)?);
        } else {
            section.iter().try_for_each(|&line| scope.declare(line, &globals))?;
        }
    }
    Ok(Listing { target: scope.target, interface: scope.interface, kernels })
}

impl<'a> Scope<'a> {
    fn declare(&mut self, mut line: Line<'a>, globals: &HashMap<String, Global>) -> Parsed<'a, ()> {
        line.expect("resource")?;
        let name = line.next();
        line.expect("=")?;
        line.expect("@")?;
        let resource = line.take("a variable of the interface that holds data", |name| {
            Resource::new(&self.interface.module, *globals.get(name)?)
        })?;
        if name.strip_prefix(prefix(resource.space)).is_none_or(|number| number.parse::<u32>().is_err()) {
            return Err(Fault(name, format!("this variable's resource is named like `{}0`", prefix(resource.space))));
        }
        if self.resources.insert(name, self.interface.resources.push(resource)).is_some() {
            return Err(Fault(name, format!("`{name}` is declared twice")));
        }
        line.finish()
    }
}
