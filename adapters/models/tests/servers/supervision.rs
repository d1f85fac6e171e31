//! Starting the owner's server.

use std::{path::Path, time::Duration};

use cos_engine::{policy::Price, ports::model::ModelFault};
use cos_fixtures::model_server::LocalServer;
use cos_models::ConfigError;
use tokio::time;

use super::*;

fn starting(url: &str, command: Vec<String>) -> ServerConfig {
    ServerConfig { start: Some(start(command)), ..config(url) }
}

/// It notes each start in `log`, and fails.
fn failing(log: &Path) -> Vec<String> {
    let script = format!("echo >>\"$0\"; seq 2000 >&2; echo 'no model at {KEY}' >&2; exit 3");
    vec!["sh".into(), "-c".into(), script, log.display().to_string()]
}

#[tokio::test]
async fn many_requests_start_one_server_which_is_restarted_and_ends_with_its_provider() {
    let local = LocalServer::default();
    let model = named(starting(&local.url(), local.command()), "m");
    assert_eq!((local.pids().len(), model.price()), (0, Some(Price::FREE)));

    let prompt = prompt();
    for outcome in futures::future::join_all((0..5).map(|_| ask(&model, &prompt))).await {
        assert_eq!(outcome.unwrap().text, "Ready");
    }
    assert_eq!(local.pids().len(), 1);

    local.kill();
    assert_eq!(ask(&model, &prompt).await.unwrap().text, "Ready");
    assert_eq!(local.pids().len(), 2);

    drop(model);
    local.wait_until_ended();
}

#[tokio::test]
async fn a_cancelled_request_does_not_undo_the_start() {
    let local = LocalServer::default();
    let (model, prompt) = (named(starting(&local.url(), local.command()), "m"), prompt());
    let started = async {
        while local.pids().is_empty() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        _ = ask(&model, &prompt) => panic!("it is still loading"),
        () = started => {}
    }
    assert_eq!(ask(&model, &prompt).await.unwrap().text, "Ready");
    assert_eq!(local.pids().len(), 1);
}

#[tokio::test]
async fn a_listing_starts_it_too() {
    let local = LocalServer::default();
    let provider = ServerProvider::new(starting(&local.url(), local.command())).unwrap();
    assert_eq!(provider.list().await.unwrap(), ["stand-in"]);
}

#[tokio::test]
async fn a_server_that_fails_is_quoted_and_tried_ever_less_often() {
    let (down, log) = (LocalServer::default(), tempfile::NamedTempFile::new().unwrap());
    let model = named(starting(&down.url(), failing(log.path())), "m");
    for (starts, pause) in [(1, 1), (2, 2), (3, 4)] {
        let error = ask(&model, &prompt()).await.err().unwrap();
        let pause = Duration::from_secs(pause);
        assert_eq!((error.fault, error.retry_after), (ModelFault::Unreachable, Some(pause)));
        assert!(error.message.contains("sh stopped (exit status: 3)"), "{error}");
        assert!(error.message.ends_with("2000 no model at [hidden]"), "{error}");
        if starts == 3 {
            assert_eq!(ask(&model, &prompt()).await.err().unwrap().message, error.message);
        }
        assert_eq!(log.path().metadata().unwrap().len(), starts);
        time::pause();
        time::advance(pause).await;
        time::resume();
    }
}

#[tokio::test]
async fn a_server_that_someone_else_started_is_left_alone_even_while_it_fails() {
    let (theirs, log) =
        (serving(Reply::error(503, "Loading model")), tempfile::NamedTempFile::new().unwrap());
    let model = named(starting(&theirs.url(), failing(log.path())), "m");
    assert_eq!(ask(&model, &prompt()).await.err().unwrap().fault, ModelFault::Overloaded);
    assert_eq!(log.path().metadata().unwrap().len(), 0);
}

#[tokio::test]
async fn a_missing_program_and_a_server_elsewhere_are_named() {
    let (down, missing) = (LocalServer::default(), vec!["no-such-server".to_owned()]);
    let error = ask(&named(starting(&down.url(), missing.clone()), "m"), &prompt()).await.err().unwrap();
    assert!(error.message.contains("no-such-server cannot be run"), "{error}");
    let elsewhere = ServerProvider::new(starting("https://models.example", missing));
    assert_eq!(elsewhere.unwrap_err(), ConfigError::StartsElsewhere);
}
