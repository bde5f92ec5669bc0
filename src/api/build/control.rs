//! Branches, switches and loops. They open and close in order, so they are always structured.

use super::{Builder, Type, Value, misuse};
use crate::ir::{self, Args, Block, Edge, Merge, Terminator};
use crate::support::error::Error;
use crate::support::hash::HashSet;
use smallvec::smallvec;

/// Two of SPIR-V's limits.
const MAX_NESTING: usize = 1023;
const MAX_CASES: usize = 16383;

/// A construct that has begun and not ended.
#[derive(Debug)]
pub(super) struct Construct {
    kind: Kind,
    header: Block,
    /// Whether any path reaches the header.
    is_reachable: bool,
    /// The arms that have not begun, last first.
    arms: Vec<Block>,
    /// The merge block, and then a loop's continue target.
    joins: Vec<Join>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    If,
    Switch,
    Loop,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Kind::If => "if",
            Kind::Switch => "switch",
            Kind::Loop => "loop",
        }
    }
}

/// The places of a construct's joins.
const MERGE: usize = 0;
const CONTINUE: usize = 1;

/// A block where paths meet. It gets its parameters when all of them are known, and only if there are several.
#[derive(Debug)]
struct Join {
    block: Block,
    /// Each reachable block that leads here, and the values that it passes.
    arrivals: Vec<(Block, Args)>,
    /// The nearest block that dominates all those.
    idom: Option<Block>,
    /// The types of the values.
    types: Vec<ir::Type>,
    /// Whether the types are settled. Unreachable code only suggests them.
    is_typed: bool,
}

impl Join {
    fn new(block: Block) -> Join {
        Join { block, arrivals: Vec::new(), idom: None, types: Vec::new(), is_typed: false }
    }
}

/// Control flow.
///
/// Each construct opens with a `begin_` method and closes with an `end_` one. Every way out of a construct passes a
/// list of values, with the same types each time, and the `end_` method gives those of the way that was taken. If you
/// do not have SSA form, pass empty lists and keep your variables in [locals](Builder::local).
///
/// Code after a break, a continue or a return is unreachable. It may still be built, and is dropped, along with the
/// values that its arm ends with.
///
/// ```
/// use eggshade::build::{Builder, Type};
///
/// // The least i whose square is at least n.
/// let mut b = Builder::new("root");
/// let (n, zero, one) = (b.param(Type::U32)?, b.constant(0u32)?, b.constant(1u32)?);
/// let i = b.begin_loop(&[zero])?[0];
/// let square = b.op("imul", &[i, i])?;
/// let is_enough = b.op("ule", &[n, square])?;
/// b.break_if(is_enough, &[i])?;
/// let next = b.op("iadd", &[i, one])?;
/// let results = b.end_loop(&[next])?;
/// b.finish_with(&results)?;
/// # Ok::<(), eggshade::Error>(())
/// ```
impl Builder {
    /// Begins the arm that runs if `condition` holds.
    pub fn begin_if(&mut self, condition: Value) -> Result<(), Error> {
        let condition = self.condition(condition)?;
        self.check_nesting()?;
        let [yes, no] = self.blocks();
        let branch = Terminator::Branch { condition, edges: [yes.into(), no.into()] };
        self.begin_selection(Kind::If, branch, vec![no, yes]);
        Ok(())
    }

    /// Ends the first arm with `values`, and begins the other.
    pub fn begin_else(&mut self, values: &[Value]) -> Result<(), Error> {
        self.next_arm(Kind::If, values)
    }

    /// Ends the `if` with `values`, and gives those of the arm that ran. An `if` without an `else` has no values.
    pub fn end_if(&mut self, values: &[Value]) -> Result<Vec<Value>, Error> {
        self.end_selection(Kind::If, values)
    }

