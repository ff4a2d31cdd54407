//! The tokens that `aitest login` keeps, in one file for each server.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};

use super::grants::{AuthorizationServer, describe};
use crate::record::store;
use crate::support::{files, json, limits, secrets};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Login {
    format_version: u32,
    client_secret: Option<String>,
    credentials: StoredCredentials,
}

#[derive(Clone)]
pub(super) struct LoginFile(PathBuf);

impl LoginFile {
    pub(super) fn of(server: &Url) -> Option<Self> {
        let name = json::digest(server.as_str().trim_end_matches('/'));
        Some(Self(dirs::config_dir()?.join("aitest").join("logins").join(format!("{name}.json"))))
    }

    pub(super) fn exists(&self) -> bool {
        self.0.exists()
    }

    pub(super) fn scopes(&self) -> Vec<String> {
        self.read().map(|login| login.credentials.granted_scopes).unwrap_or_default()
    }

    fn read(&self) -> Result<Login, String> {
        let text = files::read_text(&self.0, limits::TEXT_FILE_BYTES)
            .map_err(|error| error.to_string())?;
        store::read_text(&text, FORMAT)
            .map_err(|problem| format!("{} cannot be read: {problem}", self.0.display()))
    }

    fn write(&self, login: &Login) -> Result<(), String> {
        let write = || {
            let folder = self.0.parent().unwrap_or(&self.0);
            let mut builder = std::fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(folder)?;
            // A temporary file is private to its owner from the start.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(json::write_pretty(login).as_bytes())?;
            file.persist(&self.0).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(|error| format!("cannot write {}: {error}", self.0.display()))
    }

    /// A manager that takes its tokens from this file, and renews them there.
    pub(super) async fn manager(
        &self,
        server: &Url,
        challenge: Option<&str>,
    ) -> Result<AuthorizationManager, String> {
        let Login { client_secret, credentials, .. } = self.read()?;
        let found = AuthorizationServer::of(server, challenge).await?;
        if credentials.issuer.as_deref() != Some(found.issuer()) {
            return Err(format!("its authorization server is now {}", found.issuer()));
        }
        let mut client = OAuthClientConfig::new(credentials.client_id, server.as_str());
        client.client_secret =
            client_secret.inspect(|secret| secrets::register("client_secret", secret));
        let mut manager = found.manager;
        manager.configure_client(client).map_err(describe)?;
        manager.set_credential_store(self.clone());
        Ok(manager)
    }
}

#[async_trait::async_trait]
impl CredentialStore for LoginFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.read().map(|login| Some(login.credentials)).map_err(AuthError::CredentialStoreError)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let saved = self.read().and_then(|login| self.write(&Login { credentials, ..login }));
        saved.map_err(AuthError::CredentialStoreError)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        std::fs::remove_file(&self.0)
            .map_err(|error| AuthError::CredentialStoreError(error.to_string()))
    }

    /// A refresh token may work only once, and each worker of a suite has the same one.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.with_extension("lock");
        let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
        let locked =
            tokio::task::spawn_blocking(lock).await.map_err(std::io::Error::other).flatten();
        let file = locked.map_err(|error| AuthError::CredentialStoreError(error.to_string()))?;
        Ok(Some(CredentialRefreshGuard::new(file)))
    }
}

/// Has the user authorize us, and keeps the tokens. Gives their file and their scopes.
#[cfg(feature = "cli")]
pub(crate) async fn log_in(
    server: &Url,
    settings: &super::settings::OAuth,
    open_page: &crate::support::Callback<String, ()>,
) -> Result<(PathBuf, Vec<String>), String> {
    let file = LoginFile::of(server).ok_or("this user has no configuration folder; set HOME")?;
    let mut found = AuthorizationServer::of(server, None).await?;
    let granted = rmcp::transport::auth::InMemoryCredentialStore::new();
    found.manager.set_credential_store(granted.clone());
    let scopes = found.first_scopes(settings).await;
    let client = found.grant_by_user(settings, &scopes, open_page).await?;
    let credentials = granted.load().await.map_err(describe)?.ok_or("no token was granted")?;
    let scopes = credentials.granted_scopes.clone();
    file.write(&Login {
        format_version: FORMAT,
        client_secret: client.client_secret,
        credentials,
    })?;
    Ok((file.0, scopes))
}
