//! Pairs up the shaders of two folders, and checks them.

use super::check::{Arguments, Finding, Kind, is_named_listing, judge};
use super::search::{is_compiled, is_shader, walk};
use super::{Stop, files, print, progress, tell};
use eggshade::Target;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

/// The forms in which a shader's namesake is looked for, if there is none in its own.
const EXTENSIONS: [&str; 4] = ["spv", "sir", "lir", "wgsl"];

/// A shader's name, and the result for it or the error.
type Named<R> = (String, Result<R, String>);

/// Each shader under `first`, in order of name. `work` gets the shader and its namesake under `second`.
pub fn each_pair<R: Send>(
    [first, second]: [&Path; 2],
    threads: Option<NonZeroUsize>,
    work: impl Fn(&str, [&Path; 2]) -> R + Send + Sync,
) -> Result<Vec<Named<R>>, Stop> {
    let is_wanted = |path: &Path| (is_shader(path) || is_named_listing(path)) && !is_compiled(path);
    let shaders = walk(first, second, is_wanted);
    if shaders.is_empty() {
        return Err(Stop::failure(files::about(first, "there are no shaders in this folder")));
    }
    progress::in_parallel(shaders, threads, false, |(path, error)| {
        let name = path.strip_prefix(first).unwrap_or(&path);
        let (namesake, name) = (second.join(name), name.display().to_string());
        let mut forms = [namesake.clone()].into_iter().chain(EXTENSIONS.map(|it| namesake.with_extension(it)));
        let result = match (error, forms.find(|other| other.is_file())) {
            (Some(error), _) => Err(error),
            (_, None) => Err(files::about(&namesake, "there is no such shader")),
            (_, Some(other)) => catch_unwind(AssertUnwindSafe(|| work(&name, [&path, &other])))
                .map_err(|_| files::about(&path, "internal error, please report it")),
        };
        (name, result)
    })
}

/// The finding on each pair.
pub fn check(arguments: &Arguments, target: Option<&Target>) -> Result<Vec<(String, Finding)>, Stop> {
    let found = each_pair([&arguments.first, &arguments.second], arguments.jobs, |_, paths| {
        judge(arguments, paths, target, &|_| ())
    })?;
    Ok(found.into_iter().map(|(name, finding)| (name, finding.unwrap_or_else(Finding::error))).collect())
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
