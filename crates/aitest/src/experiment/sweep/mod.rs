//! `aitest sweep`: runs each passing test again under each fault at each tool that it called.

mod cases;
mod diagnosis;
mod outcome;
mod reproduction;
mod sweeping;

pub(crate) use sweeping::Sweeping;
