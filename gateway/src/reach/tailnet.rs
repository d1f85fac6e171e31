//! Follows Tailscale, which may come up after cos, go down, or come back with another address.

use std::{
    net::{IpAddr, SocketAddr},
    process::Stdio,
    time::Instant,
};

use serde::Deserialize;
use tokio::{
    net::TcpListener,
    process::Command,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{Reach, TAILNET, Tls};
use crate::limits;

/// As of the last look.
#[derive(Clone, Default)]
pub struct Tailnet {
    /// Where the server answers on it.
    pub listening: Option<SocketAddr>,
    /// The one that Tailscale has certified, if it was asked to.
    pub name: Option<String>,
    pub problem: Option<String>,
}

#[derive(Deserialize)]
struct Status {
    #[serde(rename = "BackendState")]
    state: String,
    #[serde(rename = "TailscaleIPs")]
    addresses: Option<Vec<IpAddr>>,
    #[serde(rename = "CertDomains")]
    certifiable_names: Option<Vec<String>>,
}

struct Follower<'a, A> {
    reach: &'a Reach,
    accept: A,
    /// Accepts at the address, until it is dropped.
    listener: Option<(IpAddr, AbortOnDropHandle<()>)>,
    certified: Option<(String, Instant)>,
}

impl Reach {
    /// Returns at once if nothing needs Tailscale, and otherwise never.
    pub(crate) async fn follow_tailnet<F: Future<Output = ()> + Send + 'static>(
        &self,
        accept: impl Fn(TcpListener) -> F,
    ) {
        if self.0.listening.tailnet_port.is_none() && self.tailscale_tls().is_none() {
            return;
        }
        let [shortest, longest] = limits::TAILSCALE_RETRY;
        let (mut follower, mut wait) =
            (Follower { reach: self, accept, listener: None, certified: None }, shortest);
        loop {
            let problem = follower.look().await.err();
            let is_up = problem.is_none();
            let was_up = std::mem::replace(&mut self.0.tailnet.lock().problem, problem).is_none();
            if was_up && !is_up {
                tracing::warn!("waiting for Tailscale; `cos status` says why");
            }
            wait = if is_up {
                longest
            } else if was_up {
                shortest
            } else {
                longest.min(2 * wait)
            };
            sleep(wait).await;
        }
    }

    fn tailscale_tls(&self) -> Option<&Tls> {
        self.0.listening.tls.as_ref().filter(|tls| tls.is_from_tailscale())
    }
}

impl<F: Future<Output = ()> + Send + 'static, A: Fn(TcpListener) -> F> Follower<'_, A> {
    async fn look(&mut self) -> Result<(), String> {
        let status = tailscale(&["status", "--json"]).await?;
        let status: Status = serde_json::from_slice(&status)
            .map_err(|problem| format!("cannot read what `tailscale status --json` printed: {problem}"))?;
        let mut addresses = status.addresses.into_iter().flatten();
        let ip = addresses.find(|ip| matches!(ip, IpAddr::V4(ip) if TAILNET.contains(ip)));
        let ip = ip.filter(|_| status.state == "Running").ok_or_else(|| {
            format!("Tailscale is {}, with no IPv4 address to use; run `tailscale up`", status.state)
        })?;
        self.listen(ip).await?;
        self.certify(status.certifiable_names.into_iter().flatten().next()).await
    }

    async fn listen(&mut self, ip: IpAddr) -> Result<(), String> {
        if self.listener.as_ref().is_some_and(|(at, _)| *at == ip) {
            return Ok(());
        }
        let (shared, port) = (&self.reach.0, self.reach.0.listening.tailnet_port);
        let cannot = |cause| format!("cannot listen on the Tailscale address {ip}: {cause}");
        let covers = |fixed: &SocketAddr| {
            (fixed.ip().is_unspecified() || fixed.ip() == ip) && port.is_none_or(|port| port == fixed.port())
        };
        let port = match (self.reach.addresses().map_err(cannot)?.into_iter().find(covers), port) {
            (Some(fixed), _) => fixed.port(),
            (None, None) => return Ok(()),
            (None, Some(port)) => {
                let listener = TcpListener::bind((ip, port)).await.map_err(cannot)?;
                let address = listener.local_addr().map_err(cannot)?;
                tracing::info!(%address, "serving on the tailnet");
                self.listener = Some((ip, AbortOnDropHandle::new(tokio::spawn((self.accept)(listener)))));
                address.port()
            }
        };
        shared.tailnet.lock().listening = Some(SocketAddr::new(ip, port));
        Ok(())
    }

    /// Tailscale keeps the certificate, and renews it when it is asked for one that is nearly over.
    async fn certify(&mut self, name: Option<String>) -> Result<(), String> {
        let Some(tls) = self.reach.tailscale_tls() else { return Ok(()) };
        let name =
            name.ok_or("this tailnet gives no certificates; turn on MagicDNS and HTTPS in its DNS settings")?;
        if self
            .certified
            .as_ref()
            .is_some_and(|(of, at)| *of == name && at.elapsed() < limits::CERTIFICATE_AGE)
        {
            return Ok(());
        }
        let pem = tailscale(&["cert", "--cert-file=-", "--key-file=-", "--", &name]).await?;
        tls.install(&pem)
            .map_err(|problem| format!("cannot use what `tailscale cert` printed: {problem}"))?;
        self.reach.0.tailnet.lock().name = Some(name.clone());
        self.certified = Some((name, Instant::now()));
        Ok(())
    }
}

async fn tailscale(arguments: &[&str]) -> Result<Vec<u8>, String> {
    let failed = |how: &str| format!("`tailscale {}` failed: {how}", arguments[0]);
    let run = Command::new("tailscale").args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let ran = timeout(limits::TAILSCALE_RUN, run).await.map_err(|_| failed("it did not end"))?;
    let output =
        ran.map_err(|cause| failed(&format!("{cause}; is it installed, and on the PATH of cos?")))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(failed(String::from_utf8_lossy(&output.stderr).trim()))
    }
}
