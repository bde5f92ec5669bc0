//! Branches, loops, switches and the jumps out of them. Each construct hands one value to its merge block.

use super::Step;
use super::dice::Dice;
use super::features::Stage;
use super::program::{Generator, span};
use crate::ir::{Block, Domain, Edge, InstData, Merge, Op, Scalar, Terminator, Type, Value, spv};
use smallvec::smallvec;

/// Where a statement may jump.
#[derive(Clone, Copy, Default)]
pub struct Exits {
    loop_merge: Option<Block>,
    loop_continue: Option<Block>,
    switch_merge: Option<Block>,
    /// In a continue construct, every path must lead on to the back edge.
    continuing: bool,
    /// In a loop's header, which is one block, no construct may open.
    pub in_header: bool,
}

/// Where a loop decides whether to go on.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    InHeader,
    AfterHeader,
    InLatch,
    /// The header is the whole loop.
    InOnlyBlock,
    /// The latch never takes the back edge, as in `do … while (false)`.
    Never,
}

/// A loop's counter goes from `start` by `stride` for as long as `compare` holds between it and `bound`.
struct Counter {
    ty: Type,
    start: Value,
    stride: Value,
    bound: Value,
    compare: Op,
    descends: bool,
}

impl Generator {
    fn condition(&mut self, dice: &mut Dice) -> Value {
        let ty = self.numeric_type(dice, Scalar::BOOL.into());
        let depth = if dice.chance(30) { 0 } else { self.step.depth.min(2) };
        self.expression(dice.fork(), ty, depth, None)
    }

    fn block_taking(&mut self, ty: Type) -> Block {
        let block = self.frame.function.add_block();
        self.frame.function.add_param(block, ty);
        block
    }

    fn param(&self, block: Block) -> Value {
        self.frame.function.blocks[block].params[0].into()
    }

    /// An edge to `block`, with an operand for its parameter if it has one.
    fn edge(&mut self, dice: Dice, block: Block) -> Edge {
        let ty = self.frame.function.blocks[block].params.first().map(|&param| self.type_of(param.into()));
        Edge { block, args: ty.map(|ty| self.operand(dice, ty)).into_iter().collect() }
    }

    fn head(&mut self, terminator: Terminator, merge: Merge) {
        let header = self.terminate(terminator);
        self.frame.function.blocks[header].merge = merge;
    }

    /// Fills `block` with `steps`, and then jumps to `next`.
    fn arm(&mut self, dice: Dice, block: Block, steps: &[Step], next: Block) {
        self.frame.block = Some(block);
        self.scope(steps, |generator| {
            let edge = generator.edge(dice, next);
            generator.terminate(Terminator::Jump(edge));
        });
    }

    /// Goes on in `block`, if anything leads there.
    fn resume(&mut self, dice: &mut Dice, block: Block) -> bool {
        let mut edges = self.frame.function.blocks.values().flat_map(|data| data.terminator.edges());
        self.frame.block = edges.any(|edge| edge.block == block).then_some(block);
        self.offer(dice, self.param(block));
        self.frame.block.is_some()
    }

    /// Runs `then` if `condition` holds. Gives the value of `then`, or else `otherwise`.
    pub fn only_if(
        &mut self,
        condition: Value,
        otherwise: Option<Value>,
        then: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        let [taken, merge] = [(); 2].map(|()| self.frame.function.add_block());
        let ty = otherwise.map(|value| self.type_of(value));
        let param = ty.map(|ty| self.frame.function.add_param(merge, ty).into());
        let edges = [taken.into(), Edge { block: merge, args: otherwise.into_iter().collect() }];
        self.head(Terminator::Branch { condition, edges }, Merge::Selection { merge, control: 0 });
        self.frame.block = Some(taken);
        let args = then(self).into_iter().collect();
        self.terminate(Terminator::Jump(Edge { block: merge, args }));
        self.frame.block = Some(merge);
        param
    }

    pub fn branch(&mut self, dice: &mut Dice, rest: &mut &[Step]) {
        let mut end = self.step.position;
        let [yes, no] = [dice.below(5), dice.below(3)].map(|length| span(rest, &mut end, length));
        let (ty, has_else) = (self.any_type(dice), !no.is_empty() | dice.chance(30));
        let (condition, merge) = (self.condition(dice), self.block_taking(ty));
        let blocks = [self.frame.function.add_block(), if has_else { self.frame.function.add_block() } else { merge }];
        let mut edges = blocks.map(|block| self.edge(dice.fork(), block));
        edges.rotate_left(dice.below(2) as usize);
        self.head(Terminator::Branch { condition, edges }, Merge::Selection { merge, control: 0 });
        for (block, steps, dice) in [(blocks[0], yes, dice.fork()), (blocks[1], no, dice.fork())] {
            if block != merge {
                self.arm(dice, block, steps, merge);
            }
        }
        self.resume(dice, merge);
    }

