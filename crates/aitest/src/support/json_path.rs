//! JSON paths, which are matched against a place in a value.

use crate::support::json;
use crate::support::text::regex;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Segment {
    Key(String),
    Index(usize),
}

impl Segment {
    fn written(&self) -> String {
        match self {
            Self::Key(key) if regex!(r"^[\w-]+$").is_match(key) => format!(".{key}"),
            Self::Key(key) => format!("[{}]", json::write(key)),
            Self::Index(index) => format!("[{index}]"),
        }
    }
}

/// A place in a value.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Location(pub(crate) Vec<Segment>);

impl Location {
    /// The keys on the way, innermost first.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().rev().filter_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        })
    }

    /// A path for this field wherever it stands, since other results hold it at other depths.
    pub(crate) fn as_general_path(&self) -> String {
        let items = self.0.iter().rev().take_while(|segment| matches!(segment, Segment::Index(_)));
        let items = "[*]".repeat(items.count());
        match self.keys().next().map(|key| Segment::Key(key.into()).written()) {
            Some(key) => format!("$..{}{items}", key.trim_start_matches('.')),
            None => format!("${items}"),
        }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "${}", self.0.iter().map(Segment::written).collect::<String>())
    }
}

#[derive(Clone)]
struct Step {
    /// `None` for `*`.
    segment: Option<Segment>,
    at_any_depth: bool,
}

#[derive(Clone)]
pub(crate) struct JsonPath(Vec<Step>);

impl JsonPath {
    /// No regular expression that can match starts like this.
    pub(crate) fn is_meant(text: &str) -> bool {
        text == "$" || text.starts_with("$.") || text.starts_with("$[")
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let step = regex!(
            r#"^(?:(\.\.?)([\w$@:-]+|\*)|(\.\.)?\[(?:\*|([0-9]+)|'([^']*)'|("(?:[^"\\]|\\.)*"))\])"#
        );
        let (mut rest, mut steps) = (text.strip_prefix('$')?, Vec::new());
        while !rest.is_empty() {
            let found = step.captures(rest)?;
            let part = |group| found.get(group).map(|part| part.as_str());
            let segment = match (part(2).filter(|name| *name != "*").or(part(5)), part(4), part(6))
            {
                (Some(key), ..) => Some(Segment::Key(key.into())),
                (_, Some(index), _) => Some(Segment::Index(index.parse().ok()?)),
                (.., Some(quoted)) => Some(Segment::Key(serde_json::from_str(quoted).ok()?)),
                _ => None,
            };
            steps.push(Step { segment, at_any_depth: part(1).or(part(3)) == Some("..") });
            rest = &rest[found[0].len()..];
        }
        Some(Self(steps))
    }

    pub(crate) fn matches<'s>(&self, segments: impl Iterator<Item = &'s Segment>) -> bool {
        // For each number of steps: whether so many can have been taken.
        let mut reached = vec![false; self.0.len() + 1];
        reached[0] = true;
        for segment in segments {
            reached[self.0.len()] = false;
            for (taken, step) in self.0.iter().enumerate().rev() {
                let fits = step.segment.as_ref().is_none_or(|wanted| wanted == segment);
                reached[taken + 1] |= reached[taken] && fits;
                reached[taken] &= step.at_any_depth;
            }
        }
        reached[self.0.len()]
    }
}
