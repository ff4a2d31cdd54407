//! Seeded property tests. The tests of the public interface include this file too.

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::Value;

/// Panics with the smallest of the values for which `property` panics.
#[track_caller]
pub(crate) fn for_all<S: Strategy>(cases: u32, values: S, property: impl Fn(S::Value)) {
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(config).run(&values, |value| {
        property(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// A few of the characters that parsers and formats stumble over.
pub(crate) fn any_text() -> impl Strategy<Value = String> {
    let characters: Vec<char> = "ab 01\"'\\/{}[]$#:,*<&`\n\r\t\u{1b}é😀\u{2028}".chars().collect();
    prop::collection::vec(prop::sample::select(characters), 0..9)
        .prop_map(|picked| picked.into_iter().collect::<String>())
}

pub(crate) fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::from),
        (-1e9_f64..1e9_f64).prop_map(Value::from),
        any_text().prop_map(Value::String),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::Array),
            prop::collection::vec((any_text(), inner), 0..3)
                .prop_map(|fields| Value::Object(fields.into_iter().collect())),
        ]
    })
}
