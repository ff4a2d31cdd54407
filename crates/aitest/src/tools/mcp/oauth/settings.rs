//! The OAuth settings of a server.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::{Callback, expansion, secrets, setters, strings};
use crate::{Error, Result};

/// How to get a token for a server.
///
/// With [`on_authorize`](Self::on_authorize) it is the flow of a person in a browser, and with only a
/// secret it is client credentials. With neither, it is the token that `aitest login` has kept.
#[derive(Clone, Default)]
pub struct OAuth {
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) client_metadata_url: Option<String>,
    pub(crate) redirect_port: Option<u16>,
    pub(crate) on_authorize: Option<Callback<String, ()>>,
}

impl OAuth {
    /// No settings yet.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The id of a client that is registered already. Without one, aitest registers itself.
        client_id: into String;
        /// That client's secret. `${VAR}` expands.
        client_secret: into String;
        /// The address of a client metadata document, which is the id where the server takes one.
        client_metadata_url: into String;
        /// The loopback port for the redirect, if the client is registered with one.
        redirect_port: u16;
    }

    /// The scopes to ask for. The default is those that the server names.
    #[must_use]
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: strings(scopes), ..self }
    }

    /// Gets the page that a person would open, and has to follow it to its last redirect. It may block.
    #[must_use]
    pub fn on_authorize(self, open: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let open = Arc::new(open);
        let on_authorize: Callback<String, ()> = Arc::new(move |url| {
            let open = open.clone();
            // The engine has to answer the redirect meanwhile.
            Box::pin(async move {
                let opened = tokio::task::spawn_blocking(move || open(&url)).await;
                opened.map_err(|error| Error::config(format!("on_authorize failed: {error}")))
            })
        });
        Self { on_authorize: Some(on_authorize), ..self }
    }

    /// What tells two of these apart.
    pub(crate) fn settings(&self) -> Value {
        let Self {
            client_id,
            client_secret,
            scopes,
            client_metadata_url,
            redirect_port,
            on_authorize,
        } = self;
        json!([
            client_id,
            client_secret,
            scopes,
            client_metadata_url,
            redirect_port,
            on_authorize.is_some()
        ])
    }

    pub(crate) fn problem(&self) -> Option<&'static str> {
        if self.client_secret.is_some() && self.client_id.is_none() {
            return Some("has a client_secret, and needs its client_id");
        }
        let is_plain = self
            .client_metadata_url
            .as_ref()
            .is_some_and(|url| !url.starts_with("https://") && !url.starts_with("${"));
        is_plain.then_some("needs a client_metadata_url that starts with https://")
    }

    pub(crate) fn expanded(&self, server: &str) -> Result<Self> {
        let place = format!("the auth of the server {server:?}");
        let expand = |text: &Option<String>| {
            text.as_ref().map(|text| expansion::expand(text, &place)).transpose()
        };
        let client_secret = expand(&self.client_secret)?
            .inspect(|secret| secrets::register("client_secret", secret));
        Ok(Self {
            client_id: expand(&self.client_id)?,
            client_secret,
            client_metadata_url: expand(&self.client_metadata_url)?,
            scopes: strings(self.scopes.iter().flat_map(|scopes| scopes.split_whitespace())),
            ..self.clone()
        })
    }
}
