//! Numeric steps: [`eval`] gives the bits, and this adds how far they can be relied on.
//!
//! With noise, every operation that may be rearranged has its operands and its result moved by a few units in the
//! last place. How far that moves an output shows how much a correct rewrite could move it.

use super::code::{Lanewise, Whole};
use super::machine::Machine;
use super::{Cell, Fault, Probe, Taint, cautious, mix};
use crate::ir::{Datum, Freedoms, Kind, Op, Scalar, Signature};
use crate::semantics::eval::{Undefined, eval};
use smallvec::SmallVec;

/// Values this many units in the last place apart may compare either way, and their difference may be zero.
const NEAR: f64 = 16.0;

/// How many times stronger the noise is in a cautious run, at 16 bits and at more. A rewrite that the default float
/// mode calls accurate may still lose a few bits.
const CAUTION: [u64; 2] = [2, 8];

/// Whether `op` gives a float that may have been rounded.
pub fn rounds(op: Op) -> bool {
    use Op::*;
    let is_exact = matches!(op, FNeg | FAbs | FSign | Floor | Ceil | FTrunc | Round | RoundEven | Step | Fract);
    let is_float = matches!(op.signature(), Signature::Same(crate::ir::Domain::Float, _));
    is_float && !is_exact && !chooses(op)
}

fn chooses(op: Op) -> bool {
    use Op::*;
    matches!(op, FMin | FMax | NMin | NMax | FClamp | NClamp | UMin | UMax | SMin | SMax | UClamp | SClamp)
}

/// Sums and products of such numbers, as of loop counters, are exact in any order.
fn is_short(scalar: Scalar, lane: u64) -> bool {
    let scaled = scalar.decode(lane) * 4.0;
    scaled.abs() <= if scalar.bits == 16 { 32.0 } else { 1024.0 } && scaled == scaled as i32 as f64
}

/// Whether the result can be far smaller than the operands, and yet carry their whole error.
fn may_cancel(op: Op) -> bool {
    use Op::*;
    matches!(op, FAdd | FSub | FFma | Mix | Fract | FMod | FRem | Sin | Cos | Tan | Log | Log2 | Acos)
}

/// The size of a number that would have as large a rounding error as `value` carries.
fn doubt_of(value: f64, lost: u8) -> f64 {
    libm::scalbn(value.abs(), lost.into())
}

/// The [`doubt_of`] the largest term that `op` sums: an operand, or a product inside a blend.
fn largest_term(op: Op, scalar: Scalar, operands: &[u64], lost: [u8; 4]) -> f64 {
    let doubt = |index: usize| doubt_of(scalar.decode(operands[index]), lost[index]);
    match op {
        Op::Mix => doubt(0).max(doubt(1)) * doubt(2).max(1.0),
        _ => (0..operands.len()).map(doubt).fold(0.0, f64::max),
    }
}

/// The inverse of [`doubt_of`].
fn lost_bits(doubt: f64, value: f64) -> u8 {
    libm::log2(doubt / value.abs()) as u8
}

fn one_lane(step: &Lanewise, lanes: [u64; 4]) -> Result<u64, Undefined> {
    let bits = crate::semantics::eval::one_lane(step.op, step.from, step.result.scalar, lanes);
    Ok(bits? & step.result.scalar.mask())
}

impl Machine<'_, '_> {
    pub fn lanewise(&mut self, step: &Lanewise) -> Result<(), Fault> {
        // An undefined or loose float may as well be out of an integer's range.
        let needs_firm_operand = self.settings.reference && matches!(step.op, Op::FToU | Op::FToS);
        for lane in 0..u32::from(step.result.rows) {
            let (mut lanes, mut cells, mut cell) = ([0; 4], [Cell::new(0); 4], Cell::new(0));
            for ((bits, operand), &(slot, stride)) in lanes.iter_mut().zip(&mut cells).zip(&step.args) {
                *operand = self.get(slot.plus(lane * stride));
                *bits = operand.bits;
                cell.taint |= operand.taint;
                cell.sources |= operand.sources;
            }
            let before = cell.taint;
            let result = if needs_firm_operand && before.intersects(Taint::SPOILT) {
                Err(Undefined::Behaviour)
            } else if cell.is_undefined() {
                self.with_undefined(step, lane, &mut cell.taint)
            } else if step.from.is_float() {
                self.float_lane(step, lanes, &cells, &mut cell)
            } else {
                one_lane(step, lanes)
            };
            match result {
                Ok(bits) => cell.bits = bits,
                Err(Undefined::Value) => cell.taint |= Taint::UNDEFINED,
                Err(Undefined::Behaviour) => return Err(self.refuse(step, lane, cell)),
            }
            self.note_spoil(before, cell);
            self.note_goal(step, lane, lanes, cell);
            if self.settings.probes && !cell.is_undefined() && cell.sources != 0 {
                self.probe(step, lane, [lanes[0], lanes[1]], cell.sources);
            }
            self.set(step.out.plus(lane), cell);
        }
        self.outcome.steps += u64::from(step.result.rows - 1);
        Ok(())
    }

