//! Hash-consed SMT-LIB terms. They never contain text from a rule file.

use crate::support::hash::HashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Bool,
    Bits(u32),
    Real,
    Int,
    /// Of SMT-LIB's floating-point theory. No symbol has it, as floats are kept as their bits.
    Float,
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Sort::Bits(width) => write!(f, "(_ BitVec {width})"),
            _ => write!(f, "{self:?}"),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Entry {
    head: String,
    args: SmallVec<[u32; 3]>,
    sort: Sort,
}

#[derive(Default)]
struct Arena {
    entries: Vec<Entry>,
    index: HashMap<Entry, u32>,
    /// In ascending order.
    symbols: Vec<u32>,
    /// The declarations of the uninterpreted functions.
    functions: BTreeSet<String>,
    axioms: Vec<u32>,
    /// Each use of an unknown function: its name, operands and result.
    calls: Vec<(&'static str, Vec<u32>, u32)>,
}

/// The terms of one query.
#[derive(Default)]
pub struct Terms(RefCell<Arena>);

#[derive(Clone, Copy)]
pub struct Term<'t> {
    pub terms: &'t Terms,
    id: u32,
    pub sort: Sort,
}

/// Declarations and one assertion.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Script {
    pub text: String,
    pub symbols: Vec<String>,
    pub has_integers: bool,
}

/// A use of an unknown function.
pub struct Call<'t> {
    pub args: Vec<Term<'t>>,
    pub result: Term<'t>,
}

impl Terms {
    pub fn apply<'t>(&'t self, head: impl Into<String>, args: &[Term<'t>], sort: Sort) -> Term<'t> {
        let entry = Entry { head: head.into(), args: args.iter().map(|arg| arg.id).collect(), sort };
        let arena = &mut *self.0.borrow_mut();
        let id = *arena.index.entry(entry).or_insert_with_key(|entry| {
            arena.entries.push(entry.clone());
            arena.entries.len() as u32 - 1
        });
        Term { terms: self, id, sort }
    }

    fn term(&self, id: u32) -> Term<'_> {
        Term { terms: self, id, sort: self.0.borrow().entries[id as usize].sort }
    }

