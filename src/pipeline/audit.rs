//! Checks what a target file says as a whole: that every op can be compiled, and that its own lowerings are right.

use super::gpu::lowering;
use crate::backend::{Expander, Reach};
use crate::check::{Rule, RuleVerdict};
use crate::ir::{Freedoms, Function, InstData, Module, Op, Scalar, Terminator};
use crate::rules::syntax::Claim;
use crate::rules::{RuleId, RuleSet};
use crate::support::error::Error;
use crate::target::{Description, mentions, op_typings};

/// How many cases a lowering is tested on before a check relies on it.
const CASES: usize = 6000;
/// The same when its target is loaded.
const CASES_AT_LOAD: usize = 600;

/// The likely mistakes in a user's target file. `rules` are the texts of the other rule files in use.
pub fn warnings(target: &Description, rules: &[&str]) -> Vec<Error> {
    let Some(found) = &target.warnings else { return Vec::new() };
    let unknown = found.features.iter().filter(|(name, _)| !rules.iter().any(|text| mentions(text, name)));
    let mut warnings: Vec<Error> = unknown.map(|(_, warning)| warning).chain(&found.entries).cloned().collect();
    if !target.has_instructions() {
        return warnings;
    }
    let own = match lowering(target) {
        Ok(own) => own,
        Err(error) => return [warnings, vec![error]].concat(),
    };
    let mut lacking: Vec<&str> = unlowered(target, own, &is_word).into_iter().map(|(_, op)| op.name()).collect();
    lacking.retain(|name| !rules.iter().any(|text| mentions(text, name) && mentions(text, ":lowers")));
    lacking.sort_unstable();
    lacking.dedup();
    if let (Error::Text { file, line, column, excerpt, .. }, false) = (found.heading.clone(), lacking.is_empty()) {
        let cause = format!(
            "no instruction computes `{}` at 32 bits, and no rule lowers that; to compile the shaders that need it, \
             list the instruction in an `[[op]]` or add a `:lowers` rule",
            lacking.join("`, `")
        );
        warnings.push(Error::Text { file, line, column, cause, excerpt });
    }
    let is_lowering =
        |&id: &RuleId| !own.file(id).is_built_in() && own.rule(id).claim == Claim::Lowers && target.suits(own.rule(id));
    // A rule that leaves its width open may be meant for 32 bits alone.
    let test_usual = |id| match test(target, id, CASES_AT_LOAD, &|operand, result| is_word(operand) && is_word(result))
    {
        Ok(RuleVerdict::Idle { .. }) => test(target, id, CASES_AT_LOAD, &|_, _| true).err(),
        tested => tested.err(),
    };
    warnings.extend(own.ids().filter(is_lowering).filter_map(test_usual));
    warnings
}

fn is_word(ty: Scalar) -> bool {
    ty.bits == 32 || ty == Scalar::BOOL
}

/// Tests one of the target's own lowerings, at the types of the first operand and the result of the op that it replaced.
pub(super) fn test_lowering(target: &Description, id: RuleId, operand: Scalar, result: Scalar) -> Result<(), Error> {
    test(target, id, CASES, &|from, to| (from, to) == (operand, result)).map(drop)
}

/// The verdict on a lowering, or an error if it is wrong.
fn test(
    target: &Description,
    id: RuleId,
    cases: usize,
    wanted: &dyn Fn(Scalar, Scalar) -> bool,
) -> Result<RuleVerdict, Error> {
    let rule = Rule::of(lowering(target)?, id, &target.declared)?;
    match rule.test_scalars(cases, wanted) {
        RuleVerdict::Refuted { counterexample } => Err(rule.error(
            format!("the lowering `{}` is wrong", rule.name()),
            &format!("correct it, or add a guard that excludes this case:\n  {}", counterexample.replace('\n', "\n  ")),
        )),
        verdict => Ok(verdict),
    }
}

/// The ops of shaders that the GPU lacks and that no rule lowers, each with the wider of its types.
pub fn all_unlowered(target: &Description) -> Vec<(Scalar, Op)> {
    lowering(target).map_or(Vec::new(), |rules| unlowered(target, rules, &|_| true))
}

fn unlowered(target: &Description, rules: &RuleSet, wanted: &dyn Fn(Scalar) -> bool) -> Vec<(Scalar, Op)> {
    let (mut decls, mut found) = (Module::new().decls, Vec::new());
    for &op in Op::ALL.iter().filter(|op| op.signature().is_lanewise() && !op.is_machine()) {
        for (sources, result) in op_typings(op).into_iter().filter(|it| wanted(it.0[0]) && wanted(it.1)) {
            let mut function = Function::new(decls.numeric_type(result.into(), false));
            let entry = function.entry;
            let param = |&ty: &Scalar| function.add_param(entry, decls.numeric_type(ty.into(), false)).into();
            let args: Vec<_> = sources.iter().map(param).collect();
            let value = function.append(entry, InstData::new(op, function.result, args));
            function.blocks[entry].terminator = Terminator::Return(Some(value.into()));
            let mut expander = Expander::new(target, rules);
            if expander.run(&mut decls, &mut function, Reach::All, &|_, _, _| Freedoms::empty()).is_err() {
                found.push((if result.bits > sources[0].bits { result } else { sources[0] }, op));
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}
