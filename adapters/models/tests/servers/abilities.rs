//! Images, windows and prices: what the owner says, then the server, then what is usual.

use cos_engine::{
    policy::Price,
    ports::model::{Image, Usage},
};
use cos_fixtures::model_server::{self, Answer};

use super::*;

#[tokio::test]
async fn an_image_goes_with_its_message_in_each_apis_form() {
    let prompt = prompt_with([Message::Image(Image { media_type: "image/png", bytes: Arc::new(*b"PNG") })]);
    let source = json!({ "type": "base64", "media_type": "image/png", "data": "UE5H" });
    for (api, sees_images, place, expected) in [
        (Api::OpenAi, true, "/messages/1/content/0/image_url/url", json!("data:image/png;base64,UE5H")),
        (Api::Anthropic, true, "/messages/0/content/0/source", source),
        (Api::Ollama, true, "/messages/1/images", json!(["UE5H"])),
        (Api::Ollama, false, "/messages/1/content", json!("Olá\n\n[An image, which this model cannot see.]")),
    ] {
        let server =
            ModelServer::speaking(model_server::Api::Ollama, |request| Answer::text("ok").to(request));
        let config = ServerConfig { api, sees_images: Some(sees_images), ..config(&server.url()) };
        let model = ServerProvider::new(config).unwrap().model("m").await.unwrap();
        ask(&model, &prompt).await.unwrap();
        let request = server.wait_for_request(1);
        assert_eq!((request.body.pointer(place), model.sees_images()), (Some(&expected), sees_images));
        assert!(request.last_user_text().starts_with("Olá"));
    }
}

#[test]
fn a_list_price_holds_only_for_that_model_at_its_vendors_host() {
    let input = |url: &str, name| named(config(url), name).price().map(|price| price.input);
    let (anthropic, openai) = ("https://api.anthropic.com", "https://api.openai.com/v1");
    assert_eq!(input(anthropic, "claude-haiku-4-5-20251001"), Some(1_000_000));
    assert_eq!(input(anthropic, "claude-opus-5-5"), Some(4_000_000));
    assert_eq!(input(openai, "gpt-5-mini-2025-08-07"), Some(250_000));
    for (url, name) in [
        (anthropic, "claude-opus-5-9"),
        (openai, "gpt-5-pro"),
        ("https://api.openai.com.example", "gpt-5"),
        // It may be a proxy.
        ("http://127.0.0.1:4000", "gpt-5"),
    ] {
        assert_eq!(input(url, name), None, "{name} at {url}");
    }
}

#[test]
fn cache_reads_cache_writes_and_long_prompts_have_their_own_prices() {
    let cost = |name, input_tokens| {
        let usage = Usage { input_tokens, cached_tokens: 50_000, output_tokens: 1000, cost_micros: None };
        let config = ServerConfig { api: Api::Anthropic, url: None, ..config("") };
        named(config, name).price().unwrap().cost_micros(usage, 10_000)
    };
    assert_eq!(cost("claude-sonnet-4-5", 100_000), 120_000 + 15_000 + 37_500 + 15_000);
    assert_eq!(cost("claude-haiku-5-5", 100_000), 4000 + 500 + 1250 + 500);
    assert_eq!(cost("claude-haiku-5-5", 110_000), 5 * (5000 + 500 + 1250 + 500));
}

#[tokio::test]
async fn a_server_here_is_free_once_it_shows_that_it_runs_its_own_model() {
    let server = serving(stream([json!({ "choices": [{ "finish_reason": "stop" }], "timings": {} })]));
    for (is_free, before, after) in
        [(None, false, true), (Some(true), true, true), (Some(false), false, false)]
    {
        let model = named(ServerConfig { is_free, ..config(&server.url()) }, "m");
        assert_eq!(model.price(), before.then_some(Price::FREE));
        ask(&model, &prompt()).await.unwrap();
        assert_eq!(model.price(), after.then_some(Price::FREE));
    }
}

#[tokio::test]
async fn an_overflow_that_states_the_window_corrects_it() {
    let server = serving(Reply::error(400, r#"{"error":{"type":"exceed_context_size_error","n_ctx":2048}}"#));
    let model = model_at(&server.url());
    assert!(ask(&model, &prompt()).await.is_err());
    assert_eq!(model.context_tokens(), 2048);
}

#[tokio::test]
async fn a_listing_tells_of_abilities_and_prices() {
    let server = serving(Reply::text("ok"));
    let data = json!([
        { "id": "talker", "supported_parameters": ["seed"], "pricing": { "prompt": "-1", "completion": "-1" } },
        {
            "id": "seer", "context_length": 64_000, "supported_parameters": ["tools"],
            "architecture": { "input_modalities": ["text", "image"] },
            "pricing": { "prompt": "0.000003", "completion": "0.000015", "input_cache_read": "0.0000003" },
        },
    ]);
    server.route("/v1/models", move |_| Reply::json(&json!({ "data": data })));
    let provider = ServerProvider::new(config(&server.url())).unwrap();
    assert_eq!(provider.list().await.unwrap(), ["seer", "talker"]);

    let (seer, talker) = (provider.model("seer").await.unwrap(), provider.model("talker").await.unwrap());
    let price = Price {
        input: 3_000_000,
        cached: 300_000,
        cache_write: 3_000_000,
        output: 15_000_000,
        surcharge: None,
    };
    assert_eq!((seer.context_tokens(), seer.sees_images(), seer.price()), (64_000, true, Some(price)));
    assert_eq!((talker.notice().is_some(), talker.sees_images(), talker.price()), (true, false, None));
}
