//! Keeps the committed header in step with the source. `BLESS=1` writes it anew.

#[test]
fn the_header_is_current() {
    let (config, mut header) = (cbindgen::Config::from_file("cbindgen.toml").unwrap(), Vec::new());
    cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap().write(&mut header);
    if std::env::var_os("BLESS").is_some() {
        std::fs::write("include/eggshade.h", &header).unwrap();
    }
    assert!(std::fs::read("include/eggshade.h").unwrap() == header, "run `BLESS=1 cargo test -p eggshade-c`");
}
