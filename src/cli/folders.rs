//! `eggshade check` on two folders.

use super::check::{Arguments, Finding, Kind, is_named_listing, judge};
use super::search::{is_compiled, is_shader, walk};
use super::{Stop, files, print, progress, tell};
use eggshade::Target;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

/// The forms in which a shader's namesake is looked for, if there is none in its own.
const EXTENSIONS: [&str; 4] = ["spv", "sir", "lir", "wgsl"];

/// The finding on each shader under the first folder, in order of name.
pub fn check(arguments: &Arguments, target: Option<&Target>) -> Result<Vec<(String, Finding)>, Stop> {
    let is_wanted = |path: &Path| (is_shader(path) || is_named_listing(path)) && !is_compiled(path);
    let shaders = walk(&arguments.first, &arguments.second, is_wanted);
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
