//! Turns a function's blocks into nested statements.

use super::Outcome;
use crate::ir::{Block, Cfg, Edge, Function, Inst, Merge, Terminator, Value};

/// WGSL allows 127 levels of braces, and a switch takes two.
const MAX_DEPTH: u32 = 60;
/// A case that others fall into is printed once for each. That may multiply the blocks by this much.
const MAX_GROWTH: usize = 64;

pub enum Statement<'a> {
    Inst(Inst),
    /// Gives the parameters of the edge's block their values.
    Pass(&'a Edge),
    If(Value, [Statements<'a>; 2]),
    /// `None` is the default.
    Switch(Value, Vec<(Vec<Option<u64>>, Statements<'a>)>),
    Loop(Box<Loop<'a>>),
    /// Leaves the innermost loop or switch.
    Break,
    /// Leaves the innermost loop from inside a switch.
    Leave,
    Continue,
    Return,
    Discard,
}

pub type Statements<'a> = Vec<Statement<'a>>;

pub struct Loop<'a> {
    pub header: Block,
    pub body: Statements<'a>,
    pub continuing: Statements<'a>,
    /// The condition at the end of `continuing`, and the value of it that ends the loop.
    pub break_if: Option<(Value, bool)>,
}

/// The blocks at which the code that is being nested ends.
#[derive(Clone, Copy, Default)]
struct Exits {
    /// Reached by running off the end.
    next: Option<Block>,
    switch: Option<Block>,
    of_loop: Option<Block>,
    continuing: Option<Block>,
    /// Set in a continue construct.
    back: Option<Block>,
    depth: u32,
}

struct Nester<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    blocks_left: usize,
    break_if: Option<(Value, bool)>,
}

pub fn nest<'a>(function: &'a Function, cfg: &'a Cfg) -> Outcome<Statements<'a>> {
    let mut nester = Nester { function, cfg, blocks_left: MAX_GROWTH * cfg.order().len(), break_if: None };
    let mut statements = Vec::new();
    nester.go(Some(function.entry), Exits::default(), &mut statements).map(|()| statements)
}

/// Whether every way through them ends in a `return`, as far as naga can see.
pub fn always_returns(statements: &[Statement]) -> bool {
    match statements.last() {
        Some(Statement::If(_, arms)) => arms.iter().all(|arm| always_returns(arm)),
        last => matches!(last, Some(Statement::Return)),
    }
}

fn has_return(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::If(_, arms) => arms.iter().any(|arm| has_return(arm)),
        Statement::Switch(_, cases) => cases.iter().any(|(_, case)| has_return(case)),
        Statement::Loop(inner) => has_return(&inner.body),
        other => matches!(other, Statement::Return),
    })
}

impl Exits {
    /// The statement that leads to `block`, if it is not the next one.
    fn jump<'a>(self, block: Block) -> Option<Statement<'a>> {
        match Some(block) {
            block if block == self.next => None,
            block if block == self.switch => Some(Statement::Break),
            block if block == self.of_loop => {
                Some(if self.switch.is_some() { Statement::Leave } else { Statement::Break })
            }
            block => (block == self.continuing).then_some(Statement::Continue),
        }
    }
}

impl<'a> Nester<'a> {
    /// Appends all that runs from `next` up to one of the exits.
    fn go(&mut self, mut next: Option<Block>, exits: Exits, out: &mut Statements<'a>) -> Outcome<()> {
        if exits.depth > MAX_DEPTH {
            return Err(format!("its control flow is nested more than {MAX_DEPTH} deep"));
        }
        while let Some(block) = next.filter(|&block| Some(block) != exits.next && self.cfg.is_reachable(block)) {
            if let Some(jump) = exits.jump(block) {
                out.push(jump);
                break;
            }
            next = match self.function.blocks[block].merge {
                Merge::Loop { merge, continuing, .. } => {
                    out.push(Statement::Loop(Box::new(self.nest_loop(block, merge, continuing, exits.depth + 1)?)));
                    Some(merge)
                }
                _ => self.block(block, exits, out)?,
            };
        }
        Ok(())
    }

    fn nest_loop(&mut self, header: Block, merge: Block, target: Block, depth: u32) -> Outcome<Loop<'a>> {
        let (mut body, mut continuing) = (Vec::new(), Vec::new());
        let exits =
            Exits { next: Some(target), of_loop: Some(merge), continuing: Some(target), depth, ..Exits::default() };
        let next = self.block(header, exits, &mut body)?;
        self.go(next, exits, &mut body)?;
        let exits = Exits { next: Some(header), back: Some(header), depth: depth + 1, ..Exits::default() };
        self.go(Some(target), exits, &mut continuing)?;
        if self.break_if.is_none() && !self.cfg.is_reachable(merge) && !has_return(&body) {
            return Err("it has a loop without an exit".into());
        }
        Ok(Loop { header, body, continuing, break_if: self.break_if.take() })
    }

    fn along(&mut self, edge: &'a Edge, exits: Exits) -> Outcome<Statements<'a>> {
        let mut out = Vec::from_iter((!edge.args.is_empty()).then_some(Statement::Pass(edge)));
        self.go(Some(edge.block), Exits { depth: exits.depth + 1, ..exits }, &mut out).map(|()| out)
    }

    /// Appends a block, with the selection that it heads. Returns the block that follows at the same level.
    fn block(&mut self, block: Block, exits: Exits, out: &mut Statements<'a>) -> Outcome<Option<Block>> {
        self.blocks_left = self.blocks_left.checked_sub(1).ok_or("too many cases of a switch fall through")?;
        let data = &self.function.blocks[block];
        out.extend(data.insts.iter().map(|&inst| Statement::Inst(inst)));
        let merge = if let Merge::Selection { merge, .. } = data.merge { Some(merge) } else { None };
        let pass = |edge: &'a Edge| (!edge.args.is_empty()).then_some(Statement::Pass(edge));
        match &data.terminator {
            Terminator::Jump(edge) => {
                out.extend(pass(edge));
                return Ok(Some(edge.block));
            }
            &Terminator::Branch { condition, ref edges } if edges.iter().any(|edge| Some(edge.block) == exits.back) => {
                out.extend(edges.iter().filter_map(pass));
                self.break_if =
                    edges.iter().position(|edge| Some(edge.block) != exits.back).map(|way| (condition, way == 0));
            }
            &Terminator::Branch { condition, ref edges } => {
                let leaving = edges.iter().position(|edge| merge.is_none() && exits.jump(edge.block).is_some());
                let inner = Exits { next: merge.or(exits.next), ..exits };
                let mut arm = |way: usize| {
                    if leaving.is_none_or(|only| only == way) { self.along(&edges[way], inner) } else { Ok(Vec::new()) }
                };
                out.push(Statement::If(condition, [arm(0)?, arm(1)?]));
                if let Some(staying) = leaving.map(|way| &edges[1 - way]) {
                    out.extend(pass(staying));
                    return Ok(Some(staying.block));
                }
            }
            Terminator::Switch { selector, cases, edges } => {
                let (inner, mut arms) = (Exits { next: merge, switch: merge, ..exits }, Vec::<(&Edge, Vec<_>)>::new());
                let labels = cases.iter().copied().map(Some).zip(&edges[1..]).chain([(None, &edges[0])]);
                for (label, edge) in labels {
                    match arms.iter_mut().find(|(known, _)| known.block == edge.block) {
                        Some((_, labels)) => labels.push(label),
                        None => arms.push((edge, vec![label])),
                    }
                }
                let arms = arms.into_iter().map(|(edge, labels)| Ok((labels, self.along(edge, inner)?)));
                out.push(Statement::Switch(*selector, arms.collect::<Outcome<_>>()?));
            }
            Terminator::Return(_) => out.push(Statement::Return),
            Terminator::Exit { .. } => out.extend([Statement::Discard, Statement::Return]),
            Terminator::Unreachable => {}
        }
        Ok(merge)
    }
}
