//! Finding a model that the owner did not name.

use cos_engine::ports::model::ModelFault;
use cos_fixtures::model_server::Hold;
use cos_models::{Candidate, discover};

use super::*;

fn answering(routes: impl IntoIterator<Item = (&'static str, Value)>) -> ModelServer {
    let server = serving(Reply::text("ok"));
    for (path, body) in routes {
        server.route(path, move |_| Reply::json(&body));
    }
    server
}

/// Each model's entry serves as both its tag and its description.
fn ollama(models: Vec<Value>) -> ModelServer {
    let listed: Vec<_> =
        models.iter().map(|model| json!({ "id": model["name"], "owned_by": "library" })).collect();
    let server =
        answering([("/api/tags", json!({ "models": models })), ("/v1/models", json!({ "data": listed }))]);
    server.route("/api/show", move |question| {
        Reply::json(models.iter().find(|model| model["name"] == question["model"]).unwrap())
    });
    server
}

fn llama_server(model: &str, supports_tools: bool) -> ModelServer {
    let properties = json!({
        "default_generation_settings": { "n_ctx": 2048 },
        "chat_template_caps": { "supports_tools": supports_tools },
    });
    answering([
        ("/v1/models", json!({ "data": [{ "id": model, "owned_by": "llamacpp" }] })),
        ("/props", properties),
    ])
}

async fn first_model(
    server: &ModelServer,
    context_tokens: Option<u32>,
) -> Result<Arc<dyn Model>, ModelError> {
    let config = ServerConfig { provider: "mine".into(), context_tokens, ..config(&server.url()) };
    let provider = ServerProvider::new(config).unwrap();
    provider.model(&provider.list().await?[0]).await
}

fn summary(model: &Arc<dyn Model>) -> (&str, u32) {
    (model.name().as_str(), model.context_tokens())
}

fn unfit_models() -> Vec<Value> {
    vec![
        json!({ "name": "big:120b-cloud", "capabilities": ["completion", "tools"] }),
        json!({ "name": "renamed", "remote_host": "https://models.example", "capabilities": ["completion", "tools"] }),
        json!({ "name": "vectors", "capabilities": ["embedding", "tools"] }),
    ]
}

#[tokio::test]
async fn ollama_gives_a_local_model_that_calls_tools() {
    let mut models = unfit_models();
    models.push(json!({ "name": "talker", "capabilities": ["completion"] }));
    models.push(json!({ "name": "doer", "capabilities": ["completion", "tools"] }));
    let server = ollama(models);
    server.route("/api/chat", |_| Reply::json(&json!({ "message": { "content": "ok" }, "done": true })));

    let model = discover(&[Candidate::Ollama(server.port())]).await.unwrap();
    assert_eq!(summary(&model), ("ollama/doer", 16_384));
    assert_eq!(ask(&model, &prompt()).await.unwrap().text, "ok");
    assert_eq!(summary(&first_model(&server, None).await.unwrap()), ("mine/doer", 4096));
}

#[tokio::test]
async fn cloud_and_embedding_models_are_never_chosen() {
    let (cloud, vectors) = (ollama(unfit_models()), llama_server("bge-m3-Q8_0.gguf", false));
    assert!(
        discover(&[Candidate::Ollama(cloud.port()), Candidate::LlamaServer(vectors.port())]).await.is_none()
    );
    for server in [cloud, vectors] {
        assert_eq!(first_model(&server, None).await.err().unwrap().fault, ModelFault::Unavailable);
    }
}

#[tokio::test]
async fn ollamas_window_is_the_modelfiles_up_to_the_trained_one() {
    for (trained, expected) in [(131_072, 16_000), (8192, 8192)] {
        let server = ollama(vec![json!({
            "name": "m",
            "capabilities": ["completion"],
            "parameters": "stop   \"x\"\nnum_ctx   16000",
            "model_info": { "general.architecture": "llama", "llama.context_length": trained },
        })]);
        assert_eq!(discover(&[Candidate::Ollama(server.port())]).await.unwrap().context_tokens(), expected);
    }
}

#[tokio::test]
async fn a_model_without_tools_is_the_last_choice_and_is_offered_none() {
    let (talker, doer) = (llama_server("talker", false), llama_server("doer", true));
    let candidates = [Candidate::LlamaServer(talker.port()), Candidate::LlamaServer(doer.port())];
    assert_eq!(summary(&discover(&candidates).await.unwrap()), ("llama-server/doer", 2048));

    let model = discover(&candidates[..1]).await.unwrap();
    ask(&model, &prompt()).await.unwrap();
    assert!(
        model.notice().unwrap().contains("cannot call tools") && talker.wait_for_request(1).tools.is_empty()
    );
}

#[tokio::test]
async fn other_and_stuck_servers_are_passed_over() {
    let other = answering([("/props", json!({ "ok": true })), ("/api/tags", json!(["rust"]))]);
    let stuck = answering([]);
    stuck.route("/api/tags", |_| Reply::json(&json!({})).after(&Hold::default()));
    let real = llama_server("real", false);
    let candidates = [
        Candidate::Ollama(stuck.port()),
        Candidate::Ollama(other.port()),
        Candidate::LlamaServer(other.port()),
        Candidate::LlamaServer(real.port()),
    ];
    assert_eq!(discover(&candidates).await.unwrap().name().as_str(), "llama-server/real");
}

#[tokio::test]
async fn a_configured_provider_gives_its_first_chat_model() {
    let data =
        json!([{ "id": "text-embedding-3" }, { "id": "whisper-1" }, { "id": "chat", "max_model_len": 9000 }]);
    let server = answering([("/v1/models", json!({ "data": data }))]);
    let first = async |context_tokens| first_model(&server, context_tokens).await;
    assert_eq!(summary(&first(None).await.unwrap()), ("mine/chat", 9000));
    assert_eq!(summary(&first(Some(5000)).await.unwrap()), ("mine/chat", 5000));

    server.route("/v1/models", |_| Reply::error(401, ""));
    assert_eq!(first(None).await.err().unwrap().fault, ModelFault::BadKey);
}
