//! What to ask of an [`Optimizer`](crate::Optimizer).

use crate::passes::interface::{Edits, SpecValue};
use crate::passes::uniforms::Hoisting;
use crate::pipeline::Level;
use crate::semantics::FloatMode;
use crate::target::Target;

/// The settings of an [`Optimizer`](crate::Optimizer), made by chaining calls on the default.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) level: Level,
    pub(crate) target: Target,
    pub(crate) float: FloatMode,
    pub(crate) invariant_position: bool,
    pub(crate) builtin_rules: bool,
    /// The name and the text of each extra rule file.
    pub(crate) rule_files: Vec<(String, String)>,
    pub(crate) disabled: Vec<String>,
    pub(crate) max_rewrites: Option<u64>,
    pub(crate) edits: Edits,
    pub(crate) hoisting: Option<Hoisting>,
    pub(crate) estimates: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            level: Level::default(),
            target: Target::default(),
            float: FloatMode::default(),
            invariant_position: false,
            builtin_rules: true,
            rule_files: Vec::new(),
            disabled: Vec::new(),
            max_rewrites: None,
            edits: Edits::default(),
            hoisting: None,
            estimates: true,
        }
    }
}

impl Options {
    /// Sets how much work to do.
    pub fn level(self, level: Level) -> Self {
        Options { level, ..self }
    }

    /// Sets the GPU whose costs guide the optimizer, and that [`compile`](crate::Optimizer::compile) makes code for.
    pub fn target(self, target: Target) -> Self {
        Options { target, ..self }
    }

    /// Sets how far float results may move.
    pub fn float(self, float: FloatMode) -> Self {
        Options { float, ..self }
    }

    /// Treats the vertex position as `Invariant`, so that a depth pre-pass still matches its main pass.
    pub fn invariant_position(self, invariant_position: bool) -> Self {
        Options { invariant_position, ..self }
    }

    /// Sets whether the built-in rules are used. They are by default.
    pub fn builtin_rules(self, builtin_rules: bool) -> Self {
        Options { builtin_rules, ..self }
    }

    /// Adds the rules in `text`. Messages call it `name`.
    pub fn rules(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.rule_files.push((name.into(), text.into()));
        self
    }

    /// Turns off the rule or the pass with this name.
    pub fn disable(mut self, name: impl Into<String>) -> Self {
        self.disabled.push(name.into());
        self
    }

    /// Stops applying rules to a module after so many rewrites, for bisecting a fault.
    pub fn max_rewrites(self, limit: u64) -> Self {
        Options { max_rewrites: Some(limit), ..self }
    }

    /// Sets whether the [`Report`](crate::Report) has estimated costs. It does by default. Without, both are 0, and
    /// optimizing takes about a tenth less time.
    pub fn estimate_costs(self, estimates: bool) -> Self {
        Options { estimates, ..self }
    }

    /// Moves work that depends only on uniforms and push constants to a new uniform block, which the application must
    /// fill with [`Report::evaluator`](crate::Report::evaluator). See [`hoist`](crate::hoist).
    pub fn hoist_uniforms(self, hoisting: Hoisting) -> Self {
        Options { hoisting: Some(hoisting), ..self }
    }
}

/// Changes that can be seen from outside the shader. They are made at every [`Level`], and a module that they cannot
/// be made to is an error rather than [unchanged](crate::Status::Unchanged).
impl Options {
    /// Removes names, source text, source lines and debug information.
    pub fn strip_debug(mut self, strip: bool) -> Self {
        self.edits.strip_debug = strip;
        self
    }

    /// Removes every `NonSemantic.*` instruction, `DebugPrintf` included, and HLSL's reflection decorations.
    pub fn strip_nonsemantic(mut self, strip: bool) -> Self {
        self.edits.strip_nonsemantic = strip;
        self
    }

    /// Sets the default of the specialization constant with this `SpecId`, in modules that have one.
    ///
    /// `value` is read as the constant's type: `true`, `-3`, `0.5`, or the bits as `0x3f800000`. As in C and
    /// `spirv-opt`, an integer that starts with 0 is octal. A [`Specialization`](crate::Specialization) gives typed
    /// values, for one call.
    pub fn spec_constant(mut self, id: u32, value: impl ToString) -> Self {
        self.edits.specialization.defaults.insert(id, SpecValue::Text(value.to_string()));
        self
    }

    /// Turns specialization constants into plain ones with their default values, which can then be folded.
    pub fn freeze_spec_constants(mut self, freeze: bool) -> Self {
        self.edits.specialization.freezes_all = freeze;
        self
    }

    /// Turns the specialization constant with this `SpecId` into a plain one, and leaves the others as they are.
    pub fn freeze_spec_constant(mut self, id: u32) -> Self {
        self.edits.specialization.frozen.insert(id);
        self
    }

    /// Removes the buffers, images and samplers that the optimized code does not use. They are kept by default.
    pub fn remove_unused_bindings(mut self, remove: bool) -> Self {
        self.edits.remove_unused_bindings = remove;
        self
    }

    /// Turns what `dxc -spirv -fcgl` writes into valid SPIR-V for Vulkan. What cannot be made valid is an
    /// [`Error::Legalize`](crate::Error::Legalize).
    ///
    /// A module that DXC wrote, or that keeps a resource in a variable, is legalized without this option too.
    pub fn legalize_hlsl(mut self, legalize: bool) -> Self {
        self.edits.legalize_hlsl = legalize;
        self
    }

    /// Removes the inputs and outputs that the optimized code does not use, and takes unused bindings off the entry
    /// points' lists. A stage must then not read an input that the stage before it never writes.
    pub fn remove_unused_interface_variables(mut self, remove: bool) -> Self {
        self.edits.remove_unused_interface_variables = remove;
        self
    }

    /// Removes the capabilities that the optimized module is known not to need, with their extensions.
    pub fn trim_capabilities(mut self, trim: bool) -> Self {
        self.edits.trim_capabilities = trim;
        self
    }

    /// Makes it an error for SPIR-V output to need a larger id bound. Its ids are always compact.
    pub fn max_id_bound(mut self, bound: u32) -> Self {
        self.edits.max_id_bound = Some(bound);
        self
    }
}