    fn probe(&mut self, step: &Lanewise, lane: u32, operands: [u64; 2], sources: u32) {
        let site = (self.program.blocks.len() + step.goal as usize, lane);
        let compares = matches!(step.op.signature(), Signature::Compare(_)) || step.op == Op::Step || chooses(step.op);
        if compares && step.from != Scalar::BOOL && self.probed.insert(site) {
            self.outcome.probes.push(Probe { site, scalar: step.from, operands, sources });
        }
    }

    /// Notes the first op that makes an undefined or loose value of firm ones.
    fn note_spoil(&mut self, operands: Taint, result: Cell) {
        if result.taint.intersects(Taint::SPOILT) && !operands.intersects(Taint::SPOILT) && result.sources != 0 {
            self.outcome.spoilt.get_or_insert((self.outcome.steps, result.sources));
        }
    }

    fn refuse(&mut self, step: &Lanewise, lane: u32, cell: Cell) -> Fault {
        self.outcome.loose |= cell.taint.contains(Taint::LOOSE);
        match step.args.get(1) {
            Some(&(slot, stride)) => {
                Fault::undefined("a division by zero or overflow", self.get(slot.plus(lane * stride)))
            }
            None => Fault::undefined("a float out of range is made an integer", cell),
        }
    }

    /// An op has gone both ways when a test has been true and false, a choice has taken its first operand and
    /// another, or anything else has had a defined result with no operand zero.
    fn note_goal(&mut self, step: &Lanewise, lane: u32, lanes: [u64; 4], cell: Cell) {
        let way = match step.result.scalar.kind {
            Kind::Bool => cell.bits != 0,
            _ if chooses(step.op) => cell.bits == lanes[0],
            _ => !lanes[..step.args.len()].contains(&0),
        };
        let is_firm = !cell.taint.intersects(Taint::SPOILT);
        let has_zero = !way && is_firm && step.result.scalar.kind != Kind::Bool && !chooses(step.op);
        let guards = if has_zero { self.sources_of_zeros(step, lane) } else { cell.sources };
        let goals = &mut self.outcome.goals[self.program.blocks.len() + step.goal as usize..][..2];
        goals[usize::from(way)].reached |= is_firm;
        goals[usize::from(!(way && is_firm))].guards |= guards;
    }

    /// A zero that no input flows into, such as a loop counter, is what the branches made it.
    fn sources_of_zeros(&self, step: &Lanewise, lane: u32) -> u32 {
        let operands = step.args.iter().map(|&(slot, stride)| self.get(slot.plus(lane * stride)));
        let blame = |zero: Cell| if zero.sources == 0 { self.deciding } else { zero.sources };
        operands.filter(|operand| operand.bits == 0).fold(0, |all, zero| all | blame(zero))
    }

    /// A lane with an undefined operand.
    fn with_undefined(&self, step: &Lanewise, lane: u32, taint: &mut Taint) -> Result<u64, Undefined> {
        let operand = |index: usize| self.get(step.args[index].0.plus(lane * step.args[index].1));
        if matches!(step.op, Op::FSelLt | Op::FSelLe | Op::FSelEq | Op::ISelLt | Op::ISelLe | Op::ISelEq) {
            // As in a `select`, the side that is not chosen does not matter.
            let chosen = operand(one_lane(step, [operand(0).bits, 1, 2, 0])? as usize).after(operand(0));
            *taint = chosen.taint;
            return Ok(chosen.bits);
        }
        let absorbing = match step.op {
            op if op.is_division() && operand(1).bits == 0 => return Err(Undefined::Behaviour),
            // A product becomes a shift or a select, which would not hide the operand, so only the second shader's does.
            Op::IMul if !self.settings.reference => 0,
            Op::And => 0,
            Op::Or => step.from.mask(),
            _ => return Err(Undefined::Value),
        };
        let decisive = [operand(0), operand(1)].into_iter().find(|cell| !cell.is_undefined() && cell.bits == absorbing);
        *taint = decisive.ok_or(Undefined::Value)?.taint;
        // Two tests may become one test of a maximum, which hides the operand as well, in a way that is not followed.
        if self.settings.reference && step.from == Scalar::BOOL {
            *taint |= Taint::LOOSE;
        }
        Ok(absorbing)
    }

