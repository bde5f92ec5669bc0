//! The ops on numbers, as expressions. WGSL has no operator that mixes signs, so operands and results are cast.

use super::{Outcome, Writer};
use crate::ir::{InstData, Kind, Op, Shape, Type, Value};

/// What prints the operands: a function's body, or the module for a constant.
pub trait Operands<'a> {
    fn writer(&mut self) -> &mut Writer<'a>;

    fn type_of(&self, value: Value) -> Type;

    fn value(&mut self, value: Value) -> Outcome;

    /// The same, with this sign if it is an integer.
    fn with_sign(&mut self, value: Value, signed: bool) -> Outcome {
        let (ty, decls) = (self.type_of(value), self.writer().decls);
        match (decls.shape(ty), decls.datum(value)) {
            (Some(shape), _) if shape.scalar.kind != Kind::Int || decls.is_signed(ty) == signed => self.value(value),
            (_, Some(datum)) => self.writer().number(&datum, signed),
            (Some(shape), None) => self.value(value).and_then(|text| self.writer().cast(text, shape, !signed, signed)),
            (None, None) => self.value(value),
        }
    }
}

impl Writer<'_> {
    /// An integer of one sign as one of another. Any other value stays as it is.
    pub fn cast(&mut self, text: String, shape: Shape, from: bool, to: bool) -> Outcome {
        let is_needed = shape.scalar.kind == Kind::Int && from != to;
        Ok(if is_needed { format!("bitcast<{}>({text})", self.shape_name(shape, to)?) } else { text })
    }
}

/// How an op reads its integer operands, which is also the sign of an integer result.
#[derive(Clone, Copy)]
enum Sign {
    Signed,
    Unsigned,
    /// That of the result, or for a comparison that of an operand.
    Either,
}

/// `$a` to `$d` are the operands, `$B` to `$D` the same as unsigned, and `$T` the type of the result.
fn form(op: Op, operand: Shape) -> Option<(&'static str, Sign)> {
    use Op::*;
    let is_bool = operand.scalar.kind == Kind::Bool;
    let text = match op {
        IAdd | FAdd => "($a + $b)",
        ISub | FSub => "($a - $b)",
        IMul | FMul | MatVec | VecMat | MatMul | MatScale => "($a * $b)",
        UDiv | SDiv | FDiv => "($a / $b)",
        UMod | SRem | FRem => "($a % $b)",
        SMod => "($a % $b + select($T(), $b, ($a % $b != $T()) & (($a ^ $b) < $T())))",
        FMod => "($a - $b * floor($a / $b))",
        INeg | FNeg => "(- $a)",
        IAbs | FAbs => "abs($a)",
        ISign | FSign => "sign($a)",
        UMin | SMin | FMin | NMin => "min($a, $b)",
        UMax | SMax | FMax | NMax => "max($a, $b)",
        UClamp | SClamp | FClamp | NClamp => "clamp($a, $b, $c)",
        UAddCarry => "$T(($a + $b) < $a)",
        USubBorrow => "$T(($a < $b))",
        SDot => "dot4I8Packed($A, $B)",
        UDot => "dot4U8Packed($a, $b)",
        And => "($a & $b)",
        Or => "($a | $b)",
        Xor if is_bool => "($a != $b)",
        Xor => "($a ^ $b)",
        Not if is_bool => "(!$a)",
        Not => "(~$a)",
        Shl => "($a << $B)",
        UShr | SShr => "($a >> $B)",
        Popcount => "countOneBits($a)",
        BitRev => "reverseBits($a)",
        FindLsb => "firstTrailingBit($a)",
        FindUMsb | FindSMsb => "firstLeadingBit($a)",
        UBfe | SBfe => "extractBits($a, $B, $C)",
        Bfi => "insertBits($a, $b, $C, $D)",
        IEq | FEq => "($a == $b)",
        INe | FNe => "($a != $b)",
        FUNe => "(!($a == $b))",
        ULt | SLt | FLt => "($a < $b)",
        ULe | SLe | FLe => "($a <= $b)",
        FUEq => "(!(($a < $b) | ($b < $a)))",
        FULt => "(!($b <= $a))",
        FULe => "(!($b < $a))",
        IsNan if operand.scalar.bits == 32 => "((bitcast<$U>($a) & $U(0x7fffffff)) > $U(0x7f800000))",
        IsInf if operand.scalar.bits == 32 => "((bitcast<$U>($a) & $U(0x7fffffff)) == $U(0x7f800000))",
        Select => "select($c, $b, $a)",
        FFma => "fma($a, $b, $c)",
        FTrunc => "trunc($a)",
        RoundEven => "round($a)",
        Rsqrt => "inverseSqrt($a)",
        Normalize if operand.is_scalar() => "sign($a)",
        Reflect if operand.is_scalar() => "($a - 2.0 * $b * $a * $b)",
        Refract if operand.is_scalar() => "refract(vec2($a, 0), vec2($b, 0), $c).x",
        FaceForward if operand.is_scalar() => "select(- $a, $a, ($b * $c < 0.0))",
        FaceForward => "faceForward($a, $b, $c)",
        Any => "any($a)",
        All => "all($a)",
        UToF | SToF | FToU | FToS | FConvert | Splat => "$T($a)",
        Bitcast => "bitcast<$T>($a)",
        ExtractDyn => "$a[$b]",
        PackHalf2x16 => "pack2x16float($a)",
        UnpackHalf2x16 => "unpack2x16float($a)",
        PackUnorm2x16 => "pack2x16unorm($a)",
        UnpackUnorm2x16 => "unpack2x16unorm($a)",
        PackSnorm2x16 => "pack2x16snorm($a)",
        UnpackSnorm2x16 => "unpack2x16snorm($a)",
        PackUnorm4x8 => "pack4x8unorm($a)",
        UnpackUnorm4x8 => "unpack4x8unorm($a)",
        PackSnorm4x8 => "pack4x8snorm($a)",
        UnpackSnorm4x8 => "unpack4x8snorm($a)",
        Floor | Ceil | Round | Fract | Sqrt | Exp | Exp2 | Log | Log2 | Sin | Cos | Tan | Asin | Acos | Atan | Sinh
        | Cosh | Tanh | Asinh | Acosh | Atanh | Radians | Degrees | Length | Normalize | Transpose | Determinant => {
            "$N($a)"
        }
        Step | Pow | Atan2 | Ldexp | Dot | Distance | Cross | Reflect => "$N($a, $b)",
        Mix | SmoothStep | Refract => "$N($a, $b, $c)",
        _ => return None,
    };
    let sign = match op {
        INeg | SDiv | SRem | SMod | IAbs | ISign | SMin | SMax | SClamp | SDot | SShr | FindSMsb | SBfe | SLt | SLe
        | SToF | FToS | Ldexp => Sign::Signed,
        UDiv | UMod | UMin | UMax | UClamp | UAddCarry | USubBorrow | UDot | UShr | FindUMsb | UBfe | ULt | ULe
        | UToF | FToU => Sign::Unsigned,
        _ if text.contains("pack") => Sign::Unsigned,
        _ => Sign::Either,
    };
    Some((text, sign))
}

