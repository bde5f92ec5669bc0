//! Numeric steps, as terms on scalars.

use super::state::State;
use super::{Executor, Graph, Head, Node, Obstacle};
use crate::ir::{Datum, Op, Scalar, Shape};
use crate::semantics::eval::fold;
use crate::semantics::geometry::{self, LaneBuilder, Lanes};
use crate::semantics::interp::code::{Lanewise, Whole};
use crate::semantics::interp::mix;

impl LaneBuilder for Graph {
    type Lane = Node;

    fn same(&mut self, op: Op, args: &[Node]) -> Node {
        self.apply(op, self.scalar(args[args.len() - 1]), args)
    }

    fn compare(&mut self, op: Op, a: Node, b: Node) -> Node {
        self.test(op, a, b)
    }

    fn number(&mut self, like: Node, value: u8) -> Node {
        let scalar = self.scalar(like);
        self.constant(scalar, if scalar.is_float() { scalar.encode(value.into()) } else { value.into() })
    }
}

impl Executor<'_> {
    pub(super) fn lanewise(&mut self, state: &mut State, step: &Lanewise) -> Result<(), Obstacle> {
        self.spend(step.result.rows.into())?;
        for lane in 0..u32::from(step.result.rows) {
            let args = step.args.iter().map(|&(slot, stride)| self.number(state, slot.plus(lane * stride), step.from));
            let mut args: Lanes<Node> = args.collect::<Result<_, _>>()?;
            if step.op == Op::SmoothStep {
                // As in the interpreter, reversed edges follow the formula.
                let is_reversed = self.graph.test(Op::FLt, args[1], args[0]);
                for arg in &mut args {
                    let negated = self.graph.same(Op::FNeg, &[*arg]);
                    *arg = self.graph.select(is_reversed, negated, *arg);
                }
            }
            let result = self.graph.apply(step.op, step.result.scalar, &args);
            let traps = match step.op {
                Op::FToU | Op::FToS => self.graph.is_undefined(result),
                op if op.is_division() => self.division_traps(op, args[0], args[1]),
                _ => Node::FALSE,
            };
            self.trap(state, traps);
            state.set_numbers(step.out.plus(lane), [result]);
        }
        Ok(())
    }

    fn division_traps(&mut self, op: Op, dividend: Node, divisor: Node) -> Node {
        let graph = &mut *self.graph;
        let (is_undefined, is_zero) = (graph.is_undefined(divisor), graph.with_constant(Op::IEq, divisor, 0));
        let may_be_zero = graph.or(is_undefined, is_zero);
        if matches!(op, Op::UDiv | Op::UMod) {
            return may_be_zero;
        }
        let is_least = graph.with_constant(Op::IEq, dividend, graph.scalar(dividend).sign_bit());
        let negates = graph.with_constant(Op::IEq, divisor, u64::MAX);
        let overflows = graph.and(is_least, negates);
        graph.or(may_be_zero, overflows)
    }

    pub(super) fn whole(&mut self, state: &mut State, step: &Whole) -> Result<(), Obstacle> {
        let mut args = Vec::<Lanes<Node>>::new();
        for &(slot, shape) in &step.args {
            let lanes = (0..shape.lanes() as u32).map(|lane| self.number(state, slot.plus(lane), shape.scalar));
            args.push(lanes.collect::<Result<_, _>>()?);
        }
        self.spend(4 * (args[0].len() + step.result.lanes()))?;
        let first = step.args[0].1;
        let mut lanes = match step.op {
            Op::Bitcast => self.reinterpret(&args[0], step.result),
            op if op.signature().is_intrinsic() => self.intrinsic(step, &args),
            op => geometry::expand(self.graph, op, first, step.result, &args),
        };
        match step.op {
            Op::Normalize => {
                let length = geometry::expand(self.graph, Op::Length, first, step.result, &args)[0];
                let (is_zero, undefined) =
                    (self.graph.with_constant(Op::FEq, length, 0), self.graph.undefined(first.scalar));
                lanes.iter_mut().for_each(|lane| *lane = self.graph.select(is_zero, undefined, *lane));
            }
            Op::ExtractDyn | Op::InsertDyn => {
                self.check_index(state, args[args.len() - 1][0], Some(args[0].len() as u64))
            }
            _ => {}
        }
        state.set_numbers(step.out, lanes);
        Ok(())
    }

    pub(super) fn check_index(&mut self, state: &State, index: Node, count: Option<u64>) {
        let count = count.filter(|&count| count <= self.graph.scalar(index).mask());
        let is_inside = count.map_or(Node::TRUE, |count| self.graph.with_constant(Op::ULt, index, count));
        let (is_undefined, is_outside) = (self.graph.is_undefined(index), self.graph.not(is_inside));
        let is_astray = self.graph.or(is_undefined, is_outside);
        self.trap(state, is_astray);
    }

    fn reinterpret(&mut self, from: &[Node], to: Shape) -> Lanes<Node> {
        let graph = &mut *self.graph;
        let (from_bits, to_bits) = (usize::from(graph.scalar(from[0]).bits), usize::from(to.scalar.bits));
        let lane = |lane: usize| {
            let start = lane * to_bits;
            let mut joined = graph.constant(Scalar::int(to.scalar.bits), 0);
            for (index, &part) in from[start / from_bits..(start + to_bits).div_ceil(from_bits)].iter().enumerate() {
                let part = graph.cast(part, Scalar::int(from_bits as u8));
                let part = graph.with_constant(Op::UShr, part, (start % from_bits) as u64);
                let part = graph.resize(part, to.scalar.bits);
                let part = graph.with_constant(Op::Shl, part, (index * from_bits) as u64);
                joined = graph.same(Op::Or, &[joined, part]);
            }
            graph.cast(joined, to.scalar)
        };
        (0..to.lanes()).map(lane).collect()
    }

    /// An op that is not split into lanes is an unknown function, unless its operands are constants.
    fn intrinsic(&mut self, step: &Whole, args: &[Lanes<Node>]) -> Lanes<Node> {
        let datum = |(lanes, &(_, shape)): (&Lanes<Node>, &(_, Shape))| {
            Some(Datum::new(shape, lanes.iter().map(|&lane| self.graph.bits(lane)).collect::<Option<Vec<_>>>()?))
        };
        let data: Option<Vec<Datum>> = args.iter().zip(&step.args).map(datum).collect();
        let folded = data.and_then(|data| fold(step.op, 0, step.result, &data.iter().collect::<Vec<_>>()));
        let lane = |lane: usize| match &folded {
            Some(folded) => self.graph.constant(step.result.scalar, folded.lanes[lane]),
            None => {
                self.graph.intern(Head::Function(mix(step.op as u64, lane as u64)), step.result.scalar, &args.concat())
            }
        };
        (0..step.result.lanes()).map(lane).collect()
    }
}
