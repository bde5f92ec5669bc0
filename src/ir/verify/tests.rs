//! One broken module for each rule, and the odd shapes that are legal. `|` stands for a line break.

use crate::formats::text::parse;

fn verdict(text: &str) -> Result<(), String> {
    parse(&text.replace('|', "\n")).map(drop).map_err(|error| match error {
        crate::support::error::Error::Text { cause, .. } => cause,
        other => panic!("{other}"),
    })
}

fn function(body: &str) -> String {
    format!("fn @f(%c: bool, %n: u32) {{|{body}|}}")
}

fn assert_refused(text: &str, cause: &str) {
    let message = verdict(text).expect_err(text);
    assert!(message.contains(cause), "{text}\ngave: {message}");
}

#[test]
fn legal_control_flow_is_accepted() {
    for body in [
        "jump h|h:|branch %c, h, m merge m continue h|m:|return",
        "branch %c, m, m merge m|m:|return",
        "branch %c, a, b merge m|a:|branch %c, b, m|b:|jump m|m:|return",
        "branch %c, a, b merge m|a:|return|b:|return|m:|jump a",
        "jump h|h:|jump a merge m continue t|a:|branch %c, m, t merge n|n:|unreachable|t:|branch %c, h, m|m:|return",
        "jump h|h:|jump s merge m continue t|s:|switch %n, default: n, 1: a, 2: b merge n|a:|jump m|b:|jump t|n:|jump t|t:|jump h|m:|return",
        "switch %n, default: d, 1: a, 2: a, 3: b merge m|a:|jump d|d:|jump b|b:|jump m|m:|return",
        "jump h|h:|branch %c, t, m merge m continue t|t:|branch %c, t, n merge n continue t|n:|jump h|m:|return",
    ] {
        assert_eq!(verdict(&function(body)), Ok(()), "{body}");
    }
}

#[test]
fn unstructured_control_flow_is_refused() {
    for (body, cause) in [
        ("branch %c, a, b|a:|return|b:|return", "needs a merge block"),
        ("switch %n, default: a|a:|return", "needs a merge block"),
        ("jump m merge m|m:|return", "must end in a branch or a switch"),
        ("jump a|a:|jump a", "leads backwards"),
        ("branch %c, a, b merge m|a:|jump b|b:|jump a|m:|return", "leads backwards"),
        ("branch %c, a, m merge m|a:|branch %c, b, m merge m|b:|jump m|m:|return", "shared"),
        ("branch %c, a, m merge m|a:|branch %c, b, n merge n|b:|jump m|n:|jump m|m:|return", "not structured"),
        (
            "jump h|h:|jump i merge m continue t|i:|jump a merge n continue u|a:|jump m|u:|jump i|n:|jump t|t:|jump h|m:|return",
            "not structured",
        ),
        ("jump h|h:|jump a merge m continue t|a:|branch %c, h, t|t:|jump h|m:|return", "leads backwards"),
        ("jump h|h:|jump a merge m continue h|a:|jump h|m:|return", "must be one block"),
        ("jump h|h:|jump t merge m continue t|t:|branch %c, u, m|u:|jump h|m:|return", "not structured"),
        (
            "branch %c, h, h merge h|h:|jump t merge m continue t|t:|branch %c, h, u|u:|jump h|m:|return",
            "may otherwise only leave",
        ),
        (
            "jump h|h:|jump t merge m continue t|t:|branch %c, a, n merge n|a:|return|n:|jump h|m:|return",
            "without looping",
        ),
        ("switch %n, default: m, 1: a, 2: b merge m|a:|jump m|b:|jump a|m:|return", "not listed next"),
        ("switch %n, default: b, 1: a, 2: d merge m|a:|jump d|b:|jump d|d:|jump m|m:|return", "to the same one"),
        ("switch %n, default: b, 1: a, 2: d merge m|a:|branch %c, b, d|b:|jump m|d:|jump m|m:|return", "to two others"),
    ] {
        assert_refused(&function(body), cause);
    }
}

#[test]
fn control_flow_nests_1023_deep() {
    let nest = |depth: u32| {
        let opens = (0..depth).map(|level| format!("branch %c, a{level}, m{level} merge m{level}|a{level}:|"));
        let closes = (0..depth).rev().map(|level| format!("jump m{level}|m{level}:|"));
        function(&(opens.chain(closes).collect::<String>() + "return"))
    };
    assert_eq!(verdict(&nest(1023)), Ok(()));
    assert_refused(&nest(1024), "nested more than 1023");
}

#[test]
fn wrong_values_are_refused() {
    for (body, cause) in [
        ("branch %c, a, m merge m|a:|%x = not %n|jump m|m:|%y = not %x|return", "does not dominate"),
        ("jump m|a:|%x = not %n|return|m:|%y = not %x|return", "does not dominate"),
        ("jump m|m(%x: u32):|return", "passes 0 values"),
        ("jump m(%n)|m(%x: i32):|return", "not of the parameter's type"),
        ("branch %c, m(1), m(2) merge m|m(%x: u32):|return", "different values"),
        ("branch %n, m, m merge m|m:|return", "not a bool"),
        ("switch %n, default: m, 1: m, 1: m merge m|m:|return", "twice"),
        ("return %n", "result type"),
        ("exit OpNop", "does not end an invocation"),
        ("OpReturn|return", "cannot stand"),
        ("jump m|m:|%v = var f32|return", "outside the entry block"),
        ("%v = var i32|store %v, %n|return", "`store` cannot"),
        ("%v = var i32|%x = store %v, 1|%y = copy %x|return", "has no value"),
        ("%v = var i32|%p = select %c, %v, %v|return", "variable pointers"),
        ("%v = var i32x2|%p: *Function u32 = access %v, 0|return", "leads to i32, not u32"),
        ("%x: i32x2 = construct %n, %n|return", "`construct` cannot"),
        ("%x: i32 = select %c, %n, %n|return", "`select` cannot"),
        ("%x = select %c, f32x2x2 null, null|return", "`select` cannot"),
        ("%x = extract [2 x f32] null, 2|return", "`extract` cannot"),
        ("%x = insert f32x2 0.0, 1.0, 0|return", "takes no vector"),
        ("call @f(%c)|return", "`call` cannot"),
        ("call @f(%c, %n)|return", "recursive"),
    ] {
        assert_refused(&function(body), cause);
    }
}

#[test]
fn wrong_declarations_are_refused() {
    for (text, cause) in [
        ("type $s = struct(void)", "void member"),
        ("type $a = [i32 -1 x f32]", "positive integer"),
        ("forward $p PhysicalStorageBuffer", "never defined"),
        ("const @c: f32x3 = (1.0, 2.0)", "has 2 parts"),
        ("const @c: f32x2 = (1.0, u32 2)", "part 1"),
        ("var @v: f32", "not a pointer"),
        ("var @v: *Function f32", "Function storage class"),
        ("var @v: *Private f32 = u32 1", "initializer"),
        ("entry GLCompute @f|fn @f(%x: f32) {|return|}", "parameters or a result"),
    ] {
        assert_refused(text, cause);
    }
}
