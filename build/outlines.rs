//! Writes the body of `rules::outline::of_built_in`: a table for each file under `rules/`.

use crate::rules::family::Family;
use crate::rules::reader::{Fault, Reader};
use crate::rules::sketch::{CONSTANT, Sketch};
use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs, io};

pub fn run() -> io::Result<()> {
    let (mut arms, mut ops) = (String::new(), BTreeSet::new());
    for file in files("rules")? {
        let text = fs::read_to_string(&file)?;
        let rows = rows(&text, &mut ops).map_err(|fault| {
            let line = text[..fault.span.start].matches('\n').count() + 1;
            io::Error::other(format!("{file}:{line}: {}", fault.message))
        })?;
        arms += &format!("{file:?} => const {{ &[\n{rows}] }},\n");
    }
    let ops: String =
        ops.iter().map(|op| format!("const {}: Op = Op::spelled({op:?});\n", op.to_uppercase())).collect();
    let body = format!("{{\n{ops}match file {{\n{arms}_ => unreachable!(\"{{file}} is not built in\"),\n}}\n}}\n");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("outlines.rs"), body)
}

fn files(folder: &str) -> io::Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let path = format!("{folder}/{}", entry?.file_name().to_string_lossy());
        if Path::new(&path).is_dir() {
            found.extend(files(&path)?);
        } else if path.ends_with(".rules") {
            found.insert(path);
        }
    }
    Ok(found)
}

/// Adds to `ops` the names that the rows use.
fn rows(text: &str, ops: &mut BTreeSet<String>) -> Result<String, Fault> {
    let (mut reader, mut tokens, mut rows) = (Reader::new(text, 0), Vec::new(), String::new());
    while reader.form(&mut tokens)? {
        let family = Family::new(&tokens)?;
        for member in (0..family.members()).filter(|_| tokens[1].text == "rule") {
            let sketch = Sketch::new(&family, member).ok_or_else(|| Fault::new(tokens[0].span(), "expected an op"))?;
            let names = sketch.levels.iter().flatten().chain([&sketch.root]);
            ops.extend(names.filter(|&&name| name != CONSTANT).map(|&name| name.to_owned()));
            let (root, depth, [operands, below]) = (sketch.root.to_uppercase(), sketch.depth, sketch.levels.map(set));
            let outline = format!("Outline {{ root: {root}, operands: {operands}, below: {below}, depth: {depth} }}");
            rows += &format!("({}, {member}, {outline}),\n", tokens[0].start);
        }
    }
    Ok(rows)
}

fn set(names: Vec<&str>) -> String {
    names.into_iter().fold("OpSet(0)".to_owned(), |set, name| match name {
        CONSTANT => format!("{set}.with(OpSet::CONSTANT)"),
        op => format!("{set}.with(OpSet::of({}))", op.to_uppercase()),
    })
}
