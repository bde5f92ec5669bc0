//! One entry point, specialized and laid out for running.

use super::code::{Slot, Step, Typed};
use super::interface::Variable;
use super::layout::{Layouts, Space};
use super::{Cell, Fault, Place, Places, Port, World};
use crate::ir::{EntryPoint, Func, Global, GlobalKind, Modes, Module, Operand, Scalar, Type, spv};
use crate::support::hash::HashMap;
use cranelift_entity::{EntitySet, SecondaryMap};

/// The most cells of constants and shared memory, and the most that one invocation may have.
pub(super) const MAX_CELLS: u32 = 1 << 21;

/// Where a run starts: an entry point, or a function whose parameters are inputs and whose result is an output.
#[derive(Clone, Copy)]
pub struct Root<'a> {
    pub module: &'a Module,
    pub func: Func,
    pub entry: Option<&'a EntryPoint>,
}

impl<'a> Root<'a> {
    pub fn all(module: &'a Module) -> Vec<Root<'a>> {
        if module.entry_points.is_empty() {
            return module.roots().into_iter().map(|func| Root { module, func, entry: None }).collect();
        }
        module.entry_points.iter().map(|entry| Root { module, func: entry.func, entry: Some(entry) }).collect()
    }

    pub fn name(&self) -> &'a str {
        let of_function = self.module.functions[self.func].notes.name.as_deref();
        self.entry.map(|entry| entry.name.as_str()).or(of_function).unwrap_or_default()
    }

    pub fn model(&self) -> Option<spv::ExecutionModel> {
        self.entry.map(|entry| entry.model)
    }

    /// The functions that it runs, each after those that it calls.
    fn functions(&self) -> Vec<Func> {
        let mut order = self.module.call_order();
        let mut used = EntitySet::new();
        used.insert(self.func);
        for &func in order.iter().rev() {
            if used.contains(func) {
                used.extend(self.module.callees(func));
            }
        }
        order.retain(|&func| used.contains(func));
        order
    }
}

/// How many invocations must run together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Crew {
    #[default]
    One,
    Quad,
    Subgroup,
    Workgroup,
}

pub struct Program<'a> {
    pub(in crate::semantics) root: Root<'a>,
    pub(in crate::semantics) modes: Modes,
    pub(in crate::semantics) layouts: Layouts,
    pub(in crate::semantics) steps: Vec<Step>,
    /// The first step of each block.
    pub(in crate::semantics) starts: Vec<u32>,
    /// For the header of each loop, the block that has the back edge. The loop's other blocks lie between the two.
    pub(in crate::semantics) latches: HashMap<u32, u32>,
    /// The number of each function's first block, and where its parameters go.
    pub(in crate::semantics) functions: HashMap<Func, (u32, Vec<Typed>)>,
    /// Constants, and shared memory as it starts.
    pub(in crate::semantics) fixed: Vec<Cell>,
    /// The numbers among `fixed` that no constant of the module stands for.
    pub(in crate::semantics) numbers: Vec<(Slot, Scalar)>,
    pub(in crate::semantics) own_cells: u32,
    pub(in crate::semantics) globals: SecondaryMap<Global, Option<Slot>>,
    pub(in crate::semantics) variables: Vec<Variable>,
    /// The first variable that was seen to stand for each region.
    pub(in crate::semantics) resources: HashMap<u16, Global>,
    /// Each specialization constant's id, type, default and value.
    pub(in crate::semantics) specialization: Vec<(u32, Scalar, u64, Cell)>,
    pub(in crate::semantics) result: Typed,
    pub(in crate::semantics) workgroup: Option<[Cell; 3]>,
    pub(in crate::semantics) lanewise_steps: u32,
    /// Which blocks can be run to their end.
    pub blocks: Vec<bool>,
    pub crew: Crew,
    /// Whether it writes to a buffer or an image, where invocations may meet that need not run together.
    pub shares_memory: bool,
}

