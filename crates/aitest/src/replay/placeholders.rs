//! Replaces a test's folder paths with placeholders in stored text, and restores them in replay.

use std::borrow::Cow;
use std::path::Path;

use parking_lot::RwLock;

use crate::support::secrets;
use crate::support::text::regex;

/// The folders of one test that differ from run to run.
#[derive(Default)]
pub(crate) struct PathPlaceholders(RwLock<Vec<PathPlaceholder>>);

#[derive(Clone)]
pub(crate) struct PathPlaceholder {
    placeholder: String,
    path: String,
    /// Whether this is the path as given, not its canonical form. Replay restores the given one.
    given: bool,
}

impl PathPlaceholder {
    /// Each form of the path, with its placeholder. Text that is JSON has backslashes doubled.
    fn forms(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        let in_json = self.path.contains('\\').then(|| {
            let placeholder = self.placeholder.replacen(':', ":json:", 1);
            (self.path.replace('\\', r"\\").into(), placeholder.into())
        });
        std::iter::once((Cow::from(&self.path), Cow::from(&self.placeholder))).chain(in_json)
    }
}

impl PathPlaceholders {
    pub(crate) fn add(&self, name: &str, folder: &Path) {
        let placeholder = format!("<aitest:{name}>");
        let mut placeholders = self.0.write();
        if folder.parent().is_none()
            || placeholders.iter().any(|place| place.placeholder == placeholder)
        {
            return;
        }
        let spellings =
            [(Some(folder.to_owned()), true), (dunce::canonicalize(folder).ok(), false)];
        for (path, given) in spellings.into_iter().filter_map(|(path, given)| Some((path?, given)))
        {
            let path = path.to_string_lossy().trim_end_matches(['/', '\\']).to_owned();
            placeholders.push(PathPlaceholder { placeholder: placeholder.clone(), path, given });
        }
        // A folder inside another has the longer path, and goes first.
        placeholders.sort_by_key(|place| std::cmp::Reverse(place.path.len()));
    }

    /// The temporary folders, renamed for the later tests of a session, whose history mentions them.
    pub(crate) fn for_later_tests(&self, test_number: usize) -> Vec<PathPlaceholder> {
        let rename = |place: &PathPlaceholder| match place.placeholder.strip_suffix('>') {
            Some(open @ ("<aitest:workspace" | "<aitest:tmp_path")) => {
                Some(format!("{open}.{test_number}>"))
            }
            _ => place.placeholder.contains('.').then(|| place.placeholder.clone()),
        };
        let placeholders = self.0.read();
        placeholders
            .iter()
            .filter_map(|place| {
                Some(PathPlaceholder { placeholder: rename(place)?, ..place.clone() })
            })
            .collect()
    }

    pub(crate) fn inherit(&self, earlier: &[PathPlaceholder]) {
        let mut placeholders = self.0.write();
        placeholders.extend_from_slice(earlier);
        placeholders.sort_by_key(|place| std::cmp::Reverse(place.path.len()));
    }

    /// All but the workspace and hosts' homes, of which each trial has its own.
    pub(crate) fn given_by_test(&self) -> Vec<PathPlaceholder> {
        self.0
            .read()
            .iter()
            .filter(|place| {
                place.placeholder != "<aitest:workspace>"
                    && !place.placeholder.starts_with("<aitest:home-")
            })
            .cloned()
            .collect()
    }

    /// False if [`Self::hide`] would find no folder in any string of this JSON.
    pub(super) fn may_be_in_json(&self, json: &str) -> bool {
        let is_escaped = |character: char| matches!(character, '"' | '\\' | ..' ');
        self.0
            .read()
            .iter()
            .any(|place| place.path.contains(is_escaped) || json.contains(&place.path))
    }

    /// The text without secrets, and with placeholders for folders.
    pub(crate) fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = secrets::scrub(text);
        for (path, placeholder) in self.0.read().iter().flat_map(PathPlaceholder::forms) {
            if text.contains(&*path) {
                text = replace_whole(&text, &path, &placeholder).into();
            }
        }
        text
    }

    /// The reverse of [`Self::hide`], for this run's folders and environment.
    pub(super) fn restore<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = secrets::restore(text);
        let placeholders = self.0.read();
        for (path, placeholder) in
            placeholders.iter().filter(|place| place.given).flat_map(PathPlaceholder::forms)
        {
            if text.contains(&*placeholder) {
                text = text.replace(&*placeholder, &path).into();
            }
        }
        text
    }
}

/// Replaces `path`, but not where it is only a part of a longer name or of a URL.
fn replace_whole(text: &str, path: &str, with: &str) -> String {
    let mut replaced = String::with_capacity(text.len());
    let mut copied = 0;
    for (at, _) in text.match_indices(path) {
        let before = &text[text.floor_char_boundary(at.saturating_sub(2))..at];
        let continues = regex!(r"\w\z").is_match(before) && !regex!(r"\\[nrt]\z").is_match(before);
        if !continues && !regex!(r"\A[.-]?\w").is_match(&text[at + path.len()..]) {
            replaced.extend([&text[copied..at], with]);
            copied = at + path.len();
        }
    }
    replaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_folder_is_hidden_and_restored_inside_json_too() {
        let (recording, replay) = (PathPlaceholders::default(), PathPlaceholders::default());
        recording.add("workspace", Path::new(r"C:\old"));
        replay.add("workspace", Path::new(r"D:\new"));

        let hidden = recording.hide(r#"C:\old\a {"stdout":"C:\\old\\a"}"#);

        assert_eq!(hidden, r#"<aitest:workspace>\a {"stdout":"<aitest:json:workspace>\\a"}"#);
        assert_eq!(replay.restore(&hidden), r#"D:\new\a {"stdout":"D:\\new\\a"}"#);
    }
}