    /// Begins a switch on an integer, and its first arm. It has an arm for each list of values in `cases`, and then a
    /// default arm. No arm falls through to the next. Write a negative value as `-1i32 as u64`.
    ///
    /// ```
    /// # use eggshade::build::{Builder, Type};
    /// # let mut b = Builder::new("f");
    /// # let (selector, x, y, z) = (b.param(Type::U32)?, b.param(Type::F32)?, b.param(Type::F32)?, b.param(Type::F32)?);
    /// b.begin_switch(selector, &[vec![0], vec![1, 2]])?;
    /// b.next_case(&[x])?; // 0 gives x
    /// b.next_case(&[y])?; // 1 and 2 give y
    /// let chosen = b.end_switch(&[z])?; // any other gives z
    /// # b.finish_with(&chosen)?;
    /// # Ok::<(), eggshade::Error>(())
    /// ```
    pub fn begin_switch(&mut self, selector: Value, cases: &[impl AsRef<[u64]>]) -> Result<(), Error> {
        let (ty, selector) = (self.type_of(selector)?, self.operand(selector)?);
        let labels = labels(ty, &cases.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        self.check_nesting()?;
        let mut arms: Vec<Block> = (0..=cases.len()).map(|_| self.function_mut().add_block()).collect();
        let targets = std::iter::once(cases.len()).chain(labels.iter().map(|&(_, arm)| arm));
        let edges = targets.map(|arm| arms[arm].into()).collect();
        let switch = Terminator::Switch { selector, cases: labels.iter().map(|&(bits, _)| bits).collect(), edges };
        arms.reverse();
        self.begin_selection(Kind::Switch, switch, arms);
        Ok(())
    }

    /// Ends an arm of a switch with `values`, and begins the next one. After the last case that is the default.
    pub fn next_case(&mut self, values: &[Value]) -> Result<(), Error> {
        self.next_arm(Kind::Switch, values)
    }

    /// Ends the switch with `values`, and gives those of the arm that ran. A switch with no values may end before its
    /// default arm.
    pub fn end_switch(&mut self, values: &[Value]) -> Result<Vec<Value>, Error> {
        self.end_selection(Kind::Switch, values)
    }

    /// Leaves the innermost switch with `values`, from an `if` within it.
    pub fn break_switch(&mut self, values: &[Value]) -> Result<(), Error> {
        let open = &self.body.open;
        let at = open.iter().rposition(|construct| construct.kind != Kind::If);
        match at.filter(|&at| open[at].kind == Kind::Switch) {
            Some(at) => self.leave(at, MERGE, values),
            None => Err(misuse("there is no switch to leave, or a loop lies in between")),
        }
    }

    /// Begins a loop, which repeats until a break or a return. Gives its variables, which hold `start` on the first
    /// trip.
    pub fn begin_loop(&mut self, start: &[Value]) -> Result<Vec<Value>, Error> {
        let args = self.data(start)?;
        self.check_nesting()?;
        let ([header, continuing, merge], types) = (self.blocks(), self.inner_types(&args));
        self.terminate(Terminator::Jump(Edge { block: header, args }));
        self.enter(header, self.body.block);
        self.head(Merge::Loop { merge, continuing, control: smallvec![0] });
        let variables = self.add_params(&types);
        let joins = vec![Join::new(merge), Join { types, is_typed: true, ..Join::new(continuing) }];
        let is_reachable = self.body.is_reachable;
        self.body.open.push(Construct { kind: Kind::Loop, header, is_reachable, arms: Vec::new(), joins });
        Ok(variables)
    }

    /// Leaves the innermost loop, with `values` as its results.
    pub fn break_loop(&mut self, values: &[Value]) -> Result<(), Error> {
        self.leave(self.innermost_loop()?, MERGE, values)
    }

    /// Leaves the innermost loop if `condition` holds, with `values` as its results.
    pub fn break_if(&mut self, condition: Value, values: &[Value]) -> Result<(), Error> {
        self.break_when(condition, true, values)
    }

    /// Starts the next trip of the innermost loop, with `next` in its variables.
    pub fn continue_loop(&mut self, next: &[Value]) -> Result<(), Error> {
        self.leave(self.innermost_loop()?, CONTINUE, next)
    }

    /// Ends the body of a loop, with `next` in its variables for the next trip. Gives the values of the break that
    /// left it.
    pub fn end_loop(&mut self, next: &[Value]) -> Result<Vec<Value>, Error> {
        let at = self.innermost(Kind::Loop)?;
        self.jump_to(at, CONTINUE, next)?;
        let Construct { header, joins, .. } = self.body.open.remove(at);
        let args = self.close(&joins[CONTINUE], header).iter().map(|value| value.inner).collect();
        self.terminate(Terminator::Jump(Edge { block: header, args }));
        Ok(self.close(&joins[MERGE], header))
    }

    /// An `if` made of closures: runs the code of `yes` or of `no`, and gives the values that it gave.
    pub fn branch<const N: usize>(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Builder) -> Result<[Value; N], Error>,
        no: impl FnOnce(&mut Builder) -> Result<[Value; N], Error>,
    ) -> Result<[Value; N], Error> {
        self.begin_if(condition)?;
        let values = yes(self)?;
        self.begin_else(&values)?;
        let values = no(self)?;
        exactly(self.end_if(&values)?)
    }

    /// A `while` loop made of closures, over variables that begin as `start`. For as long as `test` holds of them,
    /// `body` gives their next values. The result is their last ones.
    pub fn repeat<const N: usize>(
        &mut self,
        start: [Value; N],
        test: impl FnOnce(&mut Builder, [Value; N]) -> Result<Value, Error>,
        body: impl FnOnce(&mut Builder, [Value; N]) -> Result<[Value; N], Error>,
    ) -> Result<[Value; N], Error> {
        let variables = exactly(self.begin_loop(&start)?)?;
        let condition = test(self, variables)?;
        self.break_when(condition, false, &variables)?;
        let next = body(self, variables)?;
        exactly(self.end_loop(&next)?)
    }
}

