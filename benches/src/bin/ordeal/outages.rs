//! Faults that stop the server while it is busy.

use std::{cell::RefCell, time::Duration};

use anyhow::{Result, bail};
use cos_fixtures::{
    disk::Disk,
    home::{Home, script::obey},
};
use rand::RngExt;
use tokio::time::timeout;

use crate::{
    Ordeal,
    ledger::{Counts, Ledger},
    load::Link,
};

/// Then a fresh home takes over, which bounds what the stand-ins have to remember.
const FAULTS_PER_HOME: usize = 50;
/// From the launch, so that some kills come during start-up and recovery.
const LONGEST_LIFE_MS: u64 = 300;
const DISK_MEGABYTES: u64 = 512;
const LARGEST_SPARE_BYTES: u64 = 4 << 20;

impl Ordeal {
    pub async fn kills(&mut self, count: usize) -> Result<Counts> {
        self.outages(count, false).await
    }

    pub async fn power_cuts(&mut self, count: usize) -> Result<Counts> {
        self.outages(count, true).await
    }

    /// The disk fills up under load. Once there is room again, a restart has to find everything.
    pub async fn full_disks(&mut self, count: usize) -> Result<Counts> {
        let mut counts = Counts::default();
        for _ in 0..count {
            let (disk, ledger) = (Disk::new(DISK_MEGABYTES / 8), RefCell::default());
            let home = self.home().at(disk.folder().join("cos"));
            let mut server = home.start(&["--json", "serve"]);
            let link = Link::to(&home, &mut server).await?;
            disk.fill(self.random.random_range(0..LARGEST_SPARE_BYTES));
            let refusal = link.load(&home, &ledger).await;
            if !refusal.message().contains("is full") {
                eprintln!("a full disk gave an unclear error: {refusal}");
                counts.failed_checks += 1;
            }
            server.kill();
            disk.free();
            counts += conclude(&home, &ledger).await?;
        }
        Ok(counts)
    }

    pub fn home(&self) -> Home {
        Home::new(&self.binary, obey)
    }

    /// Loads a server from its launch, and kills it after `life`.
    pub async fn live(&self, home: &Home, ledger: &RefCell<Ledger>, life: Duration) -> Result<()> {
        let mut server = home.start(&["--json", "serve"]);
        let mut loading =
            Box::pin(async { anyhow::Ok(Link::to(home, &mut server).await?.load(home, ledger).await) });
        if let Ok(refusal) = timeout(life, &mut loading).await {
            bail!("a healthy server refused a request: {}", refusal?);
        }
        drop(loading);
        server.kill();
        Ok(())
    }

    async fn outages(&mut self, count: usize, cuts_power: bool) -> Result<Counts> {
        let mut counts = Counts::default();
        for done in (0..count).step_by(FAULTS_PER_HOME) {
            let (disk, ledger) = (cuts_power.then(|| Disk::new(DISK_MEGABYTES)), RefCell::default());
            let mut home = self.home();
            if let Some(disk) = &disk {
                home = home.at(disk.folder().join("cos"));
                // The configuration is the owner's to save.
                std::fs::File::open(home.path("config.toml"))?.sync_all()?;
            }
            for _ in done..count.min(done + FAULTS_PER_HOME) {
                let life = Duration::from_millis(self.random.random_range(1..=LONGEST_LIFE_MS));
                self.live(&home, &ledger, life).await?;
                disk.iter().for_each(Disk::cut_power);
            }
            counts += conclude(&home, &ledger).await?;
        }
        Ok(counts)
    }
}

pub async fn conclude(home: &Home, ledger: &RefCell<Ledger>) -> Result<Counts> {
    let mut server = home.start(&["--json", "serve"]);
    let link = Link::to(home, &mut server).await?;
    link.finish(home, ledger).await?;
    let counts = ledger.take().settle(home, &link).await?;
    server.terminate();
    server.wait();
    Ok(counts)
}
