//! Parses an s-expression into a [`Rule`].

use super::diagnostic::Diagnostic;
use super::expr::{Expr, Function, Number, Query, Safety};
use super::requirement::Requirement;
use super::sexp::Sexp;
use super::syntax::{Claim, Declaration, Index, MAX_SLOTS, Pattern, Rule, Slot, Sort, Term, TypeSpec};
use super::typing;
use crate::ir::across::{self, Row};
use crate::ir::{Freedoms, Op, Scalar};
use std::ops::RangeInclusive;

const USAGE: &str = "a rule is `(rule NAME LEFT => RIGHT)`, and its options follow the right side";
const OPTIONS: [&str; 8] = [":if", ":needs", ":fast", ":target", ":simplifies", ":refines", ":lowers", ":for"];
const FREEDOMS: [&str; 7] = ["nnan", "ninf", "nsz", "recip", "contract", "reassoc", "approx"];

/// The greater-than comparisons, and the op that each is with its operands swapped.
pub const MIRRORED: [(&str, Op); 8] = [
    ("ugt", Op::ULt),
    ("uge", Op::ULe),
    ("sgt", Op::SLt),
    ("sge", Op::SLe),
    ("fgt", Op::FLt),
    ("fge", Op::FLe),
    ("fugt", Op::FULt),
    ("fuge", Op::FULe),
];

/// Parses a `(rule …)` whose `:for` has been expanded, and gives it this name.
pub fn rule(sexp: &Sexp, name: String, declared: &[Declaration]) -> Result<Rule, Diagnostic> {
    let Some(("rule", [_, left, arrow, right, options @ ..])) = sexp.call() else {
        return Err(sexp.error("this rule is not complete").help(USAGE));
    };
    if arrow.atom() != Some("=>") {
        return Err(arrow.error("expected `=>` or `<=>`").help(USAGE));
    }
    let mut parser = Parser { variables: Vec::new(), named: Vec::new(), declared };
    let pattern = parser.pattern(left)?;
    if pattern.root().is_none() {
        return Err(left.error("the left side must be an op").help("write, for instance, `(iadd ?x 0)`"));
    }
    let mut rule = Rule {
        name,
        left: pattern,
        right: parser.term(right)?,
        variables: Vec::new(),
        guard: None,
        needs: Freedoms::empty(),
        target: Requirement::All(Vec::new()),
        claim: Claim::Equals,
        simplifies: false,
        is_fast: false,
    };
    if !declared.iter().any(|it| Row::named(&it.name).is_some()) {
        check_samples(sexp, [left, right])?;
    }
    parser.options(options, &mut rule)?;
    Ok(Rule { variables: parser.variables, ..rule })
}

/// A rule can only change the coordinate of a sample, so the sample must be the root of both sides.
fn check_samples(rule: &Sexp, sides: [&Sexp; 2]) -> Result<(), Diagnostic> {
    fn name(sexp: &Sexp) -> Option<&'static str> {
        Row::named(sexp.call()?.0).map(|(_, row)| row).filter(|row| row.is_sample()).map(|row| row.name)
    }
    fn has_one_below(sexp: &Sexp) -> bool {
        sexp.list().unwrap_or_default().iter().any(|item| name(item).is_some() || has_one_below(item))
    }
    if name(sides[0]) == name(sides[1]) && !sides.into_iter().any(has_one_below) {
        return Ok(());
    }
    let error = Diagnostic::new(rule.head_span(), "a rule can only change the coordinate of a sample");
    Err(error.help("write the same kind of sample around each side, as in `(sample A) => (sample B)`"))
}

/// The most ops and operands that the `let`s around a term may hold once they are expanded.
const MAX_NAMED: usize = 2000;

fn size(term: &Term) -> usize {
    match term {
        Term::Op(_, _, args) => 1 + args.iter().map(size).sum::<usize>(),
        Term::Typed(_, inner) => size(inner),
        _ => 1,
    }
}

#[derive(Clone)]
struct Parser<'d> {
    variables: Vec<(String, Sort)>,
    /// The `let` bindings in scope, the innermost last.
    named: Vec<(String, Term)>,
    /// The target's own instructions. One hides an op of the same name, so that a new op cannot break a target file.
    declared: &'d [Declaration],
}

