//! The typing of numeric ops, shared by the verifier, the builder and the rule language.

use super::{Kind, Scalar, Shape};

/// The kinds of scalar that an operand may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Bool,
    Int,
    /// Integers or booleans.
    Bits,
    Float,
}

impl Domain {
    pub fn contains(self, kind: Kind) -> bool {
        match self {
            Domain::Bool => kind == Kind::Bool,
            Domain::Int => kind == Kind::Int,
            Domain::Bits => kind != Kind::Float,
            Domain::Float => kind == Kind::Float,
        }
    }

    /// Whether `shape` is a scalar or a vector of this domain.
    fn admits(self, shape: Shape) -> bool {
        self.contains(shape.scalar.kind) && !shape.is_matrix()
    }
}

/// How an op's operands and result relate. Signs are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// Lane by lane: so many operands, each like the result.
    Same(Domain, u8),
    /// Lane by lane: a value like the result, and an amount of any width.
    Shift,
    /// Lane by lane: so many values like the result, then a scalar offset and count of any width.
    BitField(u8),
    /// Lane by lane: two alike, giving booleans.
    Compare(Domain),
    /// Lane by lane: floats, giving booleans.
    Test,
    /// A condition and two values like the result.
    Choose,
    /// Lane by lane, to a wider integer.
    Widen,
    /// Lane by lane, to a narrower integer.
    Narrow,
    /// Lane by lane, to another type of scalar.
    Convert(Domain, Domain),
    /// The same number of bits.
    Reinterpret,
    /// So many vectors alike, giving their scalar.
    Reduce(Domain, u8),
    /// So many float scalars or vectors alike, giving their scalar.
    Measure(u8),
    /// So many float scalars or vectors like the result, each taken as a whole.
    Geometric(u8),
    CrossProduct,
    Refraction,
    MatrixVector,
    VectorMatrix,
    MatrixMatrix,
    MatrixScalar,
    OuterProduct,
    Transposed,
    Broadcast,
    Compose,
    Project,
    Index,
    Update,
    /// A composite and a new value for one of its parts.
    Replace,
    /// So many operands of the first shape, giving the second.
    Fixed(u8, Shape, Shape),
    /// Floats like the result, and as many integers of any width.
    Scale,
    /// A square matrix, giving its scalar.
    Square,
    /// A value like the result, and perhaps the 32-bit number of an invocation.
    Shared,
    /// One to four scalars of any types, giving a scalar.
    Scalars,
    /// Not an op on numbers: the verifier has a case for it.
    Structural,
}

impl Signature {
    /// The number of operands, unless it varies.
    pub fn arity(self) -> Option<usize> {
        use Signature::*;
        Some(match self {
            Same(_, count) | Reduce(_, count) | Measure(count) | Geometric(count) | Fixed(count, ..) => count.into(),
            BitField(count) => usize::from(count) + 2,
            Test | Widen | Narrow | Convert(..) | Reinterpret | Transposed | Broadcast | Project | Square => 1,
            Shift | Compare(_) | CrossProduct | Index | Replace | Scale => 2,
            MatrixVector | VectorMatrix | MatrixMatrix | MatrixScalar | OuterProduct => 2,
            Choose | Refraction | Update => 3,
            Compose | Shared | Scalars | Structural => return None,
        })
    }

    /// Whether lane `i` of the result depends on lane `i` of each vector operand and on no other.
    pub fn is_lanewise(self) -> bool {
        use Signature::*;
        matches!(self, Same(..) | Shift | BitField(_) | Compare(_) | Test | Choose | Widen | Narrow | Convert(..))
            || self == Scalars
    }

    /// Whether it is not split into ops on single lanes, but stays an intrinsic in a listing.
    pub fn is_intrinsic(self) -> bool {
        matches!(self, Signature::Fixed(..) | Signature::Scale | Signature::Square)
    }

    /// Whether the operands leave the result's shape open, as they do for a conversion or a splat.
    pub fn needs_result(self) -> bool {
        use Signature::*;
        matches!(self, Widen | Narrow | Convert(..) | Reinterpret | Broadcast | Scalars)
    }

