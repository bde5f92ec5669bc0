//! A whole shader module.

use super::{Decls, Decoration, Func, Function, Global, Operand, Raw, cfg, spv};
use cranelift_entity::{EntitySet, PrimaryMap};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    pub model: spv::ExecutionModel,
    pub func: Func,
    pub name: String,
    /// As declared. The writer leaves out private variables that are no longer used.
    pub interface: Vec<Global>,
    /// `OpExecutionMode` and `OpExecutionModeId`, less their first operand: the mode comes first.
    pub modes: Vec<Raw>,
}

impl EntryPoint {
    /// Each declaration of `mode`.
    pub fn modes(&self, mode: spv::ExecutionMode) -> impl Iterator<Item = &Raw> {
        self.modes.iter().filter(move |raw| raw.literal(0) == Some(mode as u32))
    }
}

/// A shader module: entry points, their functions, and the resources that they use.
///
/// Its `Debug` form is its text IR.
#[derive(Clone)]
pub struct Module {
    /// The SPIR-V version word, such as `0x0001_0300`.
    pub(crate) version: u32,
    pub(crate) generator: u32,
    /// The largest id bound that its SPIR-V may have, if one was asked for.
    pub(crate) max_id_bound: Option<u32>,
    /// It was read from SPIR-V that had no 8- or 16-bit integer constant.
    pub(crate) lacks_narrow_constants: bool,
    /// It passed [`validate`](super::validate) before it was optimized, so its SPIR-V must pass too.
    pub(crate) must_validate: bool,
    /// Its float ops were replaced by the ones that some GPU has, so it has lost the accuracy of its source.
    pub(crate) is_expanded: bool,
    /// It was read from WGSL without the checks that a browser adds, so it may only be written as WGSL.
    pub(crate) is_for_wgsl: bool,
    /// The specialization constants that stand for a WGSL `override` whose default is not a number, each with that
    /// default as WGSL if it has one.
    pub(crate) computed_overrides: Vec<(Global, Option<String>)>,
    /// The bindings that each entry point of a WGSL source names, from which WebGPU derives a pipeline's layout.
    #[cfg_attr(not(feature = "wgsl"), expect(dead_code))]
    pub(crate) static_uses: Vec<(Func, Global)>,
    /// The samplers that a WGSL source declares as `sampler_comparison`.
    #[cfg_attr(not(feature = "wgsl"), expect(dead_code))]
    pub(crate) comparison_samplers: Vec<Global>,
    /// Each a [`spv::Capability`], or one newer than the grammar.
    pub(crate) capabilities: Vec<u32>,
    pub(crate) extensions: Vec<String>,
    /// The operands of `OpMemoryModel`.
    pub(crate) memory_model: [u32; 2],
    pub(crate) entry_points: Vec<EntryPoint>,
    /// Those of the module that its function was taken from. Their float modes still hold.
    pub(crate) former_entry_points: Vec<EntryPoint>,
    /// `OpSource`, `OpSourceContinued`, `OpSourceExtension` and `OpModuleProcessed`.
    pub(crate) sources: Vec<Raw>,
    pub(crate) decls: Decls,
    pub(crate) functions: PrimaryMap<Func, Function>,
}

impl Module {
    /// An empty SPIR-V 1.0 module with the `Shader` capability.
    pub(crate) fn new() -> Module {
        Module {
            version: 0x0001_0000,
            generator: 0,
            max_id_bound: None,
            must_validate: false,
            is_expanded: false,
            is_for_wgsl: false,
            computed_overrides: Vec::new(),
            static_uses: Vec::new(),
            comparison_samplers: Vec::new(),
            lacks_narrow_constants: false,
            capabilities: vec![spv::Capability::Shader as u32],
            extensions: Vec::new(),
            memory_model: [spv::AddressingModel::Logical as u32, spv::MemoryModel::GLSL450 as u32],
            entry_points: Vec::new(),
            former_entry_points: Vec::new(),
            sources: Vec::new(),
            decls: Decls::default(),
            functions: PrimaryMap::new(),
        }
    }

    pub(crate) fn has_capability(&self, capability: spv::Capability) -> bool {
        self.capabilities.contains(&(capability as u32))
    }

    pub(crate) fn add_capability(&mut self, capability: spv::Capability) {
        if !self.has_capability(capability) {
            self.capabilities.push(capability as u32);
        }
    }

