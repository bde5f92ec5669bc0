//! Debug information in `NonSemantic.Shader.DebugInfo.100`: a scope for each function, a line for each statement, and
//! a source variable for each local variable and for some values.

use super::program::Generator;
use crate::ir::{DebugValue, Global, GlobalKind, Inst, Location, Operand, Raw, Value, spv};

/// The numbers of the instructions.
const COMPILATION_UNIT: u32 = 1;
const TYPE_BASIC: u32 = 2;
const TYPE_FUNCTION: u32 = 8;
const FUNCTION: u32 = 20;
const SCOPE: u32 = 23;
const LOCAL_VARIABLE: u32 = 26;
const EXPRESSION: u32 = 31;
const SOURCE: u32 = 35;
const FUNCTION_DEFINITION: u32 = 101;
const LINE: u32 = 103;

/// What all of a module's debug instructions refer to.
#[derive(Clone, Copy)]
pub struct DebugInfo {
    set: Global,
    source: Global,
    unit: Global,
    /// Every source variable is said to have this type, and every function this signature.
    ty: Global,
    signature: Global,
    expression: Global,
}

fn instruction(set: Global, number: u32, operands: impl IntoIterator<Item = Operand>) -> Raw {
    Raw::new(spv::Op::ExtInst, [Operand::Global(set), Operand::Literal(number)].into_iter().chain(operands))
}

impl Generator {
    fn text(&mut self, text: &str) -> Global {
        self.module.decls.intern_global(self.module.decls.void(), GlobalKind::Text(text.into()))
    }

    fn declare_debug(&mut self, raw: Raw) -> Global {
        self.module.decls.declare_global(self.module.decls.void(), GlobalKind::Raw(raw))
    }

    fn describe(&mut self, set: Global, number: u32, operands: &[Global]) -> Global {
        self.declare_debug(instruction(set, number, operands.iter().map(|&global| Operand::Global(global))))
    }

    pub fn open_debug_info(&mut self) {
        self.extension("SPV_KHR_non_semantic_info", 0x0001_0600);
        let void = self.module.decls.void();
        let set = self.module.decls.intern_global(void, GlobalKind::Import("NonSemantic.Shader.DebugInfo.100".into()));
        let [file, name] = ["random.glsl", "uint"].map(|text| self.text(text));
        let [zero, version, glsl, dwarf, unsigned, size] =
            [0, 1, 2, 4, 6, 32].map(|word| self.module.decls.u32_constant(word));
        let source = self.describe(set, SOURCE, &[file]);
        self.debug_info = Some(DebugInfo {
            set,
            source,
            unit: self.describe(set, COMPILATION_UNIT, &[version, dwarf, source, glsl]),
            ty: self.describe(set, TYPE_BASIC, &[name, size, unsigned, zero]),
            signature: self.declare_debug(instruction(
                set,
                TYPE_FUNCTION,
                [Operand::Global(zero), Operand::Type(void)],
            )),
            expression: self.describe(set, EXPRESSION, &[]),
        });
    }

    /// The line of the current step, and a zero for its column and for flags.
    fn line_and_zero(&mut self) -> [Global; 2] {
        [self.step.position + 1, 0].map(|word| self.module.decls.u32_constant(word))
    }

    /// Describes the function that has just been begun.
    pub fn describe_function(&mut self) {
        let Some(DebugInfo { set, source, unit, signature, .. }) = self.debug_info else { return };
        let (name, [line, zero]) = (self.text(&format!("f{}", self.step.position)), self.line_and_zero());
        let scope = self.describe(set, FUNCTION, &[name, signature, source, line, zero, unit, name, zero, line]);
        self.frame.scope = Some(scope);
        self.locate();
        let definition = instruction(set, FUNCTION_DEFINITION, [Operand::Global(scope), Operand::Arg]);
        self.frame.function.notes.debug = Some((definition, self.frame.loc));
    }

    /// Gives the instructions that follow the position of the current step.
    pub fn locate(&mut self) {
        let Some((DebugInfo { set, source, .. }, scope)) = self.debug_info.zip(self.frame.scope) else { return };
        let [line, zero] = self.line_and_zero();
        self.frame.loc = self.module.decls.intern_location(Location {
            debug_line: Some(instruction(set, LINE, [source, line, line, zero, zero].map(Operand::Global))),
            scope: Some(instruction(set, SCOPE, [Operand::Global(scope)])),
            ..Location::default()
        });
    }

    /// Says that a new source variable has `value`, or is in the memory that it points to.
    fn record(&mut self, value: Value, in_memory: bool) {
        let Some(DebugInfo { set, source, ty, expression, .. }) = self.debug_info else { return };
        let Some((scope, block)) = self.frame.scope.zip(self.frame.block) else { return };
        let (name, [line, zero]) = (self.text(&format!("v{}", self.step.position)), self.line_and_zero());
        let variable = self.describe(set, LOCAL_VARIABLE, &[name, ty, source, line, zero, scope, zero]);
        let (path, value, loc) = (Default::default(), Some(value), self.frame.loc);
        let record = DebugValue { variable, expression, path, value, in_memory, loc, after: None };
        self.frame.function.append_debug_value(block, record);
    }

    /// Gives a local variable or a pointer parameter a `DebugDeclare`.
    pub fn describe_variable(&mut self, variable: Inst) {
        self.record(variable.into(), true);
    }

    /// Gives a value a `DebugValue`.
    pub fn describe_value(&mut self, value: Value) {
        self.record(value, false);
    }
}
