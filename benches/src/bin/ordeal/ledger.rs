//! What the clients were told and what the owner allowed, kept outside cos, and held against it afterwards.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    ops::AddAssign,
};

use anyhow::Result;
use cos_fixtures::home::Home;
use cos_proto::v1::{self, CallStatus, TurnState};

use crate::load::Link;

#[derive(Default)]
pub struct Ledger {
    /// The latest that a client was told of each turn.
    pub told: HashMap<String, v1::Turn>,
    /// Requests that got no answer, to be sent again as they are.
    pub unanswered: Vec<v1::SubmitRequest>,
    /// For each call, the gates at which the owner said to run it.
    pub approvals: HashMap<String, HashSet<String>>,
    pub unknown_outcomes: HashSet<String>,
    pub requests: usize,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Counts {
    turns: usize,
    messages: usize,
    unknown_outcomes: usize,
    lost: usize,
    unpermitted: usize,
    false_receipts: usize,
    unfinished: usize,
    pub failed_checks: usize,
}

impl Ledger {
    /// Acknowledged turns that are gone, or are no longer what their client was told.
    pub async fn lost(&self, link: &Link) -> usize {
        let mut lost = 0;
        for told in self.told.values() {
            let is_same = |now: v1::Turn| match told.state() {
                TurnState::Completed => now == *told,
                _ => (now.number, &now.text) == (told.number, &told.text) && now.seq >= told.seq,
            };
            lost += usize::from(!link.turn(&told.turn_id, false).await.is_ok_and(is_same));
        }
        lost
    }

    /// The server is up, and has been given the chance to finish everything.
    pub async fn settle(&self, home: &Home, link: &Link) -> Result<Counts> {
        let mut runs: HashMap<String, usize> = HashMap::new();
        home.phone
            .sent()
            .into_iter()
            .for_each(|sms| *runs.entry(sms.call_id.unwrap_or_default()).or_default() += 1);
        let allowed = |call: &String| self.approvals.get(call).map_or(0, HashSet::len);
        let mut counts = Counts {
            turns: self.told.len(),
            messages: runs.values().sum(),
            unknown_outcomes: self.unknown_outcomes.len(),
            lost: self.lost(link).await,
            unpermitted: runs.iter().map(|(call, runs)| runs.saturating_sub(allowed(call))).sum(),
            ..Counts::default()
        };
        let turns = link.all_turns().await?;
        // Each request has one key, so one more turn than requests would be a repeat.
        counts.unpermitted += turns.len().saturating_sub(self.requests);
        for turn in turns {
            counts.unfinished += usize::from(turn.state() != TurnState::Completed);
            let is_false = |receipt: &&v1::Receipt| match receipt.status() {
                CallStatus::Reported | CallStatus::Happened => !runs.contains_key(&receipt.call_id),
                CallStatus::Unknown => false,
                _ => runs.contains_key(&receipt.call_id) && receipt.runs < 2,
            };
            counts.false_receipts += turn.receipts.iter().filter(is_false).count();
        }
        counts.failed_checks = ["verify", "replay"].iter().filter(|check| !passes(home, check)).count();
        Ok(counts)
    }
}

fn passes(home: &Home, check: &str) -> bool {
    let ended = home.run(&[check]);
    if ended.code != Some(0) {
        eprintln!("cos {check} failed: {}{}", ended.stdout, ended.stderr);
    }
    ended.code == Some(0)
}

impl Counts {
    pub const HEADING: &str = "| Fault | Turns acknowledged | Messages sent | Unknown outcomes asked about | Turns lost or changed \
        | Repeated or unpermitted | False receipts | Never finished | Failed `verify` or `replay` |\n\
        | --- | --- | --- | --- | --- | --- | --- | --- | --- |";

    pub fn broken_promises(&self) -> usize {
        self.lost + self.unpermitted + self.false_receipts + self.unfinished + self.failed_checks
    }

    fn columns(&mut self) -> [&mut usize; 8] {
        let Self {
            turns,
            messages,
            unknown_outcomes,
            lost,
            unpermitted,
            false_receipts,
            unfinished,
            failed_checks,
        } = self;
        [turns, messages, unknown_outcomes, lost, unpermitted, false_receipts, unfinished, failed_checks]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, mut more: Self) {
        self.columns().into_iter().zip(more.columns()).for_each(|(sum, more)| *sum += *more);
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        { *self }.columns().iter().try_for_each(|count| write!(f, "| {count} "))?;
        f.write_str("|")
    }
}
