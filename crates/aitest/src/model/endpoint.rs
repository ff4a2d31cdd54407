//! A provider's address and credentials, worked out at its first live request.

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use super::address::{azure_url, google_url, join, ollama_base, vertex_url};
use super::auth::Auth;
use super::provider_options::Provider;
use super::providers::{Family, Route};
use crate::record::Failure;
use crate::support::expansion;
use crate::support::http::{self, BodyError};
use crate::support::url::percent_encode;
use crate::support::{env, json, secrets};
use crate::wire::WireFormat;
use crate::{Error, Result};

pub(super) struct Endpoint {
    pub(super) route: Route,
    pub(super) url: Url,
    pub(super) auth: Auth,
    pub(super) headers: HeaderMap,
    /// Tells accounts apart in files that workers share, without holding the key.
    account: String,
}

impl Endpoint {
    pub(super) async fn resolve(provider: &Provider, mut route: Route) -> Result<Self> {
        let vendor = route.vendor;
        let expand = |value: &Option<String>, field: &str| {
            let place = format!("the provider's {field}");
            value.as_deref().map(|value| expansion::expand(value, &place)).transpose()
        };
        route.model = expansion::expand(&route.model, "the provider's model")?;
        let key = expand(&provider.api_key, "api_key")?.filter(|key| !key.trim().is_empty());
        let key = key.or_else(|| env::first(vendor.key_variables));
        if let Some(key) = &key {
            secrets::register("api_key", key);
        }
        let own_base =
            expand(&provider.api_base, "api_base")?.or_else(|| env::first(vendor.base_variables));
        let mut headers = http::headers(&provider.headers, "the provider")?;

        // A server of the user's own may need no key, and a header may carry one.
        let keyless = own_base.is_some() || !headers.is_empty() || vendor.family == Family::Ollama;
        let key_in = |header, scheme: &str| match &key {
            Some(key) => Ok(Auth::Header(
                header,
                http::header_value(&format!("{scheme}{}", key.trim()), "the API key")?,
            )),
            None if keyless => Ok(Auth::None),
            None => Err(Error::config(format!(
                "no API key for {}/{}. Set {}, or give the provider an api_key.",
                vendor.prefix,
                route.model,
                vendor.key_variables.join(" or ")
            ))),
        };
        let bearer = || key_in("authorization", "Bearer ");
        let base = own_base.as_deref().unwrap_or(vendor.base);
        let model = percent_encode(&route.model);
        let operation = match route.wire {
            WireFormat::Responses => "responses",
            WireFormat::Anthropic => "messages",
            _ => "chat/completions",
        };

        let (url, auth) = match vendor.family {
            Family::OpenAi | Family::Compatible => (join(base, "", operation)?, bearer()?),
            Family::Ollama => (join(&ollama_base(base), "/v1", operation)?, bearer()?),
            Family::Anthropic => {
                headers
                    .entry("anthropic-version")
                    .or_insert(HeaderValue::from_static("2023-06-01"));
                let auth = match env::var("ANTHROPIC_AUTH_TOKEN").filter(|_| key.is_none()) {
                    Some(token) => Auth::Header(
                        "authorization",
                        http::header_value(&format!("Bearer {token}"), "ANTHROPIC_AUTH_TOKEN")?,
                    ),
                    None => key_in("x-api-key", "")?,
                };
                (join(base, "/v1", operation)?, auth)
            }
            Family::Gemini => {
                let model = percent_encode(route.model.trim_start_matches("models/"));
                (
                    google_url(base, "/v1beta", &format!("models/{model}:generateContent"))?,
                    key_in("x-goog-api-key", "")?,
                )
            }
            Family::Azure => {
                let version = expand(&provider.api_version, "api_version")?
                    .or_else(|| env::var("AZURE_API_VERSION"));
                // A version that was chosen for Chat may be older than Responses.
                let was_switched = route.wire == WireFormat::Responses && provider.api.is_none();
                let version = if was_switched { Some("v1".to_owned()) } else { version };
                let has_key = key.is_some() || headers.contains_key("api-key");
                let auth = if has_key { key_in("api-key", "")? } else { Auth::Entra };
                (azure_url(base, &route, operation, version)?, auth)
            }
            Family::Vertex => {
                let auth = if key.is_some() { bearer()? } else { Auth::Google };
                (vertex_url(own_base.as_deref(), &route, key.is_none()).await?, auth)
            }
            Family::Bedrock => {
                let region = expand(&provider.aws_region_name, "aws_region_name")?
                    .or_else(|| {
                        env::first(&["AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION"])
                    })
                    .ok_or_else(|| {
                        Error::config("Bedrock needs a region. Set aws_region_name or AWS_REGION.")
                    })?;
                let base = own_base
                    .clone()
                    .unwrap_or_else(|| format!("https://bedrock-runtime.{region}.amazonaws.com"));
                let auth = if key.is_some() { bearer()? } else { Auth::Aws { region } };
                (join(&base, "", &format!("model/{model}/converse"))?, auth)
            }
        };
        let origin = url.origin().ascii_serialization();
        let account =
            json::digest(format!("{} {origin} {}", vendor.prefix, key.unwrap_or_default()));
        Ok(Self { route, url, auth, headers, account })
    }

    pub(super) fn per_model(&self) -> String {
        format!("{} {}", self.account, self.route.model)
    }

    /// Google counts its quotas for each model; the others for the whole account.
    pub(super) fn quota(&self) -> String {
        match self.route.vendor.family {
            Family::Gemini | Family::Vertex => self.per_model(),
            _ => self.account.clone(),
        }
    }

    pub(super) fn lost_reply(&self, error: &BodyError) -> Failure {
        Failure {
            transient: matches!(error, BodyError::Broken(_)),
            ..Failure::transient(format!("{}: {error}", self.address()))
        }
    }

    /// The address without its credentials and its query, for messages.
    pub(super) fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    /// What to look at when the provider rejects the credentials.
    pub(super) fn credentials_advice(&self) -> String {
        let places = [&["api_key"], self.route.vendor.key_variables].concat().join(" or ");
        match &self.auth {
            Auth::None => format!("No key was sent; set {places}."),
            Auth::Header(..) => {
                format!("Check the key in {places}, and that it may use this model.")
            }
            Auth::Entra => "Check that the Entra identity has a role on this resource.".into(),
            Auth::Google => {
                "Check that the Google account may use Vertex AI in this project.".into()
            }
            Auth::Aws { region } => {
                format!("Check the AWS credentials, and access to this model in {region}.")
            }
        }
    }
}
