//! Expands `:for`, which turns one form into a family of rules: `(rule OP-same (OP ?x ?x) => ?x :for (OP umin umax))`.

use super::diagnostic::{Diagnostic, Span};
use super::lexer::Token;

/// The tokens of one `(rule …)`, split at its `:for`. A rule without `:for` is a family of one member.
pub struct Family<'t, 'a> {
    /// The tokens before `:for`, and then the rule's closing parenthesis.
    template: Vec<Token<'a>>,
    /// Each list is a placeholder, followed by its value in each member.
    lists: Vec<&'t [Token<'a>]>,
}

impl<'t, 'a> Family<'t, 'a> {
    pub fn new(tokens: &'t [Token<'a>]) -> Result<Family<'t, 'a>, Diagnostic> {
        let (inside, close) = tokens.split_at(tokens.len() - 1);
        let Some(at) = inside.iter().position(|token| token.text == ":for") else {
            return Ok(Family { template: tokens.to_vec(), lists: Vec::new() });
        };
        let mut family = Family { template: [&inside[..at], close].concat(), lists: Vec::new() };
        let help = "`:for` comes last, with lists of one length, such as `(MIN umin smin) (MAX umax smax)`";
        let error = |token: &Token| Diagnostic::new(token.span(), "expected a placeholder and its values").help(help);
        for list in inside[at + 1..].split_inclusive(|token| token.text == ")") {
            let [Token { text: "(", .. }, items @ .., Token { text: ")", .. }] = list else {
                return Err(error(&list[0]));
            };
            let is_flat = items.len() > 1 && items.iter().all(|item| item.text != "(");
            if !is_flat || family.lists.first().is_some_and(|first| first.len() != items.len()) {
                return Err(error(&list[0]));
            }
            family.lists.push(items);
        }
        if family.lists.is_empty() { Err(error(&inside[at])) } else { Ok(family) }
    }

    pub fn members(&self) -> usize {
        self.lists.first().map_or(1, |list| list.len() - 1)
    }

    /// The tokens of a member, with its values in place of the placeholders.
    pub fn tokens(&self, member: usize) -> impl Iterator<Item = (&'a str, Span)> {
        self.template.iter().map(move |token| (self.substitute(member, token.text), token.span()))
    }

    /// The name of a member. Any word between its hyphens may be a placeholder.
    pub fn name(&self, member: usize) -> String {
        self.template[2].text.split('-').map(|word| self.substitute(member, word)).collect::<Vec<_>>().join("-")
    }

    pub fn name_span(&self) -> Span {
        self.template[2].span()
    }

    fn substitute(&self, member: usize, text: &'a str) -> &'a str {
        self.lists.iter().find(|list| list[0].text == text).map_or(text, |list| list[member + 1].text)
    }
}
