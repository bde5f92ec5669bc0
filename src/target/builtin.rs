//! The target files under `rules/targets/`, embedded in the build. None is parsed until it is asked for.

macro_rules! embed {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../rules/targets/", $name, ".toml")))),*]
    };
}

/// The default target. It also gives the others their default prices and thresholds.
pub const GENERIC: &str = "generic";

pub static TARGETS: [(&str, &str); 9] =
    embed!("generic" "nv50" "nvc0" "adreno6" "gen7" "gen8" "gen12" "gen12.5" "rdna2");

pub fn target(name: &str) -> Option<&'static str> {
    TARGETS.iter().find(|&&(known, _)| known == name).map(|&(_, text)| text)
}
