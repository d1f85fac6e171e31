use cos_engine::{intake::quoting, ports::model::Tier, prompt::named_messages, routing::tier};

#[test]
fn cues_match_whole_words() {
    let plans = [
        "Plan my week.",
        "PRIORITISE these",
        "the trade-offs?",
        "Break  down\nthe launch",
        "What should I do",
    ];
    let quick = [
        "Give me an explanation.",
        "Which planet?",
        "a breakdown",
        "designated driver",
        "what should Ivy do",
    ];
    assert_eq!(plans.map(tier), [Tier::Plan; 5]);
    assert_eq!(quick.map(tier), [Tier::Quick; 5]);
}

#[test]
fn a_long_or_many_sided_request_is_planned() {
    assert_eq!(tier(&"word ".repeat(149)), Tier::Quick);
    assert_eq!(tier(&"word ".repeat(150)), Tier::Plan);
    assert_eq!(tier("Is it on? At three?"), Tier::Quick);
    assert_eq!(tier("Who comes? Where to? What does it cost? Who pays? By when?"), Tier::Plan);
    assert_eq!(tier("Do these:\n1. one\n2) two\n- three\n- four\n* five\n- six"), Tier::Plan);
}

#[test]
fn quoted_text_neither_routes_nor_recalls() {
    let request = quoting("Shorter.", "Hello", "Plan the roadmap, as in message 7.");
    assert_eq!((tier(&request), named_messages(&request)), (Tier::Quick, vec![]));
}

#[test]
fn messages_are_named_as_people_write_them() {
    let check = |text, numbers: &[u64]| assert_eq!(named_messages(text), numbers, "{text}");
    check("Message 412, please.", &[412]);
    check("see msg #7 and message no. 9, and message 7", &[7, 9]);
    check("messages 3, 5 and 8", &[3, 5, 8]);
    check("message 3 and 4 other things", &[3]);
    check("message Sam at 5", &[]);
    check("voicemessage 4, message 99999999999999999999999", &[]);
}
