//! The morning brief: its settings, and what its turn is asked and looks up.

use std::time::Duration;

use jiff::{ToSpan, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Terms, Timing, tools};
use crate::{ids::ToolName, limits, prompt::Outfit, refusal::Refusal};

const INSTRUCTIONS: &str = include_str!("brief.md");
const DECISION_DAYS: i16 = 7;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brief {
    pub enabled: bool,
    pub hour: u8,
    pub minute: u8,
    /// Sunday is 0.
    pub days: Vec<u8>,
    /// Absent for the owner's.
    pub zone: Option<String>,
    pub catch_up_minutes: u32,
    /// Empty leaves it to the routing.
    pub model: String,
    /// In the order of the brief.
    pub sources: Vec<Source>,
    /// The skill's name, and the instruction of the custom section.
    pub skill: String,
    pub custom: String,
    /// An instruction for the end of the brief.
    pub closing: String,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Source {
    Calendar,
    Decisions,
    Tasks,
    Waiting,
    Done,
    Skill,
    Custom,
}

/// A read that the brief's turn starts with.
#[derive(Debug, Clone)]
pub struct Lookup {
    pub source: Source,
    pub heading: &'static str,
    pub tool: ToolName,
    pub arguments: Value,
}

impl Default for Brief {
    fn default() -> Self {
        use Source::*;
        Self {
            enabled: false,
            hour: 7,
            minute: 0,
            days: (1..=5).collect(),
            zone: None,
            catch_up_minutes: (limits::CATCH_UP.as_secs() / 60) as u32,
            model: String::new(),
            sources: vec![Calendar, Decisions, Tasks, Waiting, Done],
            skill: String::new(),
            custom: String::new(),
            closing: String::new(),
        }
    }
}

impl Source {
    pub fn parse(name: &str) -> Result<Self, Refusal> {
        let advice = "a source is calendar, decisions, tasks, waiting, done, skill or custom";
        name.trim().parse().map_err(|_| Refusal::BadSchedule(advice.into()))
    }
}

impl Brief {
    pub fn time(&self) -> String {
        format!("{:02}:{:02}", self.hour, self.minute)
    }

    pub fn set_time(&mut self, text: &str) -> Result<(), Refusal> {
        let time = crate::local::clock(text);
        let time =
            time.ok_or_else(|| Refusal::BadSchedule("the brief's time is one such as 07:00".into()))?;
        (self.hour, self.minute) = (time.hour().unsigned_abs(), time.minute().unsigned_abs());
        Ok(())
    }

    /// By their English names, or the starts of those.
    pub fn set_days(&mut self, names: &[String]) -> Result<(), Refusal> {
        let days = names
            .iter()
            .map(|name| Some(crate::local::weekday(name)?.to_sunday_zero_offset().unsigned_abs()));
        let days = days.collect::<Option<_>>();
        self.days =
            days.ok_or_else(|| Refusal::BadSchedule("the brief's days are mon, tue and so on".into()))?;
        Ok(())
    }

    pub fn set_catch_up(&mut self, wait: Duration) {
        self.catch_up_minutes = u32::try_from(wait.as_secs() / 60).unwrap_or(u32::MAX);
    }

    /// Refuses settings that could not work.
    pub fn terms(&self) -> Result<Terms, Refusal> {
        for text in [&self.model, &self.skill, &self.custom, &self.closing] {
            Refusal::check_length("brief's setting", text, limits::SCHEDULE_TEXT_BYTES)?;
        }
        let has = |source| self.sources.contains(&source);
        let faults = [
            (
                self.days.is_empty() || self.days.iter().any(|day| *day > 6),
                "the brief needs days, from 0 for Sunday to 6",
            ),
            (self.zone.as_ref().is_some_and(|it| TimeZone::get(it).is_err()), "there is no such time zone"),
            (
                u64::from(self.catch_up_minutes) * 60 > limits::LONGEST_CATCH_UP.as_secs(),
                "the brief catches up within a day at most",
            ),
            (self.sources.is_empty(), "the brief needs a source"),
            (
                (1..self.sources.len()).any(|at| self.sources[..at].contains(&self.sources[at])),
                "a source is named twice",
            ),
            (has(Source::Skill) && self.skill.trim().is_empty(), "the source `skill` needs the skill's name"),
            (
                has(Source::Custom) && self.custom.trim().is_empty(),
                "the source `custom` needs its instruction",
            ),
        ];
        if let Some((_, fault)) = faults.iter().find(|(applies, _)| *applies) {
            return Err(Refusal::BadSchedule((*fault).into()));
        }
        let days: Vec<_> = (0..7).filter(|day| self.days.contains(day)).map(|day| day.to_string()).collect();
        let pattern = format!("{} {} * * {}", self.minute, self.hour, days.join(","));
        let timing = if self.enabled { Timing::Cron(pattern) } else { Timing::Never };
        Ok(Terms { kind: Kind::Brief, timing, grace_minutes: self.catch_up_minutes, tainted: false })
    }

    pub fn lookups(&self, today: Date) -> Vec<Lookup> {
        let back = |days: i16| today.saturating_sub(days.days());
        let has_brief =
            |date: Date| self.days.contains(&date.weekday().to_sunday_zero_offset().unsigned_abs());
        let last_brief = (1..7).map(back).find(|date| has_brief(*date)).unwrap_or(back(7)).to_string();
        let (day, tasks) = (today.to_string(), ToolName::fixed("tasks.list"));
        let of = |source: Source| {
            let lookups = match source {
                Source::Calendar => {
                    vec![("Calendar", ToolName::fixed("calendar.list"), json!({ "from": day, "to": day }))]
                }
                Source::Decisions => {
                    let arguments = json!({ "type": "decision", "since": back(DECISION_DAYS).to_string() });
                    vec![("Recent decisions", ToolName::fixed("memory.search"), arguments)]
                }
                Source::Tasks => vec![("Tasks due", tasks.clone(), json!({ "kind": "mine", "due_by": day }))],
                Source::Waiting => vec![
                    ("Waiting on you", tools::WAITING, json!({})),
                    ("Waiting on others", tasks.clone(), json!({ "kind": "waiting" })),
                ],
                Source::Done => {
                    vec![("Done on your behalf", tools::RECEIPTS, json!({ "since": last_brief }))]
                }
                Source::Skill => {
                    vec![("Skill", ToolName::fixed("skills.load"), json!({ "name": self.skill.trim() }))]
                }
                Source::Custom => Vec::new(),
            };
            lookups.into_iter().map(move |(heading, tool, arguments)| Lookup {
                source,
                heading,
                tool,
                arguments,
            })
        };
        self.sources.iter().copied().flat_map(of).collect()
    }

    /// What its turn is asked.
    pub fn request(&self, today: Date) -> String {
        let lookups = self.lookups(today);
        let mut lines =
            vec![format!("Morning brief for {}, with these sections:", today.strftime("%A %Y-%m-%d"))];
        for source in &self.sources {
            match source {
                Source::Custom => lines.push(format!("- {}", self.custom.trim())),
                Source::Skill => lines.push(format!("- What the skill {} says to report", self.skill.trim())),
                _ => lines.extend(
                    lookups.iter().filter(|it| it.source == *source).map(|it| format!("- {}", it.heading)),
                ),
            }
        }
        lines.extend(Some(self.closing.trim()).filter(|it| !it.is_empty()).map(String::from));
        lines.join("\n")
    }
}

/// A brief only reads, and nobody is there to answer a question.
pub fn dress(outfit: &mut Outfit) {
    outfit.instructions.push(INSTRUCTIONS.trim().into());
    (outfit.only_reads, outfit.asks_nothing) = (true, true);
}