    pub fn granted(&self, freedoms: Freedoms) -> Freedoms {
        if self.settings.freedoms { freedoms } else { Freedoms::empty() }
    }

    fn float_lane(
        &mut self,
        step: &Lanewise,
        mut lanes: [u64; 4],
        cells: &[Cell; 4],
        cell: &mut Cell,
    ) -> Result<u64, Undefined> {
        let taint = &mut cell.taint;
        let (op, from, to, freedoms) = (step.op, step.from, step.result.scalar, self.granted(step.freedoms));
        // Reversed edges are undefined on paper, but every driver follows the formula, and many shaders rely on it.
        if op == Op::SmoothStep && from.decode(lanes[0]) > from.decode(lanes[1]) {
            lanes = lanes.map(|lane| lane ^ from.sign_bit());
        }
        let is_pinned = self.amplify(step, &mut lanes);
        let operands = &mut lanes[..step.args.len()];
        let is_cautious = self.settings.cautious;
        if is_cautious {
            *taint |= cells[..operands.len()].iter().map(|&cell| cautious::of_operand(op, from, to, cell)).collect();
        } else if self.settings.reference && operands.iter().any(|&lane| !from.decode(lane).is_finite()) {
            let has_nan = operands.iter().any(|&lane| from.decode(lane).is_nan());
            let is_free = match op {
                Op::IsNan | Op::IsInf => false,
                Op::FMin | Op::FMax | Op::FClamp => has_nan,
                _ if has_nan => freedoms.contains(Freedoms::NNAN),
                _ => freedoms.contains(Freedoms::NINF) && !chooses(op),
            };
            taint.set(Taint::LOOSE, is_free || taint.contains(Taint::LOOSE));
        }
        if freedoms.is_empty() {
            return one_lane(step, lanes);
        }
        let is_plain =
            matches!(op, Op::FAdd | Op::FSub | Op::FMul) && operands.iter().all(|&lane| is_short(from, lane));
        let is_inexact = rounds(op) && freedoms.intersects(Freedoms::REARRANGE) && !is_plain;
        let (mut doubt, mut lost) = (0.0, [0; 4]);
        if self.settings.noise.is_some() && !is_pinned {
            lost = cells.map(|cell| cell.lost);
            doubt = largest_term(op, from, operands, lost);
            // Two tests of the same values may go different ways.
            let moment = if to.is_float() { 0 } else { self.outcome.steps };
            self.key_noise(op, operands.iter().copied().chain([moment]));
            let (is_sum, was_rounded) = (matches!(op, Op::FAdd | Op::FSub), taint.contains(Taint::INEXACT));
            let jitter = is_inexact || was_rounded && freedoms.contains(Freedoms::REASSOC) && op == Op::Fract;
            for (lane, operand) in operands.iter_mut().zip(cells) {
                *lane = match (is_cautious, operand.taint.contains(Taint::INEXACT)) {
                    // Operands that are equal here may have been rounded in different ways.
                    (true, true) => self.disturb(from, *lane, freedoms, jitter || step.args.len() > 1 && !is_plain),
                    (true, false) if *lane == 0 && operand.sources != 0 => 0,
                    _ => self.disturb(from, *lane, freedoms, jitter && !(is_cautious && is_sum)),
                };
            }
            if is_inexact && is_sum && (was_rounded || !is_cautious) || was_rounded && to == Scalar::BOOL {
                self.snap(op, from, operands, doubt);
            }
        }
        let bits = one_lane(step, lanes)?;
        if !to.is_float() {
            return Ok(bits);
        }
        if self.settings.noise.is_some() && (!is_plain || lost != [0; 4]) {
            cell.lost =
                if may_cancel(op) { lost_bits(doubt, to.decode(bits)) } else { lost.into_iter().fold(0, u8::max) };
        }
        let scales = matches!(op, Op::FMul | Op::FDiv | Op::Exp | Op::Exp2 | Op::Pow | Op::Ex2 | Op::Rcp | Op::FScale);
        let may_underflow = scales && lanes[..step.args.len()].iter().all(|&lane| from.decode(lane) != 0.0);
        let is_finite = op != Op::FDiv || from.decode(lanes[1]) != 0.0;
        if rounds(op) || op == Op::FConvert {
            let is_finite = is_finite && lanes[..step.args.len()].iter().all(|&lane| from.decode(lane).is_finite());
            // The products inside a blend can both overflow, and then leave a NaN.
            let overflows = op == Op::Mix && is_finite && to.decode(bits).is_nan();
            let shown = if overflows { to.encode(f64::INFINITY) } else { bits };
            *taint |= self.range_taint(to, shown, freedoms, is_finite, may_underflow);
        }
        taint.set(Taint::INEXACT, is_inexact || taint.contains(Taint::INEXACT));
        if is_cautious {
            *taint = cautious::settled(*taint, to, bits);
            let underflows = may_underflow && is_finite && to.decode(bits).abs() < to.least_normal();
            if let Some(random) = self.random().filter(|_| underflows) {
                return Ok(bits & to.sign_bit() | to.encode((random % 2) as f64 * to.least_normal()));
            }
        }
        Ok(self.disturb(to, bits, freedoms, is_inexact))
    }

