//! A YAML value that remembers which of its keys were read, so that none is dropped unnoticed.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use crate::Error;
use crate::support::{duration, text};

pub(super) struct Node {
    pub(super) file: Rc<Path>,
    pub(super) line: u64,
    /// Empty for an item of a list.
    pub(super) key: String,
    pub(super) shape: Shape,
    state: Cell<State>,
    asked: RefCell<Vec<&'static str>>,
}

pub(super) enum Shape {
    Null,
    Text(RefCell<String>),
    List(Vec<Node>),
    Table(Vec<Node>),
}

#[derive(Clone, Copy)]
enum State {
    Unread,
    /// Its value is not of this kind.
    Refused(&'static str),
    Read,
}

impl Node {
    pub(super) fn new(file: Rc<Path>, line: u64, key: String, shape: Shape) -> Self {
        Self { file, line, key, shape, state: Cell::new(State::Unread), asked: RefCell::default() }
    }

    pub(super) fn file_name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(super) fn folder(&self) -> PathBuf {
        let parent = self.file.parent().filter(|parent| !parent.as_os_str().is_empty());
        parent.unwrap_or(Path::new(".")).to_owned()
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        Error::config(format!("{}:{}: {problem}", self.file.display(), self.line))
    }

    pub(super) fn as_text(&self) -> Option<String> {
        match &self.shape {
            Shape::Text(text) => Some(text.borrow().clone()),
            _ => None,
        }
    }

    pub(super) fn children(&self) -> &[Node] {
        match &self.shape {
            Shape::List(children) | Shape::Table(children) => children.as_slice(),
            _ => &[],
        }
    }

    /// This value and all that are below it.
    pub(super) fn all(&self) -> Vec<&Node> {
        std::iter::once(self).chain(self.children().iter().flat_map(|child| child.all())).collect()
    }

    /// The entry, without counting it as read. `baseUrl` and `base_url` are one key.
    pub(super) fn peek(&self, key: &str) -> Option<&Node> {
        let fold = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
        let key = fold(key);
        self.children().iter().find(|child| fold(&child.key) == key)
    }

    fn read<'a, T>(
        &'a self,
        key: &'static str,
        kind: &'static str,
        convert: impl FnOnce(&'a Node) -> Option<T>,
    ) -> Option<T> {
        self.asked.borrow_mut().push(key);
        let entry = self.peek(key)?;
        let blank = matches!(entry.shape, Shape::Null) || entry.as_text().as_deref() == Some("");
        let value = if blank { None } else { convert(entry) };
        entry.state.set(if blank || value.is_some() { State::Read } else { State::Refused(kind) });
        value
    }

    pub(super) fn text(&self, key: &'static str) -> Option<String> {
        self.read(key, "text", Node::as_text)
    }

    pub(super) fn name(&self) -> String {
        self.text("name").unwrap_or_else(|| "unnamed".to_owned())
    }

    pub(super) fn number(&self, key: &'static str) -> Option<u64> {
        self.read(key, "a whole number", |entry| entry.as_text()?.trim().parse().ok())
    }

    pub(super) fn flag(&self, key: &'static str) -> Option<bool> {
        self.read(key, "true or false", |entry| match entry.as_text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    /// Zero means none, as it does in agent-benchmark.
    pub(super) fn duration(&self, key: &'static str) -> Option<Duration> {
        let parse = |entry: &Node| duration::parse(&serde_json::Value::from(entry.as_text()?)).ok();
        self.read(key, "a duration such as 2s", parse).filter(|length| !length.is_zero())
    }

    pub(super) fn table(&self, key: &'static str) -> Option<&Node> {
        self.read(key, "a table", |entry| matches!(entry.shape, Shape::Table(_)).then_some(entry))
    }

    pub(super) fn list(&self, key: &'static str) -> &[Node] {
        let list = self
            .read(key, "a list", |entry| matches!(entry.shape, Shape::List(_)).then_some(entry));
        list.map(Node::children).unwrap_or_default()
    }

    pub(super) fn texts(&self, key: &'static str) -> Option<Vec<String>> {
        self.read(key, "a list of text", |entry| match &entry.shape {
            Shape::List(items) => items.iter().map(Node::as_text).collect(),
            _ => None,
        })
    }

    /// The entries of a table whose keys are the user's own. Those that are not text are refused.
    pub(super) fn pairs(&self, key: &'static str) -> Vec<&Node> {
        let mut pairs = Vec::new();
        for entry in self.table(key).map(Node::children).unwrap_or_default() {
            if matches!(entry.shape, Shape::Text(_) | Shape::Null) {
                entry.state.set(State::Read);
                pairs.push(entry);
            } else {
                entry.state.set(State::Refused("text"));
            }
        }
        pairs
    }

    /// Counts all of it as read, once a note speaks for the whole.
    pub(super) fn dismiss(&self) {
        for node in self.all() {
            node.state.set(State::Read);
        }
    }

    /// Each key at or below this value that was not understood, with what is wrong.
    pub(super) fn leftovers(&self) -> Vec<(&Node, String)> {
        let mut found = Vec::new();
        for child in self.children() {
            let is_item = matches!(self.shape, Shape::List(_));
            match if is_item { State::Read } else { child.state.get() } {
                State::Read => found.extend(child.leftovers()),
                State::Refused(kind) => found.push((
                    child,
                    format!("{} is not {kind}. Correct it and migrate again.", quoted(&child.key)),
                )),
                State::Unread => {
                    let hint = text::did_you_mean(&child.key, self.asked.borrow().iter());
                    let key = quoted(&child.key);
                    let problem = format!(
                        "the key {key} is unknown here.{hint} Correct it, or carry it over by hand."
                    );
                    found.push((child, problem));
                }
            }
        }
        found
    }
}

pub(super) fn quoted(text: &str) -> String {
    text::literal(&serde_json::Value::from(text), 80)
}
