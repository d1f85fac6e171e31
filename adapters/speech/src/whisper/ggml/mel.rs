//! The triangular filters that turn a spectrum into mel bins, on Slaney's scale and with equal areas.

/// From 0 to 8 kHz, in steps of 40 Hz.
pub const FREQUENCIES: usize = 201;
const STEP_HZ: f64 = 40.0;

/// The scale is linear up to here, and then grows 6.4 times in 27 mels.
const KNEE_HZ: f64 = 1000.0;
const KNEE_MELS: f64 = 15.0;

pub fn filters(bins: usize) -> Vec<f32> {
    let growth = 6.4_f64.ln() / 27.0;
    let top_mels = KNEE_MELS + (STEP_HZ * (FREQUENCIES - 1) as f64 / KNEE_HZ).ln() / growth;
    let corner = |index: usize| match top_mels * index as f64 / (bins + 1) as f64 {
        mels if mels < KNEE_MELS => KNEE_HZ * mels / KNEE_MELS,
        mels => KNEE_HZ * ((mels - KNEE_MELS) * growth).exp(),
    };
    let filter = |bin: usize| {
        let [low, peak, high] = [bin, bin + 1, bin + 2].map(corner);
        (0..FREQUENCIES).map(|step| step as f64 * STEP_HZ).map(move |hz| {
            let height = ((hz - low) / (peak - low)).min((high - hz) / (high - peak)).max(0.0);
            (height * 2.0 / (high - low)) as f32
        })
    };
    (0..bins).flat_map(filter).collect()
}
