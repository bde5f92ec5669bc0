//! SPIR-V's rules of structured control flow (section 2.11 of the specification), which imply reducibility.
//!
//! One walk in layout order gives each block its *region*: the innermost construct that holds it. A header gives
//! its merge block its own region, and an edge must either stay in one region or be one of the few legal exits.

use super::{Check, VerifyError, ensure};
use crate::ir::{Block, Cfg, Edge, Function, Merge, Terminator};
use cranelift_entity::SecondaryMap;

/// How deeply constructs may nest: one of SPIR-V's universal limits.
const MAX_NESTING: u32 = 1023;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Construct {
    #[default]
    Function,
    Selection(Block),
    /// The header of a switch, and the block that opens this case.
    Case(Block, Block),
    Loop(Block),
    Continue(Block),
}

#[derive(Clone, Copy, Debug, Default)]
struct Region {
    construct: Construct,
    depth: u32,
    /// The header of the innermost loop.
    in_loop: Option<Block>,
    /// The header of the innermost switch within that loop.
    in_switch: Option<Block>,
    /// Whether it lies in the continue construct of the innermost loop.
    continuing: bool,
    /// Whether it lies in the continue construct of any loop.
    must_go_on: bool,
}

/// Why a block has its region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Plain,
    MergeOf(Block),
    ContinueOf(Block),
    CaseOf(Block),
}

#[derive(Clone, Debug, Default)]
struct Facts {
    place: Option<(Region, Role)>,
    /// Whether a conditional branch without a merge block of its own may lead here.
    announced: bool,
    /// The block with this header's back edge.
    latch: Option<Block>,
    falls_to: Option<Block>,
    fallen_into: bool,
}

struct Walk<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    facts: SecondaryMap<Block, Facts>,
}

pub(super) fn check(function: &Function, cfg: &Cfg) -> Result<(), VerifyError> {
    let mut walk = Walk { function, cfg, facts: SecondaryMap::with_capacity(function.blocks.len()) };
    walk.facts[function.entry].place = Some((Region::default(), Role::Plain));
    for &block in cfg.order() {
        walk.visit(block).map_err(|message| VerifyError::in_block(block, message))?;
    }
    for &block in cfg.order() {
        if let Terminator::Switch { edges, .. } = &function.blocks[block].terminator {
            walk.check_case_order(edges).map_err(|message| VerifyError::in_block(block, message))?;
        }
    }
    Ok(())
}

