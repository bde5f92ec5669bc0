//! `eggshade check` on two folders.

use super::check::{Arguments, Finding, Kind, judge};
use super::search::{is_shader, is_wgsl};
use super::{Stop, files, print, progress, tell};
use eggshade::Target;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// The forms in which a shader's namesake is looked for, if there is none in its own.
const EXTENSIONS: [&str; 4] = ["spv", "sir", "lir", "wgsl"];

/// The finding on each shader under the first folder, in order of name.
pub fn check(arguments: &Arguments, target: Option<&Target>) -> Result<Vec<(String, Finding)>, Stop> {
    let shaders = shaders(&arguments.first, &arguments.second);
    if shaders.is_empty() {
        return Err(Stop::failure(files::about(&arguments.first, "there are no shaders in this folder")));
    }
    progress::in_parallel(shaders, arguments.jobs, false, |(path, error)| {
        let name = path.strip_prefix(&arguments.first).unwrap_or(&path);
        let namesake = arguments.second.join(name);
        let mut forms = [namesake.clone()].into_iter().chain(EXTENSIONS.map(|it| namesake.with_extension(it)));
        let finding = match (error, forms.find(|other| other.is_file())) {
            (Some(error), _) => Finding::error(error),
            (_, None) => Finding::error(files::about(&namesake, "there is no such shader")),
            (_, Some(other)) => catch_unwind(AssertUnwindSafe(|| judge(arguments, [&path, &other], target, &|_| ())))
                .unwrap_or_else(|_| Finding::error(files::about(&path, "internal error, please report it"))),
        };
        (name.display().to_string(), finding)
    })
}

/// Each with the error that keeps it from being read, if so. As in `opt`, WGSL beside its `.spv` is passed over, and
/// so is the other folder if it lies inside this one.
fn shaders(root: &Path, other: &Path) -> Vec<(PathBuf, Option<String>)> {
    let other = other.canonicalize().ok();
    let is_other =
        |entry: &DirEntry| entry.depth() > 0 && entry.file_type().is_dir() && entry.path().canonicalize().ok() == other;
    let is_wanted = |path: &Path| {
        let is_listing = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lir"));
        (is_shader(path) || is_listing) && !(is_wgsl(path) && path.with_extension("spv").is_file())
    };
    let entries =
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|it| !is_other(it));
    let shader = |entry: Result<DirEntry, walkdir::Error>| match entry {
        Ok(entry) => (entry.file_type().is_file() && is_wanted(entry.path())).then(|| (entry.into_path(), None)),
        Err(error) => {
            let path = error.path().unwrap_or(root);
            (is_wanted(path) || path.is_dir()).then(|| (path.into(), Some(error.to_string())))
        }
    };
    entries.filter_map(shader).collect()
}

/// Prints each pair that did not pass, and then the counts.
pub fn summarize(findings: &[(String, Finding)]) -> Result<(), Stop> {
    for (name, Finding { kind, message }) in findings {
        match kind {
            Kind::Proved | Kind::Same => {}
            Kind::Error => tell(format_args!("error: {message}")),
            _ => print(format_args!("{}: {message}\n", name.escape_debug()))?,
        }
    }
    let count = |kind: Kind| {
        let count = findings.iter().filter(|(_, finding)| finding.kind == kind).count();
        (count > 0).then(|| format!("{count} {}", if kind == Kind::Error { "failed" } else { kind.name() }))
    };
    let counts =
        [Kind::Proved, Kind::Same, Kind::Different, Kind::Undecided, Kind::Error].into_iter().filter_map(count);
    let pairs = if findings.len() == 1 { "pair" } else { "pairs" };
    print(format_args!("{} {pairs}: {}\n", findings.len(), counts.collect::<Vec<_>>().join(", ")))
}