    pub fn switch(&mut self, dice: &mut Dice, rest: &mut &[Step]) {
        let (mut end, scalar) = (self.step.position, self.style.scalar(dice, Domain::Int));
        let (ty, selector_type) = (self.any_type(dice), self.numeric_type(dice, scalar.into()));
        let mut selector = self.operand(dice.fork(), selector_type);
        let first = dice.pick(&[0, 0, 1, u64::MAX]);
        if first != u64::MAX {
            selector = self.with_constant(Op::And, selector, 3);
        }
        let merge = self.block_taking(ty);
        let blocks: Vec<Block> = (0..1 + dice.below(3)).map(|_| self.frame.function.add_block()).collect();
        // The default is the merge block, one of the cases, or a block that no case lists.
        let default = if dice.chance(30) { merge } else { dice.pick(&blocks) };
        let lists_default = dice.chance(30);
        let listed = blocks.iter().filter(|&&block| block != default || lists_default);
        let targets = listed.flat_map(|&block| std::iter::repeat_n(block, 1 + usize::from(dice.chance(20))));
        let mut edges: Vec<Edge> = targets.map(Edge::from).collect();
        let cases = (0..edges.len() as u64).map(|index| first.wrapping_add(index) & scalar.mask()).collect();
        edges.insert(0, self.edge(dice.fork(), default));
        self.head(Terminator::Switch { selector, cases, edges }, Merge::Selection { merge, control: 0 });
        let outer = self.frame.exits;
        self.frame.exits.switch_merge = Some(merge);
        for (index, &block) in blocks.iter().enumerate() {
            let falls = dice.chance(30);
            let next = blocks.get(index + 1).filter(|_| falls).map_or(merge, |&next| next);
            let steps = span(rest, &mut end, dice.below(3));
            self.arm(dice.fork(), block, steps, next);
        }
        self.frame.exits = outer;
        self.resume(dice, merge);
    }

    /// A counter that meets its bound exactly, after `least` to `least + 3` strides.
    fn counter(&mut self, dice: &mut Dice, least: i64) -> Counter {
        let scalar = self.style.scalar(dice, Domain::Int);
        let ty = self.numeric_type(dice, scalar.into());
        let (start, stride): (i64, i64) = (dice.pick(&[0, 0, 0, 1, 3, -2]), dice.pick(&[1, 1, 1, 2, -1]));
        let bound = if dice.chance(60) {
            self.splat(ty, (start + (least + i64::from(dice.below(4))) * stride) as u64)
        } else {
            let any = self.operand(dice.fork(), ty);
            let trips = self.with_constant(Op::And, any, 3);
            let distance = self.with_constant(Op::IMul, trips, stride as u64);
            self.with_constant(Op::IAdd, distance, (start + least * stride) as u64)
        };
        let compare = dice.pick(&[Op::ULt, Op::SLt, Op::SLe, Op::INe]);
        Counter {
            ty,
            start: self.splat(ty, start as u64),
            stride: self.splat(ty, stride as u64),
            bound,
            compare,
            descends: stride < 0,
        }
    }

    /// Takes `on` while the counter at `index` has not run out, and otherwise leaves for `merge`.
    fn loop_test(&mut self, mut dice: Dice, counter: &Counter, index: Value, on: Edge, merge: Block) -> Terminator {
        let args = if counter.descends { [counter.bound, index] } else { [index, counter.bound] };
        let ty = self.numeric_type(&mut dice, Scalar::BOOL.into());
        let (mut condition, mut edges) = (self.op(counter.compare, ty, &args), [on, self.edge(dice.fork(), merge)]);
        if dice.chance(20) {
            condition = self.op(Op::Not, ty, &[condition]);
            edges.reverse();
        }
        Terminator::Branch { condition, edges }
    }

    /// Jumps to `header`, and gives the counter there. It is a parameter, or else it is kept in `variable`.
    fn enter_loop(&mut self, dice: Dice, header: Block, counter: &Counter, variable: Option<Value>) -> Value {
        let mut entrance = self.edge(dice, header);
        self.pass_counter(&mut entrance, counter.start, variable);
        self.terminate(Terminator::Jump(entrance));
        self.frame.block = Some(header);
        self.recent.clear();
        match variable {
            Some(variable) => self.read(variable),
            None => self.frame.function.add_param(header, counter.ty).into(),
        }
    }

    fn pass_counter(&mut self, edge: &mut Edge, value: Value, variable: Option<Value>) {
        match variable {
            Some(variable) => self.write(variable, value),
            None => edge.args.push(value),
        }
    }

    fn counter_variable(&mut self, ty: Type) -> Value {
        let ty = self.module.decls.pointer_type(spv::StorageClass::Function, ty);
        let function = &mut self.frame.function;
        let variable = function.insts.push(InstData::new(Op::Var, ty, []));
        function.blocks[function.entry].insts.insert(0, variable);
        self.describe_variable(variable);
        variable.into()
    }

