//! Holds the order of the layers in `src/`: a module imports from its own layer and from those below it, and names
//! the layer, never a re-export of the crate root. Code under `#[cfg(test)]` is exempt.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::path::Path;

/// From the top down. A target has rules of its own, and prices the ops that it lacks by their expansions.
const LAYERS: [&str; 15] = [
    "cli",
    "device",
    "api",
    "pipeline",
    "formats",
    "passes",
    "egraph",
    "backend",
    "check",
    "target",
    "rules",
    "analysis",
    "semantics",
    "ir",
    "support",
];

/// The segments of a path from the crate root.
type Segments = Vec<String>;

#[derive(Default)]
struct Imports {
    /// Each path that starts with `crate`, `super` or `self`, with the module in which it stands.
    paths: Vec<(Segments, Segments)>,
    test_modules: Vec<Segments>,
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn inside(token: &TokenTree, delimiter: Delimiter) -> Option<Vec<TokenTree>> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group.stream().into_iter().collect()),
        _ => None,
    }
}

fn is_test_attribute(token: &TokenTree) -> bool {
    token.to_string().replace(' ', "") == "[cfg(test)]"
}

fn child(module: &[String], name: &TokenTree) -> Segments {
    [module, &[name.to_string()]].concat()
}

impl Imports {
    fn read(&mut self, module: &[String], source: &str) {
        let tokens: Vec<TokenTree> = source.parse::<TokenStream>().expect("the file is Rust").into_iter().collect();
        self.scan(module, &tokens);
    }

    fn scan(&mut self, module: &[String], mut tokens: &[TokenTree]) {
        while let [first, rest @ ..] = tokens {
            tokens = match rest {
                [attribute, item @ ..] if is_mark(first, '#') && is_test_attribute(attribute) => {
                    let ends =
                        |token| is_mark(token, ';') || is_mark(token, ',') || inside(token, Delimiter::Brace).is_some();
                    let (head, after) = item.split_at(item.iter().position(ends).map_or(item.len(), |end| end + 1));
                    let declaration = head.windows(2).find(|pair| is_word(&pair[0], "mod"));
                    self.test_modules.extend(declaration.map(|pair| child(module, &pair[1])));
                    after
                }
                [name, TokenTree::Group(body), after @ ..] if is_word(first, "mod") => {
                    self.scan(&child(module, name), &Vec::from_iter(body.stream()));
                    after
                }
                [next, ..]
                    if ["crate", "super", "self"].iter().any(|word| is_word(first, word)) && is_mark(next, ':')
                        || ["crate", "super"].iter().any(|word| is_word(first, word)) && is_word(next, "as") =>
                {
                    self.follow(module, module.to_vec(), tokens)
                }
                _ => {
                    if let TokenTree::Group(group) = first {
                        self.scan(module, &Vec::from_iter(group.stream()));
                    }
                    rest
                }
            };
        }
    }

    /// Records the paths that `tokens` spell after the prefix `path`, and returns the tokens that follow them.
    fn follow<'t>(&mut self, module: &[String], mut path: Segments, tokens: &'t [TokenTree]) -> &'t [TokenTree] {
        let [first, rest @ ..] = tokens else { return tokens };
        if let Some(list) = inside(first, Delimiter::Brace) {
            list.split(|token| is_mark(token, ',')).for_each(|item| _ = self.follow(module, path.clone(), item));
            return rest;
        }
        match first.to_string().as_str() {
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            "self" => {}
            name => path.push(name.into()),
        }
        match rest {
            [a, b, after @ ..] if is_mark(a, ':') && is_mark(b, ':') => self.follow(module, path, after),
            _ => {
                self.paths.push((module.to_vec(), path));
                rest
            }
        }
    }

    fn violations(&self) -> Vec<String> {
        let rank = |path: &Segments| LAYERS.iter().position(|&layer| path.first().is_some_and(|first| first == layer));
        let violation = |(module, path): &(Segments, Segments)| {
            let cause = match (rank(module), rank(path)) {
                _ if self.test_modules.iter().any(|tests| module.starts_with(tests)) => return None,
                (None, _) => "this module is in no layer",
                (_, None) => "import it from its own module, not through the crate root",
                (Some(from), Some(to)) if to < from => "that layer is above this one",
                _ => return None,
            };
            Some(format!("{} uses crate::{}: {cause}", module.join("::"), path.join("::")))
        };
        self.paths.iter().filter_map(violation).collect()
    }
}

fn source(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name)
}

#[test]
fn imports_point_down() {
    let (root, mut imports) = (source(""), Imports::default());
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let file = entry.unwrap().into_path();
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Segments =
            name.iter().map(|part| part.to_string_lossy().into()).filter(|part| part != "mod").collect();
        if file.extension().is_some_and(|extension| extension == "rs") && module != ["lib"] && module != ["main"] {
            imports.read(&module, &std::fs::read_to_string(&file).unwrap());
        }
    }
    assert!(imports.paths.len() > 1000, "only {} paths were found", imports.paths.len());
    assert!(imports.violations().is_empty(), "\n{}", imports.violations().join("\n"));
}

#[test]
fn every_spelling_of_an_import_is_seen() {
    let violations = |module: &str, source: &str| {
        let mut imports = Imports::default();
        imports.read(&module.split("::").map(String::from).collect::<Segments>(), source);
        imports.violations().len()
    };
    for (count, source) in [
        (
            0,
            "use crate::{ir::Op, support::{hash, error::Error}}; use super::Kernel; pub(crate) fn f(self: Box<Self>) {}",
        ),
        (0, "/// [`crate::Optimizer`]\nconst A: &str = \"crate::api\"; // crate::api"),
        (0, "#[cfg(test)] mod tests { use crate::Optimizer; } #[cfg(test)] use crate::api::A;"),
        (0, "mod inner { use super::super::Kernel; }"),
        (1, "#[cfg(test)] mod tests; use crate::api::A;"),
        (1, "use crate::Target;"),
        (1, "use crate::*;"),
        (1, "use crate as root;"),
        (1, "use super::super::passes::edit;"),
        (1, "use {std::fmt, self::super::{super::formats}};"),
        (2, "use crate::{ir::{Op, Type}, egraph::{A, b::C as D}};"),
        (1, "fn f() -> String { format!(\"{}\", crate::formats::text::print::<crate::ir::Op>(0)) }"),
        (1, "macro_rules! m { () => { $crate::api::f() } }"),
    ] {
        assert_eq!(violations("backend::dce", source), count, "{source}");
    }
    assert_eq!(violations("device::timing", "use crate::ir::Op; use crate::cli::files;"), 1);
}
