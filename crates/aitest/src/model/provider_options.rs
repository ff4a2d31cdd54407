//! The options of a real model.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::secret_names;
use crate::support::{json, secrets, setters};
use crate::{Error, Result};

/// A real model, named as `vendor/model`. `Provider::default()` is the suite's model (`AITEST_MODEL`).
///
/// `${VAR}` in a key, an address or a header expands at the first live request.
#[derive(Clone, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Provider {
    pub(crate) model: Option<String>,
    pub(crate) temperature: Option<f64>,
    pub(crate) max_tokens: Option<u32>,
    pub(crate) rpm: Option<u32>,
    pub(crate) tpm: Option<u64>,
    pub(crate) api_key: Option<String>,
    pub(crate) api_base: Option<String>,
    pub(crate) api_version: Option<String>,
    pub(crate) aws_region_name: Option<String>,
    #[cfg_attr(feature = "bridge", serde(deserialize_with = "crate::support::duration::optional"))]
    #[cfg_attr(test, schemars(with = "Option<crate::support::duration::Written>"))]
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_retries: Option<u32>,
    pub(crate) api: Option<Api>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) extra_body: Option<Value>,
}

/// Which of OpenAI's two interfaces to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Api {
    /// `/chat/completions`.
    #[default]
    Chat,
    /// `/responses`.
    Responses,
}

impl Provider {
    /// A model such as `openai/gpt-6.1-terra`.
    pub fn new(model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..Self::default() }
    }

    setters! {
        /// The sampling temperature. None is sent unless you set one.
        temperature: f64;
        /// The most tokens in one reply.
        max_tokens: u32;
        /// The most requests in any minute, for all test processes of this machine together.
        rpm: u32;
        /// The most tokens in any minute, for all test processes of this machine together.
        tpm: u64;
        /// The key, in place of the vendor's usual variable.
        api_key: into String;
        /// The address, in place of the vendor's own.
        api_base: into String;
        /// Azure's `api-version`.
        api_version: into String;
        /// Bedrock's region.
        aws_region_name: into String;
        /// The time limit of one request.
        timeout: Duration;
        /// How often a request is sent again after a transient error. The default is 2.
        max_retries: u32;
        /// Chat or Responses. Unless you choose, it is Chat for a model that takes tools there.
        api: Api;
        /// A JSON object that is laid over each request's body; `null` removes a field.
        extra_body: Value;
    }

    /// Adds a header to each request.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Checks the options, and fills in the suite's model.
    pub(super) fn with_valid_options(mut self, suite_model: Option<&str>) -> Result<Self> {
        self.model =
            self.model.filter(|model| !model.trim().is_empty()).or(suite_model.map(str::to_owned));
        // Known from the start, so that a replay scrubs what its recording scrubbed.
        if let Some(key) = self.api_key.as_ref().filter(|key| !key.contains("${")) {
            secrets::register("api_key", key);
        }
        self.extra_body.iter().for_each(secret_names::register_settings);
        secret_names::register_settings(&json!(self.headers));
        let faults = [
            (self.rpm == Some(0), "rpm must be at least 1; leave it out for no limit"),
            (self.tpm == Some(0), "tpm must be at least 1; leave it out for no limit"),
            (self.max_tokens == Some(0), "max_tokens must be at least 1"),
            (self.timeout == Some(Duration::ZERO), "timeout must be more than zero"),
            (
                self.temperature.is_some_and(|t| !(0.0..f64::INFINITY).contains(&t)),
                "temperature must be 0 or more",
            ),
            (
                self.extra_body.as_ref().is_some_and(|body| !body.is_object()),
                "extra_body must be a JSON object",
            ),
        ];
        if let Some((_, problem)) = faults.iter().find(|(wrong, _)| *wrong) {
            return Err(Error::config(format!("Provider: {problem}")));
        }
        Ok(self)
    }

    pub(crate) fn parameters(&self) -> Value {
        json::compact(json!({
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "api": self.api.filter(|api| *api != Api::Chat),
            "extra_body": self.extra_body.clone().filter(|body| *body != json!({})).map(secret_names::without_secrets),
        }))
    }
}

impl std::fmt::Debug for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Provider").field("model", &self.model).finish_non_exhaustive()
    }
}
