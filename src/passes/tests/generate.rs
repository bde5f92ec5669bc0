//! Writes random programs as a front end would: variables in memory, nested constructs, calls and early exits.

/// The size of the buffer that the programs work on.
pub const WORDS: usize = 8;
const FUNCTIONS: usize = 3;
const MAX_DEPTH: usize = 4;
/// Arrays are indexed modulo this.
const LENGTH: usize = 2;

const DECLARATIONS: &str = "\
type $Words = [8 x u32] ArrayStride(4)
type $Data = struct(words: $Words Offset(0)) BufferBlock
type $Pair = [2 x u32]
type $Item = struct(one: u32, pair: $Pair, lanes: u32x2)
var @data: *Uniform $Data DescriptorSet(0) Binding(0)
var @view: *Uniform $Data DescriptorSet(0) Binding(0)
var @private: *Private u32 = 3
const @item: $Item = (1, (2, 3), (4, 5))
entry Fragment @main OriginUpperLeft
";

/// SplitMix64.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(seed)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }
}

/// Where a statement may leave for.
#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    depth: usize,
    exits: [Option<&'a str>; 3],
    /// Whether it is in a continue construct, which nothing may leave.
    continuing: bool,
}

struct Writer<'a> {
    random: &'a mut Random,
    text: String,
    names: usize,
    /// Which function is being written. It calls only earlier ones, and the last is the entry point.
    function: usize,
}

macro_rules! emit {
    ($writer:ident, $($line:tt)*) => {{
        let line = format!($($line)*);
        $writer.text += &line;
        $writer.text.push('\n');
    }};
}

pub fn program(random: &mut Random) -> String {
    let mut writer = Writer { random, text: DECLARATIONS.into(), names: 0, function: 0 };
    for function in 0..=FUNCTIONS {
        writer.function = function;
        writer.function();
    }
    writer.text
}

