//! Everything declared outside the functions: types, constants, variables, templates and source positions.

use super::raw::glsl_effect;
use super::{
    Datum, Effect, Global, InstData, Kind, Loc, Location, Notes, Op, Raw, Scalar, Shape, Template, Type, Value, spv,
};
use crate::support::hash::HashMap;
use cranelift_entity::PrimaryMap;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Bool,
    Int {
        bits: u8,
        signed: bool,
    },
    Float {
        bits: u8,
    },
    /// Two to four scalars.
    Vector {
        element: Type,
        count: u8,
    },
    Matrix {
        column: Type,
        count: u8,
    },
    /// `length` is a constant, perhaps a specialization constant. A runtime array has none.
    Array {
        element: Type,
        length: Option<Global>,
    },
    Struct {
        members: Vec<Type>,
    },
    Pointer {
        class: spv::StorageClass,
        pointee: Type,
    },
    /// Any other type: an image, a sampler, a long vector, a float that is not IEEE.
    Raw(Raw),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GlobalKind {
    /// A scalar constant, zero-extended.
    Scalar(u64),
    /// A constant made of constants, one for each part of its type.
    Composite(Vec<Global>),
    /// The zero of a type that has no [`Shape`]. Other zeros are spelled out.
    Null,
    Undef,
    /// A pointer to a variable.
    Variable {
        initializer: Option<Global>,
    },
    /// An extended instruction set.
    Import(String),
    /// `OpString`.
    Text(String),
    /// Any other: a specialization constant, whose value is unknown, or debug information.
    Raw(Raw),
}

/// An entry in the order of declaration, where everything follows what it is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declared {
    Type(Type),
    /// `OpTypeForwardPointer`: the type may be used from here on, and is defined later.
    Forward(Type),
    Global(Global),
}

#[derive(Clone, Debug)]
struct TypeData {
    kind: TypeKind,
    shape: Option<Shape>,
    notes: Notes,
}

#[derive(Clone, Debug)]
struct GlobalData {
    ty: Type,
    kind: GlobalKind,
    notes: Notes,
    released: bool,
}

/// The declarations of a module. `intern_*` gives equal things one handle; `declare_*` always makes a new one,
/// as SPIR-V needs for structs, arrays, variables and whatever is decorated.
#[derive(Clone, Debug)]
pub struct Decls {
    types: PrimaryMap<Type, TypeData>,
    globals: PrimaryMap<Global, GlobalData>,
    templates: PrimaryMap<Template, (Raw, Effect)>,
    locations: PrimaryMap<Loc, Location>,
    order: Vec<Declared>,
    interned_types: HashMap<TypeKind, Type>,
    interned_globals: HashMap<(Type, GlobalKind), Global>,
    interned_templates: HashMap<Raw, Template>,
    interned_locations: HashMap<Location, Loc>,
}

impl Default for Decls {
    fn default() -> Self {
        let mut decls = Decls {
            types: PrimaryMap::new(),
            globals: PrimaryMap::new(),
            templates: PrimaryMap::new(),
            locations: PrimaryMap::new(),
            order: Vec::new(),
            interned_types: HashMap::default(),
            interned_globals: HashMap::default(),
            interned_templates: HashMap::default(),
            interned_locations: HashMap::default(),
        };
        decls.intern_type(TypeKind::Void);
        decls.intern_location(Location::default());
        decls
    }
}

/// Types.
impl Decls {
    /// The type of an instruction that has no result.
    pub fn void(&self) -> Type {
        Type::from_u32(0)
    }

    pub fn intern_type(&mut self, kind: TypeKind) -> Type {
        if let Some(&ty) = self.interned_types.get(&kind) {
            return ty;
        }
        let ty = self.declare_type(kind.clone());
        self.interned_types.insert(kind, ty);
        ty
    }

    pub fn declare_type(&mut self, kind: TypeKind) -> Type {
        let shape = match kind {
            TypeKind::Bool => Some(Scalar::BOOL.into()),
            TypeKind::Int { bits, .. } => Some(Scalar::int(bits).into()),
            TypeKind::Float { bits } => Some(Scalar::float(bits).into()),
            TypeKind::Vector { element, count } => self.shape(element).map(|shape| Shape { rows: count, ..shape }),
            TypeKind::Matrix { column, count } => self.shape(column).map(|shape| Shape { columns: count, ..shape }),
            _ => None,
        };
        let ty = self.types.push(TypeData { kind, shape, notes: Notes::default() });
        self.order.push(Declared::Type(ty));
        ty
    }

