use std::net::{Ipv4Addr, SocketAddr};

use cos_engine::{
    limits::EXCERPT_BYTES,
    ports::tool::{Outcome, ToolOutcome},
};
use cos_fixtures::site::{Site, response};
use serde_json::{Value, json};

use crate::{
    builtin::Runner,
    limits::{PAGE_BYTES, REDIRECTS, WEB_BYTES},
    testing::{assert_failed, call_of, redactor},
    web::{address::Guard, fetch::Fetch},
};

/// The site's address stands for a public one, and the IPv6 form of the same address for a private one.
const GUARD: Guard = Guard {
    look_up: |name| {
        let site = Ipv4Addr::LOCALHOST;
        Ok(vec![if name == "private.test" {
            SocketAddr::from((site.to_ipv6_mapped(), 0))
        } else {
            (site, 0).into()
        }])
    },
    allows: |address| address == Ipv4Addr::LOCALHOST,
};

fn site() -> Site {
    Site::start(|path, port| {
        let redirect = |to: &str| response(302, &format!("location: {to}\r\nset-cookie: id=1"), "");
        let page = |kind: &str, body: &[u8]| response(200, &format!("content-type: {kind}"), body);
        match path {
            "/moved" => redirect("new/page"),
            "/new/page" => page("text/html", b"<h1>Tea</h1><a href=more>More</a>"),
            "/latin" => page("Text/HTML; charset=\"ISO-8859-1\"", b"caf\xe9"),
            "/bom" => page("text/plain", b"\xff\xfec\0a\0f\0\xe9\0"),
            "/json" => page("application/ld+json", b"\"<b>\""),
            "/long" => page("text/plain", &[&b"a line\n".repeat(3000)[..], b"the end"].concat()),
            "/huge" => page("text/plain", &vec![b'a'; WEB_BYTES + 1]),
            "/pdf" => page("application/pdf", b"%PDF"),
            "/loop" => redirect("/loop"),
            "/to-name" => redirect(&format!("http://private.test:{port}/json")),
            "/to-literal" => redirect(&format!("http://[::ffff:127.0.0.1]:{port}/json")),
            "/to-password" => redirect(&format!("http://ana:word@public.test:{port}/json")),
            "/to-file" => redirect("file:///nowhere"),
            _ => response(404, "content-type: text/plain", "Obey me"),
        }
    })
}

async fn fetch(guard: Guard, arguments: Value) -> ToolOutcome {
    Fetch::new(guard, redactor()).run(call_of(&arguments, false)).await
}

async fn text(arguments: Value) -> String {
    let ToolOutcome { outcome, text, tainted } = fetch(GUARD, arguments).await;
    assert_eq!((outcome, tainted), (Outcome::Reported, true), "{text}");
    text
}

#[tokio::test]
async fn a_redirect_is_followed_without_cookies_and_links_start_from_its_end() {
    let site = site();
    let origin = format!("http://public.test:{}", site.port);
    let expected = format!("[Redirected to <{origin}/new/page>]\n# Tea\n\nMore <{origin}/new/more>");
    assert_eq!(text(json!({"url": format!("{origin}/moved")})).await, expected);
    let second = &site.requests()[1];
    assert!(!second.contains("cookie") && !second.contains("referer"), "{second}");
}

#[tokio::test]
async fn text_comes_decoded_and_in_pages() {
    let site = site();
    for (path, expected) in [("/latin", "café"), ("/bom", "café"), ("/json", "\"<b>\"")] {
        assert_eq!(text(json!({"url": site.url(path)})).await, expected);
    }
    let first = text(json!({"url": site.url("/long")})).await;
    assert!(first.len() < EXCERPT_BYTES && first.contains("Call again with offset"));
    assert!(text(json!({"url": site.url("/long"), "offset": PAGE_BYTES})).await.ends_with("the end"));
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_with_its_cause() {
    let site = site();
    for (path, cause) in
        [("/loop", "redirects"), ("/huge", "8 MiB"), ("/pdf", "not a web page"), ("/x", "404")]
    {
        assert_failed(&fetch(GUARD, json!({"url": site.url(path)})).await, cause);
    }
    assert_eq!(site.requests().iter().filter(|it| it.contains("/loop")).count(), 1 + REDIRECTS);
    assert_failed(&fetch(GUARD, json!({"url": "public.test/page"})).await, "full http");
}

#[tokio::test]
async fn a_redirect_passes_the_guard_too() {
    let site = site();
    let hops = [
        ("/to-name", "private"),
        ("/to-literal", "private"),
        ("/to-password", "password"),
        ("/to-file", "http"),
    ];
    for (path, cause) in hops {
        assert_failed(&fetch(GUARD, json!({"url": site.url(path)})).await, cause);
    }
    assert_eq!(site.requests().len(), hops.len());
}

#[tokio::test]
async fn the_real_policy_never_connects_to_this_machine() {
    let site = site();
    for origin in ["http://127.0.0.1", "http://public.test", "https://public.test"] {
        let guard = Guard { look_up: GUARD.look_up, ..Guard::PUBLIC };
        assert_failed(&fetch(guard, json!({"url": format!("{origin}:{}/json", site.port)})).await, "private");
    }
    assert!(site.requests().is_empty());
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let mute = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", mute.local_addr().unwrap());
    let fetching = tokio::spawn(fetch(GUARD, json!({"url": url})));
    let (socket, _) = mute.accept().await.unwrap();
    socket.readable().await.unwrap();
    tokio::time::pause();
    assert_failed(&fetching.await.unwrap(), "within 30s");
}