impl<'d> Parser<'d> {
    /// The number and the declaration of the instruction that `sexp` calls, if it is one of the target's own.
    fn instruction(&self, sexp: &Sexp) -> Result<Option<(Index, &'d Declaration)>, Diagnostic> {
        let Some((head, args)) = sexp.call() else { return Ok(None) };
        let Some((number, found)) = (0..).zip(self.declared).find(|(_, it)| it.name == head) else { return Ok(None) };
        count(sexp, args, found.sources.len()..=found.sources.len())?;
        Ok(Some((Index::Fixed(number), found)))
    }

    fn options(&self, options: &[Sexp], rule: &mut Rule) -> Result<(), Diagnostic> {
        let (mut sexps, mut requirements) = (options.iter(), Vec::new());
        while let Some(option) = sexps.next() {
            let name = option.atom().unwrap_or_default();
            let mut value = || sexps.next().ok_or_else(|| option.error(format!("`{name}` needs a value after it")));
            match name {
                ":if" if rule.guard.is_some() => {
                    return Err(option.error("a rule has one guard").help("join them with `(and …)`"));
                }
                ":if" => rule.guard = Some(self.expr(value()?)?),
                ":needs" => rule.needs |= freedoms(value()?)?,
                ":target" => requirements.push(Requirement::parse(value()?, true)?),
                ":fast" => rule.is_fast = true,
                ":simplifies" => rule.simplifies = true,
                ":refines" => rule.claim = Claim::Refines,
                ":lowers" => rule.claim = Claim::Lowers,
                _ => {
                    let all = format!("the options are {}", OPTIONS.join(", "));
                    return Err(option.error("expected an option").suggest(name, OPTIONS, &all));
                }
            }
        }
        rule.target = Requirement::All(requirements);
        if !rule.needs.intersects(Freedoms::REARRANGE) {
            rule.guard.iter_mut().for_each(demand_proof_of_finite);
        }
        Ok(())
    }

    /// A `_` becomes a new variable of the first of `sorts`.
    fn bind(&mut self, sexp: &Sexp, sorts: &[Sort]) -> Result<Slot, Diagnostic> {
        let (name, sort) = if sexp.atom() == Some("_") { ("_", sorts[0]) } else { variable(sexp, sorts)? };
        if let Some(slot) = self.variables.iter().position(|(known, _)| known == name && name != "_") {
            return Ok(slot);
        }
        if self.variables.len() == MAX_SLOTS {
            return Err(sexp.error(format!("a rule may have only {MAX_SLOTS} variables")));
        }
        self.variables.push((name.to_owned(), sort));
        Ok(self.variables.len() - 1)
    }

    fn bound(&self, sexp: &Sexp, sorts: &[Sort]) -> Result<Slot, Diagnostic> {
        if sexp.atom() == Some("_") {
            return Err(sexp
                .error("`_` binds nothing, so only the left side can use it")
                .help("give the value a name"));
        }
        let (name, _) = variable(sexp, sorts)?;
        let names = || self.variables.iter().map(|(known, _)| known.as_str());
        names().position(|known| known == name).ok_or_else(|| {
            let error = sexp.error(format!("`{name}` is not bound by the left side"));
            error.suggest(name, names(), "use only variables that the left side has")
        })
    }

    fn pattern(&mut self, sexp: &Sexp) -> Result<Pattern, Diagnostic> {
        let Some((head, args)) = sexp.call() else {
            return match literal(sexp) {
                Some(number) => Ok(Pattern::Literal(number)),
                None => Ok(Pattern::Variable(self.bind(sexp, &[Sort::Value, Sort::Constant])?)),
            };
        };
        if let Some((number, Declaration { sources, result, .. })) = self.instruction(sexp)? {
            let typed = |ty: Scalar, inner| Pattern::Typed(ty.into(), Box::new(inner));
            let args = args.iter().zip(sources).map(|(arg, &(_, ty))| Ok(typed(ty, self.pattern(arg)?)));
            return Ok(typed(*result, Pattern::Op(Op::Declared, number, args.collect::<Result<_, _>>()?)));
        }
        match head {
            "as" => {
                count(sexp, args, 2..=2)?;
                Ok(Pattern::Typed(shape(&args[0])?, Box::new(self.pattern(&args[1])?)))
            }
            "is" => {
                count(sexp, args, 2..=2)?;
                Ok(Pattern::Named(self.bind(&args[0], &[Sort::Value])?, Box::new(self.pattern(&args[1])?)))
            }
            _ if Row::named(head).is_some() => {
                let index = across_index(sexp, head, args)?;
                Ok(Pattern::Op(Op::Across, index, args.iter().map(|arg| self.pattern(arg)).collect::<Result<_, _>>()?))
            }
            _ => {
                let (op, args, index) = operands(sexp, head, args, &[])?;
                let args = args.into_iter().map(|arg| self.pattern(arg)).collect::<Result<_, _>>()?;
                Ok(Pattern::Op(op, part(index, |sexp| self.bind(sexp, &[Sort::Lane]))?, args))
            }
        }
    }

