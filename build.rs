//! Compiles the built-in rules, so that a mistake in one fails the build and the program never parses them.
//!
//! It uses the library's own rule compiler. The modules that it shares with the library are listed below, and may
//! import only each other and the build dependencies. Editing one of them reruns this script, so keep the list short.

#[allow(dead_code)]
#[path = "src/ir"]
mod ir {
    pub mod across;
    mod flags;
    mod op;
    mod shape;
    mod signature;

    pub use ::spirv as spv;
    pub use flags::Freedoms;
    pub use op::Op;
    pub use shape::{Kind, Scalar, Shape};
    pub use signature::Signature;
}

#[allow(dead_code)]
#[path = "src/rules"]
mod rules {
    pub mod compile;
    pub mod diagnostic;
    mod encoding;
    mod expr;
    mod family;
    mod lexer;
    mod outline;
    mod parse;
    mod plan;
    mod requirement;
    mod sexp;
    mod syntax;
    mod typing;
}

use rules::compile::{Tables, compile};
use rules::diagnostic::Diagnostic;
use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The files of each folder under `rules/`. Rules are tried in this order.
const FOLDERS: [(&str, &str); 3] = [
    (
        "portable",
        "composite vector integer division bitwise shifts compare select limits float conversions regroup functions \
         uniform invocations",
    ),
    ("select", "multiply divide modifiers instructions"),
    ("lower", "expansions"),
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    if let Err(error) = write_tables() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

/// Writes `FOLDER.rs` for each folder: an array expression that `src/rules/built_in.rs` includes.
fn write_tables() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let mut defined_at = BTreeMap::new();
    for (folder, stems) in FOLDERS {
        println!("cargo::rerun-if-changed=rules/{folder}");
        let mut array = String::new();
        for path in list_files(folder, stems)? {
            let text = fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
            let tables = compile(&text, &[]).map_err(|diagnostic| describe(&diagnostic, &path, &text))?;
            for entry in tables.entries.iter() {
                let (name, place) = (tables.name(entry), format!("{path}:{}", entry.line));
                if let Some(first) = defined_at.insert(name.to_owned(), place.clone()) {
                    return Err(format!("{place}: there is already a rule called `{name}`, at {first}").into());
                }
            }
            let code_file = path.replace('/', "-") + ".bin";
            fs::write(out.join(&code_file), &tables.code)?;
            let Tables { entries, sources, .. } = tables;
            writeln!(array, "({path:?}, &{entries:?}, {sources:?}, include_bytes!({code_file:?})),")?;
        }
        fs::write(out.join(format!("{folder}.rs")), format!("&[\n{array}]\n"))?;
    }
    Ok(())
}

/// The paths of a folder's rule files, in order. It is an error if `stems` leaves one out.
fn list_files(folder: &str, stems: &str) -> Result<Vec<String>> {
    let paths: Vec<String> = stems.split(' ').map(|stem| format!("rules/{folder}/{stem}.rules")).collect();
    for entry in fs::read_dir(Path::new("rules").join(folder))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let path = format!("rules/{folder}/{name}");
        if name.ends_with(".rules") && !name.starts_with('.') && !paths.contains(&path) {
            return Err(format!("{path} is not built in; add it to FOLDERS in build.rs").into());
        }
    }
    Ok(paths)
}

fn describe(Diagnostic { span, message, help }: &Diagnostic, path: &str, text: &str) -> String {
    let before = &text[..span.start];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
    let help = help.as_ref().map_or(String::new(), |help| format!("\nhelp: {help}"));
    format!("{path}:{line}:{column}: {message}{help}")
}
