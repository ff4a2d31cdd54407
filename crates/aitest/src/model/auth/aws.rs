//! Signature Version 4, with keys from the environment or from a named profile.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;

use crate::support::{env, http, json, secrets};
use crate::{Error, Result};

const ADVICE: &str = "no credentials for Bedrock. Set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and \
                      AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.";

pub(super) async fn sign(request: &mut reqwest::Request, region: &str) -> Result<()> {
    let unsignable = |error: &dyn std::fmt::Display| {
        Error::config(format!("cannot sign the Bedrock request: {error}"))
    };
    let identity = credentials().await?.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("bedrock")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()
        .map_err(|error| unsignable(&error))?;
    let headers = request
        .headers()
        .iter()
        .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let body =
        SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
    let signed = SignableRequest::new("POST", request.url().as_str(), headers, body)
        .and_then(|signable| aws_sigv4::http_request::sign(signable, &parameters.into()))
        .map_err(|error| unsignable(&error))?;
    for header in signed.into_parts().0.into_parts().0 {
        request
            .headers_mut()
            .insert(header.name(), http::header_value(header.value(), "an AWS credential")?);
    }
    Ok(())
}

async fn credentials() -> Result<Credentials> {
    let from_environment =
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(env::var);
    let [id, secret, session] = match (from_environment, env::var("AWS_PROFILE")) {
        (keys @ [Some(_), Some(_), _], _) => keys,
        (_, None) => return Err(Error::config(ADVICE)),
        // The AWS command line knows every kind of profile: single sign-on, roles and helpers.
        (_, Some(profile)) => {
            let export = async {
                let arguments = ["configure", "export-credentials", "--profile", &profile];
                Ok((
                    super::fetch::ask_program("aws", &arguments, ADVICE).await?,
                    Duration::from_secs(600),
                ))
            };
            let keys = super::fetch::cached(format!("aws {profile}"), export).await?;
            ["AccessKeyId", "SecretAccessKey", "SessionToken"]
                .map(|name| keys.get(name).filter(|v| v.is_string()).map(json::plain))
        }
    };
    for value in [&secret, &session].into_iter().flatten() {
        secrets::register("aws", value);
    }
    let (id, secret) = id.zip(secret).ok_or_else(|| Error::config(ADVICE))?;
    Ok(Credentials::new(id, secret, session, None, "aitest"))
}
