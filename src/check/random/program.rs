//! The state of a shader under construction: its statements, its functions and the values in scope.

use super::Step;
use super::control::Exits;
use super::debug::DebugInfo;
use super::dice::Dice;
use super::features::Stage;
use super::images::Images;
use super::interface::Interface;
use super::memory::{SLOTS, Variables};
use super::style::Style;
use super::workgroup::Shared;
use crate::ir::{Block, Flags, Func, Function, Global, InstData, Loc, Module, Op, Shape, Terminator, Type, Value, spv};

/// How deeply constructs and calls nest, which also bounds how long the shader runs.
const MAX_NESTING: u32 = 4;
/// The percentage of statements that use one of the shader's features.
const FEATURED: u32 = 15;

/// A value that later statements may use.
#[derive(Clone, Copy)]
struct Offer {
    value: Value,
    ty: Type,
    /// What it draws its lot by, and the position of its step.
    key: u64,
    position: u32,
    used: bool,
}

/// The function under construction.
pub struct Frame {
    pub function: Function,
    /// `None` after a jump, where nothing can follow.
    pub block: Option<Block>,
    pub exits: Exits,
    /// Its variable or pointer parameter for each slot.
    pub locals: [Option<Value>; SLOTS],
    /// Its `DebugFunction`, and the position of new instructions.
    pub scope: Option<Global>,
    pub loc: Loc,
    offers: Vec<Offer>,
}

impl Frame {
    fn new(result: Type) -> Frame {
        let function = Function::new(result);
        Frame {
            block: Some(function.entry),
            function,
            exits: Exits::default(),
            locals: [None; SLOTS],
            scope: None,
            loc: Loc::NONE,
            offers: Vec::new(),
        }
    }
}

/// A finished function. Its parameters are `values`, then a pointer to each of the caller's `slots`.
#[derive(Clone)]
struct Callee {
    func: Func,
    key: u64,
    values: Vec<Type>,
    slots: Vec<usize>,
}

pub struct Generator {
    pub module: Module,
    pub style: Style,
    pub frame: Frame,
    pub interface: Interface,
    pub variables: Variables,
    pub images: Images,
    pub shared: Option<Shared>,
    pub debug_info: Option<DebugInfo>,
    /// The step at hand, and the flags of its float arithmetic.
    pub step: Step,
    pub flags: Flags,
    /// The values of the step's expression so far, which it is likely to use again.
    pub recent: Vec<Value>,
    callees: Vec<Callee>,
    nesting: u32,
}

#[derive(Clone, Copy)]
enum Statement {
    Compute,
    Load,
    Store,
    Aggregate,
    Image,
    Shade,
    Atomic,
    Narrow,
    Exchange,
    GuardedIndex,
    Branch,
    Loop,
    Switch,
    Exit,
    Call,
}

pub fn generate(style: Style, steps: &[Step]) -> Module {
    let mut module = Module { version: style.version, ..Module::new() };
    let mut generator = Generator {
        frame: Frame::new(module.decls.void()),
        interface: Interface::new(&mut module.decls),
        module,
        style,
        variables: Variables::default(),
        images: Images::default(),
        shared: None,
        debug_info: None,
        step: Step { position: 0, seed: 0, depth: 0 },
        flags: Flags::default(),
        recent: Vec::new(),
        callees: Vec::new(),
        nesting: 0,
    };
    generator.open_entry_point();
    generator.body(Dice::new(0), steps);
    generator.frame.function.notes.name = Some("main".into());
    generator.finish()
}

/// Takes the steps up to `length` positions after `*end` off the front of `steps`, and moves `end` there.
pub fn span<'a>(steps: &mut &'a [Step], end: &mut u32, length: u32) -> &'a [Step] {
    *end += length;
    let (taken, rest) = steps.split_at(steps.partition_point(|step| step.position <= *end));
    *steps = rest;
    taken
}

/// Statements and functions.
impl Generator {
    fn open_entry_point(&mut self) {
        if self.style.features.debug_info {
            self.open_debug_info();
        }
        self.describe_function();
        match self.style.features.stage {
            Stage::Compute => {}
            Stage::Workgroup(_) => self.open_workgroup(&mut self.style.dice.keyed(u64::MAX - 2)),
            Stage::Fragment { .. } => self.open_fragment(),
        }
    }

