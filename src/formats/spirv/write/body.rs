//! The words of one function.

use super::{Writer, annotate, decorate};
use crate::analysis::debug_values::{self, Placed};
use crate::formats::spirv::{ALIGNED, debug_info, grammar};
use crate::ir::grammar::Role;
use crate::ir::spelling::dot_op;
use crate::ir::spelling::literal;
use crate::ir::{
    Block, Cfg, DebugValue, Flags, Func, Function, Inst, InstData, Kind, Loc, Location, Merge, Modes, Op, Operand, Raw,
    Scalar, Shape, Spelling, Terminator, TypeKind, Value, ValueKind, spv,
};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

struct FunctionWriter<'a> {
    writer: &'a mut Writer,
    function: &'a Function,
    cfg: &'a Cfg,
    modes: &'a Modes,
    debug_values: Placed,
    values: SecondaryMap<Inst, u32>,
    labels: SecondaryMap<Block, u32>,
    /// The position in force.
    loc: Loc,
}

pub(super) fn write(writer: &mut Writer, func: Func, function: &Function, cfg: &Cfg, modes: &Modes) {
    let debug_values = debug_values::place(&writer.decls, function, cfg);
    let values = SecondaryMap::with_capacity(function.insts.len());
    let mut body = FunctionWriter {
        writer,
        function,
        cfg,
        modes,
        debug_values,
        values,
        labels: SecondaryMap::new(),
        loc: Loc::NONE,
    };
    let id = body.header(func);
    let mut loop_of = SecondaryMap::<Block, Option<Block>>::new();
    for &block in cfg.layout().iter().filter(|_| !function.is_import()) {
        let label = body.label(block);
        body.writer.code.push(spv::Op::Label, [label]);
        body.loc = Loc::NONE;
        if cfg.is_reachable(block) {
            if let Some(continuing) = function.blocks[block].merge.continuing() {
                loop_of[continuing] = Some(block);
            }
            body.block(block, id);
        } else if let Some(header) = loop_of[block] {
            body.writer.code.push(spv::Op::Branch, [body.labels[header]]);
        } else {
            body.writer.code.push(spv::Op::Unreachable, []);
        }
    }
    body.writer.code.push(spv::Op::FunctionEnd, []);
}

