//! Finds the shaders in a folder, and names their outputs.

use super::forms::Form;
use super::job::Job;
use super::languages::Language;
use super::summary::Outcome;
use super::{files, hoist};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

#[derive(Default)]
pub struct Found {
    /// In order of name. What cannot be done at all already has its outcome.
    pub jobs: Vec<Result<Job, Box<Outcome>>>,
    /// How many WGSL files were passed over for the `.spv` of the same name beside them.
    pub compiled: usize,
}

/// The wanted files under `root` in order of name, each with the error that keeps it from being read, if so. The folder
/// `other` is left out if it lies inside.
pub fn walk(root: &Path, other: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<(PathBuf, Option<String>)> {
    let other = other.canonicalize().ok();
    let is_other =
        |entry: &DirEntry| entry.depth() > 0 && entry.file_type().is_dir() && entry.path().canonicalize().ok() == other;
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let file = |entry: Result<DirEntry, walkdir::Error>| match entry {
        Ok(entry) if entry.file_type().is_file() && is_wanted(entry.path()) => Some((entry.into_path(), None)),
        Err(error) if error.path().is_none_or(|path| is_wanted(path) || path.is_dir()) => {
            Some((error.path().unwrap_or(root).into(), Some(error.to_string())))
        }
        _ => None,
    };
    entries.filter_entry(|entry| !is_other(entry)).filter_map(file).collect()
}

/// The shaders under `root`, leaving out an output folder that lies inside it.
pub fn search(root: &Path, output: &Path, emit: Option<Form>) -> Found {
    let name_of = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let failed = |path: &Path, message| {
        Box::new(Outcome { name: name_of(path).display().to_string(), path: path.into(), result: Err(message) })
    };
    let (mut found, mut claimed) = (Found::default(), HashMap::<PathBuf, PathBuf>::new());
    for (input, error) in walk(root, output, is_shader) {
        if let Some(error) = error {
            found.jobs.push(Err(failed(&input, error)));
            continue;
        }
        // For WGSL output, the source is the better start of the two.
        let is_passed_over = match emit {
            Some(Form::Wgsl) => {
                Form::of(&input) == Some(Form::Spirv) && input.with_extension(Form::Wgsl.extension()).is_file()
            }
            _ => is_compiled(&input),
        };
        if is_passed_over {
            found.compiled += 1;
            continue;
        }
        let (name, own) = (name_of(&input), Form::of(&input));
        let form = emit.or(own.filter(|&own| own != Form::Wgsl)).unwrap_or_default();
        let output = output.join(if own == Some(form) { name.clone() } else { name.with_extension(form.extension()) });
        found.jobs.push(match claimed.insert(output.clone(), input.clone()) {
            None => Ok(Job { name: name.display().to_string(), input, output, form }),
            Some(other) => {
                let cause = format!("its output {} is also that of {}", output.display(), other.display());
                Err(failed(&input, files::about(&input, cause)))
            }
        });
    }
    found
}

pub fn is_shader(path: &Path) -> bool {
    matches!(Form::of(path), Some(Form::Spirv | Form::Ir)) && !hoist::is_evaluator(path) || is_wgsl(path)
}

/// Whether it is WGSL with a `.spv` of the same name beside it.
pub fn is_compiled(path: &Path) -> bool {
    is_wgsl(path) && path.with_extension(Form::Spirv.extension()).is_file()
}

fn is_wgsl(path: &Path) -> bool {
    Language::named(path) == Some(Language::Wgsl)
}
