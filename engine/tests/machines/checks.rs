use cos_engine::{
    broker::{Answer, Concern},
    ids::{CallId, Time, ToolName, TurnId},
    policy::{Finding, Inquiry},
    turn::Status,
};
use cos_simulator::{
    Folder,
    world::{MAIL, sent_folder_check},
};
use jiff::tz::TimeZone;

use crate::script::Script;

const HELLO: (&str, &str) = (MAIL, r#"{"text":"Hello.","to":"ann@home"}"#);

fn sending() -> (Script, TurnId) {
    let (mut cos, turn) = Script::calling(&[HELLO]);
    cos.owner_answers(Answer::Approve);
    (cos, turn)
}

#[test]
fn a_reported_send_is_confirmed_only_by_its_record_even_over_a_restart() {
    for (folder, status) in [
        (Folder::Current, Status::Confirmed),
        (Folder::Lagging, Status::Unconfirmed),
        (Folder::Down, Status::Reported),
    ] {
        let (mut cos, turn) = sending();
        cos.tool_reports("Sent.");
        cos.process_dies();
        cos.check_reads(folder);

        assert_eq!((cos.receipts(turn), cos.rig.witness.calls_of(MAIL)), (vec![status], 1));
    }
}

#[test]
fn a_send_that_exits_0_and_sends_nothing_or_bounces_is_not_passed_off_as_done() {
    for (bounces, status, words) in
        [(false, Status::Unconfirmed, "found no trace"), (true, Status::Failed, "it did not work")]
    {
        let (mut cos, turn) = sending();
        cos.tool_feigns_success(bounces);
        cos.check_reads(Folder::Current);

        assert_eq!(cos.receipts(turn), [status]);
        assert!(cos.results_in_prompt()[0].contains(words));
    }
}

#[test]
fn an_older_identical_message_is_no_evidence() {
    let (mut cos, _) = sending();
    cos.tool_reports("Sent.");
    cos.check_reads(Folder::Current);
    cos.model_says("Sent.");
    let again = cos.turn_calls(&[HELLO]);
    cos.owner_answers(Answer::Approve);
    cos.tool_feigns_success(false);
    cos.check_reads(Folder::Current);

    assert_eq!(cos.receipts(again), [Status::Unconfirmed]);
}

#[test]
fn a_check_resolves_an_unknown_outcome_without_the_owner() {
    let (mut cos, turn) = sending();
    cos.tool_acts();
    cos.process_dies();
    cos.check_reads(Folder::Current);

    assert_eq!((cos.receipts(turn), cos.count_in_log("broker.gate_opened")), (vec![Status::Confirmed], 1));
    assert!(cos.broker().unresolved.is_empty());
}

#[test]
fn finding_nothing_never_licenses_a_retry() {
    for folder in [Folder::Current, Folder::Down] {
        let (mut cos, turn) = sending();
        cos.tool_times_out();
        cos.check_reads(folder);

        assert_eq!((cos.receipts(turn), cos.rig.witness.calls_of(MAIL)), (vec![Status::Unknown], 1));
        assert_eq!(cos.question().concern, Concern::UnknownOutcome);
    }
}

#[test]
fn only_a_time_in_whole_seconds_may_lie_just_before_the_call() {
    let inquiry = Inquiry {
        call: CallId { turn: TurnId::default(), index: 0 },
        runs: 1,
        tool: ToolName::fixed(MAIL),
        arguments: HELLO.1.into(),
        result: None,
        started: Time(1_772_442_000_700),
    };
    for (at, finding) in [
        ("2026-03-02T08:59:59Z", Finding::NotFound),
        ("2026-03-02T09:00:00Z", Finding::Confirmed),
        ("2026-03-02T09:00:00.2Z", Finding::NotFound),
        ("2026-03-02T09:00:00.7Z", Finding::Confirmed),
    ] {
        let folder = format!(r#"[{{"text":"Hello.","to":"ann@home","at":"{at}"}}]"#);
        assert_eq!(sent_folder_check().judge(&inquiry, &folder, &TimeZone::UTC).0, finding, "{at}");
    }
}