    /// A result that has left the range of its type is loose. In the second shader that holds only for overflow and
    /// underflow, which regrouping may bring about.
    fn range_taint(
        &self,
        scalar: Scalar,
        lane: u64,
        freedoms: Freedoms,
        from_finite: bool,
        may_underflow: bool,
    ) -> Taint {
        let (value, regroups) = (scalar.decode(lane), freedoms.intersects(Freedoms::REARRANGE));
        if self.settings.cautious {
            return cautious::of_result(value, from_finite);
        }
        let is_loose = match value.abs() {
            size if size < scalar.least_normal() => regroups && may_underflow,
            size if size.is_finite() => false,
            _ if self.settings.reference && freedoms.intersects(Freedoms::NNAN | Freedoms::NINF) => true,
            _ => regroups && from_finite && value.is_infinite(),
        };
        if is_loose { Taint::LOOSE } else { Taint::empty() }
    }

    fn random(&mut self) -> Option<u64> {
        let state = self.settings.noise.as_mut()?;
        *state = mix(*state, 0);
        Some(*state)
    }

    fn strength(&self, scalar: Scalar) -> u64 {
        if self.settings.cautious { CAUTION[usize::from(scalar.bits > 16)] } else { 1 }
    }

    /// With noise: `lane` moved a little if `jitter`, and with either sign if it is a zero whose sign is free.
    pub fn disturb(&mut self, scalar: Scalar, lane: u64, freedoms: Freedoms, jitter: bool) -> u64 {
        let Some(random) = self.random() else { return lane };
        let value = scalar.decode(lane);
        if value == 0.0 && freedoms.contains(Freedoms::NSZ) {
            return random & scalar.sign_bit();
        }
        let reach = if scalar.bits == 16 { 1 } else { 4 } * self.strength(scalar);
        let units = (random % (2 * reach + 1)) as f64 - reach as f64;
        if jitter && value.is_finite() { scalar.encode(value * (1.0 + units * scalar.epsilon())) } else { lane }
    }

    /// Sometimes makes two operands that nearly cancel do so exactly, which noise alone would seldom hit.
    /// `doubt` is the size of the largest term whose rounding error they carry.
    fn snap(&mut self, op: Op, scalar: Scalar, operands: &mut [u64], doubt: f64) {
        let &mut [a, ref mut b] = operands else { return };
        let twin = if op == Op::FAdd { a ^ scalar.sign_bit() } else { a };
        let gap = (scalar.decode(twin) - scalar.decode(*b)).abs();
        let near = NEAR * self.strength(scalar) as f64;
        if gap <= near * scalar.epsilon() * doubt && self.random().is_some_and(|random| random % 3 == 0) {
            *b = twin;
        }
    }