    /// The result for these operands. `None` if they are ill-typed, or if [`Self::needs_result`].
    pub fn result(self, args: &[Shape]) -> Option<Shape> {
        use Signature::*;
        if self.arity().is_some_and(|arity| arity != args.len()) {
            return None;
        }
        let &first = args.first()?;
        let alike = |count: usize| args[..count].iter().all(|&arg| arg == first);
        let is_index = |arg: &Shape| arg.scalar.kind == Kind::Int && arg.is_scalar();
        let second = args.get(1).copied().unwrap_or(first);
        let floats = first.scalar.is_float() && first.scalar == second.scalar;
        let matrix = |rows, columns| Shape { scalar: first.scalar, rows, columns };
        let (fits, result) = match self {
            Same(domain, _) => (domain.admits(first) && alike(args.len()), first),
            Shift => (Domain::Int.admits(first) && Domain::Int.admits(second) && first.rows == second.rows, first),
            BitField(count) => {
                let fields = &args[count.into()..];
                (Domain::Int.admits(first) && alike(count.into()) && fields.iter().all(is_index), first)
            }
            Compare(domain) => (domain.admits(first) && alike(2), first.of(Scalar::BOOL)),
            Test => (Domain::Float.admits(first), first.of(Scalar::BOOL)),
            Choose => {
                let rows = if second.is_matrix() { 1 } else { second.rows };
                (first == Shape::vector(Scalar::BOOL, rows) && second == args[2], second)
            }
            Reduce(domain, _) => (domain.admits(first) && first.is_vector() && alike(args.len()), first.scalar.into()),
            Measure(_) => (Domain::Float.admits(first) && alike(args.len()), first.scalar.into()),
            Geometric(_) => (Domain::Float.admits(first) && alike(args.len()), first),
            CrossProduct => (Domain::Float.admits(first) && first.rows == 3 && alike(2), first),
            Refraction => (Domain::Float.admits(first) && alike(2) && args[2] == first.scalar.into(), first),
            MatrixVector => (floats && first.is_matrix() && second == matrix(first.columns, 1), matrix(first.rows, 1)),
            VectorMatrix => {
                (floats && second.is_matrix() && first == matrix(second.rows, 1), matrix(second.columns, 1))
            }
            MatrixMatrix => (
                floats && first.is_matrix() && second.is_matrix() && first.columns == second.rows,
                matrix(first.rows, second.columns),
            ),
            MatrixScalar => (floats && first.is_matrix() && second.is_scalar(), first),
            OuterProduct => (floats && first.is_vector() && second.is_vector(), matrix(first.rows, second.rows)),
            Transposed => (first.is_matrix(), matrix(first.columns, first.rows)),
            Compose => {
                let count = args.len() as u8;
                let whole = if first.is_scalar() { matrix(count, 1) } else { matrix(first.rows, count) };
                let parts = first.is_scalar() || Domain::Float.admits(first);
                ((2..=4).contains(&args.len()) && alike(args.len()) && parts, whole)
            }
            Project => (!first.is_scalar(), first.parts().0),
            Index => (first.is_vector() && is_index(&second), first.scalar.into()),
            Update => (first.is_vector() && second == first.scalar.into() && is_index(&args[2]), first),
            Replace => (!first.is_scalar() && second == first.parts().0, first),
            Fixed(_, operand, result) => (first == operand && alike(args.len()), result),
            Scale => (Domain::Float.admits(first) && Domain::Int.admits(second) && first.rows == second.rows, first),
            Square => (first.is_matrix() && first.rows == first.columns, first.scalar.into()),
            Shared => (!first.is_matrix() && args[1..].iter().all(|&id| id == Scalar::I32.into()), first),
            Widen | Narrow | Convert(..) | Reinterpret | Broadcast | Scalars | Structural => return None,
        };
        fits.then_some(result)
    }

    /// Whether these operands and this result go together. `imm` is the index of an `extract` or `insert`.
    pub fn admits(self, args: &[Shape], imm: u32, result: Shape) -> bool {
        use Signature::*;
        if !self.needs_result() {
            let is_inside = || !matches!(self, Project | Replace) || imm < args[0].parts().1.into();
            return self.result(args) == Some(result) && is_inside();
        }
        if self == Scalars {
            return (1..=4).contains(&args.len()) && args.iter().chain([&result]).all(|shape| shape.is_scalar());
        }
        let &[arg] = args else { return false };
        let converts = |from: Domain, to: Domain| from.admits(arg) && to.admits(result) && arg.rows == result.rows;
        let size = |shape: Shape| shape.lanes() * usize::from(shape.scalar.bits);
        let is_number = |shape: Shape| shape.scalar.kind != Kind::Bool && !shape.is_matrix();
        match self {
            Widen => converts(Domain::Int, Domain::Int) && arg.scalar.bits < result.scalar.bits,
            Narrow => converts(Domain::Int, Domain::Int) && arg.scalar.bits > result.scalar.bits,
            Convert(from, to) => converts(from, to) && arg != result,
            Reinterpret => is_number(arg) && is_number(result) && size(arg) == size(result),
            _ => result.is_vector() && arg == result.scalar.into(),
        }
    }
}
