//! Printing a function: its reachable blocks in layout order, and a stub for each other one that a header names.

use super::Printer;
use super::names::Labels;
use super::terms::{flags, join};
use crate::analysis::debug_values::{self, Placed};
use crate::formats::text::infer::{self, Inferred};
use crate::ir::literal::print_scalar;
use crate::ir::{
    Block, Cfg, DebugValue, Edge, Func, Function, Inst, InstData, Loc, Merge, Op, Operand, Raw, Scalar, Terminator,
    Type, Value, ValueKind, spv,
};
use cranelift_entity::SecondaryMap;

struct FunctionPrinter<'a> {
    printer: &'a Printer<'a>,
    function: &'a Function,
    blocks: SecondaryMap<Block, usize>,
    values: SecondaryMap<Inst, Option<String>>,
    debug_values: Placed,
    lines: Vec<String>,
    /// Each line that is an `at` statement, with the position that it sets.
    marks: Vec<(usize, Loc)>,
    /// The position that the last `at` statement set.
    loc: Loc,
}

/// The lines, and the index and position of each `at` among them.
pub fn print(printer: &Printer, func: Func) -> (Vec<String>, Vec<(usize, Loc)>) {
    let function = &printer.module.functions[func];
    let cfg = Cfg::new(function);
    let (blocks, values) = (SecondaryMap::new(), SecondaryMap::new());
    let debug_values = debug_values::place(printer.decls, function, &cfg);
    let mut body = FunctionPrinter {
        printer,
        function,
        blocks,
        values,
        debug_values,
        lines: Vec::new(),
        marks: Vec::new(),
        loc: Loc::NONE,
    };
    body.number(&cfg);
    body.lines.push(body.signature(func));
    for &block in cfg.layout() {
        if cfg.is_reachable(block) {
            body.block(block);
        } else {
            body.lines.extend([format!("{}:", body.block_label(block)), "    unreachable".into()]);
        }
    }
    body.lines.push("}".into());
    (body.lines, body.marks)
}

fn control(words: &[u32]) -> String {
    if matches!(words, [] | [0]) {
        String::new()
    } else {
        format!(" control({})", join(words.iter().map(u32::to_string)))
    }
}

