//! The test's answers to a server's own requests: its questions to the user, and sampling.

use serde_json::{Value, json};

use crate::Result;
use crate::model::AnyModel;
use crate::record::{Elicitation, Recorder, Run, SamplingRequest, Wording};
use crate::support::{Callback, json};
use crate::tools::RunServices;

type Handler = Callback<Elicitation, Option<Value>>;

#[derive(Clone, Default)]
pub(crate) struct RequestHandlers {
    pub(crate) form: Option<Handler>,
    pub(crate) url: Option<Handler>,
    pub(crate) sampling: Option<AnyModel>,
}

pub(super) fn question(server: &str, request: &Value) -> Elicitation {
    Elicitation {
        server: server.to_owned(),
        message: json::text(&request["message"]).to_owned(),
        schema: request["requestedSchema"].clone(),
        url: request["url"].as_str().map(str::to_owned),
        ..Elicitation::default()
    }
}

pub(super) fn reply(answered: &Elicitation) -> Value {
    let content = answered.answer.as_ref().filter(|_| answered.url.is_none());
    json::compact(json!({"action": answered.action(), "content": content}))
}

impl RequestHandlers {
    /// `None` if the server has no model.
    pub(crate) async fn sample(
        &self,
        request: SamplingRequest,
        recorder: &Recorder,
        services: &dyn RunServices,
    ) -> Result<Option<Run>> {
        let Some(model) = &self.sampling else { return Ok(None) };
        services.sample(model, request, recorder).await.map(Some)
    }

    /// The question with its answer.
    pub(crate) async fn answer(
        &self,
        question: Elicitation,
        services: &dyn RunServices,
    ) -> Result<Elicitation> {
        let question = Elicitation { answer: None, cancelled: false, ..question };
        let handler = if question.url.is_some() { &self.url } else { &self.form };
        let Some(handler) = handler else { return Ok(question) };
        let answer = handler(question.clone()).await?.unwrap_or_default();
        let answer = match answer {
            _ if answer == "cancel" => return Ok(Elicitation { cancelled: true, ..question }),
            _ if answer.is_null() || answer == false || answer == "decline" => return Ok(question),
            _ if question.url.is_some() => json!({}),
            given => with_defaults(given, &question.schema, services),
        };
        Ok(Elicitation { answer: Some(answer), ..question })
    }
}

fn with_defaults(given: Value, schema: &Value, services: &dyn RunServices) -> Value {
    let mut answer = json::into_object(given);
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if !answer.contains_key(name)
            && !field["default"].is_null()
            && services.wording() > Wording::V1
        {
            answer.insert(name.clone(), field["default"].clone());
        }
    }
    answer.into()
}
