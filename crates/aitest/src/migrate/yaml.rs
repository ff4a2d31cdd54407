//! Reads a suite's YAML. Every scalar stays the text that was written, as in agent-benchmark.

use std::fmt;
use std::path::Path;
use std::rc::Rc;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::node::{Node, Shape};
use crate::Result;
use crate::support::text::regex;
use crate::support::{files, limits, yaml};

pub(super) fn read(path: &Path) -> Result<Node> {
    let text = yaml::repair::pasted_suite(&files::read_text(path, limits::TEXT_FILE_BYTES)?);
    let root: Spanned<Raw> = yaml::read(&text, path, 0)?;
    Ok(convert(String::new(), root, &text, &Rc::from(path)))
}

fn convert(key: String, raw: Spanned<Raw>, text: &str, file: &Rc<Path>) -> Node {
    let span = raw.defined.span();
    let shape = match raw.value {
        Raw::Null => Shape::Null,
        Raw::Text(value) => Shape::Text(value.into()),
        Raw::Typed(value) => {
            let written = span
                .byte_offset()
                .zip(span.byte_len())
                .and_then(|(start, length)| text.get(start as usize..(start + length) as usize))
                .map(str::trim)
                .filter(|written| regex!(r"^[\w.+-]+$").is_match(written));
            Shape::Text(written.map_or(value, str::to_owned).into())
        }
        Raw::List(items) => Shape::List(
            items.into_iter().map(|item| convert(String::new(), item, text, file)).collect(),
        ),
        Raw::Table(entries) => Shape::Table(
            entries.into_iter().map(|(key, item)| convert(key, item, text, file)).collect(),
        ),
    };
    Node::new(file.clone(), raw.referenced.line().max(1), key, shape)
}

enum Raw {
    Null,
    Text(String),
    /// A number or a boolean, which may have been written otherwise: `1.10`, `007`, `True`.
    Typed(String),
    List(Vec<Spanned<Raw>>),
    Table(Vec<(String, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! visit_typed {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Raw, E> {
            Ok(Raw::Typed(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or a table")
    }

    visit_typed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    visit_typed!(visit_i128: i128, visit_u128: u128);

    fn visit_unit<E: de::Error>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Raw, E> {
        Ok(Raw::Text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Raw, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Raw::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Raw, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = table.next_key::<String>()? {
            entries.push((key, table.next_value()?));
        }
        Ok(Raw::Table(entries))
    }
}
