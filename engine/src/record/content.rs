//! How an event type marks off its content from its facts.

use std::{fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::codec::{self, DecodeError};

/// An event type. What serde sees of it are its facts; a `#[serde(skip)]` [`Content`] field is sealed.
pub trait Stored: Serialize + DeserializeOwned {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        None
    }
}

/// The sealed part of an event. It is absent once forgotten, and when the log is read without the key.
#[derive(Clone, PartialEq, Eq)]
pub struct Content<T>(pub Option<Arc<T>>);

impl<T> Content<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.as_deref()
    }
}

impl<T> From<T> for Content<T> {
    fn from(value: T) -> Self {
        Self(Some(Arc::new(value)))
    }
}

impl<T> Default for Content<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> fmt::Debug for Content<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "<sealed>" } else { "<absent>" })
    }
}

/// A [`Content`] of any type.
pub trait Slot {
    fn bytes(&self) -> Option<Vec<u8>>;
    fn fill(&mut self, bytes: &[u8]) -> Result<(), DecodeError>;
    fn json(&self) -> serde_json::Result<serde_json::Value>;
}

impl<T: Serialize + DeserializeOwned> Slot for Content<T> {
    fn bytes(&self) -> Option<Vec<u8>> {
        self.get().map(codec::encode)
    }

    fn fill(&mut self, bytes: &[u8]) -> Result<(), DecodeError> {
        *self = codec::decode::<T>(bytes)?.into();
        Ok(())
    }

    fn json(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(self.get())
    }
}
