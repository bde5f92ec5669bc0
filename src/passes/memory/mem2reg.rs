//! Promotes local scalars, vectors, matrices and physical pointers to SSA values.
//!
//! Block parameters go in the iterated dominance frontier of a variable's stores (Cytron et al., 1991), but only where a
//! load needs one. A variable whose type no block parameter may have is left to `gvn`.

use crate::analysis::locals::{self, Locals};
use crate::analysis::types;
use crate::ir::{Block, Builder, Cfg, Declarations, Decls, Function, Inst, InstData, Op, Type, Value, spv};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::{Changes, Pass};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub static PASS: Pass = Pass::function("mem2reg", run).alias("ssa").also_after(&[Changes::REMOVED]).idempotent();

/// A block that stores to a variable, or where different stores meet.
struct Definition {
    block: Block,
    is_join: bool,
    /// The latest value in the block. Until the first store or the join's parameter, there is none.
    value: Option<Value>,
    /// The nearest definition in a dominator.
    outer: Option<usize>,
}

struct Variable {
    var: Inst,
    ty: Type,
    relaxed: bool,
    promotable: bool,
    /// Whether some block reads it before writing it.
    crosses_blocks: bool,
    /// The latest block to overwrite it.
    overwritten_in: Option<Block>,
    definitions: SmallVec<[Definition; 2]>,
    /// The definition in force from each point on, in a preorder walk of the dominator tree.
    timeline: SmallVec<[(u32, Option<usize>); 4]>,
    /// If `explain` or an error of legalization may show it, how many of its values have been named.
    named: Option<u32>,
}

struct Promotion<'a> {
    cfg: &'a Cfg,
    variables: Vec<Variable>,
    /// Each new parameter, with its block and variable.
    params: Vec<(Inst, Block, usize)>,
    declarations: Declarations,
}

fn run(cx: &mut Context) -> bool {
    let is_traced = cx.settings.log.borrow().trace.is_some();
    let Context { decls, function, cfg, modes, .. } = cx;
    let is_register =
        |var: &InstData| decls.pointer(var.ty).is_some_and(|(_, ty)| types::is_register(decls, modes, ty));
    let Some(locals) = Locals::new(function, cfg, is_register) else { return false };
    let (mut variables, mut numbers) = (Vec::new(), HashMap::default());
    for touch in &locals.touches {
        let number = *numbers.entry(touch.var).or_insert_with(|| {
            let variable = Variable::new(decls, function, touch.var);
            let is_named = is_traced || modes.is_legalizing && types::holds_resource(decls, variable.ty);
            variables.push(Variable { named: is_named.then_some(0), ..variable });
            variables.len() - 1
        });
        variables[number].note(decls, function, touch);
    }
    if !variables.iter().any(|variable| variable.promotable) {
        return false;
    }
    let mut promotion =
        Promotion { cfg, variables, params: Vec::new(), declarations: function.declarations(cfg.order()) };
    promotion.find_joins();
    edit::rewrite(decls, function, cfg, |builder, inst| {
        match locals.var_of(builder.function, inst).and_then(|var| numbers.get(&var)) {
            Some(&number) if promotion.variables[number].promotable => promotion.rewrite(builder, inst, number),
            _ => Action::Keep,
        }
    });
    promotion.pass_arguments(decls, function);
    promotion.describe_params(function);
    true
}

/// The constant indices that open `path`, and the dynamic index into a vector that may end it.
///
/// An index that is out of range counts as dynamic, since promoting another variable can turn a dynamic one into that.
fn parse_path(decls: &Decls, mut ty: Type, path: &[Value]) -> Option<(SmallVec<[u32; 2]>, Option<Value>)> {
    let mut constant = SmallVec::new();
    for &index in path {
        let Some(bits) = decls.scalar_bits(index).filter(|&bits| Some(bits) < decls.part_count(ty)) else {
            return decls.shape(ty)?.is_vector().then_some((constant, Some(index)));
        };
        constant.push(bits as u32);
        ty = decls.part_type(ty, bits)?;
    }
    Some((constant, None))
}

