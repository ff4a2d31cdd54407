//! What a provider's error means, by its status and its body.

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::ErrorKind;
use crate::record::Failure;
use crate::support::json::{self, items, text};
use crate::support::text::{brief, regex};
use crate::support::{duration, http};
use crate::wire::WireFormat;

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
    std::iter::once(body)
        .chain(items(&body["choices"]))
        .map(|part| &part["error"])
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
    let named = [
        ("rate_limit", 429),
        ("authentication", 401),
        ("invalid_api_key", 401),
        ("permission_error", 403),
        ("not_found_error", 404),
        ("invalid_", 400),
    ];
    let named = named.iter().find(|(part, _)| name.contains(part)).map(|(_, status)| *status);
    let otherwise = if is_filtered(body) { 400 } else { 502 };
    Some(number.filter(|status| (400..600).contains(status)).or(named).unwrap_or(otherwise))
}

/// A filter's verdict comes as a 400 or a 403, but is a refusal and not an outage.
pub(crate) fn is_filtered(body: &Value) -> bool {
    let error = error_of(body);
    let is_verdict = match text(&error["code"]) {
        "content_filter"
        | "content_policy_violation"
        | "image_content_policy_violation"
        | "bio_policy"
        | "cyber_policy"
        | "misalignment_policy_violation" => true,
        // OpenAI's code for a flagged prompt, which other hosts use for any bad request.
        "invalid_prompt" => text(&error["message"]).contains("flagged"),
        _ => false,
    };
    is_verdict
        || error["innererror"]["code"] == "ResponsibleAIPolicyViolation"
        || error["metadata"]["flagged_input"].is_string()
}

/// Some hosts answer with an error when they cannot read what their model wrote.
pub(super) fn is_malformed_call(body: &Value) -> bool {
    let error = error_of(body);
    // Ollama, llama.cpp and Bedrock give this no code.
    let unread = regex!(
        r"(?i)error parsing tool call|failed to parse tool call|produced invalid sequence as part of ToolUse"
    );
    matches!(
        text(&error["code"]),
        "tool_use_failed" | "output_parse_failed" | "json_validate_failed"
    ) || words_of(error).is_some_and(|words| unread.is_match(words))
}

pub(super) fn message(body: &Value, raw: &str) -> String {
    let error = error_of(body);
    let words = words_of(error).map_or_else(|| http::page_text(raw), |words| brief(words, 1_000));
    // OpenRouter says only that a provider failed, and attaches that provider's answer.
    match &error["metadata"]["raw"] {
        Value::Null if words.is_empty() => "no message".into(),
        Value::Null => words,
        attached => {
            let raw = json::plain(attached);
            format!("{words}: {}", message(&json::parse(&raw).unwrap_or_default(), &raw))
        }
    }
}

fn words_of(error: &Value) -> Option<&str> {
    [error, &error["message"], &error["Message"], &error["detail"]]
        .into_iter()
        .find_map(Value::as_str)
}

pub(super) fn classify(
    wire: WireFormat,
    status: u16,
    headers: &HeaderMap,
    body: &Value,
    message: &str,
) -> Failure {
    let error = error_of(body);
    let mut failure = http_failure(status, message);
    if is_filtered(body) {
        return Failure { transient: false, fatal: None, ..failure };
    }
    if wire == WireFormat::Gemini {
        failure.transient = matches!(status, 408 | 429 | 500 | 502..=504 | 529);
    }
    match http::header(headers, "x-should-retry") {
        Some("true") => failure.transient = true,
        Some("false") => failure.transient = false,
        _ => {}
    }
    if status == 402 || is_out_of_quota(error) {
        failure.fatal = Some(ErrorKind::RateLimit);
    } else if is_bad_key(error) {
        failure.fatal = Some(ErrorKind::Provider);
    }
    failure.transient &= failure.fatal.is_none();
    failure.retry_after_ms = retry_after_ms(headers, error);
    failure
}

/// Google and xAI reject a key with a 400, and xAI gives it no code.
fn is_bad_key(error: &Value) -> bool {
    items(&error["details"]).iter().any(|detail| detail["reason"] == "API_KEY_INVALID")
        || text(error).starts_with("Incorrect API key")
}

fn is_out_of_quota(error: &Value) -> bool {
    // Anthropic and xAI give these no code of their own.
    let final_words = regex!(
        r"credit balance is too low|reached your specified \w* ?API usage limits|used all available credits|\blimit: 0\b"
    );
    let final_code = regex!(
        r"^(insufficient_quota|credit_balance_exhausted|billing_error|billing_hard_limit_reached|\w*(spend|usage)_limit_(reached|exceeded))$"
    );
    let codes =
        [&error["type"], &error["code"], &error["error_code"], &error["details"]["error_code"]];
    let mut violations =
        items(&error["details"]).iter().flat_map(|detail| items(&detail["violations"]));
    codes.iter().any(|code| final_code.is_match(text(code)))
        || violations.any(|quota| {
            text(&quota["quotaId"]).contains("PerDay") || json::plain(&quota["quotaValue"]) == "0"
        })
        || words_of(error).is_some_and(|words| final_words.is_match(words))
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