    /// A pointer type that can be used before [`Self::complete_pointer`] says what it points to.
    pub fn declare_forward_pointer(&mut self, class: spv::StorageClass) -> Type {
        let kind = TypeKind::Pointer { class, pointee: self.void() };
        let ty = self.types.push(TypeData { kind, shape: None, notes: Notes::default() });
        self.order.push(Declared::Forward(ty));
        ty
    }

    pub fn complete_pointer(&mut self, ty: Type, to: Type) {
        if let TypeKind::Pointer { pointee, .. } = &mut self.types[ty].kind {
            *pointee = to;
            self.order.push(Declared::Type(ty));
        }
    }

    /// For an array type that is not interned, and a scalar that depends on no other global. That is then declared first.
    #[cfg(feature = "wgsl")]
    pub fn set_array_length(&mut self, ty: Type, to: Global) {
        if let TypeKind::Array { length, .. } = &mut self.types[ty].kind {
            *length = Some(to);
        }
        let first = [Declared::Type(self.global_type(to)), Declared::Global(to)];
        self.order.retain(|declared| !first.contains(declared));
        self.order.splice(..0, first);
    }

    pub fn pointer_type(&mut self, class: spv::StorageClass, pointee: Type) -> Type {
        self.intern_type(TypeKind::Pointer { class, pointee })
    }

    /// The type of this shape. `signed` matters to integers only.
    pub fn numeric_type(&mut self, shape: Shape, signed: bool) -> Type {
        let bits = shape.scalar.bits;
        let mut ty = self.intern_type(match shape.scalar.kind {
            Kind::Bool => TypeKind::Bool,
            Kind::Int => TypeKind::Int { bits, signed },
            Kind::Float => TypeKind::Float { bits },
        });
        if shape.rows > 1 {
            ty = self.intern_type(TypeKind::Vector { element: ty, count: shape.rows });
        }
        if shape.columns > 1 {
            ty = self.intern_type(TypeKind::Matrix { column: ty, count: shape.columns });
        }
        ty
    }

    pub fn type_kind(&self, ty: Type) -> &TypeKind {
        &self.types[ty].kind
    }

    pub fn type_notes(&self, ty: Type) -> &Notes {
        &self.types[ty].notes
    }

    pub fn type_notes_mut(&mut self, ty: Type) -> &mut Notes {
        &mut self.types[ty].notes
    }

    /// The shape of a scalar, vector or matrix.
    pub fn shape(&self, ty: Type) -> Option<Shape> {
        self.types[ty].shape
    }

    /// Whether it is a signed integer or a vector of them.
    pub fn is_signed(&self, ty: Type) -> bool {
        match *self.type_kind(ty) {
            TypeKind::Int { signed, .. } => signed,
            TypeKind::Vector { element, .. } => self.is_signed(element),
            _ => false,
        }
    }

    /// The name of a scalar, vector or matrix type, such as `u32x2`.
    pub fn numeric_name(&self, ty: Type) -> Option<String> {
        let shape = self.shape(ty)?;
        let unsigned = shape.scalar.kind == Kind::Int && !self.is_signed(ty);
        Some(if unsigned { shape.to_string().replacen('i', "u", 1) } else { shape.to_string() })
    }

    /// Whether it is an image, a sampler or both: a value that no block parameter or `select` may hold.
    pub fn is_handle(&self, ty: Type) -> bool {
        use spv::Op::{TypeImage, TypeSampledImage, TypeSampler};
        matches!(self.type_kind(ty), TypeKind::Raw(Raw { opcode: TypeImage | TypeSampler | TypeSampledImage, .. }))
    }

    pub fn is_acceleration_structure(&self, ty: Type) -> bool {
        matches!(self.type_kind(ty), TypeKind::Raw(Raw { opcode: spv::Op::TypeAccelerationStructureKHR, .. }))
    }

    /// The storage class and the pointee of a pointer type.
    pub fn pointer(&self, ty: Type) -> Option<(spv::StorageClass, Type)> {
        match *self.type_kind(ty) {
            TypeKind::Pointer { class, pointee } => Some((class, pointee)),
            _ => None,
        }
    }

    /// How many parts a composite has, if that is known before specialization.
    pub fn part_count(&self, ty: Type) -> Option<u64> {
        match self.type_kind(ty) {
            &TypeKind::Vector { count, .. } | &TypeKind::Matrix { count, .. } => Some(count.into()),
            &TypeKind::Array { length, .. } => self.scalar_bits(length?.into()),
            TypeKind::Struct { members } => Some(members.len() as u64),
            _ => None,
        }
    }

