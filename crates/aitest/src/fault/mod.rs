//! Injected failures.

mod injector;
mod kinds;
pub(crate) mod planned;
mod planting;

pub(crate) use injector::FaultInjector;
#[cfg(feature = "bridge")]
pub(crate) use kinds::Effect;
pub use kinds::Fault;
