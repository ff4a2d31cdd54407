//! Google tokens, from a service account's key file or from `gcloud`'s login.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gcp_auth::{ConfigDefaultCredentials, CustomServiceAccount, TokenProvider};
use serde_json::Value;

use crate::support::runtime::PerProcess;
use crate::support::{env, http, json, text};
use crate::{Error, ErrorKind, Result};

const ADVICE: &str = "no credentials for Vertex AI. Set GOOGLE_APPLICATION_CREDENTIALS, run `gcloud auth \
                      application-default login`, or give an access token as api_key.";

type Account = Arc<dyn TokenProvider>;

pub(super) async fn token() -> Result<String> {
    let failed = |cause: &str| {
        let advice = "Check the credentials, or log in again.";
        Error::new(ErrorKind::Provider, format!("Google gave no token: {cause}. {advice}"))
    };
    let Some(account) = account().await? else {
        let token = login().await?["credential"]["access_token"].as_str().map(str::to_owned);
        return token.ok_or_else(|| failed("`gcloud` printed none"));
    };
    let token = account.token(&["https://www.googleapis.com/auth/cloud-platform"]).await;
    token.map(|token| token.as_str().to_owned()).map_err(|error| failed(&text::causes(&error)))
}

pub(in crate::model) async fn project() -> Result<Option<String>> {
    Ok(match account().await? {
        Some(account) => account.project_id().await.ok().map(|project| project.to_string()),
        None => login().await?["configuration"]["properties"]["core"]["project"]
            .as_str()
            .map(str::to_owned),
    })
}

/// `gcloud` hands out a token that may be nearly an hour old, and only this command says when it ends.
async fn login() -> Result<Value> {
    let ask = async {
        let program = if cfg!(windows) { "gcloud.cmd" } else { "gcloud" };
        let arguments = ["config", "config-helper", "--format=json", "--quiet"];
        let answer = super::fetch::ask_program(program, &arguments, ADVICE).await?;
        let expiry = json::text(&answer["credential"]["token_expiry"]).parse::<jiff::Timestamp>();
        let lifetime = expiry.map_or(Duration::from_secs(300), |at| {
            at.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default()
        });
        Ok((answer, lifetime))
    };
    super::fetch::cached(format!("gcloud {:?}", env::var("PATH")), ask).await
}

/// The account of a credentials file. It is kept for the process, because it renews its own token.
async fn account() -> Result<Option<Account>> {
    static ACCOUNTS: PerProcess<tokio::sync::Mutex<HashMap<Option<String>, Option<Account>>>> =
        PerProcess::new();
    let key_file = env::var("GOOGLE_APPLICATION_CREDENTIALS");
    let mut accounts = ACCOUNTS.get(Default::default).lock().await;
    if let Some(account) = accounts.get(&key_file) {
        return Ok(account.clone());
    }
    http::install_crypto();
    let account: Option<Account> = match &key_file {
        Some(path) => Some(Arc::new(CustomServiceAccount::from_file(path).map_err(|error| {
            Error::config(format!(
                "GOOGLE_APPLICATION_CREDENTIALS is {path}, which is not a service account's key file: {}",
                text::causes(&error)
            ))
        })?)),
        None => ConfigDefaultCredentials::new().await.ok().map(|file| Arc::new(file) as Account),
    };
    accounts.insert(key_file, account.clone());
    Ok(account)
}
