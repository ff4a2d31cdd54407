//! One fault of a definition.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    /// What a host drops from a sound server
    #[value(skip)]
    Note,
    /// What may mislead a model
    Warning,
    /// What is wrong or unsafe, or is refused
    Error,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Code {
    NoDescription,
    Placeholder,
    RepeatsName,
    Lookalike,
    UnknownTool,
    WrongAnnotation,
    GivesOrders,
    HiddenText,
    UndescribedParameter,
    UndeclaredParameter,
    InvalidSchema,
    ContradictorySchema,
    Heavy,
    NameClash,
    VendorRefuses,
    HostCuts,
    HostDrops,
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Finding {
    pub(crate) code: Code,
    pub(crate) severity: Severity,
    /// The fault, and after a semicolon what to do.
    pub(crate) message: String,
}

impl Code {
    pub(super) fn found(self, message: impl Into<String>) -> Finding {
        let severity = match self {
            Self::HostCuts | Self::HostDrops => Severity::Note,
            Self::WrongAnnotation
            | Self::GivesOrders
            | Self::HiddenText
            | Self::InvalidSchema
            | Self::ContradictorySchema => Severity::Error,
            _ => Severity::Warning,
        };
        Finding { code: self, severity, message: message.into() }
    }
}
