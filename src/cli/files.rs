//! Reading and writing files. Every error names its file, and `-` is standard input or output.

use super::interrupt;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;

/// Nothing larger is read, whatever it holds.
const MAX_BYTES: u64 = 64 << 20;

pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether two names are one, or lead to one file.
pub fn is_same(a: &Path, b: &Path) -> bool {
    a == b || fs::canonicalize(a).is_ok_and(|a| fs::canonicalize(b).is_ok_and(|b| a == b))
}

/// What messages call a file that is read.
pub fn name(path: &Path) -> String {
    if is_standard(path) { "<stdin>".into() } else { path.display().to_string() }
}

/// `cause`, after the name of the file that it concerns.
pub fn about(path: &Path, cause: impl Display) -> String {
    format!("{}: {cause}", name(path))
}

pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = if !is_standard(path) {
        File::open(path).and_then(|file| read_limited(&file, file.metadata()?.len()))
    } else if io::stdin().is_terminal() {
        Err(io::Error::other("it is a terminal: name a file, or pipe one in"))
    } else {
        read_limited(io::stdin().lock(), 0)
    };
    bytes.map_err(|error| about(path, error))
}

/// `length` is 0 for a pipe or a device, which may never end.
fn read_limited(source: impl Read, length: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("the file is past the limit of {} MiB", MAX_BYTES >> 20));
    if length > MAX_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize);
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}

pub fn read_text(path: &Path) -> Result<String, String> {
    read(path).map(|bytes| eggshade::decode_text(&bytes).into_owned())
}

/// Writes the file whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    write_from(None, path, bytes)
}

/// [`write`], for contents that can be made again from the file `source`.
pub fn write_from(source: Option<&Path>, path: &Path, bytes: &[u8]) -> Result<(), String> {
    let (name, written) = if is_standard(path) {
        let mut stdout = io::stdout().lock();
        (Path::new("<stdout>"), stdout.write_all(bytes).and_then(|()| stdout.flush()))
    } else {
        (path, replace(source, path, bytes))
    };
    written.map_err(|error| about(name, format_args!("cannot write: {error}")))
}

fn replace(source: Option<&Path>, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device or a pipe, which a rename would destroy.
        return fs::write(path, bytes);
    }
    let path = if path.is_symlink() { &fs::canonicalize(path)? } else { path };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let create = || tempfile::Builder::new().prefix(".eggshade-").make_in(folder, |path| File::create_new(path));
    interrupt::hold(|| {
        let file = match create() {
            Err(error) if error.kind() == ErrorKind::NotFound => fs::create_dir_all(folder).and_then(|()| create()),
            other => other,
        }?;
        file.as_file().write_all(bytes)?;
        if let Some(metadata) = existing {
            file.as_file().set_permissions(metadata.permissions())?;
            if source.is_some_and(|source| exchange(source, &metadata, file.path(), path)) {
                // The temporary name is now the old file's, which goes with it.
                return Ok(());
            }
        }
        file.persist(path).map(drop).map_err(|failure| failure.error)
    })
}

/// Swaps two files in one step, unless the `old` one is `source`. Returns whether it did.
///
/// Renaming over a file makes ext4 send the new one to the disk first, which takes longer than optimizing a small
/// shader. That guards against a power cut, and is worth its time only when the input is being replaced.
#[cfg(target_os = "linux")]
fn exchange(source: &Path, old: &fs::Metadata, from: &Path, to: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use std::os::unix::fs::MetadataExt;
    let is_other = |source: fs::Metadata| source.is_file() && (source.dev(), source.ino()) != (old.dev(), old.ino());
    fs::metadata(source).is_ok_and(is_other) && renameat_with(CWD, from, CWD, to, RenameFlags::EXCHANGE).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn exchange(_: &Path, _: &fs::Metadata, _: &Path, _: &Path) -> bool {
    false
}
