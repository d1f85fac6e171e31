//! Limits how many wrong secrets one address can try.
//!
//! Only different ones count. A device that keeps sending its revoked token is not guessing, and has to
//! keep hearing that it is revoked.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
    time::Instant,
};

use cos_engine::{endpoint::Token, ids::Hash};
use parking_lot::Mutex;

use crate::limits::{GUESS_WINDOW, GUESSERS, GUESSES};

#[derive(Default)]
pub struct Guesses(Mutex<HashMap<IpAddr, Window>>);

struct Window {
    ends: Instant,
    wrong: HashSet<Hash>,
}

impl Guesses {
    /// Whether the address has no guess left for this secret.
    pub fn is_spent(&self, by: IpAddr, secret: &str, now: Instant) -> bool {
        let mut windows = self.0.lock();
        if windows.len() >= GUESSERS {
            windows.retain(|_, window| now < window.ends);
        }
        match windows.get(&by).filter(|window| now < window.ends) {
            Some(window) => window.wrong.len() >= GUESSES && !window.wrong.contains(&Token::hash(secret)),
            None => windows.len() >= GUESSERS,
        }
    }

    /// For a guess that was not spent.
    pub fn note_wrong(&self, by: IpAddr, secret: &str, now: Instant) {
        let fresh = || Window { ends: now + GUESS_WINDOW, wrong: HashSet::new() };
        let mut windows = self.0.lock();
        let window = windows.entry(by).or_insert_with(fresh);
        if now >= window.ends {
            *window = fresh();
        }
        if window.wrong.insert(Token::hash(secret)) && window.wrong.len() == GUESSES {
            tracing::warn!(peer = %by, "a peer has tried {GUESSES} wrong tokens or codes within a minute");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn address(nth: usize) -> IpAddr {
        Ipv4Addr::from(nth as u32).into()
    }

    #[test]
    fn an_address_gets_its_guesses_back_when_its_window_ends() {
        let (guesses, now) = (Guesses::default(), Instant::now());
        (0..GUESSES).for_each(|nth| guesses.note_wrong(address(1), &nth.to_string(), now));
        assert!(guesses.is_spent(address(1), "new", now));
        assert!(!guesses.is_spent(address(1), "0", now) && !guesses.is_spent(address(2), "new", now));

        guesses.note_wrong(address(1), "new", now + GUESS_WINDOW);
        assert!(!guesses.is_spent(address(1), "newer", now + GUESS_WINDOW));
    }

    #[test]
    fn changing_address_does_not_give_guesses_without_end() {
        let (guesses, now) = (Guesses::default(), Instant::now());
        (0..GUESSERS).for_each(|nth| guesses.note_wrong(address(nth), "wrong", now));
        assert!(guesses.is_spent(address(GUESSERS), "new", now));
        assert!(!guesses.is_spent(address(GUESSERS), "new", now + GUESS_WINDOW));
    }
}
