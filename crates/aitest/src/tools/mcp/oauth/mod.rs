//! OAuth for remote servers, on rmcp's `auth`.

mod authorizer;
mod grants;
mod login;
mod redirect;
mod settings;

pub(super) use authorizer::{Authorizer, Challenge, Renewals};
#[cfg(feature = "cli")]
pub(crate) use login::log_in;
pub use settings::OAuth;