impl FunctionPrinter<'_> {
    fn number(&mut self, cfg: &Cfg) {
        cfg.layout().iter().enumerate().for_each(|(number, &block)| self.blocks[block] = number);
        let (function, mut labels) = (self.function, Labels::new('%'));
        let blocks = cfg.order().iter().map(|&block| &function.blocks[block]);
        let insts = || blocks.clone().flat_map(|block| block.params.iter().chain(&block.insts)).copied();
        // A raw instruction may name another that has no value.
        for arg in insts().flat_map(|inst| &function.insts[inst].args).filter_map(|arg| arg.inst()) {
            self.values[arg] = Some(String::new());
        }
        for inst in insts() {
            if function.insts[inst].ty != self.printer.decls.void() || self.values[inst].is_some() {
                let notes = function.inst_notes.get(&inst).filter(|_| self.has_notes(inst));
                self.values[inst] = Some(labels.next(notes.and_then(|notes| notes.name.as_ref())));
            }
        }
    }

    fn has_notes(&self, inst: Inst) -> bool {
        self.function.insts[inst].op == Op::Var || self.function.params().contains(&inst)
    }

    fn block_label(&self, block: Block) -> String {
        format!("b{}", self.blocks[block])
    }

    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.printer.decls, value)
    }

    fn value(&self, value: Value, hint: Option<Type>) -> String {
        match value.kind() {
            ValueKind::Inst(inst) => self.values[inst].clone().unwrap_or_else(|| format!("%<undefined {inst}>")),
            ValueKind::Global(global) => self.printer.constant(global, hint),
        }
    }

    fn attributes(&self, inst: Inst) -> String {
        let notes = self.function.inst_notes.get(&inst).filter(|_| self.has_notes(inst));
        flags(self.function.insts[inst].flags) + &notes.map_or_else(String::new, |notes| self.printer.notes(notes))
    }

    fn params(&self, block: Block) -> String {
        join(self.function.blocks[block].params.iter().map(|&param| {
            let ty = self.printer.ty(self.function.insts[param].ty);
            format!("{}: {ty}{}", self.value(param.into(), None), self.attributes(param))
        }))
    }

    fn signature(&self, func: Func) -> String {
        let (printer, function) = (self.printer, self.function);
        let mut line = format!("fn {}({})", printer.function_label(func), self.params(function.entry));
        if function.result != printer.decls.void() {
            line += &format!(" -> {}", printer.ty(function.result));
        }
        format!("{line}{}{} {{", control(&[function.control]), printer.notes(&function.notes))
    }

    fn block(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        if block != self.function.entry {
            let params = if data.params.is_empty() { String::new() } else { format!("({})", self.params(block)) };
            self.lines.push(format!("{}{params}:", self.block_label(block)));
        }
        let mut records = std::mem::take(&mut self.debug_values[block]).into_iter().peekable();
        for (index, &inst) in data.insts.iter().enumerate() {
            while let Some((_, record)) = records.next_if(|&(before, _)| before <= index) {
                self.debug_value(&record);
            }
            self.statement(self.function.insts[inst].loc, self.inst(inst));
        }
        records.for_each(|(_, record)| self.debug_value(&record));
        self.statement(data.loc, self.terminator(&data.terminator) + &self.merge(&data.merge));
    }

    fn debug_value(&mut self, record: &DebugValue) {
        let word = if record.in_memory { "debug_declare" } else { "debug_value" };
        let operands = [record.variable.into(), record.expression.into()].into_iter().chain(record.value);
        let mut text = format!("{word} {}", join(operands.map(|operand| self.value(operand, None))));
        if !record.path.is_empty() {
            text += &format!(" part({})", join(record.path.iter().map(u32::to_string)));
        }
        self.statement(record.loc, text);
    }

    fn statement(&mut self, loc: Loc, text: String) {
        if std::mem::replace(&mut self.loc, loc) != loc {
            self.marks.push((self.lines.len(), loc));
            self.lines.push(format!("    at{}", self.printer.location(loc)));
        }
        self.lines.push(format!("    {text}"));
    }

    fn inst(&self, inst: Inst) -> String {
        let (printer, data) = (self.printer, &self.function.insts[inst]);
        let types: Vec<Type> = data.args.iter().map(|&arg| self.type_of(arg)).collect();
        let pointee = printer.decls.pointer(data.ty).map(|(_, pointee)| pointee).filter(|_| data.op == Op::Var);
        let inferred = pointee.map(|pointee| Inferred::Pointer(spv::StorageClass::Function, pointee));
        let inferred = inferred.or_else(|| infer::result(printer.module, data, &types));
        let stated = Some(data.ty).filter(|&ty| !inferred.is_some_and(|inferred| self.describes(inferred, ty)));
        let result = match (&self.values[inst], stated) {
            (Some(label), Some(ty)) => format!("{label}: {} = ", printer.ty(ty)),
            (Some(label), None) => format!("{label} = "),
            (None, _) => String::new(),
        };
        let operation = match (printer.decls.template(data), pointee) {
            (Some(template), _) => self.raw(template, &data.args),
            (_, Some(pointee)) if stated.is_none() => format!("var {}", printer.ty(pointee)),
            _ => self.operation(data, &types, stated),
        };
        result + operation.trim_end() + &self.attributes(inst)
    }

    /// Whether the parser makes `ty` of `inferred`.
    fn describes(&self, inferred: Inferred, ty: Type) -> bool {
        let decls = self.printer.decls;
        match inferred {
            Inferred::Known(known) => known == ty,
            Inferred::Numeric(shape, signed) => decls.shape(ty) == Some(shape) && decls.is_signed(ty) == signed,
            Inferred::Pointer(class, pointee) => {
                decls.pointer(ty) == Some((class, pointee)) && self.printer.names.types[ty].is_none()
            }
        }
    }

    fn operation(&self, data: &InstData, types: &[Type], stated: Option<Type>) -> String {
        let is_named = |arg: Value| arg.global().is_none_or(|global| self.printer.names.globals[global].is_some());
        let mut known: Vec<_> = data.args.iter().zip(types).map(|(&arg, &ty)| is_named(arg).then_some(ty)).collect();
        let args = join(data.args.iter().enumerate().map(|(index, &arg)| {
            let hint = infer::operand(self.printer.module, (data.op, data.imm), index, &known, stated);
            known[index] = Some(types[index]);
            self.value(arg, hint)
        }));
        match (data.op, data.callee()) {
            (_, Some(callee)) => format!("call {}({args})", self.printer.function_label(callee)),
            (op, _) if op.has_lane() => format!("{op} {args}, {}", data.imm),
            (op @ (Op::Load | Op::Store), _) if data.imm != 0 => format!("{op} {args} align({})", data.imm),
            (op, _) => format!("{op} {args}"),
        }
    }

    /// Globals are arguments like any other value, except for instruction sets. `&` marks a further exception.
    fn raw(&self, template: &Raw, args: &[Value]) -> String {
        let (printer, mut args) = (self.printer, args.iter());
        let operands = printer.operands(template, |operand| match *operand {
            Operand::Arg => args.next().map_or_else(String::new, |&arg| self.value(arg, Some(printer.decls.void()))),
            Operand::Global(global) if printer.decls.import_name(global).is_none() => {
                format!("&{}", printer.operand(operand))
            }
            _ => printer.operand(operand),
        });
        let decorations: String =
            template.decorations.iter().map(|decoration| printer.decoration(decoration)).collect();
        format!("Op{} {operands}", template.name()).trim_end().to_owned() + &decorations
    }

    fn edge(&self, edge: &Edge) -> String {
        let args = join(edge.args.iter().map(|&arg| self.value(arg, Some(self.type_of(arg)))));
        if args.is_empty() { self.block_label(edge.block) } else { format!("{}({args})", self.block_label(edge.block)) }
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        let operands = join(terminator.operands().iter().map(|&value| self.value(value, None)));
        let edges = terminator.edges().iter().map(|edge| self.edge(edge));
        match *terminator {
            Terminator::Jump(_) => format!("jump {}", join(edges)),
            Terminator::Branch { .. } => format!("branch {operands}, {}", join(edges)),
            Terminator::Switch { selector, ref cases, .. } => {
                let (decls, ty) = (self.printer.decls, self.type_of(selector));
                let scalar = decls.shape(ty).map_or(Scalar::I32, |shape| shape.scalar);
                let cases = cases.iter().map(|&case| print_scalar(scalar, decls.is_signed(ty), case));
                let arms = std::iter::once("default".into()).chain(cases).zip(edges);
                format!("switch {operands}, {}", join(arms.map(|(case, edge)| format!("{case}: {edge}"))))
            }
            Terminator::Return(Some(value)) => format!("return {}", self.value(value, Some(self.function.result))),
            Terminator::Return(None) => "return".into(),
            Terminator::Exit { opcode, .. } => format!("exit Op{opcode:?} {operands}").trim_end().to_owned(),
            Terminator::Unreachable => "unreachable".into(),
        }
    }

    fn merge(&self, merge: &Merge) -> String {
        match *merge {
            Merge::None => String::new(),
            Merge::Selection { merge, control: mask } => {
                format!(" merge {}{}", self.block_label(merge), control(&[mask]))
            }
            Merge::Loop { merge, continuing, control: ref words } => {
                format!(
                    " merge {} continue {}{}",
                    self.block_label(merge),
                    self.block_label(continuing),
                    control(words)
                )
            }
        }
    }
}