    pub fn symbol(&self, name: String, sort: Sort) -> Term<'_> {
        let (term, symbols) = (self.apply(name, &[], sort), &mut self.0.borrow_mut().symbols);
        if symbols.last() < Some(&term.id) {
            symbols.push(term.id);
        }
        term
    }

    /// An uninterpreted function that the solver keeps consistent. Unlike [`Self::unknown`], it suits many uses.
    pub fn function<'t>(&'t self, name: String, args: &[Term<'t>], sort: Sort) -> Term<'t> {
        if args.is_empty() {
            return self.symbol(name, sort);
        }
        let sorts: Vec<String> = args.iter().map(|arg| arg.sort.to_string()).collect();
        self.0.borrow_mut().functions.insert(format!("(declare-fun {name} ({}) {sort})\n", sorts.join(" ")));
        self.apply(name, args, sort)
    }

    pub fn truth(&self, truth: bool) -> Term<'_> {
        self.apply(truth.to_string(), &[], Sort::Bool)
    }

    /// The low bits of `value`.
    pub fn bits(&self, value: u128, width: u32) -> Term<'_> {
        let value = if width < 128 { value & ((1 << width) - 1) } else { value };
        self.apply(format!("(_ bv{value} {width})"), &[], Sort::Bits(width))
    }

    /// The real with the shortest decimal that reads as the finite `value`.
    pub fn real(&self, value: f64) -> Term<'_> {
        let digits = format!("{}{}", value.abs(), if value.fract() == 0.0 { ".0" } else { "" });
        self.apply(if value < 0.0 { format!("(- {digits})") } else { digits }, &[], Sort::Real)
    }

    pub fn all<'t>(&'t self, terms: impl IntoIterator<Item = Term<'t>>) -> Term<'t> {
        terms.into_iter().fold(self.truth(true), Term::bitand)
    }

    pub fn any<'t>(&'t self, terms: impl IntoIterator<Item = Term<'t>>) -> Term<'t> {
        terms.into_iter().fold(self.truth(false), Term::bitor)
    }

    /// States something that is true whatever the rule's variables are.
    pub fn assume(&self, axiom: Term<'_>) {
        self.0.borrow_mut().axioms.push(axiom.id);
    }

    /// The uses of this unknown function so far.
    pub fn calls(&self, function: &str) -> Vec<Call<'_>> {
        let arena = self.0.borrow();
        let uses = arena.calls.iter().filter(|call| call.0 == function);
        uses.map(|(_, args, id)| Call { args: args.iter().map(|&id| self.term(id)).collect(), result: self.term(*id) })
            .collect()
    }

    /// A symbol for the result of a function. `axioms` is given the symbol if it is new, and says what is known of it.
    pub fn call<'t>(
        &'t self,
        function: &'static str,
        args: &[Term<'t>],
        sort: Sort,
        axioms: impl FnOnce(Term<'t>) -> Term<'t>,
    ) -> Term<'t> {
        if let Some(call) = self.calls(function).iter().find(|call| call.args == args && call.result.sort == sort) {
            return call.result;
        }
        let number = self.0.borrow().calls.len();
        let result = self.symbol(format!("{function}_{number}"), sort);
        self.0.borrow_mut().calls.push((function, args.iter().map(|arg| arg.id).collect(), result.id));
        self.assume(axioms(result));
        result
    }

    /// [`Self::call`], of a function that is at least known to give equal results on equal operands.
    pub fn unknown<'t>(
        &'t self,
        function: &'static str,
        args: &[Term<'t>],
        sort: Sort,
        axioms: impl FnOnce(Term<'t>) -> Term<'t>,
    ) -> Term<'t> {
        let mut others = self.calls(function);
        others.retain(|other| other.result.sort == sort && other.args.iter().zip(args).all(|(a, b)| a.sort == b.sort));
        self.call(function, args, sort, |result| {
            let agrees = |other: &Call<'t>| {
                self.all(other.args.iter().zip(args).map(|(a, &b)| a.equals(b))).implies(other.result.equals(result))
            };
            self.all(others.iter().map(agrees)) & axioms(result)
        })
    }

    /// Asserts `goal` and the axioms.
    pub fn script(&self, goal: Term<'_>) -> Script {
        let axioms = self.0.borrow().axioms.clone();
        let root = (self.all(axioms.into_iter().map(|id| self.term(id))) & goal).id;
        let arena = self.0.borrow();
        let mut is_used = vec![false; root as usize + 1];
        is_used[root as usize] = true;
        for id in (0..is_used.len()).rev() {
            if is_used[id] {
                arena.entries[id].args.iter().for_each(|&arg| is_used[arg as usize] = true);
            }
        }
        let text = arena.functions.iter().cloned().collect();
        let mut script = Script { text, symbols: Vec::new(), has_integers: false };
        let (mut names, mut lets, mut depth) = (vec![String::new(); is_used.len()], String::new(), 0);
        for (id, entry) in arena.entries.iter().enumerate().take(is_used.len()).filter(|&(id, _)| is_used[id]) {
            script.has_integers |= entry.sort == Sort::Int;
            if !entry.args.is_empty() {
                (names[id], depth) = (format!("t{depth}"), depth + 1);
                let args: Vec<&str> = entry.args.iter().map(|&arg| names[arg as usize].as_str()).collect();
                let _ = writeln!(lets, "(let (({} ({} {})))", names[id], entry.head, args.join(" "));
                continue;
            }
            names[id] = entry.head.clone();
            if arena.symbols.binary_search(&(id as u32)).is_ok() {
                let _ = writeln!(script.text, "(declare-const {} {})", entry.head, entry.sort);
                script.symbols.push(entry.head.clone());
            }
        }
        let _ = writeln!(script.text, "(assert\n{lets}{}{})", names[root as usize], ")".repeat(depth));
        script
    }
}

/// Whether they are one term, not whether their values are equal.
impl PartialEq for Term<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'t> Term<'t> {
    /// The value of a literal `true` or `false`.
    pub fn known(self) -> Option<bool> {
        self.terms.0.borrow().entries[self.id as usize].head.parse().ok()
    }

    /// The value of a real literal.
    pub fn known_real(self) -> Option<f64> {
        let head = &self.terms.0.borrow().entries[self.id as usize].head;
        let is_number = head.starts_with(|first: char| first.is_ascii_digit() || first == '(');
        head.replace(['(', ' ', ')'], "").parse().ok().filter(|_| is_number)
    }

    /// Whether it is a literal bit vector.
    pub fn is_literal(self) -> bool {
        self.terms.0.borrow().entries[self.id as usize].head.starts_with("(_ bv")
    }

    /// The two in an order that does not depend on which is given first.
    pub fn sorted(self, other: Self) -> [Self; 2] {
        if self.id <= other.id { [self, other] } else { [other, self] }
    }

    /// The function that it applies, and the operands.
    pub fn parts(self) -> (String, Vec<Self>) {
        let entry = &self.terms.0.borrow().entries[self.id as usize];
        (entry.head.clone(), entry.args.iter().map(|&arg| self.terms.term(arg)).collect())
    }

    /// The operand, if this applies `head` to one.
    fn under(self, head: &str) -> Option<Self> {
        let entry = &self.terms.0.borrow().entries[self.id as usize];
        (entry.head == head && entry.args.len() == 1).then(|| self.terms.term(entry.args[0]))
    }

