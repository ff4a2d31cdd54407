//! The parts of a text that may differ from run to run.

use std::ops::Range;

use super::made_up::{self, Shape};
use super::rules::without_overlaps;

pub(super) struct Span {
    pub(super) range: Range<usize>,
    pub(super) reason: Reason,
}

pub(super) enum Reason {
    /// A `volatile` pattern matches it.
    Pattern,
    MadeUp(Shape),
    /// An earlier result held it.
    Bound,
}

/// In order, and apart. A pattern's match outranks whatever it overlaps.
pub(super) fn of(text: &str, matched: Vec<Range<usize>>, bound: Vec<Range<usize>>) -> Vec<Span> {
    let made_up = made_up::find(text).into_iter();
    let others = made_up
        .map(|found| Span { range: found.span, reason: Reason::MadeUp(found.shape) })
        .chain(bound.into_iter().map(|range| Span { range, reason: Reason::Bound }));
    let mut spans: Vec<Span> = others
        .filter(|span| {
            let next = matched.partition_point(|range| range.end <= span.range.start);
            matched.get(next).is_none_or(|range| range.start >= span.range.end)
        })
        .collect();
    spans.extend(matched.into_iter().map(|range| Span { range, reason: Reason::Pattern }));
    without_overlaps(spans, |span| span.range.clone())
}
