//! Flipped bits and truncations, in a stopped home's log, archive and cache.

use std::{cell::RefCell, collections::BTreeMap, fmt, fs, time::Duration};

use anyhow::{Result, ensure};
use cos_fixtures::home::{Ended, Home};
use cos_proto::v1;
use rand::{RngExt, seq::IteratorRandom};

use crate::{Ordeal, load::Link, outages::conclude};

const STORES: [&str; 3] = ["log", "archive", "cache"];
const FILLING_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Damages(BTreeMap<&'static str, Tally>);

#[derive(Default)]
struct Tally {
    faults: usize,
    /// By `cos verify`. The others hit bytes that nothing uses, or that come back by themselves.
    found: usize,
    whole: usize,
    /// A server gave a turn that was not the stored one, or a command ended without a clear message.
    wrong: usize,
}

impl Ordeal {
    pub async fn damages(&mut self, count: usize) -> Result<Damages> {
        let (home, ledger) = (self.home(), RefCell::default());
        self.live(&home, &ledger, FILLING_TIME).await?;
        ensure!(conclude(&home, &ledger).await?.broken_promises() == 0, "the home to damage is not sound");
        let (turns, pristine) = (served_turns(&home).await?, home.files(""));

        let mut damages = Damages::default();
        for nth in 0..count {
            fs::remove_dir_all(home.root())?;
            // Half of the faults go to the log, since it is the one that is read.
            let store = ["log", "archive", "log", "log", "archive", "cache"][nth % 6];
            let mut files = pristine.clone();
            let of_store = files
                .iter_mut()
                .filter(|(path, bytes)| path.starts_with(home.path(store)) && !bytes.is_empty());
            let Some((path, bytes)) = of_store.choose(&mut self.random) else { continue };
            let at = self.random.random_range(0..bytes.len());
            let fault = if self.random.random() {
                bytes[at] ^= 1 << self.random.random_range(0..8);
                format!("a bit flipped at byte {at} of {}", path.display())
            } else {
                bytes.truncate(at);
                format!("{} cut to {at} bytes", path.display())
            };
            for (path, bytes) in files {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(path, bytes)?;
            }
            damages.0.entry(store).or_default().add(&home, &turns, &fault).await;
        }
        Ok(damages)
    }
}

impl Tally {
    async fn add(&mut self, home: &Home, turns: &[v1::Turn], fault: &str) {
        let is_clear =
            |ended: &Ended| matches!(ended.code, Some(0 | 1)) && !ended.stderr.contains("panicked");
        let verified = home.run(&["verify"]);
        // An owner does not verify before every start, so the server meets the damage first.
        let is_truthful = match served_turns(home).await {
            Ok(served) => served == turns,
            Err(refusal) => {
                format!("{refusal:#}").contains("cos repair") || format!("{refusal:#}").contains("format")
            }
        };
        let repaired = home.run(&["repair"]);
        let is_whole = home.run(&["verify"]).code == Some(0)
            && served_turns(home).await.is_ok_and(|served| served == turns);
        let is_right = is_truthful && is_clear(&verified) && is_clear(&repaired);
        if !(is_whole && is_right) {
            eprintln!(
                "after {fault}: whole {is_whole}, truthful {is_truthful}\n{verified:#?}\n{repaired:#?}"
            );
        }
        self.faults += 1;
        self.found += usize::from(verified.code != Some(0));
        self.whole += usize::from(is_whole);
        self.wrong += usize::from(!is_right);
    }
}

async fn served_turns(home: &Home) -> Result<Vec<v1::Turn>> {
    let mut server = home.start(&["--json", "serve"]);
    let turns = Link::to(home, &mut server).await?.all_turns().await;
    if server.is_running() {
        server.terminate();
    }
    server.wait();
    turns
}

impl Damages {
    pub fn broken_promises(&self) -> usize {
        self.0.values().map(|tally| tally.faults - tally.whole + tally.wrong).sum()
    }
}

impl fmt::Display for Damages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| Damaged | Flips and truncations | Found by `verify` | Whole after `repair` | Wrong or unclear answers |"
        )?;
        write!(f, "| --- | --- | --- | --- | --- |")?;
        for (store, tally) in STORES.iter().filter_map(|store| self.0.get_key_value(store)) {
            write!(
                f,
                "\n| `{store}/` | {} | {} | {} | {} |",
                tally.faults, tally.found, tally.whole, tally.wrong
            )?;
        }
        Ok(())
    }
}
