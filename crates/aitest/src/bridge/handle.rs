//! Objects that live in the engine for as long as a front end holds them.

use std::any::{Any, type_name};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Settings, a suite, a lab, a run, a job, trials or a series.
#[derive(Clone)]
pub struct Handle(Arc<dyn Any + Send + Sync>);

/// The place of a handle in the list that comes with a message.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Ref(usize);

/// Tells a front end, from any thread, that its job may have an event.
pub type Waker = Box<dyn FnMut() + Send>;

/// The handles that came with a request, and those that go with its response.
pub(super) struct Handles<'a> {
    given: &'a [Handle],
    pub(super) made: Vec<Handle>,
    /// For a job that the request starts, in place of a socket.
    pub(super) waker: Option<Waker>,
}

impl<'a> Handles<'a> {
    pub(super) fn new(given: &'a [Handle]) -> Self {
        Self { given, made: Vec::new(), waker: None }
    }

    pub(super) fn get<T: Any>(&self, Ref(place): Ref) -> Result<&'a T> {
        self.given.get(place).and_then(|handle| handle.0.downcast_ref()).ok_or_else(|| {
            Error::config(format!("handle {place} of the request is no {}", type_name::<T>()))
        })
    }

    pub(super) fn add(&mut self, object: impl Any + Send + Sync) -> Ref {
        self.made.push(Handle(Arc::new(object)));
        Ref(self.made.len() - 1)
    }
}
