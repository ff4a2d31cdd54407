//! A model of the user's own.

use std::sync::Arc;

use super::responder::{ModelCall, Responder};
use crate::record::{Attempt, Reply, Request, Source};
use crate::{BoxFuture, Result};

/// A model of your own. Cassettes and faults treat it as they treat a provider.
pub trait Model: Send + Sync + 'static {
    /// The name shown in reports.
    fn name(&self) -> String;

    /// Answers one request. An error ends the run as a harness error.
    fn respond<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>>;
}

impl<M: Model + ?Sized> Model for Box<M> {
    fn name(&self) -> String {
        (**self).name()
    }

    fn respond<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>> {
        (**self).respond(request)
    }
}

impl<M: Model + ?Sized> Model for Arc<M> {
    fn name(&self) -> String {
        (**self).name()
    }

    fn respond<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>> {
        (**self).respond(request)
    }
}

impl Responder for Arc<dyn Model> {
    fn attempt<'a>(&'a self, model_call: ModelCall<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(async move {
            Ok(Attempt::replied(Source::Live, self.respond(model_call.request).await?, None))
        })
    }
}
