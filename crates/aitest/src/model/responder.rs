//! The interface between the layers that a request passes through.

use super::clock::Clock;
use crate::record::{Attempt, Recorder, Request};
use crate::{BoxFuture, Result};

/// One layer between the loop and the model.
pub(crate) trait Responder: Send + Sync {
    fn attempt<'a>(&'a self, model_call: ModelCall<'a>) -> BoxFuture<'a, Result<Attempt>>;
}

#[derive(Clone, Copy)]
pub(crate) struct ModelCall<'a> {
    pub(crate) request: &'a Request,
    pub(crate) recorder: &'a Recorder,
    pub(crate) clock: &'a Clock,
}
