//! The files under `rules/targets/`, embedded in the build. None is parsed until it is asked for.

macro_rules! embed {
    ($extension:literal: $($name:literal)*) => {
        [$(($name, include_str!(concat!("../../rules/targets/", $name, $extension)))),*]
    };
}

pub static TARGETS: [(&str, &str); 8] =
    embed!(".toml": "nv50" "nvc0" "adreno6" "gen7" "gen8" "gen12" "gen12.5" "rdna2");

pub static RULES: [(&str, &str); 0] = [];

pub fn target(name: &str) -> Option<&'static str> {
    TARGETS.iter().find(|&&(known, _)| known == name).map(|&(_, text)| text)
}

pub fn rules(name: &str) -> Option<&'static str> {
    RULES.iter().find(|&&(known, _)| known == name).map(|&(_, text)| text)
}
