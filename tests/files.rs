//! File tests: each `tests/files/**/*.sir` holds options, input IR, a line `; ---`, and the expected output.
//!
//! ```text
//! ; Any other comment.
//! ;! level 1                 0, 1 or 2 (the default)
//! ;! float strict            or `fast`
//! ;! invariant-position
//! ;! disable NAME...         rules or passes
//! ;! rules (rule ...)        an extra rule; `no-builtin-rules` leaves only these
//! ;! fires NAME...           these rules must be applied
//! ;! never NAME...           these must not
//! ;! target NAME +A -B       the output is this GPU's code, which has the word A and not B; may be repeated
//! ;! undecided WHY           the checker has nothing to compare, as when every run is undefined
//! ;! gives @f(3) = 2         the output computes this value
//! fn @f(%x: u32) -> u32 { ... }
//! ; ---
//! fn @f(%x: u32) -> u32 { ... }
//! ```
//!
//! `BLESS=1 cargo test --test files [FILTER]` writes what follows `; ---`, and never what precedes it. Blessed or
//! not, the output must read back, from text and from SPIR-V, and the checker must find that it does what the input
//! does.

use eggshade::{Checker, Compiled, FloatMode, Level, Listing, Module, Optimizer, Options, Report, Target, Verdict};
use libtest_mimic::{Arguments, Failed, Trial};
use std::fs;
use std::path::Path;
use std::process::ExitCode;

