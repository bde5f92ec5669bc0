//! The rules that follow from a target's declaration of an instruction.
//!
//! To the optimizer such an instruction is opaque. The checker, the tester and the prover see its meaning instead.

use super::compile::compile;
use super::diagnostic::Diagnostic;
use super::file::RuleFile;
use super::lexer::Lexer;
use super::sexp::Sexp;
use super::syntax::Declaration;
use std::sync::Arc;

/// The most bytes of a rule once meanings are written out in it.
const MAX_BYTES: usize = 1 << 16;

/// What each variable of a meaning stands for, the innermost `let` last.
type Scope<'a> = Vec<(&'a str, String)>;

impl Declaration {
    /// `(NAME ?a ?b)`.
    pub fn call(&self) -> String {
        format!("({}{})", self.name, self.sources.iter().map(|(name, _)| format!(" {name}")).collect::<String>())
    }

    /// The rule from the instruction to its meaning. `all` are the target's declarations, this one included. The span
    /// of a mistake is in [`Self::meaning`].
    pub fn definition(&self, all: &[Declaration]) -> Result<Arc<RuleFile>, Diagnostic> {
        let term = parse(&self.meaning)?;
        if let Some(call) = find_call(&term, all) {
            let error = Diagnostic::new(call.head_span(), "a meaning cannot use a declared instruction");
            return Err(error.help("write it with the ops of the IR"));
        }
        let head = format!("(rule {} {} => ", self.name, self.call());
        let text = format!("{head}{}\n)", self.meaning);
        let within = |at: usize| at.saturating_sub(head.len()).min(self.meaning.len());
        let tables = compile(&text, all).map_err(|mut error| {
            if error.message.starts_with("type error") {
                error.message = format!("type error: this does not give {} from these sources", self.result);
                error.help = Some(
                    "set `result` to its type, and state the type of a conversion, as in `(as f32 (utof ?a))`".into(),
                );
            }
            error.message = error.message.replace("is not bound by the left side", "is not one of the `sources`");
            Diagnostic { span: within(error.span.start)..within(error.span.end), ..error }
        })?;
        Ok(RuleFile::new(self.name.clone().into(), tables, Some(text)))
    }

    /// The meaning as a left side: without `let`, and with all its types stated.
    pub fn pattern(&self) -> Option<String> {
        self.instantiate(self.sources.iter().map(|(name, _)| name.clone()).collect())
    }

    fn instantiate(&self, args: Vec<String>) -> Option<String> {
        let typed = self.sources.iter().zip(args).map(|((name, ty), arg)| (name.as_str(), format!("(as {ty} {arg})")));
        Some(format!("(as {} {})", self.result, substitute(&parse(&self.meaning).ok()?, &mut typed.collect())?))
    }
}

/// Whether the text of one rule uses any of the `declared` instructions.
pub fn uses_any(rule: &str, declared: &[Declaration]) -> bool {
    !declared.is_empty() && parse(rule).is_ok_and(|rule| find_call(&rule, declared).is_some())
}

/// The text of one rule, with each declared instruction replaced by its meaning. `None` if that is too long.
pub fn inline(rule: &str, declared: &[Declaration]) -> Option<String> {
    fn write(sexp: &Sexp, declared: &[Declaration]) -> Option<String> {
        let Some(items) = sexp.list() else { return sexp.atom().map(str::to_owned) };
        let mut items: Vec<String> = items.iter().map(|item| write(item, declared)).collect::<Option<_>>()?;
        match declared.iter().find(|it| items.first() == Some(&it.name)) {
            Some(declaration) => declaration.instantiate(items.split_off(1)),
            None => list(&items),
        }
    }
    write(&parse(rule).ok()?, declared)
}

fn parse(text: &str) -> Result<Sexp<'_>, Diagnostic> {
    let expected = || Diagnostic::new(0..text.len(), "expected one term, such as `(iadd ?a ?b)`");
    let mut lexer = Lexer::new(text);
    let tokens = lexer.next_form().map_err(|error| if text.contains('(') { error } else { expected() })?;
    let tokens = tokens.filter(|_| matches!(lexer.next_form(), Ok(None))).ok_or_else(expected)?;
    Sexp::parse(tokens.iter().map(|token| (token.text, token.span())))
}

fn find_call<'s, 'a>(sexp: &'s Sexp<'a>, declared: &[Declaration]) -> Option<&'s Sexp<'a>> {
    let is_call = sexp.call().is_some_and(|(head, _)| declared.iter().any(|it| it.name == head));
    if is_call { Some(sexp) } else { sexp.list()?.iter().find_map(|item| find_call(item, declared)) }
}

/// The text of `term`, with what `scope` and its own `let`s name written out.
fn substitute<'a>(term: &Sexp<'a>, scope: &mut Scope<'a>) -> Option<String> {
    if let Some(("let", [name, value, body])) = term.call() {
        let value = substitute(value, scope)?;
        scope.push((name.atom()?, value));
        let body = substitute(body, scope);
        scope.pop();
        return body;
    }
    match term.atom() {
        Some(atom) => Some(scope.iter().rfind(|(name, _)| *name == atom).map_or(atom, |(_, text)| text).to_owned()),
        None => list(&term.list()?.iter().map(|item| substitute(item, scope)).collect::<Option<Vec<_>>>()?),
    }
}

fn list(items: &[String]) -> Option<String> {
    Some(format!("({})", items.join(" "))).filter(|text| text.len() <= MAX_BYTES)
}
