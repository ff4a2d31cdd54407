//! Puts written files in their place, and never over another.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use crate::support::{files, text};
use crate::{Error, Result};

/// The relative path between two folders, so that the tests can move together with the suite.
pub(crate) fn route(from: &Path, to: &Path) -> Result<String> {
    let (from, to) = (resolved(from)?, resolved(to)?);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return Ok(to.to_string_lossy().into_owned());
    }
    let up = from.components().skip(shared).map(|_| "..".to_owned());
    let down = to.iter().skip(shared).map(|part| part.to_string_lossy().into_owned());
    Ok(up.chain(down).collect::<Vec<_>>().join("/"))
}

/// The absolute path without links. It need not exist yet.
fn resolved(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(Path::new(".").join(path))
        .map_err(|error| Error::io(format_args!("find {}", path.display()), &error))?;
    let mut resolved = PathBuf::new();
    for part in absolute.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
        if let (Component::Normal(_), Ok(real)) = (part, dunce::canonicalize(&resolved)) {
            resolved = real;
        }
    }
    Ok(resolved)
}

pub(crate) fn require_free<'p>(out: &Path, paths: impl Iterator<Item = &'p PathBuf>) -> Result<()> {
    let taken = paths.filter(|path| path.symlink_metadata().is_ok());
    let names = Vec::from_iter(taken.map(|path| files::relative(path, out)));
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::config(format!(
        "{} already has {}, so nothing was written. Give --out another folder.",
        out.display(),
        text::list(names)
    )))
}

pub(crate) fn write_all_or_none(out: &Path, files: &[(PathBuf, String)]) -> Result<()> {
    require_free(out, files.iter().map(|(path, _)| path))?;
    for folder in files.iter().filter_map(|(path, _)| path.parent()) {
        std::fs::create_dir_all(folder).map_err(|error| {
            Error::io(format_args!("make the folder {}", folder.display()), &error)
        })?;
    }
    let mut made = Vec::new();
    for (path, content) in files {
        let written = std::fs::File::create_new(path).and_then(|mut file| {
            made.push(path);
            file.write_all(content.as_bytes())
        });
        if let Err(error) = written {
            for path in made {
                let _ = std::fs::remove_file(path);
            }
            return Err(Error::io(format_args!("write {}", path.display()), &error));
        }
    }
    Ok(())
}