    /// Whether an entry point's interface has every global variable that it uses, and not only its inputs and outputs.
    pub(crate) fn lists_all_variables(&self) -> bool {
        self.version >= 0x0001_0400
    }

    /// Makes `func` a root that other modules can link to by its name.
    pub(crate) fn export(&mut self, func: Func) {
        let name = self.functions[func].notes.name.clone().unwrap_or_else(|| func.to_string());
        self.link(func, name, spv::LinkageType::Export);
    }

    /// Exports or imports `func` under this name, unless it is exported or imported already.
    pub(crate) fn link(&mut self, func: Func, name: String, linkage: spv::LinkageType) {
        self.add_capability(spv::Capability::Linkage);
        let notes = &mut self.functions[func].notes;
        if !notes.has(spv::Decoration::LinkageAttributes) {
            let operands = vec![Operand::Text(name), Operand::Literal(linkage as u32)];
            notes.decorations.push(Decoration {
                member: None,
                kind: spv::Decoration::LinkageAttributes as u32,
                operands,
            });
        }
    }

    /// Whether `func` is a fragment shader, or is in a module that has only fragment shaders.
    pub(crate) fn is_fragment(&self, func: Func) -> bool {
        let is_fragment = |entry: &EntryPoint| entry.model == spv::ExecutionModel::Fragment;
        !self.entry_points.is_empty() && self.entry_points.iter().all(is_fragment)
            || self.entry_points.iter().any(|entry| entry.func == func && is_fragment(entry))
    }

    /// The functions that are run from outside: entry points and exports. With neither, all of them.
    pub(crate) fn roots(&self) -> Vec<Func> {
        let exported = |&func: &Func| self.functions[func].notes.has(spv::Decoration::LinkageAttributes);
        let entries = self.entry_points.iter().map(|entry| entry.func);
        let mut roots: Vec<Func> = entries.chain(self.functions.keys().filter(exported)).collect();
        if roots.is_empty() {
            roots.extend(self.functions.keys());
        }
        roots.sort_unstable();
        roots.dedup();
        roots
    }

    /// The functions that reachable code in `func` calls or names, once for each mention.
    pub(crate) fn callees(&self, func: Func) -> Vec<Func> {
        let function = &self.functions[func];
        let mut callees = Vec::new();
        for block in cfg::reachable(function).iter() {
            for data in function.blocks[block].insts.iter().map(|&inst| &function.insts[inst]) {
                callees.extend(data.callee());
                for operand in self.decls.template(data).map_or(&[][..], |raw| &raw.operands) {
                    if let &Operand::Func(named) = operand {
                        callees.push(named);
                    }
                }
            }
        }
        callees
    }

    /// The live functions, each after those that it calls. The verifier refuses recursion.
    pub(crate) fn call_order(&self) -> Vec<Func> {
        let (mut order, mut seen) = (Vec::new(), EntitySet::new());
        let mut stack: Vec<(Func, bool)> = self.roots().into_iter().rev().map(|func| (func, false)).collect();
        while let Some((func, finished)) = stack.pop() {
            if finished {
                order.push(func);
            } else if seen.insert(func) {
                stack.push((func, true));
                stack.extend(self.callees(func).into_iter().rev().map(|callee| (callee, false)));
            }
        }
        order
    }
}

#[cfg(any(feature = "cli", feature = "wgsl"))]
impl EntryPoint {
    /// The extents of its workgroup, each a literal or a constant. The `WorkgroupSize` built-in overrides the modes.
    pub fn workgroup_size(&self, decls: &Decls) -> Option<Vec<Operand>> {
        let is_size = |&global: &Global| {
            decls.global_notes(global).literal(None, spv::Decoration::BuiltIn)
                == Some(spv::BuiltIn::WorkgroupSize as u32)
        };
        let mut modes = self.modes(spv::ExecutionMode::LocalSize).chain(self.modes(spv::ExecutionMode::LocalSizeId));
        match decls.globals().find(is_size).map(|size| decls.global_kind(size)) {
            Some(super::GlobalKind::Composite(parts)) => Some(parts.iter().copied().map(Operand::Global).collect()),
            Some(super::GlobalKind::Raw(raw)) => Some(raw.operands.clone()),
            _ => Some(modes.next()?.operands[1..].to_vec()),
        }
    }
}
