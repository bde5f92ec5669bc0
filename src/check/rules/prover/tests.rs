//! Compares the SMT encoding with `semantics::eval` and `rules::eval`, on literal operands.

use super::super::case::{Case, Match};
use super::super::instance::{Instance, NodeKind, instances};
use super::super::tester::values::{self, Floats};
use super::SEARCH_STEPS;
use super::number::{Numbers, Symbolic};
use crate::check::random::dice::Dice;
use crate::ir::{Datum, Kind, Op, Scalar, Shape};
use crate::rules::RuleFile;
use crate::rules::expr::{Expr, Function, Number};
use crate::semantics::eval::eval;
use crate::semantics::smt::ops::{Encoder, Outcome, Theory, Value};
use crate::semantics::smt::solver::{Answer, Solver, Tactic};
use crate::semantics::smt::term::{Sort, Term, Terms};
use crate::semantics::smt::{bitwise, ieee};

/// The ops that each library rounds its own way. In IEEE 754 only their domains are stated.
const TRANSCENDENTAL: &str = "rsqrt exp exp2 log log2 pow sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh \
    atanh rsq lg2 ex2 sinr cosr sint cost";

fn is_transcendental(op: Op) -> bool {
    TRANSCENDENTAL.split(' ').any(|name| name == op.name())
}

/// Calls `visit` with the instances of a rule that has `op` on both sides.
fn with_instances(op: Op, visit: impl FnOnce(&[Instance])) {
    let operands = ["?a", "?b", "?c", "?d"][..op.signature().arity().unwrap_or(3)].join(" ");
    let side = format!("({op} {operands}{})", if op.has_lane() { " 1" } else { "" });
    let file = RuleFile::checked("op.rules", &format!("(rule same {side} => {side})")).unwrap();
    visit(&instances(&file.compiled(0).0).0);
}

/// The result's shape and the operands', for each typing of scalars and for a few of the others.
fn typings(op: Op, dice: &mut Dice) -> Vec<(Shape, Vec<Shape>)> {
    let mut all = Vec::new();
    with_instances(op, |instances| {
        for instance in instances {
            let NodeKind::Op(_, _, args) = &instance.nodes[instance.left].kind else { unreachable!() };
            all.push((
                instance.nodes[instance.left].shape,
                args.iter().map(|&arg| instance.nodes[arg].shape).collect::<Vec<_>>(),
            ));
        }
    });
    let (mut chosen, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(shape, args)| shape.is_scalar() && args[0].is_scalar());
    let count = if chosen.is_empty() || op == Op::Bitcast { 6 } else { others.len().min(1) };
    chosen.extend((0..count).map(|_| others[dice.below(others.len() as u32) as usize].clone()));
    chosen
}

fn random(shape: Shape, floats: Floats, kin: Option<&Datum>, dice: &mut Dice) -> Datum {
    let kin = kin.map(|kin| Number::of_lane(kin.shape.scalar, kin.lanes[0]));
    Datum::new(shape, (0..shape.lanes()).map(|_| values::lane(shape.scalar, floats, kin, dice)))
}

fn literal<'t>(encoder: Encoder<'t>, datum: &Datum) -> Value<'t> {
    let (terms, scalar) = (encoder.terms, datum.shape.scalar);
    let mut value = Value::new(
        datum.shape,
        datum.lanes.iter().map(|&bits| match encoder.theory.sort(scalar) {
            Sort::Bool => terms.truth(bits == 1),
            Sort::Real => terms.real(scalar.decode(bits)),
            _ => terms.bits(bits.into(), scalar.bits.into()),
        }),
    );
    for (index, lane) in value.lanes.iter_mut().enumerate() {
        lane.undefined = terms.truth(datum.undefined >> index & 1 == 1);
    }
    value
}

/// That the encoding is undefined just where `eval` is, and that it has the same values elsewhere.
fn agreement<'t>(encoder: Encoder<'t>, op: Op, shape: Shape, args: &[Datum]) -> [Term<'t>; 2] {
    let (terms, part) = (encoder.terms, u32::from(op.has_lane()));
    let operands: Vec<Value> = args.iter().map(|arg| literal(encoder, arg)).collect();
    let actual = encoder.encode(op, &|place| terms.truth(place == 1), shape, &operands.iter().collect::<Vec<_>>());
    let Ok(mut expected) = eval(op, part, shape, &args.iter().collect::<Vec<_>>()) else {
        return [actual.traps, terms.truth(true)];
    };
    if encoder.theory.sort(shape.scalar) == Sort::Real {
        for (index, lane) in
            expected.lanes.iter_mut().enumerate().filter(|(_, lane)| !shape.scalar.decode(**lane).is_finite())
        {
            (*lane, expected.undefined) = (0, expected.undefined | 1 << index);
        }
    }
    let is_near = |a: Term<'t>, b: Term<'t>| match b.known_real() {
        Some(real) if b.sort == Sort::Real => {
            encoder.float(a - b).abs().term.below(terms.real(1e-3 * real.abs().max(1.0)))
        }
        _ => a.equals(b),
    };
    let pairs: Vec<(Outcome, Outcome)> = actual.lanes.iter().copied().zip(literal(encoder, &expected).lanes).collect();
    let domain = terms.all(pairs.iter().map(|(a, b)| a.undefined.equals(b.undefined))) & !actual.traps;
    [domain, terms.all(pairs.iter().map(|(a, b)| b.undefined | is_near(a.value, b.value)))]
}

