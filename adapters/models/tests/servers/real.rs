//! Against real llama-server and Ollama, which `scripts/real-models` installs before it runs these.

use std::{
    env, fs,
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Command, Stdio},
};

use cos_engine::{
    policy::Price,
    ports::model::{ModelFault, ToolCall},
};
use cos_fixtures::mcp::{is_running, wait_until};
use cos_models::{Candidate, discover};
use tempfile::TempDir;

use super::*;

const WINDOW: u32 = 1024;
/// SmolLM2's own template has no tools. With this one, Ollama takes them.
const TEMPLATE: &str = "{{ if .Tools }}<|im_start|>system\n{{ .Tools }}<|im_end|>\n{{ end }}{{ range .Messages }}\
    <|im_start|>{{ .Role }}\n{{ .Content }}{{ range .ToolCalls }}<tool_call>{\"name\": \"{{ .Function.Name }}\", \
    \"arguments\": {{ .Function.Arguments }}}</tool_call>{{ end }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";

/// A real server that its provider starts, in a scratch home.
struct Real {
    provider: ServerProvider,
    port: u16,
    home: TempDir,
}

fn installed(path: &str) -> String {
    let folder = PathBuf::from(env::var_os("COS_REAL_MODELS").expect("run scripts/real-models"));
    folder.join(path).display().to_string()
}

impl Real {
    fn new(api: Api, words: impl FnOnce(u16) -> Vec<String>) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let home = TempDir::new().unwrap();
        let noting_pid = ["sh", "-c", "echo $$ >~/pid; exec \"$@\"", "sh"].map(String::from);
        let mut start = start([noting_pid.into(), words(port)].concat());
        start.program.env = [
            ("HOME".into(), home.path().display().to_string()),
            ("OLLAMA_HOST".into(), format!("127.0.0.1:{port}")),
            ("OLLAMA_NO_CLOUD".into(), "1".into()),
        ]
        .into();
        let context_tokens = (api == Api::Ollama).then_some(WINDOW);
        let usual = config(&format!("http://127.0.0.1:{port}"));
        let config = ServerConfig { api, start: Some(start), context_tokens, key: None, ..usual };
        Self { provider: ServerProvider::new(config).unwrap(), port, home }
    }

    fn llama_server(weights: &str) -> Self {
        Self::new(Api::OpenAi, |port| {
            let options =
                format!("--port {port} --ctx-size {WINDOW} --threads 1 --alias smol --jinja --model");
            let options = options.split(' ').map(String::from);
            [installed("llama.cpp/bin/llama-server")]
                .into_iter()
                .chain(options)
                .chain([installed(weights)])
                .collect()
        })
    }

    async fn ollama() -> Self {
        let real = Self::new(Api::Ollama, |_| vec![installed("ollama/bin/ollama"), "serve".into()]);
        assert_eq!(real.provider.list().await.unwrap_err().fault, ModelFault::Unavailable);
        let modelfile = real.home.path().join("Modelfile");
        let settings = "PARAMETER stop <|im_end|>\nPARAMETER num_thread 1";
        fs::write(
            &modelfile,
            format!("FROM {}\nTEMPLATE \"\"\"{TEMPLATE}\"\"\"\n{settings}", installed("smol.gguf")),
        )
        .unwrap();
        let mut create = Command::new(installed("ollama/bin/ollama"));
        create
            .env_clear()
            .env("HOME", real.home.path())
            .env("OLLAMA_HOST", format!("127.0.0.1:{}", real.port));
        create.args(["create", "smol", "--file"]).arg(modelfile).stderr(Stdio::null());
        // This thread has to keep reading the server's log.
        assert!(tokio::task::spawn_blocking(move || create.status()).await.unwrap().unwrap().success());
        real
    }

    fn pid(&self) -> u32 {
        fs::read_to_string(self.home.path().join("pid")).unwrap().trim().parse().unwrap()
    }
}

fn asking(text: &str, max_output_tokens: u32) -> Prompt {
    let parameters = Parameters { max_output_tokens, temperature: Some(0), may_call_tools: true };
    Prompt { turns: vec![Arc::new([Message::User { text: text.into() }])], parameters, ..prompt() }
}

