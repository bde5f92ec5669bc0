//! Reads `kernels.txt`, whose first lines describe its format.

use eggshade::Module;
use std::fmt::{self, Write};

pub struct Kernel {
    line: usize,
    pub rule: &'static str,
    /// Whether the default mode should apply the rule.
    pub is_safe: bool,
    /// The type of the result.
    pub result: &'static str,
    expression: &'static str,
    /// The name, type and value of each input.
    inputs: Vec<[&'static str; 3]>,
}

pub fn all() -> Vec<Kernel> {
    let text = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/accuracy/kernels.txt")).unwrap();
    let lines = text.leak().lines().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    lines.map(|(line, number)| Kernel::parse(number, line)).collect()
}

impl Kernel {
    pub fn parse(line: usize, text: &'static str) -> Kernel {
        let fields: Vec<&str> = text.split(" | ").map(str::trim).collect();
        let &[aim, expression, inputs] = &fields[..] else { panic!("line {line} should have three fields") };
        let (safety, rule) = aim.split_once(' ').unwrap();
        let input = |input: &'static str| {
            let (declaration, value) = input.split_once(" = ").unwrap();
            let (name, ty) = declaration.split_once(": ").unwrap_or((declaration, "f32"));
            [name, ty, value]
        };
        let root = expression.split(' ').next().unwrap().trim_end_matches('~');
        let result = root.split_once(':').map_or("f32", |(_, ty)| ty);
        Kernel {
            line,
            rule,
            is_safe: safety == "safe",
            result,
            expression,
            inputs: inputs.split("; ").map(input).collect(),
        }
    }

    pub fn has_halves(&self) -> bool {
        self.inputs.iter().any(|[_, ty, _]| ty.starts_with("f16"))
    }

    fn parameters(&self) -> impl Iterator<Item = &[&'static str; 3]> {
        self.inputs.iter().filter(|[name, ..]| !name.starts_with('@'))
    }

    /// The call of the kernel's function on its inputs.
    pub fn call(&self) -> String {
        format!("@f({})", self.parameters().map(|[_, _, value]| *value).collect::<Vec<_>>().join(", "))
    }

    pub fn module(&self) -> Module {
        let mut text = String::from("capability Float16, Int16\n");
        // A specialization constant is the same in all invocations, and unknown until it is frozen.
        for (id, [name, ty, value]) in self.inputs.iter().filter(|[name, ..]| name.starts_with('@')).enumerate() {
            let bits = value.parse::<f32>().unwrap().to_bits();
            writeln!(text, "const {name}: {ty} = OpSpecConstant {bits:#x} SpecId({id})").unwrap();
        }
        let parameters: Vec<String> = self.parameters().map(|[name, ty, _]| format!("%{name}: {ty}")).collect();
        writeln!(text, "fn @f({}) -> {} {{", parameters.join(", "), self.result).unwrap();
        let spaced = self.expression.replace('(', " ( ").replace(')', " ) ");
        let result = flatten(&mut spaced.split_whitespace(), &mut text).unwrap();
        writeln!(text, "return {result}\n}}").unwrap();
        Module::from_text(&text).unwrap_or_else(|error| panic!("{self}: {error}\n{text}"))
    }
}

/// Appends the instructions of the next expression, and returns its value. `None` at a closing bracket.
fn flatten<'a>(words: &mut impl Iterator<Item = &'a str>, text: &mut String) -> Option<String> {
    match words.next()? {
        ")" => None,
        "(" => {
            let head = words.next()?;
            let (head, flags) = head.strip_suffix('~').map_or((head, ""), |head| (head, " relaxed"));
            let (op, ty) = head.split_once(':').map_or((head, String::new()), |(op, ty)| (op, format!(": {ty}")));
            let operands: Vec<String> = std::iter::from_fn(|| flatten(words, text)).collect();
            let value = format!("%{}", text.len());
            writeln!(text, "{value}{ty} = {op} {}{flags}", operands.join(", ")).unwrap();
            Some(value)
        }
        name if name.chars().all(char::is_alphabetic) => Some(format!("%{name}")),
        constant => Some(constant.replace('[', " (").replace(']', ")")),
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "kernels.txt:{}: `{}`", self.line, self.rule)
    }
}
