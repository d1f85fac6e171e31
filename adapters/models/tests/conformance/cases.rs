use std::sync::Arc;

use cos_engine::ports::model::{
    Completion, Message, Model, ModelError, ModelFault, Parameters, Prompt, ProviderState, ToolCall,
    ToolSchema,
};
use cos_fixtures::model_server::{Answer, Ending};
use tokio::time;

use crate::{Play, Subject};

const TEXT: &str = "Olá, 世界🌧";

fn sample() -> Answer {
    Answer::text(TEXT).calling("add", r#"{"t":"é"}"#)
}

fn whole(subject: &impl Subject, answer: &Answer) -> Play {
    Play::Send(subject.frames(answer).into_iter().map(Into::into).collect())
}

fn user(text: &str) -> Message {
    Message::User { text: text.into() }
}

fn prompt(turns: impl IntoIterator<Item = Vec<Message>>) -> Prompt {
    let tool = ToolSchema {
        name: "add".into(),
        description: "Adds".into(),
        parameters: r#"{"type":"object"}"#.into(),
    };
    Prompt {
        system: "Be brief.".into(),
        tools: Arc::new([tool]),
        turns: turns.into_iter().map(Into::into).collect(),
        parameters: Parameters { max_output_tokens: 64, temperature: None, may_call_tools: true },
    }
}

fn question() -> Prompt {
    prompt([vec![user("Olá")]])
}

/// Also checks that the streamed text adds up to the completion's.
async fn ask(model: &dyn Model, prompt: &Prompt) -> Result<Completion, ModelError> {
    let mut streamed = String::new();
    let completion = model.complete(prompt, &mut |text| streamed.push_str(text)).await?;
    assert_eq!(completion.text, streamed);
    Ok(completion)
}

pub async fn outcomes(subject: &impl Subject, plays: Vec<Play>) -> Vec<Result<Completion, ModelError>> {
    let count = plays.len();
    let stage = subject.stage(plays).await;
    let mut outcomes = Vec::new();
    for _ in 0..count {
        outcomes.push(ask(&*stage.model, &question()).await);
    }
    outcomes
}

async fn outcome(subject: &impl Subject, play: Play) -> Result<Completion, ModelError> {
    outcomes(subject, vec![play]).await.remove(0)
}

fn calls(completion: &Completion) -> Vec<String> {
    completion.calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect()
}

fn result(call: &ToolCall, text: &str) -> Message {
    Message::Tool { call_id: call.id.clone(), name: call.name.clone(), text: text.into() }
}

pub async fn a_stream_split_anywhere_gives_the_same_completion(subject: &impl Subject) {
    let bytes = subject.frames(&sample()).concat().into_bytes();
    let in_two = (0..=bytes.len()).map(|at| Play::Send(vec![bytes[..at].into(), bytes[at..].into()]));
    let bytewise = Play::Send(bytes.chunks(1).map(Into::into).collect());
    for outcome in outcomes(subject, in_two.chain([bytewise]).collect()).await {
        let completion = outcome.unwrap();
        assert_eq!((&*completion.text, calls(&completion)), (TEXT, vec![r#"add{"t":"é"}"#.to_owned()]));
    }
}

pub async fn a_stream_ended_anywhere_is_never_a_completion(subject: &impl Subject) {
    let stream = subject.frames(&sample()).concat();
    // The line break after the end marker adds nothing.
    let bytes = stream.trim_end().as_bytes();
    let ended = (0..bytes.len()).map(|at| Play::Send(vec![bytes[..at].into()]));
    for (at, outcome) in outcomes(subject, ended.collect()).await.into_iter().enumerate() {
        assert_eq!(outcome.err().map(|error| error.fault), Some(ModelFault::Broken), "ended at byte {at}");
    }
}

pub async fn an_error_after_a_good_start_fails_the_reply(subject: &impl Subject) {
    let error = outcome(subject, whole(subject, &sample().ending(Ending::Failed))).await.err().unwrap();
    assert_eq!(error.fault, ModelFault::Broken);
    assert!(error.message.contains("the runner stopped"), "{error}");
}

pub async fn a_stall_ends_in_an_error_after_the_text_so_far(subject: &impl Subject) {
    let mut frames = subject.frames(&Answer::text("Half"));
    frames.pop();
    let stage = subject.stage(vec![Play::Stall(frames.concat().into())]).await;
    let mut shown = String::new();
    let mut skip_ahead = |text: &str| {
        shown.push_str(text);
        time::pause();
    };
    let error = stage.model.complete(&question(), &mut skip_ahead).await.err().unwrap();
    assert_eq!((&*shown, error.fault), ("Half", ModelFault::Broken));
}

pub async fn parallel_calls_stay_apart_and_their_results_are_accepted(subject: &impl Subject) {
    let three =
        Answer::text("").calling("add", r#"{"n":1}"#).calling("add", "{}").calling("add", r#"{"n":3}"#);
    let stage = subject.stage(vec![whole(subject, &three), whole(subject, &Answer::text("Done"))]).await;
    let first = ask(&*stage.model, &question()).await.unwrap();
    assert_eq!(calls(&first), [r#"add{"n":1}"#, "add{}", r#"add{"n":3}"#]);

    let Completion { text, calls, state, paused, .. } = first;
    let mut turn = vec![user("Olá"), Message::Assistant { text, calls: calls.clone(), state }];
    turn.extend(calls.iter().map(|call| result(call, "saved")));
    let last = ask(&*paused.unwrap_or(stage.model.clone()), &prompt([turn])).await.unwrap();
    let usage = last.usage.map(|usage| (usage.input_tokens, usage.output_tokens));
    assert_eq!((&*last.text, usage), ("Done", Some((Answer::INPUT_TOKENS, Answer::OUTPUT_TOKENS))));
}

pub async fn a_reply_cut_by_the_output_limit_makes_no_call(subject: &impl Subject) {
    let completion = outcome(subject, whole(subject, &sample().ending(Ending::Truncated))).await.unwrap();
    assert_eq!((&*completion.text, completion.truncated, completion.calls.len()), (TEXT, true, 0));
}

pub async fn refusals_are_told_apart(subject: &impl Subject) {
    use ModelFault::*;
    let faults = [OutOfCredit, RateLimited, Overloaded, ContextOverflow, BadKey];
    let outcomes = outcomes(subject, faults.map(Play::Refuse).into()).await;
    let found: Vec<_> = outcomes.into_iter().map(|outcome| outcome.err().unwrap().fault).collect();
    assert_eq!(found, faults);
}

pub async fn a_history_that_other_providers_made_is_accepted(subject: &impl Subject) {
    let said = |text: &str| Message::Assistant { text: text.into(), calls: Vec::new(), state: None };
    let exchange = |ids: &[&str], text: &str| {
        let call = |id: &&str| ToolCall { id: (*id).into(), name: "gone".into(), arguments: "{}".into() };
        let calls: Vec<_> = ids.iter().map(call).collect();
        let state = Some(ProviderState { model: "other/model".into(), opaque: "not JSON".into() });
        let results = Vec::from_iter(calls.iter().map(|call| result(call, "")));
        [vec![Message::Assistant { text: text.into(), calls, state }], results].concat()
    };
    let long_id = "x".repeat(64);
    let history = prompt([
        vec![said("A reminder that nobody asked for.")],
        [vec![user("One")], exchange(&["call_0", &long_id], "\n"), vec![said("")]].concat(),
        vec![user(" ")],
        [vec![user("Two"), said("Cancelled.")], exchange(&["call_0"], "")].concat(),
        [vec![user("Three")], exchange(&["c00000003", "call_0"], "Looking.")].concat(),
    ]);
    let in_words = Parameters { may_call_tools: false, ..history.parameters };
    let prompts = [
        Prompt { tools: Arc::new([]), system: "".into(), ..history.clone() },
        Prompt { parameters: in_words, ..history.clone() },
        history,
    ];
    let stage = subject.stage(prompts.iter().map(|_| whole(subject, &Answer::text("ok"))).collect()).await;
    for prompt in &prompts {
        assert_eq!(ask(&*stage.model, prompt).await.unwrap().text, "ok");
    }
}
