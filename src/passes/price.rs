//! What an instruction roughly costs on any GPU, for choosing a shape of control flow before a target is asked.

use super::Body;
use crate::ir::{InstData, Op, Signature, Type};

/// What a division or a transcendental function costs, in simple ops.
const DEAR: usize = 4;
/// What a load from memory or an image costs.
const FETCH: usize = 8;

/// How many scalars a value of this type has. Whatever is not numeric counts as one.
pub fn lanes(body: &Body, ty: Type) -> usize {
    body.decls.shape(ty).map_or(1, |shape| shape.lanes())
}

/// In simple scalar ops.
pub fn of(body: &Body, data: &InstData) -> usize {
    use Op::*;
    let each = match data.op {
        op if op.is_move() => 0,
        FNeg | FAbs | Access => 0,
        Load | Raw | Store => return FETCH,
        IAdd | ISub | IMul | INeg | IAbs | UMin | UMax | SMin | SMax | And | Or | Xor | Not | Shl | UShr | SShr => 1,
        FAdd | FSub | FMul | FFma | FMin | FMax | NMin | NMax | FClamp | NClamp | Floor | Ceil | Fract | FTrunc => 1,
        Select | Any | All | Dot | MatVec | VecMat | UBfe | SBfe => 1,
        UToF | SToF | FToU | FToS | FConvert | ZExt | SExt | Trunc => 1,
        FDiv if data.args[1].global().is_some() => 1,
        Mix | Step | Cross | Length | UClamp | SClamp => 2,
        op if matches!(op.signature(), Signature::Compare(_) | Signature::Test) => 1,
        _ => DEAR,
    };
    let widest = data.args.iter().map(|&arg| lanes(body, body.function.type_of(body.decls, arg))).max();
    each * widest.unwrap_or(1)
}
