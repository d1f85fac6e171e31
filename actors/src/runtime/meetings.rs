//! Recording, saving and reading meetings and dictations. All of it is for the owner's devices alone.

use std::sync::Arc;

use cos_engine::{
    driver::Folded,
    ids::{MeetingId, Seq, Time},
    journal::Journal,
    limits,
    log::LogError,
    meeting::{Chunk, Command, Job, Kind, Meeting, Renaming, Save, State},
    record::Entity,
    refusal::{Error, Refusal},
};

use super::{Runtime, blocking};
use crate::{core::Core, directory::Caller};

#[derive(Debug, Clone, Default)]
pub struct NewMeeting {
    /// The client's own name for it. Beginning again with it gives the same meeting.
    pub key: String,
    pub kind: Kind,
    pub title: String,
    /// Absent for now.
    pub started: Option<Time>,
}

#[derive(Debug, Clone)]
pub struct NewChunk {
    pub number: u32,
    /// A whole audio file, or the next slice of one.
    pub audio: Vec<u8>,
    /// Empty if the client does not know.
    pub speaker: String,
}

/// What to wait for, if a save is under way. A failure of recognition ends any wait, and so does a recording that goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Now,
    /// It is saved, and has its file or its turn.
    Saved,
    /// It has its notes too, or has failed to get them.
    Noted,
}

#[derive(Debug)]
pub struct MeetingPage<T> {
    /// Newest first.
    pub meetings: Vec<T>,
    /// What to pass as `before` for the rest.
    pub next: Option<Seq>,
}

impl Runtime {
    /// The id that the caller's meeting with this key has, or would have.
    pub fn meeting_id(&self, caller: &Caller, key: &str) -> MeetingId {
        self.core.log.sealing().0.meeting_id(&caller.endpoint, key)
    }

    pub async fn begin_meeting(&self, caller: &Caller, new: NewMeeting) -> Result<MeetingId, Error> {
        self.begin_as(caller, self.meeting_id(caller, &new.key), new).await
    }

    pub(super) async fn begin_as(
        &self,
        caller: &Caller,
        id: MeetingId,
        new: NewMeeting,
    ) -> Result<MeetingId, Error> {
        let (core, NewMeeting { key, kind, title, started }) = (&self.core, new);
        require_owner(caller)?;
        Refusal::check_length("key", &key, limits::IDEMPOTENCY_KEY_BYTES)?;
        if key.is_empty() {
            return Err(Refusal::Empty("key").into());
        }
        let unfinished = core.unfinished_meetings();
        if unfinished.len() >= limits::UNFINISHED_MEETINGS && !unfinished.contains(&id) {
            return Err(Refusal::TooManyMeetings.into());
        }
        let started = started.unwrap_or_else(|| core.ports.clock.now());
        let utc_offset_minutes = (self.time_zone().to_offset(started.timestamp()).seconds() / 60) as i16;
        let (by, title) = (caller.endpoint.clone(), core.intake().name("title", &title)?);
        self.change_meeting(id, Command::Begin { by, kind, title, started, utc_offset_minutes }).await?;
        Ok(id)
    }

    /// Resolves once the chunk is synced, and says whether it was new. It never waits for recognition.
    pub async fn put_chunk(&self, caller: &Caller, id: MeetingId, new: NewChunk) -> Result<bool, Error> {
        let (core, NewChunk { number, audio, speaker }) = (self.core.clone(), new);
        require_owner(caller)?;
        Refusal::check_length("chunk", &audio, limits::CHUNK_BYTES)?;
        if audio.is_empty() {
            return Err(Refusal::Empty("chunk").into());
        }
        let speaker = Some(core.intake().name("speaker's name", &speaker)?).filter(|name| !name.is_empty());
        let begins_file = core.meeting_ports()?.codecs.begins_file(&audio);
        let digest = core.log.sealing().0.chunk_digest(&audio);

        core.adopt(Entity::Meeting(id));
        let wanted = core.read_meeting(id, move |it| {
            it.wants_chunk(number, digest).map(|is_new| is_new.then_some(it.recording.file))
        });
        let file = match wanted.await? {
            Ok(Some(file)) => file,
            held => return Ok(self.settled(held.map(|_| false)).await??),
        };
        let place =
            blocking(move || core.audio.append((id, file), number, audio, core.log.sealing())).await??;
        let chunk = Chunk { digest, begins_file, place };
        self.change_meeting(id, Command::StoreChunk { number, chunk, speaker }).await.map(|()| true)
    }

    /// Resolves once the request is durable. [`Self::meeting`] waits for the receipt.
    pub async fn save_meeting(&self, caller: &Caller, id: MeetingId, mut save: Save) -> Result<(), Error> {
        require_owner(caller)?;
        Refusal::check_length(
            "conversation's name",
            &save.wishes.conversation,
            limits::CONVERSATION_NAME_BYTES,
        )?;
        save.wishes.title = self.core.intake().name("title", &save.wishes.title)?;
        self.change_meeting(id, Command::Save(save)).await
    }

