//! `spirv-opt`'s command line, so that a build script need only change the program's name.
//!
//! Its flags are translated into those of `eggshade opt`. Any that are not its own pass through, so `--target` and
//! `--report` work here too, and a misspelt one gets the usual message.

use super::{Exit, Stop, files, opt, show, tell};
use clap::{Args, FromArgMatches};
use std::ffi::OsString;
use std::path::Path;

/// Flags that change nothing: what they ask for is always done, or they only relax a check that is not made.
const IDLE: &str = "\
    preserve-spec-constants compact-ids flatten-decorations relax-block-layout scalar-block-layout \
    workgroup-scalar-block-layout skip-block-layout uniform-buffer-standard-layout relax-struct-store \
    relax-logical-pointer before-hlsl-legalization";

/// Passes whose work `-O1` does.
const FLOW_PASSES: &str = "\
    ccp cfg-cleanup combine-access-chains convert-local-access-chains copy-propagate-arrays eliminate-dead-branches \
    eliminate-dead-code-aggressive eliminate-dead-const eliminate-dead-functions eliminate-dead-inserts \
    eliminate-dead-members eliminate-dead-variables eliminate-insert-extract eliminate-local-multi-store \
    eliminate-local-single-block eliminate-local-single-store fold-spec-const-op-composite if-conversion \
    inline-entry-points-exhaustive inline-entry-points-opaque merge-blocks merge-return private-to-local \
    reduce-load-size remove-duplicates scalar-replacement ssa-rewrite unify-const vector-dce wrap-opkill";

/// Passes that are nearest to `-O2`.
const RULE_PASSES: &str = "\
    code-sink local-redundancy-elimination loop-fission loop-fusion loop-invariant-code-motion loop-peeling \
    loop-peeling-threshold loop-unroll loop-unroll-partial loop-unswitch redundancy-elimination \
    simplify-instructions strength-reduction";

/// Passes whose number may be the next argument, as in `--loop-fusion 2`.
const TAKE_A_NUMBER: &str = "loop-fission loop-fusion loop-peeling-threshold loop-unroll-partial";

/// Flags that only print something, or only renumber ids.
const IGNORED: &str = "print-all time-report canonicalize-ids";

/// Flags that change what a module means, or what it asks of the pipeline or the device.
const REFUSED: &str = "\
    amd-ext-to-khr convert-relaxed-to-half convert-to-sampled-image descriptor-array-scalar-replacement \
    descriptor-scalar-replacement eliminate-dead-input-components graphics-robust-access \
    modify-maximal-reconvergence relax-float-ops remove-dont-inline replace-desc-array-access-using-var-index \
    replace-invalid-opcode resolve-binding-conflicts split-combined-image-sampler spread-volatile-semantics \
    struct-packing switch-descriptorset upgrade-memory-model workaround-1209";

/// Passes whose work `--legalize-hlsl` does.
const LEGALIZING_PASSES: &str = "\
    descriptor-composite-scalar-replacement fix-func-call-param fix-storage-class interpolate-fixup \
    legalize-multidim-array";

/// Whether the first argument starts a command line of `spirv-opt`'s, rather than being a misspelt subcommand.
pub fn starts(first: &str) -> bool {
    match first {
        "-h" | "--help" | "-V" | "--version" => false,
        _ => first.starts_with('-') || first.contains(['.', '/', '\\']) || Path::new(first).is_file(),
    }
}

pub fn run(words: impl Iterator<Item = OsString>) -> Result<Exit, Stop> {
    let mut line = Translation::default();
    for word in words {
        match word.to_str().and_then(|word| word.strip_prefix("-Oconfig=")) {
            Some(path) => line.add_config(Path::new(path))?,
            None => line.add(word)?,
        }
    }
    let note = line.note();
    let command = opt::Arguments::augment_args(clap::Command::new("eggshade"))
        .mut_arg("input", |input| input.required(false).default_value("-"))
        .override_usage("eggshade [FLAGS] [IN] -o OUT")
        .version(env!("CARGO_PKG_VERSION"))
        .args_override_self(true);
    let arguments = match command.try_get_matches_from(line.finish()) {
        Ok(matches) => opt::Arguments::from_arg_matches(&matches).map_err(Stop::usage)?,
        Err(message) => return show(&message),
    };
    note.into_iter().for_each(tell);
    opt::run(&arguments)
}