async fn check(real: Real, name: &str, candidate: Candidate) {
    assert_eq!(real.provider.list().await.unwrap(), [name]);
    let model = real.provider.model(name).await.unwrap();
    assert_eq!(
        (model.context_tokens(), model.price(), model.sees_images()),
        (WINDOW, Some(Price::FREE), false)
    );
    assert!(discover(&[candidate]).await.unwrap().name().as_str().ends_with(name));

    let france = Prompt { tools: Arc::new([]), ..asking("What is the capital of France?", 40) };
    let mut pieces = Vec::new();
    let first = model.complete(&france, &mut |piece| pieces.push(piece.to_owned())).await.unwrap();
    assert!(first.text.contains("Paris") && pieces.len() > 1 && pieces.concat() == first.text, "{pieces:?}");
    let usage = ask(&model, &france).await.unwrap().usage.unwrap();
    assert!(
        (15..40).contains(&usage.input_tokens) && usage.output_tokens as usize >= pieces.len(),
        "{usage:?}"
    );
    assert_eq!(usage.cached_tokens > 0, matches!(candidate, Candidate::LlamaServer(_)));
    assert!(ask(&model, &asking("Tell a long story.", 3)).await.unwrap().truncated);

    let calls =
        vec![ToolCall { id: "call_1".into(), name: "add".into(), arguments: r#"{"text":"tea"}"#.into() }];
    let history = after(Completion { calls, ..Completion::default() });
    for may_call_tools in [true, false] {
        let parameters = Parameters { may_call_tools, ..asking("", 8).parameters };
        ask(&model, &Prompt { parameters, ..history.clone() }).await.unwrap();
    }

    // Both a newest message that is too long, and old ones that could be dropped.
    let mut long = asking("Go on.", 8);
    let answer = Message::Assistant { text: "Tea is ready. ".repeat(100), calls: Vec::new(), state: None };
    long.turns.splice(..0, vec![Arc::from([Message::User { text: "Tea?".into() }, answer]); 4]);
    for prompt in [asking(&"Tea is ready. ".repeat(400), 8), long] {
        let error = ask(&model, &prompt).await.err().unwrap();
        assert_eq!(error.fault, ModelFault::ContextOverflow, "{error}");
    }

    let (story, first_pid) =
        (Prompt { tools: Arc::new([]), ..asking("Tell a long story.", 500) }, real.pid());
    let mut kill = Some(Command::new("sh"));
    let mut on_text = |_: &str| {
        if let Some(mut kill) = kill.take() {
            assert!(kill.args(["-c", &format!("kill -KILL {first_pid}")]).status().unwrap().success());
        }
    };
    assert_eq!(model.complete(&story, &mut on_text).await.err().unwrap().fault, ModelFault::Broken);
    wait_until("its port to close", || TcpStream::connect(("127.0.0.1", real.port)).is_err());
    assert!(ask(&model, &france).await.unwrap().text.contains("Paris"));
    let second_pid = real.pid();
    assert_ne!(second_pid, first_pid);

    drop((model, real));
    wait_until("the server to end", || !is_running(second_pid));
}

#[tokio::test]
#[ignore = "needs scripts/real-models"]
async fn llama_server() {
    let real = Real::llama_server("smol.gguf");
    let candidate = Candidate::LlamaServer(real.port);
    check(real, "smol", candidate).await;

    let error = Real::llama_server("missing.gguf").provider.list().await.unwrap_err();
    assert!(error.fault == ModelFault::Unreachable && error.message.contains("missing.gguf"), "{error}");
}

#[tokio::test]
#[ignore = "needs scripts/real-models"]
async fn ollama() {
    let real = Real::ollama().await;
    let error = real.provider.model("missing").await.err().unwrap();
    assert!(error.fault == ModelFault::Rejected && error.message.contains("ollama pull"), "{error}");
    assert_eq!(real.provider.model("smol").await.unwrap().notice(), None);
    let candidate = Candidate::Ollama(real.port);
    check(real, "smol:latest", candidate).await;
}
