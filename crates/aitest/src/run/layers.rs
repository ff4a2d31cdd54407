//! The order of the layers between a loop and its model or its tools: fault, cassette, then the real thing.
//!
//! Our own loop and the gateway both come through here.

use std::sync::Arc;

use super::context::TestContext;
use super::prepare::PreparedAgent;
use super::spec::{FinishedCall, Role, RunSpec};
use crate::agent::{Dispatcher, Target, ToolSourceKind};
use crate::model::{AnyModel, ModelCall, Responder};
use crate::record::{
    Attempt, Call, Message, Recorder, Run, SamplingRequest, ToolOutput, ToolResult, Wording,
};
use crate::replay::TrackCursor;
use crate::settings::Mode;
use crate::tools::{CallContext, RunServices};
use crate::{BoxFuture, Result};

pub(crate) struct Layers<'a> {
    pub(super) test: &'a TestContext,
    pub(super) spec: &'a RunSpec,
    pub(super) prepared: &'a PreparedAgent<'a>,
    pub(super) nested: &'a dyn NestedRuns,
    /// `None` unless the run is recorded or replayed.
    pub(super) cursor: Option<TrackCursor<'a>>,
}

/// Starts the runs within a run, which have layers of their own.
pub(super) trait NestedRuns: Send + Sync {
    fn sample<'a>(
        &'a self,
        model: &'a AnyModel,
        request: SamplingRequest,
        recorder: &'a Recorder,
    ) -> BoxFuture<'a, Result<Run>>;

    fn call_subagent<'a>(
        &'a self,
        name: &'a str,
        call: &'a Call,
        recorder: &'a Recorder,
    ) -> BoxFuture<'a, Result<ToolOutput>>;
}

impl Layers<'_> {
    /// A test may put what it gets from its own calls, or from a script's, in a prompt.
    fn note_own_call(&self, call: &Call, output: &ToolOutput) {
        let may_be_recorded =
            self.test.settings.mode != Mode::Live && self.prepared.agent.model.is_script();
        if may_be_recorded || matches!(self.spec.role, Role::DirectCall) {
            self.test.replay.note_own_call(call, output);
        }
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn has_recorded(&self, call_id: &str) -> bool {
        self.cursor.as_ref().is_some_and(|cursor| cursor.has_recorded(call_id))
    }

    /// Sends one model request through the fault and cassette layers. `cursor` is that of its conversation.
    ///
    /// `new_messages` are those added since the previous request. `None` takes them from the end of this one.
    pub(crate) async fn ask_model(
        &self,
        model_call: ModelCall<'_>,
        cursor: Option<&TrackCursor<'_>>,
        new_messages: Option<&[Message]>,
        model: &dyn Responder,
    ) -> Result<Attempt> {
        let is_judge = matches!(self.spec.role, Role::Judge(_));
        match (self.spec.faults.model_attempt(is_judge), cursor) {
            (Some(injected), _) => Ok(injected),
            (None, Some(cursor)) => cursor.attempt(model_call, new_messages, model).await,
            (None, None) => model.attempt(model_call).await,
        }
    }
}

impl Responder for Layers<'_> {
    fn attempt<'a>(&'a self, model_call: ModelCall<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(async move {
            self.ask_model(
                model_call,
                self.cursor.as_ref(),
                None,
                &super::renaming::Renaming(&*self.prepared.model),
            )
            .await
        })
    }
}

impl RunServices for Layers<'_> {
    fn wording(&self) -> Wording {
        self.test.cassette.wording()
    }

    fn sample<'a>(
        &'a self,
        model: &'a AnyModel,
        request: SamplingRequest,
        recorder: &'a Recorder,
    ) -> BoxFuture<'a, Result<Run>> {
        self.nested.sample(model, request, recorder)
    }
}

impl Dispatcher for Layers<'_> {
    fn dispatch<'a>(
        &'a self,
        target: Target<'a>,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>> {
        let real = async move {
            match &self.cursor {
                // A sub-agent has its own track in the cassette.
                _ if target.server.kind == ToolSourceKind::Subagents => {
                    self.nested.call_subagent(target.tool.own_name(), call, context.recorder).await
                }
                Some(cursor) => cursor.call(target, call, context).await,
                None => target
                    .invoke(call, context)
                    .await
                    .inspect(|output| self.note_own_call(call, output)),
            }
        };
        let connection = self.prepared.connections.get(&target.server.name).map(Arc::as_ref);
        Box::pin(self.spec.faults.tool_output(target, connection, call, context, real))
    }

    fn finished<'a>(&'a self, call: &'a Call, result: &'a ToolResult) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(observe) = &self.spec.observer.tool_call else { return Ok(()) };
            observe(FinishedCall {
                agent: self.prepared.agent.label(),
                name: call.name.clone(),
                arguments: call.arguments.clone(),
                result: result.text.clone(),
            })
            .await
        })
    }
}
