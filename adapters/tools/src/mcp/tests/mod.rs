//! Against the stand-in server. The runtimes have a worker thread, because the stand-in's waits block.

mod binding;
mod oauth;
mod remote;

use std::{collections::BTreeMap, env, path::Path, sync::Arc, time::Duration};

use cos_engine::{
    ids::{CallId, ToolName, TurnId},
    limits::TOOL_RESULT_BYTES,
    ports::tool::{Class, Outcome, ToolOutcome, Toolbox, Traits},
};
use cos_fixtures::mcp::{RemoteStandIn, Sms, StandIn, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, task::JoinHandle};

use super::{Launch, McpConfig, Remote, Server, Transport, http, memory};
use crate::{
    Tools,
    process::Process,
    testing::{self, notes_in},
};

const CALL: CallId = CallId { turn: TurnId([1; 16]), index: 2 };

fn stdio(command: Vec<String>) -> Transport {
    Transport::Stdio(Launch { command, env: BTreeMap::new() })
}

fn config(server: &StandIn, dir: &Path) -> McpConfig {
    McpConfig {
        name: "phone".into(),
        transport: stdio(server.command()),
        allow: vec!["*".into()],
        classes: [("send_sms".into(), Class::Send), ("list_sms".into(), Class::Read)].into(),
        idempotent: ["send_sms".into()].into(),
        trusted: false,
        timeout: Duration::from_secs(60),
        list_file: dir.join("cache/phone.json"),
    }
}

struct Phone {
    tools: Arc<Tools>,
    server: StandIn,
    config: McpConfig,
    dir: TempDir,
}

impl Phone {
    async fn start() -> Self {
        Self::start_with(|_, _| {}).await
    }

    async fn start_with(prepare: impl FnOnce(&mut McpConfig, &StandIn)) -> Self {
        let dir = TempDir::new().unwrap();
        let server = StandIn::new(dir.path());
        let mut config = config(&server, dir.path());
        prepare(&mut config, &server);
        let tools = Arc::new(Tools::start(notes_in(dir.path()), vec![config.clone()]));
        // Unlike `ready`, this outlasts a busy machine.
        tools.servers[0].tried().await;
        Self { tools, server, config, dir }
    }

    async fn start_remote(
        before: fn(&StandIn),
        prepare: impl FnOnce(&mut Remote, &RemoteStandIn),
    ) -> (Self, RemoteStandIn) {
        let mut started = None;
        let phone = Self::start_with(|config, server| {
            before(server);
            let remote = started.insert(RemoteStandIn::start(server.clone()));
            let login_file = config.list_file.with_file_name("login.json");
            let mut ours = Remote { url: remote.url.parse().unwrap(), token: None, login_file };
            prepare(&mut ours, remote);
            config.transport = Transport::Http(ours);
        });
        (phone.await, started.unwrap())
    }

    async fn restart(&mut self) {
        self.tools.shut_down().await;
        self.tools = Arc::new(Tools::start(notes_in(self.dir.path()), vec![self.config.clone()]));
        self.tools.servers[0].tried().await;
    }