    fn term(&self, sexp: &Sexp) -> Result<Term, Diagnostic> {
        if let Some((_, term)) = self.named.iter().rfind(|(name, _)| sexp.atom() == Some(name)) {
            return Ok(term.clone());
        }
        if let Some(((number, Declaration { sources, result, .. }), (_, args))) =
            self.instruction(sexp)?.zip(sexp.call())
        {
            let typed = |ty: Scalar, inner| Term::Typed(TypeSpec::Named(ty.into()), Box::new(inner));
            let args = args.iter().zip(sources).map(|(arg, &(_, ty))| Ok(typed(ty, self.term(arg)?)));
            return Ok(typed(*result, Term::Op(Op::Declared, number, args.collect::<Result<_, _>>()?)));
        }
        match sexp.call() {
            Some(("let", args)) => {
                count(sexp, args, 3..=3)?;
                let (name, term) = (variable(&args[0], &[Sort::Value])?.0, self.term(&args[1])?);
                if self.named.iter().map(|(_, term)| size(term)).sum::<usize>() + size(&term) > MAX_NAMED {
                    return Err(args[1].error("the named terms are too large").help("split the rule in two"));
                }
                let mut inner = self.clone();
                inner.named.push((name.to_owned(), term));
                inner.term(&args[2])
            }
            None if sexp.atom().and_then(sort) == Some(Sort::Value) => {
                Ok(Term::Variable(self.bound(sexp, &[Sort::Value])?))
            }
            Some(("as", args)) => {
                count(sexp, args, 2..=2)?;
                let spec = match args[0].call() {
                    Some(("type", [of])) => TypeSpec::Of(self.bound(of, &[Sort::Value, Sort::Constant])?),
                    _ => TypeSpec::Named(shape(&args[0])?),
                };
                Ok(Term::Typed(spec, Box::new(self.term(&args[1])?)))
            }
            Some((head, args)) if Row::named(head).is_some() => {
                let index = across_index(sexp, head, args)?;
                Ok(Term::Op(Op::Across, index, args.iter().map(|arg| self.term(arg)).collect::<Result<_, _>>()?))
            }
            Some((head, args)) if Op::named(head).is_some() || !is_function(head) => {
                let (op, args, index) = operands(sexp, head, args, Function::NAMES)?;
                let args = args.into_iter().map(|arg| self.term(arg)).collect::<Result<_, _>>()?;
                Ok(Term::Op(op, part(index, |sexp| self.bound(sexp, &[Sort::Lane]))?, args))
            }
            _ => Ok(Term::Constant(self.expr(sexp)?)),
        }
    }

