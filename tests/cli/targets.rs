//! Target files, as the library reads and uses them.

use eggshade::{Error, Module, Optimizer, Options, Target};
use std::fs;

const MULTIPLY_ADD: &str = "fn @f(%a: f32, %b: f32) -> f32 {\n%p = fmul %a, %b\n%s = fadd %p, 1e30\nreturn %s\n}";

fn code(target: Target, source: &str) -> Result<String, Error> {
    let optimizer = Optimizer::new(Options::default().target(target).disable("promotion"))?;
    let listing = optimizer.compile(&Module::from_text(source)?)?.listing;
    let lines = listing.kernels().into_iter().flat_map(|kernel| kernel.blocks).flat_map(|block| block.instructions);
    Ok(lines.map(|line| line.text).collect::<Vec<_>>().join("; "))
}

fn extending(base: &str, rest: &str) -> Result<Target, Error> {
    Target::from_text("my.toml", &format!("format = 1\nname = \"my\"\nextends = \"{base}\"\n{rest}"))
}

#[test]
fn every_built_in_target_is_read() {
    Target::names().for_each(|name| assert_eq!(Target::named(name).unwrap().name(), name));
    assert!(Target::named("gen9").unwrap_err().to_string().contains("gen12.5"));
}

#[test]
fn a_file_changes_only_what_it_gives() {
    let source = MULTIPLY_ADD.replace("1e30", "65536.0");
    assert_eq!(code(Target::named("gen12.5").unwrap(), &source).unwrap(), "mov.f32 %2, 65536.0; ffma %3, %0, %1, %2");
    let bfloat = "[immediates.bfloat]\nhigh_bits = 16\n[[op]]\nnames = [\"ffma\"]\nimmediate = { bfloat = [2] }";
    assert_eq!(code(extending("gen12.5", bfloat).unwrap(), &source).unwrap(), "ffma %2, %0, %1, 65536.0");
    let unfused = extending("gen12.5", "[[op]]\nnames = [\"ffma\"]\nabsent = true").unwrap();
    assert_eq!(code(unfused, &source).unwrap(), "fmul %2, %0, %1; fadd %3, %2, 65536.0");
}

#[test]
fn mistakes_have_a_file_a_line_and_a_cause() {
    for (text, line, cause) in [
        ("[[op]]\nnames = [\"fadd\", \"fad\"]", 5, "`fad` is not an op"),
        ("[[op]]\nnames = [\"fadd\"]\nsaturates = true", 6, "unknown field `saturates`"),
        ("[[op]]\nnames = [\"fadd\"]\nneg = [0, 7]", 6, "no source 7"),
        ("[[op]]\nnames = [\"fadd\"]\nbits = [24]", 6, "a width is"),
        ("[[op]]\nnames = [\"fadd\"]\ncycles = -1", 6, "must be from 0"),
        ("[[op]]\nnames = [\"fadd\"]\nimmediate = { tiny = [1] }", 6, "no `[immediates.tiny]`"),
        ("\n[memory.texture]\ncycles = 1", 5, "unknown variant `texture`"),
        ("[memory.shared]\nwidths = [[8, 0]]", 5, "a power of two"),
        ("[operands]\ntotal = \"two\"", 5, "invalid type"),
        ("[prices]\nsine = 2", 5, "`sine` is not an op"),
        ("[thresholds]\nspeculate = -1", 5, "must be from 0"),
        ("[operands", 4, "]"),
        ("rules = [\"other.rules\"]", 4, "cannot name files"),
    ] {
        let Err(Error::Text { file, line: at, cause: said, .. }) = extending("nvc0", text) else { panic!("{text}") };
        assert!(file.as_deref() == Some("my.toml") && at == line && said.contains(cause), "{text}: {at}: {said}");
    }
    for (text, cause) in [
        ("name = \"my\"", "must state `format = 1`"),
        ("format = 2\nname = \"my\"", "reads format 1 only"),
        ("format = 1\nextends = \"nv50\"", "needs a `name`"),
        ("format = 1\nname = \"a b\"\nextends = \"nv50\"", "a name is made of"),
        ("format = 1\nname = \"my\"\n[[op]]\nnames = [\"fadd\"]", "needs a 32-bit `mov`"),
    ] {
        assert!(Target::from_text("my.toml", text).unwrap_err().to_string().contains(cause), "{text}");
    }
}

#[test]
fn files_extend_files_and_bring_their_own_rules() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let open = || Target::from_file(folder.path().join("child.toml"));
    write("child.toml", "format = 1\nname = \"child\"\nextends = \"base.toml\"\nrules = [\"child.rules\"]");
    write("child.rules", "(rule root-by-product (sqrt ?a) => (fmul ?a (rsq ?a)) :lowers)");
    write("base.toml", "format = 1\nextends = \"nv50\"");
    let root = "fn @f(%a: f32) -> f32 {\n%r = sqrt %a\nreturn %r\n}";
    assert_eq!(code(open().unwrap(), root).unwrap(), "rsq %1, %0; fmul %2, %0, %1");

    write("child.rules", "(rule endless (sqrt ?a) => (sqrt (sqrt ?a)) :lowers)");
    assert!(code(open().unwrap(), root).unwrap_err().to_string().contains("do not come to an end"));
    write("base.toml", "format = 1\nextends = \"nv50\"\n[flow]\njumps = 1");
    assert!(open().unwrap_err().to_string().contains("base.toml:4:1: unknown field `jumps`"));
    write("base.toml", "format = 1\nextends = \"child.toml\"");
    assert!(open().unwrap_err().to_string().contains("in a circle"));
}

