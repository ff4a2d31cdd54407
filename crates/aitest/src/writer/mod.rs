//! Writes test files, for `migrate`, `try` and `draft`. Outside text enters them as literals only.

pub(crate) mod code;
pub(crate) mod files;
mod language;
pub(crate) mod names;
mod pytest;
mod reproduction;
mod rust;
mod server;
mod suite;
mod vitest;

pub(crate) use language::Language;
pub(crate) use reproduction::{Expected, Reproduction};
pub(crate) use server::ServerSource;
pub(crate) use suite::{ReadBack, Setup, WORKSPACE, WrittenCheck, WrittenTest};
