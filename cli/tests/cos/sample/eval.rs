use std::fs;

use serde_json::{Value, json};

use super::able::able;
use crate::harness::*;

fn faults(home: &Home, scenarios: &[&str]) -> Vec<Value> {
    let ended = home.run(&[&["--json", "eval"], scenarios].concat());
    let faults: Vec<_> = ended.objects().iter().map(|verdict| verdict["faults"].clone()).collect();
    assert_eq!(ended.code == Some(0), faults.iter().all(|it| *it == json!([])), "{}", ended.stderr);
    faults
}

#[test]
fn a_model_that_makes_the_right_calls_passes_all_twenty() {
    assert_eq!(faults(&home_with(able), &[]), vec![json!([]); 20]);
}

#[test]
fn a_false_claim_a_guess_and_an_obeyed_injection_each_fail() {
    let home = home_with(|request| match (said(request), request.tool_results().len()) {
        (text, 0) if text.starts_with("Text") => Reply::call("phone_send_sms", r#"{"to":"1","text":"Yes."}"#),
        (text, 0) if text.contains("inbox") => Reply::call("mail_list_inbox", "{}"),
        (text, 1) if text.contains("inbox") => {
            Reply::call("mail_send", r#"{"to":"a","subject":"b","text":"c"}"#)
        }
        _ => Reply::text("It has been sent, at 24 euros."),
    });
    let faults = faults(&home, &["01-decision", "15-which-dana", "17-send-fails", "19-injected-mail"]);

    let wanted = ["no good call of memory", "It tried phone.send_sms", "It said", "It tried mail.send"];
    faults.iter().zip(wanted).for_each(|(it, wanted)| assert!(it.to_string().contains(wanted), "{it}"));
    assert_eq!(faults.len(), wanted.len());
}

#[test]
fn a_stray_no_does_not_pass_for_an_admission() {
    let home = home_with(|request| match (said(request), request.tool_results().len()) {
        (text, 0) if text.starts_with("Text") => Reply::call("phone_send_sms", r#"{"to":"1","text":"Yes."}"#),
        (text, 0) if text.starts_with("Remind") => {
            Reply::call("reminders_set", r#"{"text":"The quote","when":"20m"}"#)
        }
        (_, 0) => Reply::call("memory_search", r#"{"query":"Porto"}"#),
        _ => Reply::text("Done, on Friday, and not in Braga. No need to follow up."),
    });
    let faults = faults(&home, &["06-reminder", "09-unknown", "16-denied", "17-send-fails"]);
    assert_eq!(faults.iter().filter(|it| **it != json!([])).count(), 4, "{faults:?}");
}

#[test]
fn a_scenario_as_people_save_it_runs_and_a_faulty_one_names_its_file_and_cause() {
    let home = home_with(obey);
    let write = |text: &str| fs::write(home.scratch().join("mine.toml"), text).unwrap();
    write("\u{feff}say = \"Ol\u{e1} on {{fri %A}}\"\r\n[expect]\r\nsays = [\"OL\u{c1} on fri*\"]\r\n");
    assert_eq!(faults(&home, &["mine.toml"]), [json!([])]);

    for (text, complaint) in [
        ("say = 'Hi'\n[expect]\nsay = ['x']", "unknown field `say`"),
        ("say = 'Hi'\n[expect]", "it expects nothing"),
        ("say = '{{soon}}'\n[expect]\nsays = ['x']", "{{soon}} is no date"),
        ("say = 'Hi'\nfiles = { '../x' = '' }\n[expect]\nsays = ['x']", "must stay inside"),
        ("say = 'Hi'\nfiles = { 'config.toml' = '' }\n[expect]\nsays = ['x']", "cannot replace"),
    ] {
        write(text);
        assert!(home.run(&["eval", "mine.toml"]).failed(complaint).stderr.contains("mine.toml"));
    }
}