    pub async fn rename_speaker(
        &self,
        caller: &Caller,
        id: MeetingId,
        from: &str,
        to: &str,
    ) -> Result<(), Error> {
        require_owner(caller)?;
        let [from, to] = [from, to].map(|name| self.core.intake().name("speaker's name", name));
        let renaming = Renaming { from: from?, to: to? };
        if renaming.to.is_empty() {
            return Err(Refusal::Empty("new name").into());
        }
        self.change_meeting(id, Command::Rename(renaming)).await
    }

    /// What `read` makes of the meeting. It runs on the actors' thread, so it should take no more than it needs.
    pub async fn meeting<T: Send + 'static>(
        &self,
        caller: &Caller,
        id: MeetingId,
        until: Until,
        read: impl Fn(&Meeting) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let jobs: &[_] = match until {
            Until::Now => return self.meeting_when(caller, id, None::<fn(&Meeting) -> bool>, read).await,
            Until::Saved => &[Job::File, Job::Submit],
            Until::Noted => &[Job::File, Job::Submit, Job::TakeNotes],
        };
        self.meeting_when(caller, id, Some(|it: &Meeting| it.has_done(jobs)), read).await
    }

    /// The same, once `is_ready` holds.
    pub async fn meeting_when<T: Send + 'static>(
        &self,
        caller: &Caller,
        id: MeetingId,
        is_ready: Option<impl Fn(&Meeting) -> bool + Send + 'static>,
        read: impl Fn(&Meeting) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let core = &self.core;
        require_owner(caller)?;
        let read = move |it: &Meeting| it.begun.as_ref().map(|_| read(it)).ok_or(Refusal::UnknownMeeting(id));
        let Some(is_ready) = is_ready else {
            return Ok(self.settled(core.read_meeting(id, read).await?).await??);
        };
        core.adopt(Entity::Meeting(id));
        let seen = core.watch::<Meeting, _>(id, move |Folded { state, .. }| {
            (state.begun.is_none() || is_ready(state)).then(|| read(state))
        });
        let found = tokio::select! {
            biased;
            found = seen => found?,
            () = core.draining.cancelled() => return Err(core.why_draining().into()),
            () = caller.revoked() => return Err(Refusal::UnknownToken.into()),
        };
        Ok(self.settled(found).await??)
    }

    /// Without those that are forgotten, or for which `read` gives nothing.
    pub async fn meetings<T: Send + 'static>(
        &self,
        caller: &Caller,
        (before, limit): (Option<Seq>, Option<usize>),
        read: impl Fn(&Meeting) -> Option<T> + Send + 'static,
    ) -> Result<MeetingPage<T>, Error> {
        require_owner(caller)?;
        let (log, limit) = (
            self.core.log.clone(),
            limit.unwrap_or(limits::DEFAULT_TURNS_PER_PAGE).min(limits::TURNS_PER_PAGE),
        );
        let page = blocking(move || {
            let mut page = MeetingPage { meetings: Vec::new(), next: None };
            for entry in log.meetings(before.unwrap_or(Seq::MAX)) {
                let meeting = Folded::<Meeting>::load(&*log, entry?.1)?.state;
                let Some(row) = read(&meeting).filter(|_| meeting.state() != State::Forgotten) else {
                    continue;
                };
                if page.meetings.len() == limit {
                    page.next = meeting.begun.map(|begun| begun.seq.next());
                    break;
                }
                page.meetings.push(row);
            }
            Ok::<_, LogError>(page)
        });
        Ok(self.settled(page.await??).await?)
    }

    /// What `read` makes of each meeting that is unsaved or has work owed, in no order. It is quick.
    pub async fn unfinished_meetings<T: Send + 'static>(
        &self,
        caller: &Caller,
        read: impl Fn(&Meeting, Time) -> T + Clone + Send + 'static,
    ) -> Result<Vec<T>, Error> {
        require_owner(caller)?;
        let (mut found, now) = (Vec::new(), self.core.ports.clock.now());
        for id in self.core.unfinished_meetings() {
            let read = read.clone();
            found.push(self.core.read_meeting(id, move |it| read(it, now)).await?);
        }
        Ok(self.settled(found).await?)
    }

    pub(super) async fn change_meeting(&self, id: MeetingId, command: Command) -> Result<(), Error> {
        self.core.adopt(Entity::Meeting(id));
        self.durably::<Meeting>(id, command).await
    }
}

impl Core {
    /// It may not be durable yet. Waking a meeting starts its work, so one that is not ours to run is only read.
    pub(crate) async fn read_meeting<T: Send + 'static>(
        self: &Arc<Self>,
        id: MeetingId,
        read: impl Fn(&Meeting) -> T + Send + 'static,
    ) -> Result<T, LogError> {
        if self.runs(Entity::Meeting(id)) {
            return self.watch::<Meeting, _>(id, move |it| Some(read(&it.state))).await;
        }
        let log = self.log.clone();
        blocking(move || Ok(read(&Folded::load(&*log, id)?.state))).await?
    }

    pub(super) fn unfinished_meetings(&self) -> Vec<MeetingId> {
        let entities = self.log.tally().unfinished.into_iter();
        entities.filter_map(|it| if let Entity::Meeting(id) = it { Some(id) } else { None }).collect()
    }
}

pub(super) fn require_owner(caller: &Caller) -> Result<(), Refusal> {
    caller.require(caller.rights.is_the_owner(), "record or read meetings")
}
