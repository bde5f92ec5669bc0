//! The flags of `--hoist-uniforms`, and the files that evaluators are written to.

use super::forms::spirv_bytes;
use super::{Stop, files};
use clap::Args;
use eggshade::Options;
use eggshade::hoist::{Evaluator, Hoisting};
use serde_json::json;
use std::path::{Path, PathBuf};

/// What an evaluator is written as, by the extension of its file.
const FORMS: [&str; 3] = ["spv", "h", "json"];

#[derive(Args)]
#[command(next_help_heading = "Hoisting uniform work")]
pub struct Hoist {
    /// Read what depends only on uniforms from a new block, which the application fills with an evaluator
    #[arg(long, value_name = "SET:BINDING", num_args = 0..=1, require_equals = true, value_parser = parse_binding)]
    hoist_uniforms: Option<Option<(u32, u32)>>,
    /// The most bytes that the block may have [default: 512]
    #[arg(long, value_name = "N", requires = "hoist_uniforms")]
    hoist_max_bytes: Option<usize>,
    /// Where to write the evaluator: .spv is a compute shader, .h is C99, .json is the layout. An extension alone
    /// puts it beside the output, as NAME.evaluator.EXT; may be repeated [default: .spv]
    #[arg(long, value_name = "FILE", requires = "hoist_uniforms", value_parser = parse_destination)]
    evaluator: Vec<Destination>,
}

#[derive(Clone)]
struct Destination {
    form: &'static str,
    /// `None` is beside the output.
    path: Option<PathBuf>,
}

fn parse_binding(text: &str) -> Result<(u32, u32), String> {
    let numbers = text.split_once(':').and_then(|(set, binding)| set.parse().ok().zip(binding.parse().ok()));
    numbers.ok_or_else(|| "give a descriptor set and a binding, as in 0:12".into())
}

fn parse_destination(text: &str) -> Result<Destination, String> {
    let (stem, extension) = text.rsplit_once('.').unwrap_or_default();
    let form = FORMS.into_iter().find(|form| extension.eq_ignore_ascii_case(form));
    let form = form.ok_or("the name must end in .spv, .h or .json")?;
    Ok(Destination { form, path: (!stem.is_empty()).then(|| text.into()) })
}

/// The name of the evaluator in this form that goes beside `shader`.
pub fn beside(shader: &Path, form: &str) -> PathBuf {
    shader.with_extension(format!("evaluator.{form}"))
}

/// The evaluator beside `shader`, unless `original` has one as well, and so has the block too.
pub fn only_beside(shader: &Path, original: &Path) -> Option<PathBuf> {
    Some(beside(shader, "spv")).filter(|path| path.is_file() && !beside(original, "spv").is_file())
}

pub fn is_evaluator(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().to_ascii_lowercase().ends_with(".evaluator.spv"))
}

impl Hoist {
    pub fn is_on(&self) -> bool {
        self.hoist_uniforms.is_some()
    }

    pub fn names_files(&self) -> bool {
        !self.evaluator.is_empty()
    }

    pub fn add_to(&self, options: Options) -> Options {
        let Some(place) = self.hoist_uniforms else { return options };
        let hoisting = place.into_iter().fold(Hoisting::default(), |it, (set, binding)| it.binding(set, binding));
        options.hoist_uniforms(self.hoist_max_bytes.into_iter().fold(hoisting, Hoisting::max_bytes))
    }

    /// Each form and file of the evaluator for `output`.
    fn files(&self, output: &Path) -> Vec<(&'static str, PathBuf)> {
        let default = [Destination { form: "spv", path: None }];
        let wanted = if self.evaluator.is_empty() && self.is_on() { &default[..] } else { &self.evaluator };
        wanted.iter().map(|it| (it.form, it.path.clone().unwrap_or_else(|| beside(output, it.form)))).collect()
    }

    /// Refuses names that cannot work. `others` are the files that the command reads or writes besides.
    pub fn check_names(&self, output: &Path, is_folder: bool, others: &[&Path]) -> Result<(), Stop> {
        let named = self.evaluator.iter().filter_map(|it| it.path.as_deref());
        if is_folder && named.clone().next().is_some() {
            return Err(Stop::usage(
                "each shader of a folder has its own evaluator: give --evaluator an extension, as in .h",
            ));
        }
        if files::is_standard(output) && named.count() < self.files(output).len() {
            return Err(Stop::usage("the output has no name for the evaluator to go beside: add --evaluator FILE"));
        }
        match self.files(output).into_iter().find(|(_, path)| others.iter().any(|other| files::is_same(path, other))) {
            Some((_, path)) => {
                Err(Stop::usage(files::about(&path, "the evaluator would overwrite another file of this command")))
            }
            None => Ok(()),
        }
    }

    /// Writes the evaluator that goes with `output`. Without one, it removes those of an earlier run, which would not fit.
    pub fn write(&self, evaluator: Option<&Evaluator>, input: &Path, output: &Path) -> Result<(), String> {
        for (form, path) in self.files(output) {
            match evaluator {
                Some(evaluator) => files::write(&path, &contents(evaluator, form, &path)?)?,
                // A shader that is optimized in place for a second time still needs its evaluator.
                None if !path.is_file() || files::is_same(input, output) => {}
                None => std::fs::remove_file(&path).map_err(|error| files::about(&path, error))?,
            }
        }
        Ok(())
    }
}

fn contents(evaluator: &Evaluator, form: &str, path: &Path) -> Result<Vec<u8>, String> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    Ok(match form {
        "spv" => spirv_bytes(&evaluator.to_module().to_spirv().map_err(|error| files::about(path, error))?),
        "h" => evaluator.to_c(stem.trim_end_matches(".evaluator")).into_bytes(),
        _ => format!("{:#}\n", layout(evaluator)).into_bytes(),
    })
}

/// Where the block goes, what is in it, and what it is computed from.
pub fn layout(evaluator: &Evaluator) -> serde_json::Value {
    let sources = evaluator.sources().iter().map(|source| {
        let (kind, (set, binding)) = (source.binding.map_or("push_constants", |_| "uniform"), source.binding.unzip());
        json!({ "kind": kind, "set": set, "binding": binding, "name": source.name, "size": source.size })
    });
    let fields = evaluator.fields().into_iter();
    let fields =
        fields.map(|field| json!({ "offset": field.offset, "type": if field.is_float { "f32" } else { "u32" } }));
    json!({
        "set": evaluator.set(),
        "binding": evaluator.binding(),
        "size": evaluator.size(),
        "sources": sources.collect::<Vec<_>>(),
        "fields": fields.collect::<Vec<_>>(),
    })
}
