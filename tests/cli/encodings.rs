//! Every kind of text input, as editors and shells save it.

use super::scratch::{SHADER, Scratch};

const ENCODINGS: [fn(&str) -> Vec<u8>; 3] = [
    |text| format!("\u{feff}{text}").into(),
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

#[test]
fn all_text_may_be_utf_16_or_have_a_byte_order_mark() {
    let scratch = Scratch::new();
    let listing = scratch.succeeds("eggshade opt in.spv --freeze-spec-const --target nv50 --emit linear -o -").stdout;
    let listing = String::from_utf8(listing).unwrap();
    let mut files = vec![
        ("a.sir", SHADER),
        ("shader", SHADER),
        ("a.lir", &listing),
        ("a.rules", "(rule own-zero (iadd ?x 0) => ?x) ; größer\n"),
        ("a.toml", "format = 1\nname = \"own\"\nextends = \"nv50\"\nrules = [\"a.rules\"]\n"),
        ("a.cfg", "-O\n--strip-debug\n"),
    ];
    let mut line = "eggshade -Oconfig=a.cfg a.sir --rules a.rules -o - && eggshade opt shader --target a.toml -o - \
                    && eggshade check a.lir a.lir --cases 1 && eggshade rules list a.rules"
        .to_owned();
    if cfg!(feature = "wgsl") {
        files.push(("a.wgsl", "@fragment fn größe() {}\n"));
        line += " && eggshade opt a.wgsl -o -";
    }
    let run = |encode: fn(&str) -> Vec<u8>| {
        files.iter().for_each(|(name, text)| scratch.write(name, encode(text)));
        scratch.succeeds(&line).stdout
    };
    let expected = run(|text| text.into());
    ENCODINGS.into_iter().for_each(|encode| assert_eq!(run(encode), expected));
}

#[test]
fn the_library_takes_text_that_still_has_its_byte_order_mark() {
    use eggshade::{Module, Optimizer, Options, Rule, Target};
    let marked = |text: &str| format!("\u{feff}{text}");
    assert_eq!(Module::from_text(&marked(SHADER)).unwrap().to_text(), Module::from_text(SHADER).unwrap().to_text());
    let rule = marked("(rule own-zero (iadd ?x 0) => ?x)");
    assert_eq!(Rule::parse("a.rules", &rule).unwrap()[0].name(), "own-zero");
    Optimizer::new(Options::default().rules("a.rules", rule).disable("own-zero")).unwrap();
    Target::from_text("a.toml", &marked("format = 1\nname = \"own\"\nextends = \"nv50\"\n")).unwrap();
}
