//! Finds a server's authorization server, and gets a token from it by one of the two grants.

use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, ClientCredentialsConfig,
    OAuthClientConfig,
};

use super::redirect::{RedirectListener, parameter};
use super::settings::OAuth;
use crate::support::{Callback, http, secrets, text};

const OFFLINE: &str = "offline_access";

pub(super) struct AuthorizationServer {
    pub(super) manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    resource: Url,
}

pub(super) fn describe(error: AuthError) -> String {
    text::brief(&text::causes(&error), 600)
}

impl AuthorizationServer {
    /// `challenge` is the `WWW-Authenticate` header of a refusal.
    pub(super) async fn of(resource: &Url, challenge: Option<&str>) -> Result<Self, String> {
        http::install_crypto();
        // A server under test is often inside a company's network.
        let manager = AuthorizationManager::new_allowing_private_addresses(resource.clone()).await;
        let mut manager = manager.map_err(describe)?;
        let metadata =
            manager.resolve_metadata_from_challenge(challenge).await.map_err(describe)?.metadata;
        manager.set_metadata(metadata.clone());
        Ok(Self { manager, metadata, resource: resource.clone() })
    }

    pub(super) fn issuer(&self) -> &str {
        self.metadata.issuer.as_ref().unwrap_or(&self.metadata.token_endpoint)
    }

    /// The scopes of the settings, or else those that the server asks for.
    pub(super) async fn first_scopes(&self, settings: &OAuth) -> Vec<String> {
        if settings.scopes.is_empty() {
            return self.manager.select_initial_scopes(&[]).await;
        }
        let mut scopes = settings.scopes.clone();
        let supported = self.metadata.scopes_supported.iter().flatten();
        scopes.extend(
            supported
                .filter(|scope| *scope == OFFLINE && !settings.scopes.contains(scope))
                .cloned(),
        );
        scopes
    }

    pub(super) async fn grant_to_client(
        &mut self,
        settings: &OAuth,
        scopes: &[String],
    ) -> Result<(), String> {
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: settings.client_id.clone().unwrap_or_default(),
            client_secret: settings.client_secret.clone().unwrap_or_default(),
            scopes: scopes.iter().filter(|scope| *scope != OFFLINE).cloned().collect(),
            resource: Some(self.resource.to_string()),
        };
        let methods = self.metadata.additional_fields.get("token_endpoint_auth_methods_supported");
        let takes_basic =
            methods.is_none_or(|methods| methods.to_string().contains("client_secret_basic"));
        self.manager.configure_client_credentials(&config).map_err(describe)?;
        let Err(error) = self.manager.exchange_client_credentials(&config).await else {
            return Ok(());
        };
        // The secret went in the body. A server that lists both ways may hold each client to one.
        if takes_basic {
            let mut only_basic = self.metadata.clone();
            only_basic.additional_fields.insert(
                "token_endpoint_auth_methods_supported".into(),
                ["client_secret_basic"].into(),
            );
            self.manager.set_metadata(only_basic);
            self.manager.configure_client_credentials(&config).map_err(describe)?;
            if self.manager.exchange_client_credentials(&config).await.is_ok() {
                return Ok(());
            }
        }
        Err(format!("{}; check the client's id, secret and scopes", describe(error)))
    }

    /// Gives the client that the token is for.
    pub(super) async fn grant_by_user(
        &mut self,
        settings: &OAuth,
        scopes: &[String],
        open_page: &Callback<String, ()>,
    ) -> Result<OAuthClientConfig, String> {
        let listener = RedirectListener::open(settings.redirect_port).await?;
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let client = self.client(settings, &listener.uri, &scopes).await?;
        let page = self.manager.get_authorization_url(&scopes).await.map_err(describe)?;
        let page = Url::parse(&page).ok().filter(|page| matches!(page.scheme(), "http" | "https"));
        let page = page.ok_or("its authorization endpoint is no web address")?;
        let state = parameter(&page, "state").unwrap_or_default();

        let opened = async { open_page(page.into()).await.map_err(|error| error.to_string()) };
        let ((), redirect) =
            tokio::try_join!(opened, async { Ok(listener.redirect(&state).await) })?;
        let Some(code) = parameter(&redirect, "code") else {
            let said = ["error", "error_description"].map(|name| parameter(&redirect, name));
            let said = Vec::from_iter(said.into_iter().flatten()).join(": ");
            return Err(format!("the authorization was refused ({})", text::brief(&said, 400)));
        };
        let issuer = parameter(&redirect, "iss");
        self.manager
            .exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref())
            .await
            .map_err(describe)?;
        Ok(client)
    }

    /// A client is registered for each login, since a server may hold it to its first scopes and port.
    async fn client(
        &mut self,
        settings: &OAuth,
        redirect_uri: &str,
        scopes: &[&str],
    ) -> Result<OAuthClientConfig, String> {
        let takes_documents =
            self.metadata.additional_fields.get("client_id_metadata_document_supported");
        let document =
            settings.client_metadata_url.as_ref().filter(|_| takes_documents == Some(&true.into()));
        let Some(id) = settings.client_id.as_ref().or(document) else {
            let registered = self.manager.register_client("aitest", redirect_uri, scopes).await;
            let client = registered.map_err(|error| {
                format!("{}; give the id of a client that is registered", describe(error))
            })?;
            client
                .client_secret
                .iter()
                .for_each(|secret| secrets::register("client_secret", secret));
            return Ok(client);
        };
        let mut client = OAuthClientConfig::new(id, redirect_uri);
        client.client_secret = settings.client_secret.clone();
        self.manager.configure_client(client.clone()).map_err(describe)?;
        Ok(client)
    }
}