    async fn wait_for_service(&self) {
        let served = async {
            while self.begin("list_sms", json!({})).await.unwrap().outcome != Outcome::Reported {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        let waited = tokio::time::timeout(Duration::from_secs(60), served).await;
        assert!(waited.is_ok(), "{}", self.problem());
    }

    fn why_unbound(&self, tool: &str) -> String {
        let unbound = self.tools.unbound().into_iter().find(|it| it.name == ToolName::new("phone", tool));
        unbound.map(|it| it.reason).unwrap_or_default()
    }

    fn begin(&self, tool: &str, arguments: Value) -> JoinHandle<ToolOutcome> {
        let (tools, tool) = (self.tools.clone(), ToolName::new("phone", tool));
        tokio::spawn(async move {
            tools.reach(&tool).await;
            tools.call(CALL, &tool, &arguments.to_string()).await
        })
    }

    async fn check(&self, tool: &str, arguments: Value, outcome: Outcome, part: &str) -> ToolOutcome {
        let got = self.begin(tool, arguments).await.unwrap();
        assert!(got.outcome == outcome && got.text.contains(part), "{tool}: {got:?}");
        got
    }

    fn traits(&self, tool: &str) -> Option<Traits> {
        self.tools.tools().iter().find(|it| it.name == ToolName::new("phone", tool)).map(|it| it.traits)
    }

    fn problem(&self) -> String {
        self.tools.problems().concat()
    }

    fn get_stuck(&self) -> JoinHandle<ToolOutcome> {
        let call = self.begin("hang", json!({}));
        wait_until("the server's child", || self.server.pids().len() == 2);
        call
    }
}

/// What to give `answer`, for it to say `text`.
fn echo(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

fn sms() -> Value {
    json!({"to": "Inês", "text": "private words"})
}

#[tokio::test(flavor = "multi_thread")]
async fn the_configuration_alone_classifies_the_tools_of_every_page() {
    let phone = Phone::start().await;
    assert_eq!(phone.traits("send_sms"), Some(Traits { class: Class::Send, idempotent: true }));
    assert_eq!(phone.traits("grow"), Some(Traits { class: Class::Execute, idempotent: false }));
    assert_eq!(phone.problem(), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_carries_its_id_and_its_result_is_tainted_unless_trusted() {
    for trusted in [false, true] {
        let phone = Phone::start_with(|config, _| config.trusted = trusted).await;
        assert_eq!(
            phone.check("send_sms", sms(), Outcome::Reported, "Sent to Inês.").await.tainted,
            !trusted
        );
        let sent = Sms { to: "Inês".into(), text: "private words".into(), call_id: Some(CALL.to_string()) };
        assert_eq!(phone.server.sent(), [sent]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn refusals_fail_and_nothing_is_sent_again() {
    let phone = Phone::start().await;
    assert!(phone.check("fail", json!({}), Outcome::Failed, "no signal").await.tainted);
    assert!(phone.check("reject", json!({}), Outcome::Failed, "not a number").await.tainted);
    let wants_more = json!({"resultType": "input_required", "requestState": "again"});
    phone.check("answer", wants_more, Outcome::Failed, "further input").await;
    phone.check("absent", json!({}), Outcome::Failed, "no such tool").await;
    phone.check("send_sms", json!([]), Outcome::Failed, "JSON object").await;
    assert_eq!(phone.server.calls(), ["fail", "reject", "answer"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_content_becomes_text() {
    let phone = Phone::start().await;
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let file = json!({"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}});
    for (content, expected) in [
        (json!([{"type": "text", "text": "hi"}, file]), "hi\n[file:///a]\ninside"),
        (json!([image]), "{\"n\":1}\n![](data:image/png;base64,AAAA)"),
        (json!([]), "{\"n\":1}"),
    ] {
        let result = json!({"content": content, "structuredContent": {"n": 1}});
        assert_eq!(phone.check("answer", result, Outcome::Reported, "").await.text, expected);
    }
    phone.check("answer", json!({"content": 7}), Outcome::Unknown, "not a tool's result").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_over_the_limit_is_unknown_and_the_server_goes_on() {
    let phone = Phone::start().await;
    phone.check("flood", json!({"bytes": TOOL_RESULT_BYTES}), Outcome::Unknown, "over 16 MiB").await;
    let large = phone.check("flood", json!({"bytes": 1 << 20}), Outcome::Reported, "x").await;
    assert_eq!((large.text.len(), phone.server.pids().len()), (1 << 20, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_without_an_answer_ends_unknown_and_is_cancelled() {
    let phone = Phone::start_with(|config, _| config.timeout = Duration::from_millis(100)).await;
    phone.server.hold();
    phone.check("send_sms", sms(), Outcome::Unknown, "did not answer within 100ms").await;
    wait_until("the cancellation", || phone.server.cancellations() == 1);
    assert_eq!(phone.server.wait_for_sent(1).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_call_holds_up_no_other_and_dropping_it_cancels_it() {
    let phone = Phone::start().await;
    phone.server.hold();
    let slow = phone.begin("send_sms", sms());
    phone.server.wait_for_sent(1);
    phone.check("list_sms", json!({}), Outcome::Reported, "private words").await;
    slow.abort();
    wait_until("the cancellation", || phone.server.cancellations() == 1);
    phone.server.release();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_leaves_calls_unknown_and_the_server_comes_back() {
    let phone = Phone::start().await;
    let offered = phone.tools.tools();
    let stuck = phone.get_stuck();
    phone.check("send_sms", sms(), Outcome::Reported, "").await;
    phone.server.break_start("the modem is\nunplugged");
    phone.check("crash", json!({}), Outcome::Unknown, "stopped before it answered").await;
    assert_eq!(stuck.await.unwrap().outcome, Outcome::Unknown);

    wait_until("the cause", || {
        assert!(!phone.problem().contains("private words"));
        phone.problem().contains("(exit status: 1). It last wrote: the modem is unplugged")
    });
    phone.check("list_sms", json!({}), Outcome::Failed, "nothing was done").await;

    phone.server.mend_start();
    wait_until("the restart", || phone.problem().is_empty());
    phone.check("list_sms", json!({}), Outcome::Reported, "").await;
    assert_eq!(phone.server.calls(), ["hang", "send_sms", "crash", "list_sms"]);
    assert_eq!(phone.server.running_pids().len(), 1);
    assert!(Arc::ptr_eq(&offered, &phone.tools.tools()));
}

#[tokio::test(flavor = "multi_thread")]
async fn both_generations_of_the_protocol_tell_of_new_tools() {
    let prepare: [fn(&mut McpConfig, &StandIn); 2] = [|_, _| {}, |_, server| server.drop_initialize()];
    for prepare in prepare {
        let phone = Phone::start_with(prepare).await;
        assert_eq!((phone.problem().as_str(), phone.traits("grown")), ("", None));
        phone.check("grow", json!({}), Outcome::Reported, "").await;
        wait_until("the new tool", || phone.traits("grown").is_some());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn mistakes_in_the_configuration_are_named() {
    async fn check(mistake: fn(&mut McpConfig), expected: &str) {
        let problem = Phone::start_with(|config, _| mistake(config)).await.problem();
        assert!(problem.contains(expected), "{problem}");
    }
    check(|it| it.classes.extend([("send_smss".into(), Class::Send)]), "no tool named send_smss").await;
    check(|it| it.transport = stdio(vec!["/no/such/program".into()]), "`/no/such/program` cannot be run")
        .await;
    check(|it| it.transport = stdio(Vec::new()), "it is empty").await;
    check(|it| it.name = "notes".into(), "is not `notes`").await;
}

#[tokio::test(start_paused = true)]
async fn a_mute_server_holds_up_neither_readiness_nor_the_notes() {
    let dir = TempDir::new().unwrap();
    let server = StandIn::new(dir.path());
    server.stall_start();
    let tools = Tools::start(notes_in(dir.path()), vec![config(&server, dir.path())]);
    tools.ready().await;
    assert_eq!(tools.problems(), ["The MCP server phone is still starting."]);
    let listed = testing::call(&tools.builtin, "notes.list", &json!({}), false).await;
    assert_eq!(listed.outcome, Outcome::Reported);
    tools.shut_down().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_sees_little_of_our_environment() {
    let phone = Phone::start_with(|config, server| {
        let env = [("GIVEN".into(), "yes".into())].into();
        config.transport = Transport::Stdio(Launch { command: server.command(), env });
    })
    .await;
    let seen = phone.check("environment", json!({}), Outcome::Reported, r#""GIVEN": "yes""#).await.text;
    assert!(env::var_os("CARGO_MANIFEST_DIR").is_some(), "this test needs the variables that cargo sets");
    assert!(seen.contains(r#""PATH""#) && !seen.contains("CARGO_MANIFEST_DIR"));
}

#[tokio::test(flavor = "multi_thread")]
async fn shutting_down_ends_a_stuck_server_and_its_child() {
    let phone = Phone::start().await;
    let stuck = phone.get_stuck();
    phone.tools.shut_down().await;
    assert_eq!(stuck.await.unwrap().outcome, Outcome::Unknown);
    wait_until("the processes to end", || phone.server.running_pids().is_empty());
    phone.check("list_sms", json!({}), Outcome::Failed, "not running").await;
}

/// A `kill -9` of cos does no more than this: it closes our ends of the pipes.
#[tokio::test(flavor = "multi_thread")]
async fn the_guard_alone_ends_a_stuck_server_and_its_child() {
    let dir = TempDir::new().unwrap();
    let server = StandIn::new(dir.path());
    let (process, (output, mut input)) = Process::spawn(&server.command(), &BTreeMap::new()).unwrap();
    let hang = json!({"id": 1, "method": "tools/call", "params": {"name": "hang"}});
    input.write_all(format!("{hang}\n").as_bytes()).await.unwrap();
    wait_until("the server's child", || server.running_pids().len() == 2);
    drop((process, output, input));
    wait_until("the processes to end", || server.running_pids().is_empty());
}
