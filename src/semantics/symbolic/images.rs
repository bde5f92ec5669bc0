//! Samples, fetches and derivatives.

use super::state::{Register, State};
use super::{Executor, Head, Node, Obstacle};
use crate::ir::{Op, Scalar, spv};
use crate::semantics::interp::code::RawStep;
use crate::semantics::interp::layout::Space;
use crate::semantics::interp::mix;
use crate::semantics::interp::sampling::{Filter, ImageOperands, Level, Sampling};

const HANDLE: Scalar = Scalar::int(64);

impl Executor<'_> {
    /// Whether the whole quad is here. That is so if only uniform conditions lead here, and else it is unknown.
    fn is_quad_whole(&mut self, state: &State) -> Node {
        let (mut open, mut varying) = (state.path.clone(), Vec::new());
        while let Some(condition) = open.pop() {
            match self.graph.under(Op::And, condition) {
                _ if self.graph.is_uniform(condition) || varying.contains(&condition) => {}
                Some(parts) => open.extend(parts),
                None => varying.push(condition),
            }
        }
        varying.sort_unstable();
        match (self.graph.all(varying), self.open_loop) {
            (Node::TRUE, None) => Node::TRUE,
            (condition, open_loop) => self.graph.intern(
                Head::Across(open_loop.map_or(0, |it| u64::from(it) + 1) << 16),
                Scalar::BOOL,
                &[condition],
            ),
        }
    }

    pub(super) fn derivative(&mut self, state: &State, opcode: spv::Op, of: Node) -> Node {
        use spv::Op::*;
        let parts = match opcode {
            Fwidth => [DPdx, DPdy],
            FwidthFine => [DPdxFine, DPdyFine],
            FwidthCoarse => [DPdxCoarse, DPdyCoarse],
            _ => {
                let scalar = self.graph.scalar(of);
                let (slope, undefined) =
                    (self.graph.intern(Head::Across(opcode as u64), scalar, &[of]), self.graph.undefined(scalar));
                let is_whole = self.is_quad_whole(state);
                return self.graph.select(is_whole, slope, undefined);
            }
        };
        let sizes = parts.map(|part| {
            let slope = self.derivative(state, part, of);
            self.graph.same(Op::FAbs, &[slope])
        });
        self.graph.same(Op::FAdd, &sizes)
    }

    /// The result of an instruction on images, unless it is an event or only an unknown function of its operands.
    pub(super) fn image(&mut self, state: &State, step: &RawStep) -> Result<Option<Vec<Node>>, Obstacle> {
        use spv::Op::*;
        let handle = |executor: &mut Self, index| executor.number(state, step.arg(index)?.slot, HANDLE);
        let is_sample = (ImageSampleImplicitLod as u32..=ImageDrefGather as u32).contains(&(step.raw.opcode as u32));
        Ok(Some(match step.raw.opcode {
            SampledImage => {
                let parts = [handle(self, 0)?, handle(self, 1)?];
                vec![self.graph.intern(Head::SampledImage, HANDLE, &parts)]
            }
            Image => {
                let sampled = handle(self, 0)?;
                vec![if self.graph.head(sampled) == Head::SampledImage { self.graph.args(sampled)[0] } else { sampled }]
            }
            ImageTexelPointer => {
                let (_, image) = self.pointee(step.arg(0)?)?;
                let mut operands = self.load(state, step.arg(0)?.slot, Space::Handles, image)?;
                operands.extend(self.texel(
                    state,
                    step,
                    ImageOperands { sample: Some(step.arg(2)?), ..Default::default() },
                )?);
                vec![self.graph.intern(Head::Function(step.fingerprint), HANDLE, &operands)]
            }
            ImageFetch | ImageRead => {
                let mut operands = vec![handle(self, 0)?];
                operands.extend(self.texel(state, step, ImageOperands::of(step, 2))?);
                if step.raw.opcode == ImageRead {
                    operands.push(self.number(state, self.register(Register::Epoch), Scalar::I32)?);
                }
                self.texels(step, step.raw.opcode as u64, &operands, |_| None)
            }
            opcode if is_sample || opcode == ImageQueryLod => self.sample(state, step)?,
            _ => return Ok(None),
        }))
    }

    /// The coordinates of a texel with their offset added, and its level or sample.
    fn texel(&mut self, state: &State, step: &RawStep, given: ImageOperands) -> Result<Vec<Node>, Obstacle> {
        let mut operands = self.numbers(state, step.arg(1)?)?;
        operands.truncate(self.program.image_type(step.arg(0)?.ty).lanes());
        let offset = given.offset.map(|offset| self.numbers(state, offset)).transpose()?.unwrap_or_default();
        for (coordinate, by) in operands.iter_mut().zip(offset) {
            if self.graph.scalar(by) != self.graph.scalar(*coordinate) {
                return Err(Obstacle("an offset of another width than its coordinates"));
            }
            *coordinate = self.graph.same(Op::IAdd, &[*coordinate, by]);
        }
        let zero = self.graph.word(0);
        operands.push(given.lod.or(given.sample).map_or(Ok(zero), |it| self.number(state, it.slot, Scalar::I32))?);
        operands.iter().for_each(|&operand| self.check_index(state, operand, None));
        Ok(operands)
    }

    fn sample(&mut self, state: &State, step: &RawStep) -> Result<Vec<Node>, Obstacle> {
        let sampling = Sampling::of(self.program, step)?;
        let mut coordinates = self.numbers(state, sampling.coordinates)?;
        let divisor = coordinates.get(sampling.lanes).copied().filter(|_| sampling.is_projective);
        coordinates.truncate(sampling.lanes);
        coordinates.extend(sampling.reference.map(|it| self.number(state, it.slot, Scalar::F32)).transpose()?);
        for (coordinate, divisor) in coordinates.iter_mut().zip(divisor.into_iter().cycle()) {
            if self.graph.scalar(divisor) != self.graph.scalar(*coordinate) {
                return Err(Obstacle("a reference of another width than its coordinates"));
            }
            *coordinate = self.graph.same(Op::FDiv, &[*coordinate, divisor]);
        }
        let mut operands = vec![self.number(state, step.arg(0)?.slot, HANDLE)?];
        operands.extend(&coordinates);
        for (given, scalar, count) in sampling.adjustments {
            let zeros = vec![self.graph.constant(scalar, 0); count];
            operands.extend(given.map_or(Ok(zeros), |given| self.numbers(state, given))?);
        }
        match sampling.level {
            Level::Derivatives => {
                for opcode in [spv::Op::DPdx, spv::Op::DPdy] {
                    operands
                        .extend(coordinates.iter().take(sampling.axes).map(|&it| self.derivative(state, opcode, it)));
                }
            }
            Level::Gradients([x, y]) => operands.extend([self.numbers(state, x)?, self.numbers(state, y)?].concat()),
            Level::Given(lod) => operands.extend(self.numbers(state, lod)?),
            Level::Base => {}
        }
        operands.extend(sampling.component.map(|it| self.number(state, it.slot, Scalar::I32)).transpose()?);
        Ok(self.texels(step, sampling.key(), &operands, |lane| (sampling.filter == Filter::Texel).then_some(lane)))
    }

    fn texels(&mut self, step: &RawStep, key: u64, operands: &[Node], channel: impl Fn(u8) -> Option<u8>) -> Vec<Node> {
        // These say how the channels of an integer format are widened.
        let extension = spv::ImageOperands::SIGN_EXTEND | spv::ImageOperands::ZERO_EXTEND;
        let key = mix(key, (step.raw.image_operands() & extension).bits().into());
        let texel = |(lane, scalar): (u8, Scalar)| {
            self.graph.intern(Head::Texel { key: mix(key, lane.into()), channel: channel(lane) }, scalar, operands)
        };
        (0..).zip(self.program.layouts.scalars(step.out.ty)).map(texel).collect()
    }
}
