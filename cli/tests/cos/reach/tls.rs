//! Several addresses, and TLS as `curl` sees it.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use super::{bearer, certificate, curl, problems, scratch_file};
use crate::harness::*;

#[test]
fn every_address_of_a_list_is_served() {
    let home = home();
    home.configure(|usual| usual.replace(r#""127.0.0.1:0""#, r#"["localhost:0", " 127.0.0.1:0 "]"#));
    let server = home.serve();
    let announced: serde_json::Value = serde_json::from_str(&server.process.stdout()).unwrap();
    let addresses = announced["addresses"].as_array().unwrap();
    assert!(addresses.len() == 2 && addresses[0] != addresses[1]);
    for address in addresses {
        curl(&[], &[&format!("http://{}/healthz", address.as_str().unwrap())]).says(200, "cos.v1");
    }
    assert_eq!(home.ask("hello")["state"], "completed");
}

#[test]
fn a_fault_in_reaching_it_names_its_line() {
    let home = home();
    let ((chain, _), (_, other_key)) = (certificate("localhost"), certificate("localhost"));
    fs::write(home.path("chain.pem"), chain).unwrap();
    fs::write(home.path("other.key"), other_key).unwrap();
    for (line, complaint) in [
        ("listen = 18300", "in quotes, or a list"),
        ("listen = ['127.0.0.1:0', 'tailnet:http']", "an address and a port"),
        ("listen = ['tailnet', 'tailnet:1']", "twice"),
        ("allow_peers = ['10.0.0.0/8', 'everyone']", "an address or a network"),
        ("tls = { certificate = 'lost.pem' }", "lost.pem"),
        ("tls = { certificate = 'chain.pem' }", "no private key in PEM form"),
        ("tls = { certificate = 'other.key' }", "no certificate in PEM form"),
        ("tls = { certificate = 'chain.pem', key = 'other.key' }", "does not belong"),
        ("tls = { key = 'other.key' }", "names a file"),
        ("tls = { names = ['bank.example'] }", "bank.example needs a given one"),
        ("tls = { requierd = false }", "unknown field"),
    ] {
        let listen = if line.starts_with("listen") { "" } else { "listen = '127.0.0.1:0'" };
        home.configure(|usual| usual.replace(r#"listen = "127.0.0.1:0""#, &format!("\n{line}\n{listen}")));
        home.run(&["serve"]).failed("config.toml, line 2: ").failed(complaint);
    }
    assert!(!home.path("log").exists() && !home.path("tls").exists());
}

#[test]
fn a_given_certificate_serves_every_face_and_is_renewed_without_a_restart() {
    let home = home();
    let ((first, first_key), (second, second_key)) = (certificate("localhost"), certificate("localhost"));
    fs::write(home.path("chain.pem"), format!("\u{feff}{}", first.replace('\n', "\r\n"))).unwrap();
    fs::write(home.path("key.pem"), first_key).unwrap();
    home.configure(|usual| usual + "[tls]\ncertificate = 'chain.pem'\nkey = 'key.pem'\n");
    let server = home.serve();
    let get = |trusted: &str, path: &str, options: &[&str]| {
        let (url, trusted) = (
            format!("https://localhost:{}{path}", server.address.port()),
            scratch_file(&home, "trusted", trusted),
        );
        curl(&[], &[&["--cacert", &trusted, &url], options].concat())
    };

    get(&first, "/healthz", &["--http1.1"]).says(200, "HTTP/1.1");
    let own_page = format!("Origin: https://localhost:{}", server.address.port());
    get(&first, "/api/models", &["--header", &own_page]).says(200, "HTTP/2");
    let empty_message = format!("@{}", scratch_file(&home, "message", [0; 5]));
    let grpc = [
        "--header",
        "Content-Type: application/grpc",
        "--header",
        &bearer(&home, "host"),
        "--data-binary",
        &empty_message,
    ];
    get(&first, "/cos.v1.Control/GetStatus", &grpc).says(200, "grpc-status: 0");
    assert_eq!(home.ask("the CLI still speaks plainly")["state"], "completed");

    fs::write(home.path("chain.pem"), &second).unwrap();
    get(&first, "/healthz", &[]).says(200, "cos.v1");
    assert!(problems(&home).contains("does not belong"));
    fs::write(home.path("key.pem"), second_key).unwrap();
    get(&second, "/healthz", &[]).says(200, "cos.v1");
    get(&first, "/healthz", &[]).says(0, "certificate");
    assert_eq!(problems(&home), "[]");
}

#[test]
fn a_generated_certificate_is_trusted_once_by_its_authority() {
    let home = home();
    home.configure(|usual| usual + "[tls]\nnames = ['desk.local']\n");
    let server = home.serve();
    let pairing = home.json(&["endpoint", "pair"]);
    assert_eq!(pairing["urls"][0], format!("https://desk.local:{}", server.address.port()));
    let authority = curl(&[], &[&format!("http://{}/cos-authority.crt", server.address)]).text;
    assert!(authority.contains("x-x509-ca-cert") && !authority.contains("PRIVATE"), "{authority}");
    let trusted = scratch_file(&home, "trusted", &authority[authority.find("-----").unwrap()..]);
    assert_eq!(fs::metadata(home.path("tls/authority.key")).unwrap().permissions().mode() & 0o777, 0o600);

    let shown = Command::new("openssl")
        .args(["x509", "-noout", "-text", "-sha256", "-fingerprint", "-in", &trusted])
        .output();
    let shown = String::from_utf8(shown.expect("this test needs openssl").stdout).unwrap();
    for part in
        [pairing["authority_fingerprint"].as_str().unwrap(), "Name Constraints: critical", "DNS:local"]
    {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    let guidance = home.run(&["endpoint", "pair"]).succeeded().stdout;
    assert!(
        guidance.contains("http://desk.local:") && guidance.contains("Certificate Trust Settings"),
        "{guidance}"
    );

    server.kill();
    let server = home.serve();
    let get = |name: &str| {
        let place = format!("{name}:{}", server.address.port());
        let route = format!("{place}:{}", server.address);
        curl(&[], &["--cacert", &trusted, "--connect-to", &route, &format!("https://{place}/healthz")])
    };
    ["127.0.0.1", "localhost", "desk.local"].map(get).into_iter().for_each(|it| it.says(200, "cos.v1"));
    get("other.local").says(0, "other.local");
}
