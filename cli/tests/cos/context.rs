//! Long conversations and large results.

use serde_json::json;

use crate::harness::*;

fn is_summarising(request: &Request) -> bool {
    request.system_text().starts_with("You keep the summary")
}

/// Its summaries keep the code word if they were shown it. Its window holds about three of its replies.
fn talkative_home() -> Home {
    let home = home_with(|request| match said(request) {
        _ if is_summarising(request) && request.last_user_text().contains("heron") => {
            Reply::text("The word: heron.")
        }
        _ if is_summarising(request) => Reply::text("Nothing of note."),
        "go on" => Reply::text(&"word ".repeat(300)),
        _ => obey(request),
    });
    home.configure(|usual| usual.replacen("url =", "context_tokens = 4096\nurl =", 1));
    home
}

fn last_prompt(home: &Home) -> String {
    home.model.requests().into_iter().rfind(|request| !is_summarising(request)).unwrap().body.to_string()
}

fn talk_until_summarised(home: &Home) {
    assert!((0..12).any(|_| home.ask("go on")["summarised_turns"] != 0));
}

#[test]
fn old_turns_reach_the_model_as_a_summary_and_stay_whole() {
    let home = talkative_home();
    let _server = home.serve();
    let first = home.ask("the word is heron");
    talk_until_summarised(&home);

    assert!(
        last_prompt(&home).contains("The word: heron.") && !last_prompt(&home).contains("the word is heron")
    );
    assert_eq!(wait_for(&home, &first)["reply"], "You said: the word is heron");
    assert!(home.run(&["audit"]).stdout.contains("summarised its first"));
    assert!(home.model.requests().iter().all(|request| request.body.to_string().len() < 3 * 4096));
    assert_eq!(home.ask(&text_sam("still gated"))["state"], "waiting");
    home.run(&["replay"]).succeeded();
}

#[test]
fn a_fact_that_the_summary_left_out_is_found_by_search() {
    let home = talkative_home();
    let _server = home.serve();
    home.ask("the gate code is 4417");
    talk_until_summarised(&home);
    assert!(!last_prompt(&home).contains("4417"));

    home.ask(r#"call memory_search {"query":"gate code"}"#);
    assert!(last_prompt(&home).contains("- message 1 (turn, ") && last_prompt(&home).contains("4417"));
}

#[test]
fn forgetting_a_summarised_turn_takes_the_summary_with_it() {
    let home = talkative_home();
    let first = home.ask("the word is heron");
    talk_until_summarised(&home);
    home.json(&["forget", "--turn", turn_id(&first), "--yes"]);

    assert!(!home.run(&["audit", "--unseal"]).succeeded().stdout.contains("heron"));
    assert_eq!(home.ask("go on")["omitted_turns"], 0);
    assert!(last_prompt(&home).contains("Nothing of note.") && !last_prompt(&home).contains("heron"));
}

#[test]
fn a_message_is_brought_in_by_its_number_but_not_for_a_program() {
    let home = home();
    let server = home.serve();
    home.json(&["ask", "the word is heron", "--conversation", "long ago"]);
    home.ask("what was message 1, and message 99?");
    assert!(last_prompt(&home).contains("You said: the word is heron"));
    assert!(last_prompt(&home).contains("There is no such message."));

    home.run(&["endpoint", "add", "script", "--role", "program"]).succeeded();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let program = Api::with_token(&server, &home.token("script"));
        program.ask("what was message 1?").await;
        let read = program.ask(r#"call messages_read {"number":1}"#).await;
        assert_eq!(read.receipts[0].status(), cos_proto::v1::CallStatus::Failed);
    });
    assert!(!last_prompt(&home).contains("heron"));
}

#[test]
fn a_model_pages_through_a_five_megabyte_result() {
    let home = home_with(|request| match request.tool_results()[..] {
        [] => Reply::call("phone_flood", r#"{"bytes":5000000}"#),
        [excerpt] => {
            let arguments = excerpt.split_once("messages_read ").unwrap().1.trim_end_matches(".]");
            Reply::call("messages_read", arguments)
        }
        [_, _] => {
            Reply::call("messages_read", &json!({ "number": 1, "call": 0, "offset": 4_999_990 }).to_string())
        }
        [_, page, end] => Reply::text(
            &[page, end].map(|it| it.lines().rfind(|it| it.starts_with("[Bytes")).unwrap()).concat(),
        ),
        _ => unreachable!(),
    });
    home.configure(|usual| usual.replace("list_sms = ", "flood = \"read\", list_sms = "));
    let turn = home.ask("read it all");

    let pages = "[Bytes 16384 to 26212 of 5000000. The next offset is 26212.]\
        [Bytes 4999990 to 5000000 of 5000000. That is the end.]";
    assert_eq!(turn["reply"], pages);
    assert!(home.model.requests()[1].tool_names().contains(&"messages_read"));
    assert!(home.model.requests()[2].tool_results()[1].starts_with("<outside>"));
}

#[test]
fn the_fixed_part_of_the_prompt_stays_under_1500_tokens() {
    let home = home();
    home.configure(|usual| {
        let mut config: toml::Table = usual.parse().unwrap();
        config.remove("mcp");
        format!(
            "{config}\n[web]\n[shell]\nenabled = true\n[files.work]\npath = \"{}\"\n",
            home.scratch().display()
        )
    });
    home.ask("hello");

    let request = home.model.requests().remove(0);
    // Tokenizers get more than three bytes to a token out of English and out of JSON.
    let bytes = request.system_text().len() + request.body["tools"].to_string().len();
    assert!(bytes < 3 * 1500, "{bytes} bytes, with {:?}", request.tool_names());
}