    pub fn whole(&mut self, step: &Whole) -> Result<(), Fault> {
        let computes = step.result.scalar.is_float() && !step.op.keeps_bits() && step.op != Op::UnpackHalf2x16;
        let freedoms = if computes { self.granted(step.freedoms) } else { Freedoms::empty() };
        let is_inexact = freedoms.intersects(Freedoms::REARRANGE);
        let (mut origin, mut data, mut is_finite) = (Cell::new(0), SmallVec::<[Datum; 3]>::new(), true);
        let mut doubt = 1.0;
        for &(slot, shape) in &step.args {
            let (mut datum, mut largest) = (Datum { shape, lanes: SmallVec::new(), undefined: 0 }, 0.0);
            for lane in 0..shape.lanes() {
                let cell = self.get(slot.plus(lane as u32));
                origin = origin.after(Cell { taint: cell.taint - Taint::UNDEFINED, ..cell });
                datum.undefined |= u16::from(cell.is_undefined()) << lane;
                if is_inexact && self.settings.noise.is_some() && shape.scalar.is_float() {
                    largest = doubt_of(shape.scalar.decode(cell.bits), cell.lost).max(largest);
                }
                if computes && self.settings.cautious && shape.scalar.is_float() {
                    // These ops have no rule for the infinity from a pole.
                    let operand = Cell { taint: cell.taint - Taint::POLE, ..cell };
                    origin.taint |= cautious::of_operand(step.op, shape.scalar, step.result.scalar, operand);
                }
                datum.lanes.push(cell.bits);
            }
            if shape.scalar.is_float() {
                is_finite &= datum.floats().all(f64::is_finite);
                // Nothing says which NaN an operation gives.
                let shows_nan = matches!(step.op.signature(), Signature::Reinterpret | Signature::Fixed(..))
                    && self.settings.reference
                    && datum.floats().any(f64::is_nan);
                origin.taint.set(Taint::LOOSE, shows_nan || origin.taint.contains(Taint::LOOSE));
            }
            self.outcome.steps += shape.lanes() as u64;
            doubt *= largest;
            data.push(datum);
        }
        if computes && self.settings.noise.is_some() {
            self.key_noise(step.op, data.iter().flat_map(|datum| datum.lanes.iter().copied()));
            let jitter = is_inexact && !self.adds_translations(step.op, &data);
            for Datum { shape, lanes, .. } in data.iter_mut().filter(|datum| datum.shape.scalar.is_float()) {
                lanes.iter_mut().for_each(|lane| *lane = self.disturb(shape.scalar, *lane, freedoms, jitter));
            }
        }
        let Ok(result) = eval(step.op, 0, step.result, &data.iter().collect::<SmallVec<[_; 3]>>()) else {
            self.outcome.loose |= origin.taint.contains(Taint::LOOSE);
            return Err(Fault::undefined("an index out of bounds", origin));
        };
        let is_free = !is_finite && self.settings.reference && freedoms.intersects(Freedoms::NNAN | Freedoms::NINF);
        origin.taint |= if is_free { Taint::LOOSE } else { Taint::empty() };
        origin.taint |= if is_inexact { Taint::INEXACT } else { Taint::empty() };
        if is_inexact && data.iter().all(|datum| datum.shape.scalar.is_float()) && self.leaves_range(step.op, &data) {
            origin.taint |= Taint::LOOSE;
        }
        for (lane, &bits) in result.lanes.iter().enumerate() {
            let mut cell = if result.undefined >> lane & 1 == 0 { Cell::new(bits) } else { Cell::UNDEFINED };
            if computes {
                cell.taint |= self.range_taint(step.result.scalar, bits, freedoms, is_finite, false);
                cell.bits = self.disturb(step.result.scalar, bits, freedoms, is_inexact);
            }
            if data.iter().all(|datum| datum.undefined == 0) {
                self.note_spoil(origin.taint, cell.after(origin));
            }
            let sums_products = matches!(step.op, Op::Dot | Op::Cross | Op::MatVec | Op::VecMat | Op::MatMul);
            let lost = if sums_products && doubt > 0.0 { lost_bits(doubt, step.result.scalar.decode(bits)) } else { 0 };
            let cell = cell.after(origin);
            let taint = if computes { cell.taint - Taint::EPSILON } else { cell.taint };
            self.set(step.out.plus(lane as u32), Cell { lost, taint, ..cell });
        }
        Ok(())
    }

    /// Whether the products inside an op on whole vectors overflow or all underflow, which its result may not show.
    fn leaves_range(&self, op: Op, data: &[Datum]) -> bool {
        let largest = |datum: &Datum| datum.floats().fold(0.0, |largest: f64, lane| largest.max(lane.abs()));
        let (scalar, first) = (data[0].shape.scalar, largest(&data[0]));
        let second = data.get(1).map_or(first, largest);
        let product = if op == Op::Distance { first.max(second) * first.max(second) } else { first * second };
        let overflows = product.is_finite() && scalar.decode(scalar.encode(4.0 * product)).is_infinite();
        overflows || product != 0.0 && product < scalar.least_normal()
    }
}