impl Writer<'_> {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, what: String) -> String {
        let name = self.name("%");
        emit!(self, "{name} = {what}");
        name
    }

    fn function(&mut self) {
        if self.function == FUNCTIONS {
            emit!(self, "fn @main() {{\n%out = var u32\nstore %out, 7\n%in = copy u32 2");
        } else {
            emit!(self, "fn @f{}(%in: u32, %out: *Function u32) -> u32 {{", self.function);
        }
        emit!(self, "%a = var u32\n%b = var u32\n%lent = var u32\n%s = var $Item\n%t = var $Item");
        (0..MAX_DEPTH).for_each(|depth| emit!(self, "%count{depth} = var u32"));
        emit!(self, "store %a, %in\nstore %b, 1\nstore %lent, 0\nstore %s, @item\nstore %t, @item");
        if self.statements(Scope::default()) {
            self.finish();
        }
        emit!(self, "}}");
    }

    fn finish(&mut self) {
        let value = self.expression(1);
        if self.function == FUNCTIONS {
            let last = self.define("access @data, 0, 7".into());
            emit!(self, "store {last}, {value}\nreturn");
        } else {
            emit!(self, "return {value}");
        }
    }

    fn index(&mut self) -> String {
        if self.random.below(5) > 0 {
            return self.random.below(LENGTH).to_string();
        }
        let value = self.expression(0);
        self.define(format!("umod {value}, {LENGTH}"))
    }

    fn place(&mut self) -> String {
        let access = match self.random.below(10) {
            0..5 => return self.random.pick(&["%a", "%a", "%b", "%b", "%lent", "%out", "@private"]).into(),
            5 => format!("{}, 0", self.random.pick(&["%s", "%t"])),
            6 => format!("{}, {}, {}", self.random.pick(&["%s", "%t"]), 1 + self.random.below(2), self.index()),
            7 => format!("{}, 0, {}", self.random.pick(&["@data", "@view"]), self.index()),
            _ => format!("@data, 0, {}", self.random.below(WORDS)),
        };
        self.define(format!("access {access}"))
    }

    fn expression(&mut self, depth: usize) -> String {
        let what = match self.random.below(if depth == 0 { 4 } else { 8 }) {
            0 => return format!("u32 {}", self.random.below(3)),
            1..4 => format!("load {}", self.place()),
            4 if self.function > 0 => {
                let (callee, value) = (self.random.below(self.function), self.expression(0));
                format!("call @f{callee}({value}, {})", self.random.pick(&["%lent", "%out", "%b"]))
            }
            _ => {
                let op = self.random.pick(&["iadd", "iadd", "imul", "xor", "and", "isub"]);
                format!("{op} {}, {}", self.expression(depth - 1), self.expression(depth - 1))
            }
        };
        self.define(what)
    }

    fn condition(&mut self) -> String {
        let what = match self.random.below(8) {
            0 => return self.random.pick(&["true", "false"]).into(),
            1 => format!("not {}", self.condition()),
            _ => format!("{} {}, {}", self.random.pick(&["ult", "ieq", "ine"]), self.expression(1), self.expression(0)),
        };
        self.define(what)
    }

    /// Returns whether the last block is still open.
    fn statements(&mut self, scope: Scope) -> bool {
        let inner = Scope { depth: scope.depth + 1, ..scope };
        for _ in 0..self.random.below(3) + usize::from(scope.depth == 0) * 2 {
            match self.random.below(if scope.depth < MAX_DEPTH { 12 } else { 5 }) {
                0 => {
                    let whole = self.define("load %s".into());
                    emit!(self, "store %t, {whole}");
                }
                1..5 => emit!(self, "store {}, {}", self.place(), self.expression(2)),
                5..9 => self.selection(inner),
                9 => self.switch(inner),
                _ => self.repetition(inner),
            }
        }
        match self.random.below(12) {
            exit @ 0..3 if scope.exits[exit].is_some() => emit!(self, "jump {}", scope.exits[exit].unwrap()),
            3..6 if scope.depth > 0 && !scope.continuing => self.finish(),
            6 if scope.depth > 1 && !scope.continuing && self.random.below(4) == 0 => emit!(self, "exit OpKill"),
            _ => return true,
        }
        false
    }

    fn arm(&mut self, label: &str, scope: Scope, next: &str) {
        emit!(self, "{label}:");
        if self.statements(scope) {
            emit!(self, "jump {next}");
        }
    }

    fn selection(&mut self, scope: Scope) {
        let [yes, no, end] = ["yes", "no", "end"].map(|prefix| self.name(prefix));
        let (condition, has_else) = (self.condition(), self.random.below(2) == 0);
        emit!(self, "branch {condition}, {yes}, {} merge {end}", if has_else { &no } else { &end });
        self.arm(&yes, scope, &end);
        if has_else {
            self.arm(&no, scope, &end);
        }
        emit!(self, "{end}:");
    }

    fn switch(&mut self, scope: Scope) {
        let [first, second, other, end] = ["first", "second", "other", "end"].map(|prefix| self.name(prefix));
        let (selector, has_default) = (self.expression(1), self.random.below(2) == 0);
        let default = if has_default { &other } else { &end };
        emit!(self, "switch {selector}, default: {default}, 0: {first}, 1: {second}, 2: {second} merge {end}");
        let scope = Scope { exits: [scope.exits[0], scope.exits[1], Some(&end)], ..scope };
        let after_first = self.random.pick(&[&second, &end, &end]);
        self.arm(&first, scope, after_first);
        self.arm(&second, scope, &end);
        if has_default {
            self.arm(&other, scope, &end);
        }
        emit!(self, "{end}:");
    }

    fn repetition(&mut self, scope: Scope) {
        let [head, body, tail, end] = ["head", "body", "tail", "end"].map(|prefix| self.name(prefix));
        let (count, kind) = (format!("%count{}", scope.depth - 1), self.random.below(4));
        emit!(self, "store {count}, 0\njump {head}\n{head}:");
        if self.random.below(4) == 0 {
            emit!(self, "store {}, {}", self.place(), self.expression(1));
        }
        let before = self.define(format!("load {count}"));
        let (more, next) = (self.define(format!("ult {before}, 2")), self.define(format!("iadd {before}, 1")));
        emit!(self, "store {count}, {next}");
        match kind {
            0 => return emit!(self, "branch {more}, {head}, {end} merge {end} continue {head}\n{end}:"),
            1 => emit!(self, "branch {more}, {body}, {end} merge {end} continue {tail}"),
            _ => emit!(self, "jump {body} merge {end} continue {tail}"),
        }
        self.arm(&body, Scope { exits: [Some(&end), Some(&tail), None], ..scope }, &tail);
        emit!(self, "{tail}:");
        if self.random.below(3) == 0 {
            self.statements(Scope { exits: [None; 3], continuing: true, ..scope });
        }
        match kind {
            1 => emit!(self, "jump {head}\n{end}:"),
            2 => emit!(self, "branch {more}, {head}, {end}\n{end}:"),
            _ => emit!(self, "branch false, {head}, {end}\n{end}:"),
        }
    }
}