impl Walk<'_> {
    fn visit(&mut self, block: Block) -> Check {
        let terminator = &self.function.blocks[block].terminator;
        let (outer, _) = self.facts[block].place.ok_or("the control flow is not reducible")?;
        ensure!(outer.depth <= MAX_NESTING, "control flow is nested more than {MAX_NESTING} deep");
        ensure!(!outer.must_go_on || !terminator.edges().is_empty(), "a continue construct ends without looping");
        let region = self.open(block, outer)?;
        if let Terminator::Branch { edges: [first, second], .. } = terminator {
            let [first, second] = [first, second].map(|edge| self.announce(edge.block));
            let is_header = matches!(region.construct, Construct::Selection(header) if header == block);
            ensure!(first || second || is_header, "a conditional branch needs a merge block, or to leave a construct");
        }
        if let Terminator::Switch { edges, .. } = terminator {
            return edges.iter().try_for_each(|edge| self.open_case(block, region, edge.block));
        }
        terminator.edges().iter().try_for_each(|edge| self.follow(block, region, edge.block))
    }

    /// Whether `block` was already announced.
    fn announce(&mut self, block: Block) -> bool {
        std::mem::replace(&mut self.facts[block].announced, true)
    }

    fn claim(&mut self, block: Block, region: Region, role: Role) -> Check {
        let unclaimed = self.facts[block].place.replace((region, role)).is_none();
        let what = match role {
            Role::ContinueOf(_) => "continue target",
            Role::CaseOf(_) => "case",
            _ => "merge block",
        };
        ensure!(unclaimed, "the {what} is shared with another construct, or reached from outside its own");
        self.announce(block);
        Ok(())
    }

    /// Opens the construct that `block` heads, if any, and gives the region that its edges start in.
    fn open(&mut self, block: Block, outer: Region) -> Result<Region, String> {
        let data = &self.function.blocks[block];
        let inner = Region { depth: outer.depth + 1, ..outer };
        match (&data.merge, &data.terminator) {
            (Merge::None, Terminator::Switch { .. }) => Err("a switch needs a merge block".into()),
            (Merge::None, _) => Ok(outer),
            (&Merge::Selection { merge, .. }, Terminator::Branch { .. } | Terminator::Switch { .. }) => {
                self.claim(merge, outer, Role::MergeOf(block))?;
                Ok(Region { construct: Construct::Selection(block), ..inner })
            }
            (&Merge::Loop { merge, continuing, .. }, Terminator::Jump(_) | Terminator::Branch { .. }) => {
                self.claim(merge, outer, Role::MergeOf(block))?;
                let construct = Construct::Loop(block);
                let body = Region { construct, in_loop: Some(block), in_switch: None, continuing: false, ..inner };
                let tail = Region { construct: Construct::Continue(block), continuing: true, must_go_on: true, ..body };
                if continuing == block {
                    ensure!(self.leads_to(block, block), "a loop that is its own continue target must be one block");
                    return Ok(tail);
                }
                self.claim(continuing, tail, Role::ContinueOf(block))?;
                Ok(body)
            }
            (Merge::Selection { .. }, _) => Err("a selection's header must end in a branch or a switch".into()),
            (Merge::Loop { .. }, _) => Err("a loop's header must end in a jump or a branch".into()),
        }
    }

    fn open_case(&mut self, header: Block, switch: Region, target: Block) -> Check {
        if let Some((_, Role::MergeOf(owner) | Role::CaseOf(owner))) = self.facts[target].place
            && owner == header
        {
            return Ok(());
        }
        let region = Region { construct: Construct::Case(header, target), in_switch: Some(header), ..switch };
        self.claim(target, region, Role::CaseOf(header))
    }

    fn leads_to(&self, from: Block, to: Block) -> bool {
        self.function.blocks[from].terminator.edges().iter().any(|edge| edge.block == to)
    }

    /// Checks an edge of `from`, which starts in `region`.
    fn follow(&mut self, from: Block, region: Region, to: Block) -> Check {
        ensure!(to != self.function.entry, "a branch leads to the entry block");
        if self.cfg.position(to) <= self.cfg.position(from) {
            return self.follow_back_edge(from, region, to);
        }
        let (target, role) = *self.facts[to].place.get_or_insert((region, Role::Plain));
        let legal = match (role, region.construct) {
            (Role::Plain, construct) => target.construct == construct,
            (Role::MergeOf(header), _) if region.in_loop == Some(header) => {
                !region.continuing || self.leads_to(from, header)
            }
            (Role::MergeOf(header), construct) => {
                construct == Construct::Selection(header) || region.in_switch == Some(header)
            }
            (Role::ContinueOf(header), _) => region.in_loop == Some(header) && !region.continuing,
            (Role::CaseOf(header), Construct::Case(own, case)) if own == header => return self.fall_through(case, to),
            (Role::CaseOf(_), _) => false,
        };
        ensure!(legal, "a branch enters or leaves a construct in a way that is not structured");
        Ok(())
    }

    fn follow_back_edge(&mut self, from: Block, region: Region, header: Block) -> Check {
        let is_latch = region.construct == Construct::Continue(header);
        ensure!(is_latch, "a branch leads backwards, but not from a continue construct to its loop's header");
        let edges = self.function.blocks[from].terminator.edges();
        let merge = self.function.blocks[header].merge.block();
        let only_leaves = edges.iter().all(|edge| edge.block == header || Some(edge.block) == merge);
        ensure!(only_leaves, "the block with a loop's back edge may otherwise only leave the loop");
        let latch = *self.facts[header].latch.get_or_insert(from);
        ensure!(latch == from, "a loop has more than one back edge");
        Ok(())
    }

    fn fall_through(&mut self, case: Block, to: Block) -> Check {
        match self.facts[case].falls_to.replace(to) {
            Some(other) => {
                ensure!(other == to, "a case falls through to two others");
            }
            None => {
                let taken = std::mem::replace(&mut self.facts[to].fallen_into, true);
                ensure!(!taken, "two cases fall through to the same one");
            }
        }
        Ok(())
    }

    /// A case is listed directly before the one that it falls through to, itself or by way of an unlisted default.
    fn check_case_order(&self, edges: &[Edge]) -> Check {
        let (default, cases) = edges.split_first().ok_or("a switch has no default")?;
        let unlisted = cases.iter().all(|case| case.block != default.block).then_some(default.block);
        let merges = |block: Block| matches!(self.facts[block].place, Some((_, Role::MergeOf(_))));
        for (index, case) in cases.iter().enumerate().filter(|(_, case)| !merges(case.block)) {
            let mut falls_to = self.facts[case.block].falls_to;
            if falls_to.is_some() && falls_to == unlisted {
                falls_to = self.facts[default.block].falls_to;
            }
            let next = cases.get(index + 1).map(|next| next.block);
            let in_order = falls_to.is_none() || next == falls_to || next == Some(case.block);
            ensure!(in_order, "a case falls through to one that is not listed next");
        }
        Ok(())
    }
}
