//! Sending a file, at once or in pieces, and reading what was kept of it.

use cos_engine::{
    attachment::{Attachment, Part, Upload},
    codec,
    ids::{AttachmentId, EndpointId, Time},
    journal::Journal,
    limits,
    refusal::{Error, Refusal},
};

use super::{Runtime, blocking};
use crate::{attachments::Unattached, core::Core, directory::Caller};

#[derive(Debug, Clone)]
pub struct UploadState {
    pub id: AttachmentId,
    pub total_bytes: u64,
    pub received_bytes: u64,
    pub next_piece: u32,
    /// At the earliest, unless a turn takes it.
    pub expires: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    /// A picture, a video's first still, or a document's text.
    Phone,
    Thumb,
    Lens,
}

impl Runtime {
    /// Whether files can be attached at all, and whether video can.
    pub fn takes_media(&self) -> (bool, bool) {
        self.core.ports.media.as_ref().map_or((false, false), |media| (true, media.takes_video()))
    }

    /// The same key, name and length again find the same upload, however far it has come.
    pub async fn begin_upload(
        &self,
        caller: &Caller,
        key: String,
        name: &str,
        bytes: u64,
    ) -> Result<UploadState, Error> {
        let name = self.file_name(name, bytes)?;
        let key = format!("{} {bytes} {name}", self.key_or_new(key)?);
        let (id, caller) = (self.core.log.sealing().0.attachment_id(&caller.endpoint, &key), caller.clone());
        let begin = move |core: &Core, unattached: &mut Unattached| {
            if core.attachment(id)?.is_none() && core.upload(id)?.is_none() {
                check_room(unattached, &caller.endpoint)?;
                let upload = Upload {
                    endpoint: caller.endpoint.clone(),
                    created: core.ports.clock.now(),
                    name,
                    bytes,
                };
                core.cabinet.files.write(id, Part::Upload, codec::encode(&upload), core.log.sealing())?;
                unattached.insert(id, upload.endpoint);
            }
            state(core, &caller, id)
        };
        self.core.in_cabinet(begin).await
    }

    pub async fn upload_state(&self, caller: &Caller, id: AttachmentId) -> Result<UploadState, Error> {
        let caller = caller.clone();
        self.core.in_cabinet(move |core, _| state(core, &caller, id)).await
    }

    /// Pieces come in order. One that is already held may come again.
    pub async fn put_piece(
        &self,
        caller: &Caller,
        id: AttachmentId,
        nth: u32,
        bytes: Vec<u8>,
    ) -> Result<UploadState, Error> {
        Refusal::check_length("piece", &bytes, limits::UPLOAD_PIECE_BYTES)?;
        let caller = caller.clone();
        let put = move |core: &Core, _: &mut Unattached| {
            let (before, files) = (state(core, &caller, id)?, &core.cabinet.files);
            let Some(Upload { name, .. }) = core.upload(id)? else { return Ok(before) };
            let bad = |cause: String| Err(Refusal::BadAttachment { name, cause }.into());
            match nth == before.next_piece {
                false if files.read(id, Part::Piece(nth), core.log.sealing().0)?.as_ref() == Some(&bytes) => {
                    Ok(before)
                }
                false => Err(Refusal::ChunkOutOfOrder(before.next_piece).into()),
                true if bytes.is_empty() => Err(Refusal::Empty("piece").into()),
                true if before.received_bytes + bytes.len() as u64 > before.total_bytes => {
                    bad(format!("this piece goes past the {} bytes that were announced", before.total_bytes))
                }
                true if nth as usize >= limits::UPLOAD_PIECES => {
                    bad(format!("it comes in over {} pieces; send larger ones", limits::UPLOAD_PIECES))
                }
                true => {
                    files.write(id, Part::Piece(nth), bytes, core.log.sealing())?;
                    state(core, &caller, id)
                }
            }
        };
        self.core.in_cabinet(put).await
    }

    /// It is safe to repeat. A file that cannot be used is deleted.
    pub async fn finish_upload(&self, caller: &Caller, id: AttachmentId) -> Result<Attachment, Error> {
        let reader = caller.clone();
        let gather = move |core: &Core, _: &mut Unattached| {
            let UploadState { total_bytes: total, received_bytes: received, next_piece, .. } =
                state(core, &reader, id)?;
            let (None, Some(upload)) = (core.attachment(id)?, core.upload(id)?) else { return Ok(None) };
            if received < total {
                return Err(Refusal::IncompleteUpload { received, total }.into());
            }
            let pieces = (0..next_piece).map(|nth| core.attachment_part(id, Part::Piece(nth)));
            Ok(Some((upload, pieces.collect::<Result<Vec<_>, _>>()?.concat())))
        };
        let filed = match self.core.in_cabinet(gather).await {
            Ok(None) => return self.attachment(caller, id),
            Ok(Some((it, bytes))) => self.core.file_attachment(id, it.endpoint, it.name, bytes, None).await,
            Err(cause) => Err(cause),
        };
        if let Err(Error::Refused(Refusal::BadAttachment { .. } | Refusal::UnknownAttachment(_))) = filed {
            self.release_attachment(caller, id).await?;
        }
        filed
    }

