//! Functions of real numbers. Those that are not polynomials are unknowns, with the axioms that are stated here.

use super::term::{Sort, Term, Terms};
use crate::ir::{Op, Scalar};
use std::f64::consts::{LOG2_E, PI, SQRT_2};

/// A constant of which only its first digits are known.
fn transcendental<'t>(terms: &'t Terms, name: &'static str, value: f64) -> Term<'t> {
    let [low, high] = [f64::floor, f64::ceil].map(|round| terms.real(round(value * 1e4) / 1e4));
    terms.call(name, &[], Sort::Real, |constant| low.below(constant) & constant.below(high))
}

pub fn pi(terms: &Terms) -> Term<'_> {
    transcendental(terms, "pi", PI)
}

fn log2_e(terms: &Terms) -> Term<'_> {
    transcendental(terms, "log2_e", LOG2_E)
}

/// What a finite literal means: its decimal, unless at this precision it is a simple multiple of π, log₂e or √2, or
/// of the reciprocal of one.
pub fn literal(terms: &Terms, value: f64, precision: Scalar) -> Term<'_> {
    let is_near = |to: f64| precision.encode(to).abs_diff(precision.encode(value.abs())) <= 1;
    for base in [PI, LOG2_E, SQRT_2] {
        for (times, over) in [(1.0, 1.0), (2.0, 1.0), (1.0, 2.0), (1.0, 4.0), (1.0, 180.0)] {
            let is_multiple = is_near(base * times / over);
            if is_multiple || is_near(over / (base * times)) {
                let base = match base {
                    PI => pi(terms),
                    LOG2_E => log2_e(terms),
                    _ => sqrt(terms.real(2.0)),
                };
                let (base, times, over) = if is_multiple { (base, times, over) } else { (inverse(base), over, times) };
                return base * terms.real(times.copysign(value)).with("/", terms.real(over));
            }
        }
    }
    terms.real(value)
}

/// The result at 0 is unconstrained.
pub fn inverse(x: Term) -> Term {
    if x.known_real().is_some_and(|known| known != 0.0) {
        return x.like(1).with("/", x);
    }
    x.terms.call("inverse", &[x], Sort::Real, |inverse| x.is_zero() | (x * inverse).equals(x.like(1)))
}

/// The result below 0 is unconstrained.
pub fn sqrt(x: Term) -> Term {
    let zero = x.like(0);
    x.terms.call("root", &[x], Sort::Real, |root| zero.at_most(root) & (x.below(zero) | (root * root).equals(x)))
}

pub fn floor(x: Term) -> Term {
    let (terms, one) = (x.terms, x.like(1));
    let real = |whole| terms.apply("to_real", &[whole], Sort::Real);
    let others: Vec<Term> = terms.calls("floor").iter().map(|call| real(call.result)).collect();
    real(terms.call("floor", &[x], Sort::Int, |whole| {
        // The solver is slow to see that sums and differences of whole numbers are whole.
        let (whole, mut kin) = (real(whole), others.clone());
        for (index, &a) in others.iter().enumerate() {
            kin.extend(others[..index].iter().flat_map(|&b| [a + b, a - b, b - a]));
        }
        let is_apart = kin
            .into_iter()
            .map(|other| whole.equals(other) | (whole + one).at_most(other) | (other + one).at_most(whole));
        terms.all(is_apart) & whole.at_most(x) & x.below(whole + one)
    }))
}

pub fn round_to_even(x: Term) -> Term {
    let half = x.terms.real(0.5);
    let up = floor(x + half);
    (up.equals(x + half) & !floor(up * half).equals(up * half)).choose(up - x.like(1), up)
}

/// Positive, increasing, 1 at 0 and 2 at 1, and it turns sums into products.
fn exp2<'t>(x: Term<'t>) -> Term<'t> {
    let terms = x.terms;
    let mut points: Vec<_> = terms.calls("exp2").iter().map(|call| (call.args[0], call.result)).collect();
    points.extend([(x.like(0), x.like(1)), (x.like(1), x.like(2))]);
    terms.call("exp2", &[x], Sort::Real, |y| {
        let mut axioms = vec![x.like(0).below(y)];
        axioms.extend(
            points.iter().map(|&(a, at_a)| a.below(x).equals(at_a.below(y)) & a.equals(x).equals(at_a.equals(y))),
        );
        let adds = |a: (Term<'t>, Term<'t>), b: (Term<'t>, Term<'t>), sum: (Term<'t>, Term<'t>)| {
            let is_trivial = a.0 == x.like(0) || b.0 == x.like(0) || a == sum || b == sum;
            (!is_trivial).then(|| (a.0 + b.0).equals(sum.0).equals((a.1 * b.1).equals(sum.1)))
        };
        for (index, &a) in points.iter().enumerate() {
            axioms.extend(points[index..].iter().filter_map(|&b| adds(a, b, (x, y))));
            axioms.extend(points.iter().chain([&(x, y)]).filter_map(|&b| adds((x, y), b, a)));
        }
        terms.all(axioms)
    })
}