impl Builder {
    /// `arms` are listed last first.
    fn begin_selection(&mut self, kind: Kind, terminator: Terminator, arms: Vec<Block>) {
        self.leave_loop_header();
        let ([merge], header, is_reachable) = (self.blocks(), self.body.block, self.body.is_reachable);
        self.head(Merge::Selection { merge, control: 0 });
        self.terminate(terminator);
        self.body.open.push(Construct { kind, header, is_reachable, arms, joins: vec![Join::new(merge)] });
        self.begin_arm(self.body.open.len() - 1);
    }

    fn begin_arm(&mut self, at: usize) {
        let Construct { ref mut arms, header, is_reachable, .. } = self.body.open[at];
        if let Some(arm) = arms.pop() {
            self.enter(arm, header);
            self.body.is_reachable = is_reachable;
        }
    }

    fn next_arm(&mut self, kind: Kind, values: &[Value]) -> Result<(), Error> {
        let at = self.innermost(kind)?;
        if self.body.open[at].arms.is_empty() {
            return Err(misuse(format!("the `{0}` is in its last arm: use `end_{0}`", kind.name())));
        }
        self.jump_to(at, MERGE, values)?;
        self.begin_arm(at);
        Ok(())
    }

    fn end_selection(&mut self, kind: Kind, values: &[Value]) -> Result<Vec<Value>, Error> {
        let at = self.innermost(kind)?;
        let Construct { arms, joins, .. } = &self.body.open[at];
        let has_values = !values.is_empty() || joins[MERGE].is_typed && !joins[MERGE].types.is_empty();
        match arms.len() {
            0 => self.jump_to(at, MERGE, values)?,
            1 if !has_values => {
                self.next_arm(kind, &[])?;
                self.jump_to(at, MERGE, &[])?;
            }
            1 if kind == Kind::If => return Err(misuse("an `if` that gives values needs an `else`")),
            1 => return Err(misuse("a `switch` that gives values needs a default arm")),
            _ => return Err(misuse("the `switch` has more cases: use `next_case`")),
        }
        let Construct { header, joins, .. } = self.body.open.remove(at);
        Ok(self.close(&joins[MERGE], header))
    }

    fn break_when(&mut self, condition: Value, breaks_on: bool, values: &[Value]) -> Result<(), Error> {
        let (condition, at) = (self.condition(condition)?, self.innermost_loop()?);
        let (merge, [next]) = (self.arrive(at, MERGE, values)?, self.blocks());
        let edges = if breaks_on { [merge, next] } else { [next, merge] };
        self.terminate(Terminator::Branch { condition, edges: edges.map(Edge::from) });
        self.enter(next, self.body.block);
        Ok(())
    }

    fn leave(&mut self, at: usize, join: usize, values: &[Value]) -> Result<(), Error> {
        self.jump_to(at, join, values)?;
        self.begin_unreachable();
        Ok(())
    }

    fn jump_to(&mut self, at: usize, join: usize, values: &[Value]) -> Result<(), Error> {
        self.leave_loop_header();
        let block = self.arrive(at, join, values)?;
        self.terminate(Terminator::Jump(block.into()));
        Ok(())
    }

    /// Notes that the current block will lead to a join of the open construct `at`, and gives the join's block.
    fn arrive(&mut self, at: usize, join: usize, values: &[Value]) -> Result<Block, Error> {
        let args = self.data(values)?;
        let (types, known) = (self.inner_types(&args), &self.body.open[at].joins[join]);
        if self.body.is_reachable && known.is_typed {
            self.expect_types(&types, &known.types)?;
        }
        let (here, join) = (self.body.block, &mut self.body.open[at].joins[join]);
        if self.body.is_reachable {
            join.idom = Some(self.body.dominators.common(join.idom.unwrap_or(here)));
            join.arrivals.push((here, args));
            (join.types, join.is_typed) = (types, true);
        } else if !join.is_typed && !types.is_empty() {
            join.types = types;
        }
        Ok(join.block)
    }

