//! Telling what language a shader is in, and what to do about those that eggshade does not read.

use super::files;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Ir,
    Wgsl,
    Glsl,
    Hlsl,
    Slang,
    Assembly,
}

/// The names that glslang takes a stage from.
const STAGES: [&str; 14] = [
    "vert", "frag", "comp", "geom", "tesc", "tese", "mesh", "task", "rgen", "rint", "rahit", "rchit", "rmiss", "rcall",
];

/// Extensions of what other shader tools write: source code, arrays to embed in a program, text, and other binaries.
const OTHER_FORMATS: &str = "\
    metal msl essl vs fs vsh fsh usf cg cl cu wesl \
    h hh hpp hxx inc inl c cc cpp cxx m mm rs go zig swift cs java kt py js mjs ts \
    txt asm s dis spvas spvtxt spt ll json yaml yml toml xml html md \
    air metallib dxil dxbc cso fxc ptx cubin bc o obj";

/// Words that give a language away, tried in this order.
const TELLTALES: [(Language, &[&str]); 4] = [
    (Language::Assembly, &["OpCapability ", "OpMemoryModel "]),
    (Language::Glsl, &["#version "]),
    (Language::Wgsl, &["@vertex", "@fragment", "@compute", "@group("]),
    (Language::Hlsl, &["SV_", "[numthreads", "cbuffer "]),
];

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Whether a file's name suggests a format that eggshade does not write.
pub fn names_another_format(path: &Path) -> bool {
    let extension = extension(path);
    OTHER_FORMATS.split(' ').chain(STAGES).any(|known| known == extension)
}

impl Language {
    /// The language that a file's name states beyond doubt. Stage names such as `.frag` are used for all of them.
    pub fn named(path: &Path) -> Option<Language> {
        Some(match extension(path).as_str() {
            "sir" => Language::Ir,
            "wgsl" => Language::Wgsl,
            "glsl" => Language::Glsl,
            "hlsl" | "hlsli" | "fx" => Language::Hlsl,
            "slang" => Language::Slang,
            "spvasm" => Language::Assembly,
            _ => return None,
        })
    }

    /// The likeliest language of a file that is neither SPIR-V nor plainly the text IR.
    pub fn guess(path: &Path, text: &str) -> Option<Language> {
        let told = TELLTALES.iter().find(|(_, words)| words.iter().any(|word| text.contains(word)));
        let is_stage = STAGES.contains(&extension(path).as_str());
        told.map(|&(language, _)| language).or((is_stage && text.contains("main")).then_some(Language::Glsl))
    }

    /// The message for a file in a language that another tool must turn into SPIR-V.
    pub fn advice(self, path: &Path) -> Option<String> {
        let name = if files::is_standard(path) { "FILE".into() } else { path.to_string_lossy() };
        let output = format!("{name}.spv");
        let (input, output) = (shlex::try_quote(&name).ok()?, shlex::try_quote(&output).ok()?);
        let has_stage = [path, &path.with_extension("")].iter().any(|path| STAGES.contains(&extension(path).as_str()));
        let (language, command) = match self {
            Language::Ir | Language::Wgsl => return None,
            Language::Glsl if has_stage => ("GLSL", format!("glslang -V {input} -o {output}")),
            Language::Glsl => ("GLSL", format!("glslang -V -S STAGE {input} -o {output}")),
            Language::Hlsl => ("HLSL", format!("dxc -spirv -T PROFILE -E ENTRY {input} -Fo {output}")),
            Language::Slang => ("Slang", format!("slangc -target spirv {input} -o {output}")),
            Language::Assembly => ("SPIR-V assembly", format!("spirv-as {input} -o {output}")),
        };
        Some(files::about(path, format_args!("this is {language}; turn it into a SPIR-V binary first: {command}")))
    }
}
