//! Lowers loads and stores to scalar accesses at byte offsets.

use super::lanes::Splitter;
use super::scalarize::Lanes;
use super::unit::View;
use super::unsupported;
use crate::analysis::layout::{Placed, stored};
use crate::backend::{Address, Res};
use crate::ir::{Freedoms, Global, Inst, InstData, Op, Scalar, TypeKind, Value};
use crate::support::error::Error;
use crate::target::Space;

struct Place {
    resource: Res,
    placed: Placed,
    offset: u32,
    index: Option<Value>,
    align: u32,
    invariant: bool,
}

impl Splitter<'_> {
    /// The lanes of a load, or none for a store. `None` if the pointer has no byte offset.
    pub fn access(&mut self, inst: Inst, data: &InstData) -> Result<Option<Lanes>, Error> {
        let Some(mut place) = self.place(data.args[0])? else { return Ok(None) };
        if data.op == Op::Load {
            return self.load(&place).map(Some);
        }
        let is_output = matches!(self.unit.interface.resources[place.resource].space, Space::Output | Space::Color);
        place.invariant = is_output && (self.denied)(inst) == Freedoms::all();
        let lanes = self.lanes(data.args[1])?;
        for ((offset, scalar), mut lane) in self.leaves(&place)?.into_iter().zip(lanes) {
            let pointer = self.pointer(&place, offset, scalar);
            let mut writer = self.writer();
            if scalar == Scalar::BOOL {
                let args = [lane, writer.word(1), writer.word(0)];
                lane = writer.same(Op::Select, &args);
            }
            let void = writer.builder.decls.void();
            writer.builder.op(Op::Store, void, &[pointer, lane]);
        }
        Ok(Some(Lanes::new()))
    }

    pub fn specialization(&mut self, global: Global) -> Result<Lanes, Error> {
        let place = self.whole(global).ok_or_else(|| unsupported("linear IR cannot hold one of the constants"))?;
        self.load(&place)
    }

    fn load(&mut self, place: &Place) -> Result<Lanes, Error> {
        let leaves = self.leaves(place)?;
        let lane = |(offset, scalar): (u32, Scalar)| {
            let pointer = self.pointer(place, offset, scalar);
            let mut writer = self.writer();
            let loaded = writer.op(Op::Load, stored(scalar), &[pointer]);
            let zero = writer.word(0);
            if scalar == Scalar::BOOL { writer.op(Op::INe, scalar, &[loaded, zero]) } else { loaded }
        };
        Ok(leaves.into_iter().map(lane).collect())
    }

    fn leaves(&self, place: &Place) -> Result<Vec<(u32, Scalar)>, Error> {
        place.placed.leaves(self.decls()).ok_or_else(|| unsupported("a value in memory has no known layout"))
    }

    fn pointer(&mut self, place: &Place, offset: u32, scalar: Scalar) -> Value {
        let &Place { resource, align, invariant, .. } = place;
        let (view, ty) = self.unit.view(View { resource, scalar: stored(scalar), align, invariant });
        let mut writer = self.writer();
        let args = [view.into(), writer.word(place.offset.wrapping_add(offset)), place.index.unwrap_or(writer.word(0))];
        writer.builder.op(Op::Access, ty, &args)
    }

    fn whole(&mut self, global: Global) -> Option<Place> {
        let resource = self.unit.resource(global)?;
        let placed = self.unit.interface.resources[resource].ty(self.decls()).into();
        Some(Place { resource, placed, offset: 0, index: None, align: Address::MAX_ALIGN, invariant: false })
    }

    fn place(&mut self, mut pointer: Value) -> Result<Option<Place>, Error> {
        let (source, mut path) = (self.source, Vec::new());
        while let Some(data) = source.defined_by(pointer, Op::Access).or_else(|| source.defined_by(pointer, Op::Copy)) {
            path.extend(data.args[1..].iter().rev());
            pointer = data.args[0];
        }
        let Some(mut place) = self.variable(pointer).and_then(|global| self.whole(global)) else { return Ok(None) };
        for &index in path.iter().rev() {
            let no_layout = || unsupported("a variable has no known layout");
            if let Some(index) = self.decls().scalar_bits(index) {
                let (offset, part) = self.part_at(place.placed, index as u32).ok_or_else(no_layout)?;
                (place.offset, place.placed) = (place.offset.wrapping_add(offset), part);
            } else {
                let (stride, part) = place.placed.elements(self.decls()).ok_or_else(no_layout)?;
                let index = self.lanes(index)?[0];
                self.step(&mut place, index, stride);
                place.placed = part;
            }
        }
        Ok(Some(place))
    }

    /// The offset and type of part `index` of a composite.
    fn part_at(&mut self, whole: Placed, index: u32) -> Option<(u32, Placed)> {
        let decls = &self.unit.interface.module.decls;
        if let TypeKind::Struct { .. } = decls.type_kind(whole.ty) {
            return *self.member_offsets.entry(whole.ty).or_insert_with(|| whole.members(decls)).get(index as usize)?;
        }
        whole.elements(decls).map(|(stride, part)| (stride.wrapping_mul(index), part))
    }

    /// Adds `index * stride` bytes to `place`. A small constant term of the index goes into the offset. Constant
    /// factors of the rest give the alignment.
    fn step(&mut self, place: &mut Place, index: Value, stride: u32) {
        let mut writer = self.writer();
        let mut index = writer.resize(index, 32, Op::SExt);
        let with_constant = |writer: &super::Writer, value: Value, op: Op| {
            let data = writer.builder.function.defined_by(value, op)?;
            let constant =
                |at: usize| Some((data.args[1 - at], writer.builder.decls.scalar_bits(data.args[at])? as u32));
            constant(1).or_else(|| constant(0).filter(|_| op.is_commutative()))
        };
        if let Some((rest, term)) = with_constant(&writer, index, Op::IAdd).filter(|&(_, term)| term < 1 << 12) {
            (index, place.offset) = (rest, place.offset.wrapping_add(term.wrapping_mul(stride)));
        }
        let factor = with_constant(&writer, index, Op::IMul).map(|(_, factor)| factor.trailing_zeros());
        let zeros = factor.or(with_constant(&writer, index, Op::Shl).map(|(_, by)| by.min(32))).unwrap_or(0);
        place.align = 1 << (stride.trailing_zeros() + zeros).min(place.align.ilog2());
        let (op, by) = if stride.is_power_of_two() { (Op::Shl, stride.ilog2()) } else { (Op::IMul, stride) };
        let by = writer.word(by);
        let bytes = if stride == 1 { index } else { writer.same(op, &[index, by]) };
        place.index = Some(place.index.map_or(bytes, |so_far| writer.same(Op::IAdd, &[so_far, bytes])));
    }
}
