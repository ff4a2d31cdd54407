//! The state of one comparison between a recorded value and today's.

use serde_json::Value;

use super::bindings::Bindings;
use super::field::Field;
use super::rules::Rules;
use super::times::Period;
use crate::support::json;
use crate::support::json_path::{Location, Segment};

/// Where a value comes from, which decides what in it may differ.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Role {
    /// A prompt, a reply or a definition. It repeats made-up values, and makes up none.
    #[default]
    Said,
    Result,
    /// A result as a later request repeats it.
    RepeatedResult,
    /// A result whose ids are to be kept as they are.
    ResultWithFixedIds,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Recorded,
    Live,
}

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) role: Role,
    pub(crate) tool: &'a str,
    /// Whether the server put the value under `result`.
    pub(crate) is_wrapped: bool,
    /// The recorded arguments that this call was given new values for.
    pub(crate) rebound_arguments: &'a [String],
    pub(crate) recorded_during: &'a [Period],
    pub(crate) live_during: &'a [Period],
}

#[derive(Clone)]
pub(crate) struct Mismatch {
    pub(crate) location: Location,
    pub(super) cause: Cause,
}

#[derive(Clone)]
pub(super) enum Cause {
    /// Two strings or numbers, and the offset in each from which they differ.
    Text {
        recorded: String,
        live: String,
        at: (usize, usize),
    },
    /// An id is not the one that it should be. Holds the explanation.
    Identity(String),
    Length {
        recorded: usize,
        live: usize,
    },
    /// A key is missing, and this other one is new.
    Key {
        recorded: String,
        live: String,
    },
    /// Two booleans, or values of different types of which neither holds others.
    Scalar,
    /// A key is missing or new, or an array or an object is now something else.
    Shape,
}

pub(crate) struct Matcher<'a> {
    pub(super) context: Context<'a>,
    pub(super) bindings: &'a mut Bindings,
    pub(super) location: Location,
    pub(super) mismatches: Vec<Mismatch>,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(context: Context<'a>, bindings: &'a mut Bindings) -> Self {
        Self { context, bindings, location: Location::default(), mismatches: Vec::new() }
    }

    pub(super) fn field(&self) -> Field {
        Field::in_json(self.context.tool, &self.location)
    }

    pub(super) fn differs(&mut self, cause: Cause) {
        self.mismatches.push(Mismatch { location: self.location.clone(), cause });
    }

    pub(super) fn within<T>(&mut self, segment: Segment, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.location.0.push(segment);
        let outcome = visit(self);
        self.location.0.pop();
        outcome
    }

    /// The mismatches that `compare` finds, which are not kept. Nor are its bindings, if it finds any.
    pub(super) fn attempt(&mut self, compare: impl FnOnce(&mut Self)) -> Vec<Mismatch> {
        let (bound, found) = (self.bindings.all().len(), self.mismatches.len());
        compare(self);
        let mismatches = self.mismatches.split_off(found);
        if !mismatches.is_empty() {
            self.bindings.truncate(bound);
        }
        mismatches
    }

    pub(super) fn is_volatile(&self) -> bool {
        self.context.rules.is_volatile(&self.location, self.context.is_wrapped)
    }

    pub(super) fn is_unordered(&self) -> bool {
        self.context.rules.is_unordered(&self.location, self.context.is_wrapped)
    }

    /// The object or array that a result's text holds.
    pub(super) fn as_json(&self, text: &str) -> Option<Value> {
        /// Text within JSON within text could go on for ever.
        const DEEPEST: usize = 128;
        let may_be = self.context.role != Role::Said && text.trim_start().starts_with(['{', '[']);
        (may_be && self.location.0.len() < DEEPEST).then(|| json::parse(text).ok()).flatten()
    }
}

impl Context<'_> {
    pub(super) fn periods(&self, side: Side) -> &[Period] {
        if side == Side::Recorded { self.recorded_during } else { self.live_during }
    }
}

/// The text of a string or a number, in which `5.0` is `5`.
pub(super) fn leaf_text(leaf: &Value) -> std::borrow::Cow<'_, str> {
    leaf.as_str().map_or_else(
        || {
            let mut number = leaf.clone();
            json::drop_zero_fractions(&mut number);
            number.to_string().into()
        },
        Into::into,
    )
}

pub(super) fn lines(text: &str) -> Vec<Value> {
    text.lines().map(Value::from).collect()
}
