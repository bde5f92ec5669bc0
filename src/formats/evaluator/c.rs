//! An evaluator as a header for C99 or C++. It needs only the standard library, and has no undefined behaviour.

use crate::ir::{Kind, Op, Scalar};
use crate::passes::uniforms::{Hoisted, Program, Source, Step};

/// Shared by all evaluators that one program includes.
const HELPERS: &str = "\
#ifndef EGGSHADE_EVALUATOR_HELPERS
#define EGGSHADE_EVALUATOR_HELPERS
static inline uint32_t eggshade_read(const void *bytes, size_t offset) {
    uint32_t word;
    memcpy(&word, (const unsigned char *)bytes + offset, 4);
    return word;
}
static inline uint32_t eggshade_bits(float value) {
    return eggshade_read(&value, 0);
}
static inline float eggshade_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value;
}
static inline uint32_t eggshade_highest_bit(uint32_t word) {
    uint32_t bit = 0xffffffffu;
    for (; word != 0; word >>= 1) bit++;
    return bit;
}
#endif
";

pub fn c_header(Hoisted { binding: (set, binding), program }: &Hoisted, name: &str) -> String {
    let name = identifier(name);
    let (upper, size) = (name.to_ascii_uppercase(), 4 * program.words.len());
    let parameters: Vec<String> = program.sources.iter().map(parameter).collect();
    let mut text =
        format!("/* Written by eggshade. {name}_evaluate fills the block of a shader's hoisted uniforms.\n *\n");
    for (source, parameter) in program.sources.iter().zip(&parameters) {
        let called = source.name.as_ref().map_or(String::new(), |name| format!(" ({})", identifier(name)));
        text += &format!(" * {parameter}{called}: at least {} bytes, from the start\n", source.size);
    }
    text += &format!(
        " * hoisted: receives {size} bytes, to be bound as a uniform buffer at set {set}, binding {binding}\n */\n\
         #ifndef {upper}_EVALUATOR_H\n#define {upper}_EVALUATOR_H\n\n\
         #include <math.h>\n#include <stdint.h>\n#include <string.h>\n\n\
         #define {upper}_HOISTED_SET {set}\n#define {upper}_HOISTED_BINDING {binding}\n\
         #define {upper}_HOISTED_SIZE {size}\n\n{HELPERS}\n\
         static inline void {name}_evaluate({}void *hoisted) {{\n",
        parameters.iter().map(|parameter| format!("const void *{parameter}, ")).collect::<String>()
    );
    for (id, (step, scalar)) in program.steps.iter().enumerate() {
        let ty = ["int", "uint32_t", "float"][scalar.kind as usize];
        text += &format!("    const {ty} v{id} = {};\n", expression(program, &parameters, step, *scalar));
    }
    text += "    const uint32_t words[] = {\n";
    for word in &program.words {
        text += &match *word {
            Some(id) if program.scalar(id).is_float() => format!("        eggshade_bits(v{id}),\n"),
            Some(id) => format!("        v{id},\n"),
            None => "        0u,\n".into(),
        };
    }
    text + "    };\n    memcpy(hoisted, words, sizeof words);\n}\n\n#endif\n"
}

fn identifier(name: &str) -> String {
    let name: String = name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
    if name.starts_with(|letter: char| letter.is_ascii_alphabetic()) { name } else { format!("shader_{name}") }
}

fn parameter(source: &Source) -> String {
    source.binding.map_or("push_constants".into(), |(set, binding)| format!("set{set}_binding{binding}"))
}

fn expression(program: &Program, parameters: &[String], step: &Step, scalar: Scalar) -> String {
    let typed = |word: String| if scalar.is_float() { format!("eggshade_float({word})") } else { word };
    match step {
        Step::Input { source, offset } => typed(format!("eggshade_read({}, {offset})", parameters[*source])),
        &Step::Constant(bits) => match scalar.kind {
            Kind::Float if f32::from_bits(bits).is_finite() => format!("{:?}f", f32::from_bits(bits)),
            Kind::Bool => bits.to_string(),
            _ => typed(format!("{bits}u")),
        },
        Step::Op(op, operands) => {
            let form = form(*op, program.scalar(operands[0]).kind).to_owned();
            operands.iter().zip(["$a", "$b", "$c"]).fold(form, |form, (id, hole)| form.replace(hole, &format!("v{id}")))
        }
    }
}

/// The C for an op, with `$a`, `$b` and `$c` for its operands. `first` is the kind of `$a`.
fn form(op: Op, first: Kind) -> &'static str {
    use Op::*;
    match op {
        IAdd | FAdd => "$a + $b",
        ISub | FSub => "$a - $b",
        IMul | FMul => "$a * $b",
        UDiv | FDiv => "$a / $b",
        UMod => "$a % $b",
        SDiv => "(uint32_t)((int32_t)$a / (int32_t)$b)",
        SRem => "(uint32_t)((int32_t)$a % (int32_t)$b)",
        INeg => "0u - $a",
        IAbs => "(int32_t)$a < 0 ? 0u - $a : $a",
        UMin => "$a < $b ? $a : $b",
        UMax => "$a < $b ? $b : $a",
        SMin => "(int32_t)$a < (int32_t)$b ? $a : $b",
        SMax => "(int32_t)$a < (int32_t)$b ? $b : $a",
        And => "$a & $b",
        Or => "$a | $b",
        Xor => "$a ^ $b",
        Not if first == Kind::Bool => "!$a",
        Not => "~$a",
        Shl => "$a << $b",
        UShr => "$a >> $b",
        SShr => "(int32_t)$a < 0 ? ~(~$a >> $b) : $a >> $b",
        FindUMsb => "eggshade_highest_bit($a)",
        IEq | FEq => "$a == $b",
        INe | FUNe => "$a != $b",
        ULt | FLt => "$a < $b",
        ULe | FLe => "$a <= $b",
        SLt => "(int32_t)$a < (int32_t)$b",
        SLe => "(int32_t)$a <= (int32_t)$b",
        FNe => "$a < $b || $b < $a",
        FUEq => "!($a < $b || $b < $a)",
        FULt => "!($b <= $a)",
        FULe => "!($b < $a)",
        Select => "$a ? $b : $c",
        FNeg => "-$a",
        FAbs => "fabsf($a)",
        FSign => "$a < 0.0f ? -1.0f : $a > 0.0f ? 1.0f : 0.0f",
        Floor => "floorf($a)",
        Ceil => "ceilf($a)",
        FTrunc => "truncf($a)",
        RoundEven => "nearbyintf($a)",
        FMin | NMin => "fminf($a, $b)",
        FMax | NMax => "fmaxf($a, $b)",
        Sqrt => "sqrtf($a)",
        Rsqrt => "1.0f / sqrtf($a)",
        Exp => "expf($a)",
        Exp2 => "exp2f($a)",
        Log => "logf($a)",
        Log2 => "log2f($a)",
        Pow => "powf($a, $b)",
        Sin => "sinf($a)",
        Cos => "cosf($a)",
        Tan => "tanf($a)",
        Asin => "asinf($a)",
        Acos => "acosf($a)",
        Atan => "atanf($a)",
        Atan2 => "atan2f($a, $b)",
        Tanh => "tanhf($a)",
        UToF => "(float)$a",
        SToF => "(float)(int32_t)$a",
        FToU => "(uint32_t)$a",
        FToS => "(uint32_t)(int32_t)$a",
        Bitcast if first == Kind::Float => "eggshade_bits($a)",
        Bitcast => "eggshade_float($a)",
        _ => unreachable!("an evaluator has no `{op}`"),
    }
}
