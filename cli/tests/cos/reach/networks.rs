//! Other machines, and Tailscale. Each test has a network of its own, in which they are all addresses of `lo`.

use cos_fixtures::{home::Server, tailscale::Tailscale};

use super::{Fetched, bearer, certificate, curl, problems, scratch_file};
use crate::harness::*;

const LAN: &str = "192.168.7.1";
const PUBLIC: &str = "203.0.113.1";
const TAILNET: &str = "100.101.102.103";
const NEIGHBOURS: [&str; 4] = ["192.168.7.2", "10.1.2.3", "172.31.0.9", "100.127.0.1"];
const FOREIGNERS: [&str; 4] = ["203.0.113.9", "172.32.0.9", "100.128.0.1", "198.51.100.7"];

struct Network {
    server: Server,
    namespace: String,
}

impl Network {
    /// `settings` take the place of `listen`.
    fn serving(home: &Home, settings: &str) -> Self {
        home.configure(|usual| usual.replace(r#"listen = "127.0.0.1:0""#, settings));
        let addresses = [&[LAN, PUBLIC][..], &NEIGHBOURS, &FOREIGNERS].concat().join(" ");
        let script = format!(
            r#"ip link set lo up && for it in {addresses}; do ip address add $it dev lo; done && exec "$@""#
        );
        let server = home.serve_with(&["unshare", "--net", "sh", "-c", &script, "sh"]);
        Self { namespace: format!("--net=/proc/{}/ns/net", server.process.id()), server }
    }

    fn fetch(&self, from: &str, arguments: &[&str]) -> Fetched {
        curl(&["nsenter", &self.namespace], &[&["--interface", from], arguments].concat())
    }

    fn cos(&self, home: &Home, arguments: &[&str]) -> serde_json::Value {
        home.start_with(&["nsenter", &self.namespace], &[&["--json"], arguments].concat())
            .wait()
            .succeeded()
            .object()
    }

    fn add_address(&self, address: &str) {
        let mut command = std::process::Command::new("nsenter");
        assert!(
            command
                .args([&self.namespace, "ip", "address", "add", address, "dev", "lo"])
                .status()
                .unwrap()
                .success()
        );
    }

    fn wait_for_problem(&self, home: &Home, words: &str) {
        wait_until(words, || self.cos(home, &["status"])["problems"].to_string().contains(words));
    }
}

fn with_tailscale(home: &mut Home) -> Tailscale {
    let tailscale = Tailscale::install(home.scratch());
    home.set_variable("PATH", format!("{}:/usr/bin:/bin:/usr/sbin:/sbin", tailscale.folder.display()));
    tailscale
}

#[test]
#[ignore = "needs root, for a network namespace"]
fn only_private_and_allowed_peers_get_in_and_each_needs_a_token() {
    let home = home();
    let network =
        Network::serving(&home, "listen = '0.0.0.0:18300'\nallow_peers = ['198.51.100.0/24', '100.128.0.1']");
    let (token, models) = (bearer(&home, "host"), format!("http://{LAN}:18300/api/models"));
    for peer in NEIGHBOURS.iter().chain(&FOREIGNERS[2..]) {
        network.fetch(peer, &["--header", &token, &models]).says(200, "durableQueryJobs");
        network.fetch(peer, &["--header", "Host: localhost", &models]).says(401, "unauthorized");
    }
    for peer in &FOREIGNERS[..2] {
        network
            .fetch(peer, &["--header", &token, &models])
            .says(403, &format!("{peer} is not a private address"));
        network.fetch(peer, &[&format!("http://{LAN}:18300/healthz")]).says(403, "allow_peers");
        let grpc = [
            "--http2-prior-knowledge",
            "--header",
            "Content-Type: application/grpc",
            "--header",
            &token,
            &models,
        ];
        network.fetch(peer, &grpc).says(200, "cos-error: peer_not_allowed");
    }

    let guess =
        |peer, nth| network.fetch(peer, &["--header", &format!("X-Cos-Token: guess{nth}"), &models]).status;
    assert_eq!(Vec::from_iter((0..11).map(|nth| guess(NEIGHBOURS[0], nth)))[9..], [401, 429]);
    assert_eq!(guess(NEIGHBOURS[1], 11), 401);
    let pairing = network.cos(&home, &["endpoint", "pair"]);
    assert_eq!(pairing["urls"][0], format!("http://{LAN}:18300"));
    assert!(network.server.stop().stderr.contains("not encrypted"));
}

#[test]
#[ignore = "needs root, for a network namespace"]
fn commands_still_reach_a_server_that_has_only_a_public_address() {
    let home = home();
    let network = Network::serving(&home, &format!("listen = '{PUBLIC}:18300'\ntls = {{}}"));
    assert_eq!(network.cos(&home, &["status"])["serving"], true);
}

#[test]
#[ignore = "needs root, for a network namespace"]
fn with_tls_another_machine_gets_only_the_authority_in_plain() {
    let home = home();
    let listen = format!("listen = ['127.0.0.1:18300', '{LAN}:18300']");
    let network = Network::serving(&home, &format!("{listen}\ntls = {{}}"));
    let (phone, pairing) = (NEIGHBOURS[0], network.cos(&home, &["endpoint", "pair"]));
    let trusted = home.path("tls/authority.crt").display().to_string();
    let (url, claim) = (
        format!("{}/v1/cos/pair", pairing["urls"][0].as_str().unwrap()),
        format!(r#"{{"code": {}}}"#, pairing["code"]),
    );

    network.fetch(phone, &[pairing["authority_url"].as_str().unwrap()]).says(200, "BEGIN CERTIFICATE");
    network.fetch(phone, &["--json", &claim, &url.replace("https", "http")]).says(403, "use https://");
    network.fetch(phone, &["--json", &claim, "--cacert", &trusted, &url]).says(200, r#""token":"cos_"#);

    drop(network);
    let network = Network::serving(&home, &format!("{listen}\ntls = {{ required = false }}"));
    network.fetch(phone, &[&format!("http://{LAN}:18300/healthz")]).says(200, "cos.v1");
}

#[test]
#[ignore = "needs root, for a network namespace"]
fn the_tailnet_is_served_once_tailscale_is_up_and_with_its_certificate() {
    const NAME: &str = "desk.tail1234.ts.net";
    let mut home = home();
    let tailscale = with_tailscale(&mut home);
    let network = Network::serving(&home, "listen = 'tailnet'\ntls = { certificate = 'tailscale' }");
    assert_eq!(network.server.address.to_string(), "127.0.0.1:18300");
    network.wait_for_problem(&home, "failed to connect to local tailscaled");
    tailscale.come_up(TAILNET, None);
    network.wait_for_problem(&home, "cannot listen on the Tailscale address");

    let (chain, key) = certificate(NAME);
    network.add_address(TAILNET);
    network.wait_for_problem(&home, "turn on MagicDNS and HTTPS");
    tailscale.certify(NAME, &(chain.clone() + &key));
    tailscale.come_up(TAILNET, Some(NAME));
    network.wait_for_problem(&home, "[]");

    let url = network.cos(&home, &["endpoint", "pair"])["urls"][0].as_str().unwrap().to_owned();
    assert_eq!(url, format!("https://{NAME}:18300"));
    let (trusted, route) = (scratch_file(&home, "trusted", chain), format!("{NAME}:18300:{TAILNET}"));
    network
        .fetch(NEIGHBOURS[3], &["--cacert", &trusted, "--resolve", &route, &(url + "/healthz")])
        .says(200, "cos.v1");
    let log = network.server.stop().stderr;
    assert!(log.matches("waiting for Tailscale").count() == 1 && !log.contains("tailscaled"), "{log}");
}

#[test]
#[ignore = "needs root, for a network namespace"]
fn a_tailnet_that_another_address_covers_is_not_bound_twice() {
    let mut home = home();
    with_tailscale(&mut home).come_up(NEIGHBOURS[3], None);
    for (listen, port) in
        [("['0.0.0.0:18300', 'tailnet']", 18300), ("['0.0.0.0:18300', 'tailnet:3141']", 3141)]
    {
        let network = Network::serving(&home, &format!("listen = {listen}"));
        let url = format!("http://{}:{port}", NEIGHBOURS[3]);
        wait_until("the tailnet", || network.cos(&home, &["endpoint", "pair", "phone"])["urls"][0] == url);
        network.fetch(LAN, &[&(url + "/healthz")]).says(200, "cos.v1");
        network.wait_for_problem(&home, "[]");
    }
}

#[test]
fn the_server_runs_on_while_tailscale_is_logged_out_or_names_no_address_of_a_tailnet() {
    let mut home = home();
    let tailscale = with_tailscale(&mut home);
    tailscale.log_out();
    home.configure(|usual| usual.replace(r#""127.0.0.1:0""#, "['127.0.0.1:0', 'tailnet']"));
    let _server = home.serve();
    wait_until("the problem to show", || problems(&home).contains("Tailscale is NeedsLogin"));
    tailscale.come_up("127.0.0.1", None);
    wait_until("the problem to change", || problems(&home).contains("Running, with no IPv4 address"));
    assert_eq!(home.ask("hello")["state"], "completed");
}
