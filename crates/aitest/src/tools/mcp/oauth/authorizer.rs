//! Holds one connection's token, and gets another when the server asks for it.

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::{Response, Url};
use rmcp::transport::auth::{AuthError, AuthorizationManager, WWWAuthenticateParams};

use super::grants::{AuthorizationServer, describe};
use super::login::LoginFile;
use super::settings::OAuth;
use crate::support::secrets;

/// New tokens for one request.
const MOST_RENEWALS: u32 = 4;

pub(crate) struct Authorizer {
    url: Url,
    settings: parking_lot::Mutex<Option<OAuth>>,
    /// The user's own header leaves no place for a token.
    pub(crate) has_header: bool,
    state: tokio::sync::Mutex<State>,
    awaits_redirect: AtomicBool,
}

#[derive(Default)]
struct State {
    manager: Option<AuthorizationManager>,
    is_from_login: bool,
    issuer: Option<String>,
    /// All that were asked of that issuer.
    scopes: Vec<String>,
}

/// A response that asks for a token, or for one with more scopes.
pub(crate) struct Challenge {
    header: Option<String>,
    /// `None` unless the token is valid, and not enough.
    missing_scopes: Option<Vec<String>>,
}

/// What has been tried for one request.
#[derive(Default)]
pub(crate) struct Renewals {
    count: u32,
    has_refreshed: bool,
    has_authorized: bool,
}

impl Challenge {
    pub(crate) fn names_scheme(&self) -> bool {
        self.header.is_some()
    }

    pub(crate) fn of(response: &Response, had_token: bool) -> Option<Self> {
        let headers = response.headers().get_all("www-authenticate").iter();
        let header = Vec::from_iter(headers.filter_map(|header| header.to_str().ok())).join(", ");
        let missing_scopes = match response.status().as_u16() {
            401 => None,
            403 if had_token || !header.is_empty() => {
                let named =
                    WWWAuthenticateParams::parse(&header, response.url()).scope.unwrap_or_default();
                Some(named.split_whitespace().map(str::to_owned).collect())
            }
            _ => return None,
        };
        Some(Self { header: Some(header).filter(|header| !header.is_empty()), missing_scopes })
    }
}

impl State {
    async fn token(&self) -> Result<Option<String>, String> {
        let Some(manager) = &self.manager else { return Ok(None) };
        match manager.get_access_token().await {
            Ok(token) => {
                secrets::register("access_token", &token);
                Ok(Some(token))
            }
            // The server's refusal then says where to get another.
            Err(AuthError::AuthorizationRequired) => Ok(None),
            Err(error) => Err(format!("its token cannot be renewed: {}", describe(error))),
        }
    }
}

impl Authorizer {
    pub(crate) fn new(url: Url, settings: Option<OAuth>, has_header: bool) -> Self {
        Self {
            url,
            settings: settings.into(),
            has_header,
            state: Default::default(),
            awaits_redirect: false.into(),
        }
    }

    pub(crate) fn take_callback_of(&self, latest: &OAuth) {
        if let Some(settings) = &mut *self.settings.lock() {
            settings.on_authorize = latest.on_authorize.clone();
        }
    }

    pub(crate) async fn token(&self) -> Result<Option<String>, String> {
        self.state.lock().await.token().await
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.state.try_lock().is_err()
    }

    pub(crate) fn awaits_redirect(&self) -> bool {
        self.awaits_redirect.load(Ordering::Relaxed)
    }

    pub(crate) async fn is_in_use(&self) -> bool {
        self.state.lock().await.manager.is_some()
    }

