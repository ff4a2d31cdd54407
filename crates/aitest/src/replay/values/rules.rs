//! What the user says may differ from a recording: `volatile` and `unordered`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;

use crate::support::json_path::{JsonPath, Location, Segment};
use crate::{Error, Result};

pub(crate) const MASK: &str = "<volatile>";

#[derive(Clone, Default)]
pub(crate) struct Rules {
    patterns: Vec<Arc<Regex>>,
    volatile: Vec<JsonPath>,
    unordered: Vec<JsonPath>,
}

fn path(option: &str, text: &str) -> Result<JsonPath> {
    JsonPath::parse(text).ok_or_else(|| {
        Error::config(format!(
            "{text:?} in {option} is not a JSON path that aitest reads; write one such as \
             $..labels, $.items[*].id or $['a key']"
        ))
    })
}

fn pattern(text: &str) -> Result<Regex> {
    match Regex::new(text) {
        Ok(compiled) if !compiled.is_match("") => Ok(compiled),
        Ok(_) => Err(Error::config(format!(
            "the volatile pattern {text:?} matches empty text; make it match the value"
        ))),
        Err(error) => {
            Err(Error::config(format!("the volatile pattern {text:?} is not valid: {error}")))
        }
    }
}

impl Rules {
    pub(crate) fn and(&self, volatile: &[String], unordered: &[String]) -> Result<Self> {
        let mut rules = self.clone();
        for text in volatile {
            match JsonPath::is_meant(text) {
                true => rules.volatile.push(path("volatile", text)?),
                false => rules.patterns.push(pattern(text)?.into()),
            }
        }
        for text in unordered {
            rules.unordered.push(path("unordered", text)?);
        }
        Ok(rules)
    }

    pub(crate) fn patterns_only(&self) -> Cow<'_, Self> {
        match self.volatile.is_empty() && self.unordered.is_empty() {
            true => Cow::Borrowed(self),
            false => Cow::Owned(Self { patterns: self.patterns.clone(), ..Self::default() }),
        }
    }

    pub(super) fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    pub(super) fn has_volatile(&self) -> bool {
        self.has_patterns() || !self.volatile.is_empty()
    }

    /// `is_wrapped` says that the server put the value under `result`, which a path may name or not.
    pub(crate) fn is_volatile(&self, location: &Location, is_wrapped: bool) -> bool {
        names(&self.volatile, location, is_wrapped)
    }

    pub(crate) fn is_unordered(&self, location: &Location, is_wrapped: bool) -> bool {
        names(&self.unordered, location, is_wrapped)
    }

    /// Where the patterns match, in order. A pattern's first group, if it has one, is the value.
    pub(crate) fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let found = self.patterns.iter().flat_map(|pattern| pattern.captures_iter(text));
        apart(found.map(|found| found.get(1).unwrap_or(found.get_match()).range()).collect())
    }

    /// Like [`Self::spans`] for a string or a number in JSON, whose key a pattern may have as context.
    pub(crate) fn spans_in_field(
        &self,
        text: &str,
        leaf: &Value,
        at: &Location,
    ) -> Vec<Range<usize>> {
        let quote = if leaf.is_string() { "\"" } else { "" };
        let openings = match at.0.last() {
            _ if !self.has_patterns() => return Vec::new(),
            None => return self.spans(text),
            Some(Segment::Key(key)) => {
                vec![format!("\"{key}\": {quote}"), format!("\"{key}\":{quote}")]
            }
            Some(Segment::Index(_)) => vec![quote.to_owned()],
        };
        let within = openings.iter().flat_map(|opening| {
            let spans = self.spans(&format!("{opening}{text}{quote}")).into_iter();
            let clip = |at: usize| at.saturating_sub(opening.len()).min(text.len());
            spans.map(move |span| clip(span.start)..clip(span.end))
        });
        apart(within.filter(|span| !span.is_empty()).collect())
    }

    pub(crate) fn mask(text: &str, spans: Vec<Range<usize>>) -> String {
        splice(text, spans.into_iter().map(|span| (span, MASK)))
    }
}

fn names(paths: &[JsonPath], location: &Location, is_wrapped: bool) -> bool {
    paths.iter().any(|path| {
        let under_result =
            || path.matches([Segment::Key("result".into())].iter().chain(&location.0));
        path.matches(location.0.iter()) || (is_wrapped && under_result())
    })
}

fn apart(spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    without_overlaps(spans, Clone::clone)
}

/// In order. Of two that overlap the earlier stays, and else the longer.
pub(super) fn without_overlaps<T>(mut all: Vec<T>, range: impl Fn(&T) -> Range<usize>) -> Vec<T> {
    all.sort_by_key(|item| (range(item).start, std::cmp::Reverse(range(item).end)));
    let mut end = 0;
    all.retain(|item| {
        let is_apart = range(item).start >= end;
        end = if is_apart { range(item).end } else { end };
        is_apart
    });
    all
}

/// The text with each of the spans, which are in order and apart, replaced.
pub(super) fn splice(
    text: &str,
    replacements: impl Iterator<Item = (Range<usize>, impl AsRef<str>)>,
) -> String {
    let (mut spliced, mut copied) = (String::new(), 0);
    for (span, new) in replacements {
        spliced.extend([&text[copied..span.start], new.as_ref()]);
        copied = span.end;
    }
    spliced + &text[copied..]
}

/// The rules of one test, and of the servers that it has used.
pub(crate) struct TestRules {
    own: Arc<Rules>,
    /// Each with the test's own.
    of_servers: Mutex<BTreeMap<String, Arc<Rules>>>,
    all: Mutex<Arc<Rules>>,
}

impl TestRules {
    pub(crate) fn new(volatile: &[String], unordered: &[String]) -> Result<Self> {
        let own = Arc::new(Rules::default().and(volatile, unordered)?);
        Ok(Self { of_servers: Mutex::default(), all: Mutex::new(own.clone()), own })
    }

    pub(crate) fn add_server(
        &self,
        name: &str,
        volatile: &[String],
        unordered: &[String],
    ) -> Result<()> {
        let mut of_servers = self.of_servers.lock();
        if volatile.is_empty() && unordered.is_empty() {
            of_servers.remove(name);
        } else if of_servers
            .insert(name.into(), self.own.and(volatile, unordered)?.into())
            .is_none()
        {
            let mut all = self.all.lock();
            *all = all.and(volatile, unordered)?.into();
        }
        Ok(())
    }

    /// For the results of one server.
    pub(crate) fn of_server(&self, name: &str) -> Arc<Rules> {
        self.of_servers.lock().get(name).unwrap_or(&self.own).clone()
    }

    /// For text in which any server's results may come back, such as a conversation.
    pub(crate) fn all(&self) -> Arc<Rules> {
        self.all.lock().clone()
    }
}
