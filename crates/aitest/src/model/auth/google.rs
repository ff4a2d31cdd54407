//! Google tokens, from a service account's key file or from `gcloud`'s login.

use std::collections::HashMap;
use std::sync::Arc;

use gcp_auth::{
    ConfigDefaultCredentials, CustomServiceAccount, GCloudAuthorizedUser, TokenProvider,
};

use crate::support::runtime::PerProcess;
use crate::support::{env, http, text};
use crate::{Error, ErrorKind, Result};

type Account = Arc<dyn TokenProvider>;

pub(super) async fn token() -> Result<String> {
    let token = account().await?.token(&["https://www.googleapis.com/auth/cloud-platform"]).await;
    token.map(|token| token.as_str().to_owned()).map_err(|error| {
        let cause = text::causes(&error);
        Error::new(
            ErrorKind::Provider,
            format!("Google gave no token: {cause}. Check the credentials, or log in again."),
        )
    })
}

pub(in crate::model) async fn project() -> Result<Option<String>> {
    Ok(account().await?.project_id().await.ok().map(|project| project.to_string()))
}

/// Kept for the process, because each account caches and renews its own token.
async fn account() -> Result<Account> {
    static ACCOUNTS: PerProcess<tokio::sync::Mutex<HashMap<Option<String>, Account>>> =
        PerProcess::new();
    let key_file = env::var("GOOGLE_APPLICATION_CREDENTIALS");
    let mut accounts = ACCOUNTS.get(Default::default).lock().await;
    if let Some(account) = accounts.get(&key_file) {
        return Ok(account.clone());
    }
    http::install_crypto();
    let account: Account = if let Some(path) = &key_file {
        Arc::new(CustomServiceAccount::from_file(path).map_err(|error| {
            Error::config(format!(
                "GOOGLE_APPLICATION_CREDENTIALS is {path}, which is not a service account's key file: {}",
                text::causes(&error)
            ))
        })?)
    } else if let Ok(login) = ConfigDefaultCredentials::new().await {
        Arc::new(login)
    } else {
        Arc::new(GCloudAuthorizedUser::new().await.map_err(|_| {
            Error::config(
                "no credentials for Vertex AI. Set GOOGLE_APPLICATION_CREDENTIALS, run `gcloud auth \
                 application-default login`, or give an access token as api_key.",
            )
        })?)
    };
    accounts.insert(key_file, account.clone());
    Ok(account)
}
