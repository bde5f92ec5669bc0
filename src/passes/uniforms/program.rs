//! What an evaluator computes: straight-line code on 32-bit scalars, without undefined behaviour on any input.

use crate::ir::{Op, Scalar};
use crate::semantics::eval;
use crate::support::hash::HashMap;
use smallvec::SmallVec;

/// The index of a step.
pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The word at this byte offset of a source.
    Input {
        source: usize,
        offset: u32,
    },
    Constant(u32),
    /// An op on earlier steps. Integers have no sign.
    Op(Op, SmallVec<[Id; 3]>),
}

/// A block that an evaluator reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// The descriptor set and the binding of a uniform block, or `None` for the push constants.
    pub binding: Option<(u32, u32)>,
    /// The name of its variable or type, if the shader has kept one.
    pub name: Option<String>,
    /// How many bytes from its start the evaluator needs.
    pub size: usize,
}

/// The steps, each with the type of its result. No two are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub steps: Vec<(Step, Scalar)>,
    pub sources: Vec<Source>,
    /// The step that gives each word of the block. Some may be padding.
    pub words: Vec<Option<Id>>,
}

impl Program {
    pub fn scalar(&self, id: Id) -> Scalar {
        self.steps[id].1
    }

    pub fn operands(&self, id: Id) -> &[Id] {
        if let Step::Op(_, operands) = &self.steps[id].0 { operands } else { &[] }
    }

    /// For each step, whether any of `roots` needs it.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = Id>) -> Vec<bool> {
        let mut needed = vec![false; self.steps.len()];
        roots.into_iter().for_each(|id| needed[id] = true);
        for id in (0..self.steps.len()).rev() {
            if needed[id] {
                self.operands(id).iter().for_each(|&operand| needed[operand] = true);
            }
        }
        needed
    }

    /// The program that fills a block with these `words`, and has only the steps and sources that they need.
    pub fn filling(&self, words: &[Option<Id>]) -> Program {
        let needed = self.needed_by(words.iter().flatten().copied());
        let mut sizes = vec![0; self.sources.len()];
        for ((step, _), _) in self.steps.iter().zip(&needed).filter(|&(_, &is_needed)| is_needed) {
            if let Step::Input { source, offset } = *step {
                sizes[source] = sizes[source].max(offset as usize + 4);
            }
        }
        let mut used: Vec<usize> = (0..sizes.len()).filter(|&source| sizes[source] > 0).collect();
        used.sort_by_key(|&source| (self.sources[source].binding.is_none(), self.sources[source].binding));
        let sources = used.iter().map(|&source| Source { size: sizes[source], ..self.sources[source].clone() });
        let (mut kept, mut ids) = (Program { sources: sources.collect(), ..Program::default() }, HashMap::default());
        for (id, (mut step, scalar)) in self.steps.iter().cloned().enumerate().filter(|&(id, _)| needed[id]) {
            match &mut step {
                Step::Input { source, .. } => *source = used.iter().position(|old| old == source).expect("it is used"),
                Step::Op(_, operands) => operands.iter_mut().for_each(|operand| *operand = ids[operand]),
                Step::Constant(_) => {}
            }
            ids.insert(id, kept.steps.len());
            kept.steps.push((step, scalar));
        }
        Program { words: words.iter().map(|word| word.map(|id| ids[&id])).collect(), ..kept }
    }

    /// The bytes of the block. Each of `sources` must have at least its [size](Source::size).
    pub fn run(&self, sources: &[&[u8]]) -> Vec<u8> {
        let mut values = Vec::<u32>::with_capacity(self.steps.len());
        for (step, scalar) in &self.steps {
            values.push(match step {
                &Step::Input { source, offset } => {
                    u32::from_le_bytes(*sources[source][offset as usize..].first_chunk().expect("it is long enough"))
                }
                &Step::Constant(bits) => bits,
                Step::Op(Op::Bitcast, operands) => values[operands[0]],
                Step::Op(Op::Select, operands) => values[operands[if values[operands[0]] != 0 { 1 } else { 2 }]],
                Step::Op(op, operands) => {
                    let lanes = std::array::from_fn(|at| operands.get(at).map_or(0, |&id| values[id].into()));
                    // Only a float function outside its domain has no value.
                    let result = eval::one_lane(*op, self.scalar(operands[0]), *scalar, lanes);
                    (result.unwrap_or(f32::NAN.to_bits().into()) & scalar.mask()) as u32
                }
            });
        }
        self.words.iter().flat_map(|word| word.map_or(0, |id| values[id]).to_le_bytes()).collect()
    }
}