fn ask(solver: &mut Solver, goal: Term, tactic: Tactic) -> Answer {
    solver.check(&goal.terms.script(goal), tactic, SEARCH_STEPS).unwrap()
}

/// Runs `is_sound` on batches of random operands for each op. If it fails, names a single case if one is to blame.
fn for_each_batch(count: usize, mut is_sound: impl FnMut(Op, &[(Shape, Vec<Datum>)]) -> bool) {
    for op in Op::numeric() {
        let (mut dice, mut cases) = (Dice::new(op as u64), Vec::new());
        for (shape, operands) in typings(op, &mut dice) {
            for _ in 0..(count / shape.lanes().max(operands[0].lanes())).max(1) {
                let mut args: Vec<Datum> = Vec::new();
                for &operand in &operands {
                    let mut arg = random(operand, Floats::All, args.last(), &mut dice);
                    if dice.chance(3) {
                        (arg.lanes[0], arg.undefined) = (0, 1);
                    }
                    args.push(arg);
                }
                cases.push((shape, args));
            }
        }
        if !is_sound(op, &cases) {
            panic!("{op} is misstated: {:x?}", cases.chunks(1).find(|case| !is_sound(op, case)));
        }
    }
}

#[test]
fn the_exact_encodings_compute_what_eval_does() {
    let mut solver = Solver::start().unwrap();
    for_each_batch(24, |op, cases| {
        let terms = Terms::default();
        let restated = (op.is_division() || op == Op::Shl).then_some(Theory::Polynomial);
        let agreements = [Theory::Exact].into_iter().chain(restated).flat_map(|theory| {
            let encoder = Encoder { terms: &terms, theory, contrary: false };
            cases.iter().map(move |(shape, args)| match agreement(encoder, op, *shape, args) {
                [domain, _] if is_transcendental(op) => domain,
                [domain, values] => domain & values,
            })
        });
        let all = terms.all(agreements);
        matches!(ask(&mut solver, !all, Tactic::Circuit), Answer::Unsat)
    });
}

#[test]
fn the_axioms_of_the_abstract_theory_are_true_of_eval() {
    let mut solver = Solver::start().unwrap();
    let outlined = |op: Op| {
        op.is_division()
            || is_transcendental(op)
            || "imul fadd fsub fmul fdiv ffma sqrt madz".split(' ').any(|name| name == op.name())
    };
    for_each_batch(6, |op, cases| {
        let terms = Terms::default();
        let encoder = Encoder { terms: &terms, theory: Theory::Abstract, contrary: false };
        // Operands that differ only in sign or order put the symmetries to the test.
        let variants = cases.iter().flat_map(|(shape, args)| {
            let (mut negated, mut swapped) = (args.clone(), args.clone());
            negated[0].lanes.iter_mut().for_each(|lane| *lane ^= args[0].shape.scalar.sign_bit());
            swapped.reverse();
            [args, &negated, &swapped].map(|args| agreement(encoder, op, *shape, args))
        });
        !outlined(op) || matches!(ask(&mut solver, terms.all(variants.flatten()), Tactic::Circuit), Answer::Sat(_))
    });
}

#[test]
fn the_encoding_over_the_reals_is_close_to_eval() {
    let mut solver = Solver::start().unwrap();
    // Over the reals these are unknown functions, or have another domain.
    let is_open = |op: Op| {
        matches!(op, Op::Bitcast | Op::FToU | Op::FToS | Op::Refract | Op::Ldexp | Op::UnpackHalf2x16)
            || op.name().starts_with("pack")
    };
    for op in Op::numeric().filter(|&op| !is_open(op)) {
        let mut dice = Dice::new(op as u64);
        let mut all = typings(op, &mut dice);
        all.retain(|(shape, args)| args.iter().chain([shape]).any(|shape| shape.scalar.is_float()));
        all.retain(|(shape, args)| args.iter().chain([shape]).all(|shape| shape.scalar != Scalar::float(16)));
        for (shape, operands) in all.iter().cycle().take(4) {
            let mut quarters = |&shape: &Shape| match shape.scalar.is_float() {
                true => Datum::new(
                    shape,
                    (0..shape.lanes()).map(|_| shape.scalar.encode(f64::from(dice.below(17)) / 4.0 - 1.5)),
                ),
                false => random(shape, Floats::All, None, &mut dice),
            };
            let (args, terms) = (operands.iter().map(&mut quarters).collect::<Vec<_>>(), Terms::default());
            let [domain, values] =
                agreement(Encoder { terms: &terms, theory: Theory::Real, contrary: false }, op, *shape, &args);
            // The axioms do not fix the value of a transcendental function, but they must allow it.
            let is_loose = is_transcendental(op) || matches!(op, Op::Radians | Op::Degrees);
            let wrong = if is_loose { !domain } else { !(domain & values) };
            let tactic = if terms.script(wrong).has_integers { Tactic::General } else { Tactic::Decompose };
            assert!(matches!(ask(&mut solver, wrong, tactic), Answer::Unsat), "{op} of {args:x?}");
            assert!(!is_loose || !matches!(ask(&mut solver, values, tactic), Answer::Unsat), "{op} of {args:x?}");
        }
    }
}

