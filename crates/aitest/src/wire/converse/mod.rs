//! Amazon Bedrock's Converse.

pub(super) mod client;