#[derive(Default)]
struct Translation {
    words: Vec<OsString>,
    /// The highest level that a flag has asked for. With no pass named, `spirv-opt` only reads and writes.
    level: u8,
    passes: Vec<String>,
    ignored: Vec<String>,
    preserve_bindings: bool,
    preserve_interface: bool,
    /// Whether the last argument was a pass that may be followed by its number.
    awaits_number: bool,
}

impl Translation {
    fn add(&mut self, word: OsString) -> Result<(), Stop> {
        let text = word.to_str().unwrap_or_default();
        let name = text.strip_prefix("--").and_then(|flag| flag.split('=').next()).unwrap_or_default();
        let is_in = |list: &str| list.split(' ').any(|known| known == name);
        let awaited = std::mem::replace(&mut self.awaits_number, is_in(TAKE_A_NUMBER) && !text.contains('='));
        match text {
            _ if awaited && text.parse::<u64>().is_ok() => {}
            "-O" | "-Os" | "-O2" => self.level = 2,
            "-O1" => self.level = self.level.max(1),
            "-O0" => {}
            "--preserve-bindings" => self.preserve_bindings = true,
            "--strip-reflect" => self.words.push("--strip-nonsemantic".into()),
            "--preserve-interface" => self.preserve_interface = true,
            _ if is_in(LEGALIZING_PASSES) => self.words.push("--legalize-hlsl".into()),
            _ if is_in(IDLE) => {}
            _ if is_in(IGNORED) => self.ignored.push(text.into()),
            _ if is_in(FLOW_PASSES) || is_in(RULE_PASSES) => {
                self.level = self.level.max(if is_in(RULE_PASSES) { 2 } else { 1 });
                self.passes.push(text.into());
            }
            _ if is_in(REFUSED) => {
                return Err(Stop::usage(format_args!(
                    "--{name} changes what a shader means, and eggshade does not have it: \
                     run `spirv-opt --{name}` first, and give eggshade its output"
                )));
            }
            _ => self.words.push(word),
        }
        Ok(())
    }

    /// A file of flags, in which `#` starts a comment and quotes hold words together.
    fn add_config(&mut self, path: &Path) -> Result<(), Stop> {
        let text = files::read_text(path).map_err(Stop::failure)?;
        let words = shlex::split(&text.replace("\r\n", "\n"));
        for word in words.ok_or_else(|| Stop::usage(files::about(path, "a quote is not closed")))? {
            if word.starts_with("-Oconfig=") {
                return Err(Stop::usage(files::about(path, "-Oconfig cannot be used inside a file of flags")));
            }
            self.add(word.into()).map_err(|stop| Stop::usage(files::about(path, stop.message)))?;
        }
        Ok(())
    }

    /// The one line that says where the flags were not followed to the letter.
    fn note(&self) -> Option<String> {
        let level = self.level;
        let mapped = match self.passes.as_slice() {
            [] => None,
            [only] => Some(format!("eggshade has levels rather than single passes, and runs -O{level} for {only}")),
            [first, rest @ ..] => Some(format!(
                "eggshade has levels rather than single passes, and runs -O{level} for {first} and {} more",
                rest.len()
            )),
        };
        let ignored = (!self.ignored.is_empty()).then(|| format!("ignoring {}", self.ignored.join(", ")));
        let parts: Vec<String> = mapped.into_iter().chain(ignored).collect();
        (!parts.is_empty()).then(|| format!("note: {}", parts.join("; ")))
    }

    /// The arguments for `opt`, after the program's name.
    fn finish(mut self) -> impl Iterator<Item = OsString> {
        if self.preserve_bindings {
            self.words.retain(|word| word != "--remove-unused-bindings");
        }
        if self.preserve_interface {
            self.words.retain(|word| word != "--remove-unused-interface-variables");
        }
        // Nobody who swaps tools expects a depth pre-pass to stop matching, or new lines in the build's log.
        let implied = ["eggshade".into(), format!("-O{}", self.level), "--invariant-position".into(), "--quiet".into()];
        implied.into_iter().map(OsString::from).chain(self.words)
    }
}
