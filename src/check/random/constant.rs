//! Constants, mostly the ones that rules look for and that implementations get wrong.

use super::dice::Dice;
use super::program::Generator;
use crate::ir::{Decoration, Global, GlobalKind, Kind, Operand, Raw, Scalar, Type, Value, spv};
use std::f64::consts::{LN_2, PI};

/// Exact in every width, and so are their sums and products.
const PLAIN_FLOATS: [f64; 16] = [0.0, 0.0, 1.0, 1.0, 1.0, -1.0, -1.0, 2.0, 2.0, 0.5, -2.0, 3.0, 4.0, 0.25, -1.5, 2.5];
const AWKWARD_FLOATS: [f64; 8] = [-0.0, -0.0, 0.1, 1.0 / 3.0, PI, LN_2, 255.0, -1e-3];
const EXTREME_FLOATS: [f64; 6] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 8388608.0, 3e38, 1e-40];

impl Generator {
    pub fn constant(&mut self, dice: &mut Dice, ty: Type) -> Global {
        let Some(shape) = self.module.decls.shape(ty) else {
            if dice.chance(20) {
                return self.module.decls.zero(ty);
            }
            let parts = self.parts(ty).into_iter().map(|part| self.constant(dice, part)).collect();
            return self.module.decls.intern_global(ty, GlobalKind::Composite(parts));
        };
        let (first, is_splat) = (self.lane(dice, shape.scalar), dice.chance(if shape.is_matrix() { 10 } else { 65 }));
        let lane = |_| if is_splat { first } else { self.lane(dice, shape.scalar) };
        let lanes: Vec<u64> = (0..shape.lanes()).map(lane).collect();
        self.module.decls.constant(ty, &lanes)
    }

    /// Now and then a specialization constant, in a shader that has those. There is one for each 32-bit scalar type.
    pub fn spec_constant(&mut self, dice: &Dice, ty: Type) -> Option<Global> {
        let shape = self.module.decls.shape(ty).filter(|shape| shape.is_scalar() && shape.scalar.bits == 32)?;
        if !self.style.features.spec_constants || !dice.keyed(1).chance(30) {
            return None;
        }
        let id = if shape.scalar.is_float() { 2 } else { u32::from(self.module.decls.is_signed(ty)) };
        let default = Operand::Literal(self.lane(&mut self.style.dice.keyed(id.into()), shape.scalar) as u32);
        let decls = &mut self.module.decls;
        let global = decls.intern_global(ty, GlobalKind::Raw(Raw::new(spv::Op::SpecConstant, [default])));
        decls.global_notes_mut(global).decorations = vec![Decoration::new(None, spv::Decoration::SpecId, &[id])];
        Some(global)
    }

    fn lane(&self, dice: &mut Dice, scalar: Scalar) -> u64 {
        if scalar.kind == Kind::Float {
            let rare = u32::from(!self.style.portable);
            let kinds = [(40, &PLAIN_FLOATS[..]), (8 * rare, &AWKWARD_FLOATS), (rare, &EXTREME_FLOATS)];
            let floats = dice.weighted(&kinds);
            return scalar.encode(dice.pick(floats));
        }
        let power = 1 << dice.below(scalar.bits.into());
        let edges = [scalar.sign_bit(), scalar.sign_bit() - 1, u64::from(scalar.bits) - 1, 0xff];
        let (small, edge, any) = (u64::from(dice.below(10)), dice.pick(&edges), dice.next());
        let kinds = [
            (3, 0),
            (3, 1),
            (1, 2),
            (2, u64::MAX),
            (4, small),
            (1, !small),
            (2, power),
            (1, power - 1),
            (2, edge),
            (1, any),
        ];
        dice.weighted(&kinds) & scalar.mask()
    }

    /// The constant of a numeric type with these bits in every lane.
    pub fn splat(&mut self, ty: Type, lane: u64) -> Value {
        let shape = self.shape(ty);
        self.module.decls.constant(ty, &[lane & shape.scalar.mask(); 16][..shape.lanes()]).into()
    }

    pub fn word_type(&mut self) -> Type {
        self.module.decls.numeric_type(Scalar::I32.into(), false)
    }

    /// An unsigned 32-bit constant.
    pub fn word(&mut self, value: u32) -> Value {
        self.module.decls.u32_constant(value).into()
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.splat(ty, self.shape(ty).scalar.encode(value))
    }
}
