//! The names near the root of a left side, read straight from its tokens. The build script uses this too.

use super::family::Family;

/// Stands for any constant among the names.
pub const CONSTANT: &str = "#";

pub struct Sketch<'a> {
    pub root: &'a str,
    /// The ops and constants among the root's operands, and among theirs.
    pub levels: [Vec<&'a str>; 2],
    /// How many ops lie on the longest path from the root.
    pub depth: u8,
}

impl<'a> Sketch<'a> {
    /// For one member of a family. `None` if its left side is not an op.
    pub fn new(family: &Family<'_, 'a>, member: usize) -> Option<Sketch<'a>> {
        let mut tokens = family.body.iter().skip(3).map(|token| family.spell(member, token.text));
        let (mut root, mut levels, mut depth) = (None, [Vec::new(), Vec::new()], 0);
        // For each open list: its head, and how many ops are open up to and with it.
        let mut open: Vec<(&str, usize)> = Vec::new();
        loop {
            let (head, level) = open.last().copied().unwrap_or_default();
            let name = match tokens.next()? {
                "(" => match tokens.next()? {
                    // What follows is a type or a variable.
                    wrapper @ ("as" | "is") => tokens.next().and_then(|_| {
                        open.push((wrapper, level));
                        None
                    }),
                    op => {
                        open.push((op, level + 1));
                        depth = depth.max(open[open.len() - 1].1 as u8);
                        Some(op)
                    }
                },
                ")" => open.pop().and(None),
                atom => (head != "extract" && !atom.starts_with('?')).then_some(CONSTANT),
            };
            match level {
                0 => root = root.or(name),
                1 | 2 => levels[level - 1].extend(name),
                _ => {}
            }
            if open.is_empty() {
                return Some(Sketch { root: root?, levels, depth });
            }
        }
    }
}
