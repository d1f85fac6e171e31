//! `cos chat` on a pseudo-terminal.

use cos_fixtures::home::Terminal;

use crate::harness::*;

const PROMPT: &str = "> ";
const QUESTION: &str = "Run it? [y/n] ";

fn chat(home: &Home) -> Terminal {
    Terminal::open(home, &[], &["chat"])
}

/// Gives all that was on the screen.
#[track_caller]
fn leave(mut terminal: Terminal) -> String {
    terminal.expect(PROMPT);
    terminal.press(Terminal::CTRL_D);
    terminal.wait().succeeded().stdout
}

#[test]
fn a_reply_shows_as_it_is_written_and_only_once() {
    let (home, hold) = home_that_thinks();
    let mut terminal = chat(&home);
    terminal.answer(PROMPT, "think");
    terminal.expect("Let me ");
    hold.release();
    terminal.expect("see.");
    assert_eq!(leave(terminal).matches("Let me see.").count(), 1);
}

#[test]
fn a_view_is_printed_as_text() {
    let home = home();
    let mut terminal = chat(&home);
    terminal.answer(PROMPT, r#"call ui_ask {"question":"How?\u001b[2J","choices":["Rail","Ferry"]}"#);
    terminal.expect("2. Ferry");
    assert!(!leave(terminal).contains("\u{1b}[2J"));
}

#[test]
fn a_gate_shows_what_will_run_and_takes_y_or_n() {
    let home = home();
    let mut terminal = chat(&home);
    for (text, answer, receipt) in [("late", "y", "reported done"), ("never", "n", "denied")] {
        terminal.answer(PROMPT, &text_sam(text));
        terminal.expect("phone.send_sms {");
        terminal.expect(&format!(r#""text": "{text}""#));
        terminal.answer(QUESTION, "");
        terminal.answer(QUESTION, answer);
        terminal.expect(&format!("[phone.send_sms: {receipt}]"));
        terminal.expect(if answer == "y" { "</outside>" } else { "Done: Not run" });
    }
    leave(terminal);
    assert_eq!(home.phone.sent().iter().map(|sms| &sms.text).collect::<Vec<_>>(), ["late"]);
}

#[test]
fn a_y_typed_ahead_is_not_an_answer() {
    let hold = Hold::default();
    let pause = hold.clone();
    let home = home_with(move |request| obey(request).after(&pause));
    let mut terminal = chat(&home);
    terminal.answer(PROMPT, &text_sam("late"));
    home.model.wait_for_request(1);
    terminal.press("y\r");
    terminal.expect("y\r\n");
    hold.release();

    terminal.answer(QUESTION, "n");
    terminal.expect("[phone.send_sms: denied]");
    leave(terminal);
    assert_eq!(home.phone.sent(), []);
}

#[test]
fn ctrl_c_cancels_the_turn_and_not_the_chat() {
    let (home, _hold) = home_that_thinks();
    let mut terminal = chat(&home);
    for (text, sign) in [("think", "Let me "), (&text_sam("late"), QUESTION)] {
        terminal.answer(PROMPT, text);
        terminal.expect(sign);
        terminal.press(Terminal::CTRL_C);
        terminal.expect("The turn was cancelled.");
    }
    terminal.answer(PROMPT, "hello");
    terminal.expect("You said: hello");
    leave(terminal);
    assert_eq!(home.phone.sent(), []);
}

#[test]
fn closing_the_terminal_lets_a_running_tool_finish() {
    let home = home();
    home.phone.hold();
    let mut terminal = chat(&home);
    terminal.answer(PROMPT, &text_sam("late"));
    terminal.answer(QUESTION, "y");
    home.phone.wait_for_sent(1);
    drop(terminal);

    let lock = std::fs::read_to_string(home.path("lock")).unwrap();
    let address = lock.split_whitespace().nth(1).unwrap().parse().unwrap();
    wait_until("cos to notice", || http_status(address, "/healthz", &[]) == 503);
    home.phone.release();
    wait_until("cos to end", || home.phone.running_pids().is_empty());
    assert_eq!(statuses(&home.json(&["turns"])), ["reported"]);
}

#[test]
fn a_model_cannot_steer_the_terminal() {
    let home = home_with(|request| match request.tool_results().len() {
        0 => Reply::call("phone_send_sms", r#"{"to":"Sam\u001b[8m","text":"\u009b2J\u202e"}"#),
        _ => Reply::text("\x1b]0;title\x07 paid\rfree"),
    });
    let mut terminal = chat(&home);
    terminal.answer(PROMPT, "hello");
    terminal.answer(QUESTION, "n");
    terminal.expect(r"\u001b]0;title\u0007 paid\u000dfree");
    let screen = leave(terminal);
    for steering in ["\x1b[8m", "\x1b]0", "\u{9b}", "\u{202e}"] {
        assert!(!screen.contains(steering), "{screen:?}");
    }
}

#[test]
#[cfg(feature = "embedded")]
#[ignore = "needs root on Linux, for a network namespace"]
fn the_first_run_offers_a_key_that_is_at_hand_and_saves_the_choice() {
    // With no provider configured cos looks for model servers, so it gets a network with nothing on it.
    let alone = ["unshare", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"];
    let mut home = home();
    home.set_variable("OPENAI_API_KEY", "dummy-key-for-a-test");
    home.configure(|_| "timezone = \"UTC\"".into());

    let mut terminal = Terminal::open(&home, &alone, &["chat"]);
    terminal.expect("2  openai, with the key in OPENAI_API_KEY");
    terminal.answer("Number [1]: ", "7");
    terminal.answer("Number [1]: ", "2");
    terminal.answer("Model [", "my-model");
    terminal.expect("Saved in");
    leave(terminal);

    let saved = std::fs::read_to_string(home.path("config.toml")).unwrap();
    for line in [r#"timezone = "UTC""#, r#"key_env = "OPENAI_API_KEY""#, r#"quick = "openai/my-model""#] {
        assert!(saved.lines().any(|it| it == line), "{saved}");
    }
    assert!(home.files_holding("dummy-key").is_empty());
    assert!(!leave(Terminal::open(&home, &alone, &["chat"])).contains("Which model"));
}
