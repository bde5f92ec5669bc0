//! From an s-expression to a [`Rule`].

use super::expr::{Expr, Function, Number, Query};
use super::form::Form;
use super::reader::Fault;
use super::syntax::{Claim, Index, MAX_SLOTS, Pattern, Rule, Slot, Sort, Term, TypeSpec};
use super::typing;
use crate::ir::{Freedoms, Op};
use std::ops::RangeInclusive;

const OUTLINE: &str = "a rule is `(rule NAME LEFT => RIGHT)`, and its options follow the right side";
const OPTIONS: [&str; 7] = [":if", ":needs", ":target", ":simplifies", ":refines", ":lowers", ":for"];
const FREEDOMS: [&str; 7] = ["nnan", "ninf", "nsz", "recip", "contract", "reassoc", "approx"];

/// Parses `(rule …)`, less its `:for`, and gives it this name.
pub fn rule(form: &Form, name: String) -> Result<Rule, Fault> {
    let Some(("rule", [_, left, arrow, right, options @ ..])) = form.call() else {
        return Err(form.fault("this rule is not complete").help(OUTLINE));
    };
    if arrow.atom() != Some("=>") {
        return Err(arrow.fault("expected `=>`").help(OUTLINE));
    }
    let mut parser = Parser { variables: Vec::new(), named: Vec::new() };
    let pattern = parser.pattern(left)?;
    if !starts_with_op(&pattern) {
        return Err(left.fault("the left side must be an op").help("write, for instance, `(iadd ?x 0)`"));
    }
    let mut rule = Rule {
        name,
        left: pattern,
        right: parser.term(right)?,
        variables: Vec::new(),
        guard: None,
        needs: Freedoms::empty(),
        target: Vec::new(),
        claim: Claim::Equals,
        simplifies: false,
    };
    parser.options(options, &mut rule)?;
    Ok(Rule { variables: parser.variables, ..rule })
}

fn starts_with_op(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Typed(_, inner) | Pattern::Named(_, inner) => starts_with_op(inner),
        _ => matches!(pattern, Pattern::Op(..)),
    }
}

/// How many ops and operands a term may have when each name is replaced by what it stands for.
const MAX_NAMED: usize = 2000;

fn size(term: &Term) -> usize {
    match term {
        Term::Op(_, _, args) => 1 + args.iter().map(size).sum::<usize>(),
        Term::Typed(_, inner) => size(inner),
        _ => 1,
    }
}

#[derive(Clone)]
struct Parser {
    variables: Vec<(String, Sort)>,
    /// What the `let`s around a term have named, the innermost last.
    named: Vec<(String, Term)>,
}

impl Parser {
    fn options(&self, options: &[Form], rule: &mut Rule) -> Result<(), Fault> {
        let mut forms = options.iter();
        while let Some(option) = forms.next() {
            let name = option.atom().unwrap_or_default();
            let mut value = || forms.next().ok_or_else(|| option.fault(format!("`{name}` needs a value after it")));
            match name {
                ":if" if rule.guard.is_some() => {
                    return Err(option.fault("a rule has one guard").help("join them with `(and …)`"));
                }
                ":if" => rule.guard = Some(self.expr(value()?)?),
                ":needs" => rule.needs |= freedoms(value()?)?,
                ":target" => features(value()?, true, &mut rule.target)?,
                ":simplifies" => rule.simplifies = true,
                ":refines" => rule.claim = Claim::Refines,
                ":lowers" => rule.claim = Claim::Lowers,
                _ => {
                    let all = format!("the options are {}", OPTIONS.join(", "));
                    return Err(option.fault("expected an option").suggest(name, OPTIONS, &all));
                }
            }
        }
        Ok(())
    }

    fn bind(&mut self, form: &Form, sorts: &[Sort]) -> Result<Slot, Fault> {
        let (name, sort) = variable(form, sorts)?;
        if let Some(slot) = self.variables.iter().position(|(known, _)| known == name) {
            return Ok(slot);
        }
        if self.variables.len() == MAX_SLOTS {
            return Err(form.fault(format!("a rule may have only {MAX_SLOTS} variables")));
        }
        self.variables.push((name.to_owned(), sort));
        Ok(self.variables.len() - 1)
    }

    fn bound(&self, form: &Form, sorts: &[Sort]) -> Result<Slot, Fault> {
        let (name, _) = variable(form, sorts)?;
        let names = || self.variables.iter().map(|(known, _)| known.as_str());
        names().position(|known| known == name).ok_or_else(|| {
            let fault = form.fault(format!("`{name}` is not bound by the left side"));
            fault.suggest(name, names(), "use only variables that the left side has")
        })
    }

