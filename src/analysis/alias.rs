//! Which memory a pointer leads to, and which accesses may overlap.
//!
//! Buffers alias unless one is `Restrict`, and always within one binding or one array of descriptors: that is what
//! shading languages promise, though SPIR-V assumes less. `NonWritable` proves nothing, since an alias may write.
//! Coherent memory counts as volatile. Other invocations' writes become visible only at an effectful instruction.

use super::{locals, types};
use crate::ir::spv::{BuiltIn, Decoration, StorageClass};
use crate::ir::{Decls, Function, Global, GlobalKind, Inst, Notes, Op, Type, TypeKind, Value};
use crate::support::hash::HashMap;
use smallvec::SmallVec;

/// Places in different regions never overlap, unless one is [`Region::Unknown`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// Memory that nothing writes while the shader runs.
    ReadOnly,
    Local(Inst),
    /// Storage buffers, however they are declared or reached.
    Buffers,
    /// The variables of another storage class. For `Function`, those of the callers.
    Class(StorageClass),
    /// A pointer that was chosen or loaded, and may lead to any local variable.
    Unknown,
}

/// A step from a composite to a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    Constant(u64),
    Dynamic(Value),
}

pub type Path = SmallVec<[Index; 3]>;

/// What is known of all the memory behind a root pointer.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub region: Region,
    /// Passes must leave every access as it is: the memory is volatile or coherent, or it is writable and
    /// [byte-addressed](Notes::byte_addressed), so that paths do not show which accesses overlap.
    pub volatile: bool,
    /// Whether it is a variable that overlaps no other variable, but for those on its binding.
    exclusive: bool,
    is_variable: bool,
    binding: Option<(u32, u32)>,
    /// How many leading indices choose a descriptor.
    pub descriptors: usize,
}

impl Object {
    /// Whether every load of it gives the same value.
    pub fn is_constant(&self) -> bool {
        self.region == Region::ReadOnly && !self.volatile
    }
}

/// The memory that a pointer leads to.
#[derive(Clone, Debug)]
pub struct Place {
    pub root: Value,
    pub path: Path,
    pub object: Object,
}

impl Place {
    /// Whether every load of it gives the same value.
    pub fn is_constant(&self) -> bool {
        self.object.is_constant()
    }

    /// Whether all of `other` lies within it.
    pub fn covers(&self, other: &Place) -> bool {
        self.root == other.root && other.path.starts_with(&self.path)
    }

    pub fn may_overlap(&self, other: &Place) -> bool {
        let (a, b) = (&self.object, &other.object);
        if a.region != b.region {
            return a.region == Region::Unknown || b.region == Region::Unknown;
        }
        if self.root != other.root {
            let shares_binding = a.binding.is_some() && a.binding == b.binding;
            return shares_binding || !(a.is_variable && b.is_variable && (a.exclusive || b.exclusive));
        }
        let steps = || self.path.iter().zip(&other.path);
        let differ = |(x, y): (&Index, &Index)| matches!((x, y), (Index::Constant(x), Index::Constant(y)) if x != y);
        steps().take(a.descriptors).any(|(x, y)| x != y) || !steps().any(differ)
    }
}

/// What a chain of accesses starts from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Root {
    Global,
    Local(Inst),
    Parameter,
    /// A pointer that was loaded, selected or cast.
    Computed,
}

/// Remembers what it has found out about the roots of one function's pointers.
#[derive(Default)]
pub struct AliasAnalysis {
    objects: HashMap<Value, Object>,
    volatile_types: HashMap<Type, bool>,
}

impl AliasAnalysis {
    pub fn place(&mut self, decls: &Decls, function: &Function, pointer: Value) -> Place {
        let (root, path) = locals::path(function, pointer);
        let index = |&index: &Value| decls.scalar_bits(index).map_or(Index::Dynamic(index), Index::Constant);
        Place { root, path: path.iter().map(index).collect(), object: self.object(decls, function, root) }
    }

    /// The object that `pointer` leads into.
    pub fn object(&mut self, decls: &Decls, function: &Function, pointer: Value) -> Object {
        let root = function.pointer_root(pointer);
        if let Some(&object) = self.objects.get(&root) {
            return object;
        }
        let object = self.describe(decls, function, root);
        self.objects.insert(root, object);
        object
    }

