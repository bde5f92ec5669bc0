//! The names of the passes, by which they can be turned off.

macro_rules! passes {
    ($($(#[$doc:meta])* $pass:ident $name:literal;)*) => {
        /// A pass over control flow or memory.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pass { $($(#[$doc])* $pass,)* }

        impl Pass {
            /// Every pass, in the order in which they first run.
            pub const ALL: &[Pass] = &[$(Pass::$pass,)*];

            pub fn name(self) -> &'static str {
                match self { $(Pass::$pass => $name,)* }
            }
        }
    };
}

passes! {
    /// Copies functions into their callers.
    Inline "inline";
    /// Turns private variables into local ones.
    Privates "privates";
    /// Gives each part of a local struct or array its own variable.
    Split "split";
    /// Turns local variables into values and block parameters.
    Ssa "ssa";
    /// Folds copies, access chains and the building and taking apart of composites.
    Composites "composites";
    /// Propagates constants and copies, and folds branches.
    Sccp "sccp";
    /// Fills each constant local table once.
    Tables "tables";
    /// Reads local copies of uniform arrays from their buffer.
    CopyArrays "copy-arrays";
    /// Shares instructions, forwards loads and stores, and drops overwritten stores.
    Forward "forward";
    /// Uses what the branches on the way to a block have decided.
    Paths "paths";
    /// Merges equal block parameters.
    Params "params";
    /// Drops dead instructions, parameters, variables and constructs.
    Dce "dce";
    /// Loads only the used parts of read-only structs and arrays.
    Narrow "narrow";
    /// Dissolves loops that cannot repeat and switches with one way.
    Flatten "flatten";
    /// Merges blocks and drops empty ones.
    Tidy "tidy";
    /// Computes before a branch what both of its ways compute.
    Hoist "hoist";
    /// Does once after a join what all of its arms end by doing.
    Sink "sink";
    /// Turns small branches into `select`s.
    Select "select";
    /// Shares out the clearing of workgroup memory among all invocations.
    Workgroup "workgroup";
    /// Decides the exits that a loop is proved never to take.
    Exits "exits";
    /// Unrolls short loops with a known number of trips.
    Unroll "unroll";
    /// Computes once, above a few branches, what several of their arms compute.
    Lift "lift";
}

impl Pass {
    pub fn named(name: &str) -> Option<Pass> {
        Pass::ALL.iter().copied().find(|pass| pass.name() == name)
    }

    /// The passes that may find something new once this one has changed a function.
    pub(super) fn wakes(self) -> PassSet {
        use Pass::*;
        let woken: &[Pass] = match self {
            Dce => &[Split, Ssa, Tables, CopyArrays, Narrow, Flatten, Tidy, Hoist, Sink, Select],
            Tables | Narrow => &[Composites, Forward, Dce],
            Tidy => &[Composites, Sccp, Params, Dce, Flatten, Hoist, Sink, Select],
            Hoist | Lift => &[Sccp, Forward, Params, Dce, Tidy, Sink, Select],
            Select => &[Sccp, Forward, Dce, Tidy, Hoist, Sink],
            // These leave nothing for themselves.
            Ssa | Sccp | Paths => return PassSet(!(1 << self as u32)),
            _ => return PassSet::ALL,
        };
        woken.iter().copied().collect()
    }
}

impl std::fmt::Display for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// A set of passes. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PassSet(u32);

impl PassSet {
    pub(super) const ALL: PassSet = PassSet(u32::MAX);

    /// Returns whether it was there.
    pub(super) fn remove(&mut self, pass: Pass) -> bool {
        let was_there = self.contains(pass);
        self.0 &= !(1 << pass as u32);
        was_there
    }

    pub fn insert(&mut self, pass: Pass) {
        self.0 |= 1 << pass as u32;
    }

    pub(super) fn extend(&mut self, other: PassSet) {
        self.0 |= other.0;
    }

    pub fn contains(self, pass: Pass) -> bool {
        self.0 >> pass as u32 & 1 != 0
    }
}

impl FromIterator<Pass> for PassSet {
    fn from_iter<I: IntoIterator<Item = Pass>>(passes: I) -> Self {
        PassSet(passes.into_iter().fold(0, |set, pass| set | 1 << pass as u32))
    }
}
