//! The price table that `scripts/update-prices` writes. It stays text until a model is looked up.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::record::Usage;
use crate::support::runtime::PerProcess;
use crate::support::text::regex;

const TABLE: &str = include_str!("table.json");

#[derive(Deserialize)]
struct Table<'a> {
    #[serde(borrow)]
    providers: HashMap<&'a str, PriceList<'a>>,
}

#[derive(Deserialize)]
struct PriceList<'a> {
    /// The providers whose prices hold for a model that this one does not list.
    fallbacks: Vec<&'a str>,
    #[serde(borrow)]
    models: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Entry {
    name: NameRule,
    /// The last one that applies is taken, and else the first.
    prices: Vec<Price>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum NameRule {
    Equals(String),
    StartsWith(String),
    EndsWith(String),
    Contains(String),
    Regex(String),
    Any(Vec<NameRule>),
    All(Vec<NameRule>),
    Not(Box<NameRule>),
}

/// Dollars per million tokens.
#[derive(Deserialize)]
struct Price {
    since: Option<Date>,
    /// From and until, in UTC.
    hours: Option<(Time, Time)>,
    input: Option<Rate>,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    output: Option<Rate>,
    reasoning: Option<Rate>,
    thousand_requests: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Rate {
    Flat(f64),
    /// The base, and the rates of requests whose input is above so many tokens.
    Tiered(f64, Vec<(u64, f64)>),
}

pub(super) fn cost(provider: &str, model: &str, usage: Usage, at: Timestamp) -> Option<f64> {
    type Found = HashMap<(String, String), Option<Arc<Entry>>>;
    static FOUND: PerProcess<Mutex<Found>> = PerProcess::new();
    let mut found = FOUND.get(Default::default).lock();
    let entry = found
        .entry((provider.to_owned(), model.to_lowercase()))
        .or_insert_with_key(|(provider, model)| find(provider, model).map(Arc::new))
        .as_ref()?;
    let price = entry.prices.iter().rfind(|price| price.applies(at)).or(entry.prices.first())?;
    Some(price.of(usage))
}

fn find(provider: &str, model: &str) -> Option<Entry> {
    let providers = serde_json::from_str::<Table>(TABLE).ok()?.providers;
    let own = providers.get(provider)?;
    let named = |name: &str| {
        let lists = own.fallbacks.iter().filter_map(|other| providers.get(other));
        let lines = std::iter::once(own).chain(lists).flat_map(|list| &list.models);
        lines
            .filter_map(|line| serde_json::from_str::<Entry>(line.get()).ok())
            .find(|entry| entry.name.matches(name))
    };
    // Routers write a snapshot's date without its dashes.
    named(model).or_else(|| named(&regex!(r"-(20\d\d)(\d\d)(\d\d)\b").replace(model, "-$1-$2-$3")))
}

impl NameRule {
    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Equals(whole) => name == whole,
            Self::StartsWith(start) => name.starts_with(start),
            Self::EndsWith(end) => name.ends_with(end),
            Self::Contains(part) => name.contains(part),
            Self::Regex(pattern) => {
                regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(name))
            }
            Self::Any(rules) => rules.iter().any(|rule| rule.matches(name)),
            Self::All(rules) => rules.iter().all(|rule| rule.matches(name)),
            Self::Not(rule) => !rule.matches(name),
        }
    }
}

impl Price {
    fn applies(&self, at: Timestamp) -> bool {
        let now = jiff::tz::Offset::UTC.to_datetime(at);
        let within = |(from, until): (Time, Time)| match from <= until {
            true => (from..until).contains(&now.time()),
            false => !(until..from).contains(&now.time()),
        };
        self.since.is_none_or(|since| now.date() >= since) && self.hours.is_none_or(within)
    }

    fn of(&self, usage: Usage) -> f64 {
        let (input, output) = (self.input.as_ref(), self.output.as_ref());
        let buckets = [
            (usage.input, input),
            (usage.cache_read, self.cache_read.as_ref().or(input)),
            (usage.cache_write, self.cache_write.as_ref().or(input)),
            (usage.output.saturating_sub(usage.reasoning), output),
            (usage.reasoning.min(usage.output), self.reasoning.as_ref().or(output)),
        ];
        let tokens = buckets
            .iter()
            .map(|(count, rate)| *count as f64 * rate.map_or(0.0, |rate| rate.at(usage.prompt())));
        tokens.sum::<f64>() / 1e6 + self.thousand_requests.unwrap_or(0.0) / 1e3
    }
}

impl Rate {
    fn at(&self, input_tokens: u64) -> f64 {
        match self {
            Self::Flat(rate) => *rate,
            Self::Tiered(base, tiers) => {
                let tier = tiers.iter().rfind(|(start, _)| input_tokens > *start);
                tier.map_or(*base, |(_, rate)| *rate)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(rule: &NameRule) -> Vec<&str> {
        match rule {
            NameRule::Regex(pattern) => vec![pattern],
            NameRule::Any(rules) | NameRule::All(rules) => {
                rules.iter().flat_map(patterns).collect()
            }
            NameRule::Not(rule) => patterns(rule),
            _ => Vec::new(),
        }
    }

    #[test]
    fn every_entry_of_the_table_can_be_read() {
        let table: Table = serde_json::from_str(TABLE).unwrap();
        for line in table.providers.values().flat_map(|list| &list.models) {
            let entry: Entry = serde_json::from_str(line.get()).unwrap();
            for pattern in patterns(&entry.name) {
                regex::Regex::new(pattern).unwrap();
            }
        }
    }

    #[test]
    fn a_price_applies_from_its_date_and_in_its_hours_even_across_midnight() {
        let price: Price =
            serde_json::from_str(r#"{"since": "2026-03-01", "hours": ["22:00", "02:00"]}"#)
                .unwrap();
        let moments = ["02-28T23", "03-01T01", "03-01T02", "03-01T21", "03-01T22"];
        let applies = moments.map(|at| price.applies(format!("2026-{at}:00Z").parse().unwrap()));
        assert_eq!(applies, [false, true, false, false, true]);
    }
}
