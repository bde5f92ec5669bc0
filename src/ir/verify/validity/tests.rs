//! `tests/validity.rs` describes the files that these tests read, and holds the same modules against `spirv-val`.

use super::validate;
use crate::formats::text::parse;
use crate::ir::spv;
use crate::{Error, Optimizer, Options};

#[test]
fn valid_modules_pass_and_each_broken_rule_is_named() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/validity")).unwrap();
    let mut broken = 0;
    for path in files.map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        assert_eq!(validate(&parse(&text).unwrap()), Ok(()), "{}", path.display());
        for edit in text.lines().filter_map(|line| line.strip_prefix(";! break ")) {
            let &[old, new, cause] = &edit.split(" => ").collect::<Vec<_>>()[..] else {
                panic!("cannot read `{edit}`")
            };
            let (before, after) = text.rsplit_once(old).unwrap();
            let module = parse(&format!("{before}{}{after}", new.replace('|', "\n"))).unwrap();
            let fault = validate(&module).expect_err(edit);
            assert!(fault.message.contains(cause), "`{edit}` gave: {fault}");
            broken += 1;
        }
    }
    assert!(broken > 0);
}

#[test]
fn a_sampled_image_is_no_argument() {
    let text = "type $Image = OpTypeImage f32, 1, 0, 0, 0, 1, 0
        type $Sampler = OpTypeSampler
        type $Sampled = OpTypeSampledImage $Image
        fn @take(%sampled: $Sampled) {
            return
        }
        fn @give(%image: $Image, %sampler: $Sampler) {
            %both: $Sampled = OpSampledImage %image, %sampler
            call @take(%both)
            return
        }";
    assert!(validate(&parse(text).unwrap()).unwrap_err().message.contains("OpSampledImage is used by"));
}

#[test]
fn a_slip_is_an_internal_error_only_after_a_valid_input() {
    let optimized = |text: &str| {
        let mut module = parse(text).unwrap();
        Optimizer::new(Options::default()).unwrap().optimize(&mut module).unwrap();
        module
    };
    let function = "fn @f(%x: u64) -> u64 {\n%y = not %x\nreturn %y\n}";
    let mut slipped = optimized(&format!("capability Int64\n{function}"));
    slipped.capabilities.retain(|&capability| capability != spv::Capability::Int64 as u32);
    assert!(matches!(slipped.to_spirv(), Err(Error::Internal { cause }) if cause.contains("64-bit")));
    assert!(optimized(function).to_spirv().is_ok());
}
