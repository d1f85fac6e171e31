//! Fitting a model's window. The witness builds each of these prompts again from the log.

use cos_engine::{
    limits,
    ports::model::{Message, ModelFault, Prompt},
    prompt,
};
use cos_simulator::world::SEARCH;
use proptest::prelude::*;

use crate::script::{Script, outside};

fn opening(prompt: &Prompt) -> &str {
    let Some(Message::Assistant { text, .. }) = prompt.messages().nth(1) else { return "" };
    text
}

fn chat(cos: &mut Script, turns: u64) {
    for _ in 0..turns {
        cos.owner_says("Go on.");
        cos.model_says("Yes.");
    }
}

#[test]
fn turns_that_leave_the_window_are_summarised_beforehand_and_stay_stored() {
    let mut cos = Script::new();
    let first = cos.owner_says("The code word is heron.");
    cos.model_says("Yes.");
    chat(&mut cos, 2 * limits::HISTORY_STEP_TURNS - 1);
    assert_eq!(cos.count_in_log("conversation.summarised"), 1);
    cos.process_dies();
    let turn = cos.owner_says("And now?");

    assert!(opening(&cos.prompt()).starts_with("A summary of 16 turns"));
    let frame = cos.turn(turn).frame;
    assert_eq!((frame.is_summary_new, frame.omitted_turns, cos.prompt().turns.len()), (true, 0, 18));
    assert_eq!(cos.turn(first).text(), "The code word is heron.");
}

#[test]
fn a_summary_of_outside_text_is_quoted() {
    let (mut cos, _) = Script::calling(&[(SEARCH, "{}")]);
    cos.tool_answers(outside("A web page."));
    cos.model_says("Read.");
    chat(&mut cos, 2 * limits::HISTORY_STEP_TURNS);
    cos.owner_says("And now?");

    assert!(opening(&cos.prompt()).starts_with("<outside>\nA summary"));
}

#[test]
fn a_summary_that_fails_is_owned_up_to_and_tried_again_later() {
    let mut cos = Script::new();
    chat(&mut cos, 2 * limits::HISTORY_STEP_TURNS - 1);
    cos.owner_says("Go on.");
    cos.rig.model.outage = Some(ModelFault::Unreachable);
    cos.model_says("Yes.");
    cos.rig.model.outage = None;
    cos.owner_says("And now?");
    assert_eq!(opening(&cos.prompt()), "[16 earlier messages are stored, and not shown here.]");

    cos.model_says("Yes.");
    chat(&mut cos, limits::TURNS_AFTER_A_FAILED_SUMMARY);
    assert_eq!(
        [cos.count_in_log("conversation.summary_failed"), cos.count_in_log("conversation.summarised")],
        [1, 1]
    );
}

#[test]
fn a_large_result_does_not_push_its_turn_out_of_a_small_window() {
    let mut cos = Script::new();
    cos.rig.model.context_tokens = 4096;
    cos.turn_calls(&[(SEARCH, "{}")]);
    cos.tool_reports(&"x".repeat(100_000));
    cos.model_says("It is all x.");
    cos.owner_says("Why?");

    let Some(Message::Tool { text, .. }) = cos.prompt().messages().nth(2).cloned() else { panic!() };
    assert!(text.ends_with(r#"[Read on with messages_read {"number":1,"call":0,"offset":400}.]"#), "{text}");
    assert!(cos.prompt().tools.iter().any(|tool| tool.name == "messages_read"));
}

#[test]
fn a_larger_model_sees_again_the_turns_that_a_smaller_one_had_summarised() {
    let mut cos = Script::new();
    for window in [[128_000; 10].as_slice(), &[4096]].concat() {
        cos.rig.model.context_tokens = window;
        cos.owner_says("Go on.");
        cos.model_says(&"word ".repeat(300));
    }
    assert!(cos.count_in_log("conversation.summarised") > 0);
    cos.rig.model.context_tokens = 128_000;
    let turn = cos.owner_says("And now?");

    assert_eq!(cos.turn(turn).intent.unwrap().history_turns, 11);
}

#[test]
fn a_long_paste_stays_whole_where_there_is_room_and_can_be_read_where_there_is_not() {
    for (window, ending) in
        [(128_000, "The end."), (12_000, r#"[Read all of it with messages_read {"number":1}.]"#)]
    {
        let mut cos = Script::new();
        cos.owner_says(&format!("{}The end.", "word ".repeat(8000)));
        cos.model_says("Yes.");
        cos.rig.model.context_tokens = window;
        cos.owner_says("How does it end?");

        assert!(cos.words_in_prompt()[0].ends_with(ending));
    }
}

#[test]
fn the_newest_result_gets_more_room_than_older_ones() {
    let mut cos = Script::new();
    cos.rig.model.context_tokens = 8192;
    cos.owner_says("Read on.");
    for page in 0..8 {
        cos.model_calls(&[(SEARCH, &format!(r#"{{"page":{page}}}"#))]);
        cos.tool_reports(&"x".repeat(5000));
    }

    let lengths: Vec<_> = cos.results_in_prompt().iter().map(String::len).collect();
    assert!(lengths[7] == 5000 && lengths[0] < 1500, "{lengths:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn no_prompt_is_larger_than_its_window(
        window in 4096u32..40_000,
        turns in prop::collection::vec((1usize..1500, prop::collection::vec(0usize..40_000, 0..4), 1usize..6000), 1..20),
    ) {
        let mut cos = Script::new();
        cos.rig.model.context_tokens = window;
        let fits = |cos: &Script| {
            let prompt = cos.prompt();
            prompt::estimate(&prompt, 0).input_tokens + prompt.parameters.max_output_tokens <= window
        };
        for (request, results, reply) in turns {
            cos.owner_says(&"q".repeat(request));
            prop_assert!(fits(&cos));
            for (nth, result) in results.into_iter().enumerate() {
                cos.model_calls(&[(SEARCH, &format!(r#"{{"nth":{nth}}}"#))]);
                cos.tool_reports(&"é".repeat(result / 2));
                prop_assert!(fits(&cos));
            }
            cos.model_says(&"r".repeat(reply));
        }
    }
}