    /// The type of part `index` of a composite. Only a struct has its index checked.
    pub fn part_type(&self, ty: Type, index: u64) -> Option<Type> {
        match self.type_kind(ty) {
            &TypeKind::Vector { element, .. } | &TypeKind::Array { element, .. } => Some(element),
            &TypeKind::Matrix { column, .. } => Some(column),
            TypeKind::Struct { members } => members.get(usize::try_from(index).ok()?).copied(),
            _ => None,
        }
    }

    /// `ty` and the types of its members and elements at all levels, each struct and array once.
    pub fn types_within(&self, ty: Type) -> impl Iterator<Item = Type> {
        let mut pending: SmallVec<[Type; 16]> = smallvec![ty];
        let mut seen = crate::support::hash::HashSet::default();
        std::iter::from_fn(move || {
            let ty = pending.pop()?;
            let parts = match self.type_kind(ty) {
                TypeKind::Struct { members } => members.as_slice(),
                TypeKind::Array { element, .. } => std::slice::from_ref(element),
                _ => &[],
            };
            pending.extend(parts.iter().copied().filter(|&part| self.shape(part).is_some() || seen.insert(part)));
            Some(ty)
        })
    }
}

/// Constants and variables.
impl Decls {
    pub fn intern_global(&mut self, ty: Type, kind: GlobalKind) -> Global {
        let key = (ty, kind);
        if let Some(&global) = self.interned_globals.get(&key) {
            return global;
        }
        let global = self.declare_global(ty, key.1.clone());
        self.interned_globals.insert(key, global);
        global
    }

    pub fn declare_global(&mut self, ty: Type, kind: GlobalKind) -> Global {
        let global = self.globals.push(GlobalData { ty, kind, notes: Notes::default(), released: false });
        self.order.push(Declared::Global(global));
        global
    }

    pub fn global_type(&self, global: Global) -> Type {
        self.globals[global].ty
    }

    pub fn global_kind(&self, global: Global) -> &GlobalKind {
        &self.globals[global].kind
    }

    /// For filling in forward references. The global must not be interned.
    pub fn global_kind_mut(&mut self, global: Global) -> &mut GlobalKind {
        &mut self.globals[global].kind
    }

    pub fn global_notes(&self, global: Global) -> &Notes {
        &self.globals[global].notes
    }

    pub fn global_notes_mut(&mut self, global: Global) -> &mut Notes {
        &mut self.globals[global].notes
    }

    /// Lets it be left out if nothing uses it, even though it can be seen from outside.
    pub fn release(&mut self, global: Global) {
        self.globals[global].released = true;
    }

    pub fn is_released(&self, global: Global) -> bool {
        self.globals[global].released
    }

    pub fn types(&self) -> impl ExactSizeIterator<Item = Type> + use<> {
        self.types.keys()
    }

    pub fn globals(&self) -> impl ExactSizeIterator<Item = Global> + use<> {
        self.globals.keys()
    }

    pub fn order(&self) -> &[Declared] {
        &self.order
    }

    pub fn undef(&mut self, ty: Type) -> Global {
        self.intern_global(ty, GlobalKind::Undef)
    }

    pub fn is_undef(&self, value: Value) -> bool {
        value.global().is_some_and(|global| *self.global_kind(global) == GlobalKind::Undef)
    }

    /// The constant of type `ty` with these lanes. The type must have a shape, with as many lanes.
    pub fn constant(&mut self, ty: Type, lanes: &[u64]) -> Global {
        let kind = match *self.type_kind(ty) {
            TypeKind::Vector { element: part, count } | TypeKind::Matrix { column: part, count } => {
                let parts = lanes.chunks(lanes.len() / usize::from(count));
                GlobalKind::Composite(parts.map(|lanes| self.constant(part, lanes)).collect())
            }
            _ => GlobalKind::Scalar(lanes[0]),
        };
        self.intern_global(ty, kind)
    }

    pub fn bool_constant(&mut self, value: bool) -> Global {
        let ty = self.intern_type(TypeKind::Bool);
        self.constant(ty, &[value.into()])
    }

    pub fn u32_constant(&mut self, value: u32) -> Global {
        let ty = self.intern_type(TypeKind::Int { bits: 32, signed: false });
        self.constant(ty, &[value.into()])
    }

    pub fn zero(&mut self, ty: Type) -> Global {
        match self.shape(ty) {
            Some(shape) => self.constant(ty, &[0; 16][..shape.lanes()]),
            None => self.intern_global(ty, GlobalKind::Null),
        }
    }

    /// The bits of a scalar constant.
    pub fn scalar_bits(&self, value: Value) -> Option<u64> {
        match *self.global_kind(value.global()?) {
            GlobalKind::Scalar(bits) => Some(bits),
            _ => None,
        }
    }

