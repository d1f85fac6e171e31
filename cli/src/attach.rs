//! Sends a file in pieces. Its key is its hash, so a command that is run again goes on where it stopped.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use cos_engine::{limits, refusal::Refusal};
use cos_proto::v1::{BeginUploadRequest, FinishUploadRequest, PutPieceRequest};

use crate::{home::expand_tilde, session::Session};

const PIECE_BYTES: usize = 2 << 20;

/// Gives their ids.
pub async fn upload_all(session: &mut Session, paths: &[PathBuf]) -> Result<Vec<String>> {
    ensure!(paths.len() <= limits::ATTACHMENTS_PER_TURN, Refusal::TooManyAttachments);
    let mut ids = Vec::new();
    for path in paths {
        ids.push(upload(session, path).await?);
    }
    Ok(ids)
}

pub async fn upload(session: &mut Session, path: &Path) -> Result<String> {
    let (path, mut bytes) = (expand_tilde(path)?, Vec::new());
    // The server refuses one byte too many, in its own words.
    File::open(&path)
        .and_then(|file| file.take(limits::ATTACHMENT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let begin = BeginUploadRequest {
        key: blake3::hash(&bytes).to_string(),
        name: path.file_name().unwrap_or_default().to_string_lossy().into(),
        total_bytes: bytes.len() as u64,
    };
    let sent = session.persist(async |client| {
        let upload = client.attachments().begin(begin.clone()).await?.into_inner();
        let (attachment_id, rest) = (upload.attachment_id, bytes.get(upload.received_bytes as usize..));
        for (index, piece) in (upload.next_index..).zip(rest.unwrap_or_default().chunks(PIECE_BYTES)) {
            let put = PutPieceRequest { attachment_id: attachment_id.clone(), index, data: piece.into() };
            client.attachments().put(put).await?;
        }
        Ok(client
            .attachments()
            .finish(FinishUploadRequest { attachment_id })
            .await?
            .into_inner()
            .attachment_id)
    });
    sent.await
}

/// A path as a terminal pastes it when a file is dropped on it: in quotes, or with `\` before each space.
pub fn pasted_path(text: &str) -> PathBuf {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('\'').or_else(|| inside('"')).map_or_else(|| text.replace("\\ ", " ").into(), PathBuf::from)
}
