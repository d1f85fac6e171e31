//! Logins, against the stand-in authorization server.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;
use crate::{AuthError, LoginOptions};

async fn locked_phone() -> (Phone, RemoteStandIn) {
    Phone::start_remote(|_| {}, |_, remote| remote.revoke_access()).await
}

fn ours(phone: &Phone) -> &Remote {
    let Transport::Http(remote) = &phone.config.transport else { panic!("it is on stdio") };
    remote
}

async fn log_in(phone: &Phone, remote: &RemoteStandIn, options: LoginOptions) -> Result<(), AuthError> {
    let login = ours(phone).begin_login(options).await?;
    let address = login.address().to_owned();
    let finishing = tokio::spawn(login.finish());
    assert!(address.contains("scope=sms") && remote.browse(&address));
    finishing.await.unwrap()
}

async fn logged_in() -> (Phone, RemoteStandIn) {
    let (phone, remote) = locked_phone().await;
    assert!(phone.problem().contains("run `cos mcp login phone`"), "{}", phone.problem());
    log_in(&phone, &remote, LoginOptions::default()).await.unwrap();
    phone.wait_for_service().await;
    (phone, remote)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_is_private_and_is_for_its_own_server_alone() {
    let (phone, remote) = logged_in().await;
    let mut ours = ours(&phone).clone();
    assert_eq!(fs::metadata(&ours.login_file).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!ours.needs_login().await.unwrap());
    ours.url = format!("{}?another", remote.url).parse().unwrap();
    assert!(ours.needs_login().await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_token_is_renewed_but_the_write_is_not_sent_again() {
    let (mut phone, remote) = logged_in().await;
    let first = remote.tokens();
    remote.revoke_access();
    let got = phone.begin("send_sms", sms()).await.unwrap();
    phone.wait_for_service().await;
    // The listening stream may have met the refusal first, and renewed the token in time.
    assert_eq!(phone.server.sent().len(), usize::from(got.outcome != Outcome::Failed), "{got:?}");
    assert_eq!(remote.posted().iter().filter(|tool| *tool == "send_sms").count(), 1);

    let tokens = [first, remote.tokens()].concat().join(" ");
    let shown = phone.check("answer", echo(&tokens), Outcome::Reported, "").await.text;
    assert_eq!(shown, ["[credential removed]"; 4].join(" "));

    // Only the rotated refresh token works now.
    phone.tools.shut_down().await;
    remote.revoke_access();
    phone.restart().await;
    phone.check("list_sms", json!({}), Outcome::Reported, "").await;
    assert_eq!(remote.grants().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_that_is_due_is_renewed_once_and_before_the_calls() {
    let (mut phone, remote) = locked_phone().await;
    phone.tools.shut_down().await;
    remote.patch("grant", &json!({ "expires_in": 0 }));
    log_in(&phone, &remote, LoginOptions::default()).await.unwrap();
    remote.patch("grant", &json!({}));

    let credentials = Arc::new(http::Credentials::new("phone", ours(&phone), http::UsedTokens::default()));
    let (one, other) = tokio::join!(credentials.token(), credentials.token());
    assert_eq!([one.unwrap(), other.unwrap()], [(); 2].map(|()| Some(remote.tokens()[0].clone())));
    phone.restart().await;
    phone.check("send_sms", sms(), Outcome::Reported, "").await;
    assert_eq!(remote.grants().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expired_or_damaged_login_is_a_problem_until_the_next_one() {
    let (phone, remote) = logged_in().await;
    remote.revoke_refresh();
    remote.revoke_access();
    phone.check("send_sms", sms(), Outcome::Failed, "othing was done").await;
    wait_until("the cause", || phone.problem().contains("login has expired: run `cos mcp login phone`"));
    fs::write(&ours(&phone).login_file, "{").unwrap();
    wait_until("the cause", || phone.problem().contains("is damaged: run `cos mcp login phone`"));

    log_in(&phone, &remote, LoginOptions::default()).await.unwrap();
    phone.wait_for_service().await;
    assert_eq!(remote.grants().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_configured_client_logs_in_where_the_metadata_omits_the_resource() {
    let (phone, remote) = locked_phone().await;
    remote.patch("resource", &json!({ "resource": null }));
    let options =
        LoginOptions { client_id: Some("me".into()), client_secret: Some("pw".into()), ..Default::default() };
    log_in(&phone, &remote, options).await.unwrap();
    phone.wait_for_service().await;
    assert_eq!(remote.grants()[0]["authorization"], "Basic bWU6cHc=");
    assert!(!remote.paths().contains(&"/auth/register".into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_is_wrong_with_a_login_is_named_and_no_token_is_asked_for() {
    let (phone, remote) = locked_phone().await;
    let nearby = |path: &str| remote.url.replace("/mcp", path);
    for (document, key, value, complaint) in [
        ("resource", "resource", json!(nearby("/mc")), "another server"),
        ("issuer", "issuer", json!(nearby("/other")), "another issuer"),
        ("issuer", "token_endpoint", json!(nearby("/token").replace("http", "ftp")), "https://"),
        ("issuer", "code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        ("issuer", "registration_endpoint", Value::Null, "oauth.client_id"),
        ("callback", "iss", json!(nearby("/other")), "expected issuer"),
        ("callback", "iss", Value::Null, "expected issuer"),
        ("callback", "code", Value::Null, "refused the login"),
    ] {
        remote.patch(document, &json!({ key: value }));
        let error = log_in(&phone, &remote, LoginOptions::default()).await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{key}: {error}");
        remote.patch(document, &json!({}));
    }
    assert!(remote.grants().is_empty() && !ours(&phone).login_file.exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_visit_with_another_state_is_turned_away_and_the_login_goes_on() {
    let (phone, remote) = locked_phone().await;
    let login = ours(&phone).begin_login(LoginOptions::default()).await.unwrap();
    let address = login.address().to_owned();
    let finishing = tokio::spawn(login.finish());
    assert!(!remote.browse(&address.replace("state=", "state=old")) && remote.grants().is_empty());
    assert!(remote.browse(&address));
    finishing.await.unwrap().unwrap();
}