    fn expr(&self, sexp: &Sexp) -> Result<Expr, Diagnostic> {
        let value = |sexp| self.bound(sexp, &[Sort::Value, Sort::Constant]);
        let Some((head, args)) = sexp.call() else {
            return match (literal(sexp), sexp.atom().and_then(sort)) {
                (Some(number), _) => Ok(Expr::Literal(number)),
                (_, Some(Sort::Lane)) => Ok(Expr::Lane(self.bound(sexp, &[Sort::Lane])?)),
                (_, Some(Sort::Value)) => Err(sexp
                    .error("the value of a `?` variable is not known while optimizing")
                    .help("match a constant with `#c`, or ask for a bound, such as `(lo ?x)`")),
                _ => Ok(Expr::Constant(self.bound(sexp, &[Sort::Constant])?)),
            };
        };
        if let Some((function, arity)) = Function::named(head) {
            count(sexp, args, arity)?;
            return Ok(Expr::Call(function, args.iter().map(|arg| self.expr(arg)).collect::<Result<_, _>>()?));
        }
        let safety = |guard: fn(Slot) -> Safety| {
            count(sexp, args, 1..=1)?;
            Ok(Expr::Safety(guard(value(&args[0])?)))
        };
        match (head, Query::named(head)) {
            (_, Some((query, arity))) => {
                count(sexp, args, arity)?;
                let slot =
                    if query == Query::Signed { self.bound(&args[0], &[Sort::Constant]) } else { value(&args[0]) };
                Ok(Expr::Query(query, slot?))
            }
            ("fast", _) => count(sexp, args, 0..=0).map(|()| Expr::Safety(Safety::Fast)),
            ("accurate", _) => count(sexp, args, 0..=0).map(|()| Expr::Safety(Safety::Accurate)),
            ("finite", _) => safety(Safety::Finite),
            ("direction", _) => safety(Safety::Direction),
            ("projection", _) => safety(Safety::Projection),
            ("extract", _) => {
                count(sexp, args, 2..=2)?;
                let index = part(Some(&args[1]), |sexp| self.bound(sexp, &[Sort::Lane]))?;
                Ok(Expr::Part(self.bound(&args[0], &[Sort::Constant])?, index))
            }
            ("construct", _) => Err(sexp
                .error("a guard or computed constant has no vectors")
                .help("use one lane at a time, as in `(extract #c 0)`")),
            ("same", _) => count(sexp, args, 2..=2).and_then(|()| Ok(Expr::Same(value(&args[0])?, value(&args[1])?))),
            ("exists", _) => count(sexp, args, 1..=1).and_then(|()| Ok(Expr::Exists(Box::new(self.term(&args[0])?)))),
            _ => {
                let known = Function::NAMES
                    .iter()
                    .chain(Query::NAMES)
                    .chain(&Safety::NAMES)
                    .copied()
                    .chain(["same", "exists", "extract"]);
                let error = Diagnostic::new(sexp.head_span(), format!("unknown guard or function `{head}`"));
                Err(error.suggest(head, known, "docs/rules.md lists the guards and functions"))
            }
        }
    }
}

/// An exact rule must hold on every input, and not only on ordinary ones. So there `(finite ?x)` is a fact, which the
/// bounds of `?x` must show.
fn demand_proof_of_finite(guard: &mut Expr) {
    match *guard {
        Expr::Safety(Safety::Finite(slot)) => {
            let (ask, real) = (|query| Expr::Query(query, slot), |real| Expr::Literal(Number::Real(real)));
            let above = Expr::Call(Function::Gt, vec![ask(Query::Lo), real(f64::NEG_INFINITY)]);
            let below = Expr::Call(Function::Lt, vec![ask(Query::Hi), real(f64::INFINITY)]);
            *guard = Expr::Call(Function::And, vec![ask(Query::IsNumber), above, below]);
        }
        Expr::Call(_, ref mut args) => args.iter_mut().for_each(demand_proof_of_finite),
        _ => {}
    }
}

fn is_function(name: &str) -> bool {
    Function::named(name).is_some() || Query::named(name).is_some()
}

fn sort(name: &str) -> Option<Sort> {
    match name.as_bytes() {
        [b'?', _, ..] => Some(Sort::Value),
        [b'#', _, ..] => Some(Sort::Constant),
        [b'$', _, ..] => Some(Sort::Lane),
        _ => None,
    }
}

fn variable<'a>(sexp: &'a Sexp, sorts: &[Sort]) -> Result<(&'a str, Sort), Diagnostic> {
    sexp.atom().and_then(|name| Some((name, sort(name).filter(|sort| sorts.contains(sort))?))).ok_or_else(|| {
        let example = |sort: &Sort| match sort {
            Sort::Value => "`?x`",
            Sort::Constant => "`#c`",
            Sort::Lane => "`$i`",
        };
        let error = sexp.error(format!("expected {}", sorts.iter().map(example).collect::<Vec<_>>().join(" or ")));
        error.help("`?x` is any value, `#c` any constant, and `$i` the index of an `extract`")
    })
}

fn number(text: &str) -> Option<Number> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
    let int = |int: u64| Number::Int(if negative { -i128::from(int) } else { int.into() });
    match digits {
        "true" | "false" if !negative => Some(Number::Bool(digits == "true")),
        _ if digits != "inf" && !digits.starts_with(|first: char| first.is_ascii_digit()) => None,
        _ if digits.starts_with("0x") => u64::from_str_radix(&digits[2..], 16).ok().map(int),
        _ if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse().ok().map(int),
        _ => text.parse().ok().map(Number::Real),
    }
}

