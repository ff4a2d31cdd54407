//! Entra tokens, from a service principal's secret or from `az login`.

use std::time::Duration;

use serde_json::Value;

use crate::support::url::percent_encode;
use crate::support::{env, http, json, text};
use crate::{Error, ErrorKind, Result};

const SCOPE: &str = "https://cognitiveservices.azure.com/.default";

pub(super) async fn token() -> Result<String> {
    let principal = ["AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"].map(env::var);
    let token = match principal {
        [Some(tenant), Some(client), Some(secret)] => {
            let host = env::var("AZURE_AUTHORITY_HOST")
                .unwrap_or_else(|| "login.microsoftonline.com".into());
            let scheme = if host.contains("://") { "" } else { "https://" };
            let url = format!(
                "{scheme}{}/{}/oauth2/v2.0/token",
                host.trim_end_matches('/'),
                percent_encode(&tenant)
            );
            let fields = [
                ("grant_type", "client_credentials"),
                ("scope", SCOPE),
                ("client_id", &client),
                ("client_secret", &secret),
            ];
            let form =
                fields.map(|(name, value)| format!("{name}={}", percent_encode(value))).join("&");
            super::fetch::cached(
                json::digest(format!("{url} {form}")),
                from_principal(&url, form.clone()),
            )
            .await?
        }
        _ => super::fetch::cached(format!("az {:?}", env::var("PATH")), from_login()).await?,
    };
    let token = token.as_str().map(str::to_owned);
    token.ok_or_else(|| Error::new(ErrorKind::Provider, "Entra answered without an access token"))
}

async fn from_principal(url: &str, form: String) -> Result<(Value, Duration)> {
    let failed = |cause: String| {
        let advice = "Check AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.";
        Error::new(ErrorKind::Provider, format!("Entra gave no token: {cause}\n{advice}"))
    };
    let url = http::parse_url(url, "AZURE_AUTHORITY_HOST")?;
    let request = http::client_for(&url)?
        .post(url)
        .header("content-type", "application/x-www-form-urlencoded");
    let response =
        request.body(form).send().await.map_err(|error| failed(http::describe(error)))?;
    let body = http::read_body(response).await.map_err(|error| failed(error.to_string()))?;
    let answer = json::parse(&body).map_err(|_| failed(http::page_text(&body)))?;
    if !answer["access_token"].is_string() {
        let cause = format!(
            "{} {}",
            json::text(&answer["error"]),
            json::text(&answer["error_description"])
        );
        return Err(failed(text::brief(&cause, 400)));
    }
    let lifetime = json::plain(&answer["expires_in"]).parse().unwrap_or(300);
    Ok((answer["access_token"].clone(), Duration::from_secs(lifetime)))
}

async fn from_login() -> Result<(Value, Duration)> {
    let answer = super::fetch::ask_program(
        if cfg!(windows) { "az.cmd" } else { "az" },
        &["account", "get-access-token", "--scope", SCOPE, "--output", "json"],
        "no credentials for Azure. Set AZURE_API_KEY, run `az login`, or set AZURE_TENANT_ID, \
         AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.",
    )
    .await?;
    let left = answer["expires_on"]
        .as_i64()
        .map(|at| at.saturating_sub(jiff::Timestamp::now().as_second()));
    Ok((
        answer["accessToken"].clone(),
        Duration::from_secs(left.unwrap_or(300).try_into().unwrap_or(0)),
    ))
}
