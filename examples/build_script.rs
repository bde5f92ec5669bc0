//! A `build.rs` that compiles and optimizes a folder of shaders. The crate then embeds one with
//! `include_bytes!(concat!(env!("OUT_DIR"), "/lit.spv"))`.
//!
//! ```toml
//! [build-dependencies]
//! eggshade = { path = "…", default-features = false, features = ["wgsl"] }
//! ```

use eggshade::{Module, Optimizer, Options};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

const SHADERS: &str = "examples/shaders";

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo sets OUT_DIR for a build script, but not for an example.
    let out_dir = env::var_os("OUT_DIR").map_or_else(|| PathBuf::from("target/shaders"), PathBuf::from);
    fs::create_dir_all(&out_dir)?;
    println!("cargo::rerun-if-changed={SHADERS}");
    let optimizer = Optimizer::new(Options::default().invariant_position(true).strip_debug(true))?;
    for entry in fs::read_dir(SHADERS)? {
        let path = entry?.path();
        match compile(&optimizer, &path) {
            Ok(bytes) => fs::write(out_dir.join(path.file_name().unwrap_or_default()).with_extension("spv"), bytes)?,
            Err(error) => {
                eprintln!("{}: {error}", path.display());
                std::process::exit(1);
            }
        }
    }
    Ok(())
}

fn compile(optimizer: &Optimizer, path: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut module = if path.extension().is_some_and(|end| end == "wgsl") {
        Module::from_wgsl(&eggshade::decode_text(&fs::read(path)?))?
    } else {
        Module::read(&fs::read(path)?)?
    };
    optimizer.optimize(&mut module)?;
    Ok(module.to_spirv()?.iter().flat_map(|word| word.to_le_bytes()).collect())
}
