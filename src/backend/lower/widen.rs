//! Widens 8-bit and 16-bit ops to 32 bits, for a GPU that can only convert to and from the narrow types.

use super::expand::Job;
use super::unsupported;
use crate::ir::{Kind, Op, Scalar, Value};
use crate::semantics::interp::rounds;
use crate::support::error::Error;
use smallvec::SmallVec;

impl Job<'_, '_, '_> {
    pub(super) fn widen(&mut self, op: Op, result: Scalar, args: &[Value]) -> Result<Value, Error> {
        use Op::*;
        let narrow = self.writer.scalar(args[0]);
        let is_signed = matches!(
            op,
            SDiv | SRem
                | SMod
                | IAbs
                | ISign
                | SMin
                | SMax
                | SClamp
                | SShr
                | FindSMsb
                | SLt
                | SLe
                | SExt
                | SToF
                | SMulHi
        );
        if op.is_machine() && narrow.kind == Kind::Int && !matches!(op, UMulHi | SMulHi) {
            return Err(unsupported(format!("the target has no {}-bit `{op}`", narrow.bits)));
        }
        let wide_arg = |&arg: &Value| match self.writer.scalar(arg) {
            Scalar { bits: 1 | 32, .. } => Ok(arg),
            Scalar { kind: Kind::Float, .. } => self.op(FConvert, Scalar::F32, &[arg]),
            _ => self.op(if is_signed { SExt } else { ZExt }, Scalar::I32, &[arg]),
        };
        let args: SmallVec<[Value; 4]> = args.iter().map(wide_arg).collect::<Result<_, _>>()?;
        let wide = if result == Scalar::BOOL { result } else { Scalar { bits: 32, ..result } };
        let value = match op {
            ZExt | SExt | Trunc => args[0],
            UMulHi | SMulHi => self.shifted_down(IMul, &args, narrow.bits)?,
            BitRev => self.shifted_down(BitRev, &args, 32 - narrow.bits)?,
            _ => self.op(op, wide, &args)?,
        };
        match result.kind {
            Kind::Bool => Ok(value),
            Kind::Int => self.op(Trunc, result, &[value]),
            // The checker lets arithmetic round differently, but not a conversion. Multiplying by 1 changes no bits,
            // and gives the widened op the same tolerance as the 16-bit op in the source.
            Kind::Float if self.expander.is_reference && rounds(op) => {
                let args = [self.op(FConvert, result, &[value])?, self.writer.constant(result, result.encode(1.0))];
                Ok(self.writer.op(FMul, result, &args))
            }
            Kind::Float => self.op(FConvert, result, &[value]),
        }
    }

    fn shifted_down(&mut self, op: Op, args: &[Value], by: u8) -> Result<Value, Error> {
        let args = [self.op(op, Scalar::I32, args)?, self.writer.word(by.into())];
        self.op(Op::UShr, Scalar::I32, &args)
    }
}