    /// Whether there is now a token that may do better than `refused`.
    pub(crate) async fn renew(
        &self,
        challenge: &Challenge,
        refused: Option<&str>,
        tried: &mut Renewals,
    ) -> Result<bool, String> {
        let mut state = self.state.lock().await;
        tried.count += 1;
        if self.has_header || tried.count > MOST_RENEWALS {
            return Ok(false);
        }
        // Another request, or another process, has renewed it meanwhile.
        if state.token().await?.is_some_and(|token| Some(&*token) != refused) {
            return Ok(true);
        }
        match (&challenge.missing_scopes, &state.manager) {
            (Some(missing), Some(_))
                if missing.iter().all(|scope| state.scopes.contains(scope)) =>
            {
                return Ok(false);
            }
            (None, _) if tried.has_authorized => return Ok(false),
            (None, Some(manager))
                if !std::mem::replace(&mut tried.has_refreshed, true)
                    && manager.refresh_token().await.is_ok() =>
            {
                return Ok(true);
            }
            _ => {}
        }
        let settings = self.settings.lock().clone();
        match settings
            .filter(|settings| settings.on_authorize.is_some() || settings.client_secret.is_some())
        {
            Some(settings) => {
                tried.has_authorized = true;
                let authorized = self.authorize(&settings, challenge, &mut state).await;
                authorized
                    .map(|()| true)
                    .map_err(|problem| format!("no token could be had for it: {problem}"))
            }
            None => self.take_login(challenge, &mut state).await,
        }
    }

    async fn authorize(
        &self,
        settings: &OAuth,
        challenge: &Challenge,
        state: &mut State,
    ) -> Result<(), String> {
        let mut server = AuthorizationServer::of(&self.url, challenge.header.as_deref()).await?;
        let mut scopes = server.first_scopes(settings).await;
        match &state.issuer {
            Some(issuer) if issuer == server.issuer() => {
                scopes.splice(..0, state.scopes.clone()).for_each(drop)
            }
            Some(issuer) if settings.client_id.is_some() => {
                return Err(format!(
                    "its authorization server has changed to {}, and the client is one of {issuer}",
                    server.issuer()
                ));
            }
            _ => {}
        }
        scopes.extend(challenge.missing_scopes.iter().flatten().cloned());
        let mut seen = std::collections::HashSet::new();
        scopes.retain(|scope| seen.insert(scope.clone()));
        if let Some(open_page) = &settings.on_authorize {
            // It stays set if a timeout drops this future.
            self.awaits_redirect.store(true, Ordering::Relaxed);
            let granted = server.grant_by_user(settings, &scopes, open_page).await;
            self.awaits_redirect.store(false, Ordering::Relaxed);
            granted?;
        } else {
            server.grant_to_client(settings, &scopes).await?;
        }
        *state = State {
            issuer: Some(server.issuer().to_owned()),
            manager: Some(server.manager),
            scopes,
            is_from_login: false,
        };
        Ok(())
    }

    async fn take_login(&self, challenge: &Challenge, state: &mut State) -> Result<bool, String> {
        let Some(file) =
            LoginFile::of(&self.url).filter(|file| !state.is_from_login && file.exists())
        else {
            return Ok(false);
        };
        let manager = file.manager(&self.url, challenge.header.as_deref()).await;
        let manager = manager.map_err(|problem| {
            format!("its login no longer holds: {problem}; run `aitest login {}` again", self.url)
        })?;
        *state = State { manager: Some(manager), is_from_login: true, ..State::default() };
        Ok(true)
    }

    /// What the user can do about a challenge that could not be met.
    pub(crate) async fn advice(&self, challenge: &Challenge) -> String {
        let (state, url) = (self.state.lock().await, &self.url);
        let missing = challenge.missing_scopes.as_ref().filter(|missing| !missing.is_empty());
        match (&state.manager, missing) {
            (None, _) if self.has_header => "check the Authorization header in the server's headers".into(),
            (None, _) => format!(
                "give it an Authorization header, or if it uses OAuth, run `aitest login {url}` or give it auth \
                 with on_authorize or a client_secret"
            ),
            (Some(_), Some(missing)) if state.is_from_login => {
                let mut scopes = LoginFile::of(url).map(|file| file.scopes()).unwrap_or_default();
                scopes.extend(missing.iter().cloned());
                scopes.sort();
                scopes.dedup();
                format!("the login lacks a scope; run `aitest login {url} --scope {:?}`", scopes.join(" "))
            }
            (Some(_), None) if state.is_from_login => format!("the token of the login was rejected; run `aitest login {url}` again"),
            (Some(_), Some(missing)) => format!("the token was rejected, though the scope {} was asked for; grant it to the client", missing.join(" ")),
            (Some(_), None) => "the token was rejected, and renewing it did not help; check the client's rights, and the audience that the server expects".into(),
        }
    }
}
