//! From an address as people write it to the one that a request goes to.

use reqwest::Url;

use super::auth;
use super::providers::Route;
use crate::support::text::regex;
use crate::support::url::percent_encode;
use crate::support::{env, http};
use crate::wire::WireFormat;
use crate::{Error, Result};

/// `base`, then `version` unless the base already ends with it, then `operation`.
pub(super) fn join(base: &str, version: &str, operation: &str) -> Result<Url> {
    let mut url = http::parse_url(base.trim(), "the provider's address")?;
    let path = url.path().trim_end_matches('/');
    let pasted = [operation, "chat/completions"].into_iter().find_map(|end| path.strip_suffix(end));
    let path = pasted.unwrap_or(path).trim_end_matches('/');
    let path = format!("{}{version}/{operation}", path.strip_suffix(version).unwrap_or(path));
    url.set_path(&path);
    Ok(url)
}

/// Google serves several versions, so one that the base ends with outranks ours.
pub(super) fn google_url(base: &str, version: &str, operation: &str) -> Result<Url> {
    let has_version = regex!(r"/v1((alpha|beta)\d*)?/?$").is_match(base.trim());
    join(base, if has_version { "" } else { version }, operation)
}

/// `OLLAMA_HOST` is the server's own setting, so it may lack a scheme or a port, or name every interface.
pub(super) fn ollama_base(host: &str) -> String {
    let host = host.replace("0.0.0.0", "127.0.0.1");
    match host.rsplit_once(':') {
        _ if host.contains("://") => host,
        Some(("", port)) => format!("http://127.0.0.1:{port}"),
        Some(_) => format!("http://{host}"),
        None => format!("http://{host}:11434"),
    }
}

pub(super) fn azure_url(
    base: &str,
    route: &Route,
    operation: &str,
    version: Option<String>,
) -> Result<Url> {
    if base.is_empty() {
        return Err(Error::config(
            "Azure needs its endpoint. Set AZURE_API_BASE, AZURE_OPENAI_ENDPOINT or api_base to \
             https://<resource>.openai.azure.com.",
        ));
    }
    // The portal offers whole request addresses to copy, of which only the start and the version count.
    let mut given = http::parse_url(base.trim(), "Azure's endpoint")?;
    let version = version.or_else(|| {
        given.query_pairs().find(|(name, _)| name == "api-version").map(|(_, v)| v.into_owned())
    });
    let path = regex!(r"/openai(/.*)?$|/v1/?$").replace(given.path(), "").into_owned();
    given.set_path(&path);
    given.set_query(None);
    let base = given.as_str();
    let is_dated = |version: &String| !["v1", "preview", "latest"].contains(&&**version);
    let Some(version) = version.filter(is_dated) else {
        return join(base, "/openai/v1", operation);
    };
    let deployment = format!("/openai/deployments/{}", percent_encode(&route.model));
    let mut url = join(
        base,
        if route.wire == WireFormat::Responses { "/openai" } else { &deployment },
        operation,
    )?;
    url.query_pairs_mut().append_pair("api-version", &version);
    Ok(url)
}

pub(super) async fn vertex_url(
    base: Option<&str>,
    route: &Route,
    has_account: bool,
) -> Result<Url> {
    let mut project = env::first(&["VERTEXAI_PROJECT", "GOOGLE_CLOUD_PROJECT"]);
    if project.is_none() && has_account {
        project = auth::google::project().await?;
    }
    let project = project
        .ok_or_else(|| Error::config("Vertex AI needs a project. Set GOOGLE_CLOUD_PROJECT."))?;
    let location = env::first(&["VERTEXAI_LOCATION", "GOOGLE_CLOUD_LOCATION"])
        .unwrap_or_else(|| "global".into());
    let (publisher, method) = match route.wire {
        WireFormat::Anthropic => ("anthropic", "rawPredict"),
        _ => ("google", "generateContent"),
    };
    let model = &route.model;
    let operation = format!(
        "projects/{project}/locations/{location}/publishers/{publisher}/models/{model}:{method}"
    );
    google_url(base.unwrap_or(&vertex_host(&location)), "/v1", &operation)
}

fn vertex_host(location: &str) -> String {
    match location {
        "global" => "https://aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com"),
        region => format!("https://{region}-aiplatform.googleapis.com"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_vertex_location_has_the_host_that_the_sdks_use() {
        assert_eq!(vertex_host("global"), "https://aiplatform.googleapis.com");
        assert_eq!(vertex_host("eu"), "https://aiplatform.eu.rep.googleapis.com");
        assert_eq!(vertex_host("us-east5"), "https://us-east5-aiplatform.googleapis.com");
    }
}