    fn pattern(&mut self, form: &Form) -> Result<Pattern, Fault> {
        let Some((head, args)) = form.call() else {
            return match literal(form) {
                Some(number) => Ok(Pattern::Literal(number)),
                None => Ok(Pattern::Variable(self.bind(form, &[Sort::Value, Sort::Constant])?)),
            };
        };
        match head {
            "as" => {
                count(form, args, 2..=2)?;
                Ok(Pattern::Typed(shape(&args[0])?, Box::new(self.pattern(&args[1])?)))
            }
            "is" => {
                count(form, args, 2..=2)?;
                Ok(Pattern::Named(self.bind(&args[0], &[Sort::Value])?, Box::new(self.pattern(&args[1])?)))
            }
            _ => {
                let (op, args, index) = operands(form, head, args, &[])?;
                let args = args.iter().map(|arg| self.pattern(arg)).collect::<Result<_, _>>()?;
                Ok(Pattern::Op(op, part(index, |form| self.bind(form, &[Sort::Lane]))?, args))
            }
        }
    }

    fn term(&self, form: &Form) -> Result<Term, Fault> {
        if let Some((_, term)) = self.named.iter().rfind(|(name, _)| form.atom() == Some(name)) {
            return Ok(term.clone());
        }
        match form.call() {
            Some(("let", args)) => {
                count(form, args, 3..=3)?;
                let (name, term) = (variable(&args[0], &[Sort::Value])?.0, self.term(&args[1])?);
                if self.named.iter().map(|(_, term)| size(term)).sum::<usize>() + size(&term) > MAX_NAMED {
                    return Err(args[1].fault("the named terms are too large").help("split the rule in two"));
                }
                let mut inner = self.clone();
                inner.named.push((name.to_owned(), term));
                inner.term(&args[2])
            }
            None if form.atom().and_then(sort) == Some(Sort::Value) => {
                Ok(Term::Variable(self.bound(form, &[Sort::Value])?))
            }
            Some(("as", args)) => {
                count(form, args, 2..=2)?;
                let spec = match args[0].call() {
                    Some(("type", [of])) => TypeSpec::Of(self.bound(of, &[Sort::Value, Sort::Constant])?),
                    _ => TypeSpec::Named(shape(&args[0])?),
                };
                Ok(Term::Typed(spec, Box::new(self.term(&args[1])?)))
            }
            Some((head, args)) if Op::named(head).is_some() || !is_function(head) => {
                let (op, args, index) = operands(form, head, args, Function::NAMES)?;
                let args = args.iter().map(|arg| self.term(arg)).collect::<Result<_, _>>()?;
                Ok(Term::Op(op, part(index, |form| self.bound(form, &[Sort::Lane]))?, args))
            }
            _ => Ok(Term::Constant(self.expr(form)?)),
        }
    }