const SEPARATOR: &str = "\n; ---\n";
/// How many sets of inputs the checker compares on.
const CASES: u32 = 64;

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let bless = std::env::var_os("BLESS").is_some_and(|value| value == "1");
    let entries = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.expect("tests/files can be read").into_path());
    let trials = paths.filter(|path| path.extension().is_some_and(|end| end == "sir")).map(|path| {
        let name = path.strip_prefix(&root).expect("it was found there").display().to_string();
        Trial::test(name, move || run(&path, bless))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// What the `;!` lines of a file ask for.
#[derive(Default)]
struct Directives {
    options: Options,
    float: FloatMode,
    fires: Vec<String>,
    never: Vec<String>,
    /// Each a name, and words with their signs.
    targets: Vec<Vec<String>>,
    is_undecided: bool,
    gives: Vec<String>,
}

impl Directives {
    fn parse(input: &str) -> Result<Directives, Failed> {
        input.lines().filter_map(|line| line.strip_prefix(";!")).try_fold(Directives::default(), Directives::with)
    }

    fn with(mut self, line: &str) -> Result<Directives, Failed> {
        let (key, value) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let names = value.split_whitespace().map(String::from);
        match (key, value.trim()) {
            ("level", "0") => self.options = self.options.level(Level::O0),
            ("level", "1") => self.options = self.options.level(Level::O1),
            ("level", "2") => self.options = self.options.level(Level::O2),
            ("float", "strict") => self.float = FloatMode::Strict,
            ("float", "fast") => self.float = FloatMode::Fast,
            ("float", "default") => self.float = FloatMode::Default,
            ("invariant-position", "") => self.options = self.options.invariant_position(true),
            ("no-builtin-rules", "") => self.options = self.options.builtin_rules(false),
            ("rules", text) => self.options = self.options.rules(";! rules", text),
            ("disable", _) => self.options = names.fold(self.options, Options::disable),
            ("fires", _) => self.fires.extend(names),
            ("target", words) if !words.is_empty() => self.targets.push(names.collect()),
            ("never", _) => self.never.extend(names),
            ("undecided", why) if !why.is_empty() => self.is_undecided = true,
            ("gives", claim) => self.gives.push(claim.to_owned()),
            _ => return Err(format!("unknown directive `;!{line}`").into()),
        }
        Ok(self)
    }

    fn options(&self) -> Options {
        self.options.clone().float(self.float)
    }

    fn check_meaning(&self, input: &Module, output: &Module) -> Result<(), Failed> {
        let check = Checker::new().float(self.float).cases(CASES).check(input, output);
        match (&check.verdict, self.is_undecided) {
            (Verdict::Same, false) | (Verdict::Undecided { .. }, true) => Ok(()),
            (Verdict::Same, true) => Err("the checker can decide this: drop `;! undecided`".into()),
            _ => Err(check.into()),
        }
    }

    fn check_rules(&self, report: &Report, target: &Target) -> Result<(), Failed> {
        // A misspelt name would never fire. Only a name that exists can be disabled.
        if !self.never.is_empty() {
            Optimizer::new(self.never.iter().fold(self.options().target(target.clone()), Options::disable))?;
        }
        let fired = |name: &&String| report.rules.get(*name).is_some_and(|&count| count > 0);
        if let Some(name) = self.fires.iter().find(|name| !fired(name)) {
            return Err(format!("`{name}` did not fire; these did: {:?}", report.rules).into());
        }
        self.never.iter().find(fired).map_or(Ok(()), |name| Err(format!("`{name}` fired").into()))
    }
}

fn run(path: &Path, bless: bool) -> Result<(), Failed> {
    let file = fs::read_to_string(path)?.replace("\r\n", "\n");
    let (input, expected) = file.split_once(SEPARATOR).unwrap_or((file.trim_end(), ""));
    let directives = Directives::parse(input)?;
    let original = Module::from_text(input)?;
    let output = if directives.targets.is_empty() {
        optimize(&directives, &original)?
    } else {
        directives.targets.iter().map(|words| compile(&directives, &original, words)).collect::<Result<_, _>>()?
    };
    if output == expected {
        Ok(())
    } else if bless {
        Ok(fs::write(path, format!("{input}{SEPARATOR}{output}"))?)
    } else {
        let diff = similar::TextDiff::from_lines(expected, &output);
        Err(format!("{}If that is right, run again with BLESS=1.", diff.unified_diff().header("expected", "actual"))
            .into())
    }
}

fn optimize(directives: &Directives, original: &Module) -> Result<String, Failed> {
    let mut module = original.clone();
    let report = Optimizer::new(directives.options())?.optimize(&mut module)?;
    let output = module.to_text();
    directives
        .check_rules(&report, &Target::default())
        .and_then(|()| check_round_trips(&module))
        .and_then(|()| directives.check_meaning(original, &module))
        .and_then(|()| directives.gives.iter().try_for_each(|claim| check_value(&output, claim)))
        .map_err(|failed| format!("{}\nThe output is:\n{output}", failed.message().unwrap_or_default()))?;
    Ok(output)
}

/// The kernels for one `;! target`, without their statistics. The listing must read back, and do what its source does.
fn compile(directives: &Directives, original: &Module, words: &[String]) -> Result<String, Failed> {
    let target = Target::named(&words[0])?;
    let Compiled { listing, report, .. } =
        Optimizer::new(directives.options().target(target.clone()))?.compile(original)?;
    let text = listing.to_string();
    let lines = text.lines().skip_while(|line| !line.starts_with("kernel ")).filter(|line| !line.starts_with(';'));
    let code: String = lines.map(|line| format!("{line}\n")).collect();
    let output = format!("; {target}\n{code}");
    let has = |word: &str| code.split([' ', ',', '\n', '(', ')']).any(|found| found == word);
    let reread = Listing::from_text(&text)?;
    let checked = match words[1..].iter().find(|word| has(&word[1..]) != word.starts_with('+')) {
        Some(word) => Err(format!("`{word}` does not hold").into()),
        None if reread.to_string() != text => Err("the listing changes when it is read again".into()),
        None => directives.check_rules(&report, &target),
    };
    let raised = reread.to_module()?;
    checked
        .and_then(|()| directives.check_meaning(&target.expand(original)?, &raised))
        .and_then(|()| directives.gives.iter().try_for_each(|claim| check_value(&raised.to_text(), claim)))
        .map_err(|failed| format!("{}\nThe output is:\n{output}", failed.message().unwrap_or_default()))?;
    Ok(output)
}

fn check_round_trips(module: &Module) -> Result<(), Failed> {
    let text = module.to_text();
    if Module::from_text(&text)?.to_text() != text {
        return Err("the output changes when it is read and printed again".into());
    }
    Module::from_spirv(&module.to_spirv()?)?;
    Ok(())
}

/// Checks `@f(3) = 2` by folding that call of the function in `text`, with no freedoms and no rules but those that
/// decide a `select`.
fn check_value(text: &str, claim: &str) -> Result<(), Failed> {
    let (call, expected) = claim.split_once(" = ").ok_or("`gives` takes `@f(3) = 2`")?;
    let header = format!("fn {}(", call.split('(').next().unwrap_or_default());
    let result = text.lines().find_map(|line| line.strip_prefix(&header)?.split_once(" -> "));
    let (_, result) = result.ok_or_else(|| format!("no function returns a value for `{call}`"))?;
    let mut module = Module::from_text(&format!("{text}\nfn @probe() -> {result}\n%r = call {call}\nreturn %r\n}}"))?;
    let selects = "(rule first (select true ?a ?b) => ?a) (rule second (select false ?a ?b) => ?b)";
    let options = Options::default().float(FloatMode::Strict).builtin_rules(false).rules("gives", selects);
    Optimizer::new(options)?.optimize(&mut module)?;
    let folded = module.to_text();
    let body = folded.lines().skip_while(|line| !line.starts_with("fn @probe(")).nth(1).unwrap_or_default();
    if body.trim() == format!("return {expected}") { Ok(()) } else { Err(format!("not `{claim}`: {body}").into()) }
}