    /// Emits `steps`, stores the values that nothing has used, and runs `finish` unless they ended in a jump.
    pub fn scope(&mut self, mut steps: &[Step], finish: impl FnOnce(&mut Self)) {
        let (start, step, flags) = (self.offer_count(), self.step, self.flags);
        self.nesting += 1;
        while let (Some((&step, rest)), Some(_)) = (steps.split_first(), self.frame.block) {
            steps = rest;
            self.statement(step, &mut steps, start);
        }
        self.nesting -= 1;
        (self.step, self.flags) = (Step { position: self.step.position + 1, ..step }, flags);
        if self.frame.block.is_some() {
            self.observe_unused(start);
            self.recent.clear();
            finish(self);
        }
        self.withdraw_offers(start);
        self.recent.clear();
    }

    /// `rest` follows the step, which takes from it what its construct holds. `start` is the scope's first offer.
    fn statement(&mut self, step: Step, rest: &mut &[Step], start: usize) {
        use Statement::*;
        let dice = &mut Dice::new(step.seed);
        let relaxed = dice.chance(4) && !self.style.portable;
        (self.step, self.flags) =
            (step, Flags { precise: dice.chance(self.style.precise), relaxed, ..Flags::default() });
        self.recent.clear();
        self.locate();
        let (control, memory, features) = (self.style.control, self.style.memory, self.style.features);
        let featured = [
            (features.images, Image),
            (features.stage == Stage::Fragment { derivatives: true }, Shade),
            (features.atomics, Atomic),
            (features.narrow_storage, Narrow),
            (self.shared.is_some(), Exchange),
        ];
        // Each feature has its own draw, so that taking one away leaves the other statements as they were.
        let is_drawn = |&(key, (is_used, _)): &(u64, (bool, _))| is_used && dice.keyed(key).chance(FEATURED);
        let featured = (0..).zip(featured).find(is_drawn).map(|(_, (_, statement))| statement);
        let plain = [(60, Compute), (3 * memory, Load), (4 * memory, Store), (memory, Aggregate)];
        let flow = [(2 * control, Branch), (control, Loop), (control, Switch), (2 * control, Exit), (control, Call)];
        match featured.unwrap_or(dice.weighted(&[&plain[..], &[(memory, GuardedIndex)], &flow].concat())) {
            Compute => self.compute(dice),
            Load => self.load(dice),
            Store => self.store(dice),
            Aggregate => self.aggregate(dice),
            Image => self.use_image(dice),
            Shade => self.shade(dice),
            Atomic => self.atomic(dice),
            Narrow => self.use_narrow(dice),
            Exchange | GuardedIndex | Exit | Branch | Loop | Switch if self.frame.exits.in_header => {}
            Exchange => self.exchange(dice),
            GuardedIndex => self.guarded_index(dice),
            Exit => self.exit(dice, (self.nesting > 1).then_some(start)),
            Call | Branch | Loop | Switch if self.nesting > MAX_NESTING => {}
            Branch => self.branch(dice, rest),
            Loop => self.repeat(dice, rest),
            Switch => self.switch(dice, rest),
            Call => self.call(dice, rest),
        }
    }

    fn body(&mut self, mut dice: Dice, steps: &[Step]) {
        self.scope(steps, |generator| {
            generator.observe_variables();
            generator.give_back(&mut dice);
        });
    }

    /// Ends the block with a return.
    pub fn give_back(&mut self, dice: &mut Dice) {
        let result = Some(self.frame.function.result).filter(|&ty| ty != self.module.decls.void());
        let value = result.map(|ty| self.operand(dice.fork(), ty));
        self.terminate(Terminator::Return(value));
    }

    fn call(&mut self, dice: &mut Dice, rest: &mut &[Step]) {
        let (lots, reuses) = (dice.fork(), dice.chance(40));
        let known = self.callees.iter().min_by_key(|callee| lots.keyed(callee.key).next()).filter(|_| reuses).cloned();
        let mut own = dice.fork();
        let callee = known.unwrap_or_else(|| self.define(&mut own, rest));
        let mut argument = |&ty: &Type| match self.module.decls.is_handle(ty) {
            true => self.handle_argument(&mut dice.fork(), ty),
            false => self.operand(dice.fork(), ty),
        };
        let mut args: Vec<Value> = callee.values.iter().map(&mut argument).collect();
        args.extend(callee.slots.iter().map(|&slot| self.local(slot)));
        let ty = self.module.functions[callee.func].result;
        let result = self.push(InstData::new(Op::Call, ty, args).with_imm(callee.func.as_u32()));
        if ty != self.module.decls.void() {
            self.offer(dice, result);
        }
    }

