//! Making, finding and ending schedules, for clients and for tools alike.

use std::{sync::Arc, time::Duration};

use cos_engine::{
    driver::Folded,
    endpoint::{Endpoint, Rights, Role},
    ids::{CallId, EndpointId, ScheduleId, Seq},
    intake::own_words,
    limits,
    local::Moment,
    log::{Log, LogError},
    record::Entity,
    refusal::{Error, Refusal},
    schedule::{Brief, Command, Kind, Order, Schedule, Terms, Timing, Words},
};
use jiff::civil;

use crate::{core::Core, directory::Caller, mail::Chain, runtime::blocking};

/// For a reminder that names only a day.
const MORNING: civil::Time = civil::time(9, 0, 0, 0);

#[derive(Debug, Clone)]
pub enum Plan {
    Reminder {
        text: String,
        when: String,
    },
    Job {
        request: String,
        cron: String,
        catch_up: Option<Duration>,
        /// The job that it changes.
        id: Option<ScheduleId>,
    },
}

/// Who asks, and under what name a repeat is known.
pub(crate) struct Request<'a> {
    pub caller: &'a Caller,
    pub key: String,
    /// With the record that started it.
    pub call: Option<(CallId, Option<Seq>)>,
    pub tainted: bool,
}

impl Core {
    /// The rights that an endpoint has or last had, and whether it still has them.
    pub fn standing_of(&self, id: &EndpointId) -> Result<(Caller, bool), LogError> {
        let Endpoint { grant, role, .. } = Folded::<Endpoint>::load(&*self.log, id.clone())?.state;
        let rights = Rights { role: role.unwrap_or(Role::Local), may_answer: false };
        let caller = Caller { endpoint: id.clone(), rights, revoked: Default::default() };
        Ok((caller, grant.is_some() || *id == EndpointId::LOCAL))
    }

    /// It may not be durable yet.
    pub async fn plan(self: &Arc<Self>, request: Request<'_>, plan: Plan) -> Result<Schedule, Error> {
        let (Request { caller, key, call, tainted }, now) = (request, self.local_now());
        let (kind, text, timing, written, grace, changed) = match plan {
            Plan::Reminder { text, when } => {
                let time = Moment::parse(&when, &now)?.or_at(MORNING, &now)?;
                (Kind::Reminder, text, Timing::Once(time.into()), when, Duration::ZERO, None)
            }
            Plan::Job { request, cron, catch_up, id } => {
                let timing = Timing::cron(&cron, now.timestamp().into())?;
                (Kind::Job, request, timing, cron, catch_up.unwrap_or(limits::CATCH_UP), id)
            }
        };
        Refusal::check_length("text", &text, limits::SCHEDULE_TEXT_BYTES)?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Err(Refusal::Empty("text").into());
        } else if grace > limits::LONGEST_CATCH_UP {
            return Err(Refusal::BadSchedule("a job catches up within a day at most".into()).into());
        }

        let (keys, grace_minutes) = (self.intake().keys, (grace.as_secs() / 60) as u32);
        let order = Order {
            terms: Terms { kind, timing, grace_minutes, tainted: tainted || own_words(text) != text },
            words: Words::Text(self.settings.redactor.redact(text).into()),
            by: caller.endpoint.clone(),
            call: call.map(|(call, _)| call),
            fingerprint: keys.digest(&["schedule", &key, text, &written, &grace_minutes.to_string()]),
        };
        let (id, command) = match changed {
            Some(id) => (self.own_schedule(caller, id, Some(kind))?.id, Command::Change(order)),
            None => (keys.schedule_id(&caller.endpoint, &key), Command::Create(order)),
        };
        let standing = standing_ids(&self.log);
        if standing.len() >= limits::SCHEDULES && !standing.contains(&id) {
            return Err(Refusal::TooManySchedules.into());
        }
        self.order(id, command, call.and_then(|(_, started)| started)).await
    }

    /// Unlike other commands of clients, this goes through while the server drains, since a tool may be behind it.
    pub async fn order(
        self: &Arc<Self>,
        id: ScheduleId,
        command: Command,
        cause: Option<Seq>,
    ) -> Result<Schedule, Error> {
        let (chain, handled) = Chain::new();
        self.tell::<Schedule>(id, command, cause, Some(chain));
        handled.await?;
        Ok(Folded::load(&*self.log, id)?.state)
    }

    /// A reminder or job that the caller may change. Only the owner may change another endpoint's.
    pub fn own_schedule(
        &self,
        caller: &Caller,
        id: ScheduleId,
        kind: Option<Kind>,
    ) -> Result<Schedule, Error> {
        let schedule = Folded::<Schedule>::load(&*self.log, id)?.state;
        let setting = schedule.setting.as_ref().filter(|it| {
            caller.sees(Some(&it.endpoint))
                && kind.map_or(it.terms.kind != Kind::Brief, |kind| it.terms.kind == kind)
        });
        let is_own = setting.ok_or(Refusal::UnknownSchedule(id))?.endpoint == caller.endpoint;
        caller.require(
            is_own || caller.rights.is_the_owner(),
            "change another endpoint's reminders and jobs",
        )?;
        Ok(schedule)
    }

    /// The reminders and jobs that have times ahead of them, the soonest first.
    pub async fn standing_schedules(&self, caller: &Caller) -> Result<Vec<Schedule>, LogError> {
        let (log, zone, caller) = (self.log.clone(), self.settings.time_zone.clone(), caller.clone());
        blocking(move || {
            let mut schedules = Vec::new();
            for id in standing_ids(&log) {
                let schedule = Folded::<Schedule>::load(&*log, id)?.state;
                let is_seen = schedule.setting.as_ref().is_some_and(|it| caller.sees(Some(&it.endpoint)));
                schedules.extend((is_seen && schedule.is_standing()).then_some(schedule));
            }
            schedules.sort_by_cached_key(|it| (it.next(&zone).map_or(u64::MAX, |due| due.time.0), it.seq));
            Ok(schedules)
        })
        .await?
    }

    /// Its turns are the host's whoever set it, since they only read and must outlast a lost phone.
    pub fn brief_order(&self, mut brief: Brief) -> Result<Order, Refusal> {
        for text in [&mut brief.model, &mut brief.skill, &mut brief.custom, &mut brief.closing] {
            *text = self.settings.redactor.redact(text).into();
        }
        let fingerprint = self.intake().keys.digest(&["brief", &serde_json::json!(brief).to_string()]);
        Ok(Order {
            terms: brief.terms()?,
            words: Words::Brief(brief),
            by: EndpointId::HOST,
            call: None,
            fingerprint,
        })
    }
}

fn standing_ids(log: &Log) -> Vec<ScheduleId> {
    let ids = log.tally().unfinished.into_iter();
    ids.filter_map(|it| if let Entity::Schedule(id) = it { Some(id) } else { None })
        .filter(|id| *id != ScheduleId::BRIEF)
        .collect()
}
