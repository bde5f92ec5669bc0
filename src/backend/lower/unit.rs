//! The state of lowering one module: its interface so far, and the functions that will be kernels.

use super::{emit, lanes, unsupported};
use crate::backend::{Interface, Intr, Intrinsic, Kernel, Listing, Res, Resource};
use crate::ir::spv::{Decoration, StorageClass};
use crate::ir::{
    self, Freedoms, Func, Function, Global, GlobalKind, Inst, InstData, Module, Notes, Scalar, Type, TypeKind,
};
use crate::support::error::Error;
use crate::support::hash::{HashMap, HashSet};
use crate::target::{Space, Target};
use cranelift_entity::PrimaryMap;

/// A [byte-addressed](Notes::byte_addressed) variable that stands for a resource during instruction selection:
/// `access view, offset, index` points to the scalar at `index + offset` bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct View {
    pub resource: Res,
    pub scalar: Scalar,
    /// The alignment of the index.
    pub align: u32,
    pub invariant: bool,
}

pub struct Unit {
    pub(super) interface: Interface,
    /// The functions that will be kernels, each with the empty stub that replaces it in the interface.
    stubs: Vec<(Func, Function)>,
    resources: HashMap<Global, Option<Res>>,
    views: HashMap<View, Global>,
    pub(super) viewed: HashMap<Global, View>,
    bodies: HashMap<Vec<InstData>, Func>,
    pub(super) intrinsics: HashMap<Func, Intr>,
    /// The names that code refers to.
    names: HashSet<String>,
}

impl Unit {
    /// Splits the values of each root of a scalarized module into lanes. `denied` gives an instruction's restrictions.
    pub fn new(mut module: Module, denied: &dyn Fn(Func, Inst) -> Freedoms) -> Result<Unit, Error> {
        let roots = module.roots();
        forget_debug_information(&mut module);
        let mut unit = Unit {
            interface: Interface { module, resources: PrimaryMap::new(), intrinsics: PrimaryMap::new() },
            stubs: Vec::new(),
            resources: HashMap::default(),
            views: HashMap::default(),
            viewed: HashMap::default(),
            bodies: HashMap::default(),
            intrinsics: HashMap::default(),
            names: HashSet::default(),
        };
        for func in roots {
            let source = unit.interface.module.functions[func].clone();
            let mut stub = Function::new(source.result);
            source.params().iter().for_each(|&param| _ = stub.add_param(stub.entry, source.insts[param].ty));
            stub.notes = Notes {
                name: Some(unit.claim(source.notes.name.as_deref(), "kernel")),
                debug: None,
                ..source.notes.clone()
            };
            unit.interface.module.functions[func] = lanes::split(&mut unit, &source, &|inst| denied(func, inst))?;
            unit.stubs.push((func, stub));
        }
        Ok(unit)
    }

    /// The module, and its functions that will be kernels. They may be rewritten freely.
    pub fn module(&mut self) -> (&mut Module, Vec<Func>) {
        (&mut self.interface.module, self.stubs.iter().map(|&(func, _)| func).collect())
    }

    /// Every op must be one that `target` has.
    pub fn into_listing(mut self, target: &Target) -> Result<Listing, Error> {
        let description = target.description().ok_or_else(|| unsupported("the generic target has no linear IR"))?;
        let kernels: Vec<Kernel> = self.stubs.iter().map(|&(func, _)| emit::kernel(&self, description, func)).collect();
        let module = &mut self.interface.module;
        self.stubs.into_iter().for_each(|(func, stub)| module.functions[func] = stub);
        self.viewed.keys().for_each(|&view| erase(module, view));
        // A listing refers to globals by name, so no other global may keep a resource's name.
        let used: HashSet<Global> = self.interface.resources.values().map(|resource| resource.global).collect();
        for global in module.decls.globals().filter(|global| !used.contains(global)) {
            module.decls.global_notes_mut(global).name.take_if(|name| self.names.contains(name));
        }
        let roots: HashSet<Func> = kernels.iter().map(|kernel| kernel.func).collect();
        let is_used = |func| self.intrinsics.contains_key(&func) || roots.contains(&func);
        module
            .functions
            .iter_mut()
            .filter(|&(func, _)| !is_used(func))
            .for_each(|(_, function)| function.notes.name = None);
        Ok(Listing { target: target.clone(), interface: self.interface, kernels })
    }

