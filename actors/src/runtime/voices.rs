use std::collections::BTreeMap;

use cos_engine::{
    driver::Folded,
    journal::Journal,
    limits,
    log::LogError,
    ports::speech::SAMPLES_PER_SECOND,
    refusal::{Error, Refusal},
    voice::{Enroll, Sample, Voice},
};

use super::{Runtime, blocking, meetings::require_owner};
use crate::{core::Core, directory::Caller};

impl Runtime {
    /// `audio` is a file in which only this person speaks. Only its print is kept.
    pub async fn enroll_voice(&self, caller: &Caller, name: &str, audio: Vec<u8>) -> Result<(), Error> {
        let core = &self.core;
        require_owner(caller)?;
        Refusal::check_length("recording", &audio, limits::CHUNK_BYTES)?;
        let name = Some(core.intake().name("name", name)?)
            .filter(|name| !name.is_empty())
            .ok_or(Refusal::Empty("name"))?;
        let ports = core.meeting_ports()?;
        let no_model = "no voiceprint model is set; name one as `voiceprints` under [speech] in config.toml";
        let voiceprinter =
            ports.voiceprinter.as_ref().ok_or_else(|| Refusal::SpeechUnavailable(no_model.into()))?;

        let mut decoder = ports.codecs.decoder();
        let mut speech =
            blocking(move || decoder.push(audio)).await?.map_err(|flaw| Refusal::BadRecording(flaw.0))?;
        speech.truncate(limits::ENROLLMENT.as_secs() as usize * SAMPLES_PER_SECOND);
        let print =
            voiceprinter.print(speech.into()).await.map_err(|fault| Refusal::SpeechUnavailable(fault.0))?;
        let print = print.ok_or_else(|| Refusal::BadRecording("it has too little speech".into()))?;
        let id = core.log.sealing().0.voice_id(&name);
        self.durably::<Voice>(id, Enroll { by: caller.endpoint.clone(), sample: Sample { name, print } })
            .await
    }

    /// Each name, with how many samples it has.
    pub async fn voices(&self, caller: &Caller) -> Result<BTreeMap<String, u32>, Error> {
        require_owner(caller)?;
        let mut voices = BTreeMap::new();
        for sample in self.core.enrolled()? {
            *voices.entry(sample.name).or_default() += 1;
        }
        Ok(self.settled(voices).await?)
    }
}

impl Core {
    /// Each person's samples, under the latest spelling of their name.
    pub(crate) fn enrolled(&self) -> Result<Vec<Sample>, LogError> {
        let mut enrolled = Vec::new();
        for id in self.log.voices()? {
            let samples = Folded::<Voice>::load(&*self.log, id)?.state.samples;
            let name = samples.last().map(|sample| sample.name.clone()).unwrap_or_default();
            enrolled.extend(samples.into_iter().map(|sample| Sample { name: name.clone(), ..sample }));
        }
        Ok(enrolled)
    }
}
