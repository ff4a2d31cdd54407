//! The providers that aitest knows: who serves a model, where, and in which wire format.

use super::provider_options::{Api, Provider};
use crate::record::DEFAULT_MODEL;
use crate::support::text::{self, regex};
use crate::wire::WireFormat;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    OpenAi,
    Azure,
    Anthropic,
    Gemini,
    Vertex,
    Bedrock,
    Ollama,
    /// Any other host that speaks OpenAI's format.
    Compatible,
}

#[derive(Debug)]
pub(super) struct Vendor {
    pub(super) prefix: &'static str,
    pub(super) family: Family,
    pub(super) base: &'static str,
    pub(super) base_variables: &'static [&'static str],
    pub(super) key_variables: &'static [&'static str],
    /// The vendor's id in the price table.
    pub(super) prices: &'static str,
}

const fn vendor(
    prefix: &'static str,
    family: Family,
    base: &'static str,
    base_variables: &'static [&'static str],
    key_variables: &'static [&'static str],
    prices: &'static str,
) -> Vendor {
    Vendor { prefix, family, base, base_variables, key_variables, prices }
}

#[rustfmt::skip]
static VENDORS: [Vendor; 13] = {
    use Family::*;
    [
        vendor("openai", OpenAi, "https://api.openai.com/v1", &["OPENAI_BASE_URL", "OPENAI_API_BASE"], &["OPENAI_API_KEY"], "openai"),
        vendor("azure", Azure, "", &["AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"], &["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"], "azure"),
        vendor("anthropic", Anthropic, "https://api.anthropic.com", &["ANTHROPIC_BASE_URL"], &["ANTHROPIC_API_KEY"], "anthropic"),
        vendor("gemini", Gemini, "https://generativelanguage.googleapis.com", &["GOOGLE_GEMINI_BASE_URL"], &["GEMINI_API_KEY", "GOOGLE_API_KEY"], "google"),
        vendor("vertex_ai", Vertex, "", &["GOOGLE_VERTEX_BASE_URL"], &[], "google"),
        vendor("bedrock", Bedrock, "", &["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"], &["AWS_BEARER_TOKEN_BEDROCK"], "aws"),
        vendor("ollama", Ollama, "http://127.0.0.1:11434", &["OLLAMA_HOST", "OLLAMA_API_BASE"], &["OLLAMA_API_KEY"], ""),
        vendor("openrouter", Compatible, "https://openrouter.ai/api/v1", &[], &["OPENROUTER_API_KEY"], "openrouter"),
        vendor("groq", Compatible, "https://api.groq.com/openai/v1", &[], &["GROQ_API_KEY"], "groq"),
        vendor("mistral", Compatible, "https://api.mistral.ai/v1", &[], &["MISTRAL_API_KEY"], "mistral"),
        vendor("deepseek", Compatible, "https://api.deepseek.com/v1", &[], &["DEEPSEEK_API_KEY"], "deepseek"),
        vendor("xai", Compatible, "https://api.x.ai/v1", &[], &["XAI_API_KEY"], "x-ai"),
        vendor("together", Compatible, "https://api.together.xyz/v1", &[], &["TOGETHER_API_KEY", "TOGETHERAI_API_KEY"], "together"),
    ]
};

/// A host that is known only by its `api_base`. It is given no key from the environment.
static OTHER: Vendor = vendor("the provider", Family::Compatible, "", &[], &[], "");

#[derive(Clone, Debug)]
pub(super) struct Route {
    pub(super) vendor: &'static Vendor,
    pub(super) wire: WireFormat,
    /// The name that the vendor knows.
    pub(super) model: String,
}

impl Provider {
    /// Checks all that needs no key and no network, and fills in the suite's model.
    pub(crate) fn checked(self, suite_model: Option<&str>) -> Result<Self> {
        let provider = self.with_valid_options(suite_model)?;
        route(&provider).map(|_| provider)
    }
}

pub(super) fn route(provider: &Provider) -> Result<Route> {
    let name = provider.model.as_deref().map(str::trim).ok_or_else(|| {
        Error::config(format!(
            "no model was named. Give the provider one, as in {DEFAULT_MODEL:?}, or set the suite's \
             with --aitest-model (AITEST_MODEL for cargo test).",
        ))
    })?;
    let prefixed =
        name.split_once('/').and_then(|(prefix, model)| Some((by_prefix(prefix)?, model)));
    let (vendor, model) = match prefixed.or_else(|| Some((inferred(name)?, name))) {
        Some(found) => found,
        None if provider.api_base.is_some() => (&OTHER, name),
        None => {
            let prefixes = || VENDORS.iter().map(|vendor| vendor.prefix);
            let prefix = name.split(['/', ':']).next().unwrap_or(name);
            return Err(Error::config(format!(
                "unknown provider in the model name {name:?}.{} Write it as provider/model, with one of \
                 {}; for any other OpenAI-compatible host, set api_base.",
                text::did_you_mean(prefix, prefixes()),
                text::list(prefixes())
            )));
        }
    };
    if model.is_empty() {
        return Err(Error::config(format!("{name:?} names no model; write one after the slash")));
    }
    let wire = match vendor.family {
        Family::Anthropic => WireFormat::Anthropic,
        Family::Vertex if model.starts_with("claude") => WireFormat::Anthropic,
        Family::Gemini | Family::Vertex => WireFormat::Gemini,
        Family::Bedrock => WireFormat::Converse,
        _ if provider.api == Some(Api::Responses) => WireFormat::Responses,
        _ => WireFormat::Chat,
    };
    if provider.api == Some(Api::Responses) && wire != WireFormat::Responses {
        return Err(Error::config(format!(
            "{} has no Responses interface; leave api out",
            vendor.prefix
        )));
    }
    Ok(Route { vendor, wire, model: model.to_owned() })
}

fn by_prefix(prefix: &str) -> Option<&'static Vendor> {
    let prefix = match prefix {
        "ollama_chat" => "ollama",
        "together_ai" => "together",
        other => other,
    };
    VENDORS.iter().find(|vendor| vendor.prefix == prefix)
}

fn inferred(name: &str) -> Option<&'static Vendor> {
    let prefix = match name.split('-').next()? {
        _ if name.contains('/') => return None,
        _ if regex!(r"^(gpt-[3-9]|chatgpt-|o\d)").is_match(name) => "openai",
        _ if !name.contains('-') => return None,
        "claude" => "anthropic",
        "gemini" => "gemini",
        "grok" => "xai",
        "deepseek" => "deepseek",
        "mistral" | "codestral" => "mistral",
        _ => return None,
    };
    by_prefix(prefix)
}

/// The variables that hold model providers' keys, which the processes that we start do not get.
pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
    VENDORS.iter().flat_map(|vendor| vendor.key_variables).copied().chain(["ANTHROPIC_AUTH_TOKEN"])
}

impl Route {
    /// Names those who can read a native reply. Signatures do not carry over to another model.
    pub(super) fn origin(&self) -> String {
        format!("{}/{} {:?}", self.vendor.prefix, self.model, self.wire)
    }
}
