//! Does at build time what the command would otherwise do each time it starts.

mod link;
mod outlines;

/// The library's own reader of rule files, of which only a part is needed here.
#[allow(dead_code)]
#[path = "../src/rules"]
mod rules {
    pub mod family;
    pub mod reader;
    pub mod sketch;
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=rules");
    link::run();
    outlines::run()
}
