use serde::{Deserialize, Serialize};

use super::{Body, Kind, News, ViewId};
use crate::{
    ids::{CallId, Digest, EndpointId, TurnId},
    record::{Content, Slot, Stored},
};

/// A view's events are on behalf of the endpoint whose turn showed it, whoever changes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Shown {
        call: CallId,
        kind: Kind,
        by_program: bool,
        tainted: bool,
        progress: u32,
        #[serde(skip)]
        body: Content<Body>,
    },
    /// An item was ticked, or another step was gone to.
    Moved {
        view: ViewId,
        progress: u32,
        source: Source,
    },
    Closed {
        view: ViewId,
        how: Closing,
        source: Source,
        /// Why a model cleared the card.
        #[serde(skip)]
        reason: Content<String>,
    },
    /// The owner went back to this question.
    Reopened {
        view: ViewId,
        source: Source,
    },
    Arranged {
        layout: Layout,
        call: CallId,
        by_program: bool,
    },
    /// This turn's prompt says how these views stand.
    Told {
        turn: TurnId,
        news: Vec<News>,
    },
}

/// Who changed a view.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Call(CallId),
    Tap {
        by: EndpointId,
        /// Derived from its idempotency key. An answer starts the turn of this id.
        key: TurnId,
        /// Of what the client sent, to tell a repeat from a reused key.
        fingerprint: Digest,
    },
}

impl Source {
    pub(super) fn is_repeated_by(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tap { key, .. }, Self::Tap { key: other, .. }) => key == other,
            _ => self == other,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Closing {
    Answered,
    Skipped,
    Cleared,
    /// A newer one of its kind took its place. That has no event of its own.
    Replaced,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Layout {
    #[default]
    Split,
    Page,
    Guide,
}

impl Event {
    /// The earlier view that it changes.
    pub fn view(&self) -> Option<ViewId> {
        match self {
            Self::Moved { view, .. } | Self::Closed { view, .. } | Self::Reopened { view, .. } => Some(*view),
            Self::Shown { .. } | Self::Arranged { .. } | Self::Told { .. } => None,
        }
    }

    pub fn source(&self) -> Option<Source> {
        match self {
            Self::Shown { call, .. } | Self::Arranged { call, .. } => Some(Source::Call(*call)),
            Self::Moved { source, .. } | Self::Closed { source, .. } | Self::Reopened { source, .. } => {
                Some(source.clone())
            }
            Self::Told { .. } => None,
        }
    }

    pub fn call(&self) -> Option<CallId> {
        let Source::Call(call) = self.source()? else { return None };
        Some(call)
    }
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        match self {
            Self::Shown { body, .. } => Some(body),
            Self::Closed { reason, .. } => Some(reason),
            _ => None,
        }
    }
}
