//! The one place where records become stored JSON, and are read back.
//!
//! A stored document is an object with `format_version`. Secrets are scrubbed from it, and each image
//! is kept once, in `images` under its hash. A reader ignores keys that it does not know, and refuses
//! a version that is newer than its own.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;
use crate::support::big_integers;
use crate::support::json::{self, Object};
use crate::support::secrets;

const VERSION: &str = "format_version";
const IMAGES: &str = "images";
const DATA: &str = "base64";
const HASH: &str = "image_hash";

pub(crate) fn write(document: &impl Serialize, version: u32) -> Value {
    let mut body = json::value(document);
    let mut images = Object::new();
    swap_images(&mut body, DATA, HASH, &mut |data| {
        let hash = json::digest(data);
        images.entry(&hash).or_insert_with(|| data.into());
        Some(hash)
    });
    json::map_strings(&mut body, &secrets::scrub);
    let mut stored = Object::from_iter([(VERSION.to_owned(), version.into())]);
    if let Value::Object(fields) = body {
        stored.extend(fields);
    }
    if !images.is_empty() {
        images.sort_keys();
        stored.insert(IMAGES.to_owned(), images.into());
    }
    stored.into()
}

/// The text of [`write`] on one line. Most documents hold no secret and no image, and take one pass.
pub(crate) fn write_line(document: &impl Serialize, version: u32) -> String {
    #[derive(Serialize)]
    struct Versioned<T> {
        format_version: u32,
        #[serde(flatten)]
        document: T,
    }
    match serde_json::to_string(&Versioned { format_version: version, document }) {
        Ok(line) if !line.contains(DATA) && !secrets::any_in_json(&line) => {
            big_integers::unmark(line).into()
        }
        _ => json::write(&write(document, version)),
    }
}

/// [`parse`] and [`read`]. A sound document of a known version with no image takes one pass.
pub(crate) fn read_text<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T, String> {
    if version_at_start(text).is_some_and(|version| (1..=newest).contains(&version))
        && !text.contains(HASH)
        && !big_integers::may_be_in(text)
        && let Ok(document) = serde_json::from_str(text)
    {
        return Ok(document);
    }
    read(parse(text)?, newest)
}

fn version_at_start(text: &str) -> Option<u32> {
    let (key, rest) = text.strip_prefix('{')?.split_once(':')?;
    let version = rest.split_once(',')?.0.trim().parse().ok()?;
    (key.trim().trim_matches('"') == VERSION).then_some(version)
}

/// Reads a document of `newest` or an earlier version. The error says what is wrong, and where.
pub(crate) fn read<T: DeserializeOwned>(mut stored: Value, newest: u32) -> Result<T, String> {
    match stored[VERSION].as_u64() {
        Some(version) if version > newest.into() => {
            return Err(format!(
                "it has format {version}, and this aitest reads up to format {newest}; upgrade aitest"
            ));
        }
        Some(1..) => {}
        _ if stored[VERSION].is_null() => return Err(format!("it has no {VERSION}")),
        _ => return Err(format!("its {VERSION} is not a whole number from 1")),
    }
    if let Some(images) = stored.as_object_mut().and_then(|fields| fields.remove(IMAGES)) {
        swap_images(&mut stored, HASH, DATA, &mut |hash| images[hash].as_str().map(str::to_owned));
    }
    json::read(stored)
}

/// Parses a stored file, naming the usual ways in which one is damaged.
pub(crate) fn parse(text: &str) -> Result<Value, String> {
    json::parse_stored(text).map_err(|error| {
        match text.lines().position(|l| l.starts_with("<<<<<<<")) {
            Some(index) => format!("it has a merge conflict at line {}", index + 1),
            None if text.starts_with("version https://git-lfs") => {
                "it is a Git LFS pointer".to_owned()
            }
            None if text.trim().is_empty() => "it is empty".to_owned(),
            None if text.trim_start().starts_with('<') => "it is HTML or XML, not JSON".to_owned(),
            None => format!("it is not valid JSON: {error}"),
        }
    })
}

/// For `#[serde(with)]`. A `Run` has no `Serialize` of its own, which would let users store secrets.
pub(crate) mod runs {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::record::Run;

    pub(crate) fn serialize<S: Serializer>(runs: &[Run], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(runs.iter().map(|run| &run.0))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Run>, D::Error> {
        Ok(Vec::deserialize(from)?.into_iter().map(Run).collect())
    }
}

fn swap_images(
    value: &mut Value,
    from: &str,
    to: &str,
    swap: &mut impl FnMut(&str) -> Option<String>,
) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| swap_images(item, from, to, swap)),
        Value::Object(fields) => {
            let is_image = fields.contains_key("media_type") && !fields.contains_key(to);
            let old = fields.get(from).and_then(Value::as_str).filter(|_| is_image);
            if let Some(new) = old.and_then(&mut *swap) {
                fields.shift_remove(from);
                fields.insert(to.to_owned(), new.into());
            }
            // JSON from a model or a tool may look like one of our images, but must be stored unchanged.
            let ours =
                fields.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "arguments" | "value"));
            for (_, item) in ours {
                swap_images(item, from, to, swap);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::arbitrary::{any_json, any_text, for_all};

    #[test]
    fn one_pass_writes_and_reads_what_two_would() {
        for_all(128, (any_json(), any_text(), 0..4), |(data, words, kind)| {
            let secret = format!("stored-{words}-secret");
            secrets::register("stored", &secret);
            let special = match kind {
                0 => json!(null),
                1 => json!({"media_type": "image/png", "base64": "AAAA"}),
                2 => json!({secret.clone(): 1}),
                _ => json!(json!([secret]).to_string()),
            };
            let document = json!({"data": data, "special": special});

            let line = write_line(&document, 1);

            assert_eq!(line, write(&document, 1).to_string());
            assert!(!line.contains("-secret"), "{line}");
            assert_eq!(read_text::<Value>(&line, 1), read(parse(&line).unwrap(), 1));
            assert!(read_text::<Value>(&write_line(&document, 2), 1).is_err());
        });
    }
}
