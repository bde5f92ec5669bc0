//! The op table: every op's name, typing, commutativity, effect and SPIR-V spelling. `eval` gives the meanings.

use super::signature::{Domain::*, Signature, Signature::*};
use super::{Scalar, Shape, spv};

/// How freely an instruction may be moved, shared or dropped. Each class allows less than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// A function of its operands that is safe to run anywhere.
    Pure,
    /// A function of its operands that may be shared or dropped, but not run on a path that did not run it.
    Pinned,
    /// A derivative or implicit-LOD sample. It stays in its control flow, but a dominating twin in the same loop
    /// may replace it unless a demotion lies between them.
    Derivative,
    /// Pinned, and its result also depends on memory: a load, or a read of a storage image.
    Reads,
    /// A subgroup operation. It stays in its control flow and is never shared, but may be dropped if unused.
    Convergent,
    /// Anything else. It stays where it is, and may read and write all memory that it can reach.
    Effectful,
}

/// The SPIR-V instruction that an op is read from and written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Core(spv::Op),
    /// One opcode for integers and another for booleans.
    Logic(spv::Op, spv::Op),
    /// An instruction of `GLSL.std.450`.
    Glsl(spv::GlslStd450Op),
    /// The reader and the writer have a case for it.
    Special,
    /// An instruction of some GPU, which SPIR-V does not have.
    Machine,
}

struct Row {
    name: &'static str,
    signature: Signature,
    commutative: bool,
    effect: Effect,
    spelling: Spelling,
}

macro_rules! spelling {
    (core $op:ident) => {
        Spelling::Core(spv::Op::$op)
    };
    (logic $int:ident $bool:ident) => {
        Spelling::Logic(spv::Op::$int, spv::Op::$bool)
    };
    (glsl $op:ident) => {
        Spelling::Glsl(spv::GlslStd450Op::$op)
    };
    (special) => {
        Spelling::Special
    };
    (machine) => {
        Spelling::Machine
    };
}

macro_rules! commutative {
    () => {
        false
    };
    (commutes) => {
        true
    };
}

