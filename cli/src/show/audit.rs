//! The timeline and the actions. Each line starts with facts; content is set off behind a bar.

use cos_engine::broker::Condition;
use cos_proto::v1::{ActionAttempt, AuditAction, AuditEntry};
use jiff::tz::TimeZone;
use prost_types::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{given, json_time, json_value, local_time, safe, usage::Total};

/// How much of one piece of content a person is shown. `--json` has all of it.
const SHOWN_BYTES: usize = 4 << 10;
/// Where the sentence starts in a line of the timeline.
pub const SENTENCE_COLUMN: usize = 47;

/// A row of `cos audit`, in each of its forms.
pub trait Listed {
    /// The keys of [`Self::json`] that a spreadsheet gets.
    const COLUMNS: &[&str];

    fn seq(&self) -> u64;

    fn json(&self) -> Value;

    fn words(&self, page: &mut Page) -> String;
}

/// What the lines so far have already said.
pub struct Page {
    pub zone: TimeZone,
    pub total: Option<Total>,
    is_unsealed: bool,
    day: String,
}

impl Page {
    pub fn new(zone: TimeZone, is_unsealed: bool) -> Self {
        Self { zone, total: None, is_unsealed, day: String::new() }
    }

    pub fn footer(&self) -> Option<String> {
        self.total.as_ref().map(Total::line)
    }

    pub fn link(&mut self, entry: &AuditEntry, part: &str) -> String {
        let mark = match part {
            "subject" => '▶',
            "background" => '·',
            _ => '↓',
        };
        self.entry(entry, mark)
    }

    fn entry(&mut self, entry: &AuditEntry, mark: char) -> String {
        let kind = entry.kind.split_once('.').map_or(&*entry.kind, |(_, kind)| kind);
        let start = self.start(entry.seq, entry.time, entry.turn_number, mark);
        let mut lines = vec![format!("{start} {kind:16} {}", safe::line(&entry.summary))];
        if self.is_unsealed {
            let content =
                if entry.erased { "[forgotten]".into() } else { content(&json_value(&entry.content_json)) };
            lines.extend(quote(&content, SENTENCE_COLUMN));
        }
        lines.join("\n")
    }

    /// The day gets a line of its own whenever it changes, as does the offset when the clocks do.
    fn start(&mut self, seq: u64, time: Option<Timestamp>, turn: u64, mark: char) -> String {
        let (day, mut heading) = (local_time(time, &self.zone, "%A %-d %B %Y (%Z)"), String::new());
        if day != self.day {
            heading = format!("{}{day}\n", if self.day.is_empty() { "" } else { "\n" });
            self.day = day;
        }
        let turn = if turn > 0 { format!("#{turn}") } else { String::new() };
        format!("{heading}{mark}{seq:>7}  {} {turn:>6}", local_time(time, &self.zone, "%H:%M:%S%.3f"))
    }
}

impl Listed for AuditEntry {
    const COLUMNS: &[&str] = &[
        "seq",
        "time",
        "entity",
        "kind",
        "cause",
        "endpoint",
        "turn_id",
        "turn_number",
        "tool",
        "class",
        "summary",
        "facts",
        "content",
    ];

    fn seq(&self) -> u64 {
        self.seq
    }

    fn json(&self) -> Value {
        let mut json = json!({
            "seq": self.seq,
            "time": json_time(self.time),
            "entity": self.entity,
            "kind": self.kind,
            "cause": (self.cause > 0).then_some(self.cause),
            "endpoint": given(&self.endpoint),
            "turn_id": given(&self.turn_id),
            "turn_number": (self.turn_number > 0).then_some(self.turn_number),
            "tool": given(&self.tool),
            "class": given(&self.class),
            "summary": self.summary,
            "facts": json_value(&self.facts_json),
        });
        if let Some(content) = given(&self.content_json) {
            json["content"] = json_value(content);
        }
        json
    }

    fn words(&self, page: &mut Page) -> String {
        page.entry(self, ' ')
    }
}

impl Listed for AuditAction {
    const COLUMNS: &[&str] = &[
        "seq",
        "time",
        "turn_id",
        "turn_number",
        "call_id",
        "endpoint",
        "tool",
        "class",
        "outcome",
        "authority",
        "approved_by",
        "gate_id",
        "dropped_by",
        "summary",
        "arguments",
        "result",
    ];

    fn seq(&self) -> u64 {
        self.seq
    }

    fn json(&self) -> Value {
        let attempt = |attempt: &ActionAttempt| {
            json!({
                "seq": attempt.seq,
                "time": json_time(attempt.started_at),
                "authority": attempt.authority,
                "gate_id": given(&attempt.gate_id),
                "rule_id": given(&attempt.rule_id),
                "approved_by": given(&attempt.approved_by),
                "outcome": given(&attempt.outcome),
            })
        };
        json!({
            "seq": self.seq,
            "time": json_time(self.time),
            "turn_id": self.turn_id,
            "turn_number": self.turn_number,
            "call_id": self.call_id,
            "endpoint": self.endpoint,
            "tool": given(&self.tool),
            "class": given(&self.class),
            "outcome": self.outcome,
            "authority": self.attempts.last().map(|it| &it.authority),
            "approved_by": self.attempts.last().and_then(|it| given(&it.approved_by)),
            "gate_id": given(&self.gate_id),
            "dropped_by": given(&self.dropped_by),
            "attempts": self.attempts.iter().map(attempt).collect::<Vec<_>>(),
            "summary": self.summary,
            "arguments": json_value(&self.arguments_json),
            "result": given(&self.result),
        })
    }

    fn words(&self, page: &mut Page) -> String {
        const TOOL_COLUMN: usize = SENTENCE_COLUMN - 6;
        let tool =
            given(&self.tool).map_or("an invalid call".into(), |tool| format!("{tool} ({})", self.class));
        let outcome = match self.outcome.as_str() {
            alarming @ ("unknown" | "failed" | "unconfirmed") => alarming.to_uppercase(),
            outcome => outcome.into(),
        };
        let start = page.start(self.seq, self.time, self.turn_number, ' ');
        let mut lines =
            vec![format!("{start} {outcome:10} {}", safe::line(&format!("{tool}, for {}", self.endpoint)))];
        lines.extend(
            self.summary.split_terminator("; ").map(|it| format!("{:TOOL_COLUMN$}{}", "", safe::line(it))),
        );
        lines.extend([&self.arguments_json, &self.result].into_iter().flat_map(|it| quote(it, TOOL_COLUMN)));
        lines.join("\n")
    }
}

/// The words of a request, a round or a result, and a line for each call, condition or lease.
fn content(content: &Value) -> String {
    if let Ok(conditions) = Vec::<Condition>::deserialize(content) {
        return conditions.iter().flat_map(Condition::spellings).collect::<Vec<_>>().join("\n");
    }
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let calls = content["calls"].as_array().into_iter().flatten();
    let calls = calls.map(|call| format!("{} {}", text(&call["name"]), text(&call["arguments"])));
    let listed = content.as_array().into_iter().flatten().map(text);
    let parts = [text(content), text(&content["text"])].into_iter().chain(calls).chain(listed);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn quote(text: &str, indent: usize) -> Vec<String> {
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    let rest = (shown.len() < text.len())
        .then(|| format!("[{} more bytes; --json has all]", text.len() - shown.len()));
    let lines = shown.lines().map(|line| safe::line(&line.replace('\t', "    "))).chain(rest);
    lines.map(|line| format!("{:indent$}│ {line}", "")).collect()
}