/// The inverse of [`exp2`]. The result at 0 and below is unconstrained.
fn log2(x: Term) -> Term {
    x.terms.call("log2", &[x], Sort::Real, |log| x.at_most(x.like(0)) | exp2(log).equals(x))
}

fn pow<'t>(x: Term<'t>, y: Term<'t>) -> Term<'t> {
    match y.known_real() {
        Some(known) if known.abs() <= 64.0 && (2.0 * known).fract() == 0.0 => {
            let start = if known.fract() == 0.0 { x.like(1) } else { sqrt(x) };
            let power = (0..known.abs() as u32).fold(start, |power, _| power * x);
            if known < 0.0 { inverse(power) } else { power }
        }
        _ => x.is_zero().choose(x, exp2(y * log2(x))),
    }
}

/// The sine and cosine. Their squares sum to 1, they are 0 and 1 at 0, the addition theorems hold, and whole turns
/// change neither.
fn circle<'t>(angle: Term<'t>) -> [Term<'t>; 2] {
    let (terms, zero, one) = (angle.terms, angle.like(0), angle.like(1));
    let cosine_of = |angle| terms.call("cos", &[angle], Sort::Real, |_| terms.truth(true));
    let known = terms.calls("sin").into_iter().map(|call| [call.args[0], call.result, cosine_of(call.args[0])]);
    let points: Vec<_> = known.chain([[zero, zero, one]]).collect();
    let cosine = cosine_of(angle);
    let sine = terms.call("sin", &[angle], Sort::Real, |sine| {
        let gives = |when: Term<'t>, s, c| when.implies(sine.equals(s) & cosine.equals(c));
        let mut axioms = vec![(sine * sine + cosine * cosine).equals(one)];
        for &[a, sin_a, cos_a] in &points {
            for &[b, sin_b, cos_b] in &points {
                axioms.push(gives(angle.equals(a + b), sin_a * cos_b + cos_a * sin_b, cos_a * cos_b - sin_a * sin_b));
                axioms.push(gives(angle.equals(a - b), sin_a * cos_b - cos_a * sin_b, cos_a * cos_b + sin_a * sin_b));
            }
            // Periodicity is stated only for the whole numbers that occur in the rule.
            for whole in terms.calls("floor").iter().map(|call| terms.apply("to_real", &[call.result], Sort::Real)) {
                let turns = whole * angle.like(2) * pi(terms);
                axioms.push(gives(angle.equals(a + turns) | angle.equals(a - turns), sin_a, cos_a));
            }
        }
        terms.all(axioms)
    });
    [sine, cosine]
}

/// The angle of a point other than the origin.
fn angle<'t>(y: Term<'t>, x: Term<'t>) -> Term<'t> {
    x.terms.unknown("angle", &[y, x], Sort::Real, |angle| {
        let ([sine, cosine], radius) = (circle(angle), sqrt(x * x + y * y));
        (sine * radius).equals(y) & (cosine * radius).equals(x)
    })
}

/// A function that is not algebraic, wherever it is defined.
pub fn function<'t>(op: Op, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    let (terms, one, half) = (a.terms, a.like(1), a.terms.real(0.5));
    let exp = |x: Term<'t>| exp2(x * log2_e(terms));
    let log = |x: Term<'t>| log2(x) * inverse(log2_e(terms));
    match op {
        Op::Rsqrt => inverse(sqrt(a)),
        Op::Exp => exp(a),
        Op::Exp2 => exp2(a),
        Op::Log => log(a),
        Op::Log2 => log2(a),
        Op::Pow => pow(a, b),
        Op::Sin | Op::Cos => circle(a)[usize::from(op == Op::Cos)],
        Op::SinT | Op::CosT => circle(a * a.like(2) * pi(terms))[usize::from(op == Op::CosT)],
        Op::Tan => circle(a)[0] * inverse(circle(a)[1]),
        Op::Asin => angle(a, sqrt(one - a * a)),
        Op::Acos => angle(sqrt(one - a * a), a),
        Op::Atan => angle(a, one),
        Op::Atan2 => angle(a, b),
        Op::Sinh => (exp(a) - inverse(exp(a))) * half,
        Op::Cosh => (exp(a) + inverse(exp(a))) * half,
        Op::Tanh => (exp(a) * exp(a) - one) * inverse(exp(a) * exp(a) + one),
        Op::Asinh => log(a + sqrt(a * a + one)),
        Op::Acosh => log(a + sqrt(a * a - one)),
        Op::Atanh => log((one + a) * inverse(one - a)) * half,
        _ => unreachable!("{op} is algebraic"),
    }
}