    /// The value of a scalar, vector or matrix constant whose every lane is known.
    pub fn datum(&self, value: Value) -> Option<Datum> {
        fn gather(decls: &Decls, global: Global, datum: &mut Datum) -> Option<()> {
            match decls.global_kind(global) {
                &GlobalKind::Scalar(bits) => datum.lanes.push(bits),
                GlobalKind::Composite(parts) => parts.iter().try_for_each(|&part| gather(decls, part, datum))?,
                _ => return None,
            }
            Some(())
        }
        let global = value.global()?;
        let mut datum = Datum { shape: self.shape(self.global_type(global))?, lanes: Default::default(), undefined: 0 };
        gather(self, global, &mut datum)?;
        Some(datum)
    }

    /// Part `index` of a constant or undefined composite.
    pub fn constant_part(&mut self, global: Global, index: u32) -> Option<Global> {
        let ty = self.part_type(self.global_type(global), index.into())?;
        match self.global_kind(global) {
            GlobalKind::Composite(parts) => parts.get(index as usize).copied(),
            GlobalKind::Null => Some(self.zero(ty)),
            GlobalKind::Undef => Some(self.undef(ty)),
            _ => None,
        }
    }

    /// The name of an extended instruction set.
    pub fn import_name(&self, global: Global) -> Option<&str> {
        match self.global_kind(global) {
            GlobalKind::Import(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it is from a `NonSemantic.*` instruction set, and so may be removed.
    pub fn is_nonsemantic(&self, raw: &Raw) -> bool {
        raw.extended().and_then(|(set, _)| self.import_name(set)).is_some_and(|name| name.starts_with("NonSemantic."))
    }

    /// Whether it only describes the program, so that its operands are not uses.
    pub fn is_debug_info(&self, raw: &Raw) -> bool {
        let set = raw.extended().and_then(|(set, _)| self.import_name(set));
        set.is_some_and(|name| name.contains("DebugInfo"))
    }
}

/// Templates and source positions.
impl Decls {
    /// The name of the extended instruction set that has most of the float ops.
    pub const GLSL: &str = "GLSL.std.450";
    /// The name of the older set of debug instructions, which has literals among its operands.
    pub const OPENCL_DEBUG_INFO: &str = "OpenCL.DebugInfo.100";

    pub fn intern_template(&mut self, raw: Raw) -> Template {
        if let Some(&template) = self.interned_templates.get(&raw) {
            return template;
        }
        let effect = match raw.extended() {
            _ if !raw.decorations.is_empty() => Effect::Effectful,
            Some((set, number)) if self.import_name(set) == Some(Self::GLSL) => glsl_effect(number),
            _ => self.opaque(&raw).map_or_else(|| raw.core_effect(), |opaque| opaque.effect),
        };
        let template = self.templates.push((raw.clone(), effect));
        self.interned_templates.insert(raw, template);
        template
    }

    /// The template of a `raw` instruction.
    pub fn template(&self, inst: &InstData) -> Option<&Raw> {
        (inst.op == Op::Raw).then(|| &self.templates[Template::from_u32(inst.imm)].0)
    }

    /// The name of an opaque operation, of an instruction of `GLSL.std.450`, or else of the opcode.
    pub fn raw_name(&self, raw: &Raw) -> String {
        let glsl = raw.extended().filter(|&(set, _)| self.import_name(set) == Some(Self::GLSL));
        let glsl = glsl.and_then(|(_, number)| spv::GlslStd450Op::from_u32(number)).map(|op| format!("{op:?}"));
        self.opaque(raw).map(|opaque| opaque.name.to_owned()).or(glsl).unwrap_or_else(|| raw.name())
    }

    /// What this instruction can do. A load is `Reads` even when its memory is volatile or read-only.
    pub fn effect(&self, inst: &InstData) -> Effect {
        match inst.op {
            Op::Raw => self.templates[Template::from_u32(inst.imm)].1,
            op if op.is_division() && self.datum(inst.args[1]).is_some_and(|by| by.is_safe_divisor(op)) => Effect::Pure,
            op => op.effect(),
        }
    }

    pub fn intern_location(&mut self, location: Location) -> Loc {
        if let Some(&loc) = self.interned_locations.get(&location) {
            return loc;
        }
        let loc = self.locations.push(location.clone());
        self.interned_locations.insert(location, loc);
        loc
    }

    /// Changes every position. Two handles may then stand for equal ones.
    pub fn edit_locations(&mut self, edit: impl FnMut(&mut Location)) {
        self.locations.values_mut().for_each(edit);
        self.interned_locations = self.locations.iter().rev().map(|(loc, location)| (location.clone(), loc)).collect();
    }

    pub fn location(&self, loc: Loc) -> &Location {
        &self.locations[loc]
    }
}