    fn define(&mut self, dice: &mut Dice, rest: &mut &[Step]) -> Callee {
        let steps = span(rest, &mut self.step.position.clone(), 1 + dice.below(8));
        let result = if dice.chance(25) { self.module.decls.void() } else { self.any_type(dice) };
        let mut values: Vec<Type> = (0..dice.below(4)).map(|_| self.any_type(dice)).collect();
        values.extend((self.style.features.images && dice.chance(50)).then(|| self.handle_parameter(dice)));
        let slots: Vec<usize> = (0..SLOTS).filter(|_| dice.chance(30)).collect();
        let caller = std::mem::replace(&mut self.frame, Frame::new(result));
        let entry = self.frame.function.entry;
        self.describe_function();
        for &ty in &values {
            let param = self.frame.function.add_param(entry, ty);
            self.offer(dice, param.into());
        }
        for &slot in &slots {
            let pointee = self.slot_type(slot);
            let ty = self.module.decls.pointer_type(spv::StorageClass::Function, pointee);
            let param = self.frame.function.add_param(entry, ty);
            self.describe_variable(param);
            self.frame.locals[slot] = Some(param.into());
        }
        self.body(dice.fork(), steps);
        let mut function = std::mem::replace(&mut self.frame, caller).function;
        function.control = if dice.chance(10) { spv::FunctionControl::DONT_INLINE.bits() } else { 0 };
        let callee = Callee { func: self.module.functions.push(function), key: dice.next(), values, slots };
        self.callees.push(callee.clone());
        callee
    }
}

/// Instructions and values.
impl Generator {
    pub fn push(&mut self, data: InstData) -> Value {
        let block = self.frame.block.expect("nothing is emitted after a jump");
        self.frame.function.append(block, InstData { loc: self.frame.loc, ..data }).into()
    }

    pub fn terminate(&mut self, terminator: Terminator) -> Block {
        let block = self.frame.block.take().expect("nothing is emitted after a jump");
        let data = &mut self.frame.function.blocks[block];
        (data.terminator, data.loc) = (terminator, self.frame.loc);
        block
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.frame.function.type_of(&self.module.decls, value)
    }

    pub fn shape(&self, ty: Type) -> Shape {
        self.module.decls.shape(ty).expect("the type is numeric")
    }

    /// The types of a composite's parts. A scalar has none.
    pub fn parts(&self, ty: Type) -> Vec<Type> {
        let decls = &self.module.decls;
        (0..decls.part_count(ty).unwrap_or(0)).filter_map(|index| decls.part_type(ty, index)).collect()
    }

    pub fn numeric_type(&mut self, dice: &mut Dice, shape: Shape) -> Type {
        self.module.decls.numeric_type(shape, dice.chance(self.style.signed))
    }

    /// A numeric type, or now and then an array or a struct.
    pub fn any_type(&mut self, dice: &mut Dice) -> Type {
        if dice.chance(self.style.memory) {
            return self.slot_type(dice.below(SLOTS as u32) as usize);
        }
        let shape = self.style.shape(dice);
        self.numeric_type(dice, shape)
    }

    pub fn offer(&mut self, dice: &mut Dice, value: Value) {
        let (ty, key, position) = (self.type_of(value), dice.next(), self.step.position);
        if key.is_multiple_of(2) {
            self.describe_value(value);
        }
        self.frame.offers.push(Offer { value, ty, key, position, used: false });
    }

    pub fn offer_count(&self) -> usize {
        self.frame.offers.len()
    }

    pub fn withdraw_offers(&mut self, start: usize) {
        self.frame.offers.truncate(start);
    }

    /// The offer of this type with the best lot. Young ones draw better.
    pub fn take_offer(&mut self, lots: &Dice, ty: Type) -> Option<Value> {
        let now = self.step.position;
        let lot =
            |offer: &&mut Offer| u64::from(1 + now.abs_diff(offer.position)) * (lots.keyed(offer.key).next() >> 32);
        let offer = self.frame.offers.iter_mut().filter(|offer| offer.ty == ty).min_by_key(lot)?;
        offer.used = true;
        Some(offer.value)
    }

    /// Stores the offers from `start` on that nothing has used, so that a fault in any of them shows.
    pub fn observe_unused(&mut self, start: usize) {
        let unused: Vec<Value> =
            self.frame.offers[start..].iter().filter(|offer| !offer.used).map(|offer| offer.value).collect();
        unused.into_iter().for_each(|value| self.observe(value));
    }
}
