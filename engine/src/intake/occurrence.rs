//! The turn that a schedule starts.

use jiff::{ZonedDateTime, civil::Date};

use super::{Intake, Utterance};
use crate::{
    broker::Action,
    endpoint::Role,
    ids::TurnId,
    ports::{model::ToolCall, tool::Class},
    prompt::Catalog,
    record::Content,
    refusal::Refusal,
    schedule::{Brief, Kind, Occurrence, REMINDER_IS_DUE, Schedule},
    turn::{Opening, Origin, Output, Proposal, Section, Submission},
};

impl Intake<'_> {
    /// A reminder and a brief join the day's conversation, so that the owner can follow them up. Each run of a job
    /// starts afresh, so that it never pays for a history.
    pub fn occurrence(
        self,
        schedule: &Schedule,
        (turn, occurrence): (TurnId, Occurrence),
        role: Role,
        catalog: &Catalog,
        now: &ZonedDateTime,
    ) -> Result<Submission, Refusal> {
        let setting = schedule.setting.as_ref().filter(|it| it.words.is_some());
        let setting = setting.ok_or(Refusal::UnknownSchedule(schedule.id))?;
        let (brief, words) = (schedule.brief(), schedule.text());
        let (text, conversation, opening) = match occurrence.kind {
            // A model may have written the words, so they must not stand where the owner's do.
            Kind::Reminder => {
                let text = match role {
                    Role::Program => format!("Reminder from {}: {words}", setting.endpoint),
                    _ => format!("Reminder: {words}"),
                };
                let output = Output { text, calls: Vec::new(), state: None };
                let opening = Opening { calls: Vec::new(), output, sections: Vec::new() };
                (REMINDER_IS_DUE.into(), String::new(), Some(opening))
            }
            Kind::Job => (words.into(), format!("job {} {:.8}", schedule.id, turn.to_string()), None),
            Kind::Brief => {
                let opening = self.lookups(&brief, catalog, turn, now.date());
                (brief.request(now.date()), String::new(), Some(opening))
            }
        };
        let (endpoint, idempotency_key, origin) = (setting.endpoint.clone(), String::new(), Origin::Schedule);
        let utterance = Utterance { endpoint, role, idempotency_key, conversation, origin, text };
        let submission = self.directed(self.utterance(utterance, now)?.1, &brief.model)?;
        Ok(Submission {
            fingerprint: self.keys.digest(&["occurrence", &turn.to_string()]),
            tainted: submission.tainted || setting.terms.tainted,
            scheduled: Some(Box::new((occurrence, Content(opening.map(Into::into))))),
            ..submission
        })
    }

    /// Moves a reminder to a conversation of its own, where it waits behind nothing.
    pub fn apart(
        self,
        submission: Submission,
        role: Role,
        now: &ZonedDateTime,
    ) -> Result<Submission, Refusal> {
        let (endpoint, idempotency_key, origin) =
            (submission.endpoint.clone(), String::new(), Origin::Schedule);
        let (conversation, text) = ("reminders".into(), REMINDER_IS_DUE.into());
        let utterance = Utterance { endpoint, role, idempotency_key, conversation, origin, text };
        let Submission { conversation, request, .. } = self.utterance(utterance, now)?.1;
        Ok(Submission { conversation, request, ..submission })
    }

    fn lookups(self, brief: &Brief, catalog: &Catalog, turn: TurnId, today: Date) -> Opening {
        let (mut calls, mut made, mut sections) = (Vec::new(), Vec::new(), Vec::new());
        for lookup in brief.lookups(today) {
            let found =
                catalog.find(lookup.tool.as_str()).filter(|(tool, _)| tool.traits.class == Class::Read);
            let call = found.map(|_| calls.len() as u16);
            sections.push(Section { source: lookup.source, heading: lookup.heading.into(), call });
            let Some((tool, schema)) = found else { continue };
            let mut arguments = lookup.arguments;
            arguments.sort_all_objects();
            let arguments = arguments.to_string();
            let digest = self.keys.call_digest(&tool.name, &arguments);
            // Providers want the ids in one request to differ, and a day can have several briefs.
            let id = format!("brief_{}_{}", hex::encode(&turn.0[..4]), made.len());
            calls.push(Proposal::Valid(Action { tool: tool.name.clone(), traits: tool.traits, digest }));
            made.push(ToolCall { id, name: schema.name.clone(), arguments: arguments.into() });
        }
        Opening { calls, output: Output { text: String::new(), calls: made, state: None }, sections }
    }
}
