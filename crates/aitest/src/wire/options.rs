//! The settings of a request, and how they change when a provider refuses one.

use std::collections::HashSet;

use serde_json::Value;

use super::format::WireFormat;
use crate::record::{Message, Native, Reply, Request};
use crate::support::json;
use crate::support::text::regex;

/// Claude 5 thinks unasked, and its thinking counts toward the limit.
const THINKING_CLAUDE_MAX_TOKENS: u32 = 16_384;

/// Where the images of a tool's result go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ImagePlace {
    /// As near to the result as the format allows.
    WithResult,
    /// In a user message after the results.
    AfterResults,
    /// The model is told that there was one.
    Nowhere,
}

/// Everything in a request's body that does not come from the conversation.
pub(crate) struct RequestOptions {
    wire: WireFormat,
    pub(super) model: String,
    pub(crate) on_vertex: bool,
    /// OpenAI's reasoning models refuse `max_tokens`, and many other hosts know nothing else.
    pub(crate) takes_max_completion_tokens: bool,
    pub(super) temperature: Option<f64>,
    pub(super) max_tokens: Option<u32>,
    switched_limit_field: bool,
    enforce_schema: bool,
    pub(super) encrypt_reasoning: bool,
    pub(crate) images: ImagePlace,
    /// Digests of the replies whose thinking the provider no longer takes.
    stale_replies: HashSet<String>,
}

impl RequestOptions {
    pub(crate) fn new(
        wire: WireFormat,
        name: &str,
        temperature: Option<f64>,
        max_tokens: Option<u32>,
    ) -> Self {
        let model = name.to_lowercase();
        let is_older_claude = regex!(r"claude-(instant|(v|[a-z]+-)?[1-4]\b)").is_match(&model);
        let thinks = model.contains("claude")
            && !is_older_claude
            && matches!(wire, WireFormat::Anthropic | WireFormat::Converse);
        let takes_images_in_results = ["claude", "nova", "llama", "arn:"];
        let images = match wire {
            _ if model.contains("codestral") => ImagePlace::Nowhere,
            WireFormat::Converse
                if !takes_images_in_results.iter().any(|part| model.contains(part)) =>
            {
                ImagePlace::AfterResults
            }
            _ => ImagePlace::WithResult,
        };
        Self {
            wire,
            model: name.to_owned(),
            on_vertex: false,
            takes_max_completion_tokens: false,
            temperature,
            max_tokens: max_tokens.or(thinks.then_some(THINKING_CLAUDE_MAX_TOKENS)),
            switched_limit_field: false,
            enforce_schema: true,
            encrypt_reasoning: true,
            images,
            stale_replies: HashSet::new(),
        }
    }

    pub(super) fn limit_field(&self) -> &'static str {
        let modern = self.takes_max_completion_tokens;
        if modern != self.switched_limit_field { "max_completion_tokens" } else { "max_tokens" }
    }

    pub(super) fn schema<'a>(&self, request: &'a Request) -> Option<&'a Value> {
        request.output_schema().filter(|_| self.enforce_schema)
    }

    pub(crate) fn is_stale(&self, native: &Native) -> bool {
        !self.stale_replies.is_empty()
            && self.stale_replies.contains(&json::digest(native.data.to_string()))
    }

    /// Moves tools' images to the next place that a host may accept, if `complaint` says that it takes none here.
    pub(crate) fn move_images(&mut self, complaint: &str, request: &Request) -> bool {
        let has_image = |message: &Message| matches!(message, Message::Tool(result) if !result.images.is_empty());
        let about_images = regex!(r"(?i)image|\bvision|multi-?modal|content.? must be a string");
        let takes_none = regex!(
            r"(?i)support|enabled|allowed|accept|required for|unknown variant|must be a string|not an? (vision|multi)"
        );
        // Dropping every image for the fault of one would hide that fault.
        let about_one = regex!(r"(?i)format|decod|corrupt|too large|exceed|dimension|uploaded");
        let is_refusal = about_images.is_match(complaint) && takes_none.is_match(complaint);
        if !request.messages().any(has_image) || !is_refusal || about_one.is_match(complaint) {
            return false;
        }
        self.images = match (self.images, self.wire) {
            (ImagePlace::Nowhere, _) => return false,
            // These two have them after the results from the start.
            (ImagePlace::AfterResults, _) | (_, WireFormat::Chat | WireFormat::Gemini) => {
                ImagePlace::Nowhere
            }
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
    pub(crate) fn adapt_to_error(&mut self, complaint: &str, request: &Request) -> Option<String> {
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
        let limited = self.wire == WireFormat::Chat && self.max_tokens.is_some();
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
        let asks_for_it = self.wire == WireFormat::Responses && self.encrypt_reasoning;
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
