//! The runtimes have a worker thread, because waiting for processes blocks.

use std::{env, fs, sync::Arc};

use cos_engine::{
    limits::EXCERPT_BYTES,
    ports::tool::{Outcome, ToolOutcome},
};
use cos_fixtures::{
    family::Family,
    mcp::{is_running, wait_until},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Builtin, BuiltinConfig, ShellConfig,
    limits::PAGE_BYTES,
    testing::{self, SECRET, assert_failed, redactor},
};

struct Machine {
    dir: TempDir,
    tools: Builtin,
}

impl Machine {
    fn new() -> Arc<Self> {
        let dir = TempDir::new().unwrap();
        let shell = Some(ShellConfig { folder: dir.path().into() });
        Arc::new(Self {
            dir,
            tools: Builtin::new(BuiltinConfig { shell, ..Default::default() }, &redactor()),
        })
    }

    async fn run(&self, arguments: Value) -> ToolOutcome {
        testing::call(&self.tools, "shell.run", &arguments, false).await
    }
}

#[tokio::test]
async fn a_command_gives_its_status_and_both_outputs_in_order() {
    let machine = Machine::new();
    let done = machine.run(json!({"command": "cat; echo one; echo two >&2; printf 'caf\\351'"})).await;
    let text = "[exit status: 0]\none\ntwo\ncaf\u{fffd}".into();
    assert_eq!(done, ToolOutcome { outcome: Outcome::Reported, text, tainted: true });
    assert_failed(&machine.run(json!({"command": "exec >&- 2>&-; exit 3"})).await, "exit status: 3");
    assert_failed(&machine.run(json!({"command": "kill -9 $$"})).await, "signal: 9");
    assert_failed(&machine.run(json!({"command": "a\0b"})).await, "could not be started");
    assert_failed(&machine.run(json!({"command": "true", "timeout_seconds": 0})).await, "from 1 to");
}

#[tokio::test]
async fn it_runs_in_its_folder_or_not_at_all_and_sees_little_of_our_environment() {
    let machine = Machine::new();
    let odd = "-a $(b) 'é";
    fs::create_dir(machine.dir.path().join(odd)).unwrap();
    let seen = machine.run(json!({"command": "pwd; env", "folder": odd})).await.text;
    assert!(env::var_os("CARGO_MANIFEST_DIR").is_some(), "this test needs the variables that cargo sets");
    assert!(seen.contains(odd) && seen.contains("PATH=") && !seen.contains("CARGO_MANIFEST_DIR"));

    let lost = machine.run(json!({"command": "echo; echo it ran", "folder": "nowhere"})).await;
    assert_failed(&lost, "nowhere");
    assert!(!lost.text.contains("it ran"));
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_no_part_of_a_credential() {
    let filler = |bytes: usize| format!("yes | head -c {bytes}");
    let command = format!(
        "echo first; {}; echo {SECRET}; {}; echo last",
        filler(PAGE_BYTES / 2 - 16),
        filler(3_000_000)
    );
    let text = Machine::new().run(json!({"command": command})).await.text;
    assert!(text.len() < EXCERPT_BYTES && text.contains("first\n") && text.ends_with("last\n"));
    assert!(text.contains("is left out") && !text.contains("plover"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_time_out_is_unknown_and_keeps_what_was_printed() {
    let done = Machine::new().run(json!({"command": "echo $$; exec sleep 600", "timeout_seconds": 2})).await;
    assert_eq!(done.outcome, Outcome::Unknown);
    let pid = done.text.lines().nth(1).unwrap().parse().unwrap();
    wait_until("the command to end", || !is_running(pid));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_ends_the_whole_tree() {
    let (machine, family) = (Machine::new(), Family::default());
    let arguments = json!({"command": family.command()});
    let running = tokio::spawn(async move { machine.run(arguments).await });
    family.wait_until_running();
    running.abort();
    family.wait_until_ended();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_background_job_neither_holds_up_its_command_nor_outlives_it() {
    let done = Machine::new().run(json!({"command": "sleep 600 & echo $!"})).await;
    assert_eq!(done.outcome, Outcome::Reported);
    let pid = done.text.lines().nth(1).unwrap().parse().unwrap();
    wait_until("the job to end", || !is_running(pid));
}