macro_rules! ops {
    ($($(#[doc = $doc:literal])* $op:ident $name:literal $signature:expr, $effect:ident $($commutes:ident)? [$($spelling:tt)*];)*) => {
        /// What an instruction does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op { $($(#[doc = $doc])* $op,)* }

        impl Op {
            /// Every op, in the order of their discriminants.
            pub const ALL: &[Op] = &[$(Op::$op,)*];

            /// What the manual says about it.
            #[cfg(test)]
            pub fn about(self) -> &'static str {
                [$(concat!($($doc,)* ""),)*][self as usize]
            }

            /// The op with this name in the text IR and in rules.
            pub fn named(name: &str) -> Option<Op> {
                let op = match name {
                    $($name => Op::$op,)*
                    _ => return None,
                };
                (!op.is_family()).then_some(op)
            }
        }

        static TABLE: &[Row] = &[$(Row {
            name: $name,
            signature: $signature,
            commutative: commutative!($($commutes)?),
            effect: Effect::$effect,
            spelling: spelling!($($spelling)*),
        },)*];

        /// Calls another macro with the variant and the name of every op.
        #[allow(unused_macros, reason = "build.rs shares this file")]
        macro_rules! with_ops {
            ($callback:ident) => { $callback! { $($op $name)* } };
        }
        #[allow(unused_imports, reason = "build.rs shares this file")]
        pub(crate) use with_ops;
    };
}

const WORD: Shape = Shape::vector(Scalar::I32, 1);
const TWO_FLOATS: Shape = Shape::vector(Scalar::F32, 2);
const FOUR_FLOATS: Shape = Shape::vector(Scalar::F32, 4);

ops! {
    IAdd "iadd" Same(Int, 2), Pure commutes [core IAdd];
    ISub "isub" Same(Int, 2), Pure [core ISub];
    IMul "imul" Same(Int, 2), Pure commutes [core IMul];
    INeg "ineg" Same(Int, 1), Pure [core SNegate];
    UDiv "udiv" Same(Int, 2), Pinned [core UDiv];
    SDiv "sdiv" Same(Int, 2), Pinned [core SDiv];
    UMod "umod" Same(Int, 2), Pinned [core UMod];
    /// The remainder with the dividend's sign.
    SRem "srem" Same(Int, 2), Pinned [core SRem];
    /// The remainder with the divisor's sign.
    SMod "smod" Same(Int, 2), Pinned [core SMod];
    IAbs "iabs" Same(Int, 1), Pure [glsl SAbs];
    ISign "isign" Same(Int, 1), Pure [glsl SSign];
    UMin "umin" Same(Int, 2), Pure commutes [glsl UMin];
    UMax "umax" Same(Int, 2), Pure commutes [glsl UMax];
    SMin "smin" Same(Int, 2), Pure commutes [glsl SMin];
    SMax "smax" Same(Int, 2), Pure commutes [glsl SMax];
    UClamp "uclamp" Same(Int, 3), Pure [glsl UClamp];
    SClamp "sclamp" Same(Int, 3), Pure [glsl SClamp];
    /// 1 if the unsigned sum overflows, and else 0.
    UAddCarry "uaddcarry" Same(Int, 2), Pure commutes [special];
    /// 1 if the unsigned difference is negative, and else 0.
    USubBorrow "usubborrow" Same(Int, 2), Pure [special];
    /// The dot product of the four bytes of each operand, read as signed.
    SDot "sdot" Fixed(2, WORD, WORD), Pure commutes [special];
    /// The same, read as unsigned.
    UDot "udot" Fixed(2, WORD, WORD), Pure commutes [special];
    /// The same, with the first operand's bytes signed and the second's unsigned.
    SUDot "sudot" Fixed(2, WORD, WORD), Pure [special];

    And "and" Same(Bits, 2), Pure commutes [logic BitwiseAnd LogicalAnd];
    Or "or" Same(Bits, 2), Pure commutes [logic BitwiseOr LogicalOr];
    Xor "xor" Same(Bits, 2), Pure commutes [logic BitwiseXor LogicalNotEqual];
    Not "not" Same(Bits, 1), Pure [logic Not LogicalNot];
    Shl "shl" Shift, Pure [core ShiftLeftLogical];
    UShr "ushr" Shift, Pure [core ShiftRightLogical];
    SShr "sshr" Shift, Pure [core ShiftRightArithmetic];
    Popcount "popcount" Same(Int, 1), Pure [core BitCount];
    BitRev "bitrev" Same(Int, 1), Pure [core BitReverse];
    /// The lowest set bit, or −1.
    FindLsb "findlsb" Same(Int, 1), Pure [glsl FindILsb];
    /// The highest set bit, or −1.
    FindUMsb "findumsb" Same(Int, 1), Pure [glsl FindUMsb];
    /// The highest bit that differs from the sign, or −1.
    FindSMsb "findsmsb" Same(Int, 1), Pure [glsl FindSMsb];
    /// `base, offset, count`.
    UBfe "ubfe" BitField(1), Pure [core BitFieldUExtract];
    SBfe "sbfe" BitField(1), Pure [core BitFieldSExtract];
    /// `base, insert, offset, count`.
    Bfi "bfi" BitField(2), Pure [core BitFieldInsert];

    IEq "ieq" Compare(Bits), Pure commutes [logic IEqual LogicalEqual];
    INe "ine" Compare(Int), Pure commutes [core INotEqual];
    ULt "ult" Compare(Int), Pure [core ULessThan];
    ULe "ule" Compare(Int), Pure [core ULessThanEqual];
    SLt "slt" Compare(Int), Pure [core SLessThan];
    SLe "sle" Compare(Int), Pure [core SLessThanEqual];
    /// This and the next three are false when an operand is a NaN.
    FEq "feq" Compare(Float), Pure commutes [core FOrdEqual];
    FNe "fne" Compare(Float), Pure commutes [core FOrdNotEqual];
    FLt "flt" Compare(Float), Pure [core FOrdLessThan];
    FLe "fle" Compare(Float), Pure [core FOrdLessThanEqual];
    /// This and the next three are true when an operand is a NaN.
    FUEq "fueq" Compare(Float), Pure commutes [core FUnordEqual];
    FUNe "fune" Compare(Float), Pure commutes [core FUnordNotEqual];
    FULt "fult" Compare(Float), Pure [core FUnordLessThan];
    FULe "fule" Compare(Float), Pure [core FUnordLessThanEqual];
    IsNan "isnan" Test, Pure [core IsNan];
    IsInf "isinf" Test, Pure [core IsInf];
    Any "any" Reduce(Bool, 1), Pure [core Any];
    All "all" Reduce(Bool, 1), Pure [core All];
    /// `condition, if true, if false`. Vectors are chosen lane by lane; all else takes a scalar condition.
    Select "select" Choose, Pure [core Select];

    FAdd "fadd" Same(Float, 2), Pure commutes [core FAdd];
    FSub "fsub" Same(Float, 2), Pure [core FSub];
    FMul "fmul" Same(Float, 2), Pure commutes [core FMul];
    FDiv "fdiv" Same(Float, 2), Pure [core FDiv];
    FNeg "fneg" Same(Float, 1), Pure [core FNegate];
    /// The remainder with the dividend's sign.
    FRem "frem" Same(Float, 2), Pure [core FRem];
    /// The remainder with the divisor's sign.
    FMod "fmod" Same(Float, 2), Pure [core FMod];
    /// `a * b + c`. A driver may round the product or not; folding does not.
    FFma "ffma" Same(Float, 3), Pure commutes [glsl Fma];
    FAbs "fabs" Same(Float, 1), Pure [glsl FAbs];
    FSign "fsign" Same(Float, 1), Pure [glsl FSign];
    Floor "floor" Same(Float, 1), Pure [glsl Floor];
    Ceil "ceil" Same(Float, 1), Pure [glsl Ceil];
    FTrunc "ftrunc" Same(Float, 1), Pure [glsl Trunc];
    /// A driver may round ties either way.
    Round "round" Same(Float, 1), Pure [glsl Round];
    RoundEven "roundeven" Same(Float, 1), Pure [glsl RoundEven];
    Fract "fract" Same(Float, 1), Pure [glsl Fract];
    /// Given a NaN, a driver may return either operand; folding returns the other one.
    FMin "fmin" Same(Float, 2), Pure commutes [glsl FMin];
    FMax "fmax" Same(Float, 2), Pure commutes [glsl FMax];
    /// Given a NaN, the other operand.
    NMin "nmin" Same(Float, 2), Pure commutes [glsl NMin];
    NMax "nmax" Same(Float, 2), Pure commutes [glsl NMax];
    FClamp "fclamp" Same(Float, 3), Pure [glsl FClamp];
    NClamp "nclamp" Same(Float, 3), Pure [glsl NClamp];
    /// `x, y, a`: `x * (1 - a) + y * a`.
    Mix "mix" Same(Float, 3), Pure [glsl FMix];
    /// `edge, x`.
    Step "step" Same(Float, 2), Pure [glsl Step];
    /// `edge0, edge1, x`.
    SmoothStep "smoothstep" Same(Float, 3), Pure [glsl SmoothStep];
    Sqrt "sqrt" Same(Float, 1), Pure [glsl Sqrt];
    Rsqrt "rsqrt" Same(Float, 1), Pure [glsl InverseSqrt];
    Exp "exp" Same(Float, 1), Pure [glsl Exp];
    Exp2 "exp2" Same(Float, 1), Pure [glsl Exp2];
    Log "log" Same(Float, 1), Pure [glsl Log];
    Log2 "log2" Same(Float, 1), Pure [glsl Log2];
    Pow "pow" Same(Float, 2), Pure [glsl Pow];
    Sin "sin" Same(Float, 1), Pure [glsl Sin];
    Cos "cos" Same(Float, 1), Pure [glsl Cos];
    Tan "tan" Same(Float, 1), Pure [glsl Tan];
    Asin "asin" Same(Float, 1), Pure [glsl Asin];
    Acos "acos" Same(Float, 1), Pure [glsl Acos];
    Atan "atan" Same(Float, 1), Pure [glsl Atan];
    /// `y, x`.
    Atan2 "atan2" Same(Float, 2), Pure [glsl Atan2];
    Sinh "sinh" Same(Float, 1), Pure [glsl Sinh];
    Cosh "cosh" Same(Float, 1), Pure [glsl Cosh];
    Tanh "tanh" Same(Float, 1), Pure [glsl Tanh];
    Asinh "asinh" Same(Float, 1), Pure [glsl Asinh];
    Acosh "acosh" Same(Float, 1), Pure [glsl Acosh];
    Atanh "atanh" Same(Float, 1), Pure [glsl Atanh];
    Radians "radians" Same(Float, 1), Pure [glsl Radians];
    Degrees "degrees" Same(Float, 1), Pure [glsl Degrees];
    /// `x, n`: `x` times 2 to the signed integer `n`.
    Ldexp "ldexp" Scale, Pure [glsl Ldexp];

    Dot "dot" Reduce(Float, 2), Pure commutes [core Dot];
    Length "length" Measure(1), Pure [glsl Length];
    Distance "distance" Measure(2), Pure commutes [glsl Distance];
    Normalize "normalize" Geometric(1), Pure [glsl Normalize];
    Cross "cross" CrossProduct, Pure [glsl Cross];
    /// `incident, normal`.
    Reflect "reflect" Geometric(2), Pure [glsl Reflect];
    /// `incident, normal, ratio`.
    Refract "refract" Refraction, Pure [glsl Refract];
    /// `normal, incident, reference`.
    FaceForward "faceforward" Geometric(3), Pure [glsl FaceForward];
    MatVec "matvec" MatrixVector, Pure [core MatrixTimesVector];
    VecMat "vecmat" VectorMatrix, Pure [core VectorTimesMatrix];
    MatMul "matmul" MatrixMatrix, Pure [core MatrixTimesMatrix];
    MatScale "matscale" MatrixScalar, Pure [core MatrixTimesScalar];
    Outer "outer" OuterProduct, Pure [core OuterProduct];
    Transpose "transpose" Transposed, Pure [core Transpose];
    Determinant "determinant" Square, Pure [glsl Determinant];

    ZExt "zext" Widen, Pure [core UConvert];
    SExt "sext" Widen, Pure [core SConvert];
    Trunc "trunc" Narrow, Pure [special];
    UToF "utof" Convert(Int, Float), Pure [core ConvertUToF];
    SToF "stof" Convert(Int, Float), Pure [core ConvertSToF];
    FToU "ftou" Convert(Float, Int), Pinned [core ConvertFToU];
    FToS "ftos" Convert(Float, Int), Pinned [core ConvertFToS];
    FConvert "fconvert" Convert(Float, Float), Pure [core FConvert];
    /// Between numeric types of one size. Low-numbered lanes hold the low bits.
    Bitcast "bitcast" Reinterpret, Pure [core Bitcast];
    PackHalf2x16 "packhalf2x16" Fixed(1, TWO_FLOATS, WORD), Pure [glsl PackHalf2x16];
    UnpackHalf2x16 "unpackhalf2x16" Fixed(1, WORD, TWO_FLOATS), Pure [glsl UnpackHalf2x16];
    PackUnorm2x16 "packunorm2x16" Fixed(1, TWO_FLOATS, WORD), Pure [glsl PackUnorm2x16];
    UnpackUnorm2x16 "unpackunorm2x16" Fixed(1, WORD, TWO_FLOATS), Pure [glsl UnpackUnorm2x16];
    PackSnorm2x16 "packsnorm2x16" Fixed(1, TWO_FLOATS, WORD), Pure [glsl PackSnorm2x16];
    UnpackSnorm2x16 "unpacksnorm2x16" Fixed(1, WORD, TWO_FLOATS), Pure [glsl UnpackSnorm2x16];
    PackUnorm4x8 "packunorm4x8" Fixed(1, FOUR_FLOATS, WORD), Pure [glsl PackUnorm4x8];
    UnpackUnorm4x8 "unpackunorm4x8" Fixed(1, WORD, FOUR_FLOATS), Pure [glsl UnpackUnorm4x8];
    PackSnorm4x8 "packsnorm4x8" Fixed(1, FOUR_FLOATS, WORD), Pure [glsl PackSnorm4x8];
    UnpackSnorm4x8 "unpacksnorm4x8" Fixed(1, WORD, FOUR_FLOATS), Pure [glsl UnpackSnorm4x8];

    /// A vector of one scalar.
    Splat "splat" Broadcast, Pure [special];
    /// A composite from exactly its parts: a vector's scalars, a matrix's columns, members or elements.
    Construct "construct" Compose, Pure [special];
    /// Part `imm` of a composite.
    Extract "extract" Project, Pure [special];
    /// `composite, part`: the composite with part `imm` replaced. In a function, a vector is constructed anew instead.
    Insert "insert" Replace, Pure [special];
    /// `vector, index`.
    ExtractDyn "extractdyn" Index, Pinned [core VectorExtractDynamic];
    /// `vector, scalar, index`.
    InsertDyn "insertdyn" Update, Pinned [core VectorInsertDynamic];

    /// Its operand.
    Copy "copy" Structural, Pure [core CopyObject];
    /// A parameter of a block. It stands in the block's `params`, not among its instructions.
    Param "param" Structural, Pinned [special];
    /// A pointer to a fresh local variable. Only the entry block has these, and no two are the same.
    Var "var" Structural, Reads [special];
    /// `base, index…`: a pointer into a composite.
    Access "access" Structural, Pinned [special];
    /// `pointer`. `imm` is the stated alignment, or 0. Accesses with other memory operands are `raw`.
    Load "load" Structural, Reads [special];
    /// `pointer, value`. `imm` is as for a load.
    Store "store" Structural, Effectful [special];
    /// A call of function `imm`.
    Call "call" Structural, Effectful [special];
    /// The SPIR-V instruction that template `imm` describes. `Decls::effect` knows which of these are harmless.
    Raw "raw" Structural, Effectful [special];

    /// Entry `imm` of the table of [instructions that involve other invocations](super::across). Only rules have this
    /// op: in a function, the instruction is `raw`.
    Across "across" Shared, Convergent [special];

    /// Instruction `imm` of those that the target file declares. It goes by its own name, and only the target knows
    /// what it computes.
    Declared "declared" Scalars, Pure [machine];
    /// `a * b + c`, with the product rounded.
    Mad "mad" Same(Float, 3), Pure commutes [machine];
    /// `a * b + c`, with the product rounded toward zero.
    MadZ "madz" Same(Float, 3), Pure commutes [machine];
    /// A product that is 0 if either factor is zero or denormal.
    FMulZ "fmulz" Same(Float, 2), Pure commutes [machine];
    /// `x, factor`: a product that the instruction which computes `x` can apply to its own result.
    FScale "fscale" Same(Float, 2), Pure [machine];
    /// Clamps to [0, 1], and sends a NaN to 0.
    FSat "fsat" Same(Float, 1), Pure [machine];
    /// This and the next three are `1 / x`, `rsqrt`, `log2` and `exp2`, defined for every operand as in IEEE 754.
    Rcp "rcp" Same(Float, 1), Pure [machine];
    Rsq "rsq" Same(Float, 1), Pure [machine];
    Lg2 "lg2" Same(Float, 1), Pure [machine];
    Ex2 "ex2" Same(Float, 1), Pure [machine];
    /// This and the next are the range reductions before `ex2`, and before `sinr` and `cosr`. They keep the value.
    PreEx2 "preex2" Same(Float, 1), Pure [machine];
    PreSin "presin" Same(Float, 1), Pure [machine];
    /// This and the next take an angle in radians.
    SinR "sinr" Same(Float, 1), Pure [machine];
    CosR "cosr" Same(Float, 1), Pure [machine];
    /// This and the next take an angle in turns.
    SinT "sint" Same(Float, 1), Pure [machine];
    CosT "cost" Same(Float, 1), Pure [machine];
    /// This and the next are the least and the greatest of three.
    FMin3 "fmin3" Same(Float, 3), Pure commutes [machine];
    FMax3 "fmax3" Same(Float, 3), Pure commutes [machine];
    /// `max(min(a, b), min(max(a, b), c))`.
    FMed3 "fmed3" Same(Float, 3), Pure commutes [machine];
    /// This and the next five take `t, a, b`, and give `a` if `t` compares so with 0, else `b`.
    FSelLt "fsellt" Same(Float, 3), Pure [machine];
    FSelLe "fselle" Same(Float, 3), Pure [machine];
    FSelEq "fseleq" Same(Float, 3), Pure [machine];
    ISelLt "isellt" Same(Int, 3), Pure [machine];
    ISelLe "iselle" Same(Int, 3), Pure [machine];
    ISelEq "iseleq" Same(Int, 3), Pure [machine];
    /// This and the next two give true as 1.0, as 1, and as −1.
    BToF "btof" Convert(Bool, Float), Pure [machine];
    BToI "btoi" Convert(Bool, Int), Pure [machine];
    BMask "bmask" Convert(Bool, Int), Pure [machine];

    /// This and the next are the high half of an unsigned and a signed product.
    UMulHi "umulhi" Same(Int, 2), Pure commutes [machine];
    SMulHi "smulhi" Same(Int, 2), Pure commutes [machine];
    /// This and the next two add `c` to `imul`, `umulhi` and `smulhi`.
    IMad "imad" Same(Int, 3), Pure commutes [machine];
    UMadHi "umadhi" Same(Int, 3), Pure commutes [machine];
    SMadHi "smadhi" Same(Int, 3), Pure commutes [machine];
    /// The product of the low 16 bits of both factors.
    UMul16 "umul16" Same(Int, 2), Pure commutes [machine];
    /// `umul16(a, b) + c`.
    UMad16 "umad16" Same(Int, 3), Pure commutes [machine];
    /// `low16(a) * (b >> 16) + c`.
    UMadH16 "umadh16" Same(Int, 3), Pure [machine];
    /// `(low16(a) * (b >> 16) << 16) + c`.
    MadSh16 "madsh16" Same(Int, 3), Pure [machine];
    /// This and the next two multiply all of `a` by 16 bits of `b`: the low ones, the low ones with their sign,
    /// and those above them.
    UMulW "umulw" Same(Int, 2), Pure [machine];
    SMulW "smulw" Same(Int, 2), Pure [machine];
    UMulWH "umulwh" Same(Int, 2), Pure [machine];
    /// The product of the low 24 bits of both factors.
    UMul24 "umul24" Same(Int, 2), Pure commutes [machine];
    /// `umul24(a, b) + c`.
    UMad24 "umad24" Same(Int, 3), Pure commutes [machine];
    /// The distance between `a` and `b` as signed numbers, plus `c`.
    Sad "sad" Same(Int, 3), Pure commutes [machine];
    /// The same as unsigned numbers.
    USad "usad" Same(Int, 3), Pure commutes [machine];
    /// `a + b + c`.
    Add3 "add3" Same(Int, 3), Pure commutes [machine];
    /// This and the next two are shifts. They and the three fused shifts take their amounts modulo the width.
    ShlM "shlm" Same(Int, 2), Pure [machine];
    UShrM "ushrm" Same(Int, 2), Pure [machine];
    SShrM "sshrm" Same(Int, 2), Pure [machine];
    /// Rotates left, by an amount modulo the width.
    RotL "rotl" Same(Int, 2), Pure [machine];
    /// Rotates right, by an amount modulo the width.
    RotR "rotr" Same(Int, 2), Pure [machine];
    /// `(a << b) + c`.
    ShlAdd "shladd" Same(Int, 3), Pure [machine];
    /// `(a + b) << c`.
    AddShl "addshl" Same(Int, 3), Pure commutes [machine];
    /// `a << b | c`.
    ShlOr "shlor" Same(Int, 3), Pure [machine];
    /// `a & b | c`.
    AndOr "andor" Same(Int, 3), Pure commutes [machine];
    /// This and the next combine three operands.
    Or3 "or3" Same(Int, 3), Pure commutes [machine];
    Xor3 "xor3" Same(Int, 3), Pure commutes [machine];
    /// `(a ^ b) + c`.
    XorAdd "xoradd" Same(Int, 3), Pure commutes [machine];
    /// `a & b | !a & c`.
    BitSel "bitsel" Same(Int, 3), Pure [machine];
    /// This and the next five are the least, the greatest and the median of three, as unsigned and as signed.
    UMin3 "umin3" Same(Int, 3), Pure commutes [machine];
    UMax3 "umax3" Same(Int, 3), Pure commutes [machine];
    UMed3 "umed3" Same(Int, 3), Pure commutes [machine];
    SMin3 "smin3" Same(Int, 3), Pure commutes [machine];
    SMax3 "smax3" Same(Int, 3), Pure commutes [machine];
    SMed3 "smed3" Same(Int, 3), Pure commutes [machine];
}

impl Op {
    fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn signature(self) -> Signature {
        self.row().signature
    }

    /// Whether the first two operands may be swapped.
    pub fn is_commutative(self) -> bool {
        self.row().commutative
    }

    /// The most that an instruction with this op can do. `Decls::effect` is exact for a given instruction.
    pub fn effect(self) -> Effect {
        self.row().effect
    }

    pub fn spelling(self) -> Spelling {
        self.row().spelling
    }

    /// Whether `eval` gives this op a meaning on numeric values.
    pub fn is_numeric(self) -> bool {
        !matches!(self.signature(), Structural)
    }

    /// Whether it only moves bits, and so costs a GPU nothing and rounds nothing.
    pub fn is_move(self) -> bool {
        matches!(self, Op::Splat | Op::Construct | Op::Extract | Op::Insert | Op::Copy | Op::Bitcast)
    }

    /// Whether its result is only bits of its operands, which no float mode changes.
    pub fn keeps_bits(self) -> bool {
        self.is_move() || matches!(self, Op::Select | Op::ExtractDyn | Op::InsertDyn | Op::Transpose)
    }

    /// Whether a numeric op's `imm` is part of what it computes.
    pub fn has_index(self) -> bool {
        self.has_lane() || self.is_family()
    }

    /// Whether its `imm` is the index of a part, which is written after its operands.
    pub fn has_lane(self) -> bool {
        matches!(self, Op::Extract | Op::Insert)
    }

    /// Whether it stands for a table of instructions, which go by their own names. `eval` knows none of them.
    pub fn is_family(self) -> bool {
        matches!(self, Op::Across | Op::Declared)
    }

    /// The ops on numbers that have a name and a meaning of their own.
    pub fn numeric() -> impl Iterator<Item = Op> + Clone {
        Op::ALL.iter().copied().filter(|op| op.is_numeric() && !op.is_family())
    }

    /// Whether it belongs to some GPU, and so may appear only on the way to linear IR.
    pub fn is_machine(self) -> bool {
        self.spelling() == Spelling::Machine
    }

    pub fn is_division(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod)
    }
}

impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