    /// A whole file at once. The same name and bytes again are the same attachment.
    pub async fn add_attachment(
        &self,
        caller: &Caller,
        name: &str,
        bytes: Vec<u8>,
    ) -> Result<Attachment, Error> {
        let (name, endpoint) = (self.file_name(name, bytes.len() as u64)?, caller.endpoint.clone());
        let find = move |core: &Core, unattached: &mut Unattached| {
            let keys = core.log.sealing().0;
            let id = keys.attachment_id(&endpoint, &format!("{} {name}", keys.chunk_digest(&bytes)));
            match core.attachment(id)? {
                Some(known) => Ok(Ok(known)),
                None => Ok(check_room(unattached, &endpoint).map(|()| Err((id, endpoint, name, bytes)))?),
            }
        };
        match self.core.in_cabinet(find).await? {
            Ok(known) => Ok(known),
            Err((id, endpoint, name, bytes)) => {
                self.core.file_attachment(id, endpoint, name, bytes, None).await
            }
        }
    }

    /// Another program's is as unknown as one that does not exist.
    pub fn attachment(&self, caller: &Caller, id: AttachmentId) -> Result<Attachment, Error> {
        let visible = self.core.attachment(id)?.filter(|it| caller.sees(Some(&it.endpoint)));
        Ok(visible.ok_or(Refusal::UnknownAttachment(id))?)
    }

    /// With its media type. A document has only its text.
    pub async fn attachment_content(
        &self,
        caller: &Caller,
        id: AttachmentId,
        variant: Variant,
    ) -> Result<(&'static str, Vec<u8>), Error> {
        let (media_type, part) = match (variant, self.attachment(caller, id)?.filed.pictures) {
            (Variant::Phone, 0) => ("text/plain; charset=utf-8", Part::Text),
            (_, 0) => return Err(Refusal::NoPicture(id).into()),
            (Variant::Phone, _) => ("image/jpeg", Part::Picture(0)),
            (Variant::Thumb, _) => ("image/jpeg", Part::Thumb),
            (Variant::Lens, _) => ("image/png", Part::Lens),
        };
        let core = self.core.clone();
        Ok((media_type, blocking(move || core.attachment_part(id, part)).await??))
    }

    /// Deletes it now, if it is the caller's and no turn has it.
    pub async fn release_attachment(&self, caller: &Caller, id: AttachmentId) -> Result<(), Error> {
        let caller = caller.clone();
        let release = move |core: &Core, unattached: &mut Unattached| {
            if unattached
                .get(&id)
                .is_some_and(|owner| *owner == caller.endpoint || caller.rights.is_the_owner())
            {
                core.cabinet.files.delete(id)?;
                unattached.remove(&id);
            }
            Ok(())
        };
        self.core.in_cabinet(release).await
    }

    /// Without the folders that a client may have left on it.
    fn file_name(&self, name: &str, bytes: u64) -> Result<String, Refusal> {
        let name =
            self.core.intake().name("file's name", name.rsplit(['/', '\\']).next().unwrap_or_default())?;
        let name = if name.is_empty() { "unnamed".into() } else { name };
        let cause = match bytes {
            0 => "it is empty".into(),
            bytes if bytes <= limits::ATTACHMENT_BYTES as u64 => return Ok(name),
            _ => format!("it is over the limit of {} MiB; send a part of it", limits::ATTACHMENT_BYTES >> 20),
        };
        Err(Refusal::BadAttachment { name, cause })
    }
}

fn check_room(unattached: &Unattached, endpoint: &EndpointId) -> Result<(), Refusal> {
    let own = unattached.values().filter(|owner| *owner == endpoint).count();
    if own < limits::UNATTACHED_FILES { Ok(()) } else { Err(Refusal::TooManyUploads) }
}

fn state(core: &Core, caller: &Caller, id: AttachmentId) -> Result<UploadState, Error> {
    let pieces = core.cabinet.files.pieces(id)?;
    let (owner, created, total_bytes, received_bytes) = match (core.attachment(id)?, core.upload(id)?) {
        (Some(whole), _) => (whole.endpoint, whole.created, whole.bytes, whole.bytes),
        (None, Some(upload)) => (upload.endpoint, upload.created, upload.bytes, pieces.iter().sum()),
        (None, None) => return Err(Refusal::UnknownAttachment(id).into()),
    };
    if owner != caller.endpoint && !caller.rights.is_the_owner() {
        return Err(Refusal::UnknownAttachment(id).into());
    }
    let expires = created.after(limits::UNATTACHED_LIFETIME);
    Ok(UploadState { id, total_bytes, received_bytes, next_piece: pieces.len() as u32, expires })
}