impl Variable {
    fn new(decls: &Decls, function: &Function, var: Inst) -> Variable {
        let data = &function.insts[var];
        let is_noted = function.inst_notes.get(&var).is_some_and(|notes| notes.has(spv::Decoration::RelaxedPrecision));
        Variable {
            var,
            ty: decls.pointer(data.ty).expect("a variable is a pointer").1,
            relaxed: data.flags.relaxed || is_noted,
            promotable: true,
            crosses_blocks: false,
            overwritten_in: None,
            definitions: SmallVec::new(),
            timeline: SmallVec::new(),
            named: None,
        }
    }

    /// Names the values of a variable `x` as `x`, `x'2`, `x'3` and so on.
    fn name(&mut self, function: &mut Function, value: Value) {
        let Some(count) = self.named.as_mut().filter(|_| value.inst().is_some()) else { return };
        let name = function.inst_notes.get(&self.var).and_then(|notes| notes.name.as_deref());
        // glslang and DXC pass arguments in temporaries with these names.
        if let Some(name) = name.filter(|&name| name != "param" && !name.starts_with("param.var.")) {
            *count += 1;
            edit::name(function, value, if *count == 1 { name.to_owned() } else { format!("{name}'{count}") });
        }
    }

    fn note(&mut self, decls: &Decls, function: &Function, touch: &locals::Touch) {
        let data = &function.insts[touch.inst];
        let (_, path) = locals::path(function, data.args[0]);
        self.promotable &= parse_path(decls, self.ty, &path).is_some();
        if data.op == Op::Store && path.is_empty() {
            self.overwritten_in = Some(touch.block);
        }
        self.crosses_blocks |= self.overwritten_in != Some(touch.block);
        if data.op == Op::Store && self.definitions.last().is_none_or(|last| last.block != touch.block) {
            self.definitions.push(Definition { block: touch.block, is_join: false, value: None, outer: None });
        }
    }

    fn draw_timeline(&mut self, cfg: &Cfg) {
        self.definitions.sort_unstable_by_key(|definition| cfg.subtree(definition.block).start);
        let mut open: Option<usize> = None;
        for index in 0..=self.definitions.len() {
            let start = self.definitions.get(index).map_or(u32::MAX, |next| cfg.subtree(next.block).start);
            while let Some(closing) = open.map(|open| &self.definitions[open])
                && cfg.subtree(closing.block).end <= start
            {
                open = closing.outer;
                self.timeline.push((cfg.subtree(closing.block).end, open));
            }
            if let Some(definition) = self.definitions.get_mut(index) {
                definition.outer = open.replace(index);
                self.timeline.push((start, open));
            }
        }
    }

    /// The definition in `block`, or else in its nearest dominator that has one.
    fn reaching(&self, cfg: &Cfg, block: Block) -> Option<usize> {
        let now = cfg.subtree(block).start;
        self.timeline[..self.timeline.partition_point(|&(from, _)| from <= now)].last()?.1
    }
}

fn dominance_frontiers(cfg: &Cfg) -> SecondaryMap<Block, SmallVec<[Block; 2]>> {
    let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
    for &join in cfg.order() {
        for &from in cfg.predecessors(join) {
            let mut runner = Some(from);
            while let Some(block) =
                runner.filter(|&block| runner != cfg.idom(join) && frontiers[block].last() != Some(&join))
            {
                frontiers[block].push(join);
                runner = cfg.idom(block);
            }
        }
    }
    frontiers
}

