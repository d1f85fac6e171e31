//! Keeping attachments: converting and sealing a file, tying it to a turn, and deleting what no turn took.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, UNIX_EPOCH},
};

use cos_engine::{
    attachment::{Attachment, Filed, Kind, Part, Upload},
    codec,
    ids::{AttachmentId, EndpointId, Seq, TurnId},
    journal::{Journal, Records},
    limits,
    log::{Attachments, Layout, LogError},
    ports::{media::Converted, model::Model},
    record::Entity,
    refusal::{Error, Refusal},
    turn::{Command, Turn},
};
use parking_lot::Mutex;

use crate::{core::Core, runtime::blocking};

pub struct Cabinet {
    pub files: Attachments,
    /// Whose each is that no turn has. It is held while files change. Absent until the first sweep.
    unattached: Mutex<Option<Unattached>>,
    /// Spares the turns of a home without attachments a look through their history.
    has_any: AtomicBool,
}

pub type Unattached = HashMap<AttachmentId, EndpointId>;

impl Cabinet {
    pub fn new(home: &Layout) -> Self {
        let files = Attachments::new(home);
        Self { has_any: files.has_any().into(), files, unattached: Mutex::default() }
    }
}

impl Core {
    pub fn has_attachments(&self, turn: &Turn) -> bool {
        // Planning the round reads the same records, and reports any that it cannot.
        self.cabinet.has_any.load(Ordering::Relaxed)
            && self.history.has_attachments(&*self.log, turn, &self.recalls(turn).unwrap_or_default())
    }

    /// Puts on record, before a round begins, whether its prompt has pictures in it.
    pub fn note_sight(self: &Arc<Self>, turn: &Turn, model: &dyn Model) {
        if model.sees_images() != turn.sees_images && self.has_attachments(turn) {
            self.tell::<Turn>(turn.id, Command::NoteSight(model.sees_images()), Some(turn.seq), None);
        }
    }

    pub fn attachment(&self, id: AttachmentId) -> Result<Option<Attachment>, LogError> {
        self.cabinet.files.decoded(id, Part::About, self.log.sealing().0)
    }

    pub fn upload(&self, id: AttachmentId) -> Result<Option<Upload>, LogError> {
        self.cabinet.files.decoded(id, Part::Upload, self.log.sealing().0)
    }

    pub fn attachment_part(&self, id: AttachmentId, part: Part) -> Result<Vec<u8>, Error> {
        Ok(self.cabinet.files.read(id, part, self.log.sealing().0)?.ok_or(Refusal::UnknownAttachment(id))?)
    }

    /// Runs `change` on a thread of its own, while nothing else changes the files.
    pub async fn in_cabinet<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&Self, &mut Unattached) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let core = self.clone();
        blocking(move || {
            let mut unattached = core.cabinet.unattached.lock();
            let known = unattached.take().map_or_else(|| core.sweep_cabinet(), Ok)?;
            change(&core, unattached.insert(known))
        })
        .await?
    }

    /// `kind` is given for a picture from a tool.
    pub async fn file_attachment(
        self: &Arc<Self>,
        id: AttachmentId,
        endpoint: EndpointId,
        name: String,
        bytes: Vec<u8>,
        kind: Option<Kind>,
    ) -> Result<Attachment, Error> {
        let bad = |cause: &str| Refusal::BadAttachment { name: name.clone(), cause: cause.into() };
        let converter = self.ports.media.as_ref().ok_or_else(|| bad("this process converts no files"))?;
        let length = bytes.len() as u64;
        let converted = converter.convert(&name, bytes).await.map_err(|cause| bad(&cause))?;
        if kind.is_some() && converted.kind != Kind::Photo {
            return Err(bad("it is not a picture").into());
        }
        self.in_cabinet(move |core, unattached| {
            let Converted { kind: found, media_type, text, pictures, duration_ms } = converted;
            let text = core.settings.redactor.redact(&text).into_owned();
            let attachment = Attachment {
                filed: Filed {
                    id,
                    kind: kind.unwrap_or(found),
                    pictures: pictures.as_ref().map_or(0, |it| it.jpegs.len() as u8),
                },
                endpoint: endpoint.clone(),
                created: core.ports.clock.now(),
                name,
                media_type,
                bytes: length,
                text_bytes: text.len() as u64,
                excerpt: text[..text.floor_char_boundary(limits::EXCERPT_BYTES)].into(),
                size: pictures.as_ref().map_or((0, 0), |it| it.size),
                duration_ms,
            };
            let mut parts = match pictures {
                None => vec![(Part::Text, text.into_bytes())],
                Some(it) => {
                    let small = [(Part::Thumb, it.thumb), (Part::Lens, it.lens)];
                    (0..=u8::MAX).map(Part::Picture).zip(it.jpegs).chain(small).collect()
                }
            };
            parts.push((Part::About, codec::encode(&attachment)));
            let files = &core.cabinet.files;
            parts
                .into_iter()
                .try_for_each(|(part, bytes)| files.write(id, part, bytes, core.log.sealing()))?;
            files.drop_upload(id)?;
            unattached.extend(files.turns(id)?.is_empty().then_some((id, endpoint)));
            core.cabinet.has_any.store(true, Ordering::Relaxed);
            Ok(attachment)
        })
        .await
    }

    /// From now on they stay until the turn is forgotten.
    pub async fn mark_attached(self: &Arc<Self>, ids: Vec<AttachmentId>, turn: TurnId) -> Result<(), Error> {
        self.in_cabinet(move |core, unattached| {
            for id in ids {
                core.attachment(id)?.ok_or(Refusal::UnknownAttachment(id))?;
                core.cabinet.files.drop_upload(id)?;
                core.cabinet.files.mark(id, turn)?;
                unattached.remove(&id);
            }
            Ok(())
        })
        .await
    }

    pub async fn expire_attachments(self: &Arc<Self>) -> Result<(), Error> {
        let core = self.clone();
        blocking(move || {
            let mut unattached = core.cabinet.unattached.lock();
            *unattached = Some(core.sweep_cabinet()?);
            Ok(())
        })
        .await?
    }

    /// A mark counts only if its turn is in the log, which a crash or a refusal may have prevented.
    fn sweep_cabinet(&self) -> Result<Unattached, LogError> {
        let (files, mut unattached) = (&self.cabinet.files, Unattached::new());
        let now = UNIX_EPOCH + Duration::from_millis(self.ports.clock.now().0);
        for id in files.ids()? {
            let heads = files.turns(id)?.into_iter().map(|turn| self.log.head(&Entity::Turn(turn)));
            if heads.collect::<Result<Vec<_>, _>>()?.iter().any(|head| head.seq > Seq::ZERO) {
                continue;
            }
            if now.duration_since(files.last_changed(id)?).is_ok_and(|age| age > limits::UNATTACHED_LIFETIME)
            {
                files.delete(id)?;
            } else {
                let owner =
                    self.attachment(id)?.map(|it| it.endpoint).or(self.upload(id)?.map(|it| it.endpoint));
                unattached.extend(owner.map(|owner| (id, owner)));
            }
        }
        Ok(unattached)
    }
}
