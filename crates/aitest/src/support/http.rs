//! The HTTP client that providers and remote servers share.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode, Url};

use super::expansion;
use super::runtime::PerProcess;
use super::secret_names;
use super::text::{self, regex};
use super::{limits, secrets};
use crate::{Error, Result};

pub(crate) fn client_for(url: &Url) -> Result<&'static Client> {
    static LOCAL: PerProcess<reqwest::Result<Client>> = PerProcess::new();
    static REMOTE: PerProcess<reqwest::Result<Client>> = PerProcess::new();
    let builder = || {
        install_crypto();
        Client::builder()
            .user_agent(concat!("aitest/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .redirect(Policy::custom(follow_same_origin))
    };
    let local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let client = if local && url.scheme() == "http" {
        // A proxy cannot reach this machine's loopback, and loading certificates is slow.
        LOCAL.get(|| builder().no_proxy().tls_certs_only([]).build())
    } else {
        REMOTE.get(|| builder().build())
    };
    client
        .as_ref()
        .map_err(|error| Error::config(format!("cannot set up HTTP: {}", text::causes(error))))
}

pub(crate) fn install_crypto() {
    // This fails only when the program has already chosen a crypto provider, which is then kept.
    #[allow(deprecated, reason = "the alternative, aws-lc, is a long C build for every user")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Any other redirect would turn a POST into a GET, or carry credentials to another host.
fn follow_same_origin(attempt: reqwest::redirect::Attempt) -> reqwest::redirect::Action {
    let keeps_method =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_method && same_origin && attempt.previous().len() < 5 {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

pub(crate) fn parse_url(url: &str, place: &str) -> Result<Url> {
    secret_names::register_url(url);
    Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Error::config(format!(
            "{place} is {url:?}; give a URL that starts with http:// or https://"
        ))
    })
}

pub(crate) fn header_value(value: &str, place: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(value.trim()).map_err(|_| {
        Error::config(format!("{place} holds a line break or a control character; remove it"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// The user's headers, with `${VAR}` expanded.
pub(crate) fn headers(given: &BTreeMap<String, String>, owner: &str) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, template) in given {
        let place = format!("the header {name:?} of {owner}");
        let value = expansion::expand_with(template, &place, |variable| {
            // Whatever is kept in the environment and sent in a header is taken for a credential.
            Ok(std::env::var(variable).ok().inspect(|value| secrets::register(variable, value)))
        })?;
        secret_names::register_if_named_so(name, &value);
        let name = HeaderName::try_from(name).map_err(|_| {
            Error::config(format!("{place} has no valid name; use letters, digits and -"))
        })?;
        headers.insert(name, header_value(&value, &place)?);
    }
    Ok(headers)
}

pub(crate) enum BodyError {
    TooLarge,
    Broken(String),
}

impl std::fmt::Display for BodyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::TooLarge => {
                write!(
                    f,
                    "the reply is larger than the limit of {}",
                    limits::size(limits::FRAME_BYTES)
                )
            }
            Self::Broken(cause) => write!(f, "the connection broke during the reply: {cause}"),
        }
    }
}

pub(crate) async fn read_body(response: Response) -> Result<String, BodyError> {
    Ok(String::from_utf8_lossy(&read_bytes(response).await?).into_owned())
}

pub(crate) async fn read_bytes(mut response: Response) -> Result<Vec<u8>, BodyError> {
    if response.content_length().is_some_and(|length| length > limits::FRAME_BYTES as u64) {
        return Err(BodyError::TooLarge);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|e| BodyError::Broken(describe(e)))? {
        body.extend_from_slice(&chunk);
        if body.len() > limits::FRAME_BYTES {
            return Err(BodyError::TooLarge);
        }
    }
    Ok(body)
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Where a redirect that was not followed points.
pub(crate) fn redirect_advice(response: &Response) -> Option<String> {
    let location =
        header(response.headers(), "location").filter(|_| response.status().is_redirection())?;
    let target = response.url().join(location).map_or_else(|_| location.to_owned(), String::from);
    Some(format!("it redirects to {target}; if you trust that address, configure it instead"))
}

/// The innermost cause, which is the most specific one.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let first: &(dyn std::error::Error + 'static) = &error;
    std::iter::successors(Some(first), |cause| cause.source()).last().unwrap_or(first).to_string()
}

/// The words of an error page, without its markup.
pub(crate) fn page_text(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return text::brief(body, 500);
    }
    let markup = regex!(r"(?is)<script.*?</script>|<style.*?</style>|<[^>]*>");
    text::brief(&markup.replace_all(body, " "), 500)
}