    pub fn repeat(&mut self, dice: &mut Dice, rest: &mut &[Step]) {
        use Test::*;
        let mut end = self.step.position;
        let lengths = [dice.pick(&[0, 0, 0, 2]), 1 + dice.below(6), dice.pick(&[0, 0, 0, 1, 3])];
        let [header_steps, body_steps, tail_steps] = lengths.map(|length| span(rest, &mut end, length));
        let test = dice.weighted(&[(3, InHeader), (3, AfterHeader), (3, InLatch), (1, InOnlyBlock), (1, Never)]);
        let (ty, counter) = (self.any_type(dice), self.counter(dice, matches!(test, InLatch | InOnlyBlock).into()));
        let [header, merge] = [ty; 2].map(|ty| self.block_taking(ty));
        let continuing = if test == InOnlyBlock { header } else { self.block_taking(ty) };
        let variable = dice.chance(30).then(|| self.counter_variable(counter.ty));
        let index = self.enter_loop(dice.fork(), header, &counter, variable);
        self.offer(dice, index);
        self.offer(dice, self.param(header));
        let control = smallvec![dice.pick(&[0, 0, 0, 1, 2])];
        self.frame.function.blocks[header].merge = Merge::Loop { merge, continuing, control };

        let (outer, mut tail) = (self.frame.exits, dice.fork());
        let latch = |generator: &mut Self, mut dice: Dice, carried: Value| {
            let next = generator.op(Op::IAdd, counter.ty, &[index, counter.stride]);
            let mut back = Edge { block: header, args: smallvec![carried] };
            generator.pass_counter(&mut back, next, variable);
            let terminator = match test {
                InLatch | InOnlyBlock => generator.loop_test(dice, &counter, next, back, merge),
                InHeader | AfterHeader => Terminator::Jump(back),
                Never => {
                    let condition = generator.module.decls.bool_constant(false).into();
                    Terminator::Branch { condition, edges: [back, generator.edge(dice.fork(), merge)] }
                }
            };
            generator.terminate(terminator);
        };
        self.frame.exits.in_header = true;
        if test == InOnlyBlock {
            self.scope(body_steps, |generator| {
                let carried = generator.operand(tail.fork(), ty);
                latch(generator, tail, carried);
            });
        } else {
            self.scope(header_steps, |_| {});
            let body = self.frame.function.add_block();
            if test == AfterHeader {
                let next = self.frame.function.add_block();
                self.terminate(Terminator::Jump(next.into()));
                self.frame.block = Some(next);
            }
            let opening = match test {
                InHeader | AfterHeader => self.loop_test(dice.fork(), &counter, index, body.into(), merge),
                _ => Terminator::Jump(body.into()),
            };
            self.terminate(opening);
            self.frame.exits =
                Exits { loop_merge: Some(merge), loop_continue: Some(continuing), switch_merge: None, ..outer };
            self.arm(dice.fork(), body, body_steps, continuing);
            self.frame.exits = Exits { continuing: true, ..Exits::default() };
            let start = self.offer_count();
            if self.resume(&mut tail, continuing) {
                self.scope(tail_steps, |generator| latch(generator, tail, generator.param(continuing)));
            }
            self.withdraw_offers(start);
        }
        self.frame.exits = outer;
        self.resume(dice, merge);
    }

    /// A `break`, `continue` or `return`. Inside a scope that starts at an offer, it may be unconditional.
    pub fn exit(&mut self, dice: &mut Dice, scope: Option<usize>) {
        let exits = self.frame.exits;
        let (lots, mut own) = (dice.fork(), dice.fork());
        let jumps = [exits.loop_merge, exits.loop_continue, exits.switch_merge];
        let ways = jumps.into_iter().map(|jump| jump.map(Some)).chain([(!exits.continuing).then_some(None)]);
        let Some((_, Some(target))) =
            (0..).zip(ways).filter(|(_, way)| way.is_some()).min_by_key(|&(key, _)| lots.keyed(key).next())
        else {
            return;
        };
        let (is_bare, is_direct) = (dice.chance(35), dice.chance(40));
        if let Some(start) = scope.filter(|_| is_bare && !exits.continuing) {
            self.observe_unused(start);
            return self.leave(&mut own, target);
        }
        let (condition, next) = (self.condition(dice), self.frame.function.add_block());
        if let Some(target) = target.filter(|_| is_direct) {
            let edges = [self.edge(own, target), next.into()];
            self.terminate(Terminator::Branch { condition, edges });
        } else {
            let taken = self.frame.function.add_block();
            let branch = Terminator::Branch { condition, edges: [taken.into(), next.into()] };
            self.head(branch, Merge::Selection { merge: next, control: 0 });
            self.frame.block = Some(taken);
            self.leave(&mut own, target);
        }
        self.frame.block = Some(next);
    }

    /// Jumps to `target`, or else returns or discards.
    fn leave(&mut self, dice: &mut Dice, target: Option<Block>) {
        let discards = matches!(self.style.features.stage, Stage::Fragment { .. }) && dice.keyed(0).chance(30);
        let terminator = match target {
            Some(target) => Terminator::Jump(self.edge(dice.fork(), target)),
            None if discards => Terminator::Exit { opcode: spv::Op::Kill, args: Default::default() },
            None => return self.give_back(dice),
        };
        self.terminate(terminator);
    }
}
