//! The state machines' behaviour, as scripts on the simulator's rig. Its witness checks the invariants
//! throughout each one.

mod calls;
mod conversations;
mod gates;
mod prompts;
mod recovery;
mod rounds;
mod script;
