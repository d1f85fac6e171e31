//! Credentials here are put together at run time, so that secret scanners pass over this file.

use std::sync::LazyLock;

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use super::*;

const KNOWN: [&str; 3] = ["correct horse battery", "battery staple", "sé\"nha\\#longa"];

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    Redactor::new(KNOWN.into_iter().chain(["ollama", "", "credential"]).map(|key| format!("{key}\n")))
        .unwrap()
});

fn random(length: usize) -> String {
    "q7Zr2LmX9vKd4TbN".chars().cycle().take(length).collect()
}

fn pem(kind: &str, fields: &str, newline: &str) -> String {
    let edge = |word| format!("-----{word} {kind}PRIVATE {}-----", "KEY");
    [edge("BEGIN"), format!("{fields}{}", random(64)), random(64), "Zg==".into(), edge("END")].join(newline)
}

fn credentials() -> Vec<String> {
    let prefixes = "sk- sk-ant-api03- sk-proj-a_B- sk_live_ ghp_ gho_ github_pat_11A_ glpat- xoxb-12-34- xapp-1- \
                    AIza GOCSPX- ya29. hf_ 123456789:AA wfb_ wft_ wfe_";
    let mut all: Vec<_> = prefixes.split(' ').map(|prefix| prefix.to_owned() + &random(36)).collect();
    all.extend([
        format!("sk-{}", "abcdefgh".repeat(3)),
        format!("sk-{}", "aB3x-Yz_".repeat(3)),
        format!("AKIA{}", random(16).to_uppercase()),
        format!("cos_{}", "0f".repeat(32)),
        format!("eyJ{}.eyJ{}.{}", random(17), random(30), random(43)),
        pem("", "", "\n"),
        pem("OPENSSH ", "", "\r\n"),
        pem("EC ", "", r"\n"),
        pem("RSA ", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0F\n\n", "\n"),
    ]);
    all.extend(KNOWN.map(String::from));
    all
}

#[track_caller]
fn check(before: &str, credential: &str, after: &str) {
    let text = format!("{before}{credential}{after}");
    assert_eq!(REDACTOR.redact(&text), format!("{before}{PLACEHOLDER}{after}"), "in {text}");
}

fn streamed<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let mut stream = REDACTOR.stream();
    let released: String = pieces.into_iter().map(|piece| stream.push(piece)).collect();
    released + &stream.finish()
}

#[test]
fn each_credential_is_replaced_whole_and_its_surroundings_stay() {
    let surroundings = [
        ("", ""),
        ("Use ", ". Then"),
        ("KEY=", "\n"),
        (r#""a\n"#, "\""),
        ("é", "é"),
        ("%3D", "&"),
        ("\x1b[1m", " "),
    ];
    for credential in credentials() {
        for (before, after) in surroundings {
            check(before, &credential, after);
        }
    }
}

#[test]
fn some_credentials_are_known_by_what_comes_before() {
    check("with Bearer ", &random(12), ".");
    check(r"\nbearer ", &format!("a.b/{}==", random(20)), "'");
    check(r#"{"Authorization": "Bearer "#, "only-plain-words", r#""}"#);
    check("authorization: Basic ", &random(16), "\r\n");
    check("postgres://owner:", "p@ss:é", "@db.example/app");
    check("redis://:", "x", "@localhost");
    check("aws_secret_access_key = ", &random(40), "\n");
    check("https://hooks.slack.com/services/", &format!("T01/B02/{}", random(24)), " ");
    check("https://api.telegram.org/bot", &format!("123456789:AA{}", random(33)), "/getMe");
}

#[test]
fn configured_secrets_are_replaced_inside_words_overlapping_or_escaped() {
    check("x", KNOWN[0], "x");
    check("", "correct horse battery staple", "");
    check("\"", r#"sé\"nha\\#longa"#, "\"");
}

#[test]
fn a_private_key_that_was_cut_short_is_replaced() {
    check("", &pem("", "", "\n")[..120], "\nand so on");
}

#[test]
fn ordinary_text_stays() {
    let header = format!("It starts with -----BEGIN PRIVATE {}----- and goes on.", "KEY");
    for text in [
        "Bearer instruments, bearer responsibilities and the bearer self-certification-form.",
        "task-management-for-the-2027-reorganisation, sk-learn-compatible-estimators-2027",
        "hf_hub_download_with_a_progress_bar and cos_engine in ASIA",
        "550e8400-e29b-41d4-a716-446655440000 12345678:550e8400-e29b-41d4-a716-446655440000",
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        "https://example.com:8080/a@b?c=d:e@f ssh://git@example.com:22 mailto:a@example.com",
        "Authorization: Bearer $TOKEN, from ollama, is a credential",
        &header,
    ] {
        assert!(matches!(REDACTOR.redact(text), Cow::Borrowed(_)), "{text} became {}", REDACTOR.redact(text));
    }
}

#[test]
fn ordinary_words_stream_at_once() {
    let mut stream = REDACTOR.stream();
    for word in
        ["Good", " morning", ",", " the", " task", " lived", " at", " https://example.com/a", " café."]
    {
        assert_eq!(stream.push(word), word);
    }
    assert_eq!(stream.push(" A sk"), " A ");
    assert_eq!(stream.push("etch."), "sketch.");
}

#[test]
fn json_keeps_every_value() {
    let mut value = json!({ KNOWN[0]: 1, KNOWN[1]: [{ "note": format!("is {}", KNOWN[2]) }] });
    REDACTOR.redact_json(&mut value);
    let values: Vec<_> = value.as_object().unwrap().values().collect();
    assert!(values.contains(&&json!(1)));
    assert!(values.contains(&&json!([{ "note": format!("is {PLACEHOLDER}") }])));
    assert!(value.as_object().unwrap().keys().all(|key| holds_placeholder(key)));
}

/// Quadratic work on any of these would take hours.
#[test]
fn long_runs_of_near_misses_end() {
    for unit in ["eyJa-", "sk-", "://a:a", "bearer a "] {
        let text = unit.repeat(256 * 1024 / unit.len());
        assert_eq!(streamed(text.split_inclusive(['-', ':'])), text);
    }
}

#[test]
fn a_whole_file_given_as_a_secret_is_refused() {
    assert_eq!(Redactor::new([random(ALL_SECRETS_BYTES + 1)]).err(), Some(SecretsTooLong));
}

fn texts() -> impl Strategy<Value = String> {
    let glue =
        [" ", "\n", r"\n", "-", ".", "@", ":", "/", "é", "x", "7", "Bearer ", "http://u:", PLACEHOLDER];
    let cut_short = (select(credentials()), 0..60usize).prop_map(|(all, n)| all.chars().take(n).collect());
    let part =
        prop_oneof![3 => select(glue.map(String::from).to_vec()), 1 => select(credentials()), 2 => cut_short];
    prop::collection::vec(part, 0..10).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn the_result_is_the_same_however_the_text_is_cut(text in texts(), cuts: u64) {
        let mut cuts = cuts;
        let cut_here = move |_| {
            cuts = cuts.rotate_left(1);
            cuts & 3 == 0
        };
        prop_assert_eq!(streamed(text.split_inclusive(cut_here)), REDACTOR.redact(&text));
        prop_assert_eq!(streamed(text.split_inclusive(|_| true)), REDACTOR.redact(&text));
    }

    #[test]
    fn a_second_pass_changes_nothing(text in texts()) {
        let once = REDACTOR.redact(&text);
        prop_assert_eq!(REDACTOR.redact(&once), &*once);
    }
}
