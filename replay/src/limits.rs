//! Every bound of reviewing. `docs/incident-review.md` states those that users meet.

const MIB: usize = 1 << 20;

/// A scan hands over what it has found after this many records, or this many of their bytes.
pub const BATCH_RECORDS: usize = 2048;
pub const BATCH_BYTES: usize = MIB;

/// A replay counts the differences after these, and does not name them.
pub const NAMED_DIFFERENCES: usize = 100;

/// A bundle's events and tool calls together.
pub const BUNDLE_EVENTS: usize = 100_000;
/// A bundle's file, and also all that it holds once unpacked.
pub const BUNDLE_BYTES: usize = 256 * MIB;
pub const BUNDLE_MANIFEST_BYTES: usize = 16 * MIB;
/// One run of a bundle's records, unpacked.
pub const BUNDLE_PAGE_BYTES: usize = MIB;
/// The facts of one of a bundle's events, and of each call in it.
pub const BUNDLE_FACT_BYTES: usize = 1024;
