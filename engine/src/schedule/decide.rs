use std::time::Duration;

use jiff::tz::TimeZone;

use super::{Due, Event, Kind, Outcome, Pause, Schedule, Terms, Timing, Words};
use crate::{
    ids::{CallId, Digest, EndpointId, Time, TurnId},
    keys::leading,
    limits,
    machine::{Context, Decision},
    policy::Day,
    refusal::Refusal,
};

/// Each is safe to repeat.
#[derive(Debug)]
pub enum Command {
    Create(Order),
    Change(Order),
    /// The brief as the configuration has it. It counts only if that has changed, so the latest change wins.
    ReadFile {
        digest: Option<Digest>,
        order: Order,
    },
    Tick(Tick),
    Trigger {
        turn: TurnId,
        today: Day,
        by: EndpointId,
    },
    Finish {
        turn: TurnId,
        outcome: Outcome,
    },
    Pause {
        by: EndpointId,
    },
    Resume {
        by: EndpointId,
    },
    Cancel {
        by: EndpointId,
    },
}

#[derive(Debug, Clone)]
pub struct Order {
    pub terms: Terms,
    pub words: Words,
    pub by: EndpointId,
    pub call: Option<CallId>,
    /// Of what was asked for, to tell a repeat.
    pub fingerprint: Digest,
}

/// A look at the clock.
#[derive(Debug, Clone)]
pub struct Tick {
    pub zone: TimeZone,
    /// When the log was last restored or repaired. A job that was due by then may have run already.
    pub recovered: Option<Time>,
}

pub(super) fn decide(
    schedule: &Schedule,
    command: Command,
    context: &Context,
) -> Result<Decision<Event>, Refusal> {
    let unknown = Refusal::UnknownSchedule(schedule.id);
    let is_repeat =
        |order: &Order| schedule.setting.as_ref().is_some_and(|it| it.fingerprint == order.fingerprint);
    let when = |applies: bool, event, by| Ok(Decision::events(applies.then_some(event)).on_behalf_of(by));
    let (command, setting) = match (command, &schedule.setting) {
        (Command::ReadFile { digest, .. }, _) if digest == schedule.file => return Ok(Decision::nothing()),
        (Command::ReadFile { digest, order }, _) => {
            let mut decision = set(order, context.now)?;
            decision.events.push(Event::FileRead { digest });
            return Ok(decision);
        }
        (Command::Create(order), None) => return set(order, context.now),
        (command, Some(setting)) => (command, setting),
        (_, None) => return Err(unknown),
    };
    let events = match command {
        Command::Create(order) if !is_repeat(&order) => return Err(Refusal::ScheduleKeyReused(schedule.id)),
        Command::Change(order) if order.terms.kind != setting.terms.kind => return Err(unknown),
        Command::Change(order) if schedule.is_cancelled || !is_repeat(&order) => {
            return set(order, context.now);
        }
        Command::Trigger { turn, today, by } if schedule.turns().all(|it| it != turn) => {
            if schedule.running().is_some() {
                return Err(Refusal::AlreadyRunning);
            } else if setting.terms.kind == Kind::Brief
                && schedule.runs_by_hand(today) >= limits::BRIEFS_BY_HAND
            {
                return Err(Refusal::TooManyBriefs);
            }
            return when(true, Event::Triggered { turn, day: today }, by);
        }
        Command::Pause { by } => {
            return when(schedule.pause.is_none(), Event::Paused { why: Pause::Owner }, by);
        }
        Command::Resume { by } => return when(schedule.pause.is_some(), Event::Resumed {}, by),
        Command::Cancel { by } => return when(schedule.is_standing(), Event::Cancelled {}, by),
        Command::Finish { turn, outcome } if schedule.running().is_some_and(|it| it.0 == turn) => {
            let why = match outcome {
                Outcome::Revoked => Some(Pause::Revoked),
                _ if outcome.is_lockout() && schedule.lockouts + 1 >= limits::JOB_LOCKOUTS => {
                    Some(Pause::LockedOut)
                }
                _ => None,
            };
            [Event::Finished { turn, outcome }]
                .into_iter()
                .chain(why.map(|why| Event::Paused { why }))
                .collect()
        }
        Command::Tick(_) if schedule.running().is_some() || schedule.pause.is_some() => Vec::new(),
        Command::Tick(_) if schedule.is_ahead_of(context.now) => vec![Event::Rewound {}],
        Command::Tick(tick) => fire(schedule, &setting.terms, &tick, context.now),
        _ => Vec::new(),
    };
    Ok(Decision::events(events).on_behalf_of(setting.endpoint.clone()))
}

fn set(order: Order, now: Time) -> Result<Decision<Event>, Refusal> {
    let Order { terms, words, by, call, fingerprint } = order;
    if matches!(terms.timing, Timing::Once(time) if now.since(time) > limits::LATENESS) {
        return Err(Refusal::BadSchedule("that time has passed".into()));
    }
    Ok(Decision::events([Event::Set { terms, call, fingerprint, words: words.into() }]).on_behalf_of(by))
}

/// Of the times that have come, only the latest can run, and only within its grace.
fn fire(schedule: &Schedule, terms: &Terms, tick: &Tick, now: Time) -> Vec<Event> {
    let mut past: Vec<_> =
        schedule.dues(&tick.zone).take_while(|it| it.time <= now).take(limits::SKIPS_AT_ONCE).collect();
    let (grace, is_whole) =
        (Duration::from_secs(u64::from(terms.grace_minutes) * 60), past.len() < limits::SKIPS_AT_ONCE);
    let due = past.pop_if(|due| match terms.kind {
        Kind::Reminder => true,
        Kind::Job if Some(due.time) <= tick.recovered => false,
        Kind::Job | Kind::Brief => is_whole && now.since(due.time) <= grace.max(limits::LATENESS),
    });
    let skipped = past.first().zip(past.last());
    let skipped = skipped.map(|(&first, &last)| Event::Skipped { first, last, count: past.len() as u32 });
    skipped.into_iter().chain(due.map(|due| Event::Fired { turn: schedule.turn_for(due), due })).collect()
}

impl Schedule {
    /// Whatever happens to this entity or to the clock, one occurrence cannot have two turns.
    fn turn_for(&self, due: Due) -> TurnId {
        let occurrence = match self.kind() {
            Some(Kind::Brief) => due.slot.day().0.into(),
            Some(Kind::Job) => due.slot.0,
            Some(Kind::Reminder) | None => 0,
        };
        let name = [&self.id.0[..], &occurrence.to_le_bytes()].concat();
        TurnId(leading(&blake3::derive_key("cos 1 occurrence", &name)))
    }

    pub fn runs_by_hand(&self, today: Day) -> u8 {
        self.by_hand.filter(|(day, _)| *day == today).map_or(0, |(_, count)| count)
    }
}
