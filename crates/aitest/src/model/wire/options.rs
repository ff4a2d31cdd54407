//! The settings of a request, and how they change when a provider refuses one.

use std::collections::HashSet;

use serde_json::Value;

use super::Wire;
use crate::model::vendor::{Family, Route};
use crate::model::{Provider, Request};
use crate::record::{Message, Native, Reply};
use crate::support::json;
use crate::support::text::regex;

/// Claude 5 thinks unasked, and its thinking counts toward the limit.
const THINKING_CLAUDE_MAX_TOKENS: u32 = 16_384;

/// Where the images of a tool's result go.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::model) enum ImagePlace {
    /// As near to the result as the format allows.
    WithResult,
    /// In a user message after the results.
    AfterResults,
    /// The model is told that there was one.
    Nowhere,
}

/// Everything in a request's body that does not come from the conversation.
pub(in crate::model) struct Options {
    wire: Wire,
    pub(super) model: String,
    pub(super) family: Family,
    pub(super) temperature: Option<f64>,
    pub(super) max_tokens: Option<u32>,
    switched_limit_field: bool,
    enforce_schema: bool,
    pub(super) encrypt_reasoning: bool,
    pub(in crate::model) images: ImagePlace,
    /// Digests of the replies whose thinking the provider no longer takes.
    stale_replies: HashSet<String>,
}

impl Options {
    pub(in crate::model) fn new(provider: &Provider, route: &Route) -> Self {
        let model = route.model.to_lowercase();
        let is_older_claude = regex!(r"claude-(instant|(v|[a-z]+-)?[1-4]\b)").is_match(&model);
        let thinks = model.contains("claude")
            && !is_older_claude
            && matches!(route.wire, Wire::Anthropic | Wire::Converse);
        let takes_images_in_results = ["claude", "nova", "llama", "arn:"];
        let images = match route.wire {
            _ if model.contains("codestral") => ImagePlace::Nowhere,
            Wire::Converse if !takes_images_in_results.iter().any(|part| model.contains(part)) => {
                ImagePlace::AfterResults
            }
            _ => ImagePlace::WithResult,
        };
        Self {
            wire: route.wire,
            model: route.model.clone(),
            family: route.vendor.family,
            temperature: provider.temperature,
            max_tokens: provider.max_tokens.or(thinks.then_some(THINKING_CLAUDE_MAX_TOKENS)),
            switched_limit_field: false,
            enforce_schema: true,
            encrypt_reasoning: true,
            images,
            stale_replies: HashSet::new(),
        }
    }

    /// OpenAI's reasoning models refuse `max_tokens`, and many other hosts know nothing else.
    pub(super) fn limit_field(&self) -> &'static str {
        let modern = matches!(self.family, Family::OpenAi | Family::Azure);
        if modern != self.switched_limit_field { "max_completion_tokens" } else { "max_tokens" }
    }

    pub(super) fn schema<'a>(&self, request: &'a Request) -> Option<&'a Value> {
        request.output_schema().filter(|_| self.enforce_schema)
    }

    pub(in crate::model) fn is_stale(&self, native: &Native) -> bool {
        !self.stale_replies.is_empty()
            && self.stale_replies.contains(&json::digest(native.data.to_string()))
    }

    /// Moves tools' images to the next place that a host may accept, if `complaint` is about them.
    pub(in crate::model) fn move_images(&mut self, complaint: &str, request: &Request) -> bool {
        let has_image = |message: &Message| matches!(message, Message::Tool(result) if !result.images.is_empty());
        let about_images = regex!(r"(?i)image|\bvision|multi-?modal|content.? must be a string");
        if !request.messages().any(has_image) || !about_images.is_match(complaint) {
            return false;
        }
        self.images = match (self.images, self.wire) {
            (ImagePlace::Nowhere, _) => return false,
            // These two have them after the results from the start.
            (ImagePlace::AfterResults, _) | (_, Wire::Chat | Wire::Gemini) => ImagePlace::Nowhere,
            (ImagePlace::WithResult, _) => ImagePlace::AfterResults,
        };
        true
    }

    /// Says whether there was a reply that had not been given up yet.
    fn give_up_thinking(&mut self, request: &Request) -> bool {
        let before = self.stale_replies.len();
        self.stale_replies.extend(request.messages().filter_map(|message| match message {
            Message::Assistant(Reply { native: Some(native), .. }) => {
                Some(json::digest(native.data.to_string()))
            }
            _ => None,
        }));
        self.stale_replies.len() > before
    }

    /// Hosts disagree about a few fields, and say so only in words. Each field is switched once, for the
    /// rest of the run. Gives the note for the change, if `complaint` asks for one.
    pub(in crate::model) fn give_way(
        &mut self,
        complaint: &str,
        request: &Request,
    ) -> Option<String> {
        let about_thinking =
            regex!(r"(?i)invalid .?signature.? in .?thinking|bound to a different conversation");
        if about_thinking.is_match(complaint) && self.give_up_thinking(request) {
            return Some(
                "the model's earlier thinking is bound to another system prompt or other tools, \
                 so the history is sent without it"
                    .into(),
            );
        }
        let refusal = regex!(
            r"(?i)unsupported|(not|n't) support|deprecated|unrecogni[sz]ed|unknown|not permitted|extra"
        );
        let refuses = |field| complaint.contains(field) && refusal.is_match(complaint);
        let limited = self.wire == Wire::Chat && self.max_tokens.is_some();
        if limited && !self.switched_limit_field && refuses(self.limit_field()) {
            self.switched_limit_field = true;
            let field = self.limit_field();
            return Some(format!("the output limit is sent as {field}, as the provider asked"));
        }
        if self.temperature.is_some() && refuses("temperature") {
            self.temperature = None;
            return Some("the model takes no temperature, so none is sent".into());
        }
        let about_reasoning = regex!(r"(?i)encrypted.content|['`]include['`]");
        let asks_for_it = self.wire == Wire::Responses && self.encrypt_reasoning;
        if asks_for_it && about_reasoning.is_match(complaint) && refusal.is_match(complaint) {
            self.encrypt_reasoning = false;
            return Some("the model has no encrypted reasoning, so none is asked for".into());
        }
        let about_schema = regex!(
            r"(?i)response_?format|json_?schema|output_?config|output format|structured output"
        );
        if self.schema(request).is_some() && about_schema.is_match(complaint) {
            self.enforce_schema = false;
            return Some(
                "the provider refused structured output, so the schema is only in the prompt"
                    .into(),
            );
        }
        None
    }
}