pub fn print<'a>(operands: &mut impl Operands<'a>, data: &InstData) -> Outcome {
    let decls = operands.writer().decls;
    let result = decls.shape(data.ty).filter(|shape| data.op != Op::Select || !shape.is_matrix());
    let result = result.ok_or("it selects between matrices, arrays or structs")?;
    operands.writer().shape_name(result, false)?;
    let first = decls.shape(operands.type_of(data.args[0])).unwrap_or(result);
    if data.op == Op::Outer {
        let (column, row) = (operands.value(data.args[0])?, operands.value(data.args[1])?);
        return operands
            .writer()
            .construct(data.ty, (0..result.columns).map(|at| format!("{column} * {row}[{at}]")).collect());
    }
    let (form, sign) = form(data.op, first).ok_or_else(|| format!("it has `{}` on {first}", data.op))?;
    let signed = match sign {
        Sign::Signed => true,
        Sign::Unsigned => false,
        Sign::Either if result.scalar.kind == Kind::Int => decls.is_signed(data.ty),
        Sign::Either => {
            data.args.iter().find(|arg| arg.inst().is_some()).is_some_and(|&arg| decls.is_signed(operands.type_of(arg)))
        }
    };
    let mut pieces = form.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text += &match piece.as_bytes()[0] {
            b'a' if data.op == Op::Bitcast => operands.value(data.args[0])?,
            letter @ b'a'..=b'd' => operands.with_sign(data.args[usize::from(letter - b'a')], signed)?,
            letter @ b'A'..=b'D' => operands.with_sign(data.args[usize::from(letter - b'A')], false)?,
            b'T' => operands.writer().shape_name(result, signed)?,
            b'U' => operands.writer().shape_name(Shape::vector(crate::ir::Scalar::I32, first.rows), false)?,
            _ => data.op.name().into(),
        };
        text += &piece[1..];
    }
    operands.writer().cast(text, result, signed, decls.is_signed(data.ty))
}
