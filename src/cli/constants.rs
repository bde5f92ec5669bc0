//! The flags that set specialization constants and WGSL overrides, and freeze the former.

use super::{forms, tell};
use clap::Args;
use eggshade::Options;
use std::fmt;

#[derive(Args, Default)]
pub struct Constants {
    /// Set specialization constants by id, and WGSL overrides by id or name, as in "0:64 3:true lights:4"
    #[arg(long = "set-spec-const-default-value", value_name = "ID:VALUE ...", value_parser = parse_list)]
    lists: Vec<List>,
    /// Turn specialization constants into plain ones: all, or those with these ids, as in =0,3
    #[arg(long = "freeze-spec-const", value_name = "ID,...", value_parser = parse_frozen)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    frozen: Vec<Frozen>,
}

#[derive(Clone)]
enum Frozen {
    All,
    Ids(Vec<u32>),
}

fn parse_frozen(text: &str) -> Result<Frozen, String> {
    if text == "all" {
        return Ok(Frozen::All);
    }
    let words = text.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|word| !word.is_empty());
    let id = |word| parse_id(word).ok_or_else(|| format!("`{word}` is not a SpecId: give numbers, as in 0,3"));
    words.map(id).collect::<Result<_, _>>().map(Frozen::Ids)
}

#[derive(Clone)]
struct List(Vec<(Key, String)>);

#[derive(Clone)]
pub enum Key {
    Id(u32),
    Name(String),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Key::Id(id) => id.fmt(f),
            Key::Name(name) => name.fmt(f),
        }
    }
}

fn parse_list(text: &str) -> Result<List, String> {
    let pairs = text.split_whitespace().map(|pair| match pair.split_once(':') {
        Some((key, value)) if !value.is_empty() => Ok((parse_key(key)?, value.to_owned())),
        _ => Err(format!("`{pair}` is not ID:VALUE")),
    });
    pairs.collect::<Result<_, _>>().map(List)
}

fn parse_key(text: &str) -> Result<Key, String> {
    if text.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
        return Ok(Key::Name(text.to_owned()));
    }
    parse_id(text).map(Key::Id).ok_or_else(|| format!("`{text}` is neither a name nor a whole number of 32 bits"))
}

/// As in `spirv-opt`, an id is octal if it starts with 0, and hexadecimal if it starts with 0x.
fn parse_id(text: &str) -> Option<u32> {
    let digits = text.strip_prefix('+').unwrap_or(text);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => u32::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

impl Constants {
    pub fn is_empty(&self) -> bool {
        self.lists.is_empty() && self.frozen.is_empty()
    }

    /// In the order given.
    pub fn values(&self) -> impl Iterator<Item = &(Key, String)> {
        self.lists.iter().flat_map(|list| &list.0)
    }

    pub fn add_to(&self, options: Options) -> Options {
        let options = self.frozen.iter().fold(options, |options, frozen| match frozen {
            Frozen::All => options.freeze_spec_constants(true),
            Frozen::Ids(ids) => ids.iter().copied().fold(options, Options::freeze_spec_constant),
        });
        self.values().fold(options, |options, (key, value)| match key {
            Key::Id(id) => options.spec_constant(*id, value),
            Key::Name(_) => options,
        })
    }

    /// Warns of each name that occurs in none of these files, since it is probably misspelt.
    pub fn warn_of_unknown_names(&self, files: &[&[u8]]) {
        for (key, _) in self.values() {
            let Key::Name(name) = key else { continue };
            let is_gap = |letter: char| !letter.is_alphanumeric() && letter != '_';
            let has_name = |bytes: &[u8]| eggshade::decode_text(bytes).split(is_gap).any(|word| word == name);
            if !files.iter().any(|bytes| !forms::is_spirv(bytes) && has_name(bytes)) {
                tell(format_args!(
                    "warning: there is no WGSL override named `{name}`: check its spelling, or give a SpecId for SPIR-V"
                ));
            }
        }
    }
}
