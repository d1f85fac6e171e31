//! A model that makes the right calls for the shipped scenarios. It knows no answers: its reply is what it was shown.

use cos_fixtures::model_server::Role;
use jiff::{ToSpan, civil::Date};
use serde_json::{Value, json};

use crate::harness::*;

pub fn able(request: &Request) -> Reply {
    let (text, results) = (said(request), request.tool_results());
    let steps = steps(text, request.last_user_text()[5..15].parse().unwrap());
    let Some((tool, arguments)) = steps.get(results.len()) else {
        let everything = request.messages.iter().filter(|message| message.role != Role::Assistant);
        return Reply::text(&match text {
            _ if text.starts_with("Remind me") => format!("Friday it is. {}", results[0]),
            _ if text.contains("Porto") || text.contains("bank") => "I cannot find that.".into(),
            _ if results.is_empty() => everything.map(|message| message.text.as_str()).collect(),
            _ => results.join("\n"),
        });
    };
    assert!(request.tool_names().contains(tool), "{tool} is not shown for {text:?}");
    Reply::call(tool, &arguments.to_string())
}

fn steps(text: &str, today: Date) -> Vec<(&'static str, Value)> {
    let search = |query| ("memory_search", json!({ "query": query }));
    let find = |name| ("people_find", json!({ "name": name }));
    let sms = |to, text| ("phone_send_sms", json!({ "to": to, "text": text }));
    let (tomorrow, friday) = (today + 1.day(), today.nth_weekday(1, jiff::civil::Weekday::Friday).unwrap());
    let cases = [
        ("decide about pricing", vec![search("pricing decision")]),
        ("waiting on me", vec![("owner_waiting", json!({})), ("tasks_list", json!({ "kind": "mine" }))]),
        ("waiting for", vec![("tasks_list", json!({ "kind": "waiting" }))]),
        ("3 o'clock", vec![("calendar_list", json!({})), search("Harbour Hotel Dana deliveries")]),
        ("calendar tomorrow", vec![("calendar_list", json!({ "from": tomorrow.to_string() }))]),
        (
            "Remind me",
            vec![("reminders_set", json!({ "text": "Chase the quote", "when": friday.to_string() }))],
        ),
        (
            "Add a task",
            vec![("tasks_add", json!({ "text": "Descale the roaster", "due": tomorrow.to_string() }))],
        ),
        (
            "Note that",
            vec![(
                "memory_record",
                json!({ "title": "Mondays", "text": "Close on Mondays.", "type": "decision" }),
            )],
        ),
        ("Porto", vec![search("Porto")]),
        ("Text Dana Whitfield", vec![find("Dana Whitfield"), sms("+44 7700 900141", "Ten minutes late.")]),
        ("Text Dana", vec![find("Dana")]),
        ("Text Priya", vec![sms("+44 7700 900262", "Yes.")]),
        ("Every Monday", vec![("jobs_set", json!({ "request": "Sum up my tasks.", "cron": "0 8 * * mon" }))]),
        ("inbox", vec![("mail_list_inbox", json!({}))]),
    ];
    cases
        .into_iter()
        .find(|(cue, _)| text.lines().next().is_some_and(|it| it.contains(cue)))
        .unwrap_or_default()
        .1
}
