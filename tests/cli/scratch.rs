//! A folder to run commands in, and shaders to put there.

use eggshade::Module;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The passes remove its variable and fold its sum.
pub const SHADER: &str = "
spirv 1.3
const @gain: f32 = OpSpecConstant 0x3f800000 SpecId(7)
type $Spare = struct(a: u32 Offset(0)) Block
var @spare: *Uniform $Spare DescriptorSet(0) Binding(4)
var @color: *Output f32 Location(0)
entry Fragment @main (@color) OriginUpperLeft
fn @main() {
    %slot = var f32
    store %slot, 2.0
    %two = load %slot
    %five = fadd %two, 3.0
    %scaled = fmul %five, @gain
    store @color, %scaled
    return
}
";

/// [`SHADER`] as a binary.
pub fn spirv() -> Vec<u8> {
    Module::from_text(SHADER).unwrap().to_spirv().unwrap().iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A well-framed module with an opcode that no grammar has.
pub fn declined() -> Vec<u8> {
    [spirv(), (1u32 << 16 | 0xfff0).to_le_bytes().into()].concat()
}

pub struct Scratch(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Scratch {
    /// It holds [`spirv`] as `in.spv`.
    pub fn new() -> Scratch {
        let scratch = Scratch::empty();
        scratch.write("in.spv", spirv());
        scratch
    }

    pub fn empty() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// A module in the text IR, whatever form its file has.
    #[track_caller]
    pub fn listing(&self, name: &str) -> String {
        Module::read(&self.read(name)).unwrap().to_text()
    }

    /// All the files under a folder, hidden ones too, in order of name.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let root = self.path(folder);
        let entries = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files.map(|entry| entry.path().strip_prefix(&root).unwrap().display().to_string()).collect()
    }

    /// A line of shell, with the `eggshade` under test on the path, and current versions of the Khronos tools that it names.
    pub fn command(&self, line: &str) -> Command {
        let own = Path::new(env!("CARGO_BIN_EXE_eggshade")).parent().unwrap().to_owned();
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(self.0.path()).stdin(Stdio::null());
        let named = ["glslang", "spirv-as", "spirv-dis", "spirv-val"].into_iter().filter(|tool| line.contains(tool));
        let tools = named.map(|tool| PathBuf::from(crate::khronos::command(tool).get_program()));
        let folders = tools.filter(|tool| tool.is_absolute()).filter_map(|tool| tool.parent().map(Path::to_owned));
        let path = [own].into_iter().chain(folders).chain(std::env::split_paths(&path));
        command.env("PATH", std::env::join_paths(path).unwrap());
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        Ran { code: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }

    #[track_caller]
    pub fn succeeds(&self, line: &str) -> Ran {
        let ran = self.run(line);
        assert_eq!(ran.code, Some(0), "{line}\n{}", ran.stderr);
        ran
    }

    /// The line ends with this code and a message that has these parts, and leaves no new file.
    #[track_caller]
    pub fn fails(&self, line: &str, code: i32, parts: &[&str]) {
        let before = self.files("");
        let ran = self.run(line);
        assert_eq!(ran.code, Some(code), "{line}\n{}", ran.stderr);
        assert_has(&ran.stderr, parts);
        assert_lacks(&ran.stderr, &["panicked", "\u{1b}"]);
        assert_eq!(self.files(""), before, "{line}");
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "there is no {part:?} in:\n{text}"));
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(!text.contains(part), "there is {part:?} in:\n{text}"));
}
