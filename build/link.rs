//! Links the `eggshade` command at a fixed address. The library, and programs that use it, are not affected.
//!
//! A build runs the command once for each shader, so its start counts. As a position-independent program it has the
//! loader patch over ten thousand pointers in the tables of naga and rspirv first, whatever the input.

use std::env::var;

pub fn run() {
    let setting = |name| var(name).unwrap_or_default();
    let is_glibc = setting("CARGO_CFG_TARGET_OS") == "linux" && setting("CARGO_CFG_TARGET_ENV") == "gnu";
    // Whoever passes flags of their own, as a distribution does, decides how to link.
    if is_glibc && var("CARGO_FEATURE_CLI").is_ok() && setting("CARGO_ENCODED_RUSTFLAGS").is_empty() {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