#[test]
fn what_a_gpu_cannot_do_is_named() {
    let doubles = format!("capability Float64\n{}", MULTIPLY_ADD.replace("f32", "f64"));
    assert!(code(Target::named("gen8").unwrap(), &doubles).unwrap().contains("ffma.f64"));
    let error = code(Target::named("gen12").unwrap(), &doubles).unwrap_err();
    assert_eq!(error.to_string(), "gen12 has no 64-bit `fmul`, and no rule lowers it");
    assert!(code(Target::default(), MULTIPLY_ADD).unwrap_err().to_string().contains("needs a GPU"));
}

#[test]
fn a_target_without_some_instruction_gives_an_error_and_no_illegal_listing() {
    let bare =
        Target::from_text("bare.toml", "format = 1\nname = \"bare\"\n[[op]]\nnames = [\"mov\", \"fadd\", \"fmul\"]");
    let error = code(bare.unwrap(), MULTIPLY_ADD).unwrap_err();
    assert!(matches!(&error, Error::Unsupported { reason, .. } if reason.contains("mov.f32")), "{error}");
}

#[test]
fn estimates_stay_marked() {
    let table = format!("{:#}", Target::named("nv50").unwrap());
    let cycles = |op: &str| table.lines().find(|line| line.starts_with(op)).unwrap().split_whitespace().nth(2);
    assert_eq!((cycles("ex2 "), cycles("lg2 ")), (Some("~16"), Some("16")));
}

#[test]
fn costs_guide_the_portable_round() {
    let choice = |target: &str| {
        let options = Options::default().target(Target::named(target).unwrap()).builtin_rules(false);
        let rule = "(rule five (imul ?x 5) => (iadd (shl ?x 2) ?x))";
        let mut module = Module::from_text("fn @f(%x: u32) -> u32 {\n%p = imul %x, 5\nreturn %p\n}").unwrap();
        Optimizer::new(options.rules("five.rules", rule)).unwrap().optimize(&mut module).unwrap();
        module.to_text().contains("imul")
    };
    assert_eq!(["generic", "gen8", "nv50"].map(choice), [true, true, false]);
}

#[test]
fn a_target_takes_the_prices_and_thresholds_that_it_leaves_out_from_generic() {
    let own = Target::from_text("my.toml", "format = 1\nname = \"my\"\n[prices]\nsin = 7\n[thresholds]\nspeculate = 3");
    let table = format!("{:#}", own.unwrap()).split_whitespace().collect::<Vec<_>>().join(" ");
    for row in [" sin 7 ", " cos 2.5 ", " speculate 3 ", " if_convert 12 "] {
        assert!(table.contains(row), "{row}: {table}");
    }
    assert!(code(extending("generic", "").unwrap(), MULTIPLY_ADD).unwrap_err().to_string().contains("needs a GPU"));
}

#[test]
fn loops_are_unrolled_as_far_as_the_target_says() {
    let steps: String = (0..12).map(|step| format!("%x{} = sin %x{step}\n", step + 1)).collect();
    let source = format!(
        "fn @f(%a: f32) -> f32 {{\njump head(0, %a)\nhead(%i: u32, %x0: f32):\n%more = ult %i, 16\n\
         branch %more, body, done merge done continue body\nbody:\n{steps}%next = iadd %i, 1\n\
         jump head(%next, %x12)\ndone:\nreturn %x0\n}}"
    );
    let sines = |target| code(target, &source).unwrap().matches("sinr").count();
    assert_eq!(sines(Target::named("gen12").unwrap()), 16 * 12);
    assert_eq!(sines(extending("gen12", "flow.unroll = 0").unwrap()), 12);
}

#[test]
fn delay_slots_keep_a_chain_from_growing() {
    let source = "fn @f(%v: f32x3, %x: f32) -> f32x3 {
        %root = rsqrt %x
        %roots: f32x3 = splat %root
        %scaled = fmul %v, 0.3
        %result = fmul %scaled, %roots
        return %result
    }";
    let scales_the_vector = |slots: u8| {
        let target = extending("rdna2", &format!("delay_slots = {slots}")).unwrap();
        let mut module = Module::from_text(source).unwrap();
        Optimizer::new(Options::default().target(target)).unwrap().optimize(&mut module).unwrap();
        module.to_text().contains("fmul %v, 0.3")
    };
    assert_eq!([0, 3].map(scales_the_vector), [false, true]);
}

#[test]
fn an_integer_product_is_free_where_the_gpu_fuses_it() {
    let source = "fn @f(%x: u32, %a: u32) -> u32 {\n%p = imul %x, 2\n%s = iadd %p, %a\nreturn %s\n}";
    let keeps_the_product = |rest| {
        let options = Options::default().target(extending("nvc0", rest).unwrap()).builtin_rules(false);
        let options = options.rules("twice.rules", "(rule twice (imul ?x 2) => (iadd ?x ?x))");
        let mut module = Module::from_text(source).unwrap();
        Optimizer::new(options).unwrap().optimize(&mut module).unwrap();
        module.to_text().contains("imul")
    };
    assert_eq!(["", "[[op]]\nnames = [\"imad\"]\nabsent = true"].map(keeps_the_product), [true, false]);
}

#[test]
fn unrolling_can_be_left_to_the_driver() {
    let source = "fn @f(%x: u32) -> u32 {
        jump head(0, %x)
    head(%i: u32, %y: u32):
        %more = ult %i, 2
        branch %more, body, done merge done continue body
    body:
        %next = iadd %i, 1
        %square = imul %y, %y
        jump head(%next, %square)
    done:
        return %y
    }";
    let keeps_the_loop = |name| {
        let mut module = Module::from_text(source).unwrap();
        Optimizer::new(Options::default().target(Target::named(name).unwrap())).unwrap().optimize(&mut module).unwrap();
        module.to_text().contains("continue")
    };
    assert_eq!(["rdna2", "nvc0"].map(keeps_the_loop), [false, true]);
}