fn literal(sexp: &Sexp) -> Option<Number> {
    number(sexp.atom()?)
}

fn shape(sexp: &Sexp) -> Result<crate::ir::Shape, Diagnostic> {
    // Integer types have no sign in rules, so `u32` and `i32` are the same type.
    let name = sexp.atom().unwrap_or_default();
    let name = name.strip_prefix('u').map_or(name.to_owned(), |rest| format!("i{rest}"));
    let help = "write `bool`, `i8` to `i64`, `u8` to `u64`, `f16` to `f64`, or a vector such as `f32x3`";
    typing::shapes().find(|shape| name == shape.to_string()).ok_or_else(|| sexp.error("expected a type").help(help))
}

fn count(sexp: &Sexp, args: &[Sexp], arity: RangeInclusive<usize>) -> Result<(), Diagnostic> {
    if arity.contains(&args.len()) {
        return Ok(());
    }
    let wanted = match (*arity.start(), *arity.end()) {
        (1, 1) => "1 operand".to_owned(),
        (least, usize::MAX) => format!("{least} or more operands"),
        (least, most) if least == most => format!("{least} operands"),
        (least, most) => format!("{least} to {most} operands"),
    };
    let name = sexp.call().map_or("", |(head, _)| head);
    Err(sexp.error(format!("`{name}` takes {wanted}, not {}", args.len())).help(format!("give it {wanted}")))
}

fn across_index(sexp: &Sexp, name: &str, args: &[Sexp]) -> Result<Index, Diagnostic> {
    let (index, row) = Row::named(name).expect("the caller has found it");
    count(sexp, args, row.arity()..=row.arity()).map(|()| Index::Fixed(index))
}

/// The op called `name`, its operands, and its lane if it has one. `others` are more names to suggest for a typo.
fn operands<'a, 't>(
    sexp: &Sexp,
    name: &str,
    args: &'a [Sexp<'t>],
    others: &[&str],
) -> Result<(Op, Vec<&'a Sexp<'t>>, Option<&'a Sexp<'t>>), Diagnostic> {
    if let Some(&(_, op)) = MIRRORED.iter().find(|&&(mirrored, _)| mirrored == name) {
        return count(sexp, args, 2..=2).map(|()| (op, args.iter().rev().collect(), None));
    }
    let op = Op::named(name).filter(|op| op.is_numeric()).ok_or_else(|| {
        let known = Op::numeric().map(|op| op.name()).chain(across::TABLE.iter().map(|row| row.name));
        let known = known.chain(MIRRORED.map(|(name, _)| name)).chain(others.iter().copied());
        let error = Diagnostic::new(sexp.head_span(), format!("unknown op `{name}`"));
        error.suggest(name, known, "rules take the ops on numbers, named as in the text IR")
    })?;
    if let Some(arity) = op.signature().arity().filter(|_| op.has_lane()) {
        count(sexp, args, arity + 1..=arity + 1)?;
        return Ok((op, args[..arity].iter().collect(), Some(&args[arity])));
    }
    count(sexp, args, op.signature().arity().map_or(2..=4, |arity| arity..=arity))?;
    Ok((op, args.iter().collect(), None))
}

fn part(index: Option<&Sexp>, slot: impl FnOnce(&Sexp) -> Result<Slot, Diagnostic>) -> Result<Index, Diagnostic> {
    let Some(sexp) = index else { return Ok(Index::Fixed(0)) };
    match literal(sexp) {
        Some(Number::Int(index @ 0..4)) => Ok(Index::Fixed(index as u32)),
        Some(_) => Err(sexp.error("no vector has this part").help("an index is 0 to 3, or `$i`")),
        None => slot(sexp).map(Index::Bound),
    }
}

fn freedoms(sexp: &Sexp) -> Result<Freedoms, Diagnostic> {
    let all = || format!("the freedoms are {}", FREEDOMS.join(", "));
    let names = sexp.list().ok_or_else(|| sexp.error("expected a list, such as `(nsz nnan)`").help(all()))?;
    let freedom = |sexp: &Sexp| {
        let name = sexp.atom().unwrap_or_default();
        Freedoms::named(name)
            .ok_or_else(|| sexp.error(format!("unknown freedom `{name}`")).suggest(name, FREEDOMS, &all()))
    };
    names.iter().map(freedom).collect()
}