    /// Reserves a unique name, close to `wanted`, that needs no quotes.
    fn claim(&mut self, wanted: Option<&str>, otherwise: &str) -> String {
        let plain: String =
            wanted.unwrap_or_default().chars().take_while(|&c| c.is_ascii_alphanumeric() || "_.".contains(c)).collect();
        let stem = if plain.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
            &plain
        } else {
            otherwise
        };
        let mut names =
            std::iter::once(stem.to_owned()).chain((self.names.len()..).map(|number| format!("{stem}.{number}")));
        let name = names.find(|name| !self.names.contains(name)).expect("there is no end of numbers");
        self.names.insert(name.clone());
        name
    }

    pub(super) fn resource(&mut self, global: Global) -> Option<Res> {
        if let Some(&known) = self.resources.get(&global) {
            return known;
        }
        let resource = Resource::new(&self.interface.module, global).map(|resource| {
            let wanted = self.interface.module.decls.global_notes(global).name.clone();
            let name = self.claim(wanted.as_deref(), resource.space.name());
            self.interface.module.decls.global_notes_mut(global).name = Some(name);
            self.interface.resources.push(resource)
        });
        self.resources.insert(global, resource);
        resource
    }

    /// The variable of `view`, and the type of a pointer to one of its scalars.
    pub(super) fn view(&mut self, view: View) -> (Global, Type) {
        let (Resource { space, volatile, .. }, decls) =
            (self.interface.resources[view.resource], &mut self.interface.module.decls);
        let class = match space {
            Space::Constant => StorageClass::PushConstant,
            Space::Input | Space::Varying | Space::System => StorageClass::Input,
            Space::Output | Space::Color => StorageClass::Output,
            Space::Local => StorageClass::Private,
            Space::Shared => StorageClass::Workgroup,
            Space::Global => StorageClass::StorageBuffer,
        };
        let scalar = decls.numeric_type(view.scalar.into(), false);
        let global = *self.views.entry(view).or_insert_with(|| {
            let whole = (0..2).fold(scalar, |element, _| decls.intern_type(TypeKind::Array { element, length: None }));
            let pointer = decls.pointer_type(class, whole);
            let global = decls.declare_global(pointer, GlobalKind::Variable { initializer: None });
            let marks = [(volatile, Decoration::Volatile), (view.invariant, Decoration::Invariant)];
            let marks =
                marks.into_iter().filter(|&(is_set, _)| is_set).map(|(_, kind)| ir::Decoration::new(None, kind, &[]));
            *decls.global_notes_mut(global) =
                Notes { decorations: marks.collect(), byte_addressed: true, ..Notes::default() };
            self.viewed.insert(global, view);
            global
        });
        (global, decls.pointer_type(class, scalar))
    }

    /// The intrinsic with this body, which has one block.
    pub(super) fn intrinsic(&mut self, mut function: Function, name: &str) -> Func {
        let key: Vec<InstData> = function.insts.values().cloned().collect();
        if let Some(&func) = self.bodies.get(&key) {
            return func;
        }
        function.notes.name = Some(self.claim(Some(name), "intrinsic"));
        let func = self.interface.module.functions.push(function);
        let intrinsic = Intrinsic::new(&self.interface.module, func).expect("it takes and gives scalars");
        self.intrinsics.insert(func, self.interface.intrinsics.push(intrinsic));
        self.bodies.insert(key, func);
        func
    }
}

fn forget_debug_information(module: &mut Module) {
    module.sources.clear();
    module.generator = 0;
    for global in module.decls.globals() {
        module.decls.global_notes_mut(global).debug = None;
        if matches!(module.decls.global_kind(global), GlobalKind::Raw(raw) if module.decls.is_debug_info(raw)) {
            erase(module, global);
        }
    }
}

/// Blanks an unused global, so that it is not printed.
fn erase(module: &mut Module, global: Global) {
    // Only a string may have no type.
    let is_void = module.decls.global_type(global) == module.decls.void();
    *module.decls.global_kind_mut(global) = if is_void { GlobalKind::Text(String::new()) } else { GlobalKind::Undef };
    *module.decls.global_notes_mut(global) = Notes::default();
}
