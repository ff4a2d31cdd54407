//! General utilities that know nothing about agents.

pub(crate) mod big_integers;
pub(crate) mod duration;
pub(crate) mod env;
pub(crate) mod error;
pub(crate) mod expansion;
pub(crate) mod files;
pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod json_path;
pub(crate) mod json_schema;
pub(crate) mod limits;
pub(crate) mod panic;
mod pattern;
pub(crate) mod progress;
pub(crate) mod runtime;
pub(crate) mod secret_names;
pub(crate) mod secrets;
pub(crate) mod text;
pub(crate) mod url;
pub(crate) mod words;
pub(crate) mod yaml;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The future that a [`Model`](crate::Model) or a [`Toolbox`](crate::Toolbox) returns: `Box::pin(async { … })`.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// User code that the engine calls. An `Err` ends the run as a harness error.
pub(crate) type Callback<A, R> =
    Arc<dyn Fn(A) -> BoxFuture<'static, crate::Result<R>> + Send + Sync>;

/// Wraps a plain function as a [`Callback`].
pub(crate) fn callback<A, R: Send + 'static>(
    function: impl Fn(A) -> R + Send + Sync + 'static,
) -> Callback<A, R> {
    Arc::new(move |argument| Box::pin(std::future::ready(Ok(function(argument)))))
}

/// A number that clones of one configuration object share, and no other object has.
pub(crate) fn next_identity() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a builder method for each optional field: `name: T` takes a `T`, `name: into T` anything like one.
macro_rules! setters {
    () => {};
    ($(#[$doc:meta])* $name:ident: into $type:ty; $($rest:tt)*) => {
        $(#[$doc])*
        #[must_use]
        pub fn $name(mut self, $name: impl Into<$type>) -> Self {
            self.$name = Some($name.into());
            self
        }
        $crate::support::setters!($($rest)*);
    };
    ($(#[$doc:meta])* $name:ident: $type:ty; $($rest:tt)*) => {
        $(#[$doc])*
        #[must_use = "this gives the changed value"]
        pub fn $name(mut self, $name: $type) -> Self {
            self.$name = $name.into();
            self
        }
        $crate::support::setters!($($rest)*);
    };
}
pub(crate) use setters;

#[cfg(test)]
pub(crate) mod arbitrary;
