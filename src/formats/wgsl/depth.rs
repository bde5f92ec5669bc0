//! Bounds how deeply naga will recurse on a source, before it is parsed.
//!
//! naga limits the nesting of brackets, but `a + b + c + …` and `else if … else if …` make trees as deep as they are
//! long, and it would run out of stack on them.

/// The greatest depth, in operators.
pub const MAX_DEPTH: usize = 10_000;
/// What an `else` counts as, since naga takes that much more stack for one.
pub const ELSE_DEPTH: usize = 10;

/// The inside of one pair of brackets.
#[derive(Default)]
struct Level {
    /// The length of the chain so far in the current statement or argument.
    chain: usize,
    /// The greatest depth of the brackets in that chain.
    inner: usize,
    /// The greatest depth of any chain so far.
    deepest: usize,
    /// Unclosed `<`. A comma in a template list does not end a chain.
    angles: usize,
}

impl Level {
    fn end_chain(&mut self) {
        *self = Level { deepest: self.deepest, ..Level::default() };
    }
}

/// At least the depth of the syntax tree, or the offset at which that passes [`MAX_DEPTH`].
pub fn measure(source: &str) -> Result<usize, usize> {
    let (mut outer, mut level) = (Vec::new(), Level::default());
    let (mut rest, mut after_block) = (source, false);
    while let Some(token) = next_token(&mut rest) {
        if after_block && token != "else" {
            level.end_chain();
        }
        after_block = token == "}";
        match token {
            "(" | "[" | "{" => {
                level.chain += usize::from(token == "[");
                outer.push(std::mem::take(&mut level));
            }
            ")" | "]" | "}" => {
                let depth = level.deepest + 1;
                level = outer.pop().unwrap_or_default();
                level.inner = level.inner.max(depth);
            }
            "," if level.angles > 0 => {}
            "," | ";" => level.end_chain(),
            "else" => level.chain += ELSE_DEPTH,
            "<" => (level.chain, level.angles) = (level.chain + 1, level.angles + 1),
            ">" => (level.chain, level.angles) = (level.chain + 1, level.angles.saturating_sub(1)),
            _ => level.chain += usize::from(!token.starts_with(is_word)),
        }
        level.deepest = level.deepest.max(level.chain + level.inner);
        if level.deepest > MAX_DEPTH {
            return Err(source.len() - rest.len() - token.len());
        }
    }
    Ok(outer.iter().map(|level| level.deepest).fold(level.deepest, usize::max))
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Takes a word or one other character, after any space and comments.
fn next_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    loop {
        *rest =
            rest.trim_start_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{200e}' | '\u{200f}'));
        if rest.starts_with("//") {
            *rest =
                rest.trim_start_matches(|letter| !matches!(letter, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}'));
        } else if rest.starts_with("/*") {
            *rest = &rest[block_comment_length(rest.as_bytes())..];
        } else {
            let word = rest.len() - rest.trim_start_matches(is_word).len();
            let token;
            (token, *rest) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
            return Some(token);
        }
    }
}

/// Block comments nest.
fn block_comment_length(text: &[u8]) -> usize {
    let (mut at, mut open) = (2, 1);
    while open > 0 && at < text.len() {
        (at, open) = match text[at..] {
            [b'/', b'*', ..] => (at + 2, open + 1),
            [b'*', b'/', ..] => (at + 2, open - 1),
            _ => (at + 1, open),
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::measure;

    #[test]
    fn chains_add_up_and_neighbours_do_not() {
        assert_eq!(measure("a + b * c; d - e"), Ok(2));
        assert_eq!(measure("(a + b + c) + d"), Ok(4));
        assert_eq!(measure("f(a + b, c + d, vec2<f32>(e), g + h)"), Ok(4));
        assert_eq!(measure("a + array<f32, 1>()[0] + b"), Ok(6));
        assert_eq!(measure("if a {} else if b {} else {} if c {} else {}"), Ok(21));
    }

    #[test]
    fn comments_neither_count_nor_end_a_chain() {
        assert_eq!(measure("a + // ----;\r b /* é; /* ) */ -- */ + c /* é"), Ok(2));
    }
}
