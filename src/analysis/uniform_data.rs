//! What an evaluator can compute once for a whole draw, from the bytes of uniform blocks and push constants alone.

use super::alias::AliasAnalysis;
use super::layout::Placed;
use super::locals;
use crate::ir::spv::{GlslStd450Op, StorageClass};
use crate::ir::{Cfg, Decls, Effect, Function, Global, InstData, Op, Scalar, Type, TypeKind, Value};
use crate::support::hash::HashMap;

/// The scalars that a load reads: their variable, and the byte offset and type of each.
pub struct Words {
    pub variable: Global,
    pub lanes: Vec<(u32, Scalar)>,
}

impl Words {
    /// `None` unless `load` reads 32-bit numbers at constant offsets in one uniform block or the push constants.
    pub fn of(decls: &Decls, function: &Function, aliases: &mut AliasAnalysis, load: &InstData) -> Option<Words> {
        let (root, path) = locals::path(function, *load.args.first().filter(|_| load.op == Op::Load)?);
        let variable = root.global().filter(|_| is_word(decls, load.ty))?;
        let (class, block) = decls.pointer(decls.global_type(variable))?;
        let is_block = matches!(class, StorageClass::Uniform | StorageClass::PushConstant)
            && matches!(decls.type_kind(block), TypeKind::Struct { .. });
        if !is_block || !aliases.object(decls, function, root).is_constant() {
            return None;
        }
        let step = |(start, whole): (u32, Placed), &index: &Value| {
            let index = decls.scalar_bits(index).filter(|&index| Some(index) < decls.part_count(whole.ty))? as u32;
            let (offset, part) = match whole.elements(decls) {
                Some((stride, element)) => (stride.checked_mul(index)?, element),
                None => (*whole.members(decls).get(index as usize)?)?,
            };
            Some((start.checked_add(offset)?, part))
        };
        let (start, placed) = path.iter().try_fold((0, block.into()), step)?;
        let at = |(offset, scalar): (u32, Scalar)| {
            Some((start.checked_add(offset).filter(|&at| at % 4 == 0 && at < 1 << 30)?, scalar))
        };
        Some(Words { variable, lanes: placed.leaves(decls)?.into_iter().map(at).collect::<Option<_>>()? })
    }

    fn end(&self) -> u32 {
        self.lanes.iter().map(|&(offset, _)| offset + 4).max().unwrap_or(0)
    }
}

/// The loads that an evaluator may make, although it makes them all on every draw.
///
/// A buffer that the shader does not read may be unbound, and one that it reads in part may be bound short. So a load from
/// a buffer counts only if the shader is sure to read that far.
pub struct SafeLoads {
    aliases: AliasAnalysis,
    /// How many bytes of each buffer are certain to be there.
    reach: HashMap<Global, u32>,
}

impl SafeLoads {
    pub fn new(decls: &Decls, function: &Function, cfg: &Cfg) -> SafeLoads {
        let (mut aliases, mut reach) = (AliasAnalysis::default(), HashMap::<Global, u32>::default());
        let exits = cfg.order().iter().copied().filter(|&block| function.blocks[block].terminator.edges().is_empty());
        let last = exits.reduce(|a, b| cfg.common_dominator(a, b));
        let always_run = std::iter::successors(last, |&block| cfg.idom(block));
        for &inst in always_run.flat_map(|block| &function.blocks[block].insts) {
            if let Some(words) = Words::of(decls, function, &mut aliases, &function.insts[inst]) {
                let known = reach.entry(words.variable).or_default();
                *known = words.end().max(*known);
            }
        }
        SafeLoads { aliases, reach }
    }

    pub fn words(&mut self, decls: &Decls, function: &Function, load: &InstData) -> Option<Words> {
        Words::of(decls, function, &mut self.aliases, load).filter(|words| {
            matches!(decls.pointer(decls.global_type(words.variable)), Some((StorageClass::PushConstant, _)))
                || self.reach.get(&words.variable).is_some_and(|&reach| words.end() <= reach)
        })
    }
}

/// Whether it is made of booleans or of 32-bit numbers.
pub fn is_word(decls: &Decls, ty: Type) -> bool {
    decls.shape(ty).is_some_and(|shape| matches!(shape.scalar.bits, 1 | 32))
}

fn is_inverse(decls: &Decls, data: &InstData) -> bool {
    decls.template(data).and_then(|raw| raw.extended()).is_some_and(|(set, number)| {
        number == GlslStd450Op::MatrixInverse as u32 && decls.import_name(set) == Some(Decls::GLSL)
    }) && matches!(decls.shape(data.ty), Some(shape) if shape.is_matrix() && shape.rows == shape.columns)
}

/// Whether an evaluator has this op. The only raw instruction that it has is the inverse of a matrix.
pub fn is_evaluable(decls: &Decls, data: &InstData) -> bool {
    use Op::*;
    let has_op = match data.op {
        SDiv | SRem => decls.effect(data) == Effect::Pure,
        IAdd | ISub | IMul | INeg | UDiv | UMod | IAbs | UMin | UMax | SMin | SMax | UClamp | SClamp => true,
        And | Or | Xor | Not | Shl | UShr | SShr | FindUMsb | IEq | INe | ULt | ULe | SLt | SLe => true,
        FEq | FNe | FLt | FLe | FUEq | FUNe | FULt | FULe | Any | All | Select => true,
        FAdd | FSub | FMul | FDiv | FNeg | FMod | FFma | FAbs | FSign | Floor | Ceil | FTrunc | RoundEven | Fract => {
            true
        }
        FMin | FMax | NMin | NMax | FClamp | NClamp | Mix | Step | SmoothStep | Radians | Degrees => true,
        Sqrt | Rsqrt | Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Tanh => true,
        Dot | Length | Distance | Normalize | Cross | Reflect | Refract | FaceForward => true,
        MatVec | VecMat | MatMul | MatScale | Outer | Transpose | Determinant => true,
        Raw => is_inverse(decls, data),
        UToF | SToF | FToU | FToS | Bitcast | Splat | Construct | Extract | Insert => true,
        _ => false,
    };
    has_op && is_word(decls, data.ty) && !data.flags.precise && !data.flags.non_uniform
}
