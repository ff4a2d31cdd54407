//! The messages before a run. The runs of a conversation share them, in memory and in stored files.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::message::Message;

/// A stored run repeats what earlier runs hold only up to this much text.
const REPEATED_BYTES: usize = 16 * 1024;

#[derive(Clone, Default)]
pub(crate) struct History(Option<Arc<Part>>);

struct Part {
    earlier: History,
    messages: Vec<Arc<Message>>,
    /// Of the whole history.
    len: usize,
    bytes: usize,
}

impl History {
    /// `messages`, sharing the longest of the `known` histories that they begin with.
    pub(crate) fn sharing<'k>(
        mut messages: Vec<Message>,
        known: impl IntoIterator<Item = &'k Self>,
    ) -> Self {
        let mut fitting = Vec::from_iter(known);
        fitting.retain(|known| (1..=messages.len()).contains(&known.len()));
        fitting.sort_by_key(|known| std::cmp::Reverse(known.len()));
        let earlier = fitting.into_iter().find(|known| known.begins(&messages));
        let earlier = earlier.cloned().unwrap_or_default();
        let own = messages.split_off(earlier.len());
        Self::after(earlier, own)
    }

    pub(crate) fn after(earlier: Self, messages: Vec<Message>) -> Self {
        let len = earlier.len() + messages.len();
        let bytes = earlier.bytes() + messages.iter().map(Message::size).sum::<usize>();
        let messages = messages.into_iter().map(Arc::new).collect();
        Self((len > 0).then(|| Arc::new(Part { earlier, messages, len, bytes })))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |part| part.len)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn shared(&self) -> impl Iterator<Item = &Arc<Message>> {
        let parts: Vec<&Part> = self.latest_first().collect();
        parts.into_iter().rev().flat_map(|part| &part.messages)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Message> {
        self.shared().map(Arc::as_ref)
    }

    /// How many messages at its start are stored with an earlier run, and not with this one.
    pub(crate) fn omitted(&self) -> usize {
        let earlier = self.0.as_ref().map(|part| &part.earlier);
        earlier.filter(|earlier| earlier.bytes() > REPEATED_BYTES).map_or(0, Self::len)
    }

    /// The messages that are stored with this run.
    pub(crate) fn stored(&self) -> impl Iterator<Item = &Message> {
        self.iter().skip(self.omitted())
    }

    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |part| part.bytes)
    }

    fn latest_first(&self) -> impl Iterator<Item = &Part> {
        std::iter::successors(self.0.as_deref(), |part| part.earlier.0.as_deref())
    }

    /// From the end, where two conversations soonest differ.
    fn begins(&self, messages: &[Message]) -> bool {
        let own = self.latest_first().flat_map(|part| part.messages.iter().rev());
        own.zip(messages[..self.len()].iter().rev()).all(|(own, given)| **own == *given)
    }
}

impl From<Vec<Message>> for History {
    fn from(messages: Vec<Message>) -> Self {
        Self::after(Self::default(), messages)
    }
}

/// In a loop, since recursion would need a frame of the stack for each turn.
impl Drop for Part {
    fn drop(&mut self) {
        let mut next = self.earlier.0.take();
        while let Some(mut part) = next.and_then(Arc::into_inner) {
            next = part.earlier.0.take();
        }
    }
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.stored())
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Vec::deserialize(from).map(Self::from)
    }
}
