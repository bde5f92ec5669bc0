//! Expands `:for`, which turns one form into a family of rules: `(rule OP-same (OP ?x ?x) => ?x :for (OP umin umax))`.
//!
//! The lists of one `:for` advance together. Several `:for`s give every combination, and the last changes fastest.

use super::diagnostic::{Diagnostic, Span};
use super::lexer::Token;

/// The most rules that one form may make.
const MAX_MEMBERS: usize = 2048;

/// The tokens of one `(rule …)`, split at its first `:for`. A rule without `:for` is a family of one member.
pub struct Family<'t, 'a> {
    /// The tokens before `:for`, and then the rule's closing parenthesis.
    template: Vec<Token<'a>>,
    /// Each list is a placeholder followed by its values. It comes with the number of members that share a value.
    lists: Vec<(&'t [Token<'a>], usize)>,
    members: usize,
}

impl<'t, 'a> Family<'t, 'a> {
    pub fn new(tokens: &'t [Token<'a>]) -> Result<Family<'t, 'a>, Diagnostic> {
        let (mut inside, close) = tokens.split_at(tokens.len() - 1);
        let (mut lists, mut members) = (Vec::new(), 1);
        while let Some(at) = inside.iter().rposition(|token| token.text == ":for") {
            let clause = clause(&inside[at..])?;
            let count = clause[0].len() - 1;
            lists.splice(..0, clause.into_iter().map(|list| (list, members)));
            members *= count;
            if members > MAX_MEMBERS {
                let error = Diagnostic::new(inside[at].span(), format!("`:for` may make only {MAX_MEMBERS} rules"));
                return Err(error.help("split the rule in two"));
            }
            inside = &inside[..at];
        }
        Ok(Family { template: [inside, close].concat(), lists, members })
    }

    pub fn members(&self) -> usize {
        self.members
    }

    /// The tokens of a member, with its values in place of the placeholders.
    pub fn tokens(&self, member: usize) -> Vec<(&'a str, Span)> {
        let substituted = |token| Some(self.value(member, token)?.text);
        self.template.iter().map(|token| (substituted(token.text).unwrap_or(token.text), token.span())).collect()
    }

    /// The name of a member. Any word between its hyphens may be a placeholder.
    pub fn name(&self, member: usize) -> String {
        let words = self.template[2].text.split('-');
        words.map(|word| self.value(member, word).map_or(word, |value| value.text)).collect::<Vec<_>>().join("-")
    }

    pub fn name_span(&self) -> Span {
        self.template[2].span()
    }

    /// The name in each `(has NAME)` of a member, where it is written.
    pub fn features(&self, member: usize) -> impl Iterator<Item = Token<'a>> {
        let tests = self.template.windows(3).filter(|words| words[0].text == "(" && words[1].text == "has");
        tests.map(move |words| self.value(member, words[2].text).unwrap_or(words[2]))
    }

    fn value(&self, member: usize, placeholder: &str) -> Option<Token<'a>> {
        let (list, stride) = self.lists.iter().find(|(list, _)| list[0].text == placeholder)?;
        Some(list[1 + member / stride % (list.len() - 1)])
    }
}

/// The lists of one `:for`, without their parentheses. There is at least one.
fn clause<'t, 'a>(tokens: &'t [Token<'a>]) -> Result<Vec<&'t [Token<'a>]>, Diagnostic> {
    let help = "`:for` comes last, with lists of one length, such as `(MIN umin smin) (MAX umax smax)`";
    let error = |token: &Token| Diagnostic::new(token.span(), "expected a placeholder and its values").help(help);
    let mut lists: Vec<&[Token]> = Vec::new();
    for list in tokens[1..].split_inclusive(|token| token.text == ")") {
        let [Token { text: "(", .. }, items @ .., Token { text: ")", .. }] = list else {
            return Err(error(&list[0]));
        };
        let is_flat = items.len() > 1 && items.iter().all(|item| item.text != "(");
        if !is_flat || lists.first().is_some_and(|first| first.len() != items.len()) {
            return Err(error(&list[0]));
        }
        lists.push(items);
    }
    if lists.is_empty() { Err(error(&tokens[0])) } else { Ok(lists) }
}
