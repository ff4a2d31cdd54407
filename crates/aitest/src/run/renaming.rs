//! Shows a model the names that a variant gives its tools. All that lies above this layer keeps the real ones.

use std::sync::Arc;

use crate::model::{ModelCall, Responder};
use crate::record::{Attempt, Message, Request, Source, ToolInfo};
use crate::{BoxFuture, Result};

/// After a real name that the model has guessed, so that the call finds no tool.
const NOT_OFFERED: &str = " (not offered)";

pub(super) struct Renaming<'a>(pub(super) &'a dyn Responder);

impl Responder for Renaming<'_> {
    fn attempt<'a>(&'a self, model_call: ModelCall<'a>) -> BoxFuture<'a, Result<Attempt>> {
        let renamed = Vec::from_iter(
            model_call.request.catalog().iter().filter(|tool| tool.shown_name.is_some()),
        );
        if renamed.is_empty() {
            return self.0.attempt(model_call);
        }
        Box::pin(async move {
            let request = as_shown(model_call.request, &renamed);
            let mut attempt = self.0.attempt(ModelCall { request: &request, ..model_call }).await?;
            // A script was written with the real names.
            let is_script = attempt.source == Source::Script;
            for call in attempt.reply.iter_mut().flat_map(|reply| &mut reply.calls) {
                match renamed.iter().find(|tool| tool.shown() == call.name) {
                    Some(tool) => call.name.clone_from(&tool.name),
                    None if !is_script && renamed.iter().any(|tool| tool.name == call.name) => {
                        call.name += NOT_OFFERED
                    }
                    None => {}
                }
            }
            Ok(attempt)
        })
    }
}

fn as_shown(request: &Request, renamed: &[&ToolInfo]) -> Request {
    let show = |name: &mut String| {
        *name = renamed
            .iter()
            .find(|tool| tool.name == *name)
            .map_or(name.trim_end_matches(NOT_OFFERED), |tool| tool.shown())
            .to_owned()
    };
    let mut shown = request.clone();
    for tool in Arc::make_mut(&mut shown.tools) {
        show(&mut tool.name);
    }
    for message in shown.messages.iter_mut().map(Arc::make_mut) {
        match message {
            Message::Assistant(reply) => {
                reply.calls.iter_mut().for_each(|call| show(&mut call.name))
            }
            Message::Tool(result) => show(&mut result.name),
            _ => {}
        }
    }
    shown
}