    fn describe(&mut self, decls: &Decls, function: &Function, root: Value) -> Object {
        let root_kind = match (root.global(), root.inst()) {
            (Some(global), _) if matches!(decls.global_kind(global), GlobalKind::Variable { .. }) => Root::Global,
            (_, Some(inst)) if function.insts[inst].op == Op::Var => Root::Local(inst),
            (_, Some(inst)) if function.params().contains(&inst) => Root::Parameter,
            _ => Root::Computed,
        };
        let notes = match root.global() {
            Some(global) => (root_kind == Root::Global).then(|| decls.global_notes(global)),
            None => root.inst().and_then(|inst| function.inst_notes.get(&inst)),
        };
        self.describe_root(decls, function.type_of(decls, root), root_kind, notes)
    }

    /// The object that a global variable is, for code that names variables and has no pointers, as machine IR does.
    pub fn variable(&mut self, decls: &Decls, variable: Global) -> Object {
        self.describe_root(decls, decls.global_type(variable), Root::Global, Some(decls.global_notes(variable)))
    }

    fn describe_root(&mut self, decls: &Decls, ty: Type, root: Root, notes: Option<&Notes>) -> Object {
        let (class, pointee) = decls.pointer(ty).expect("the root is a pointer");
        let is_global = root == Root::Global;
        let local = if let Root::Local(inst) = root { Some(inst) } else { None };
        let (mut block, mut levels) = (pointee, 0);
        while let &TypeKind::Array { element, .. } = decls.type_kind(block) {
            (block, levels) = (element, levels + 1);
        }
        let region = match class {
            StorageClass::Function if root != Root::Parameter => local.map_or(Region::Unknown, Region::Local),
            StorageClass::Uniform if is_global && !decls.type_notes(block).has(Decoration::BufferBlock) => {
                Region::ReadOnly
            }
            StorageClass::UniformConstant | StorageClass::PushConstant | StorageClass::Input => Region::ReadOnly,
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer => {
                Region::Buffers
            }
            class => Region::Class(class),
        };
        let has = |kind| notes.is_some_and(|notes| notes.has(kind)) || all_members_have(decls, block, kind);
        let exclusive = match class {
            _ if region == Region::Buffers => has(Decoration::Restrict),
            StorageClass::Workgroup => !decls.type_notes(block).has(Decoration::Block),
            StorageClass::Private | StorageClass::Output | StorageClass::Function => true,
            _ => false,
        };
        // Behind any other pointer there may be a volatile variable.
        let is_traced = is_global || matches!(class, StorageClass::Function | StorageClass::PhysicalStorageBuffer);
        let has_volatile_member = || decls.types_within(pointee).any(|ty| is_volatile(decls.type_notes(ty)));
        let volatile = !is_traced
            || notes.is_some_and(is_volatile)
            || region != Region::ReadOnly && notes.is_some_and(|notes| notes.byte_addressed)
            || class != StorageClass::Function
                && types::is_aggregate(decls, pointee)
                && *self.volatile_types.entry(pointee).or_insert_with(has_volatile_member);
        let binding = notes.and_then(|notes| notes.binding());
        let descriptors =
            if matches!(class, StorageClass::Uniform | StorageClass::StorageBuffer) && is_global { levels } else { 0 };
        Object { region, volatile, exclusive, is_variable: is_global || local.is_some(), binding, descriptors }
    }
}

/// Assigns each of `variables` to an alias set, numbered from 0. Variables in different sets never overlap.
pub fn alias_sets(variables: &[Object]) -> Vec<usize> {
    let mut on_binding = HashMap::<_, u32>::default();
    for variable in variables {
        *on_binding.entry((variable.region, variable.binding)).or_default() += 1;
    }
    let mut numbers = HashMap::default();
    let set = |(index, variable): (usize, &Object)| {
        let shares_binding = variable.binding.is_some() && on_binding[&(variable.region, variable.binding)] > 1;
        let alone = (variable.exclusive && !shares_binding).then_some(index);
        let next = numbers.len();
        *numbers.entry((variable.region, alone)).or_insert(next)
    };
    variables.iter().enumerate().map(set).collect()
}

/// Whether the entity, or a member of it, can change or be seen at any time.
pub fn is_volatile(notes: &Notes) -> bool {
    let changing = [BuiltIn::HelperInvocation, BuiltIn::RayTmaxKHR].map(|built_in| Some(built_in as u32));
    notes.decorations.iter().any(|decoration| {
        decoration.is(Decoration::Volatile)
            || decoration.is(Decoration::Coherent)
            || decoration.is(Decoration::BuiltIn) && changing.contains(&decoration.literal())
    })
}

fn all_members_have(decls: &Decls, ty: Type, kind: Decoration) -> bool {
    let TypeKind::Struct { members } = decls.type_kind(ty) else { return false };
    let marked = decls.type_notes(ty).decorations.iter().filter(|decoration| decoration.is(kind));
    marked.filter_map(|decoration| decoration.member).collect::<crate::support::hash::HashSet<_>>().len()
        == members.len()
}
