use cos_engine::{broker::Answer, ids::MessageNumber, limits, refusal::Refusal, turn::State};
use cos_simulator::{Request, world::SEND_SMS};

use crate::script::Script;

#[test]
fn turns_run_one_at_a_time_in_order_across_a_restart() {
    let mut cos = Script::new();
    let words = ["One.", "Two.", "Three."];
    let turns = words.map(|text| cos.owner_says(text));
    cos.process_dies();
    for said in 1..=words.len() {
        assert_eq!(cos.words_in_prompt(), words[..said]);
        cos.model_says("Yes.");
    }

    assert_eq!(turns.map(|turn| cos.turn(turn).accepted.unwrap().number), [1, 2, 3].map(MessageNumber));
}

#[test]
fn a_waiting_turn_does_not_block_its_conversation() {
    let (mut cos, waiting) = Script::calling(&[(SEND_SMS, "{}")]);
    let later = cos.owner_says("What time is it?");
    assert_eq!(cos.results_in_prompt(), ["Not run yet: it waits for the owner."]);
    cos.model_says("Nine.");
    assert_eq!([waiting, later].map(|turn| cos.turn(turn).state()), [State::Waiting, State::Completed]);

    cos.owner_answers(Answer::Approve);
    cos.tool_reports("Sent.");
    cos.model_says("It is sent.");
    assert_eq!(cos.turn(waiting).reply(), Some("It is sent."));
}

#[test]
fn a_turn_cancelled_in_the_queue_takes_no_part() {
    let mut cos = Script::new();
    let [_, second, _] = ["One.", "Two.", "Three."].map(|text| cos.owner_says(text));
    cos.owner_cancels(second);
    cos.model_says("Yes.");

    assert_eq!(cos.words_in_prompt(), ["One.", "Three."]);
}

#[test]
fn a_repeat_finds_its_turn_and_a_reused_key_is_refused() {
    let mut cos = Script::new();
    let turn = cos.owner_says_under("key", "Hello.").unwrap();
    cos.model_says("Hello.");
    cos.process_dies();

    assert_eq!(cos.owner_says_under("key", "Hello."), Ok(turn));
    assert_eq!(cos.owner_says_under("key", "Goodbye."), Err(Refusal::KeyReused(turn)));
    assert_eq!((cos.count_in_log("turn.accepted"), cos.rig.witness.requests()), (1, 1));
}

#[test]
fn an_empty_or_oversized_request_is_refused_and_stores_nothing() {
    let mut cos = Script::new();

    assert_eq!(cos.owner_says_under("key", "\u{feff} \r\n"), Err(Refusal::Empty("text")));
    let oversized = cos.owner_says_under("key", &"x".repeat(limits::TURN_TEXT_BYTES + 1));
    assert!(matches!(oversized, Err(Refusal::TooLong { what: "text", .. })));
    assert_eq!(cos.count_in_log("turn.accepted"), 0);
}

#[test]
fn at_the_limit_of_unfinished_turns_only_repeats_are_taken_until_one_ends() {
    let mut cos = Script::new();
    for key in 0..limits::UNFINISHED_TURNS {
        let request =
            Request::Say { key: key.to_string(), conversation: "main".into(), text: "Hello.".into() };
        cos.owner_sends(request).unwrap();
    }
    assert_eq!(cos.owner_says_under("one more", "Hello."), Err(Refusal::TooManyTurns));
    assert!(cos.owner_says_under("7", "Hello.").is_ok());

    cos.model_says("Hello.");
    assert!(cos.owner_says_under("one more", "Hello.").is_ok());
}
