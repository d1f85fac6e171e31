//! A subscriber's view of the stream. It reads the log at its own pace, so it costs the writers nothing.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use cos_engine::{
    driver::Folded,
    endpoint::Endpoint,
    event::Event,
    ids::{MeetingId, Seq, TurnId},
    log::{LogError, Progress},
    record::{Entity, Record},
    refusal::Error,
    system::Cursor,
    turn,
};
use futures::future::OptionFuture;
use tokio::sync::watch;

use crate::{
    captions::{self, Caption},
    directory::Caller,
    drafts::Attempt,
    presence::Attendance,
    runtime::{Runtime, Until},
    stored::Stored,
};

#[derive(Debug, Clone, Copy, Default)]
pub struct Subscription {
    pub start: Start,
    /// Only this turn's events and its gates'. The feed ends when the turn does.
    pub turn: Option<TurnId>,
    pub deltas: bool,
    /// Only this meeting's events.
    pub meeting: Option<MeetingId>,
    pub captions: bool,
    /// The turns of lanes too. Without it, only their parents tell of them.
    pub lanes: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Start {
    /// The start of the turn or meeting that is followed or, with none, the present.
    #[default]
    Default,
    Beginning,
    Acknowledged,
    After(Cursor),
}

#[derive(Debug)]
pub enum FeedItem {
    Stored(Arc<Stored>),
    Delta(Delta),
    Caption(Arc<Caption>),
}

/// A piece of a reply. It is not stored, and has no cursor.
#[derive(Debug)]
pub struct Delta {
    pub turn: TurnId,
    pub attempt: u32,
    /// In bytes of the attempt's text.
    pub offset: usize,
    pub text: String,
}

pub struct Feed {
    runtime: Runtime,
    caller: Caller,
    subscription: Subscription,
    read: Seq,
    /// Where the stream stood when the feed began.
    live_from: Seq,
    /// How much of each attempt's text has gone out.
    sent: HashMap<Attempt, usize>,
    ready: VecDeque<FeedItem>,
    has_ended: bool,
    progress: watch::Receiver<Progress>,
    committed: watch::Receiver<()>,
    drafted: watch::Receiver<()>,
    captions: Option<captions::Reader>,
    _attendance: Attendance,
}

impl Runtime {
    pub async fn subscribe(&self, caller: &Caller, subscription: Subscription) -> Result<Feed, Error> {
        let core = &self.core;
        let turn = match subscription.turn {
            Some(id) => Some(self.turn(caller, id, false).await?),
            None => None,
        };
        let before_meeting = match subscription.meeting {
            Some(id) => {
                self.meeting(caller, id, Until::Now, |it| Some(it.begun.as_ref()?.seq.previous())).await?
            }
            None => None,
        };
        let progress = core.log.progress();
        let durable = progress.borrow().durable;
        let before_turn = turn.as_ref().and_then(|turn| turn.accepted.as_ref()).map(|it| it.seq.previous());
        let after = match subscription.start {
            Start::Default => before_turn.or(before_meeting).unwrap_or(durable),
            Start::Beginning => Seq::ZERO,
            Start::Acknowledged => {
                Folded::<Endpoint>::load(&*core.log, caller.endpoint.clone())?.state.received
            }
            Start::After(cursor) => core.epochs.resolve(cursor, durable)?,
        };
        Ok(Feed {
            runtime: self.clone(),
            caller: caller.clone(),
            subscription,
            read: after.max(before_turn.unwrap_or_default()),
            live_from: durable,
            sent: HashMap::new(),
            ready: VecDeque::new(),
            has_ended: turn.is_some_and(|turn| turn.ended.is_some() && turn.seq <= after),
            progress,
            committed: core.committed.subscribe(),
            drafted: core.drafts.changed.subscribe(),
            captions: (subscription.captions && caller.rights.is_the_owner()).then(|| core.captions.reader()),
            _attendance: core.attend(&caller.endpoint),
        })
    }
}

/// Wakes the feeds from their own thread. From the committer's, each would cost it a system call, and
/// they would be ahead of the turns that wait for the same commit.
pub(crate) async fn announce_commits(mut progress: watch::Receiver<Progress>, committed: watch::Sender<()>) {
    while progress.changed().await.is_ok() {
        committed.send_replace(());
    }
}

impl Feed {
    /// Nothing once the followed turn has ended.
    pub async fn next(&mut self) -> Result<Option<FeedItem>, Error> {
        loop {
            self.caller.require_token()?;
            if !self.ready.is_empty() || self.has_ended {
                return Ok(self.ready.pop_front());
            }
            self.committed.mark_unchanged();
            let Progress { durable, stopped, .. } = self.progress.borrow().clone();
            if self.read < durable {
                self.read_record()?;
                // Catching up must not starve the actors on this thread.
                tokio::task::consume_budget().await;
            } else if let Some(cause) = stopped {
                return Err(cause.into());
            } else if !self.read_drafts() && !self.read_captions() {
                self.wait().await?;
            }
        }
    }

