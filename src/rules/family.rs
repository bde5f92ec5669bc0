//! `:for`, which makes one rule of several: `(rule OP-same (OP ?x ?x) => ?x :for (OP umin umax))`.

use super::reader::{Fault, Token};

/// The tokens of one `(rule …)`, split at its `:for`.
pub struct Family<'t, 'a> {
    /// Up to the `:for`, or to the closing parenthesis.
    pub body: &'t [Token<'a>],
    /// Each a placeholder, then what it stands for in each member.
    lists: Vec<&'t [Token<'a>]>,
}

impl<'t, 'a> Family<'t, 'a> {
    pub fn new(tokens: &'t [Token<'a>]) -> Result<Family<'t, 'a>, Fault> {
        let inside = &tokens[..tokens.len() - 1];
        let Some(at) = inside.iter().position(|token| token.text == ":for") else {
            return Ok(Family { body: inside, lists: Vec::new() });
        };
        let mut family = Family { body: &inside[..at], lists: Vec::new() };
        let help = "`:for` comes last, with lists of one length, such as `(MIN umin smin) (MAX umax smax)`";
        let fault = |token: &Token| Fault::new(token.span(), "expected a placeholder and its values").help(help);
        for list in inside[at + 1..].split_inclusive(|token| token.text == ")") {
            let [Token { text: "(", .. }, items @ .., Token { text: ")", .. }] = list else {
                return Err(fault(&list[0]));
            };
            let is_flat = items.len() > 1 && items.iter().all(|item| item.text != "(");
            if !is_flat || family.lists.first().is_some_and(|first| first.len() != items.len()) {
                return Err(fault(&list[0]));
            }
            family.lists.push(items);
        }
        if family.lists.is_empty() { Err(fault(&inside[at])) } else { Ok(family) }
    }

    pub fn members(&self) -> usize {
        self.lists.first().map_or(1, |list| list.len() - 1)
    }

    /// What `text` stands for in this member.
    pub fn spell<'s>(&self, member: usize, text: &'s str) -> &'s str
    where
        'a: 's,
    {
        self.lists.iter().find(|list| list[0].text == text).map_or(text, |list| list[member + 1].text)
    }

    /// The name of a member: placeholders between its hyphens are replaced.
    pub fn name(&self, member: usize) -> String {
        let written = self.body.get(2).map_or("", |token| token.text);
        written.split('-').map(|word| self.spell(member, word)).collect::<Vec<_>>().join("-")
    }
}