#[test]
fn the_functions_of_guards_compute_what_the_matcher_does() {
    let mut solver = Solver::start().unwrap();
    with_instances(Op::Not, |instances| {
        let case = Case::new(&instances[0]);
        let matched = Match { instance: &instances[0], case: &case, nodes: &[] };
        // The others choose which operands to look at, and are proved with the rules that use them.
        for name in Function::NAMES.iter().filter(|name| !["and", "or", "if"].contains(name)) {
            let ((function, arity), terms, mut dice) = (Function::named(name).unwrap(), Terms::default(), Dice::new(1));
            let numbers = Numbers {
                encoder: Encoder { terms: &terms, theory: Theory::Exact, contrary: false },
                precision: Scalar::F32,
            };
            let agreements = (0..120).map(|_| {
                let count = if dice.chance(50) { *arity.start() } else { 2.min(*arity.end()) };
                let (operands, symbolic): (Vec<_>, Vec<_>) = (0..count).map(|_| operand(numbers, &mut dice)).unzip();
                let (actual, has_value) = match symbolic[..] {
                    [a] => numbers.unary(function, a),
                    _ => numbers.binary(function, symbolic[0], symbolic[1]),
                }
                .unwrap();
                let is_unknown =
                    function == Function::Rem && operands.iter().any(|it| matches!(it, Expr::Literal(Number::Real(_))));
                match (Expr::Call(function, operands).at(0, &matched), actual) {
                    _ if is_unknown => terms.truth(true),
                    (None, _) => !has_value,
                    (Some(Number::Bool(truth)), Symbolic::Bool(term)) => has_value & term.equals(terms.truth(truth)),
                    (Some(Number::Int(int)), Symbolic::Int(term)) => {
                        has_value & term.resized(128, true).equals(terms.bits(int as u128, 128))
                    }
                    (Some(Number::Real(real)), Symbolic::Real(term)) => {
                        has_value
                            & ieee::quiet(ieee::convert(term, 64)).equals(ieee::literal(
                                &terms,
                                Scalar::float(64),
                                real,
                            ))
                    }
                    _ => terms.truth(false),
                }
            });
            let all = terms.all(agreements);
            assert!(matches!(ask(&mut solver, !all, Tactic::Circuit), Answer::Unsat), "`{name}` is misstated");
        }
    });
}

/// A random operand of a function, as the matcher has it and as the prover has.
fn operand<'t>(numbers: Numbers<'t>, dice: &mut Dice) -> (Expr, Symbolic<'t>) {
    let scalar = dice.pick(&[
        Scalar::BOOL,
        Scalar::int(8),
        Scalar::int(8),
        Scalar::I32,
        Scalar::int(64),
        Scalar::F32,
        Scalar::float(64),
    ]);
    let datum = random(scalar.into(), Floats::All, None, dice);
    let (number, term) = (Number::of_lane(scalar, datum.lanes[0]), literal(numbers.encoder, &datum).lanes[0].value);
    match dice.below(4) {
        0 => (Expr::Literal(number), Symbolic::Known(number)),
        1 if scalar.kind == Kind::Int => {
            (Expr::Literal(Number::Int(scalar.signed(datum.lanes[0]).into())), Symbolic::Int(term))
        }
        _ => (Expr::Literal(number), Symbolic::of_lane(scalar, term)),
    }
}

#[test]
fn a_traced_bit_is_the_bit() {
    let (mut solver, terms) = (Solver::start().unwrap(), Terms::default());
    let [x, y, n] = ["x", "y", "n"].map(|name| terms.symbol(name.into(), Sort::Bits(8)));
    let place = terms.symbol("place".into(), Sort::Bits(3));
    let extended = [false, true].map(|signed| (x.resized(16, signed) >> n.resized(16, false)).slice(0, 8));
    let others = [x << n, x >> n, x.with("bvashr", n), !x & y | n ^ x, x.below(y).choose(x, y + n)];
    let differs = |term| !bitwise::bit_at(term, place).equals((term >> place.resized(8, false)).bit(0));
    let any = terms.any(extended.into_iter().chain(others).map(differs));
    assert!(matches!(ask(&mut solver, any, Tactic::Circuit), Answer::Unsat));
    assert!(matches!(ask(&mut solver, !any, Tactic::Circuit), Answer::Sat(_)));
}