    fn expr(&self, form: &Form) -> Result<Expr, Fault> {
        let value = |form| self.bound(form, &[Sort::Value, Sort::Constant]);
        let Some((head, args)) = form.call() else {
            return match (literal(form), form.atom().and_then(sort)) {
                (Some(number), _) => Ok(Expr::Literal(number)),
                (_, Some(Sort::Lane)) => Ok(Expr::Lane(self.bound(form, &[Sort::Lane])?)),
                (_, Some(Sort::Value)) => Err(form
                    .fault("the value of a `?` variable is not known while optimizing")
                    .help("match a constant with `#c`, or ask for a bound, such as `(lo ?x)`")),
                _ => Ok(Expr::Constant(self.bound(form, &[Sort::Constant])?)),
            };
        };
        if let Some((function, arity)) = Function::named(head) {
            count(form, args, arity)?;
            return Ok(Expr::Call(function, args.iter().map(|arg| self.expr(arg)).collect::<Result<_, _>>()?));
        }
        match (head, Query::named(head)) {
            (_, Some((query, arity))) => {
                count(form, args, arity)?;
                let slot =
                    if query == Query::Signed { self.bound(&args[0], &[Sort::Constant]) } else { value(&args[0]) };
                Ok(Expr::Query(query, slot?))
            }
            ("same", _) => count(form, args, 2..=2).and_then(|()| Ok(Expr::Same(value(&args[0])?, value(&args[1])?))),
            ("exists", _) => count(form, args, 1..=1).and_then(|()| Ok(Expr::Exists(Box::new(self.term(&args[0])?)))),
            _ => {
                let known = Function::NAMES.iter().chain(Query::NAMES).copied().chain(["same", "exists"]);
                let fault = Fault::new(form.head_span(), format!("unknown guard or function `{head}`"));
                Err(fault.suggest(head, known, "docs/rules.md lists the guards and functions"))
            }
        }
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

fn variable<'a>(form: &'a Form, sorts: &[Sort]) -> Result<(&'a str, Sort), Fault> {
    form.atom().and_then(|name| Some((name, sort(name).filter(|sort| sorts.contains(sort))?))).ok_or_else(|| {
        let example = |sort: &Sort| match sort {
            Sort::Value => "`?x`",
            Sort::Constant => "`#c`",
            Sort::Lane => "`$i`",
        };
        let fault = form.fault(format!("expected {}", sorts.iter().map(example).collect::<Vec<_>>().join(" or ")));
        fault.help("`?x` is any value, `#c` any constant, and `$i` the index of an `extract`")
    })
}

pub fn number(text: &str) -> Option<Number> {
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

fn literal(form: &Form) -> Option<Number> {
    number(form.atom()?)
}

fn shape(form: &Form) -> Result<crate::ir::Shape, Fault> {
    let found = typing::shapes().find(|shape| form.atom() == Some(&shape.to_string()));
    found.ok_or_else(|| form.fault("expected a type").help("write `bool`, `i8` to `i64`, `f16` to `f64`, or `f32x3`"))
}

fn count(form: &Form, args: &[Form], arity: RangeInclusive<usize>) -> Result<(), Fault> {
    if arity.contains(&args.len()) {
        return Ok(());
    }
    let wanted = match (*arity.start(), *arity.end()) {
        (1, 1) => "1 operand".to_owned(),
        (least, usize::MAX) => format!("{least} or more operands"),
        (least, most) if least == most => format!("{least} operands"),
        (least, most) => format!("{least} to {most} operands"),
    };
    let name = form.call().map_or("", |(head, _)| head);
    Err(form.fault(format!("`{name}` takes {wanted}, not {}", args.len())).help(format!("give it {wanted}")))
}

/// The op called `name`, its operands, and the index if it is `extract`. `others` are names that could stand here too.
fn operands<'a>(
    form: &Form,
    name: &str,
    args: &'a [Form],
    others: &[&str],
) -> Result<(Op, &'a [Form], Option<&'a Form>), Fault> {
    let op = Op::named(name).filter(|op| op.is_numeric()).ok_or_else(|| {
        let known = Op::ALL.iter().filter(|op| op.is_numeric()).map(|op| op.name()).chain(others.iter().copied());
        let fault = Fault::new(form.head_span(), format!("unknown op `{name}`"));
        fault.suggest(name, known, "rules take the ops on numbers, named as in the text IR")
    })?;
    if op == Op::Extract {
        count(form, args, 2..=2)?;
        return Ok((op, &args[..1], Some(&args[1])));
    }
    count(form, args, op.signature().arity().map_or(2..=4, |arity| arity..=arity))?;
    Ok((op, args, None))
}

fn part(index: Option<&Form>, slot: impl FnOnce(&Form) -> Result<Slot, Fault>) -> Result<Index, Fault> {
    let Some(form) = index else { return Ok(Index::Fixed(0)) };
    match literal(form) {
        Some(Number::Int(index @ 0..4)) => Ok(Index::Fixed(index as u32)),
        Some(_) => Err(form.fault("no vector has this part").help("an index is 0 to 3, or `$i`")),
        None => slot(form).map(Index::Bound),
    }
}

fn freedoms(form: &Form) -> Result<Freedoms, Fault> {
    let all = || format!("the freedoms are {}", FREEDOMS.join(", "));
    let names = form.list().ok_or_else(|| form.fault("expected a list, such as `(nsz nnan)`").help(all()))?;
    let freedom = |form: &Form| {
        let name = form.atom().unwrap_or_default();
        Freedoms::named(name)
            .ok_or_else(|| form.fault(format!("unknown freedom `{name}`")).suggest(name, FREEDOMS, &all()))
    };
    names.iter().map(freedom).collect()
}

fn features(form: &Form, wanted: bool, into: &mut Vec<(String, bool)>) -> Result<(), Fault> {
    match form.call() {
        Some(("has", [name])) if name.atom().is_some() => {
            into.extend(name.atom().map(|name| (name.to_owned(), wanted)))
        }
        Some(("not", [inner])) => features(inner, !wanted, into)?,
        Some(("and", all)) if wanted => all.iter().try_for_each(|each| features(each, true, into))?,
        _ => {
            let help = "write `(has NAME)`, `(not (has NAME))`, or several of those in `(and …)`";
            return Err(form.fault("expected a feature of the target").help(help));
        }
    }
    Ok(())
}
