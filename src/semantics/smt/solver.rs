//! Runs z3 as a child process that stays alive between queries.
//!
//! Work is limited in z3's own steps, so that a verdict does not depend on the machine or its load.

use super::term::Script;
use crate::support::error::Error;
use crate::support::hash::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use symbolic_expressions::Sexp;

/// z3 does not count its steps everywhere. This timeout ends a query that it has stopped counting.
const LAST_RESORT_MS: u32 = 300_000;
const MAX_MEMORY_MB: u32 = 4096;
/// The exit code with which z3 ends at that limit.
const OUT_OF_MEMORY: i32 = 101;
const END: &str = "end-of-answer";

/// The values of a script's symbols.
pub type Model = HashMap<String, Literal>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// A boolean, or a bit vector of up to 64 bits.
    Bits(u64),
    /// The nearest `f64` to a real or an integer.
    Real(f64),
}

pub enum Answer {
    Unsat,
    Sat(Model),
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
    /// The general engine, for bit vectors and uninterpreted functions.
    Congruence,
    /// Removes the uninterpreted functions, and then makes a circuit. With too many uses it falls back on `Congruence`.
    Ackermann,
}

impl Tactic {
    fn text(self) -> &'static str {
        match self {
            Tactic::Circuit => {
                "(then simplify propagate-values fpa2bv simplify propagate-values solve-eqs bit-blast sat)"
            }
            Tactic::Congruence => "(then simplify propagate-values solve-eqs smt)",
            Tactic::Ackermann => {
                "(then simplify (with simplify :som true) propagate-values fpa2bv simplify solve-eqs ackermannize_bv simplify \
                 (cond is-qfbv (then bit-blast sat) smt))"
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
    megabytes: u32,
}

impl Solver {
    pub fn start() -> Result<Solver, Error> {
        Solver::with_memory(MAX_MEMORY_MB)
    }

    fn with_memory(megabytes: u32) -> Result<Solver, Error> {
        // Without the option, the bits of a NaN are an unknown function, which a circuit cannot hold.
        let arguments = ["-in", "-smt2", &format!("-memory:{megabytes}"), "rewriter.hi_fp_unspecified=true"];
        let spawned = Command::new("z3")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut child = spawned.map_err(|error| Error::Solver {
            cause: format!("cannot run `z3`: {error}; install it, for instance with `apt-get install z3`"),
        })?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok(Solver { child, input, output: BufReader::new(output), is_fresh: true, megabytes })
    }

    /// Forgets all earlier queries, which would otherwise steer the search in later ones.
    pub fn reset(&mut self) -> Result<(), Error> {
        if !std::mem::replace(&mut self.is_fresh, true) {
            self.ask("(reset)")?;
        }
        Ok(())
    }

    /// Whether the script can be satisfied, if z3 can tell within `steps`.
    pub fn check(&mut self, script: &Script, tactic: Tactic, steps: u64) -> Result<Answer, Error> {
        self.is_fresh = false;
        let limits = |steps, time| format!("(set-option :rlimit {steps})(set-option :timeout {time})");
        let (limited, free) = (limits(steps.min(u32::MAX.into()), LAST_RESORT_MS), limits(0, u32::MAX));
        let query = format!("(push)\n{}{limited}(check-sat-using {}){free}", script.text, tactic.text());
        let reply = match self.ask(&query) {
            Err(_) if self.child.wait().is_ok_and(|status| status.code() == Some(OUT_OF_MEMORY)) => {
                *self = Solver::with_memory(self.megabytes)?;
                return Ok(Answer::Unknown);
            }
            reply => reply?,
        };
        let answer = match reply.trim() {
            "unsat" => Answer::Unsat,
            "sat" => Answer::Sat(self.model(&script.symbols)?),
            reply
                if reply == "unknown"
                    || ["limit", "canceled", "timeout", "memory"].iter().any(|it| reply.contains(it)) =>
            {
                Answer::Unknown
            }
            reply => return Err(Error::Solver { cause: format!("z3 answered: {reply}") }),
        };
        self.ask("(pop)")?;
        Ok(answer)
    }

    /// The steps that all queries have taken since the last reset.
    pub fn steps(&mut self) -> Result<u64, Error> {
        let reply = self.ask("(get-info :rlimit)")?;
        let number = reply.trim_matches(|letter: char| !letter.is_ascii_digit()).parse();
        number.map_err(|_| Error::Solver { cause: format!("z3 answered: {}", reply.trim()) })
    }

    fn model(&mut self, symbols: &[String]) -> Result<Model, Error> {
        if symbols.is_empty() {
            return Ok(Model::default());
        }
        self.ask("(set-option :pp.decimal true)(set-option :pp.decimal_precision 24)")?;
        let reply = self.ask(&format!("(get-value ({}))", symbols.join(" ")))?;
        parse_model(&reply).ok_or_else(|| Error::Solver { cause: format!("z3 answered: {}", reply.trim()) })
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

/// Reads the reply to `get-value`, a list of `(symbol value)` pairs. Values that no [`Literal`] can hold are left out.
fn parse_model(reply: &str) -> Option<Model> {
    let (pairs, mut model) = (symbolic_expressions::parser::parse_str(reply.trim()).ok()?, Model::default());
    for pair in pairs.list().ok()? {
        let [Sexp::String(symbol), value] = &pair.list().ok()?[..] else { return None };
        model.extend(Literal::parse(value).map(|literal| (symbol.clone(), literal)));
    }
    Some(model)
}

impl Literal {
    fn parse(value: &Sexp) -> Option<Literal> {
        // z3 puts `?` after a decimal that it has cut short.
        let real = |digits: &str| digits.trim_end_matches('?').parse::<f64>().ok();
        match value {
            Sexp::String(text) => match text.split_at_checked(2) {
                Some(("#x", digits)) => u64::from_str_radix(digits, 16).ok().map(Literal::Bits),
                Some(("#b", digits)) => u64::from_str_radix(digits, 2).ok().map(Literal::Bits),
                _ => {
                    text.parse::<bool>().ok().map(|truth| Literal::Bits(truth.into())).or(real(text).map(Literal::Real))
                }
            },
            Sexp::List(items) => match &items[..] {
                [Sexp::String(sign), Sexp::String(digits)] if sign == "-" => Some(Literal::Real(-real(digits)?)),
                _ => None,
            },
            Sexp::Empty => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::semantics::smt::term::{Sort, Terms};

    #[test]
    fn a_query_that_takes_too_much_memory_is_unknown() {
        let (terms, mut solver) = (Terms::default(), Solver::with_memory(64).unwrap());
        let [x, y] = ["x", "y"].map(|name| terms.symbol(name.into(), Sort::Bits(2048)));
        let huge = terms.script((x * y).equals(x + y) & !x.is_zero());
        assert!(matches!(solver.check(&huge, Tactic::Circuit, 1 << 31).unwrap(), Answer::Unknown));
        let small = terms.script(x.is_zero() & x.equals(x.like(1)));
        assert!(matches!(solver.check(&small, Tactic::Circuit, 1 << 20).unwrap(), Answer::Unsat));
    }

    #[test]
    fn a_model_has_each_kind_of_value() {
        let model = parse_model("((a #xff)\n (b #b10)\n (c true)\n (d\n  (- 1.25?))\n (e 3))\n").unwrap();
        let expected =
            [Literal::Bits(255), Literal::Bits(2), Literal::Bits(1), Literal::Real(-1.25), Literal::Real(3.0)];
        assert_eq!(["a", "b", "c", "d", "e"].map(|symbol| model[symbol]), expected);
        assert_eq!(parse_model("(error \"model is not available\")"), None);
    }
}
