//! The witness builds each of these prompts again from the log, as it does in every script.

use cos_engine::{
    ids::ToolName,
    limits,
    ports::tool::{Class, Prominence, Tool, Traits},
    prompt::FIND_TOOL,
};
use cos_simulator::world::TOOLS;

use crate::script::Script;

fn with_tools(count: usize) -> Script {
    let tool = |number| Tool {
        name: ToolName::new("depot", &format!("part{number}")),
        description: "Counts a part.".into(),
        parameters: "{}".into(),
        traits: Traits { class: Class::Read, idempotent: false },
        prominence: Prominence::Added,
    };
    let mut cos = Script::new();
    cos.rig.bind((TOOLS.len()..count).map(tool));
    cos
}

fn shown(cos: &Script) -> Vec<String> {
    cos.prompt().tools.iter().map(|tool| tool.name.clone()).collect()
}

#[test]
fn below_the_limit_every_added_tool_is_shown() {
    let mut cos = with_tools(limits::MANY_TOOLS - 1);
    cos.owner_says("Hello.");

    assert_eq!(shown(&cos).len(), limits::MANY_TOOLS - 1 + ["owner_ask", "tools_find"].len());
}

#[test]
fn an_occasional_tool_comes_on_its_cue_or_by_search_and_then_stays() {
    let has = |cos: &Script, name: &str| shown(cos).contains(&name.into());
    let mut cos = Script::new();
    cos.owner_says("A showcase, please.");
    assert!(!has(&cos, "ui_page") && !has(&cos, "devices_status"));
    cos.model_calls(&[(FIND_TOOL.as_str(), r#"{"query":"battery"}"#)]);
    assert!(!has(&cos, "ui_page") && has(&cos, "devices_status"));
    cos.model_says("Yes.");

    cos.owner_says("Show it.");
    cos.model_says("Now?");
    cos.process_dies();
    cos.owner_says("Yes, now.");
    assert!(has(&cos, "ui_page") && has(&cos, "devices_status"));
}

#[test]
fn from_the_limit_on_the_model_sees_the_relevant_few_and_can_find_the_rest() {
    let mut cos = with_tools(limits::MANY_TOOLS);
    cos.owner_says("Look in my calendar.");
    assert_eq!(shown(&cos), ["owner_ask", "tools_find", "calendar_book"]);

    cos.model_calls(&[(FIND_TOOL.as_str(), r#"{"query":"sms"}"#)]);
    assert_eq!(cos.results_in_prompt(), ["You can now call: phone_send_sms."]);
    assert_eq!(shown(&cos), ["owner_ask", "tools_find", "phone_send_sms", "calendar_book"]);
    let prompt = cos.prompt();
    cos.process_dies();
    assert_eq!(cos.prompt(), prompt);
}

#[test]
fn a_request_that_fits_very_many_tools_still_gets_a_few() {
    let mut cos = with_tools(3 * limits::MANY_TOOLS);
    cos.owner_says("Count parts.");

    assert_eq!(shown(&cos).len(), limits::TOOLS_BY_REQUEST + 2);
}