impl FunctionWriter<'_> {
    fn value(&mut self, value: Value) -> u32 {
        match value.kind() {
            ValueKind::Global(global) => self.writer.ids.global(global),
            ValueKind::Inst(inst) => {
                if self.values[inst] == 0 {
                    self.values[inst] = self.writer.ids.fresh();
                }
                self.values[inst]
            }
        }
    }

    fn label(&mut self, block: Block) -> u32 {
        if self.labels[block] == 0 {
            self.labels[block] = self.writer.ids.fresh();
        }
        self.labels[block]
    }

    /// The ids of an instruction's type and result, which is named and decorated on the way.
    fn result(&mut self, inst: Inst) -> [u32; 2] {
        let (data, id) = (&self.function.insts[inst], self.value(inst.into()));
        let Writer { names, annotations, ids, .. } = self.writer;
        let notes = matches!(data.op, Op::Var | Op::Param).then(|| self.function.inst_notes.get(&inst)).flatten();
        if let Some(notes) = notes {
            annotate(names, annotations, ids, id, notes);
        }
        let Flags { precise, relaxed, non_uniform, fast_math } = data.flags;
        use spv::Decoration::{FPFastMathMode, NoContraction, NonUniform, RelaxedPrecision};
        for (is_set, kind) in [(precise, NoContraction), (relaxed, RelaxedPrecision), (non_uniform, NonUniform)] {
            if is_set && !notes.is_some_and(|notes| notes.has(kind)) {
                annotations.push(spv::Op::Decorate, [id, kind as u32]);
            }
        }
        if let Some(freedoms) = fast_math {
            annotations.push(spv::Op::Decorate, [id, FPFastMathMode as u32, freedoms.to_fast_math()]);
        }
        [ids.ty(data.ty), id]
    }

    fn header(&mut self, func: Func) -> u32 {
        let function = self.function;
        let Writer { ids, signatures, function_types, code, names, annotations, .. } = self.writer;
        let id = ids.func(func);
        let types =
            std::iter::once(function.result).chain(function.params().iter().map(|&param| function.insts[param].ty));
        let signature = *signatures.entry(types.map(|ty| ids.ty(ty)).collect()).or_insert_with_key(|types| {
            let id = ids.fresh();
            function_types.begin(spv::Op::TypeFunction).extend([id]).extend(types.iter().copied()).end();
            id
        });
        code.push(spv::Op::Function, [ids.ty(function.result), id, function.control, signature]);
        annotate(names, annotations, ids, id, &function.notes);
        for &param in function.params() {
            let result = self.result(param);
            self.writer.code.push(spv::Op::FunctionParameter, result);
        }
        id
    }

    fn block(&mut self, block: Block, function_id: u32) {
        let data = &self.function.blocks[block];
        if block == self.function.entry {
            self.variables(function_id);
        } else {
            self.phis(block);
        }
        let mut records = std::mem::take(&mut self.debug_values[block]).into_iter().peekable();
        for (index, &inst) in
            data.insts.iter().enumerate().filter(|&(_, &inst)| self.function.insts[inst].op != Op::Var)
        {
            while let Some((_, record)) = records.next_if(|&(before, _)| before <= index) {
                self.debug_value(&record);
            }
            self.locate(self.function.insts[inst].loc);
            self.instruction(inst);
        }
        let last = data.insts.last().and_then(|&inst| self.writer.decls.template(&self.function.insts[inst]));
        if last.is_none_or(|raw| raw.role() != Some(Role::Exit)) {
            records.for_each(|(_, record)| self.debug_value(&record));
            self.locate(data.loc);
            self.terminator(block);
        }
    }

    /// The variables, then the debug information that describes the function.
    fn variables(&mut self, function_id: u32) {
        let function = self.function;
        let insts = &function.blocks[function.entry].insts;
        for &variable in insts.iter().filter(|&&inst| function.insts[inst].op == Op::Var) {
            let [ty, id] = self.result(variable);
            self.writer.code.push(spv::Op::Variable, [ty, id, spv::StorageClass::Function as u32]);
        }
        if let Some((raw, loc)) = &function.notes.debug {
            self.locate(*loc);
            self.writer.debug_instruction(raw, &[function_id]);
        }
    }

    /// A debug value takes its own scope. The source line stays, so that a debugger does not step to and fro.
    fn debug_value(&mut self, record: &DebugValue) {
        let Some((raw, value)) = self.writer.spell_debug_value(self.function, self.modes, record) else { return };
        let decls = &mut self.writer.decls;
        let location = Location { scope: decls.location(record.loc).scope.clone(), ..decls.location(self.loc).clone() };
        let loc = decls.intern_location(location);
        self.locate(loc);
        let id = self.value(value);
        self.writer.debug_instruction(&raw, &[id]);
    }

    fn phis(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        if data.params.is_empty() {
            return;
        }
        let edge_from =
            |from: Block| self.function.blocks[from].terminator.edges().iter().find(|edge| edge.block == block);
        let edges: SmallVec<[_; 4]> =
            self.cfg.predecessors(block).iter().filter_map(|&from| Some((from, edge_from(from)?))).collect();
        let stub = data.merge.continuing().filter(|&continuing| !self.cfg.is_reachable(continuing));
        for (index, &param) in data.params.iter().enumerate() {
            let mut words = SmallVec::<[u32; 8]>::from_slice(&self.result(param));
            let from_stub = stub.map(|stub| (stub, self.writer.decls.undef(self.function.insts[param].ty).into()));
            for (from, value) in edges.iter().map(|(from, edge)| (*from, edge.args[index])).chain(from_stub) {
                words.extend([self.value(value), self.label(from)]);
            }
            self.writer.code.push(spv::Op::Phi, words);
        }
    }

    fn locate(&mut self, loc: Loc) {
        if loc == self.loc {
            return;
        }
        let (old, new) = (self.writer.decls.location(self.loc).clone(), self.writer.decls.location(loc).clone());
        self.loc = loc;
        for (old, new, end) in
            [(old.scope, new.scope, debug_info::NO_SCOPE), (old.debug_line, new.debug_line, debug_info::NO_LINE)]
        {
            match (old, new) {
                (old, Some(new)) if old.as_ref() != Some(&new) => self.writer.debug_instruction(&new, &[]),
                (Some(old), None) => {
                    let set = old.operands.into_iter().take(1);
                    self.writer.debug_instruction(&Raw::new(old.opcode, set.chain([Operand::Literal(end)])), &[]);
                }
                _ => {}
            }
        }
        match new.line {
            line if line == old.line => {}
            Some(line) => self.writer.code.begin(line.opcode).operands(&mut self.writer.ids, &line.operands, &[]).end(),
            None => self.writer.code.push(spv::Op::NoLine, []),
        }
    }

    fn instruction(&mut self, inst: Inst) {
        let data = &self.function.insts[inst];
        let mut args: SmallVec<[u32; 8]> = data.args.iter().map(|&arg| self.value(arg)).collect();
        let has_result = match self.writer.decls.template(data) {
            Some(raw) => data.ty != self.writer.decls.void() || grammar::results(raw.number()).1,
            None => data.op != Op::Store,
        };
        let result = has_result.then(|| self.result(inst));
        if let Some((shape, signed)) = self.texel_position(data) {
            let ty = self.writer.decls.numeric_type(shape, signed);
            self.writer.ids.ty(ty);
        }
        if let Some(raw) = self.writer.decls.template(data) {
            let Writer { code, annotations, ids, .. } = self.writer;
            code.begin(raw.number()).extend(result.into_iter().flatten()).operands(ids, &raw.operands, &args).end();
            if let Some([_, id]) = result {
                raw.decorations.iter().for_each(|decoration| decorate(annotations, ids, id, decoration));
            }
            return;
        }
        let opcode = self.spell(data, &mut args);
        self.writer.code.begin(opcode).extend(result.into_iter().flatten()).extend(args).end();
    }

    /// For an access to a texel, the shape and signedness of its coordinate without the layer. naga needs that
    /// type to be declared, though nothing uses it.
    fn texel_position(&self, data: &InstData) -> Option<(Shape, bool)> {
        let decls = &self.writer.decls;
        let opcode = decls.template(data)?.opcode;
        if !matches!(opcode, spv::Op::ImageFetch | spv::Op::ImageRead | spv::Op::ImageWrite) {
            return None;
        }
        let type_of = |index: usize| Some(self.function.type_of(decls, *data.args.get(index)?));
        let TypeKind::Raw(image) = decls.type_kind(type_of(0)?) else { return None };
        let rows = match spv::Dim::from_u32(image.literal(1)?)? {
            spv::Dim::Dim2D => 2,
            spv::Dim::Dim3D | spv::Dim::DimCube => 3,
            _ => return None,
        };
        Some((Shape::vector(Scalar::I32, rows), decls.is_signed(type_of(1)?)))
    }

    /// The opcode, with `args` completed to its operands.
    fn spell(&mut self, data: &InstData, args: &mut SmallVec<[u32; 8]>) -> spv::Op {
        use spv::Op::*;
        let decls = &self.writer.decls;
        match (data.op.spelling(), data.op) {
            (Spelling::Core(opcode), _) => opcode,
            (Spelling::Logic(int, logical), _) => {
                let operand = decls.shape(self.function.type_of(decls, data.args[0]));
                if operand.is_some_and(|shape| shape.scalar.kind == Kind::Bool) { logical } else { int }
            }
            (Spelling::Glsl(number), _) => {
                args.insert_from_slice(0, &[self.writer.glsl(), number as u32]);
                ExtInst
            }
            (_, Op::Trunc) if decls.is_signed(data.ty) => SConvert,
            (_, Op::Trunc) => UConvert,
            (_, Op::Construct) => CompositeConstruct,
            (_, Op::Splat) => {
                args.resize(decls.shape(data.ty).map_or(1, |shape| shape.lanes()), args[0]);
                CompositeConstruct
            }
            (_, Op::Extract) => {
                args.push(data.imm);
                CompositeExtract
            }
            (_, Op::Insert) => {
                args.reverse();
                args.push(data.imm);
                CompositeInsert
            }
            (_, op @ (Op::SDot | Op::UDot | Op::SUDot)) => {
                args.push(spv::PackedVectorFormat::PackedVectorFormat4x8Bit as u32);
                [SDot, UDot, SUDot].into_iter().find(|&opcode| dot_op(opcode) == Some(op)).expect("it is one of them")
            }
            (_, Op::Access) => AccessChain,
            (_, Op::Load | Op::Store) => {
                args.extend([ALIGNED, data.imm].into_iter().filter(|_| data.imm != 0));
                if data.op == Op::Load { Load } else { Store }
            }
            (_, Op::Call) => {
                args.insert(0, self.writer.ids.func(Func::from_u32(data.imm)));
                FunctionCall
            }
            (_, op) => unreachable!("{op} has no SPIR-V spelling"),
        }
    }

    fn terminator(&mut self, block: Block) {
        use spv::Op::*;
        let data = &self.function.blocks[block];
        let mut words: SmallVec<[u32; 4]> = data.terminator.operands().iter().map(|&value| self.value(value)).collect();
        let opcode = match &data.terminator {
            // From SPIR-V 1.6 on, the targets of a conditional branch must differ.
            Terminator::Branch { edges: [a, b], .. } if a.block == b.block => {
                words.clear();
                if matches!(data.merge, Merge::Selection { .. }) {
                    let zero = self.writer.decls.u32_constant(0);
                    words.push(self.value(zero.into()));
                }
                words.push(self.label(a.block));
                if words.len() == 1 { Branch } else { Switch }
            }
            Terminator::Jump(_) | Terminator::Branch { .. } => {
                words.extend(data.terminator.edges().iter().map(|edge| self.label(edge.block)));
                if words.len() == 1 { Branch } else { BranchConditional }
            }
            Terminator::Switch { selector, cases, edges } => {
                let decls = &self.writer.decls;
                let ty = self.function.type_of(decls, *selector);
                let (scalar, signed) = (decls.shape(ty).expect("a selector is an integer").scalar, decls.is_signed(ty));
                words.push(self.label(edges[0].block));
                for (&case, edge) in cases.iter().zip(&edges[1..]) {
                    words.extend(literal(scalar, signed, case).chain([self.label(edge.block)]));
                }
                Switch
            }
            Terminator::Return(None) => Return,
            Terminator::Return(Some(_)) => ReturnValue,
            Terminator::Exit { opcode, .. } => *opcode,
            Terminator::Unreachable => Unreachable,
        };
        match data.merge {
            Merge::None => {}
            Merge::Selection { merge, control } => {
                let merge = self.label(merge);
                self.writer.code.push(SelectionMerge, [merge, control]);
            }
            Merge::Loop { merge, continuing, ref control } => {
                let labels = [self.label(merge), self.label(continuing)];
                self.writer.code.begin(LoopMerge).extend(labels).extend(control.iter().copied()).end();
            }
        }
        self.writer.code.push(opcode, words);
    }
}