    /// Goes on in the block of `join`, and gives the values that arrive there.
    fn close(&mut self, join: &Join, header: Block) -> Vec<Value> {
        self.enter(join.block, join.idom.unwrap_or(header));
        self.body.is_reachable = !join.arrivals.is_empty();
        match &join.arrivals[..] {
            [] => {
                let undefined: Vec<_> = join.types.iter().map(|&ty| self.module.decls.undef(ty)).collect();
                undefined.into_iter().map(|global| self.wrap(global.into())).collect()
            }
            [(_, args)] => args.iter().map(|&arg| self.wrap(arg)).collect(),
            several => {
                for (from, args) in several {
                    let edges = self.function_mut().blocks[*from].terminator.edges_mut();
                    edges.iter_mut().filter(|edge| edge.block == join.block).for_each(|edge| edge.args = args.clone());
                }
                self.add_params(&join.types)
            }
        }
    }

    /// The place of the innermost open construct, which must be of this kind.
    fn innermost(&self, kind: Kind) -> Result<usize, Error> {
        match self.body.open.last().map(|construct| construct.kind) {
            Some(found) if found == kind => Ok(self.body.open.len() - 1),
            Some(found) => Err(still_open(found)),
            None => Err(misuse(format!("no `{}` is open", kind.name()))),
        }
    }

    fn innermost_loop(&self) -> Result<usize, Error> {
        let at = self.body.open.iter().rposition(|construct| construct.kind == Kind::Loop);
        at.ok_or_else(|| misuse("no `loop` is open"))
    }

    pub(super) fn check_all_ended(&self) -> Result<(), Error> {
        self.body.open.last().map_or(Ok(()), |construct| Err(still_open(construct.kind)))
    }

    fn check_nesting(&self) -> Result<(), Error> {
        if self.body.open.len() >= MAX_NESTING {
            return Err(misuse(format!("control flow is nested more than {MAX_NESTING} deep")));
        }
        Ok(())
    }

    fn condition(&self, condition: Value) -> Result<ir::Value, Error> {
        match self.type_of(condition)? {
            Type::BOOL => self.operand(condition),
            ty => Err(misuse(format!("a condition must be a bool, not {ty}"))),
        }
    }

    fn blocks<const N: usize>(&mut self) -> [Block; N] {
        [(); N].map(|()| self.function_mut().add_block())
    }

    fn add_params(&mut self, types: &[ir::Type]) -> Vec<Value> {
        let block = self.body.block;
        let add = |&ty: &ir::Type| {
            let param = self.function_mut().add_param(block, ty);
            self.body.dominators.define(param);
            self.wrap(param.into())
        };
        types.iter().map(add).collect()
    }

    fn enter(&mut self, block: Block, idom: Block) {
        self.body.dominators.enter(block, idom);
        self.body.block = block;
    }

    pub(super) fn head(&mut self, merge: Merge) {
        self.module.functions[self.body.func].blocks[self.body.block].merge = merge;
    }

    pub(super) fn terminate(&mut self, terminator: Terminator) {
        self.module.functions[self.body.func].blocks[self.body.block].terminator = terminator;
    }

    /// A block heads only one construct, and a loop's header must lead into its loop.
    pub(super) fn leave_loop_header(&mut self) {
        if self.function().blocks[self.body.block].merge != Merge::None {
            let [next] = self.blocks();
            self.terminate(Terminator::Jump(next.into()));
            self.enter(next, self.body.block);
        }
    }

    pub(super) fn begin_unreachable(&mut self) {
        let [block] = self.blocks();
        self.enter(block, self.body.block);
        self.body.is_reachable = false;
    }
}

/// The bits of each case value for a selector of type `ty`, and the number of its arm.
fn labels(ty: Type, cases: &[&[u64]]) -> Result<Vec<(u64, usize)>, Error> {
    let shape = ty.shape().filter(|shape| ty.is_int() && shape.is_scalar());
    let scalar = shape.ok_or_else(|| misuse(format!("a selector must be an integer, not {ty}")))?.scalar;
    let (mut labels, mut seen) = (Vec::new(), HashSet::default());
    for (arm, &values) in cases.iter().enumerate() {
        if values.is_empty() {
            return Err(misuse(format!("arm {arm} of the switch has no values")));
        }
        for &value in values {
            let bits = value & scalar.mask();
            if bits != value && scalar.signed(bits) as u64 != value {
                return Err(misuse(format!("the case {} does not fit {ty}", value as i64)));
            }
            if !seen.insert(bits) {
                return Err(misuse(format!("the case {} is listed twice", value as i64)));
            }
            labels.push((bits, arm));
        }
    }
    if labels.len() > MAX_CASES { Err(misuse(format!("a switch has more than {MAX_CASES} cases"))) } else { Ok(labels) }
}

fn still_open(kind: Kind) -> Error {
    misuse(format!("the last `begin_{0}` has had no `end_{0}`", kind.name()))
}

fn exactly<const N: usize>(values: Vec<Value>) -> Result<[Value; N], Error> {
    values.try_into().map_err(|values: Vec<Value>| misuse(format!("expected {N} values, found {}", values.len())))
}
