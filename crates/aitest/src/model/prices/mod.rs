//! The cost of one request: from `pricing.toml`, else from the bundled table, else unknown.

mod bundled;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::model::providers::Route;
use crate::record::Usage;
use crate::support::{files, limits};
use crate::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Prices {
    #[serde(default)]
    models: BTreeMap<String, Price>,
}

/// Dollars per million tokens.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl Prices {
    /// Reads the nearest `pricing.toml` at or above `folder`.
    pub(super) fn near(folder: &Path) -> Result<Self> {
        let Some(path) =
            folder.ancestors().map(|up| up.join("pricing.toml")).find(|path| path.is_file())
        else {
            return Ok(Self::default());
        };
        let wrong = |place: String, problem: &str| {
            Error::config(format!(
                "{}{place}: {problem}. Under [models], write dollars per million tokens as \
                 \"name\" = {{ input = 1.0, output = 4.0 }}",
                path.display()
            ))
        };
        let text = files::read_text(&path, limits::TEXT_FILE_BYTES)?;
        let prices: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            wrong(
                before.map(|b| format!(":{}", b.matches('\n').count() + 1)).unwrap_or_default(),
                error.message(),
            )
        })?;
        for (name, price) in &prices.models {
            let rates =
                [Some(price.input), Some(price.output), price.cache_read, price.cache_write];
            if rates.into_iter().flatten().any(|rate| !rate.is_finite() || rate < 0.0) {
                return Err(wrong(
                    String::new(),
                    &format!("a price of {name:?} is negative or not a number"),
                ));
            }
        }
        Ok(prices)
    }

    /// `answered_as` is the name in the reply, which gives away the model behind a deployment's name.
    pub(super) fn cost(
        &self,
        full_name: &str,
        route: &Route,
        answered_as: Option<&str>,
        usage: Usage,
    ) -> Option<f64> {
        let names = [Some(full_name), Some(&*route.model), answered_as];
        if let Some(price) = names.into_iter().flatten().find_map(|name| self.models.get(name)) {
            let buckets = [
                (usage.input, price.input),
                (usage.cache_read, price.cache_read.unwrap_or(price.input)),
                (usage.cache_write, price.cache_write.unwrap_or(price.input)),
                (usage.output, price.output),
            ];
            return Some(
                buckets.iter().map(|(tokens, rate)| *tokens as f64 * rate).sum::<f64>() / 1e6,
            );
        }
        // The reply's name comes first: a deployment may be named after a model that it no longer runs.
        let mut names = answered_as.into_iter().chain([&*route.model]);
        names.find_map(|name| {
            bundled::cost(route.vendor.prices, name, usage, jiff::Timestamp::now())
        })
    }
}
