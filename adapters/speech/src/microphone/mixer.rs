//! Mixes two inputs whose clocks differ, and either of which may stop.

use std::collections::VecDeque;

use crate::limits::{INPUT_LEAD_SAMPLES, UNREAD_SAMPLES};

pub struct Mixer {
    /// Absent for one input, which passes unchanged.
    sides: Option<[Side; 2]>,
    mixed: VecDeque<i16>,
    has_overflowed: bool,
}

#[derive(Default)]
struct Side {
    waiting: VecDeque<i16>,
    last: i32,
}

impl Mixer {
    pub fn new(has_second: bool) -> Self {
        Self { sides: has_second.then(Default::default), mixed: VecDeque::new(), has_overflowed: false }
    }

    pub fn push(&mut self, side: usize, samples: &[i16]) {
        self.sides.as_mut().map_or(&mut self.mixed, |sides| &mut sides[side].waiting).extend(samples);
        self.mix(INPUT_LEAD_SAMPLES);
        let excess = self.mixed.len().saturating_sub(UNREAD_SAMPLES);
        self.has_overflowed |= excess > 0;
        self.mixed.drain(..excess);
    }

    pub fn ready(&self) -> usize {
        self.mixed.len()
    }

    pub fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    pub fn take(&mut self) -> Vec<i16> {
        self.mixed.drain(..).collect()
    }

    pub fn finish(&mut self) -> Vec<i16> {
        self.mix(0);
        self.take()
    }

    /// No sample of either side is dropped: the one that is more than `lead` behind is filled in.
    fn mix(&mut self, lead: usize) {
        let Some([first, second]) = &mut self.sides else { return };
        let (one, other) = (first.waiting.len(), second.waiting.len());
        let count = one.min(other).max(one.max(other).saturating_sub(lead));
        self.mixed.extend((0..count).map(|_| first.next().midpoint(second.next()) as i16));
    }
}

impl Side {
    /// A missing sample is the last one, fading. A zero in its place would click.
    fn next(&mut self) -> i32 {
        self.last = self.waiting.pop_front().map_or(self.last * 63 / 64, i32::from);
        self.last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_inputs_at_full_scale_neither_clip_nor_wrap() {
        let mut mixer = Mixer::new(true);
        mixer.push(0, &[i16::MAX, i16::MIN, 100]);
        mixer.push(1, &[i16::MAX, i16::MIN, -300]);
        assert_eq!(mixer.take(), [i16::MAX, i16::MIN, -100]);
    }

    #[test]
    fn a_slower_clock_is_stretched_without_a_click_and_never_falls_far_behind() {
        for (fast, slow) in [(0, 1), (1, 0)] {
            let (mut mixer, mut length) = (Mixer::new(true), 0);
            for round in 1..=2 * INPUT_LEAD_SAMPLES {
                mixer.push(slow, &[1000; 99]);
                mixer.push(fast, &[0; 100]);
                let mixed = mixer.take();
                length += mixed.len();
                assert!(100 * round - length <= INPUT_LEAD_SAMPLES);
                assert!(mixed.iter().all(|sample| *sample > 480));
            }
        }
    }

    #[test]
    fn one_input_goes_on_while_the_other_is_away() {
        let mut mixer = Mixer::new(true);
        mixer.push(0, &[2000]);
        mixer.push(1, &[200; 3 * INPUT_LEAD_SAMPLES]);
        assert_eq!(mixer.take()[INPUT_LEAD_SAMPLES..], [100; INPUT_LEAD_SAMPLES]);
        mixer.push(0, &[2000]);
        assert_eq!(mixer.take(), [1100]);
        assert_eq!(mixer.finish().len(), INPUT_LEAD_SAMPLES - 1);
    }

    #[test]
    fn sound_that_is_never_read_is_bounded_and_the_loss_is_known() {
        let mut mixer = Mixer::new(false);
        mixer.push(0, &vec![1; UNREAD_SAMPLES]);
        assert!(!mixer.has_overflowed());
        mixer.push(0, &[2]);
        let kept = mixer.take();
        assert_eq!((kept.len(), kept.last(), mixer.has_overflowed()), (UNREAD_SAMPLES, Some(&2), true));
    }
}
