//! The wire formats, by name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WireFormat {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Converse,
}

/// The wire formats in which an agent can ask the gateway.
#[cfg(feature = "gateway")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServedFormat {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

#[cfg(feature = "gateway")]
impl ServedFormat {
    pub(crate) fn wire(self) -> WireFormat {
        match self {
            Self::Chat => WireFormat::Chat,
            Self::Responses => WireFormat::Responses,
            Self::Anthropic => WireFormat::Anthropic,
            Self::Gemini => WireFormat::Gemini,
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Chat => "OpenAI Chat",
            Self::Responses => "OpenAI Responses",
            Self::Anthropic => "Anthropic Messages",
            Self::Gemini => "Gemini generateContent",
        }
    }
}
