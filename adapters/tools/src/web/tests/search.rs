use cos_engine::ports::tool::{Outcome, ToolOutcome};
use cos_fixtures::site::{Site, response};
use serde_json::{Value, json};

use crate::{
    Builtin, BuiltinConfig, SearchConfig, WebConfig,
    testing::{self, assert_failed, redactor},
};

fn service(status: u16, answer: Value) -> Site {
    Site::start(move |_, _| response(status, "location: /elsewhere", answer.to_string()))
}

fn searxng(site: &Site) -> SearchConfig {
    SearchConfig::searxng(&site.url("/searx/")).unwrap()
}

fn brave(site: &Site) -> SearchConfig {
    SearchConfig::brave(Some(&site.url("/web/search")), "the-key").unwrap()
}

async fn search(config: SearchConfig, query: &str) -> ToolOutcome {
    let web = Some(WebConfig { search: Some(config) });
    let tools = Builtin::new(BuiltinConfig { web, ..Default::default() }, &redactor());
    testing::call(&tools, "web.search", &json!({"query": query}), false).await
}

#[tokio::test]
async fn searxng_gives_each_result_with_its_whole_url() {
    let long = format!("https://a.test/{}", "x".repeat(900));
    let results = json!([
        {"url": long, "title": "a <b>\nc", "content": "Tea"},
        {"url": "magnet:?xt=1", "title": "Not a page"},
        {"url": "https://b.test/", "title": "B", "content": null},
    ]);
    let site = service(200, json!({"results": results, "unresponsive_engines": [["one", "timeout"]]}));
    let text = format!("a <b> c <{long}>\n  Tea\nB <https://b.test/>\n  \n");
    let found = search(searxng(&site), "chá & format=csv").await;
    assert_eq!(found, ToolOutcome { outcome: Outcome::Reported, text, tainted: true });
    assert!(site.requests()[0].starts_with("GET /searx/search?q=ch%C3%A1+%26+format%3Dcsv&format=json "));
}

#[tokio::test]
async fn brave_gets_its_key_in_a_header() {
    let hit =
        json!({"url": "https://a.test/", "title": "A", "description": "It&#x27;s <strong>tea</strong>"});
    let site = service(200, json!({"type": "search", "web": {"results": [hit]}}));
    assert_eq!(search(brave(&site), "tea").await.text, "A <https://a.test/>\n  It's tea\n");
    assert!(site.requests()[0].contains("\nx-subscription-token: the-key"));
    let nothing = service(200, json!({"type": "search"}));
    assert_eq!(search(brave(&nothing), "tea").await.text, "Nothing was found.");
}

#[tokio::test]
async fn a_failure_says_what_to_do() {
    let all_down = json!({"results": [], "unresponsive_engines": [["one", "CAPTCHA"]]});
    for (config, status, answer, cause) in [
        (searxng as fn(&Site) -> SearchConfig, 403, json!({}), "search.formats"),
        (searxng, 200, json!("a page"), "Check `url`"),
        (searxng, 200, all_down, "1 of its engines"),
        (brave, 422, json!({}), "Check the key"),
        (brave, 429, json!({}), "later"),
        (brave, 302, json!({}), "302"),
    ] {
        let site = service(status, answer);
        assert_failed(&search(config(&site), " ").await, "Give a query");
        assert_failed(&search(config(&site), "tea").await, cause);
        assert_eq!(site.requests().len(), 1);
    }
}
