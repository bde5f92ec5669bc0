//! Symbolic execution: what one invocation of a [`Program`] does, as terms over all its inputs.
//!
//! It runs the interpreter's steps, so both agree on layouts and interfaces. Both arms of a branch run, and their
//! values are joined by selects. A loop is unrolled if constants decide how often it runs. Any other is summarized by
//! one trip from unknown values, which stands both for any trip and for the last.

mod control;
mod effects;
mod graph;
mod images;
mod loops;
mod memory;
mod numeric;
mod pointers;
mod simplify;
mod start;
mod state;

pub use graph::{Graph, Head, Node};
pub use memory::{Memory, Region, Store};
pub use start::sizing_constants;

use super::interp::{Address, Cause, Fault, Places, Program};
use state::{State, Value};
use std::collections::BTreeMap;

/// The most steps of one execution.
const MAX_STEPS: u64 = 3_000_000;

/// What keeps a shader from being executed symbolically.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Obstacle(pub &'static str);

impl From<Fault> for Obstacle {
    fn from(fault: Fault) -> Obstacle {
        match fault.cause {
            Cause::Undefined(what) | Cause::Unsupported(what) => Obstacle(what),
            Cause::Steps => Obstacle("too many steps"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// Tells the unknown values of the two shaders' loops apart.
    pub side: u8,
    /// The sources of the specialization constants that keep their defaults.
    pub pinned: u32,
    pub unrolling: Unrolling,
}

/// Which loops are unrolled, as far as a limit allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unrolling {
    /// Those whose exit tests constants decide.
    Counted,
    All,
    /// All, and to go on for long counts as undefined behaviour. That can show a difference, but proves nothing.
    Cut,
}

/// Something that others can see, in the order in which it happens. The last is the end of the invocation.
pub struct Event {
    /// What messages call it.
    pub name: String,
    /// The same for the same instruction in another module.
    pub key: u64,
    pub guard: Node,
    pub operands: Vec<Node>,
    /// The outputs, if it shows them.
    pub outputs: BTreeMap<Address, Node>,
    /// If it shows memory: how much of the log has been written.
    pub memory: Option<usize>,
    /// How many of the traps come before it.
    pub traps: usize,
}

/// A loop that was not unrolled.
pub struct Loop {
    /// Whether it is entered, and whether the trip takes the back edge.
    pub guards: [Node; 2],
    /// How many of the traps come before the loop, and before the back edge.
    pub traps: [usize; 2],
    pub carried: Vec<Carried>,
}

/// A value that one trip of a loop hands to the next.
#[derive(Clone, Copy)]
pub struct Carried {
    pub symbol: Node,
    /// Its value on entry, and on the back edge.
    pub values: [Node; 2],
}

/// An access shows that a buffer is long enough to hold an element of its runtime array.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent {
    pub guard: Node,
    pub region: u16,
    pub descriptor: Node,
    pub end: Node,
    /// False if the length was only asked for.
    pub is_access: bool,
}

#[derive(Default)]
pub struct Trace {
    pub events: Vec<Event>,
    pub loops: Vec<Loop>,
    /// The conditions under which behaviour is undefined.
    pub traps: Vec<Node>,
    pub extents: Vec<Extent>,
    pub memory: Memory,
}

struct Executor<'e> {
    program: &'e Program<'e>,
    graph: &'e mut Graph,
    places: &'e mut Places,
    settings: Settings,
    fixed: Vec<Value>,
    /// The buffers that nothing writes while the shader runs are those that are not here.
    writable: Vec<u16>,
    /// The first cell of each variable in shared memory, in the order of first use.
    shared: Vec<u32>,
    trace: Trace,
    /// The paths that have left the shader other than by returning.
    ended: Vec<State>,
    /// The innermost summarized loop that is running.
    open_loop: Option<u32>,
    steps: u64,
}

pub fn execute(
    program: &Program,
    graph: &mut Graph,
    places: &mut Places,
    settings: Settings,
) -> Result<Trace, Obstacle> {
    let mut executor = Executor {
        program,
        graph,
        places,
        settings,
        fixed: Vec::new(),
        writable: Vec::new(),
        shared: Vec::new(),
        trace: Trace::default(),
        ended: Vec::new(),
        open_loop: None,
        steps: 0,
    };
    let start = executor.start()?;
    let returned = executor.call(program.functions[&program.root.func].0, start, program.result.slot)?;
    let mut ended = std::mem::take(&mut executor.ended);
    ended.extend(returned);
    let end = executor.join(ended)?.ok_or(Obstacle("no way to its end"))?;
    executor.finish(&end)?;
    Ok(executor.trace)
}

impl Executor<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), Obstacle> {
        self.steps += steps as u64;
        if self.steps > MAX_STEPS {
            Err(Obstacle("too much code once calls and loops are written out"))
        } else {
            Ok(())
        }
    }

    fn trap(&mut self, state: &State, condition: Node) {
        let trap = self.graph.and(state.guard(), condition);
        if trap != Node::FALSE {
            self.trace.traps.push(trap);
        }
    }
}
