//! Values that differ from run to run: finds them, pairs the recorded ones with today's, and rebinds them.

mod advice;
mod bindings;
mod context;
mod field;
mod id_forms;
mod made_up;
mod masking;
mod matcher;
mod matching_text;
mod patterns;
mod rebinding;
mod rules;
mod spans;
mod times;

pub(super) use crate::support::json_path::{Location, Segment};
pub(super) use advice::Advice;
pub(super) use bindings::{Bindings, Kind};
pub(super) use context::{Context, Matcher, Mismatch, Role, Side};
pub(super) use field::{Field, creates};
pub(crate) use rules::TestRules;
pub(super) use rules::{MASK, Rules};
pub(super) use times::Period;
