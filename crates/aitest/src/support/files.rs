//! Reads files in the common encodings, writes them atomically, and handles relative paths.

use std::io::{Read, Write};
use std::path::{Component, Path, PathBuf};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::limits;
use crate::{Error, Result};

pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let unreadable = |error| Error::io(format_args!("read {}", path.display()), &error);
    let too_large = || {
        let (path, limit) = (path.display(), limits::size(limit));
        Error::config(format!("{path} is larger than the limit of {limit}; make it smaller"))
    };
    let metadata = std::fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Error::config(format!("{} is not a file; name a file", path.display())));
    }
    if metadata.len() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let file = std::fs::File::open(path).map_err(unreadable)?;
    file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > limit { Err(too_large()) } else { Ok(bytes) }
}

/// The file's text with `\n` line ends, from UTF-8, UTF-16 or Windows-1252.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    let text = decode(&bytes).map_err(|line| {
        Error::config(format!(
            "{}:{line}: this is not readable text; save it as UTF-8",
            path.display()
        ))
    })?;
    // Ctrl-Z is the end-of-file mark that some Windows tools still append.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    if !text.contains('\r') {
        return Ok(text.to_owned());
    }
    Ok(text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
}

/// The text, or the number of the first line that is not text.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    // A byte-order mark overrides this.
    let assumed = match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        // One valid multi-byte character shows that the file is UTF-8, even if it is damaged.
        _ if bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii()) => WINDOWS_1252,
        _ => UTF_8,
    };
    let (text, _, damaged) = assumed.decode(bytes);
    let replaced = damaged.then(|| text.find('\u{fffd}')).flatten();
    match text.find('\0').into_iter().chain(replaced).min() {
        Some(at) => Err(text[..at].matches('\n').count() + 1),
        None => Ok(text.into_owned()),
    }
}

/// Writes beside `path` and renames, so that a reader sees the old file or the new one, never half.
pub(crate) fn write_atomic(path: &Path, content: &str) -> Result<()> {
    write_atomic_with(path, |file| file.write_all(content.as_bytes()))
}

/// For content that is made as it is written.
pub(crate) fn write_atomic_with(
    path: &Path,
    content: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    let fill = |file: &std::fs::File| {
        let mut buffered = std::io::BufWriter::with_capacity(64 * 1024, file);
        content(&mut buffered).and_then(|()| buffered.flush())
    };
    let write = || {
        if path.exists() && !path.is_file() {
            return fill(&std::fs::File::create(path)?);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        // Made with the usual permissions: temporary files are otherwise private to their owner.
        let file = tempfile::Builder::new().make_in(folder, |at| std::fs::File::create_new(at))?;
        fill(file.as_file())?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    write().map_err(|error| Error::io(format_args!("write {}", path.display()), &error))
}

/// `path` as a relative path with `/`, or `None` if it would leave its folder.
pub(crate) fn confined(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for component in Path::new(path).components() {
        match component {
            Component::Normal(part) => parts.push(part.to_str()?),
            Component::CurDir => {}
            Component::ParentDir => drop(parts.pop()?),
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/")).filter(|path| !path.is_empty())
}

/// The path of `file` below `folder`, with `/` on every system.
pub(crate) fn relative(file: &Path, folder: &Path) -> String {
    let below = file.strip_prefix(folder).unwrap_or(file);
    below.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The entry of `folder` with this name in any letter case; the exact name wins.
pub(crate) fn find_any_case(folder: &Path, name: &str) -> Option<PathBuf> {
    Some(folder.join(name)).filter(|exact| exact.exists()).or_else(|| {
        let mut entries = std::fs::read_dir(folder).ok()?.flatten();
        entries.find(|entry| entry.file_name().eq_ignore_ascii_case(name)).map(|entry| entry.path())
    })
}

/// What a folder holds; nothing if it cannot be read.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
