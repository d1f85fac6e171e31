//! Getting to the server: addresses, TLS, pairing, and what is refused on the way.

mod methods;
#[cfg(target_os = "linux")]
mod networks;
mod pairing;
mod refusals;
mod table;
mod tls;

use std::process::Command;

use crate::harness::*;

/// What came of one request by `curl`.
#[derive(Debug)]
struct Fetched {
    /// 0 if there was no response.
    status: u16,
    /// The headers, the body, and any complaint.
    text: String,
}

/// `launcher` is a program and its arguments that run the rest.
fn curl(launcher: &[&str], arguments: &[&str]) -> Fetched {
    let words = [
        launcher,
        &["curl", "--disable", "--silent", "--show-error", "--include", "--max-time", "60"],
        arguments,
    ]
    .concat();
    let mut command = Command::new(words[0]);
    let output = command.args(&words[1..]).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").output();
    let output = output.expect("this test needs curl");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Fetched { status: text.split(' ').nth(1).and_then(|status| status.parse().ok()).unwrap_or(0), text }
}

impl Fetched {
    #[track_caller]
    fn says(self, status: u16, words: &str) {
        assert!(
            self.status == status && self.text.contains(words),
            "expected {status} and {words:?}: {self:#?}"
        );
    }
}

fn bearer(home: &Home, endpoint: &str) -> String {
    format!("Authorization: Bearer {}", home.token(endpoint))
}

/// A self-signed certificate and its key.
fn certificate(name: &str) -> (String, String) {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

fn scratch_file(home: &Home, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = home.scratch().join(name);
    std::fs::write(&path, bytes).unwrap();
    path.to_str().unwrap().into()
}

fn problems(home: &Home) -> String {
    home.json(&["status"])["problems"].to_string()
}
