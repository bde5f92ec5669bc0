//! The public face of a target.

use super::{Description, builtin, file};
use crate::support::error::Error;
use crate::support::text::{decode_text, without_bom};
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};

/// A GPU: what its instructions cost and which operands they take. Clones share the data.
///
/// The default is `generic`, which has costs for SPIR-V output but no linear IR.
#[derive(Clone, Debug)]
pub struct Target(Arc<Description>);

impl Default for Target {
    fn default() -> Target {
        Target::named(builtin::GENERIC).expect("the built-in target files are valid")
    }
}

impl Target {
    /// The names of the built-in targets, `generic` first.
    pub fn names() -> impl Iterator<Item = &'static str> {
        builtin::TARGETS.iter().map(|&(name, _)| name)
    }

    /// A built-in target.
    pub fn named(name: &str) -> Result<Target, Error> {
        static READ: [OnceLock<Result<Target, Error>>; builtin::TARGETS.len()] = [const { OnceLock::new() }; _];
        match builtin::TARGETS.iter().position(|&(known, _)| known == name) {
            Some(index) => {
                READ[index].get_or_init(|| Target::read(name, builtin::TARGETS[index].1, false, &no_files)).clone()
            }
            None => {
                let names = Target::names().collect::<Vec<_>>().join(", ");
                Err(Error::Option { cause: format!("there is no target `{name}`; the built-in ones are {names}") })
            }
        }
    }

    /// Reads the text of a target file, which messages call `name`. It can extend a built-in target, but can name
    /// no other file.
    pub fn from_text(name: &str, text: &str) -> Result<Target, Error> {
        Target::read(name, without_bom(text), true, &no_files)
    }

    /// Reads a target file, and the files beside it that it names.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Target, Error> {
        let open = |path: &Path| match read_start(path) {
            Ok(text) => Ok((path.display().to_string(), text)),
            Err(error) => Err(format!("{} cannot be read: {error}", path.display())),
        };
        let (name, text) = open(path.as_ref()).map_err(|cause| Error::Option { cause })?;
        Target::read(&name, &text, true, &|from, name| {
            open(&Path::new(from).parent().unwrap_or(Path::new("")).join(name))
        })
    }

    fn read(name: &str, text: &str, is_users: bool, resolve: file::Resolver) -> Result<Target, Error> {
        Ok(Target(Arc::new(file::read(name, text, is_users, resolve)?)))
    }

    /// Its name, as a listing states it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// One line about the GPU.
    pub fn about(&self) -> &str {
        &self.0.about
    }

    pub(crate) fn data(&self) -> &Arc<Description> {
        &self.0
    }

    /// The target's data, if it has the instructions that a listing needs.
    pub(crate) fn description(&self) -> Option<&Description> {
        Some(&*self.0).filter(|data| data.has_instructions())
    }
}

fn no_files(_: &str, name: &str) -> Result<(String, String), String> {
    Err(format!("`{name}` is not built in, and a target given as text cannot name files"))
}

/// Enough of a file to tell that it is too long.
fn read_start(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(16 << 20).read_to_end(&mut bytes)?;
    Ok(decode_text(&bytes).into_owned())
}
