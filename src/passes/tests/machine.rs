//! Runs the generated programs: one invocation, with every value and all memory as flat words.

use crate::ir::{Datum, Func, Function, GlobalKind, InstData, Module, Op, Terminator, Type, Value, spv};
use crate::semantics::eval::eval;
use crate::support::hash::HashMap;

/// What `undef` and fresh variables hold, so that a use shows.
const JUNK: u64 = 0x5a5a_5a5b;

struct Machine<'a> {
    module: &'a Module,
    /// The buffer comes first, and every variable with a binding is a view of it.
    memory: Vec<u64>,
    globals: HashMap<Value, Vec<u64>>,
}

/// The buffer after the entry point has run, then whether it returned.
pub fn run(module: &Module, buffer: Vec<u64>) -> Vec<u64> {
    let (decls, words) = (&module.decls, buffer.len());
    let mut machine = Machine { module, memory: buffer, globals: HashMap::default() };
    for global in decls.globals() {
        let value = match decls.global_kind(global) {
            &GlobalKind::Scalar(bits) => vec![bits],
            GlobalKind::Composite(parts) => {
                parts.iter().flat_map(|&part| machine.globals[&part.into()].clone()).collect()
            }
            GlobalKind::Variable { .. } if decls.global_notes(global).has(spv::Decoration::Binding) => vec![0],
            &GlobalKind::Variable { initializer: Some(value) } => {
                machine.allocate(machine.globals[&value.into()].clone())
            }
            _ => vec![JUNK; machine.size(decls.global_type(global))],
        };
        machine.globals.insert(global.into(), value);
    }
    let returned = machine.call(module.entry_points[0].func, Vec::new()).is_some();
    machine.memory[..words].iter().copied().chain([returned.into()]).collect()
}

impl Machine<'_> {
    fn size(&self, ty: Type) -> usize {
        self.module.decls.part_count(ty).map_or(1, |count| self.offset(ty, count))
    }

    fn offset(&self, ty: Type, index: u64) -> usize {
        (0..index).map(|index| self.size(self.module.decls.part_type(ty, index).unwrap())).sum()
    }

    fn allocate(&mut self, words: Vec<u64>) -> Vec<u64> {
        let address = self.memory.len() as u64;
        self.memory.extend(words);
        vec![address]
    }

    /// `None` if the invocation ends.
    fn call(&mut self, func: Func, mut passed: Vec<Vec<u64>>) -> Option<Vec<u64>> {
        let function = &self.module.functions[func];
        let (mut values, mut block) = (self.globals.clone(), &function.blocks[function.entry]);
        loop {
            values.extend(block.params.iter().map(|&param| param.into()).zip(passed));
            for &inst in &block.insts {
                let args = function.insts[inst].args.iter().map(|arg| values[arg].clone()).collect();
                values.insert(inst.into(), self.execute(function, &function.insts[inst], args)?);
            }
            let edge = match &block.terminator {
                Terminator::Jump(edge) => edge,
                Terminator::Branch { condition, edges } => &edges[usize::from(values[condition][0] == 0)],
                Terminator::Switch { selector, cases, edges } => {
                    &edges[cases.iter().position(|&case| case == values[selector][0]).map_or(0, |index| index + 1)]
                }
                Terminator::Return(value) => return Some(value.map_or(Vec::new(), |value| values[&value].clone())),
                Terminator::Exit { .. } => return None,
                Terminator::Unreachable => panic!("`unreachable` was reached"),
            };
            (block, passed) = (&function.blocks[edge.block], edge.args.iter().map(|arg| values[arg].clone()).collect());
        }
    }

    fn execute(&mut self, function: &Function, data: &InstData, mut args: Vec<Vec<u64>>) -> Option<Vec<u64>> {
        let decls = &self.module.decls;
        let type_of = |index: usize| function.type_of(decls, data.args[index]);
        Some(match data.op {
            Op::Call => self.call(data.callee()?, args)?,
            Op::Var => self.allocate(vec![JUNK; self.size(decls.pointer(data.ty).unwrap().1)]),
            Op::Load => self.memory[args[0][0] as usize..][..self.size(data.ty)].to_vec(),
            Op::Store => {
                self.memory[args[0][0] as usize..][..args[1].len()].copy_from_slice(&args[1]);
                Vec::new()
            }
            Op::Access => {
                let step = |(address, ty), index: &Vec<u64>| {
                    assert!(Some(index[0]) < decls.part_count(ty), "an index is out of range");
                    (address + self.offset(ty, index[0]) as u64, decls.part_type(ty, index[0]).unwrap())
                };
                vec![args[1..].iter().fold((args[0][0], decls.pointer(type_of(0)).unwrap().1), step).0]
            }
            Op::Construct | Op::Copy => args.concat(),
            Op::Extract => args[0][self.offset(type_of(0), data.imm.into())..][..self.size(data.ty)].to_vec(),
            Op::Insert => {
                let mut whole = args.remove(0);
                whole[self.offset(data.ty, data.imm.into())..][..args[0].len()].copy_from_slice(&args[0]);
                whole
            }
            op => {
                let datum = |(index, lanes)| Datum::new(decls.shape(type_of(index)).unwrap(), lanes);
                let operands: Vec<Datum> = args.into_iter().enumerate().map(datum).collect();
                let operands: Vec<&Datum> = operands.iter().collect();
                eval(op, data.imm, decls.shape(data.ty).unwrap(), &operands).unwrap().lanes.to_vec()
            }
        })
    }
}
