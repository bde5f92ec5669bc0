//! Scalar replacement of aggregates: gives each part of a local struct or array its own variable, for `mem2reg`.
//!
//! A variable is split into a tree of parts, as deep as its accesses go. A part stays whole if it is indexed at run time,
//! or if it is large and is copied as a whole. Any other copy becomes one copy for each part.

use crate::analysis::locals::{self, Locals};
use crate::analysis::types;
use crate::ir::{Args, Builder, Cfg, DebugValue, Decls, Function, Inst, Notes, Op, Type, Value};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::{Changes, Pass};
use crate::support::hash::HashMap;

pub static PASS: Pass = Pass::function("sroa", run).alias("split").also_after(&[Changes::REMOVED]);

#[derive(Clone, Copy)]
struct Part {
    ty: Type,
    /// The variable that it belongs to.
    root: Inst,
    /// The part that holds it, and its index there.
    parent: Option<(usize, u32)>,
    whole: bool,
    var: Option<Inst>,
}

#[derive(Default)]
struct Forest {
    parts: Vec<Part>,
    roots: HashMap<Inst, usize>,
    children: HashMap<(usize, u64), usize>,
}

fn run(cx: &mut Context) -> bool {
    let Context { decls, function, cfg, modes, .. } = cx;
    let pointee = |ty| decls.pointer(ty).map_or(ty, |(_, pointee)| pointee);
    let Some(locals) = Locals::new(function, cfg, |var| types::is_aggregate(decls, pointee(var.ty))) else {
        return false;
    };
    let mut forest = Forest::default();
    for touch in &locals.touches {
        if !forest.roots.contains_key(&touch.var) {
            let root = forest.add(decls, pointee(function.insts[touch.var].ty), touch.var);
            forest.roots.insert(touch.var, root);
        }
        let (_, path) = locals::path(function, function.insts[touch.inst].args[0]);
        let (at, rest) = forest.descend(decls, forest.roots[&touch.var], &path);
        let part = &mut forest.parts[at];
        let can_move = |leaf| decls.shape(leaf).is_none_or(|shape| modes.computes(shape.scalar));
        part.whole = part.whole || !rest.is_empty() || !types::is_small(decls, part.ty, can_move);
    }
    if !locals.touches.iter().any(|touch| forest.split_root(touch.var).is_some()) {
        return false;
    }
    edit::rewrite(decls, function, cfg, |builder, inst| {
        match locals.var_of(builder.function, inst).and_then(|var| forest.split_root(var)) {
            Some(root) => forest.rewrite(builder, inst, root),
            None => Action::Keep,
        }
    });
    edit::open_with(function, forest.parts.iter().filter_map(|part| part.var));
    forest.declare_parts(function, cfg);
    true
}

impl Forest {
    fn add(&mut self, decls: &Decls, ty: Type, root: Inst) -> usize {
        self.parts.push(Part { ty, root, parent: None, whole: !types::is_aggregate(decls, ty), var: None });
        self.parts.len() - 1
    }

    fn split_root(&self, var: Inst) -> Option<usize> {
        self.roots.get(&var).copied().filter(|&root| !self.parts[root].whole)
    }

    fn child(&mut self, decls: &Decls, parent: usize, index: u64) -> usize {
        if let Some(&child) = self.children.get(&(parent, index)) {
            return child;
        }
        let Part { ty, root, .. } = self.parts[parent];
        let child = self.add(decls, decls.part_type(ty, index).expect("the index is in range"), root);
        self.parts[child].parent = Some((parent, index as u32));
        self.children.insert((parent, index), child);
        child
    }

    /// Follows `path` while it is constant and the parts are split. Returns where it got, and the rest of the path.
    fn descend<'p>(&mut self, decls: &Decls, mut at: usize, mut path: &'p [Value]) -> (usize, &'p [Value]) {
        while let Some((&index, rest)) = path.split_first().filter(|_| !self.parts[at].whole) {
            let count = decls.part_count(self.parts[at].ty).unwrap_or(0);
            let Some(index) = decls.scalar_bits(index).filter(|&index| index < count) else { break };
            (at, path) = (self.child(decls, at, index), rest);
        }
        (at, path)
    }

    fn rewrite(&mut self, builder: &mut Builder, inst: Inst, root: usize) -> Action {
        let data = builder.function.insts[inst].clone();
        if !matches!(data.op, Op::Load | Op::Store) {
            return Action::Drop;
        }
        let (_, path) = locals::path(builder.function, data.args[0]);
        let (at, rest) = self.descend(builder.decls, root, &path);
        if self.parts[at].whole {
            let var = self.var(builder, at);
            builder.function.insts[inst].args[0] = edit::access(builder, var, rest);
            builder.function.insts[inst].imm = 0;
            Action::Keep
        } else if data.op == Op::Load {
            let value = self.load(builder, at);
            Action::Replace(edit::keep_non_uniform(builder, value, data.flags))
        } else {
            self.store(builder, at, data.args[1]);
            Action::Drop
        }
    }

    /// Tells a debugger which part of a source variable each new variable holds.
    fn declare_parts(&self, function: &mut Function, cfg: &Cfg) {
        let declarations = function.declarations(cfg.order());
        let mut records = Vec::new();
        for (part, var) in self.parts.iter().filter_map(|part| Some((part, part.var?))) {
            for declared in declarations.of(part.root) {
                let steps = std::iter::successors(part.parent, |&(parent, _)| self.parts[parent].parent);
                let mut path: Vec<u32> = steps.map(|(_, index)| index).collect();
                path.reverse();
                records.push(DebugValue { in_memory: true, ..declared.part(&path, Some(var.into())) });
            }
        }
        function.prepend_debug_values(function.entry, records);
    }

    fn var(&mut self, builder: &mut Builder, at: usize) -> Value {
        let Part { ty, root, var, .. } = &mut self.parts[at];
        let make = || {
            let var = edit::new_var(builder.decls, builder.function, *ty);
            builder.function.insts[var].flags = builder.function.insts[*root].flags;
            let decorations = builder.function.inst_notes.get(root).map(|notes| notes.decorations.clone());
            if let Some(decorations) = decorations.filter(|decorations| !decorations.is_empty()) {
                builder.function.inst_notes.insert(var, Notes { decorations, ..Notes::default() });
            }
            var
        };
        (*var.get_or_insert_with(make)).into()
    }

    fn load(&mut self, builder: &mut Builder, at: usize) -> Value {
        let Part { ty, whole, .. } = self.parts[at];
        if whole {
            let var = self.var(builder, at);
            return builder.op(Op::Load, ty, &[var]);
        }
        let mut values = Args::new();
        for (index, _) in types::parts(builder.decls, ty) {
            let child = self.child(builder.decls, at, index.into());
            values.push(self.load(builder, child));
        }
        builder.construct(ty, &values)
    }

    fn store(&mut self, builder: &mut Builder, at: usize, value: Value) {
        if self.parts[at].whole {
            let var = self.var(builder, at);
            edit::store(builder, var, value);
            return;
        }
        for (index, _) in types::parts(builder.decls, self.parts[at].ty) {
            let (child, part) = (self.child(builder.decls, at, index.into()), builder.extract(value, index));
            self.store(builder, child, part);
        }
    }
}