    /// A function of two whose result has their sort.
    pub fn with(self, head: &str, other: Self) -> Self {
        self.terms.apply(head, &[self, other], self.sort)
    }

    pub fn test(self, head: &str, other: Self) -> Self {
        self.terms.apply(head, &[self, other], Sort::Bool)
    }

    pub fn equals(self, other: Self) -> Self {
        let [a, b] = self.sorted(other);
        if a == b { self.terms.truth(true) } else { a.test("=", b) }
    }

    pub fn implies(self, other: Self) -> Self {
        !self | other
    }

    pub fn choose(self, then: Self, otherwise: Self) -> Self {
        match self.known() {
            Some(true) => then,
            None if then != otherwise => self.terms.apply("ite", &[self, then, otherwise], then.sort),
            _ => otherwise,
        }
    }

    /// Less than: of reals, or of bit vectors read as unsigned.
    pub fn below(self, other: Self) -> Self {
        self.test(if self.sort == Sort::Real { "<" } else { "bvult" }, other)
    }

    pub fn at_most(self, other: Self) -> Self {
        !other.below(self)
    }

    pub fn signed_below(self, other: Self) -> Self {
        self.test("bvslt", other)
    }

    pub fn width(self) -> u32 {
        let Sort::Bits(width) = self.sort else { unreachable!("only a bit vector has a width") };
        width
    }

    /// A literal of this term's sort.
    pub fn like(self, value: i128) -> Self {
        match self.sort {
            Sort::Bits(width) => self.terms.bits(value as u128, width),
            _ => self.terms.real(value as f64),
        }
    }

    pub fn is_zero(self) -> Self {
        self.equals(self.like(0))
    }

    pub fn slice(self, low: u32, count: u32) -> Self {
        if count == self.width() {
            return self;
        }
        self.terms.apply(format!("(_ extract {} {low})", low + count - 1), &[self], Sort::Bits(count))
    }

    pub fn bit(self, index: u32) -> Self {
        !self.slice(index, 1).is_zero()
    }

    pub fn is_negative(self) -> Self {
        self.bit(self.width() - 1)
    }

    /// These bits, above those of `low`.
    pub fn above(self, low: Self) -> Self {
        self.terms.apply("concat", &[self, low], Sort::Bits(self.width() + low.width()))
    }

    /// Cut to this width, or extended with zeros or with the sign.
    pub fn resized(self, width: u32, signed: bool) -> Self {
        if width <= self.width() {
            return self.slice(0, width);
        }
        let head = format!("(_ {}_extend {})", if signed { "sign" } else { "zero" }, width - self.width());
        self.terms.apply(head, &[self], Sort::Bits(width))
    }

    fn commuted(self, on_bits: &str, otherwise: &str, other: Self) -> Self {
        let [a, b] = self.sorted(other);
        a.with(if matches!(self.sort, Sort::Bits(_)) { on_bits } else { otherwise }, b)
    }
}

impl Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        let head = if self.sort == Sort::Bool { "not" } else { "bvnot" };
        let known = self.known().map(|truth| self.terms.truth(!truth));
        known.or_else(|| self.under(head)).unwrap_or_else(|| self.terms.apply(head, &[self], self.sort))
    }
}

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        let head = if self.sort == Sort::Real { "-" } else { "bvneg" };
        self.under(head).unwrap_or_else(|| self.terms.apply(head, &[self], self.sort))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {
        $(impl $trait for Term<'_> {
            type Output = Self;

            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $body
            }
        })*
    };
}

// `>>` shifts in zeros. Truths are simplified where that is obvious, so that many queries need no solver.
operators! {
    Add add |a, b| a.commuted("bvadd", "+", b);
    Mul mul |a, b| a.commuted("bvmul", "*", b);
    Sub sub |a, b| a.with(if a.sort == Sort::Real { "-" } else { "bvsub" }, b);
    Shl shl |a, b| a.with("bvshl", b);
    Shr shr |a, b| a.with("bvlshr", b);
    BitXor bitxor |a, b| if a.sort == Sort::Bool { Not::not(a.equals(b)) } else { a.commuted("bvxor", "", b) };
    BitAnd bitand |a, b| connect(a, b, false, ["bvand", "and"]);
    BitOr bitor |a, b| connect(a, b, true, ["bvor", "or"]);
}

fn connect<'t>(a: Term<'t>, b: Term<'t>, decisive: bool, [on_bits, on_truths]: [&str; 2]) -> Term<'t> {
    match (a.known(), b.known()) {
        (Some(truth), _) => [b, a][usize::from(truth == decisive)],
        (_, Some(truth)) => [a, b][usize::from(truth == decisive)],
        _ if a == b => a,
        _ if a.under("not") == Some(b) || b.under("not") == Some(a) => a.terms.truth(decisive),
        _ => a.commuted(on_bits, on_truths, b),
    }
}
