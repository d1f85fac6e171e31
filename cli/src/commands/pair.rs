//! `cos endpoint pair`

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use cos_proto::v1::{self, feed_item::Item, subscribe_request::Start};
use jiff::Timestamp;
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::json;

use crate::{
    client::Client,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, given, json_time, safe, timestamp},
};

/// For a server that has to withdraw a code.
const PATIENCE: Duration = Duration::from_secs(5);

/// `url` replaces the server's own addresses, for a device that comes through a proxy.
pub async fn run(home: &Home, out: Out, request: v1::PairRequest, url: Option<String>) -> Result<()> {
    let mut withdrawal = None;
    let outcome = Session::run(home, Purpose::Manage, out, async |session| {
        ensure!(!session.is_temporary(), "a device pairs with a running server; start `cos serve` first");
        let client = session.client();
        let cursor = client.status().await?.cursor;
        let mut pairing = client.endpoints().pair(request).await?.into_inner();
        if let Some(url) = url {
            (pairing.urls, pairing.is_remote) = (vec![url.trim().trim_end_matches('/').into()], true);
        }
        show(out, &pairing)?;
        if out.is_interactive() {
            withdrawal = Some((client.endpoints(), v1::RevokeEndpointRequest { name: pairing.name.clone() }));
            let paired = wait_for_device(client, cursor, &pairing).await;
            withdrawal = None;
            paired?;
            writeln!(io::stdout(), "Paired as {}.", pairing.name)?;
        }
        Ok(())
    })
    .await;
    // Only a signal ends the wait with this still set.
    let Some((mut endpoints, request)) = withdrawal else { return outcome };
    let advice =
        format!("stopped, and the code may still work; `cos endpoint revoke {}` ends it", request.name);
    tokio::time::timeout(PATIENCE, endpoints.revoke(request))
        .await
        .ok()
        .and_then(Result::ok)
        .context(advice)?;
    bail!("stopped; the code no longer works")
}

fn show(out: Out, pairing: &v1::Pairing) -> Result<()> {
    // A fragment is never sent, so the code stays out of any proxy's log.
    let link =
        format!("{}/#pair={}", pairing.urls.first().context("the server has no address")?, pairing.code);
    if !out.is_json {
        let code =
            QrCode::with_error_correction_level(&link, EcLevel::L).context("the address is too long")?;
        // A scanner expects dark on light, whatever the terminal's colours are.
        let (paint, unpaint) =
            if io::stdout().is_terminal() { ("\x1b[30;107m", "\x1b[0m") } else { ("", "") };
        for row in code.render::<Dense1x2>().build().lines() {
            writeln!(io::stdout(), "{paint}{row}{unpaint}")?;
        }
    }
    let json = || {
        json!({
            "name": pairing.name, "code": pairing.code, "link": link, "urls": pairing.urls,
            "expires_at": json_time(pairing.expires_at),
            "authority_url": given(&pairing.authority_url),
            "authority_fingerprint": given(&pairing.authority_fingerprint),
        })
    };
    Ok(out.print(json, || words(pairing))?)
}

fn words(pairing: &v1::Pairing) -> String {
    let (first, second) = pairing.code.split_at(pairing.code.len() / 2);
    let minutes = time_left(pairing).as_secs().div_ceil(60);
    let mut lines = vec![
        format!(
            "Scan this, or enter the code {first}-{second} at {}",
            safe::line(&pairing.urls.join(" or "))
        ),
        format!("It makes the endpoint {}, once, within {minutes} minutes.", pairing.name),
    ];
    if !pairing.is_remote {
        lines.push(
            "Only this machine can reach that address. For a phone, add one to `listen` in config.toml."
                .into(),
        );
    }
    if !pairing.authority_url.is_empty() {
        lines.extend([
            format!("\nFirst make the device trust this server: open {} there.", pairing.authority_url),
            "  iPhone:  install the profile in Settings, then turn it on under General > About > Certificate Trust Settings.".into(),
            "  Android: in Settings, search for \"CA certificate\", and choose the download.".into(),
            format!("Trust it only if its SHA-256 fingerprint is\n  {}", pairing.authority_fingerprint),
        ]);
    }
    lines.join("\n")
}

async fn wait_for_device(client: &Client, cursor: String, pairing: &v1::Pairing) -> Result<()> {
    let request = v1::SubscribeRequest { start: Some(Start::Cursor(cursor)), ..Default::default() };
    let mut feed = client.feed().subscribe(request).await?.into_inner();
    let granted = async {
        while let Some(v1::FeedItem { item }) = feed.message().await? {
            if matches!(item, Some(Item::Event(it)) if it.kind == "endpoint.granted" && it.endpoint == pairing.name)
            {
                return Ok(());
            }
        }
        bail!("the server has stopped, and the code with it")
    };
    tokio::time::timeout(time_left(pairing), granted)
        .await
        .ok()
        .context("the code has expired; pair again")?
}

fn time_left(pairing: &v1::Pairing) -> Duration {
    let left = timestamp(pairing.expires_at).unwrap_or_default().duration_since(Timestamp::now());
    left.try_into().unwrap_or_default()
}
