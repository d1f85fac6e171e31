//! Sound in, words out. Audio never leaves the machine.
