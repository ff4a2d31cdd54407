//! Holds the committed JSON Schemas to the protocol's types.

use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use super::request::Request;
use super::response::Response;

fn assert_committed<T: JsonSchema>(name: &str, settings: SchemaSettings) {
    let schema = settings.into_generator().into_root_schema_for::<T>();
    let generated = format!("{:#}\n", schema.to_value());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/bridge/schema").join(name);
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    let committed = std::fs::read_to_string(&path).unwrap();
    assert!(committed == generated, "{name} is stale; run this test with UPDATE_SCHEMA=1");
}

#[test]
fn the_schema_of_requests_is_current() {
    assert_committed::<Request>("request.json", SchemaSettings::draft2020_12().for_deserialize());
}

#[test]
fn the_schema_of_responses_is_current() {
    assert_committed::<Response>("response.json", SchemaSettings::draft2020_12().for_serialize());
}
