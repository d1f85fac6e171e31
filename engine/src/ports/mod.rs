//! What the core needs from the outside world.

pub mod agent;
pub mod board;
pub mod days;
pub mod filing;
pub mod hub;
pub mod media;
pub mod memory;
pub mod model;
pub mod process;
pub mod speech;
pub mod tool;

use crate::ids::Time;

pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

/// Cryptographically secure, outside simulations.
pub trait Entropy: Send + Sync {
    fn fill(&self, bytes: &mut [u8]);
}

impl dyn Entropy + '_ {
    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill(&mut bytes);
        bytes
    }
}
