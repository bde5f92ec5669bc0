//! z3, as a program that stays running between queries.
//!
//! Work is limited in z3's own steps, so that a verdict does not depend on the machine or its load.

use super::term::Script;
use crate::support::error::Error;
use crate::support::hash::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

/// z3 does not count its steps everywhere. This ends a query that it has lost count of.
const LAST_RESORT_MS: u32 = 300_000;
const MAX_MEMORY_MB: u32 = 4096;
const END: &str = "end-of-answer";

/// The values of a script's symbols, as z3 prints them.
pub type Model = HashMap<String, String>;

pub enum Answer {
    Impossible,
    Possible(Model),
    Unknown,
}

/// How z3 goes about a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tactic {
    /// Turns everything into a Boolean circuit.
    Circuit,
    /// Multiplies polynomials out first.
    Expand,
    /// Cylindrical decomposition, which decides real algebra if given the time.
    Decompose,
    /// The general engine, kept from decomposing: it does that badly, and without counting its steps.
    General,
}

impl Tactic {
    fn text(self) -> &'static str {
        match self {
            Tactic::Circuit => {
                "(then simplify propagate-values fpa2bv simplify propagate-values solve-eqs bit-blast sat)"
            }
            Tactic::Expand => "(then simplify (with simplify :som true) fpa2bv simplify bit-blast sat)",
            Tactic::Decompose => "(then simplify bit-blast (with simplify :som true) qfnra-nlsat)",
            Tactic::General => {
                "(then (with simplify :som true) propagate-values solve-eqs (with smt :arith.nl.nra false))"
            }
        }
    }
}

pub struct Solver {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    is_fresh: bool,
}

impl Solver {
    pub fn start() -> Result<Solver, Error> {
        // Without the option, the bits of a NaN are an unknown function, which a circuit cannot hold.
        let arguments = ["-in", "-smt2", &format!("-memory:{MAX_MEMORY_MB}"), "rewriter.hi_fp_unspecified=true"];
        let spawned = Command::new("z3").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| Error::Solver {
            cause: format!("cannot run `z3`: {error}; install it, for instance with `apt-get install z3`"),
        })?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok(Solver { child, input, output: BufReader::new(output), is_fresh: true })
    }

    /// Forgets all earlier queries, which would otherwise steer the search in later ones.
    pub fn reset(&mut self) -> Result<(), Error> {
        if !std::mem::replace(&mut self.is_fresh, true) {
            self.ask("(reset)")?;
        }
        Ok(())
    }

    /// Whether the script can be satisfied, as far as z3 finds in so many steps.
    pub fn check(&mut self, script: &Script, tactic: Tactic, steps: u64) -> Result<Answer, Error> {
        self.is_fresh = false;
        let limits = |steps, time| format!("(set-option :rlimit {steps})(set-option :timeout {time})");
        let (limited, free) = (limits(steps.min(u32::MAX.into()), LAST_RESORT_MS), limits(0, u32::MAX));
        let query = format!("(push)\n{}{limited}(check-sat-using {}){free}", script.text, tactic.text());
        let reply = self.ask(&query)?;
        let answer = match reply.trim() {
            "unsat" => Answer::Impossible,
            "sat" => Answer::Possible(self.model(&script.symbols)?),
            reply if reply == "unknown" || ["limit", "canceled", "timeout"].iter().any(|it| reply.contains(it)) => {
                Answer::Unknown
            }
            reply => return Err(Error::Solver { cause: format!("z3 answered: {reply}") }),
        };
        self.ask("(pop)")?;
        Ok(answer)
    }

    fn model(&mut self, symbols: &[String]) -> Result<Model, Error> {
        let mut model = Model::default();
        self.ask("(set-option :pp.decimal true)(set-option :pp.decimal_precision 24)")?;
        for names in symbols.chunks(256) {
            let requests: String = names.iter().map(|name| format!("(get-value ({name}))")).collect();
            let reply = self.ask(&requests)?.replace('\n', " ");
            let pairs = reply.split("((").filter_map(|pair| pair.split_once(' '));
            model.extend(pairs.map(|(name, value)| (name.to_owned(), value.replace(['(', ')', ' ', '?'], ""))));
        }
        Ok(model)
    }

    fn ask(&mut self, commands: &str) -> Result<String, Error> {
        self.exchange(commands).map_err(|error| Error::Solver { cause: format!("z3 stopped answering: {error}") })
    }

    fn exchange(&mut self, commands: &str) -> io::Result<String> {
        self.input.write_all(format!("{commands}\n(echo \"{END}\")\n").as_bytes())?;
        let mut reply = String::new();
        loop {
            let start = reply.len();
            if self.output.read_line(&mut reply)? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, format!("it ended after `{}`", reply.trim())));
            }
            if reply[start..].contains(END) {
                reply.truncate(start);
                return Ok(reply);
            }
        }
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The bits of a value that is a truth or a bit vector.
pub fn bits(value: &str) -> Option<u64> {
    match value.split_at_checked(2)? {
        ("#x", digits) => u64::from_str_radix(digits, 16).ok(),
        ("#b", digits) => u64::from_str_radix(digits, 2).ok(),
        _ => value.parse::<bool>().ok().map(u64::from),
    }
}
