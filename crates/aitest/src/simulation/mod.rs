//! A conversation between an agent and a simulated user.

mod plan;
mod turns;

pub use plan::SimulationPlan;
#[cfg(feature = "bridge")]
pub(crate) use turns::Simulation;
