//! What a provider's error means, by its status and its body.

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::ErrorKind;
use crate::record::Failure;
use crate::support::json::{self, items, text};
use crate::support::text::{brief, regex};
use crate::support::{duration, http};

/// The failure that a status alone stands for. Injected faults use it too, so they act as real ones do.
pub(crate) fn http_failure(status: u16, message: &str) -> Failure {
    Failure {
        message: format!("HTTP {status}: {message}"),
        status: Some(status),
        transient: matches!(status, 408 | 409 | 429 | 500..),
        fatal: matches!(status, 300..=399 | 401 | 403 | 404).then_some(ErrorKind::Provider),
        ..Failure::default()
    }
}

/// The error object of a body. Gemini's OpenAI route wraps it in an array, and Bedrock does not wrap it.
fn error_of(body: &Value) -> &Value {
    let body = items(body).first().unwrap_or(body);
    [&body["error"], &body["choices"][0]["error"]]
        .into_iter()
        .find(|error| has_content(error))
        .unwrap_or(body)
}

fn has_content(error: &Value) -> bool {
    error.as_object().is_some_and(|fields| !fields.is_empty()) || !text(error).is_empty()
}

/// The status that an error inside a 200 stands for.
pub(super) fn hidden_status(body: &Value) -> Option<u16> {
    let error = error_of(body);
    if std::ptr::eq(error, items(body).first().unwrap_or(body)) {
        return None;
    }
    let number = ["code", "status"].iter().find_map(|key| json::plain(&error[key]).parse().ok());
    let name = format!("{} {}", text(&error["type"]), text(&error["code"]));
    let named =
        [("rate_limit", 429), ("authentication", 401), ("invalid_api_key", 401), ("invalid_", 400)];
    let named = named.iter().find(|(part, _)| name.contains(part)).map(|(_, status)| *status);
    Some(number.filter(|status| (400..600).contains(status)).or(named).unwrap_or(502))
}

/// Azure refuses a filtered prompt with a 400, which is a refusal and not an outage.
pub(super) fn is_filtered(body: &Value) -> bool {
    let error = error_of(body);
    matches!(text(&error["code"]), "content_filter" | "content_policy_violation")
        || error["innererror"]["code"] == "ResponsibleAIPolicyViolation"
}

pub(super) fn message(body: &Value, raw: &str) -> String {
    let error = error_of(body);
    let words = [error, &error["message"], &error["Message"], &error["detail"]]
        .into_iter()
        .find_map(Value::as_str);
    let words = words.map_or_else(|| http::page_text(raw), |words| brief(words, 1_000));
    if words.is_empty() { "no message".into() } else { words }
}

pub(super) fn classify(status: u16, headers: &HeaderMap, body: &Value, message: &str) -> Failure {
    let error = error_of(body);
    let mut failure = http_failure(status, message);
    match http::header(headers, "x-should-retry") {
        Some("true") => failure.transient = true,
        Some("false") => failure.transient = false,
        _ => {}
    }
    if status == 402 || is_out_of_quota(error) {
        failure.fatal = Some(ErrorKind::RateLimit);
    } else if items(&error["details"]).iter().any(|detail| detail["reason"] == "API_KEY_INVALID") {
        failure.fatal = Some(ErrorKind::Provider);
    }
    failure.transient &= failure.fatal.is_none();
    failure.retry_after_ms = retry_after_ms(headers, error);
    failure
}

fn is_out_of_quota(error: &Value) -> bool {
    let final_code = regex!(
        r"^(insufficient_quota|credit_balance_exhausted|billing_error|enforced_spend_limit_reached|(organization|project)_(spend|usage)_limit_exceeded)$"
    );
    let codes = [&error["type"], &error["code"], &error["details"]["error_code"]];
    let mut violations =
        items(&error["details"]).iter().flat_map(|detail| items(&detail["violations"]));
    codes.iter().any(|code| final_code.is_match(text(code)))
        || violations.any(|quota| {
            text(&quota["quotaId"]).contains("PerDay") || json::plain(&quota["quotaValue"]) == "0"
        })
        || regex!(r"credit balance is too low|\blimit: 0\b").is_match(text(&error["message"]))
}

fn retry_after_ms(headers: &HeaderMap, error: &Value) -> Option<f64> {
    let number = |name| http::header(headers, name)?.trim().parse::<f64>().ok();
    let date = || {
        let at = jiff::fmt::rfc2822::parse(http::header(headers, "retry-after")?).ok()?;
        Some(at.timestamp().duration_since(jiff::Timestamp::now()).as_millis_f64())
    };
    let in_body = || {
        let mut delays =
            items(&error["details"]).iter().filter_map(|detail| detail.get("retryDelay"));
        duration::parse(delays.next()?).ok().map(duration::to_ms)
    };
    let candidates =
        [number("retry-after-ms"), number("retry-after").map(|s| s * 1000.0), date(), in_body()];
    candidates.into_iter().flatten().find(|ms| ms.is_finite() && *ms >= 0.0).map(|ms| ms.min(1e12))
}
