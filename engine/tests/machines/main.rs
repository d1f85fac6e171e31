//! The state machines' behaviour, as scripts on the simulator's rig. Its witness checks the invariants
//! throughout each one.

mod addresses;
mod answers;
mod budgets;
mod calls;
mod checks;
mod conditions;
mod conversations;
mod fallback;
mod gates;
mod lanes;
mod leases;
mod many_tools;
mod matrix;
mod prompts;
mod recovery;
mod rounds;
mod routing;
mod rules;
mod script;
mod tripwires;
mod views;
mod windows;
