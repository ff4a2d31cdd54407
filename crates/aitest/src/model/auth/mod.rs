//! Credentials. Only sources that the user set up are read: no metadata address is ever probed.

#[cfg(feature = "bedrock")]
mod aws;
mod azure;
mod fetch;
pub(super) mod google;

use reqwest::header::HeaderValue;

use crate::Result;
use crate::support::{http, secrets};

pub(super) enum Auth {
    None,
    Header(&'static str, HeaderValue),
    Entra,
    Google,
    Aws { region: String },
}

impl Auth {
    pub(super) async fn apply(&self, request: &mut reqwest::Request) -> Result<()> {
        let bearer = |token: String| {
            secrets::register("access_token", &token);
            http::header_value(&format!("Bearer {token}"), "the access token")
        };
        let (name, value) = match self {
            Self::None => return Ok(()),
            Self::Header(name, _) if request.headers().contains_key(*name) => return Ok(()),
            Self::Header(name, value) => (*name, value.clone()),
            Self::Entra | Self::Google | Self::Aws { .. }
                if request.headers().contains_key("authorization") =>
            {
                return Ok(());
            }
            Self::Entra => ("authorization", bearer(azure::token().await?)?),
            Self::Google => ("authorization", bearer(google::token().await?)?),
            #[cfg(feature = "bedrock")]
            Self::Aws { region } => return aws::sign(request, region).await,
            #[cfg(not(feature = "bedrock"))]
            Self::Aws { .. } => {
                return Err(crate::Error::config(
                    "signed Bedrock requests need aitest's `bedrock` feature. Turn it on, or set \
                     AWS_BEARER_TOKEN_BEDROCK.",
                ));
            }
        };
        request.headers_mut().insert(name, value);
        Ok(())
    }
}
