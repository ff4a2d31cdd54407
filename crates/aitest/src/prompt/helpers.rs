//! The template helpers that make values up: `faker`, `randomValue` and `now`.

use std::collections::BTreeMap;

use fake::Fake;
use fake::faker::{
    address, company, creditcard, currency, internet, job, lorem, name, phone_number,
};

use crate::Result;
use crate::support::text::{self, regex};

type Make = fn(&Arguments) -> Result<String, String>;

pub(super) const ALL: [(&str, Make); 3] =
    [("faker", faker), ("randomValue", random_value), ("now", now)];

pub(super) struct Arguments {
    pub(super) first: Option<String>,
    pub(super) named: BTreeMap<String, String>,
}

impl Arguments {
    fn take<const N: usize>(&self, known: [&str; N]) -> Result<[Option<&str>; N], String> {
        match self.named.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                Err(format!("it has no option {name:?}; its options are {}", text::list(known)))
            }
            None => Ok(known.map(|name| self.named.get(name).map(String::as_str))),
        }
    }
}

impl std::fmt::Display for Arguments {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let named = self.named.iter().map(|(name, value)| format!("{name}={value}"));
        f.write_str(&self.first.iter().cloned().chain(named).collect::<Vec<_>>().join(" "))
    }
}

type Faker = fn() -> String;

const FAKES: [(&str, Faker); 26] = [
    ("Name.first_name", || name::en::FirstName().fake()),
    ("Name.last_name", || name::en::LastName().fake()),
    ("Name.full_name", || name::en::Name().fake()),
    ("Name.name", || name::en::Name().fake()),
    ("Name.prefix", || name::en::Title().fake()),
    ("Name.suffix", || name::en::Suffix().fake()),
    ("Address.street", || address::en::StreetName().fake()),
    ("Address.street_name", || address::en::StreetName().fake()),
    ("Address.street_number", || address::en::BuildingNumber().fake()),
    ("Address.city", || address::en::CityName().fake()),
    ("Address.state", || address::en::StateName().fake()),
    ("Address.postcode", || address::en::PostCode().fake()),
    ("Address.country", || address::en::CountryName().fake()),
    ("Phone.number", || phone_number::en::PhoneNumber().fake()),
    ("Internet.email", || internet::en::SafeEmail().fake()),
    ("Internet.username", || internet::en::Username().fake()),
    ("Internet.ipv4", || internet::en::IPv4().fake()),
    ("Internet.ipv6", || internet::en::IPv6().fake()),
    ("Company.name", || company::en::CompanyName().fake()),
    ("Company.profession", || job::en::Title().fake()),
    ("Lorem.word", || lorem::en::Word().fake()),
    ("Lorem.sentence", || lorem::en::Sentence(4..10).fake()),
    ("Lorem.paragraph", || lorem::en::Paragraph(2..5).fake()),
    ("Finance.credit_card", || creditcard::en::CreditCardNumber().fake()),
    ("Finance.currency", || currency::en::CurrencyCode().fake()),
    ("Misc.uuid", uuid),
];

fn faker(arguments: &Arguments) -> Result<String, String> {
    arguments.take([])?;
    let asked = arguments.first.as_deref().unwrap_or_default();
    let plain = |kind: &str| kind.to_lowercase().replace('_', "");
    let kinds = FAKES.map(|(kind, _)| kind);
    let found = FAKES.iter().find(|(kind, _)| plain(kind) == plain(asked));
    found.map(|(_, make)| make()).ok_or_else(|| {
        format!(
            "{asked:?} is unknown.{} The kinds are {}",
            text::did_you_mean(asked, kinds),
            text::list(kinds)
        )
    })
}

fn uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn random_value(arguments: &Arguments) -> Result<String, String> {
    let [kind, length, uppercase] = arguments.take(["type", "length", "uppercase"])?;
    let length = length.unwrap_or("10").parse().ok().filter(|length| (1..=10_000).contains(length));
    let length: usize = length.ok_or("length must be a whole number from 1 to 10000")?;
    let draw = |alphabet: &[u8]| {
        (0..length).map(|_| char::from(alphabet[rand::random_range(0..alphabet.len())])).collect()
    };
    let symbols = b"0123456789abcdefghijklmnopqrstuvwxyz";
    let value: String = match &*kind
        .or(arguments.first.as_deref())
        .unwrap_or("ALPHANUMERIC")
        .to_uppercase()
    {
        "UUID" => uuid(),
        "ALPHANUMERIC" => draw(symbols),
        "ALPHABETIC" => draw(&symbols[10..]),
        "NUMERIC" => draw(&symbols[..10]),
        "HEXADECIMAL" => draw(&symbols[..16]),
        other => {
            return Err(format!(
                "the type {other:?} is unknown; use UUID, ALPHANUMERIC, ALPHABETIC, NUMERIC or HEXADECIMAL"
            ));
        }
    };
    Ok(if uppercase == Some("true") { value.to_uppercase() } else { value })
}

fn now(arguments: &Arguments) -> Result<String, String> {
    let [format, offset, zone] = arguments.take(["format", "offset", "timezone"])?;
    let zone = zone.unwrap_or("UTC");
    let mut now = jiff::Timestamp::now()
        .in_tz(zone)
        .map_err(|_| format!("the timezone {zone:?} is unknown"))?;
    if let Some(offset) = offset {
        let moved = offset.parse::<jiff::Span>().and_then(|span| now.checked_add(span));
        now = moved.map_err(|_| {
            format!("the offset {offset:?} is not a span such as \"3 days\" or \"-2 hours\"")
        })?;
    }
    let format = match format.or(arguments.first.as_deref()) {
        None => "%Y-%m-%dT%H:%M:%S%:z".to_owned(),
        Some("unix") => return Ok(now.timestamp().as_second().to_string()),
        Some("epoch") => return Ok(now.timestamp().as_millisecond().to_string()),
        Some(format) if format.contains('%') => format.to_owned(),
        Some(format) => strftime_of(format)?,
    };
    jiff::fmt::strtime::format(&format, &now)
        .map_err(|error| format!("the format is not valid: {error}"))
}

/// From a pattern such as `yyyy-MM-dd`.
fn strftime_of(pattern: &str) -> Result<String, String> {
    let tokens = regex!(r"'[^']*'|y+|Y+|D+|M+|d+|E+|H+|h+|m+|s+|S+|X+|(?s:.)").find_iter(pattern);
    let translated = tokens.map(|token| {
        Ok(match token.as_str() {
            "yyyy" => "%Y",
            "yy" => "%y",
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "dd" => "%d",
            "d" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "HH" => "%H",
            "H" => "%-H",
            "hh" => "%I",
            "h" => "%-I",
            "mm" => "%M",
            "ss" => "%S",
            "SSS" => "%3f",
            "a" => "%p",
            "z" => "%Z",
            "Z" => "%z",
            "XXX" => "%:z",
            "T" => "T",
            letters if letters.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                return Err(format!(
                    "{letters:?} means nothing in a format such as \"yyyy-MM-dd \
                     HH:mm:ss\"; quote literal text with '"
                ));
            }
            literal => literal.trim_matches('\''),
        })
    });
    translated.collect()
}