impl Promotion<'_> {
    fn find_joins(&mut self) {
        let frontiers = dominance_frontiers(self.cfg);
        // The latest variable with a definition in each block, and which of its definitions that is.
        let mut defined = SecondaryMap::<Block, Option<(usize, usize)>>::new();
        for (number, variable) in self.variables.iter_mut().enumerate().filter(|(_, variable)| variable.promotable) {
            let definitions = &mut variable.definitions;
            for (index, definition) in definitions.iter().enumerate() {
                defined[definition.block] = Some((number, index));
            }
            let mut next = 0;
            while variable.crosses_blocks && next < definitions.len() {
                for &block in &frontiers[definitions[next].block] {
                    if let Some((_, index)) = defined[block].filter(|&(owner, _)| owner == number) {
                        definitions[index].is_join = true;
                    } else {
                        defined[block] = Some((number, definitions.len()));
                        definitions.push(Definition { block, is_join: true, value: None, outer: None });
                    }
                }
                next += 1;
            }
            variable.draw_timeline(self.cfg);
        }
    }

    /// The value of a variable as far as `block` has been rewritten.
    fn read(&mut self, decls: &mut Decls, function: &mut Function, number: usize, block: Block) -> Value {
        let variable = &mut self.variables[number];
        let mut at = variable.reaching(self.cfg, block);
        while let Some(definition) = at.map(|at| &mut variable.definitions[at]) {
            if definition.value.is_none() && definition.is_join {
                let param = function.add_param(definition.block, variable.ty);
                function.insts[param].flags.relaxed = variable.relaxed;
                self.params.push((param, definition.block, number));
                definition.value = Some(param.into());
            }
            if let Some(value) = definition.value {
                return value;
            }
            at = definition.outer;
        }
        decls.undef(variable.ty).into()
    }

    fn rewrite(&mut self, builder: &mut Builder, inst: Inst, number: usize) -> Action {
        let InstData { op: op @ (Op::Load | Op::Store), ref args, flags, ty, .. } = builder.function.insts[inst] else {
            return Action::Drop;
        };
        let (stored, (_, path)) = (args[args.len() - 1], locals::path(builder.function, args[0]));
        let (constant, lane) = parse_path(builder.decls, self.variables[number].ty, &path).expect("it is promotable");
        let mut value = stored;
        if op == Op::Load || !path.is_empty() {
            let whole = self.read(builder.decls, builder.function, number, builder.block);
            if op == Op::Load {
                let part = builder.extract_path(whole, &constant);
                let part = lane.map_or(part, |lane| builder.op(Op::ExtractDyn, ty, &[part, lane]));
                return Action::Replace(edit::keep_non_uniform(builder, part, flags));
            }
            if let Some(lane) = lane {
                let vector = builder.extract_path(whole, &constant);
                value = builder.op(Op::InsertDyn, builder.type_of(vector), &[vector, stored, lane]);
            }
            value = builder.insert_path(whole, &constant, value);
        }
        let variable = &mut self.variables[number];
        for declared in self.declarations.of(variable.var) {
            let (path, value) = if lane.is_some() { (&[][..], value) } else { (&constant[..], stored) };
            builder.function.append_debug_value(builder.block, declared.part(path, Some(value)));
        }
        variable.name(builder.function, value);
        let own = variable.reaching(self.cfg, builder.block).expect("the block has a definition");
        variable.definitions[own].value = Some(value);
        Action::Drop
    }

    /// Tells a debugger, and `explain`, which source variables the new parameters hold.
    fn describe_params(&mut self, function: &mut Function) {
        let mut records = SecondaryMap::<Block, Vec<_>>::new();
        for &(param, block, number) in &self.params {
            self.variables[number].name(function, param.into());
            for declared in self.declarations.of(self.variables[number].var) {
                records[block].push(declared.part(&[], Some(param.into())));
            }
        }
        records.iter_mut().for_each(|(block, records)| function.prepend_debug_values(block, std::mem::take(records)));
    }

    fn pass_arguments(&mut self, decls: &mut Decls, function: &mut Function) {
        let cfg = self.cfg;
        let mut added = SecondaryMap::<Block, SmallVec<[usize; 2]>>::new();
        let mut next = 0;
        // An argument may be a parameter that nothing has needed so far.
        while let Some(&(_, block, number)) = self.params.get(next) {
            added[block].push(number);
            cfg.predecessors(block).iter().for_each(|&from| _ = self.read(decls, function, number, from));
            next += 1;
        }
        for &block in cfg.order() {
            let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                edge.args.extend(added[edge.block].iter().map(|&number| self.read(decls, function, number, block)));
            }
            function.blocks[block].terminator = terminator;
        }
    }
}
