//! Meetings, for a client that knows them by its own labels and by their dates.

use std::collections::BTreeSet;

use cos_engine::{
    driver::Folded,
    ids::MeetingId,
    journal::{Journal, Records},
    log::LogError,
    meeting::{Command, Event, Job, Kind, Meeting, State},
    policy::Day,
    ports::speech::Readiness,
    refusal::Error,
};

use super::{NewMeeting, Runtime, blocking, meetings::require_owner};
use crate::directory::Caller;

pub struct MeetingCalendar<T> {
    /// Every day on which one began.
    pub days: BTreeSet<Day>,
    /// Newest first.
    pub meetings: Vec<T>,
}

impl Runtime {
    /// It is the same for all the owner's devices, so a phone that is paired again goes on with its meeting.
    pub fn labelled_meeting_id(&self, key: &str) -> MeetingId {
        self.core.log.sealing().0.shared_meeting_id(key)
    }

    /// Begins it unless it has begun, and keeps `label` so that the client can be told of it by that.
    pub async fn begin_labelled(
        &self,
        caller: &Caller,
        new: NewMeeting,
        label: &str,
    ) -> Result<MeetingId, Error> {
        require_owner(caller)?;
        let (id, kind) = (self.labelled_meeting_id(&new.key), new.kind);
        if !self.core.read_meeting(id, move |it| it.label.is_some() && it.kind() == kind).await? {
            let label = self.core.intake().name("label", label)?;
            self.begin_as(caller, id, new).await?;
            self.change_meeting(id, Command::Label(label)).await?;
        }
        Ok(id)
    }

    /// What `read` makes of the first `limit` meetings of the wanted days. No other is loaded.
    pub async fn meeting_calendar<T: Send + 'static>(
        &self,
        caller: &Caller,
        is_wanted: impl Fn(Day) -> bool + Send + 'static,
        limit: usize,
        read: impl Fn(&Meeting) -> Option<T> + Send + 'static,
    ) -> Result<MeetingCalendar<T>, Error> {
        require_owner(caller)?;
        let log = self.core.log.clone();
        let calendar = blocking(move || {
            let mut calendar = MeetingCalendar { days: BTreeSet::new(), meetings: Vec::new() };
            for entry in log.meetings(log.last().next()) {
                let (first, id) = entry?;
                let Event::Begun { kind: Kind::Meeting, started, utc_offset_minutes, .. } =
                    log.record(first)?.event(None)?
                else {
                    continue;
                };
                let day = Day::of(started, utc_offset_minutes);
                calendar.days.insert(day);
                if calendar.meetings.len() < limit && is_wanted(day) {
                    let meeting = Folded::<Meeting>::load(&*log, id)?.state;
                    calendar.meetings.extend(read(&meeting).filter(|_| meeting.state() != State::Forgotten));
                }
            }
            Ok::<_, LogError>(calendar)
        });
        Ok(self.settled(calendar.await??).await?)
    }

    /// The recogniser's model, unless it is unusable or holds any recording up. It says nothing of whose.
    pub async fn hearing(&self) -> Result<Option<Readiness>, LogError> {
        for id in self.core.unfinished_meetings() {
            if self.core.read_meeting(id, |it| it.troubles.contains_key(&Job::Recognise)).await? {
                return Ok(None);
            }
        }
        let readiness = self.core.ports.meetings.as_ref().map(|ports| ports.recogniser.readiness());
        Ok(readiness.filter(|it| !matches!(it, Readiness::Unusable(_))))
    }
}
