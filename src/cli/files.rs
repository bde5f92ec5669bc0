//! Reading and writing files. Every error names its file.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// `cause`, after the name of the file that it concerns.
pub fn about(path: &Path, cause: impl Display) -> String {
    format!("{}: {cause}", path.display())
}

pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    fs::read(path).map_err(|error| about(path, error))
}

pub fn read_text(path: &Path) -> Result<String, String> {
    fs::read_to_string(path).map_err(|error| about(path, error))
}

/// Writes the file whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    replace(path, bytes).map_err(|error| about(path, format_args!("cannot write: {error}")))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device or a pipe, which a rename would destroy.
        return fs::write(path, bytes);
    }
    let path = if path.is_symlink() { &fs::canonicalize(path)? } else { path };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().prefix(".eggshade-").make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(bytes)?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
