//! The media port: a file in, what a model or a screen can use of it out.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::attachment::Kind;

/// A tool gives a picture as a line of Markdown: this, then such as `png;base64,…)`.
pub const PICTURE_START: &str = "![](data:image/";

#[async_trait]
pub trait Converter: Send + Sync {
    /// It goes by the bytes, and survives any. The error says what is wrong with the file, and what to do.
    async fn convert(&self, name: &str, bytes: Vec<u8>) -> Result<Converted, String>;

    fn takes_video(&self) -> bool;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Converted {
    pub kind: Kind,
    pub media_type: String,
    /// A document's.
    pub text: String,
    pub pictures: Option<Pictures>,
    pub duration_ms: Option<u64>,
}

/// Upright, and without metadata.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pictures {
    /// A photo has one, and a scan or a video a few.
    pub jpegs: Vec<Vec<u8>>,
    /// The rest is of the first.
    pub size: (u32, u32),
    pub thumb: Vec<u8>,
    pub lens: Vec<u8>,
}