impl<'a> Program<'a> {
    pub fn new(root: Root<'a>, world: &mut World) -> Result<Program<'a>, Fault> {
        let decls = &root.module.decls;
        let mut program = Program {
            root,
            modes: Modes::new(root.module),
            layouts: Layouts::new(decls),
            steps: Vec::new(),
            starts: Vec::new(),
            functions: HashMap::default(),
            fixed: Vec::new(),
            own_cells: 0,
            globals: SecondaryMap::new(),
            variables: Vec::new(),
            resources: HashMap::default(),
            specialization: Vec::new(),
            result: Typed { slot: Slot::default(), ty: root.module.functions[root.func].result },
            workgroup: None,
            lanewise_steps: 0,
            blocks: Vec::new(),
            crew: Crew::One,
            shares_memory: false,
            latches: HashMap::default(),
            numbers: Vec::new(),
        };
        program.declare(world)?;
        program.workgroup = program.declared_size();
        for func in root.functions() {
            program.compile(func, world.places)?;
        }
        program.connect_root(world.places)?;
        Ok(program)
    }

    /// Whether `world` specializes the module as the one did that this was made for.
    pub fn fits(&self, world: &mut World) -> bool {
        self.specialization
            .iter()
            .all(|&(id, scalar, default, cell)| world.specialization(id, scalar, default) == Ok(cell))
    }

    /// Whether the specialization constants that both have default to the same values.
    pub fn has_defaults_of(&self, other: &Program) -> bool {
        let agrees = |id, default| other.specialization.iter().all(|it| it.0 != id || it.2 == default);
        self.specialization.iter().all(|&(id, _, default, _)| agrees(id, default))
    }

    /// The ids of the specialization constants that are among `sources`.
    pub fn specialization_ids(&self, sources: u32) -> impl Iterator<Item = u32> {
        self.specialization.iter().filter(move |(.., cell)| cell.sources & sources != 0).map(|&(id, ..)| id)
    }

    /// A measure of the work of making it, in steps.
    pub fn size(&self) -> u64 {
        (self.steps.len() + self.fixed.len()) as u64
    }

    /// The goals are the blocks, and then two for each lanewise step.
    pub(super) fn goals(&self) -> usize {
        self.blocks.len() + 2 * self.lanewise_steps as usize
    }

    pub(super) fn own(&mut self, cells: u32) -> Result<Slot, Fault> {
        let slot = Slot(Slot::OWN | self.own_cells);
        self.own_cells = grown(self.own_cells, cells)?;
        Ok(slot)
    }

    pub(super) fn fixed(&mut self, cells: u32, fill: Cell) -> Result<Slot, Fault> {
        let slot = Slot(self.fixed.len() as u32);
        self.fixed.resize(grown(slot.0, cells)? as usize, fill);
        Ok(slot)
    }

    pub(super) fn fixed_number(&mut self, scalar: Scalar, bits: u64) -> Result<Slot, Fault> {
        let slot = self.fixed(1, Cell::new(bits))?;
        self.numbers.push((slot, scalar));
        Ok(slot)
    }

    /// The global variable that has this cell.
    pub fn variable_at(&self, slot: Slot) -> Option<&Variable> {
        let holds =
            |value: Typed| slot.0.checked_sub(value.slot.0).is_some_and(|cell| cell < self.layouts[value.ty].cells);
        self.variables.iter().find(|variable| holds(variable.value))
    }

    /// Whether a run can have several workgroups, each with its own shared memory.
    pub fn has_workgroups(&self) -> bool {
        self.root.model() == Some(spv::ExecutionModel::GLCompute) && !self.layouts.overlaid
    }

    /// Where the value of `global` is. A variable gets its memory when it is first asked for.
    pub(super) fn global(&mut self, global: Global, places: &mut Places) -> Result<Slot, Fault> {
        if let Some(slot) = self.globals[global] {
            return Ok(slot);
        }
        let decls = &self.root.module.decls;
        let ty = decls.global_type(global);
        let (&GlobalKind::Variable { initializer }, Some((class, _)), Some((space, pointee))) =
            (decls.global_kind(global), decls.pointer(ty), self.layouts.pointer(ty))
        else {
            return Err(Fault::unsupported("an untyped pointer or a constant of an unknown kind"));
        };
        if matches!(class, spv::StorageClass::Workgroup | spv::StorageClass::TaskPayloadWorkgroupEXT) {
            self.crew = Crew::Workgroup;
        }
        let pointer = match space {
            Space::Own | Space::Shared => {
                let cells = self.layouts[pointee].cells;
                let slot = if space == Space::Own { self.own(cells)? } else { self.fixed(cells, Cell::UNDEFINED)? };
                let initializer = initializer.map(|initializer| self.global(initializer, places)).transpose()?;
                self.connect_variable(global, class, Typed { slot, ty: pointee }, initializer, places)?;
                u64::from(slot.0)
            }
            _ => {
                let region = places.region(match class {
                    spv::StorageClass::PushConstant => Place::PushConstants,
                    spv::StorageClass::Workgroup => Place::Shared,
                    _ => Place::Resource(self.binding(global, class)),
                })?;
                self.resources.entry(region).or_insert(global);
                super::Address::new(region, 0).0
            }
        };
        let slot = self.fixed(1, Cell::new(pointer))?;
        self.globals[global] = Some(slot);
        Ok(slot)
    }

    fn binding(&self, global: Global, class: spv::StorageClass) -> Port {
        let binding = self.root.module.decls.global_notes(global).binding();
        binding.map_or_else(|| self.rank(global, class), |(set, binding)| Port::Binding { set, binding })
    }

    pub(super) fn rank(&self, global: Global, class: spv::StorageClass) -> Port {
        let decls = &self.root.module.decls;
        let is_peer = |&other: &Global| {
            matches!(decls.global_kind(other), GlobalKind::Variable { .. })
                && decls.pointer(decls.global_type(other)).is_some_and(|(of, _)| of == class)
        };
        Port::Rank(class, decls.globals().take_while(|&other| other != global).filter(is_peer).count() as u32)
    }

    /// The variable that stands for `region`, and its type.
    pub(super) fn resource(&self, places: &Places, region: u16) -> Option<(Global, Type)> {
        let &global = self.resources.get(&places.first(region))?;
        Some((global, self.layouts.pointer(self.root.module.decls.global_type(global))?.1))
    }

    /// The size that a buffer has at least, by its type.
    pub fn declared_bytes(&self, places: &Places, region: u16) -> u64 {
        self.resource(places, region).map_or(0, |(_, ty)| self.layouts[ty].bytes)
    }

    pub fn workgroup_size(&self) -> Option<[u64; 3]> {
        self.workgroup.map(|axes| axes.map(|axis| axis.bits))
    }

    fn declared_size(&self) -> Option<[Cell; 3]> {
        let (decls, entry) = (&self.root.module.decls, self.root.entry?);
        let cell = |global: Global, lane| self.fixed.get(self.globals[global]?.0 as usize + lane).copied();
        let is_size = |&global: &Global| {
            decls.global_notes(global).literal(None, spv::Decoration::BuiltIn)
                == Some(spv::BuiltIn::WorkgroupSize as u32)
                && self.globals[global].is_some()
        };
        let mode =
            entry.modes(spv::ExecutionMode::LocalSize).chain(entry.modes(spv::ExecutionMode::LocalSizeId)).next();
        let constant =
            decls.globals().find(is_size).filter(|_| mode.is_some() || entry.model == spv::ExecutionModel::GLCompute);
        let axis = |axis: usize| match (constant, mode.and_then(|mode| mode.operands.get(axis + 1))) {
            (Some(constant), _) => cell(constant, axis),
            (_, Some(&Operand::Literal(size))) => Some(Cell::new(size.into())),
            (_, Some(&Operand::Global(size))) => cell(size, 0),
            _ => None,
        };
        Some([axis(0)?, axis(1)?, axis(2)?])
    }
}

fn grown(cells: u32, by: u32) -> Result<u32, Fault> {
    // Any specialization constant may be the cause.
    let fault = Fault { sources: u32::MAX, ..Fault::unsupported("over two million scalars of values and variables") };
    cells.checked_add(by).filter(|&total| total <= MAX_CELLS).ok_or(fault)
}