    async fn wait(&mut self) -> Result<(), LogError> {
        let core = &self.runtime.core;
        tokio::select! {
            changed = self.committed.changed() => changed.map_err(|_| LogError::Closed),
            changed = self.drafted.changed(), if self.subscription.deltas => changed.map_err(|_| LogError::Closed),
            Some(()) = OptionFuture::from(self.captions.as_mut().map(captions::Reader::changed)) => Ok(()),
            () = self.caller.revoked.cancelled() => Ok(()),
            () = core.draining.cancelled() => Err(core.why_draining()),
        }
    }

    fn read_record(&mut self) -> Result<(), LogError> {
        let (core, seq) = (&self.runtime.core, self.read.next());
        let stored = core.recent.read(&core.log, seq, |record| self.may_want(record))?;
        self.read = seq;
        let Some(stored) = stored.filter(|stored| self.follows(stored.about)) else { return Ok(()) };
        if let (Event::Turn(event), Some(turn)) = (&stored.event, stored.about) {
            self.has_ended = self.subscription.turn.is_some() && matches!(event, turn::Event::Ended { .. });
            self.close_draft(&stored, turn, event)?;
        }
        self.ready.push_back(FeedItem::Stored(stored));
        Ok(())
    }

    /// As far as its header shows.
    fn may_want(&self, Record { header, .. }: &Record) -> bool {
        let is_of_another_turn = matches!(header.entity, Entity::Turn(turn) if !self.follows(Some(turn)));
        let is_for_other_screens = header.entity == Entity::Views
            && header.endpoint.as_ref().is_some_and(|endpoint| {
                !self.runtime.core.directory.author(endpoint).shares_views_with(&self.caller.author())
            });
        self.caller.sees(header.endpoint.as_ref())
            && self.admits(&header.entity)
            && !is_of_another_turn
            && !is_for_other_screens
    }

    /// A round that finishes while the feed is open gets its last piece first, so its deltas add up to its text.
    fn close_draft(&mut self, stored: &Stored, turn: TurnId, event: &turn::Event) -> Result<(), LogError> {
        use turn::Event::{Ended, RoundFailed, RoundFinished};
        if let (RoundFinished { output, .. }, true) =
            (event, self.subscription.deltas && self.read > self.live_from)
        {
            let log = &**self.runtime.log();
            let attempt: Attempt =
                *stored.shared(|| Ok((turn, stored.turn(log)?.map_or(0, |it| it.requests))))?;
            self.send_rest(attempt, output.get().map_or("", |output| &output.text));
        }
        if matches!(event, RoundFinished { .. } | RoundFailed { .. } | Ended { .. }) {
            self.sent.retain(|(drafting, _), _| *drafting != turn);
        }
        Ok(())
    }

    fn read_drafts(&mut self) -> bool {
        if self.subscription.deltas && self.subscription.meeting.is_none() {
            self.drafted.mark_unchanged();
            let core = self.runtime.core.clone();
            for (attempt, draft) in core.drafts.open.lock().iter() {
                if draft.started <= self.read
                    && self.follows(Some(attempt.0))
                    && self.caller.sees(draft.endpoint.as_ref())
                {
                    self.send_rest(*attempt, &draft.text);
                }
            }
        }
        !self.ready.is_empty()
    }

    fn read_captions(&mut self) -> bool {
        for caption in self.captions.as_mut().map(|reader| reader.take(self.read)).unwrap_or_default() {
            if self.admits(&Entity::Meeting(caption.meeting)) && self.follows(None) {
                self.ready.push_back(FeedItem::Caption(caption));
            }
        }
        !self.ready.is_empty()
    }

    /// What is said in meetings is for the owner's devices alone.
    fn admits(&self, entity: &Entity) -> bool {
        let is_private = matches!(entity, Entity::Meeting(_) | Entity::Voice(_));
        let is_followed = self.subscription.meeting.is_none_or(|id| *entity == Entity::Meeting(id));
        is_followed && (!is_private || self.caller.rights.is_the_owner())
    }

    fn send_rest(&mut self, (turn, attempt): Attempt, text: &str) {
        let sent = self.sent.entry((turn, attempt)).or_default();
        if let Some(rest) = text.get(*sent..).filter(|rest| !rest.is_empty()) {
            self.ready.push_back(FeedItem::Delta(Delta { turn, attempt, offset: *sent, text: rest.into() }));
            *sent = text.len();
        }
    }

    fn follows(&self, turn: Option<TurnId>) -> bool {
        match self.subscription.turn {
            None => self.subscription.lanes || !turn.is_some_and(TurnId::is_a_lanes),
            followed => followed == turn,
        }
    }
}
